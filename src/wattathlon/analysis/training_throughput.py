"""C1: how many samples a second does each system train, in all and per device?"""

import numpy as np
import pandas as pd

from wattathlon.analysis.table import Findings, Row
from wattathlon.analysis.training_points import ENERGY, LABELS, MOST_BARS, THROUGHPUT, Trained, best_of_each

CAPTION = (
    "Samples over the time of training alone, without load, compile, warm-up, evaluation and checkpoints. A bar is "
    "the median of the repeats, and its line runs from the slowest to the fastest. The table also has the mean and "
    "its 95% interval."
)


def findings(trained: Trained) -> Findings:
    points, found = trained.points, Findings()
    frame = points[[*LABELS, "launches", "failed_runs", *THROUGHPUT]].join(
        pd.DataFrame(map(_spread, points.complete), points.index)
    )
    for name in ("samples_per_s", "median_samples_per_s", "least_samples_per_s", "most_samples_per_s"):
        frame[f"{name}_per_device"] = frame[name] / frame.devices
    frame["samples_per_s_per_device_uncertainty"] = frame.samples_per_s_uncertainty / frame.devices
    medians = frame.groupby("system")[["median_samples_per_s", "median_samples_per_s_per_device"]]
    # The fastest in all comes first, then the fastest per device, and so on in turn.
    turns = (medians.rank(ascending=False) + np.array([0, 0.5])).min(axis=1)
    frame = frame.join(points[[*ENERGY, "reason"]]).assign(
        benchmarks=points.asked_by.map(", ".join),
        drawn=best_of_each(-turns, [frame.system], MOST_BARS),
    )
    ran = frame[frame.runs > 0]
    draw = len(frame) > 1 and not ran.empty
    found.add(trained.table("throughput", frame, "Throughput of {model}", CAPTION, draw=draw), ran.system)
    return found


def _spread(runs: pd.DataFrame) -> Row:
    rates = runs.samples / runs.train_s
    return {
        "median_samples_per_s": rates.median(),
        "least_samples_per_s": rates.min(),
        "most_samples_per_s": rates.max(),
        "median_tokens_per_s": (runs.tokens / runs.train_s).dropna().median(),
    }
