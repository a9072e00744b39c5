"""A point's complete repeats, and the means and ratios that the recipes take over them."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import compress

import numpy as np
import pandas as pd

from wattathlon.analysis.parameters import points_of
from wattathlon.analysis.repeats import LEVELS, Place, Repeated, over_repeats, places_of
from wattathlon.analysis.results import Benchmark, by_run
from wattathlon.analysis.table import Row
from wattathlon.attribution.estimate import Estimate, weighted
from wattathlon.attribution.study import PHASE_ORDER, SUBSYSTEM_ORDER, WORK, in_order
from wattathlon.attribution.tree import MISSING, weakest
from wattathlon.record.format import COMPLETE

APART = ["scope", "run_basis", "system"]
WHOLE_RUN = "whole run"
ONE_ITERATION = "one iteration"
NOT_LOOPED = ("command", "imported")


@dataclass(frozen=True)
class Span:
    """Some of a run's time."""

    name: str
    phases: tuple[str, ...] | None = None
    """None for all of the run but its waits."""
    per_iteration: bool = False


class _Rows:
    """A benchmark's frames by run, since pandas takes longer to filter one than a point takes to work out."""

    def __init__(self, benchmark: Benchmark) -> None:
        self.phases = self._of(benchmark.phases, ["run", "phase", "workload", "basis", "duration_s", *WORK])
        self.energy = self._of(benchmark.energy, ["subsystem", "basis"])
        self.meters = self._of(benchmark.meters, ["run", "subsystem", "inside"])

    @staticmethod
    def _of(frame: pd.DataFrame, names: list[str]) -> dict[str, list[Row]]:
        rows = zip(range(len(frame)), *(frame[name].tolist() for name in names), strict=True)
        return by_run(frame, (dict(zip(["position", *names], row, strict=True)) for row in rows))


@dataclass(frozen=True)
class Point:
    benchmark: Benchmark
    labels: dict[str, str]
    runs: pd.DataFrame
    _all: _Rows
    _known_weights: dict[tuple[bool, ...], list[float]] = field(default_factory=dict)

    @cached_property
    def names(self) -> list[str]:
        return self.runs.run.tolist()

    @cached_property
    def phase_rows(self) -> list[Row]:
        return self._own(self._all.phases)

    @cached_property
    def meter_rows(self) -> list[Row]:
        return self._own(self._all.meters)

    @cached_property
    def phases(self) -> pd.DataFrame:
        return self.benchmark.phases.iloc[[row["position"] for row in self.phase_rows]]

    @cached_property
    def energy(self) -> pd.DataFrame:
        return self.benchmark.energy.iloc[[row["position"] for row in self._own(self._all.energy)]]

    @property
    def system(self) -> str:
        return self.labels["system"]

    @cached_property
    def subsystems(self) -> list[str]:
        return in_order(self._bases, SUBSYSTEM_ORDER)

    @property
    def accelerators(self) -> list[str]:
        return [name for name in self.subsystems if name in self.benchmark.settings.accelerator_subsystems]

    @cached_property
    def looped(self) -> tuple[str, ...]:
        """Name the phases that last as long as the meters need, and not as long as a job would."""
        rows = [row for row in self.phase_rows if row["workload"] not in NOT_LOOPED and row["phase"] != "warmup"]
        return tuple(in_order((row["phase"] for row in rows if row["iterations"] > 0), PHASE_ORDER))

    def spans(self) -> list[Span]:
        """List each phase that took time, then their sum, which for looped phases is one iteration of each."""
        names = in_order((row["phase"] for row in self.phase_rows if row["duration_s"] > 0), PHASE_ORDER)
        whole = Span(ONE_ITERATION, self.looped, per_iteration=True) if self.looped else Span(WHOLE_RUN)
        return [*(Span(name, (name,)) for name in names), whole]

    def joules(self, span: Span, subsystems: Collection[str] | None = None) -> list[Estimate]:
        """Return each run's energy: the total if no subsystems are named."""
        of = self.benchmark.energies.of
        if not span.per_iteration:
            return [of(run, span.phases, subsystems) for run in self.names]
        return [
            weighted((1 / row["iterations"], of(run, [row["phase"]], subsystems)) for row in self._rows(run, span))
            for run in self.names
        ]

    def amounts(self, span: Span, column: str = "duration_s") -> list[float]:
        """Return each run's time, or work. NaN if one of the phases does not state it."""
        return [
            sum(row[column] / (row["iterations"] if span.per_iteration else 1) for row in self._rows(run, span))
            for run in self.names
        ]

    def basis(self, estimate: Estimate, subsystems: Collection[str] | None = None) -> str:
        totals = {row["basis"] for row in self.phase_rows}
        known = totals if subsystems is None else {basis for name in subsystems for basis in self._bases[name]}
        return MISSING if np.isnan(estimate.value) else weakest(basis for basis in known if basis != MISSING)

    def mean(self, estimates: list[Estimate]) -> Repeated:
        return mean_of(estimates, self._places)

    def ratio(self, above: list[Estimate], below: list[Estimate] | list[float]) -> Repeated:
        """Return the ratio of the sums over the runs that have both, with the spread of the runs about it."""
        divisors = [one if isinstance(one, Estimate) else Estimate(one) for one in below]
        pairs = list(zip(above, divisors, strict=True))
        known = tuple([not (math.isnan(a.value) or math.isnan(b.value)) for a, b in pairs])
        top = bottom = 0.0
        for weight, (a, b) in zip(self._weights(known), compress(pairs, known), strict=True):
            top, bottom = top + weight * a.value, bottom + weight * b.value
        if not bottom:
            return self.mean([])
        ratio = np.float64(top / bottom)
        each = [weighted([(1 / bottom, a), (-ratio / bottom, b)]) for a, b in pairs]
        return self.mean([Estimate(one.value + ratio, one.errors, one.biases) for one in each])

    def plain_mean(self, values: list[float], alongside: list[Estimate] | None = None) -> float:
        """Average exact values as `mean` would, over the runs that have an estimate, or all if none has."""
        known = np.array([not np.isnan(one.value) for one in alongside or []])
        known = known if known.any() else np.ones(len(values), dtype=bool)
        return float((np.array(values)[known] * self._weights(tuple(known))).sum())

    def _weights(self, known: tuple[bool, ...]) -> list[float]:
        """Return what each of these runs weighs in their mean: how far an error of its own carries."""
        if known not in self._known_weights:
            marked = [
                Estimate(0.0, {("sampling", n): 1.0}) if kept else Estimate(np.nan) for n, kept in enumerate(known)
            ]
            errors = self.mean(marked).estimate.errors
            self._known_weights[known] = [errors["sampling", n] for n, kept in enumerate(known) if kept]
        return self._known_weights[known]

    def _rows(self, run: str, span: Span) -> list[Row]:
        return [row for row in self._all.phases.get(run, []) if span.phases is None or row["phase"] in span.phases]

    def _own(self, rows: dict[str, list[Row]]) -> list[Row]:
        return sorted((row for run in self.names for row in rows.get(run, [])), key=lambda row: row["position"])

    @cached_property
    def _places(self) -> list[Place]:
        return places_of(self.runs)

    @cached_property
    def _bases(self) -> dict[str, set[str]]:
        bases: dict[str, set[str]] = {}
        for row in self._own(self._all.energy):
            bases.setdefault(row["subsystem"], set()).add(row["basis"])
        return bases


def points(benchmark: Benchmark) -> Iterator[Point]:
    return iter(_points_of(benchmark))


@lru_cache(maxsize=1)
def _points_of(benchmark: Benchmark) -> list[Point]:
    """The recipes take one benchmark at a time."""
    complete = benchmark.runs[benchmark.runs.status == COMPLETE]
    complete = complete.assign(point=points_of(complete))
    keys, rows = [*APART, "point"], _Rows(benchmark)
    return [
        Point(benchmark, dict(zip(keys, map(str, values), strict=True)), runs, rows)
        for values, runs in complete.groupby(keys, sort=False)
    ]


def mean_of(estimates: list[Estimate], runs: pd.DataFrame | list[Place]) -> Repeated:
    """Leave out the runs that have no value, and count only the rest."""
    known = [not math.isnan(one.value) for one in estimates]
    if (count := sum(known)) < 2:
        only = next(compress(estimates, known), Estimate(np.nan))
        return Repeated(only, count, count, count, dict.fromkeys(LEVELS, np.nan))
    if all(known):
        return over_repeats(estimates, runs)
    places = runs if isinstance(runs, list) else places_of(runs)
    return over_repeats(list(compress(estimates, known)), list(compress(places, known)))


def valued(estimate: Estimate, name: str) -> dict[str, float]:
    """Return the columns of a value and its interval, without the budget."""
    return {name: float(estimate.value), f"{name}_uncertainty": float(estimate.uncertainty)}


def timed(estimate: Estimate, name: str, runs: float) -> dict[str, float]:
    """Return a time's or a rate's columns. Its interval is from the repeats alone, so one run has none."""
    return valued(estimate, name) | ({} if runs > 1 else {f"{name}_uncertainty": np.nan})


def where_known(estimates: list[Estimate], others: list[Estimate]) -> list[Estimate]:
    """Blank each run's estimate where its other has no value, so that the means of both come from the same runs."""
    return [one + 0 * other.value for one, other in zip(estimates, others, strict=True)]


def support(frame: pd.DataFrame) -> str:
    """Say in a caption what the error bars are, and how much stands behind them."""
    known = frame[frame.runs > 0]
    if known.empty:
        return "No run has an energy."

    def count(column: str, one: str) -> str:
        least, most = known[column].min(), known[column].max()
        return (f"{least:g}" if least == most else f"{least:g} to {most:g}") + f" {one if most == 1 else column}"

    text = (
        "Error bars are 95% intervals of the mean, from the meters' errors and the spread over repeats. Behind each "
        f"value: {count('runs', 'run')} in {count('launches', 'launch')} on {count('nodes', 'node')}"
        f" (or {'set' if known.nodes.max() == 1 else 'sets'} of nodes)"
    )
    if known.runs.max() == 1:
        return f"{text}, so no spread is known."
    return f"{text}, so the spread between nodes is not known." if known.nodes.max() == 1 else f"{text}."
