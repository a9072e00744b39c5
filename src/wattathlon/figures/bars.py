"""What the figures of horizontal bars share."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from wattathlon.analysis.crowding import MOST_BARS as MOST_BARS
from wattathlon.figures.layout import HEADING, add_legend
from wattathlon.figures.lettering import SMALL_PT
from wattathlon.figures.rows import NAMES_IN, row_panels
from wattathlon.figures.theme import HATCHES, INK, label, shorten

BESIDE_COLUMNS_IN = 2.6
"""The room for names where columns of values take some too."""
Panel = tuple[Axes, list[pd.DataFrame]]


def panels(
    table: pd.DataFrame, quantity: str, also_apart: Iterable[str] = (), names_in: float = NAMES_IN
) -> tuple[Figure, list[Panel]]:
    """Give each `system` and `row` a place, in a panel for each boundary and basis: unlike totals share no axis."""
    groups = list(table.groupby(["scope", "run_basis", *also_apart], sort=False))
    rows = [list(panel.groupby(["system", "row"], sort=False)) for _, panel in groups]
    names = [[(str(system), str(row)) for (system, row), _ in own] for own in rows]
    figure, axes = row_panels(names, names_in=names_in)
    for ax, ((scope, basis, *_), _) in zip(axes[:, 0], groups, strict=True):
        ax.set(title=shorten(f"{basis}; boundary: {scope}", 100), xlabel=quantity)
    return figure, [(ax, [parts for _, parts in own]) for ax, own in zip(axes[:, 0], rows, strict=True)]


def by_phase(table: pd.DataFrame) -> pd.DataFrame:
    """Label each point's phases."""
    return table.assign(row=[label(*pair) for pair in zip(table.point, table.phase, strict=True)])


def fill(colour: Any, basis: str) -> dict[str, Any]:
    return {"facecolor": colour, "hatch": HATCHES.get(basis), "edgecolor": INK, "linewidth": 0.5}


def stack(ax: Axes, position: float, parts: Iterable[tuple[float, dict[str, Any]]]) -> tuple[float, float]:
    """Stack what is positive to the right and what is negative to the left, and return both ends."""
    ends = {False: 0.0, True: 0.0}
    for value, style in parts:
        if pd.notna(value):
            ax.barh(position, value, 0.7, left=ends[value >= 0], **style)
            ends[value >= 0] += value
    return ends[False], ends[True]


def note(ax: Axes, text: str, after: float, position: float) -> None:
    ax.annotate(text, (after, position), (3, 0), textcoords="offset points", va="center", fontsize=SMALL_PT)


def column(ax: Axes, heading: str, texts: list[str], offset_pt: float = 6) -> None:
    """Write a value for each bar to the right of the panel."""
    place: dict[str, Any] = {"textcoords": "offset points", "fontsize": SMALL_PT, "annotation_clip": False}
    for position, text in enumerate(texts):
        ax.annotate(text, (1, position), (offset_pt, 0), xycoords=ax.get_yaxis_transform(), va="center", **place)
    ax.annotate(
        heading, (1, 1), (offset_pt, 2), xycoords="axes fraction", va="bottom", weight="bold", gid=HEADING, **place
    )


def legend(figure: Figure, styles: dict[str, dict[str, Any]]) -> None:
    add_legend(figure, {name: Patch(**style) for name, style in styles.items()})
