"""Panels with a named row for each bar or dot. They are as low as their names allow, to fit a page."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from wattathlon.figures.layout import PAGE_IN, new_figure
from wattathlon.figures.lettering import LINE_IN, SMALL_PT, abridged, line_count, width_in, wrap
from wattathlon.figures.theme import label

NAMES_IN = 3.0
SHORT_IN = 1.6
"""Names no wider than this are written out in every row."""
LEAST_GAP_IN, MOST_GAP_IN = 0.012, 0.09
BETWEEN_IN = 0.12
FOOT_IN = 0.6
Name = tuple[str, str]
"""Whose row it is, and what tells it from that system's other rows."""


@dataclass(frozen=True)
class _Labels:
    rows: list[str]
    lines: float
    systems: dict[int, str] = field(default_factory=dict)
    """By the first of its rows, where a system is named once for all of them."""


def row_panels(
    panels: Sequence[Sequence[Name]],
    across: int = 1,
    *,
    names_in: float = NAMES_IN,
    around_in: float = 0.62,
    least_lines: Sequence[int] = (),
    below_in: Sequence[float] = (),
) -> tuple[Figure, Any]:
    """Return a figure and its grid of axes. `around_in` is for a panel's title and x axis.

    Each of `below_in` adds a line of panels of that height, which have no rows.
    """
    fixed_in = 0.25 + around_in * (len(panels) + len(below_in)) + sum(below_in)
    # Names take room from the bars rather than run over the page.
    for most_in in (names_in, names_in + 0.7 / across):
        labels = [_labels(names, most_in) for names in panels]
        lines = [max(own.lines, least) for own, least in zip(labels, least_lines or [1] * len(labels), strict=True)]
        text_in = sum(rows_height_in(own.rows, count, 0) for own, count in zip(labels, lines, strict=True))
        spare_in = (PAGE_IN - FOOT_IN - fixed_in - text_in) / sum(map(len, panels))
        if spare_in >= 0:
            break
    gap_in = min(max(spare_in, LEAST_GAP_IN), MOST_GAP_IN)
    heights = [rows_height_in(own.rows, count, gap_in) for own, count in zip(labels, lines, strict=True)]
    figure = new_figure(fixed_in + sum(heights))
    ratios = [*heights, *below_in]
    axes = figure.subplots(len(ratios), across, sharey="row", squeeze=False, height_ratios=ratios)
    for ax, own in zip(axes[:, 0], labels, strict=False):
        name_rows(ax, own.rows)
        _name_systems(ax, own)
    for ax in axes[: len(panels), 1:].flat:
        ax.tick_params("y", which="minor", left=False, labelleft=False)
    return figure, axes


def rows_height_in(names: list[str], least_lines: float = 1, gap_in: float = MOST_GAP_IN) -> float:
    return len(names) * (gap_in + LINE_IN * max(least_lines, *map(line_count, names)))


def name_rows(ax: Axes, names: list[str]) -> None:
    ax.set_yticks(range(len(names)), names, fontsize=SMALL_PT)
    ax.set_ylim(len(names) - 0.5, -0.5)


def _labels(names: Sequence[Name], most_in: float) -> _Labels:
    """Write each row's whole name, or each system's once in a column of its own: whichever takes fewer lines."""
    whole = [abridged(_whole(name, most_in)) for name in names]
    plain = _Labels(whole, max(map(line_count, whole)))
    blocks = [list(own) for _, own in groupby(range(len(names)), lambda row: names[row][0])]
    if len(blocks) == len(names) or not any(rest for _, rest in names) or max(map(width_in, whole)) <= SHORT_IN:
        return plain
    options = []
    for rest_in in (most_in - 0.5, most_in - 0.9, most_in / 2):
        rows = [abridged(wrap(rest, rest_in)) for _, rest in names]
        left_in = most_in - BETWEEN_IN - max(map(width_in, rows))
        # The narrowest column comes first, and leaves the most to the bars.
        for system_in in (min(1.2, left_in), min(1.8, left_in), left_in):
            systems = {block[0]: wrap(names[block[0]][0], system_in) for block in blocks}
            lines = [(line_count(systems[block[0]]) + 0.2) / len(block) for block in blocks]
            if all(width_in(word) <= system_in for system, _ in names for word in system.replace("-", " ").split()):
                options.append(_Labels(rows, max(*lines, *map(line_count, rows)), systems))
    mostly_single = 2 * len(blocks) > len(names)
    return min([plain, *options] if mostly_single else [*options, plain], key=lambda one: one.lines)


def _whole(name: Name, most_in: float) -> str:
    flowing = wrap(label(*name), most_in)
    apart = wrap("\n".join(filter(None, name)), most_in)
    return min(apart, flowing, key=line_count)


def _name_systems(ax: Axes, labels: _Labels) -> None:
    """A long minor tick rules off each system's rows, and its name hangs from that."""
    if labels.systems:
        both_in = max(map(width_in, labels.systems.values())) + BETWEEN_IN + max(map(width_in, labels.rows))
        ax.tick_params("y", which="minor", length=72 * both_in + 7, pad=0, width=0.5, color="#CFCFCF")
        places = [first - 0.5 for first in labels.systems]
        names = ax.set_yticks(places, list(labels.systems.values()), minor=True, size=SMALL_PT, ha="left", va="top")
        for tick in names:
            tick.label1.set_transform(
                offset_copy(tick.label1.get_transform(), ax.get_figure(root=True), y=-1.5, units="points")
            )
