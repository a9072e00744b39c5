"""What does a token cost on a system that is busy only part of the time, and when does it still pay?"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from wattathlon.analysis.bases import DECLARED
from wattathlon.analysis.idle_power import IdlePowers, resting_w
from wattathlon.analysis.parameters import points_of, settings_of
from wattathlon.analysis.points import Point, Span, points, support, valued
from wattathlon.analysis.results import Benchmark, provenance
from wattathlon.analysis.table import Table
from wattathlon.attribution.estimate import Estimate
from wattathlon.attribution.tree import weakest
from wattathlon.workloads.endpoint.parameters import CONNECTION

BUSY_FRACTIONS = (0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1.0)
MEANS = (
    *CONNECTION,
    "tensor_parallel",
    "pipeline_parallel",
    "attention",
    "compile",
    "compiler",
    "compile_mode",
    "idle",
)
"""Parameters that say how a system does the work, and not what the work is."""


@dataclass(frozen=True)
class Cost:
    """Joules per output token: those drawn while busy, and those of resting for as long as the token takes."""

    point: Point
    work: str
    basis: str
    busy: list[Estimate]
    resting: list[Estimate]

    @property
    def alike(self) -> tuple[str, ...]:
        """The same work is compared, however many devices each system spreads it over."""
        return self.work, self.point.labels["scope"], self.basis

    @cached_property
    def busy_mean(self) -> Estimate:
        return self.point.mean(self.busy).estimate


def tables(benchmark: Benchmark, idle: IdlePowers) -> list[Table]:
    runs = benchmark.runs[benchmark.runs.counted].drop(columns=[f"param_{name}" for name in MEANS], errors="ignore")
    work = dict(zip(runs.run, points_of(runs.assign(setting=settings_of(runs))), strict=True))
    costs = [cost for point in points(benchmark) if (cost := _cost(point, work[point.names[0]], idle))]
    alike: dict[tuple[str, ...], list[Cost]] = {}
    for cost in costs:
        alike.setdefault(cost.alike, []).append(cost)
    rows = [row for cost in costs for row in _rows(cost, _baseline(cost, alike[cost.alike]))]
    if not rows:
        return []
    frame = pd.DataFrame(rows)
    caption = "While busy it generates output tokens; the rest of the time's idle energy is charged to them."
    if frame.baseline.any():
        caption += " The break-even is where a token costs what it does on the baseline's cheapest layout, always busy."
    caption += f" {provenance(frame)} {support(frame).replace('Error bars', 'Bands')}"
    title = "Energy per output token against the share of the time spent busy"
    return [Table(benchmark.table_name("duty_cycle"), frame, title, caption, "duty_cycle", benchmark.name)]


def _cost(point: Point, work: str, idle: IdlePowers) -> Cost | None:
    rows = [row for row in point.phase_rows if row["workload"] in ("llm", "endpoint") and row["tokens"] > 0]
    names = tuple(dict.fromkeys(row["phase"] for row in rows if row["phase"] not in ("prefill", "warmup")))
    if not names or not point.subsystems:
        return None
    span = Span("busy", names)
    tokens, durations_s = point.amounts(span, "tokens"), point.amounts(span)
    at_rest, declared = resting_w(point, idle, point.subsystems)
    busy = [joules / count for joules, count in zip(point.joules(span), tokens, strict=True)]
    resting = [watts * (seconds / count) for watts, seconds, count in zip(at_rest, durations_s, tokens, strict=True)]
    both = point.mean([one + other for one, other in zip(busy, resting, strict=True)]).estimate
    if np.isnan(both.value):
        return None
    return Cost(point, work, weakest([point.basis(both), *[DECLARED] * declared]), busy, resting)


def _baseline(cost: Cost, alike: list[Cost]) -> Cost | None:
    wanted = cost.point.benchmark.settings.reference_platform
    system = next((other for other in alike if other.point.runs.platform.iloc[0] == wanted), alike[0]).point.system
    layouts = [other for other in alike if other.point.system == system]
    return None if system == cost.point.system else min(layouts, key=lambda other: other.busy_mean.value)


def _rows(cost: Cost, baseline: Cost | None) -> list[dict[str, Any]]:
    point = cost.point
    against = {"baseline": baseline.point.system if baseline else "", **_break_even(cost, baseline)}
    rows = []
    for share in BUSY_FRACTIONS:
        mean = point.mean([busy + rest * (1 / share - 1) for busy, rest in zip(cost.busy, cost.resting, strict=True)])
        own = {
            "work": cost.work,
            "basis": cost.basis,
            "busy_fraction": share,
            **valued(mean.estimate, "energy_per_token_j"),
        }
        rows.append({**point.labels, **own, **against, **mean.columns()})
    return rows


def _break_even(cost: Cost, baseline: Cost | None) -> dict[str, Any]:
    if baseline is None:
        return {"outcome": "", **valued(Estimate(np.nan), "break_even")}
    busy, resting, target = cost.busy_mean, cost.point.mean(cost.resting).estimate, baseline.busy_mean
    outcome = "tie" if busy.ties_with(target) else "breaks even" if busy.value < target.value else "never"
    share = resting / (target - busy + resting) if outcome == "breaks even" else Estimate(np.nan)
    return {"outcome": outcome, **valued(share, "break_even")}
