"""Which rows of a large table its figure shows. The caption and the figure both ask here, so they agree."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from wattathlon.analysis.points import ONE_ITERATION
from wattathlon.attribution.track import OTHER

MOST_BARS = 40
MOST_CURVES = 12
MOST_PANELS = 6
MOST_DOTS = 1000
PANEL = ["scope", "run_basis"]


@dataclass(frozen=True)
class Limit:
    """Keep fewer of `these` until the figure has at most so many `marks`. Both name columns."""

    noun: str
    these: list[str]
    marks: list[str]
    most: int


def _limits(noun: str, these: list[str], parts: list[str], most: int = MOST_BARS) -> list[Limit]:
    """Systems are what is compared, so they go only from a figure that is still twice too full."""
    marks = ["system", *these, *parts]
    last = [Limit("phases", ["phase"], marks, 2 * most)] if "phase" in parts else []
    first = [Limit(noun, these, marks, most)] if these else []
    return [*first, Limit("systems", ["system"], marks, 2 * most), *last]


BY_PHASE = _limits("points", ["point"], [*PANEL, "phase"])
LIMITS = {
    "above_idle": BY_PHASE,
    "batch": [
        *_limits("settings", ["setting"], [], MOST_CURVES),
        Limit("phases", ["phase"], ["phase", "unit"], MOST_PANELS),
    ],
    "boundaries": _limits("points", ["point"], [*PANEL, "phase", "boundary"]),
    "communication": _limits("paths", ["operation", "ranks"], [], 2 * MOST_CURVES),
    "comparison": _limits("points", ["setting", "batch_size"], ["phase", "unit"]),
    "compile_time": _limits("settings", ["benchmark", "setting"], ["devices"]),
    "duty_cycle": [
        Limit("kinds of work", ["work"], ["work", "scope", "basis"], MOST_PANELS),
        *_limits("points", ["point"], [], MOST_PANELS * MOST_CURVES),
    ],
    "energy_by_phase": _limits("", [], [*PANEL, "phase"]),
    "energy_per_iteration": _limits("points", ["point"], PANEL),
    "energy_per_run": _limits("points", ["point"], PANEL),
    "operation_share": _limits("", [], []),
    "overhead": BY_PHASE,
    "phase_power": BY_PHASE,
    "primitives": _limits("", [], ["operation", "precision"]),
    "roofline": [Limit("points", ["benchmark", "point"], ["system", "benchmark", "point", "phase"], MOST_DOTS)],
    "serving": _limits("settings", ["setting"], [], MOST_CURVES),
}


def shown(figure: str, frame: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Return the rows to draw, and a sentence on what that leaves out, if anything."""
    kept, parts = frame, []
    if figure in ("above_idle", "overhead"):
        kept, summed = _of_the_work(frame)
        parts += ["only each point's sum over its phases"] * summed
    for limit in LIMITS.get(figure, []):
        fewer = _thinned(kept, limit)
        if len(fewer) < len(kept):
            counts = [_numbers(rows, limit.these).max() + 1 for rows in (fewer, frame)]
            parts.append(f"{counts[0]:,} of the {counts[1]:,} {limit.noun}, spread evenly over the table")
        kept = fewer
    return kept, f"To stay readable, the figure shows {', and '.join(parts)}. The table has all." if parts else ""


def _of_the_work(frame: pd.DataFrame) -> tuple[pd.DataFrame, bool]:
    """Drop what is the benchmark's and not the work's. Of too many phases keep each point's sum, which comes last."""
    keys = [*PANEL, "system", "point"]
    looped = frame.groupby(keys).phase.transform("last") == ONE_ITERATION
    frame = frame[~(looped & frame.phase.isin(["settle", "warmup", OTHER]))]
    point = frame.groupby(keys).phase
    if point.nunique().sum() > MOST_BARS and point.ngroups > 1:
        return frame[frame.phase == point.transform("last")], True
    return frame, False


def _numbers(frame: pd.DataFrame, columns: list[str]) -> np.ndarray:
    """Number the rows' values in the order in which they come."""
    return frame.groupby(list(dict.fromkeys(columns)), dropna=False, sort=False).ngroup().to_numpy()


def _thinned(frame: pd.DataFrame, limit: Limit) -> pd.DataFrame:
    numbers, marks = _numbers(frame, limit.these), _numbers(frame, limit.marks)
    if frame.empty or marks.max() < limit.most:
        return frame
    sizes = np.bincount(numbers[np.unique(marks, return_index=True)[1]])
    for count in range(min(sizes.size, limit.most), 0, -1):
        chosen = np.linspace(0, sizes.size - 1, count).round().astype(int)
        if sizes[chosen].sum() <= limit.most:
            break
    return frame[np.isin(numbers, chosen)]
