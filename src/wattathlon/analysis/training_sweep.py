"""C2: how large a batch does each system need, and how large a one fits?"""

import numpy as np
import pandas as pd

from wattathlon.analysis.points import timed
from wattathlon.analysis.table import Findings, Row
from wattathlon.analysis.training_curves import curve_name, curves, with_drawn
from wattathlon.analysis.training_points import LABELS, THROUGHPUT, Trained
from wattathlon.record.format import OUT_OF_MEMORY

SHARE = 0.9
BATCHES = ["global_batch", "micro_batch"]
SAME = ["replicas", "devices_per_replica", "device_iterations", "nodes"]
MICRO_BATCH, ACCUMULATION, ALONE = "micro-batch", "accumulation", "nothing"
WAYS = {MICRO_BATCH: ["accumulation"], "split": ["global_batch"], ACCUMULATION: ["micro_batch"], "both": []}
COLUMNS = [*LABELS[:2], "curve", "swept", *LABELS[2:], *THROUGHPUT]
NO_SWEEP = "it ran at one batch only. Give `batch_size` a list"
STILL_RISING = "the 90% point is the largest batch that ran, so a larger one may be faster"
CAPTION = (
    "Mean throughput with its 95% interval. A ring marks the 90% point: the smallest batch that reaches 90% of the "
    "curve's best."
)


def sweeps(points: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the curves over the batch, each with what is `swept` and a name as `curve`."""
    found = curves(points.dropna(subset="micro_batch"), BATCHES, WAYS, SAME)
    return [_named(own, way) for way, own in found]


def _named(own: pd.DataFrame, swept: str) -> pd.DataFrame:
    counts = ["devices", "devices_per_replica", "nodes", "device_iterations", "accumulation"]
    return own.assign(swept=swept, curve=curve_name(own, counts))


def findings(trained: Trained) -> Findings:
    points, swept = trained.points, sweeps(trained.points)
    others = points[~points.system.isin([own.system.iloc[0] for own in swept])]
    found = Findings(notes=dict.fromkeys(others.system, NO_SWEEP))
    answered = [own.system.iloc[0] for own in swept if own.runs.any()]
    if not swept:
        return found
    # A system that ran at one batch, as a wafer's job often does, still stands beside the others.
    others = others[others.time_basis.isin([own.time_basis.iloc[0] for own in swept])]
    lone = [_named(others.loc[[index]], ALONE)[COLUMNS] for index in others.dropna(subset="micro_batch").index]
    frame = with_drawn([*map(_with_points_of_note, swept), *lone])
    frame = frame.assign(note=frame.note.fillna(""))
    rising = frame.system[frame.note != ""].unique()
    caption = CAPTION + (f" On {', '.join(rising)}, {STILL_RISING}." if len(rising) else "")
    title = "Throughput of {model} against micro-batch and global batch"
    found.add(trained.table("sweep", frame, title, caption, draw=bool(answered)), answered)
    return found


def _with_points_of_note(own: pd.DataFrame) -> pd.DataFrame:
    ran, too_large = own[own.runs > 0], own[own.status == OUT_OF_MEMORY]
    best = own.iloc[int(own.samples_per_s.fillna(0).argmax())]
    shares = pd.DataFrame(
        [
            timed(one / best.speed, "share_of_best", min(n, best.runs))
            for one, n in zip(own.speed, own.runs, strict=True)
        ],
        own.index,
    )
    share, width = shares.share_of_best, shares.share_of_best_uncertainty
    reaching = own[share >= SHARE - 1e-9]
    known = bool(width[ran.index].notna().all())
    notes: Row = {
        **_batches_of(reaching, "{}_90"),
        **_batches_of(own[known & (share + width >= SHARE - 1e-9)], "{}_90_least"),
        **_batches_of(own[known & (share - width >= SHARE - 1e-9)], "{}_90_most"),
        **_batches_of(ran[::-1], "largest_{}_run"),
        **_batches_of(too_large.sort_values("micro_batch", kind="stable"), "out_of_memory_{}"),
    }
    is_last = len(ran) > 0 and reaching.index[0] == ran.index[-1]
    note = STILL_RISING if is_last else ""
    return own[COLUMNS].join(shares).assign(**notes, note=note)


def _batches_of(rows: pd.DataFrame, pattern: str) -> Row:
    return {pattern.format(name): next(iter(rows[name]), np.nan) for name in reversed(BATCHES)}
