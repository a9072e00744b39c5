"""The runs' parameters: as numbers, and as the labels that tell points apart."""

import math
from typing import Any

import pandas as pd

from wattathlon.workloads.endpoint.parameters import CONNECTION

BATCH = "param_batch_size"
DEGREES = ("param_tensor_parallel", "param_pipeline_parallel", "param_replicas")
NAMED_FIRST = ("param_model", "param_operation", "param_precision")


def as_numbers(runs: pd.DataFrame, name: str) -> pd.Series:
    """Return a parameter; NaN where a run has no number for it. One run's word makes its whole column text."""
    return pd.to_numeric(runs.get(f"param_{name}", pd.Series(math.nan, index=runs.index)), errors="coerce")


def devices_implied(runs: pd.DataFrame) -> pd.Series:
    """Multiply each run's degrees of parallelism. One that it does not state is 1."""
    degrees = runs.reindex(columns=list(DEGREES)).apply(pd.to_numeric, errors="coerce")
    devices: pd.Series = degrees.where(degrees > 0).prod(axis=1)
    return devices


def show(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def with_batch_label(settings: pd.Series, batches: pd.Series, word: str = "batch") -> list[str]:
    """Add to each setting its batch size, where it has one."""
    labels = [f"{word} {show(batch)}" if pd.notna(batch) and batch != "" else "" for batch in batches]
    return [", ".join(filter(None, pair)) for pair in zip(settings, labels, strict=True)]


def batches_of(frame: pd.DataFrame) -> pd.Series:
    """Where a training run is given its global batch, the micro-batch follows from it, not from `batch_size`."""
    if BATCH not in frame:
        return pd.Series("", index=frame.index)
    given, accumulation, replicas = (as_numbers(frame, name) for name in ("global_batch", "accumulation", "replicas"))
    follows = (given > 0) & _is_training(frame)
    if not follows.any():
        return frame[BATCH]
    return frame[BATCH].astype(object).mask(follows, given / accumulation.fillna(1) / replicas.fillna(1))


def points_of(frame: pd.DataFrame) -> list[str]:
    """Label rows by their `setting` and their batch size."""
    return with_batch_label(frame.setting, batches_of(frame), batch_word(frame))


def batch_word(frame: pd.DataFrame) -> str:
    return "micro-batch" if _is_training(frame).all() else "batch"


def _is_training(frame: pd.DataFrame) -> pd.Series:
    return frame.reindex(columns=["workload"]).workload == "training"


def settings_of(runs: pd.DataFrame) -> list[str]:
    """Label runs by the fewest parameters that tell their points apart, the batch size aside.

    How a server is reached tells points apart only where it varies on one platform, or no two services would meet.
    """
    connection = {f"param_{name}" for name in CONNECTION} if (runs.workload == "endpoint").any() else set()

    def groups(names: list[str]) -> int:
        return len(runs[names].drop_duplicates()) if names else 1

    telling: list[str] = []
    for name in [*in_label_order(runs), "seed"]:
        known = ["platform", *telling] if name in connection else telling
        if name != BATCH and groups([*known, name]) > groups(known):
            telling.append(name)
    return [
        ", ".join(
            show(row[name]) if name in NAMED_FIRST else f"{name.removeprefix('param_')}={show(row[name])}"
            for name in telling
            if pd.notna(row[name]) and row[name] != ""
        )
        for row in runs[[*telling, "platform"]].to_dict("records")
    ]


def in_label_order(runs: pd.DataFrame) -> list[str]:
    names = [name for name in runs.columns if name.startswith("param_") and name != "param_device"]
    return sorted(names, key=lambda name: (name == BATCH, name not in NAMED_FIRST, name))
