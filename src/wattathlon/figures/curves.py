"""What the figures of curves share."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from wattathlon.figures.lettering import SMALL_PT
from wattathlon.figures.theme import INK, face, line_style, number

LINEAR_SPAN = 30
"""Values further apart than this factor get a log axis."""
MOST_NOTES = 3
ROUND_STEPS: dict[float, tuple[float, ...]] = {200: (1,), 15: (1, 3), 3: (1, 2, 5), 0: (1, 1.5, 2, 3, 5, 7)}
"""By the factor that a log axis spans."""


def marks(style: dict[str, Any], basis: str) -> dict[str, Any]:
    line = {"linestyle": line_style(basis), "linewidth": 1}
    return {**style, **line, "markerfacecolor": face(style["color"], basis), "markersize": 4}


def count_axis(ax: Axes, counts: pd.Series, name: str) -> None:
    places = sorted(counts.dropna().unique())
    ticks = places[:1]
    apart = (places[-1] / places[0]) ** (1 / 8)
    for place in places[1:]:
        if place >= 0.99 * apart * ticks[-1]:
            ticks.append(place)
    ax.set_xscale("log", base=2)
    ax.set_xticks(ticks, [f"{tick:.6g}" for tick in ticks])
    ax.set_xticks([], minor=True)
    ax.set(xlabel=name, xlim=(places[0] / 1.3, places[-1] * 1.3))


def log_axis(axis: Any, least: float, most: float, unit: str = "") -> None:
    """Label a few round values, however many decades there are."""
    steps = next(steps for span, steps in ROUND_STEPS.items() if most > span * least or not span)
    axis.set_major_locator(LogLocator(subs=steps, numticks=7 if steps == (1,) else 12))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(partial(number, unit=unit)))


def upright_notes(ax: Axes, place: float, notes: Iterable[tuple[str, Any]], *, hanging: bool = False) -> None:
    """Write each note in its curve's colour. Too many would hide the curves, so then the alike are counted."""
    notes = list(notes)
    if len(notes) > MOST_NOTES:
        counts = Counter(text.partition(":")[0] for text, _ in notes)
        notes = [(f"{text} ({count} curve{'s' * (count > 1)})", INK) for text, count in counts.items()]
    height, side = (0.98, "top") if hanging else (0.03, "bottom")
    style: dict[str, Any] = {"rotation": 90, "ha": "center", "va": side, "size": SMALL_PT, "in_layout": False}
    for index, (text, colour) in enumerate(notes):
        offset = (8 * (index - (len(notes) - 1) / 2), 0)
        ax.annotate(text, (place, height), offset, ax.get_xaxis_transform(), "offset points", color=colour, **style)


def say(ax: Axes, text: str) -> None:
    """Fill a panel that has nothing to show."""
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", va="center")
    ax.set(xticks=[], yticks=[])
