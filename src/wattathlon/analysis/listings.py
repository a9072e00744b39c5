"""The whole dataset as flat tables."""

import json

import pandas as pd

from wattathlon.analysis.results import Results, tidy
from wattathlon.analysis.table import Table
from wattathlon.attribution.tree import ABSENT

LABELS = ["run", "platform", "benchmark", "status", "counted"]


def tables(results: Results) -> list[Table]:
    runs = results.runs
    totals = results.phases.groupby("run")
    listed = runs.drop(columns=["benchmarks", "warnings", "scope"]).rename(columns={"run_basis": "basis"})
    listed["duration_s"] = runs.run.map(totals.duration_s.sum()).astype(float)
    listed["energy_j"] = runs.run.map(totals.energy_j.sum(skipna=False)).astype(float)
    listed["least_coverage"] = runs.run.map(totals.coverage.min()).astype(float)

    def labelled(frame: pd.DataFrame) -> pd.DataFrame:
        return runs[LABELS].merge(frame, on="run")

    meters = tidy(results.dataset, ["meter_energy", "meter_coverage", "meter_basis", "meter_role"])
    meters = meters[meters.meter_basis != ABSENT].rename(columns=_plain_name)
    overlay_names = [str(name) for name in results.dataset if str(name).startswith("overlay_")]
    overlays = pd.DataFrame({_plain_name(name): results.dataset[name].values for name in overlay_names})
    warnings = runs[LABELS].assign(warning=runs.warnings.map(json.loads)).explode("warning").dropna()
    return [
        Table("runs", listed, "Every attempt, with its parameters and its total"),
        Table("phases", labelled(results.phases), "Time, energy and work by run and phase"),
        Table("energy", labelled(results.energy), "Energy by run, phase and subsystem"),
        Table("meters", labelled(meters), "Energy by run, phase and meter; only roots add up to the total"),
        Table("overlays", labelled(overlays), "Phases that ran beside others; never to be summed"),
        Table("warnings", warnings, "Reasons to doubt a row"),
    ]


def _plain_name(variable: str) -> str:
    name = variable.removeprefix("meter_").removeprefix("overlay_")
    return {"energy": "energy_j", "duration": "duration_s"}.get(name, name)
