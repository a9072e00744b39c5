"""How many joules above idle does it take to move a byte?"""

import json
from typing import Any

import numpy as np
import pandas as pd

from wattathlon.analysis.outcomes import attempts_of, known_or_all, never_complete, parameters_of, stopped_labels
from wattathlon.analysis.points import Point, Span, points, support, timed, valued
from wattathlon.analysis.repeats import interval_columns, student_factor
from wattathlon.analysis.results import Benchmark, provenance
from wattathlon.analysis.table import Table
from wattathlon.attribution.estimate import Estimate, weighted
from wattathlon.record.format import COMPLETE
from wattathlon.workloads.collective import Collective

TRANSFER, IDLE = Span("transfer", ("transfer",)), Span("idle", ("idle",))
PATH = ["system", "operation", "ranks", "scope", "basis"]
TIMED = ("latency_s", "algorithm_bytes_per_s", "bus_bytes_per_s")
METERED = ("transfer_w", "idle_w", "total_j_per_byte", "message_j", "j_per_byte")
ABOVE, ZERO, BELOW = "above idle", "cannot be told from zero", "below idle"


def tables(benchmark: Benchmark) -> list[Table]:
    runs = attempts_of(benchmark, "collective")
    if runs.empty:
        return []
    rows = [_measured(point) for point in points(benchmark) if (point.runs.workload == "collective").all()]
    rows += [{**_labels(own), **stopped_labels(own), **_values({}, 0)} for own in never_complete(runs)]
    rows.sort(key=lambda row: [row[key] for key in ("system", "operation", "ranks", "message_bytes", "point")])
    frame = pd.DataFrame(rows)
    for _, path in frame.dropna(subset="message_j").groupby(PATH):
        if path.moved_bytes.nunique() > 1:
            slope, fixed = fit(path.moved_bytes.to_numpy(), list(path.estimate), path.latency_s.to_numpy())
            fitted: dict[str, Any] = {"fit_verdict": _sign(slope)}
            fitted |= valued(slope, "fit_j_per_byte") | valued(fixed, "fit_message_j")
            for column, value in fitted.items():
                frame[column] = frame[column].mask(frame.index.isin(path.index), value)
    caption = (
        "Joules per byte are (power in transfer - power at idle) * time / bytes moved by all ranks, so they hold all "
        "that a transfer keeps busy, and not the link alone. The fit is a line through the energy of a message "
        f"against its bytes: its slope leaves out the fixed cost of a message. "
        f"{provenance(known_or_all(frame))} {support(frame)}"
    )
    if unresolved := int((frame.verdict == ZERO).sum()):
        caption += f" {unresolved} of the values {ZERO}."
    name, title = benchmark.table_name("communication"), "Bandwidth, and energy above idle per byte moved"
    return [Table(name, frame.drop(columns="estimate"), title, caption, "communication", benchmark.name)]


def fit(moved_bytes: Any, message_j: list[Estimate], latency_s: Any) -> tuple[Estimate, Estimate]:
    """Return the joules per byte and per message of a line through the sizes.

    An error in watts is one in joules that grows with a message's time, so each size is weighted by that.
    """
    unit = moved_bytes.max()
    design = np.column_stack([moved_bytes / unit, np.ones(len(moved_bytes))])
    solver = np.linalg.pinv(design / latency_s[:, None])
    values = np.array([one.value for one in message_j], dtype=float)
    residuals_w = (values - design @ solver @ (values / latency_s)) / latency_s
    freedom = len(values) - 2
    scatter_w2 = residuals_w @ residuals_w / freedom * student_factor(freedom) ** 2 if freedom else 0
    found = []
    for row in solver:
        one = weighted(zip(row / latency_s, message_j, strict=True))
        # A gain moves all sizes together. The other errors are in the scatter already, and must not count twice.
        explained = sum(error**2 for (component, _), error in one.errors.items() if component != "gain")
        misfit = np.sqrt(max(scatter_w2 * row @ row - explained, 0))
        found.append(one + Estimate(0.0, {("repeats", ("misfit", float(one.value))): misfit}))
    return found[0] / float(unit), found[1]


def _labels(runs: pd.DataFrame) -> dict[str, Any]:
    run = runs.iloc[0]
    collective = parameters_of(run, Collective)
    return {
        "system": run.system,
        "platform": run.platform,
        "operation": collective.operation,
        "ranks": collective.devices(),
        "message_bytes": collective.message_bytes,
        "moved_bytes": collective.moved_bytes(),
        "backend": json.loads(run.results).get("backend", ""),
        "time_basis": run.time_basis,
    }


def _measured(point: Point) -> dict[str, Any]:
    collective = parameters_of(point.runs.iloc[0], Collective)
    busy_j, idle_j = point.joules(TRANSFER), point.joules(IDLE)
    busy_s, idle_s = point.amounts(TRANSFER), point.amounts(IDLE)
    messages, moved = point.amounts(TRANSFER, "iterations"), point.amounts(TRANSFER, "bytes")
    # Both come from the same meters, so their gain scales the difference and does not swamp it.
    above_j = [j - rest / rest_s * s for j, s, rest, rest_s in zip(busy_j, busy_s, idle_j, idle_s, strict=True)]
    per_byte = point.ratio(above_j, moved)
    latency_s = point.ratio([Estimate(s) for s in busy_s], messages).estimate
    estimates = {
        "latency_s": latency_s,
        "algorithm_bytes_per_s": Estimate(collective.message_bytes) / latency_s,
        "bus_bytes_per_s": Estimate(collective.bus_bytes()) / latency_s,
        "transfer_w": point.ratio(busy_j, busy_s).estimate,
        "idle_w": point.ratio(idle_j, idle_s).estimate,
        "total_j_per_byte": point.ratio(busy_j, moved).estimate,
        "message_j": per_byte.estimate * collective.moved_bytes(),
        "j_per_byte": per_byte.estimate,
    }
    return {
        **_labels(point.runs),
        "point": point.labels["point"],
        "status": COMPLETE,
        "reason": "",
        "scope": _scope(point),
        "basis": point.basis(per_byte.estimate),
        **per_byte.counts(),
        **_values(estimates, len(point.runs)),
    }


def _values(estimates: dict[str, Estimate], timed_runs: int) -> dict[str, Any]:
    known = {name: estimates.get(name, Estimate(np.nan)) for name in (*TIMED, *METERED)}
    columns: dict[str, Any] = {}
    for name, estimate in known.items():
        columns |= timed(estimate, name, timed_runs) if name in TIMED else valued(estimate, name)
    columns |= interval_columns(known["j_per_byte"], "j_per_byte") | {"verdict": _sign(known["j_per_byte"])}
    columns |= valued(Estimate(np.nan), "fit_j_per_byte") | valued(Estimate(np.nan), "fit_message_j")
    return columns | {"fit_verdict": "", "estimate": known["message_j"]}


def _scope(point: Point) -> str:
    """Say so if some of the devices that took part may be in no total."""
    run, meters = point.runs.iloc[0], point.benchmark.meters
    devices = json.loads(run.results).get("devices", 1)
    metered = int(((meters.run == run.run) & meters.subsystem.isin(point.accelerators)).sum())
    is_short = run.covers and 0 < metered < devices
    return point.labels["scope"] + (f" ({metered} metered, {devices} used)" if is_short else "")


def _sign(estimate: Estimate) -> str:
    if np.isnan(estimate.value):
        return ""
    return ZERO if estimate.ties_with(Estimate(0.0)) else ABOVE if estimate.value > 0 else BELOW
