"""Energy from logs or recordings with no study: what `wattathlon energy` prints."""

import math
from pathlib import Path
from typing import Any

from wattathlon.attribution.account import Account, Integrals, settle
from wattathlon.attribution.checks import doubts
from wattathlon.attribution.joining import Json, add_up, refuse_overlap, with_phases
from wattathlon.attribution.kernel import Kernel, curve_of, mlperf_mean, trapezoid
from wattathlon.attribution.sheet import Sheet
from wattathlon.attribution.track import OTHER, lay_track
from wattathlon.attribution.tree import MISSING, weakest
from wattathlon.dataset.consolidate import stored_platform
from wattathlon.dataset.trace import Trace, make_trace
from wattathlon.errors import InputError
from wattathlon.readers import mlperf_inference, read_path, recording_folder
from wattathlon.readers.recording import Recording
from wattathlon.record.format import read_header
from wattathlon.study.spec import Platform

METHODS = {"trapezoid": trapezoid, "mlperf": mlperf_mean}


def summarise(paths: list[Path], phases: Path | None, zone: str | None, method: str) -> Json:
    recordings = {path: read_path(path, zone) for path in paths}
    metered = {path: recording for path, recording in recordings.items() if recording.meters}
    marks = {phases: read_path(phases, zone)} if phases else {}
    if phases and not marks[phases].intervals:
        raise InputError(f"{phases}: it holds no phases. Name a recording, or an mlperf_log_detail.txt.")
    marks |= {path: recording for path, recording in recordings.items() if not recording.meters}
    if metered and marks:
        metered = {path: with_phases(path, recording, marks) for path, recording in metered.items()}
    parts = metered or marks
    refuse_overlap(parts)
    summaries = {path: summarise_trace(_trace(path, part, method), method) for path, part in parts.items()}
    summary = next(iter(summaries.values())) if len(summaries) == 1 else add_up(summaries)
    return {key: _without_nan(value) for key, value in summary.items()}


def summarise_trace(trace: Trace, method: str = "trapezoid") -> Json:
    recording, meters = trace.recording, trace.recording.meters
    # MLPerf's rule is defined on the run's window alone.
    whole = recording.intervals[0] if method == "mlperf" and recording.intervals else recording
    sheet = Sheet(lay_track(recording.intervals))
    sheet.add_row(None, [(whole.start_ns, whole.end_ns)])
    curves = {meter.name: curve_of(meter, trace.series[meter.name]) for meter in meters}

    def integrals_by(kernel: Kernel) -> Integrals:
        return {name: sheet.integrate(curve, kernel) for name, curve in curves.items()}

    row, integrals = sheet.rows[0], integrals_by(METHODS[method])
    account, overlays = settle(row.cells, meters, integrals), settle(row.overlays, meters, integrals)
    # MLPerf's rule hides gaps, so the checks always look at the trapezoid's coverage.
    checked = account if method == "trapezoid" else settle(row.cells, meters, integrals_by(trapezoid))
    warnings = [*recording.warnings, *doubts(checked, overlays, meters)]
    described = []
    for meter in meters:
        joules, coverage = account.overall(account.meters[meter.name])
        time_ns = trace.series[meter.name].time_ns
        if method == "mlperf":
            time_ns = curves[meter.name].time_ns
            time_ns = time_ns[(time_ns > whole.start_ns) & (time_ns < whole.end_ns)]
        covered_s = coverage * account.duration_s.sum()
        described.append(
            {
                "name": meter.name,
                "basis": meter.basis if coverage else MISSING,
                "samples": time_ns.size,
                "duration_s": covered_s,
                "energy_j": joules,
                "mean_w": joules / covered_s if covered_s else math.nan,
                "coverage": coverage,
                "counted": meter.name in account.tree.parents,
                **{key: getattr(meter, key) for key in ("subsystem", "parent", "sensor", "shared")},
            }
        )
    roots = [meter for meter in described if meter["name"] in {root.name for root in account.tree.roots}]
    rows = _phases(account)
    return {
        "format": recording.format,
        "energy_j": sum(root["energy_j"] for root in roots) if roots else math.nan,
        "meters": described,
        "phases": [row for row in rows if row["name"] != OTHER],
        "warnings": warnings,
        "basis": weakest(root["basis"] for root in roots) if roots else MISSING,
        "coverage": min((root["coverage"] for root in roots), default=0.0),
        "boundary": (recording.boundary or account.tree.boundary()) if roots else None,
        "covers": account.tree.covers(),
        "duration_s": account.duration_s.sum(),
        "method": method,
        "other": next((row for row in rows if row["name"] == OTHER), None),
        "overlays": _phases(overlays),
    }


def _phases(account: Account) -> list[Json]:
    total = account.total
    return [
        {
            "name": cell.name,
            "duration_s": account.duration_s[index],
            "energy_j": total.joules[index],
            "mean_w": total.mean_w[index],
            "basis": total.basis[index],
            "coverage": total.coverage[index],
            "instances": cell.instances,
            "complete": cell.complete,
            "work": cell.work,
            "subsystems": {name: energy.joules[index] for name, energy in account.subsystems.items()},
            **({"stream": cell.stream} if cell.stream else {}),
        }
        for index, cell in enumerate(account.cells)
    ]


def _trace(path: Path, recording: Recording, method: str) -> Trace:
    if method == "mlperf" and recording.format != mlperf_inference.FORMAT:
        raise InputError(f"{path}: --method mlperf is MLPerf's rule for its own logs. Leave the option out.")
    if method == "mlperf" and len(recording.intervals) != 1:
        raise InputError(f"{path}: --method mlperf needs the run's window. Add --phases mlperf_log_detail.txt.")
    folder = recording_folder(path)
    return make_trace(recording, stored_platform(read_header(folder)) if folder else Platform())


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    return (float(value) if math.isfinite(value) else None) if isinstance(value, float) else value
