"""The points of a workload's grid, those that gave no result included."""

from dataclasses import fields
from typing import Any

import pandas as pd

from wattathlon.analysis.parameters import points_of
from wattathlon.analysis.results import Benchmark
from wattathlon.attribution.labels import SETUP
from wattathlon.attribution.tree import MISSING
from wattathlon.record.format import COMPLETE


def attempts_of(benchmark: Benchmark, workload: str) -> pd.DataFrame:
    """Return a workload's runs, whatever their end, each with the label that `points` gives it."""
    runs = benchmark.runs[(benchmark.runs.workload == workload) & (benchmark.runs.status != SETUP)]
    return runs.assign(point=points_of(runs))


def never_complete(runs: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the runs of each system and point that has no complete one."""
    return [own for _, own in runs.groupby(["system", "point"], sort=False) if (own.status != COMPLETE).all()]


def stopped_labels(runs: pd.DataFrame) -> dict[str, Any]:
    last = runs.sort_values("start", kind="stable").iloc[-1]
    none = dict.fromkeys(("runs", "launches", "nodes"), 0)
    return {**{name: last[name] for name in ("point", "status", "reason", "scope")}, "basis": MISSING, **none}


def known_or_all(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the rows whose boundary and basis a caption should name."""
    known = frame[frame.basis != MISSING]
    return frame if known.empty else known


def parameters_of(run: pd.Series, workload: Any) -> Any:
    """Make a run's workload again. A parameter at its default may have no value in `study.nc`."""
    given: dict[Any, Any] = {field: run.get(f"param_{field.name}") for field in fields(workload)}
    known = {field: value for field, value in given.items() if pd.notna(value) and value != ""}
    return workload(**{f.name: int(value) if isinstance(f.default, int) else value for f, value in known.items()})
