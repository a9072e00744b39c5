"""Every training run, whatever its origin, with its batches named apart."""

import json
from typing import Any

import numpy as np
import pandas as pd

from wattathlon.analysis.environments import NUMBER, TELLING, facts_of, system_name
from wattathlon.analysis.parameters import NAMED_FIRST, as_numbers, show
from wattathlon.analysis.results import Results
from wattathlon.analysis.table import Row as Row
from wattathlon.attribution.tree import weakest
from wattathlon.dataset.identity import changes
from wattathlon.record.format import COMPLETE, INCOMPLETE

OWN = "training"
FOREIGN = ("command", "imported")
LAYOUT = ["accumulation", "replicas", "devices_per_replica", "device_iterations", "nodes"]
COUNTS = ["batch_size", "global_batch", "devices", *LAYOUT]
GOALS = ["target_loss", "target_accuracy", "epochs", "dataset_samples"]
ALWAYS_NAMED = ["precision", "data", "target_loss", "target_accuracy"]


def training_runs(results: Results) -> pd.DataFrame:
    """Return the counted runs of all benchmarks: a vendor's own command is in another than `training`.

    `system` and `setting` label what is never pooled. `samples` and `train_s` are those of the training phases.
    """
    runs = results.runs
    runs = runs[runs.counted & runs.workload.isin([OWN, *FOREIGN]) & (runs.status != INCOMPLETE)]
    phases = results.phases[results.phases.phase.isin(results.settings.training_phases)]
    sums = phases.groupby("run")[["samples", "tokens", "duration_s"]].sum(skipna=False)
    runs = runs.join(sums.rename(columns={"duration_s": "train_s"}), on="run")
    trained = (runs.samples > 0) & (runs.train_s > 0)
    # A command that ran out of memory has no phase to say what it was for, but its benchmark's other runs have.
    stopped = (runs.status != COMPLETE) & ((runs.workload == OWN) | runs.benchmark.isin(runs.benchmark[trained]))
    named = _texts(runs, ["model", *COUNTS]).ne("").any(axis=1)
    runs = runs[named & (trained | stopped)].sort_values(["start", "run"]).reset_index(drop=True)
    if runs.empty:
        return runs
    models = _texts(runs, ["model"]).model
    runs = runs.assign(
        model=models.mask(models == "", runs.benchmark),
        results=pd.Series([json.loads(text) for text in runs.results], dtype=object),
        grade=[json.loads(text).get("grade") for text in runs.verdict],
        metered=[json.loads(text).get("metered", "") for text in runs.environment],
        **_batches(runs),
        **{name: _positive(runs, name) for name in GOALS},
    )
    # A run on the user's own data has counted its samples.
    counted = pd.Series([one.get("dataset_samples", np.nan) for one in runs.results], dtype=float)
    runs["dataset_samples"] = counted.fillna(runs.dataset_samples)
    return pd.concat(map(_labelled, (own for _, own in runs.groupby("model"))))


def _labelled(runs: pd.DataFrame) -> pd.DataFrame:
    runs = runs.assign(system=_systems(runs))
    # More meters for as many devices make another total. More meters for more devices do not.
    alike = runs.metered.where(runs.status == COMPLETE).groupby(
        [runs[n] for n in ("system", "devices", "nodes", "scope")]
    )
    return runs.assign(
        setting=_settings(runs),
        scope=runs.scope.mask(alike.transform("nunique") > 1, runs.scope + ", metering " + runs.metered),
        # A run that stopped before its first reading was no more real than the others.
        time_basis=runs.groupby("system").time_basis.transform(weakest),
    )


def _texts(runs: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    given = runs.reindex(columns=[f"param_{name}" for name in names]).set_axis(names, axis=1)
    return given.map(lambda value: "" if pd.isna(value) else show(value)).astype(str)


def _positive(runs: pd.DataFrame, name: str) -> pd.Series:
    numbers = as_numbers(runs, name)
    return numbers.where((numbers > 0) & np.isfinite(numbers)).astype(float)


def _batches(runs: pd.DataFrame) -> dict[str, pd.Series]:
    """Work from the parameters, since a run that ran out of memory has no results."""
    given = {name: _positive(runs, name) for name in COUNTS}
    layout = {name: given[name].fillna(1.0) for name in LAYOUT}
    layout["replicas"] = given["replicas"].fillna(given["devices"] / layout["devices_per_replica"]).fillna(1.0)
    per_replica = given["devices"] / layout["replicas"]
    layout["devices_per_replica"] = given["devices_per_replica"].fillna(per_replica).fillna(1.0)
    # Where another program is told both batches, it accumulates as often as they need.
    passes = given["global_batch"] / given["batch_size"] / layout["replicas"]
    implied = passes.where((runs.workload != OWN) & (passes % 1 == 0))
    layout["accumulation"] = given["accumulation"].fillna(implied).fillna(1.0)
    each_update = layout["accumulation"] * layout["replicas"]
    global_batch = given["global_batch"].fillna(given["batch_size"] * each_update)
    devices = layout["replicas"] * layout["devices_per_replica"]
    is_share = (runs.workload != OWN) & global_batch.notna() & given["accumulation"].fillna(given["batch_size"]).isna()
    batches = {"micro_batch": global_batch / each_update, "global_batch": global_batch, "is_share": is_share}
    return {**layout, **batches, "devices": devices}


def _systems(runs: pd.DataFrame) -> list[str]:
    """Join a platform's environments that differ only in what was metered, under the number of the oldest."""
    known: dict[Any, dict[Any, dict[str, Any]]] = {}
    oldest: dict[Any, Any] = {}
    for (platform, number), same in runs.groupby(["platform", NUMBER]):
        facts, own = TELLING | facts_of(same.environment) | {"metered": ""}, known.setdefault(platform, {})
        joined = oldest[platform, number] = next((n for n, other in own.items() if not changes(other, facts)), number)
        own[joined] = own.get(joined, {}) | facts
    return [
        system_name(platform, oldest[platform, number]) if len(known[platform]) > 1 else platform
        for platform, number in zip(runs.platform, runs[NUMBER], strict=True)
    ]


def _settings(runs: pd.DataFrame) -> list[str]:
    """Name the other parameters that differ. A program that does not state one does not state another value."""
    names = [name.removeprefix("param_") for name in runs.columns if name.startswith("param_")]
    values = _texts(runs, [name for name in names if name not in ("model", "device")])
    for name in values.columns.intersection(COUNTS):  # Such as `batch_size: auto`, which is no number.
        values[name] = values[name].mask(_positive(runs, name).notna() | (values[name] == "0"), "")
    # With no target, these say what to project, and leave the work as it is.
    only_projects = (runs.workload == OWN) & runs.target_loss.isna() & runs.target_accuracy.isna()
    for name in values.columns.intersection(["epochs", "dataset_samples"]):
        values[name] = values[name].mask(only_projects, "")
    values["seed"] = runs.seed.astype(str).mask(runs.workload == "imported", "")
    in_one_program = values.groupby([runs.system, runs.workload]).nunique().gt(1).any()
    differs = in_one_program | values.mask(values == "").nunique().gt(1)
    differs |= values[runs.workload == OWN].nunique().gt(1)
    if "command" in values:  # It is too long for a label, and each system has its own.
        numbers = values.command.groupby([runs.system, runs.workload]).transform(lambda own: own.factorize()[0] + 1)
        values["command"] = numbers.astype(str).mask(values.command == "", "")
        differs["command"] = in_one_program["command"]
    shown = _fewest(values.loc[:, differs])
    programs = runs.workload.where(runs.groupby("system").workload.transform("nunique") > 1, "")
    return [
        ", ".join(filter(None, [program, *(_said(name, row[name]) for name in shown)]))
        for program, row in zip(programs, values.to_dict("records"), strict=True)
    ]


def _fewest(values: pd.DataFrame) -> list[str]:
    """Leave out a parameter that tells no further runs apart, but never the precision, the data or a target."""
    shown = [name for name in ALWAYS_NAMED if name in values]
    for name in sorted(set(values.columns) - set(shown)):
        if len(values[[*shown, name]].drop_duplicates()) > (len(values[shown].drop_duplicates()) if shown else 1):
            shown.append(name)
    return shown


def _said(name: str, value: str) -> str:
    return value if not value or f"param_{name}" in NAMED_FIRST else f"{name}={value}"
