"""The whole dataset as flat tables."""

import json

import numpy as np
import pandas as pd

from wattathlon.analysis import environments
from wattathlon.analysis.results import Results, tidy
from wattathlon.analysis.table import Table
from wattathlon.attribution.estimate import COMPONENTS
from wattathlon.attribution.tree import ABSENT

LABELS = ["run", "platform", "benchmark", "status", "counted"]


def tables(results: Results) -> list[Table]:
    runs = results.runs
    totals = results.phases.groupby("run")
    listed = runs.drop(columns=["benchmarks", "warnings", "scope", environments.NUMBER]).rename(
        columns={"run_basis": "basis"}
    )
    listed["duration_s"] = runs.run.map(totals.duration_s.sum()).astype(float)
    listed["energy_j"] = runs.run.map(totals.energy_j.sum(skipna=False)).astype(float)
    listed["least_coverage"] = runs.run.map(totals.coverage.min()).astype(float)
    listed["uncertainty_j"] = np.where(listed.energy_j.isna(), np.nan, results.dataset.run_energy_uncertainty.values)

    def labelled(frame: pd.DataFrame) -> pd.DataFrame:
        return runs[LABELS].merge(frame, on="run")

    meters = tidy(
        results.dataset, ["meter_energy", "meter_coverage", "meter_basis", "meter_role", "meter_energy_uncertainty"]
    )
    meters = meters[meters.meter_basis != ABSENT].rename(columns=_plain_name)
    overlay_names = [str(name) for name in results.dataset if str(name).startswith("overlay_")]
    overlays = pd.DataFrame({_plain_name(name): results.dataset[name].values for name in overlay_names})
    warnings = runs[LABELS].assign(warning=runs.warnings.map(json.loads)).explode("warning").dropna()
    return [
        Table("runs", listed, "Every attempt, with its parameters and its total"),
        Table("phases", labelled(results.phases), "Time, energy and work by run and phase"),
        Table("energy", labelled(results.energy), "Energy by run, phase and subsystem"),
        Table("meters", labelled(meters), "Energy by run, phase and meter; only roots add up to the total"),
        Table("budget", labelled(_budget(results)), "What each 95% interval is made of, by run, phase and subsystem"),
        Table("overlays", labelled(overlays), "Phases that ran beside others; never to be summed"),
        Table("warnings", warnings, "Reasons to doubt a row"),
        environments.table(runs),
    ]


def _budget(results: Results) -> pd.DataFrame:
    """Give the half-width that each component would make by itself. A total has no subsystem."""
    dataset, parts = results.dataset, []
    for rows, budget in ((results.phases, dataset.total_energy_budget), (results.energy, dataset.energy_budget)):
        keys = [str(name) for name in budget.dims[:-1]]
        widths = budget.values[tuple(dataset.get_index(key).get_indexer(pd.Index(rows[key])) for key in keys)]
        columns = {f"budget_{name}_j": widths[:, index] for index, name in enumerate(COMPONENTS) if name != "repeats"}
        named = rows if "subsystem" in keys else rows.assign(subsystem="")
        parts.append(named[["run", "phase", "subsystem", "basis", "energy_j", "uncertainty_j"]].assign(**columns))
    return pd.concat(parts)


def _plain_name(variable: str) -> str:
    name = variable.removeprefix("meter_").removeprefix("overlay_")
    name = name.removeprefix("energy_")
    return {"energy": "energy_j", "duration": "duration_s", "uncertainty": "uncertainty_j"}.get(name, name)
