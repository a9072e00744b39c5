"""One model's training points: the means of their repeats, and what the tables of them share."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wattathlon.analysis.points import mean_of, timed, valued
from wattathlon.analysis.results import Results
from wattathlon.analysis.table import Row, Table
from wattathlon.analysis.training_runs import LAYOUT
from wattathlon.attribution.estimate import Estimate
from wattathlon.attribution.tree import MISSING
from wattathlon.attribution.verdict import SOUND
from wattathlon.files import slug
from wattathlon.record.format import COMPLETE, OUT_OF_MEMORY

JOB = ["system", "setting"]
POINT = [*JOB, "devices", "micro_batch", "global_batch", *LAYOUT]
LABELS = [*POINT, "devices_used", "devices_allocated", "status", "runs", "doubtful_runs", "time_basis"]
THROUGHPUT = ["samples_per_s", "samples_per_s_uncertainty"]
ENERGY = ["energy_per_sample_j", "energy_per_sample_j_uncertainty", "scope", "metered", "basis"]
MOST_BARS = 16
BATCHES = "The micro-batch is the samples in one pass on one replica, and the global batch those in one weight update."


@dataclass(frozen=True)
class Trained:
    """All runs of one model."""

    model: str
    benchmarks: list[str]
    points: pd.DataFrame
    """Besides the tables' columns: `complete` runs, and the estimates `speed` and `cost` of a sample."""
    results: Results

    def table(self, kind: str, frame: pd.DataFrame, title: str, caption: str, *, draw: bool) -> Table:
        section = self.benchmarks[0] if len(self.benchmarks) == 1 else "all training"
        notes = [caption, BATCHES, *self._caveats()]
        if draw and "drawn" in frame and not frame.drawn.all():
            notes.append("The figure has room for only each system's best, and the table has all.")
        name, frame = f"training_{kind}", frame.reset_index(drop=True)
        frame.insert(0, "model", self.model)
        # A system keeps its colour in figures that lack some of the others.
        frame["system_number"] = frame.system.map(sorted(set(self.points.system)).index)
        title = title.format(model=self.model)
        return Table(f"{name}.{slug(self.model)}", frame, title, " ".join(notes), name if draw else None, section)

    def _caveats(self) -> list[str]:
        points = self.points
        boards = points[points.metered.str.contains("accelerator")]
        caveats = {
            "On a CPU, each device is a process, and they share its cores.": points.on_cpu & (points.devices > 1),
            "Some runs were allocated more devices than they used, and a node's meter counts the idle ones too.": (
                points.devices_allocated > points.devices_used
            ),
            "Some runs on more devices metered no more accelerators: idle ones are counted, or busy ones are not.": (
                boards.groupby(["system", "metered"]).devices.nunique() > 1
            ),
            "Where a program was told only its global batch, each replica's share is taken as the micro-batch.": (
                points.is_share
            ),
            "Some runs are not sound, and count all the same: see the verdicts.": points.doubtful_runs > 0,
            "A point with one run has no known spread.": points.runs == 1,
        }
        return [text for text, holds in caveats.items() if holds.any()]


def trained(results: Results, runs: pd.DataFrame) -> Trained:
    rows = [_point(results, own) for _, own in runs.groupby(POINT, dropna=False)]
    benchmarks = sorted({name for row in rows for name in row["asked_by"]})
    return Trained(runs.model.iloc[0], benchmarks, pd.DataFrame(rows), results)


def _point(results: Results, runs: pd.DataFrame) -> Row:
    complete, stopped = runs[runs.status == COMPLETE], runs[runs.status != COMPLETE]
    too_large = stopped[stopped.status == OUT_OF_MEMORY]
    last = next(some for some in (complete, too_large, stopped) if len(some)).iloc[-1]
    rates = complete.samples / complete.train_s
    speed = mean_of([Estimate(rate) for rate in rates], complete)
    metered, cost = joules_of(results, complete, results.settings.training_phases, complete.samples)
    return {
        **{name: last[name] for name in (*POINT, "platform", "status", "reason", "time_basis")},
        **{name: runs[name].max() for name in ("devices_used", "devices_allocated")},
        "asked_by": sorted({name for text in runs.benchmarks for name in json.loads(text)}),
        "on_cpu": last.get("param_device") == "cpu",
        "is_share": last.is_share,
        "runs": len(complete),
        "doubtful_runs": int((complete.grade != SOUND).sum()),
        "launches": speed.launches,
        "failed_runs": len(stopped),
        "complete": complete,
        "speed": speed.estimate,
        **timed(speed.estimate, "samples_per_s", len(complete)),
        "cost": cost,
        **valued(cost, "energy_per_sample_j"),
        **metered,
    }


def joules_of(results: Results, runs: pd.DataFrame, phases: list[str], per: Any = 1.0) -> tuple[Row, Estimate]:
    """Return the mean energy of these phases, and what it covers. If the meters changed, the latest stand."""
    divisors = np.broadcast_to(per, len(runs))
    each = [results.energies.of(run, phases) / float(divisor) for run, divisor in zip(runs.run, divisors, strict=True)]
    kinds = list(zip(runs.scope, runs.metered, runs.run_basis, strict=True))
    known = [kind for kind, one in zip(kinds, each, strict=True) if not np.isnan(one.value)]
    if not known:
        return {"scope": "", "metered": "", "basis": MISSING, "metered_runs": 0}, Estimate(np.nan)
    mean = mean_of(
        [one if kind == known[-1] else Estimate(np.nan) for kind, one in zip(kinds, each, strict=True)], runs
    )
    scope, metered, basis = known[-1]
    return {"scope": scope, "metered": metered, "basis": basis, "metered_runs": mean.runs}, mean.estimate


def best_of_each(scores: pd.Series, groups: list[pd.Series], room: int) -> pd.Series:
    """Choose the highest scores in each group, so that all groups fit a figure. Each gets one at least."""
    grouped = scores.groupby(groups, dropna=False)
    ranks = grouped.rank(method="first", ascending=False, na_option="bottom")
    deepest = max((depth for depth in range(1, room + 1) if (ranks <= depth).sum() <= room), default=1)
    return ranks <= deepest
