"""What the figures of horizontal bars share."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from wattathlon.analysis.crowding import MOST_BARS as MOST_BARS
from wattathlon.figures.theme import HATCHES, INK, label, new_figure, shorten

Panel = tuple[Axes, list[pd.DataFrame]]


def panels(table: pd.DataFrame, quantity: str, also_apart: Iterable[str] = ()) -> tuple[Figure, list[Panel]]:
    """Give each `system` and `row` a place, in a panel for each boundary and basis: unlike totals share no axis."""
    groups = list(table.groupby(["scope", "run_basis", *also_apart], sort=False))
    bars = [panel.groupby(["system", "row"]).ngroups for _, panel in groups]
    lines = max(shorten(label(*pair)).count("\n") for pair in zip(table.system, table.row, strict=True))
    figure = new_figure(0.6 + sum(0.85 + (0.24 + 0.1 * lines) * count for count in bars))
    axes, placed = figure.subplots(len(groups), squeeze=False, height_ratios=bars)[:, 0], []
    for ax, ((scope, basis, *_), panel) in zip(axes, groups, strict=True):
        rows = list(panel.groupby(["system", "row"], sort=False))
        ax.set_yticks(range(len(rows)), [shorten(label(str(system), str(row))) for (system, row), _ in rows])
        ax.set(title=shorten(f"{basis}; boundary: {scope}", 56), xlabel=quantity, ylim=(len(rows) - 0.5, -0.5))
        placed.append((ax, [parts for _, parts in rows]))
    return figure, placed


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
    ax.annotate(text, (after, position), (3, 0), textcoords="offset points", va="center", fontsize=7)


def column(ax: Axes, heading: str, texts: list[str], offset_pt: float = 6) -> None:
    """Write a value for each bar to the right of the panel."""
    place: dict[str, Any] = {"textcoords": "offset points", "fontsize": 7, "annotation_clip": False}
    for position, text in enumerate(texts):
        ax.annotate(text, (1, position), (offset_pt, 0), xycoords=ax.get_yaxis_transform(), va="center", **place)
    ax.annotate(heading, (1, 1), (offset_pt, 2), xycoords="axes fraction", va="bottom", weight="bold", **place)


def legend(figure: Figure, styles: dict[str, dict[str, Any]]) -> None:
    if styles:
        patches = [Patch(**style) for style in styles.values()]
        across = 4 if max(map(len, styles)) < 24 else 3
        figure.legend(patches, [shorten(name) for name in styles], loc="outside lower center", ncols=across)
