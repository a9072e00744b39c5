"""What each subsystem draws at rest."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from wattathlon.analysis.bases import DECLARED
from wattathlon.analysis.points import Point, mean_of
from wattathlon.analysis.repeats import student_factor
from wattathlon.analysis.results import Results, by_run
from wattathlon.analysis.table import Row
from wattathlon.analysis.traces import Power, Terms, Traces
from wattathlon.attribution.estimate import Estimate, condensed, weighted
from wattathlon.attribution.labels import SETUP
from wattathlon.readers.recording import Floats
from wattathlon.record.format import COMPLETE

STEPS_PER_COUNTER_BIN = 5
"""A counter's rise over a single step beats against its refresh."""
MOST_BINS = 100_000
BLOCKS = 10
Tree = tuple[str, str, str, frozenset[str]]
"""What runs with like meters share: their platform, scope, count of roots and subsystems."""


@dataclass(frozen=True)
class IdlePower:
    watts: Estimate
    source: str
    """`same run`, `other runs` or `declared`."""


class IdlePowers:
    def __init__(self, results: Results, traces: Traces) -> None:
        self._results, self._traces = results, traces
        runs, phases = results.runs, results.phases
        idle = phases[(phases.phase == results.settings.idle_phase) & (phases.duration_s > 0)]
        self._idle_s = idle.groupby("run").duration_s.sum().to_dict()
        self._meters = by_run(results.meters, results.meters[["meter", "subsystem", "inside"]].to_numpy().tolist())
        subsystems = {run: frozenset(subsystem for _, subsystem, _ in own) for run, own in self._meters.items()}
        metered = {text: json.loads(text)["metered"] for text in runs.environment.unique()}
        self._trees: dict[str, Tree] = {
            run: (platform, scope, metered[text], subsystems.get(run, frozenset()))
            for run, platform, scope, text in runs[["run", "platform", "scope", "environment"]].to_numpy().tolist()
        }
        self._platforms = dict(zip(runs.run, runs.platform, strict=True))
        usable = (runs.counted & (runs.status == COMPLETE)) | (runs.status == SETUP)
        resting = runs.loc[usable & runs.run.isin(self._idle_s), ["run", "status", "recording", "hosts"]]
        self._resting: dict[str, Row] = {row["run"]: row for row in resting.to_dict("records")}
        self._alike: dict[Tree, list[str]] = {}
        for run in self._resting:
            self._alike.setdefault(self._trees[run], []).append(run)
        self._readings: dict[str, dict[str, Floats]] = {}
        self._own: dict[tuple[str, str], Estimate] = {}
        self._pooled: dict[tuple[Tree, str], Estimate] = {}
        self._condensed: dict[Tree, dict[str, Estimate]] = {}

    def of(self, run: str, subsystem: str) -> IdlePower | None:
        """Take what is stated, else the run's own idle phases, else those of its platform's runs with like meters."""
        stated = self._results.settings.idle_watts.get(self._platforms[run], {})
        if subsystem in stated:
            return IdlePower(Estimate(stated[subsystem]), DECLARED)
        tree = self._trees[run]
        if run in self._resting:
            if not np.isnan((own := self._of_run(run, subsystem)).value):
                return IdlePower(own, "same run")
            pooled = self._of_tree(tree, subsystem)
        else:
            # This run has no part in the pool, and must not carry the errors of each of its members.
            if tree not in self._condensed:
                self._condensed[tree] = condensed({name: self._of_tree(tree, name) for name in sorted(tree[-1])}, tree)
            pooled = self._condensed[tree].get(subsystem, Estimate(np.nan))
        return None if np.isnan(pooled.value) else IdlePower(pooled, "other runs")

    def _of_run(self, run: str, subsystem: str) -> Estimate:
        if (run, subsystem) not in self._own:
            self._own[run, subsystem] = self._own_median(self._resting[run], subsystem)
        return self._own[run, subsystem]

    def _of_tree(self, tree: Tree, subsystem: str) -> Estimate:
        """Pool the readings for the value. The interval is that of the mean of the runs' own medians."""
        if (tree, subsystem) not in self._pooled:
            runs = self._alike.get(tree, [])
            each = {run: self._of_run(run, subsystem) for run in runs}
            known = [self._readings[run][subsystem] for run, one in each.items() if not np.isnan(one.value)]
            mean = mean_of(list(each.values()), pd.DataFrame([self._resting[run] for run in runs])).estimate
            self._pooled[tree, subsystem] = (
                replace(mean, value=float(np.median(np.concatenate(known)))) if known else mean
            )
        return self._pooled[tree, subsystem]

    def _own_median(self, run: dict[Any, Any], subsystem: str) -> Estimate:
        """Borrow the errors of the phases' mean power, so that the gain is the one that the energy has."""
        label, results = run["run"], self._results
        mean = results.energies.of(label, [results.settings.idle_phase], [subsystem]) / self._idle_s[label]
        if label not in self._readings:
            self._readings[label] = self._read(run)
        readings_w = self._readings[label][subsystem]
        if np.isnan(mean.value) or not readings_w.size:
            return Estimate(np.nan)
        median_w = float(np.median(readings_w))
        is_remainder = any(inside == subsystem != own for _, own, inside in self._meters[label])
        scale = 1.0 if is_remainder or not mean.value else median_w / mean.value
        errors = {cause: error * (scale if cause[0] == "gain" else 1) for cause, error in mean.errors.items()}
        return Estimate(median_w, {**errors, ("sampling", ("idle median", label, subsystem)): _wander_w(readings_w)})

    def _read(self, run: dict[Any, Any]) -> dict[str, Floats]:
        power = self._traces(run["recording"])
        stretches = [
            stretch
            for span in _spans(power, run)
            for stretch in power.stretches([self._results.settings.idle_phase], *span)
        ]
        terms = power.tree_of(name for name, _, _ in self._meters.get(run["run"], [])).terms()
        return {subsystem: _readings_w(power, own, stretches) for subsystem, own in terms.items()}


def resting_w(point: Point, idle: IdlePowers, subsystems: list[str]) -> tuple[list[Estimate], bool]:
    """Return each run's idle power, and whether any of it is only declared."""
    found = [[idle.of(run, name) for name in subsystems] for run in point.names]
    watts = [weighted((1.0, one.watts if one else Estimate(np.nan)) for one in parts) for parts in found]
    return watts, any(one and one.source == DECLARED for parts in found for one in parts)


def _spans(power: Power, run: dict[Any, Any]) -> list[tuple[int, int]]:
    """Return a run's time, which for a setup is all that lies between the attempts."""
    attempts, setup = power.run_spans
    return setup if run["status"] == SETUP else [attempts[int(run["run"].rpartition("/")[2])]]


def _readings_w(power: Power, terms: Terms, stretches: list[tuple[int, int]]) -> Floats:
    """Return the power in bins of about the slowest meter's period."""
    steps = STEPS_PER_COUNTER_BIN if any(meter.quantity == "energy" for meter, _ in terms) else 1
    width_ns = max(steps * power.period_s(terms) * 1e9, sum(end - start for start, end in stretches) / MOST_BINS, 1)
    edges_ns = [
        start + np.linspace(0, end - start, max(1, round((end - start) / width_ns)) + 1).astype(np.int64)
        for start, end in stretches
    ]
    if not edges_ns:
        return np.empty(0)
    power_w = power.mean_w(terms, *(np.concatenate([one[side] for one in edges_ns]) for side in np.s_[:-1, 1:]))
    return power_w[~np.isnan(power_w)]


def _wander_w(readings_w: Floats) -> float:
    """Return a median's deviation from the medians of a few blocks, since neighbouring readings are alike."""
    count = min(BLOCKS, readings_w.size)
    if count < 2:
        return 0.0
    medians_w = np.array([np.median(block) for block in np.array_split(readings_w, count)])
    # A burst that does not move the median must not widen its interval either.
    deviation_w = np.median(np.abs(medians_w - np.median(medians_w))) / ndtri(0.75)
    return float(deviation_w * np.sqrt(np.pi / 2 / count) * student_factor(count - 1))
