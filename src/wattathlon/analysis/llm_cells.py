"""What the comparisons of LLM points share: a cell is one piece of work, and only its points are ranked together."""

from typing import Any

import numpy as np
import pandas as pd

from wattathlon.analysis.llm_points import DOUBTFUL
from wattathlon.analysis.parameters import show

MODEL = ["model", "precision"]
LENGTHS = ["prompt_tokens", "output_tokens"]
CELL = [*MODEL, "sequences", *LENGTHS]
CHOICE = ["engine", "devices", "tensor_parallel", "pipeline_parallel", "replicas", "setting"]
"""How a system went about the work."""
TIE_MARGIN = 0.05
"""The least difference that counts where a value has no interval, as a share of the better value."""


def in_cells(points: pd.DataFrame) -> pd.DataFrame:
    """Keep the points whose work is known. A model's shape, where it varies, becomes part of its name."""
    defaults: dict[str, Any] = {"shape": "", "setting": "", "sequences": points.batch_size * points.replicas}
    points = points.assign(**{name: value for name, value in defaults.items() if name not in points})
    named = [
        f"{model} ({shape})" if shape else model for model, shape in zip(points.model, points["shape"], strict=True)
    ]
    points = points.assign(model=named)
    return points[points.status != DOUBTFUL].dropna(subset=["sequences", *LENGTHS]).reset_index(drop=True)


def left_out(points: pd.DataFrame) -> str:
    """Say in a caption which points are in no cell."""
    doubtful, open_loop = (points.status == DOUBTFUL).sum(), points.batch_size.isna().sum()
    reasons = {
        "whose rows cannot be true or whose server gave other lengths (see `doubt` in the table of points)": doubtful,
        "with no batch size or concurrency": open_loop,
    }
    counted = " and ".join(f"{count} point{'s' * int(count > 1)} {why}" for why, count in reasons.items() if count)
    return f" Left out: {counted}." if counted else ""


def per_token(points: pd.DataFrame, name: str, tokens: pd.Series) -> dict[str, pd.Series]:
    return {"value": points[name] / tokens, "uncertainty": points[f"{name}_uncertainty"] / tokens}


def all_tokens(points: pd.DataFrame) -> pd.Series:
    return points.sequences * (points.prompt_tokens + points.output_tokens)


def least_difference(best: pd.Series, width: pd.Series, other_width: pd.Series, unrepeated: pd.Series) -> pd.Series:
    """Two values differ only beyond the interval of their difference, and beyond the margin if a spread is unknown."""
    known = np.hypot(width.fillna(0), other_width.fillna(0))
    return pd.Series(np.maximum(known, TIE_MARGIN * best * unrepeated), index=best.index)


def best_covered(frame: pd.DataFrame, keys: list[str], most: int) -> list[pd.DataFrame]:
    """Split a table by `keys`, and keep the parts with the most rows, the first of equals."""
    parts = [part for _, part in frame.groupby(keys, sort=True)]
    return sorted(parts, key=lambda part: -len(part))[:most]


def model_name(rows: pd.DataFrame) -> str:
    return ", ".join(filter(None, rows[MODEL].iloc[0]))


def lengths_name(rows: pd.DataFrame) -> str:
    return "{} + {} tokens".format(*map(show, rows[LENGTHS].iloc[0]))
