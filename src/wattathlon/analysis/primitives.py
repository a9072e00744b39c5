"""What does one call of an operation cost, against a reference platform? And which operations run at all?"""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wattathlon.analysis.outcomes import attempts_of, known_or_all, never_complete, parameters_of, stopped_labels
from wattathlon.analysis.points import Point, Span, points, support, timed, valued
from wattathlon.analysis.ranking import TIE
from wattathlon.analysis.results import Benchmark, provenance
from wattathlon.analysis.table import Table
from wattathlon.attribution.estimate import Estimate
from wattathlon.record.format import COMPLETE, FAILED, OUT_OF_MEMORY, UNSUPPORTED
from wattathlon.workloads.primitive import Primitive

COMPUTE = Span("compute", ("compute",))
COMPARED = {"latency": "latency_s", "power": "power_w", "energy": "energy_j"}
TIMED = ("latency_s", "flops_per_s", "bytes_per_s")
OUTCOMES = (COMPLETE, UNSUPPORTED, OUT_OF_MEMORY, FAILED)
NO_INTERVAL, UNLIKE = "one run", "not comparable"


@dataclass(frozen=True)
class Outcome:
    """What one system made of one point."""

    labels: dict[str, Any]
    estimates: dict[str, Estimate]
    """Empty unless it is complete."""
    timed_runs: int = 0

    def values(self) -> dict[str, float]:
        names = [*COMPARED.values(), "flops_per_s", "bytes_per_s"]
        columns: dict[str, float] = {}
        for name in names:
            estimate = self.estimates.get(name, Estimate(np.nan))
            columns |= timed(estimate, name, self.timed_runs) if name in TIMED else valued(estimate, name)
        return columns


def tables(benchmark: Benchmark) -> list[Table]:
    runs = attempts_of(benchmark, "primitive")
    if runs.empty:
        return []
    outcomes = [_measured(point) for point in points(benchmark) if (point.runs.workload == "primitive").all()]
    outcomes += [Outcome({**_labels(own), **stopped_labels(own)}, {}) for own in never_complete(runs)]
    order = {point: place for place, point in enumerate(_in_order(runs))}
    outcomes.sort(key=lambda one: (order[one.labels["point"]], one.labels["system"]))
    reference = _reference(runs, benchmark.settings.reference_platform)
    by_runs = sorted((one for one in outcomes if one.labels["system"] == reference), key=lambda o: -o.labels["runs"])
    bases = {one.labels["point"]: one for one in reversed(by_runs)}
    frame = pd.DataFrame(
        [{**one.labels, **one.values(), **_against(one, reference, bases.get(one.labels["point"]))} for one in outcomes]
    )
    title = "Speed and energy of one call"
    caption = "FLOP/s and bytes/s count the least work that the operation needs."
    if frame.latency_ratio.notna().any():
        title = f"Latency, power and energy of one call, over those of {reference}"
        caption = "A tie is a difference that lies within its own interval. Unlike boundaries or bases have no ratio."
    elif not reference and benchmark.settings.reference_platform:
        caption += f" The reference platform, {benchmark.settings.reference_platform}, has no run of this benchmark."
    elif runs.system.nunique() > 1:
        caption += " There is no ratio: no other system completed a point that the reference did, on a like basis."
    if (frame.exceeds_cache == 0).any():
        caption += " The buffers of some small shapes fit in the cache: see exceeds_cache."
    caption += f" {provenance(known_or_all(frame))} {support(frame)} Those of time hold only the spread over repeats."
    return [
        Table(benchmark.table_name("primitives"), frame, title, caption, "primitives", benchmark.name),
        _coverage(benchmark, frame),
    ]


def _in_order(runs: pd.DataFrame) -> list[str]:
    shapes = {run.point: parameters_of(run, Primitive) for _, run in runs.drop_duplicates("point").iterrows()}
    keys = {point: (one.operation, one.precision, one.flops(), point) for point, one in shapes.items()}
    return sorted(keys, key=keys.__getitem__)


def _labels(runs: pd.DataFrame) -> dict[str, Any]:
    run = runs.iloc[0]
    primitive = parameters_of(run, Primitive)
    # Runs from before buffers were rotated do not say, and neither do those that stopped.
    exceeds = [json.loads(text).get("exceeds_cache", np.nan) for text in runs.results]
    return {
        "system": run.system,
        "platform": run.platform,
        **{name: getattr(primitive, name) for name in ("operation", "model", "precision")},
        "shape": primitive.shape_label(),
        "time_basis": run.time_basis,
        "flops": float(primitive.flops()),
        "bytes": float(primitive.least_bytes()),
        "exceeds_cache": float(np.min(exceeds)),
    }


def _measured(point: Point) -> Outcome:
    joules, seconds = point.joules(COMPUTE), point.amounts(COMPUTE)
    calls = point.amounts(COMPUTE, "iterations")
    labels = _labels(point.runs)
    latency_s = point.mean([Estimate(s / n) for s, n in zip(seconds, calls, strict=True)]).estimate
    energy = point.mean([j / n for j, n in zip(joules, calls, strict=True)])
    estimates = {
        "latency_s": latency_s,
        "power_w": point.ratio(joules, seconds).estimate,
        "energy_j": energy.estimate,
        **{f"{work}_per_s": Estimate(labels[work]) / latency_s for work in ("flops", "bytes")},
    }
    labels |= {"point": point.labels["point"], "status": COMPLETE, "reason": "", "scope": point.labels["scope"]}
    labels |= {"basis": point.basis(energy.estimate)}
    return Outcome(labels | energy.counts(), estimates, len(point.runs))


def _reference(runs: pd.DataFrame, named: str | None) -> str:
    """Name the platform's newest system. By default the platform is the first that completed a run."""
    by_age = runs.sort_values(["start", "run"])
    complete = by_age[by_age.status == COMPLETE]
    platform = named or next(iter(complete.platform), by_age.platform.iloc[0])
    systems = [*by_age.system[by_age.platform == platform], *complete.system[complete.platform == platform]]
    return str(systems[-1]) if systems else ""


def _against(one: Outcome, reference: str, base: Outcome | None) -> dict[str, Any]:
    columns: dict[str, Any] = {"reference": reference, "reference_status": base.labels["status"] if base else ""}
    for quantity, name in COMPARED.items():
        ratio, verdict = Estimate(np.nan), ""
        if base and one.labels["system"] != reference and one.estimates and base.estimates:
            ratio, verdict = _compare(one, base, name)
        columns |= valued(ratio, f"{quantity}_ratio") | {f"{quantity}_verdict": verdict}
        if verdict == NO_INTERVAL:
            columns[f"{quantity}_ratio_uncertainty"] = np.nan
        elif base and not np.isnan(ratio.value) and base.estimates[name].ties_with(Estimate(0.0)):
            # A divisor that may be zero bounds nothing, however narrow the interval is to first order.
            columns[f"{quantity}_ratio_uncertainty"] = np.inf
    return columns


def _compare(one: Outcome, base: Outcome, name: str) -> tuple[Estimate, str]:
    own, other = one.estimates[name], base.estimates[name]
    if np.isnan(own.value) or np.isnan(other.value):
        return Estimate(np.nan), "no data"
    if any(one.labels[key] != base.labels[key] for key in (["time_basis"] if name in TIMED else ["scope", "basis"])):
        return Estimate(np.nan), UNLIKE
    if name in TIMED and min(one.timed_runs, base.timed_runs) < 2:
        return own / other, NO_INTERVAL
    return own / other, TIE if own.ties_with(other) else "lower" if own.value < other.value else "higher"


def _coverage(benchmark: Benchmark, frame: pd.DataFrame) -> Table:
    rows = []
    for (system, time_basis), own in frame.drop_duplicates(["system", "point"]).groupby(["system", "time_basis"]):
        ran = (own.status == COMPLETE).groupby(own.operation).any()
        counts = {f"shapes_{status}": int((own.status == status).sum()) for status in OUTCOMES}
        rows.append(
            {
                "system": system,
                "time_basis": time_basis,
                "operations": len(ran),
                "operations_run": int(ran.sum()),
                "operation_share": ran.mean(),
                "operations_lacking": ", ".join(ran.index[~ran]),
                "shapes": len(own),
                **counts,
                "shape_share": counts[f"shapes_{COMPLETE}"] / len(own),
            }
        )
    title = "Share of the operations that each platform could run"
    caption = (
        "Shares are of what each system attempted. A shape is one operation at one size and precision. An operation "
        "counts if one of its shapes ran and gave the right result."
    )
    name = benchmark.table_name("operation_share")
    return Table(name, pd.DataFrame(rows), title, caption, "operation_share", benchmark.name)
