"""One trace's energy by meter and phase, as the JSON of `wattathlon energy` has it."""

import math

import numpy as np

from wattathlon.attribution.account import Account
from wattathlon.attribution.conditions import throttled_s
from wattathlon.attribution.entry import Entry, enter, integrate, throttling_of
from wattathlon.attribution.estimate import Estimate
from wattathlon.attribution.intervals import Estimates
from wattathlon.attribution.joining import Json
from wattathlon.attribution.kernel import Kernel, mlperf_mean, trapezoid
from wattathlon.attribution.level import Site
from wattathlon.attribution.sheet import Sheet
from wattathlon.attribution.track import OTHER, lay_track
from wattathlon.attribution.tree import MISSING, choose_tree, weakest
from wattathlon.attribution.uncertainty import accuracy_of
from wattathlon.dataset.series import Series
from wattathlon.dataset.trace import Trace
from wattathlon.readers.layout import option
from wattathlon.readers.naming import UNKNOWN
from wattathlon.readers.recording import NO_CLOCK
from wattathlon.record.meter import Meter

METHODS = {"trapezoid": trapezoid, "mlperf": mlperf_mean}


def summarise_trace(trace: Trace, method: str = "trapezoid", system_nodes: int | None = None) -> Json:
    recording, meters = trace.recording, trace.recording.meters
    # MLPerf's rule is defined on the run's window alone.
    whole = recording.intervals[0] if method == "mlperf" and recording.intervals else recording
    sheet = Sheet(lay_track(recording.intervals))
    sheet.add_row(recording.attempts[0] if len(recording.attempts) == 1 else None, [(whole.start_ns, whole.end_ns)])
    windows = sheet.windows()
    throttled = {one.group: throttled_s(one, trace.series[one.name], windows) for one in throttling_of(recording)}

    def entry_by(kernel: Kernel) -> Entry:
        integrals = {m.name: integrate(m, trace.series[m.name], recording, sheet, kernel) for m in meters}
        return enter("", recording, sheet.rows[0], integrals, throttled)

    entry = entry_by(METHODS[method])
    account, estimates = entry.account, entry.estimates
    # MLPerf's rule hides gaps, so the checks always look at the trapezoid's coverage.
    checked = entry if method == "trapezoid" else entry_by(trapezoid)
    verdict = checked.verdict(Site(recording.boundary, checked.measures_idle(), system_nodes))
    window = (whole.start_ns, whole.end_ns) if method == "mlperf" else None
    described: list[Json] = [
        _meter(meter, trace.series[meter.name], account, window) | {"estimate": estimates.meters[meter.name][-1]}
        for meter in meters
    ]
    roots = [meter for meter in described if meter["name"] in {root.name for root in account.tree.roots}]
    rows = _phases(account, estimates)
    unknown = all(root.encloses == UNKNOWN for root in account.tree.roots)
    summary = {
        "format": recording.format,
        "energy_j": sum(root["energy_j"] for root in roots) if roots else math.nan,
        "estimate": estimates.total[-1],
        "meters": described,
        "phases": [row for row in rows if row["name"] != OTHER],
        "warnings": checked.warnings,
        "verdict": verdict if roots else None,
        "basis": weakest(root["basis"] for root in roots) if roots else MISSING,
        "coverage": min((root["coverage"] for root in roots), default=0.0),
        "boundary": (recording.boundary or (None if unknown else account.tree.boundary())) if roots else None,
        "covers": account.tree.covers(),
        "duration_s": account.duration_s.sum(),
        "method": method,
        "other": next((row for row in rows if row["name"] == OTHER), None),
        "overlays": _phases(entry.overlays, entry.overlay_estimates),
        "conditions": [_condition(meter, trace.series[meter.name]) for meter in recording.conditions],
    }
    return _without_times(summary, trace) if recording.clock == NO_CLOCK else summary


def _meter(meter: Meter, series: Series, account: Account, window: tuple[int, int] | None) -> Json:
    joules, coverage = account.overall(account.meters[meter.name])
    used = series.used()
    valued = used[np.isfinite(series.reading[used])]
    # A window's opening edge is no sample.
    samples = series.time_ns.size - (used.size - valued.size)
    if window:
        samples = int(((series.time_ns[used] > window[0]) & (series.time_ns[used] < window[1])).sum())
    covered_s = coverage * account.own_s.sum()
    snapshot = series.time_ns.size == used.size == 1
    return {
        "name": meter.name,
        "basis": meter.basis if coverage or snapshot else MISSING,
        "samples": samples,
        "duration_s": covered_s,
        "energy_j": joules,
        "mean_w": joules / covered_s if covered_s else series.power_w[0] if snapshot else math.nan,
        "coverage": coverage,
        "accuracy": accuracy_of(meter),
        "accuracy_assumed": meter.accuracy is None,
        "counted": meter.name in account.tree.parents,
        "last_reading": series.reading[valued[-1]] if valued.size else math.nan,
        **{key: getattr(meter, key) for key in ("unit", "subsystem", "parent", "sensor", "shared", "clock_offset_s")},
    }


def _condition(meter: Meter, series: Series) -> Json:
    values = series.reading[series.used()]
    spread = (values.min(), values.mean(), values.max()) if values.size else (math.nan,) * 3
    return {"name": meter.name, "unit": meter.unit, **dict(zip(("least", "mean", "most"), spread, strict=True))}


def _without_times(summary: Json, trace: Trace) -> Json:
    """With no times, a gauge has a mean but no energy, and a counter an energy but no mean."""
    rows = {row["name"]: row for row in summary["meters"]}
    for meter in trace.recording.meters:
        row, watts = rows[meter.name], trace.series[meter.name].power_w
        watts = watts[np.isfinite(watts)]
        row["duration_s"] = row["mean_w"] = math.nan
        row["estimate"] = Estimate(math.nan)
        if meter.quantity.endswith("power"):
            row["energy_j"], row["mean_w"] = math.nan, watts.mean() if watts.size else math.nan
    roots = choose_tree(trace.recording.meters, {name: row["coverage"] for name, row in rows.items()}).roots
    energy_j = sum(rows[root.name]["energy_j"] for root in roots) if roots else math.nan
    remedy = f" Give the time between its samples with {option('interval_s')}" if summary["duration_s"] else ""
    # The account's doubts compare energies and durations, which this log does not have.
    warnings = [*trace.recording.warnings, f"the log has no times, so watts cannot be turned into joules.{remedy}"]
    unknown = {"duration_s": math.nan, "other": None, "verdict": None, "estimate": Estimate(math.nan)}
    return {**summary, **unknown, "energy_j": energy_j, "warnings": warnings}


def _phases(account: Account, estimates: Estimates) -> list[Json]:
    total = account.total
    return [
        {
            "name": cell.name,
            "duration_s": account.duration_s[index],
            "energy_j": math.nan if cell.waiting else total.joules[index],
            "estimate": Estimate(math.nan) if cell.waiting else estimates.total[index],
            "mean_w": total.mean_w[index],
            "basis": total.basis[index],
            "coverage": total.coverage[index],
            "instances": cell.instances,
            "complete": cell.complete,
            "work": cell.work,
            "subsystems": {
                name: energy.joules[index] for name, energy in account.subsystems.items() if not cell.waiting
            },
            "estimates": {name: part[index] for name, part in estimates.subsystems.items() if not cell.waiting},
            **({"stream": cell.stream} if cell.stream else {}),
        }
        for index, cell in enumerate(account.cells)
    ]
