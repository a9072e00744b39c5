"""The training recipes, for each model over all benchmarks, and which of them the data allow."""

from dataclasses import replace

import pandas as pd

from wattathlon.analysis import (
    training_cheapest,
    training_saturation,
    training_scaling,
    training_sweep,
    training_throughput,
    training_time,
)
from wattathlon.analysis.results import Results
from wattathlon.analysis.table import Table
from wattathlon.analysis.training_points import BATCHES, trained

RECIPES = {
    "C1": ("training throughput", training_throughput.findings),
    "C2": ("batch sweep", training_sweep.findings),
    "C3": ("saturation fit", training_saturation.findings),
    "C4": ("scaling", training_scaling.findings),
    "C5": ("time and energy to train", training_time.findings),
    "C6": ("batch and device count with the fewest joules", training_cheapest.findings),
}


def tables(results: Results, runs: pd.DataFrame) -> tuple[list[Table], list[tuple[object, ...]]]:
    """Return the tables of `training_runs`, and their rows for the list of recipes."""
    made: list[Table] = []
    listed: list[tuple[object, ...]] = []
    for _, own in runs.groupby("model") if len(runs) else []:
        model = trained(results, own)
        found = {recipe: findings(model) for recipe, (_, findings) in RECIPES.items()}
        made += [table for one in found.values() for table in one.tables]
        ran = set(model.points.system[model.points.runs > 0])
        places = model.points.explode("asked_by")[["asked_by", "platform", "system"]].drop_duplicates()
        for benchmark, platform, system in places.to_numpy():
            for recipe, (question, _) in RECIPES.items():
                names, note = found[recipe].made.get(system), found[recipe].notes.get(system, "")
                reason = note if system in ran and note else f"no run of {model.model} is complete"
                outcome = (True, *names, note) if names else (False, "", "", reason)
                listed.append((benchmark, platform, system, recipe, question, *outcome))
    return made, listed


def with_batches_apart(compared: list[Table], runs: pd.DataFrame) -> list[Table]:
    """Say in the tables of `efficiency` which batch their `batch_size` is, if their runs are all of training."""
    if not compared or runs.empty:
        return compared
    by_run = compared[0].frame.join(runs.set_index("run")[["micro_batch", "global_batch"]], on="run")
    if by_run.micro_batch.isna().any():
        return compared
    point = ["system", "setting", "batch_size"]
    batches = by_run[[*point, "micro_batch", "global_batch"]].drop_duplicates(point)
    return [_named_apart(table, table.frame.merge(batches, on=point, how="left")) for table in compared]


def _named_apart(table: Table, frame: pd.DataFrame) -> Table:
    title, caption = table.title.replace("batch size", "micro-batch"), f"{table.caption} {BATCHES}".strip()
    return replace(table, frame=frame.assign(batch_size=frame.micro_batch), title=title, caption=caption)
