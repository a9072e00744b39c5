"""Fitting a figure to its text. What a title, a legend or small print needs is added to the height."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator
from matplotlib.transforms import Transform, offset_copy

from wattathlon.figures.lettering import LINE_IN, SMALL_PT, abridged, line_count, width_in, wrap

WIDTH_IN = 7.0
PAGE_IN = 9.0
MARGIN_IN = 0.05
HEADING = "heading"
"""The `gid` of a text that stands to the right of a panel's title."""
KEY_IN, KEY_GAP_IN = 0.44, 0.04
LEGEND: dict[str, Any] = {
    "fontsize": SMALL_PT,
    "handlelength": 2.4,
    "handletextpad": 0.6,
    "columnspacing": 1.4,
    "labelspacing": 0.4,
    "borderpad": 0,
    "borderaxespad": 0,
}
Keys = Mapping[str, Artist] | Iterable[Artist]


class FittedLayout(ConstrainedLayoutEngine):
    """A constrained layout lets long titles and crowded ticks overlap, and knows of no foot."""

    foot_in = 0.0

    def execute(self, fig: Figure) -> None:
        self._constrain(fig)
        added: dict[float, int] = {}
        for ax in fig.axes:
            row = round(ax.get_position().y1, 3)
            added[row] = max(added.get(row, 0), _wrap_labels(fig, ax))
        if any(added.values()):
            _grow(fig, LINE_IN * sum(added.values()))
            self._constrain(fig)
        for ax in fig.axes:
            _thin_ticks(fig, ax)

    def _constrain(self, figure: Figure) -> None:
        foot = self.foot_in / figure.get_figheight()
        self.set(rect=(0, foot, 1, 1 - foot))
        super().execute(figure)


def new_figure(height_in: float) -> Figure:
    return Figure(figsize=(WIDTH_IN, min(height_in, 60)), layout=FittedLayout(hspace=0))


def panel_grid(figure: Figure, count: int, across: int, groups: int = 1) -> list[list[Axes]]:
    """Make so many panels for each group. A group starts on a new line."""
    axes = figure.subplots(groups * math.ceil(count / across), across, squeeze=False).reshape(groups, -1)
    for spare in axes[:, count:].flat:
        spare.remove()
    return [list(own) for own in axes[:, :count]]


def add_title(figure: Figure, text: str) -> None:
    title = figure.suptitle("", x=MARGIN_IN / WIDTH_IN, ha="left")
    title.set_text(abridged(wrap(text, WIDTH_IN - 2 * MARGIN_IN, float(title.get_fontsize()), "bold")))
    _grow(figure, 0.15 * (line_count(title.get_text()) - 1))


def wrapped(sentences: Iterable[str]) -> list[str]:
    return wrap(" ".join(filter(None, sentences)), WIDTH_IN - 2 * MARGIN_IN).splitlines()


def add_small_print(figure: Figure, sentences: Iterable[str]) -> None:
    """Write it above whatever is at the foot already, as `add_legend` does."""
    if lines := wrapped(sentences):
        place = _reserve(figure, LINE_IN * len(lines))
        figure.text(MARGIN_IN / WIDTH_IN, 0, "\n".join(lines), size=SMALL_PT, va="bottom", transform=place)


def add_legend(figure: Figure, keys: Keys) -> None:
    if named := _named(keys):
        names, across, _ = in_columns([name for name, _ in named])
        legend = figure.legend([key for _, key in named], names, ncols=across, loc="lower center", **LEGEND)
        legend.set_bbox_to_anchor((0.5, 0), _reserve(figure, legend.get_window_extent().height / figure.dpi))


def legend_height_in(keys: Keys, most_in: float = WIDTH_IN) -> float:
    return in_columns([name for name, _ in _named(keys)], most_in)[2]


def in_columns(names: list[str], most_in: float = WIDTH_IN) -> tuple[list[str], int, float]:
    """Return a legend's wrapped names, its number of columns and its height: the lowest that breaks few names."""
    options = []
    for across in range(1, max(min(len(names), int(most_in)), 1) + 1):
        columns, own = np.array_split(np.arange(len(names)), across), names
        if sum(KEY_IN + max((width_in(names[n]) for n in column), default=0) for column in columns) > most_in:
            own = [abridged(wrap(name, most_in / across - KEY_IN), line_count(name) + 3) for name in names]
        height_in = max(sum(KEY_GAP_IN + LINE_IN * line_count(own[n]) for n in column) for column in columns)
        breaks = sum(map(line_count, own)) - sum(map(line_count, names))
        options.append((height_in + 0.1 * breaks, across, own, height_in))
    _, across, own, height_in = min(options)
    return own, across, height_in


def _named(keys: Keys) -> list[tuple[str, Artist]]:
    return list(keys.items()) if isinstance(keys, Mapping) else [(str(key.get_label()), key) for key in keys]


def _grow(figure: Figure, height_in: float) -> None:
    figure.set_figheight(figure.get_figheight() + height_in)


def _reserve(figure: Figure, height_in: float) -> Transform:
    """Add room at the foot, and return the figure's coordinates, raised to where that room starts."""
    layout = figure.get_layout_engine()
    if not isinstance(layout, FittedLayout):
        figure.set_layout_engine(layout := FittedLayout())
    bottom_in = layout.foot_in + MARGIN_IN
    layout.foot_in = bottom_in + height_in
    _grow(figure, MARGIN_IN + height_in)
    return offset_copy(figure.transFigure, figure, y=bottom_in)


def _wrap_labels(figure: Figure, ax: Axes) -> int:
    """Keep the title and the label below clear of their neighbours, and return how many lines that adds."""
    box, title = ax.get_position(), ax.get_title("left")
    boxes = [one.get_position() for one in figure.axes if one is not ax]
    beside = [other.x0 for other in boxes if other.y0 < box.y1 and box.y0 < other.y1]
    right = min((x for x in beside if x > box.x0), default=1)
    if any(text.get_gid() == HEADING for text in ax.texts):
        right = box.x1
    titles = [one for one in ax.get_children() if isinstance(one, Text) and title and one.get_text() == title]
    overhang = min(1 - box.x1, 0.02 if beside else box.x0)
    shares = {ax.xaxis.label: box.width + 2 * overhang, **dict.fromkeys(titles, right - box.x0)}
    added = 0
    for text, share in shares.items():
        before = text.get_text()
        text.set_text(wrap(before, max(share * figure.get_figwidth() - 0.02, 0.8), float(text.get_fontsize())))
        added += line_count(text.get_text()) - line_count(before)
    return added


def _thin_ticks(figure: Figure, ax: Axes) -> None:
    """Keep every second or third label of the x axis, if they would touch."""
    low, high = sorted(ax.get_xlim())
    places, labels = ax.xaxis.get_majorticklocs(), ax.xaxis.get_majorticklabels()
    inside = [(place, text) for place, text in zip(places, labels, strict=False) if low <= place <= high]
    if len(inside) < 2 or inside[0][1].get_rotation():
        return
    middles_in = ax.get_xaxis_transform().transform([(place, 0) for place, _ in inside])[:, 0] / figure.dpi
    halves_in = np.array([width_in(text.get_text(), float(text.get_fontsize())) / 2 + 0.03 for _, text in inside])
    for step in range(1, len(inside) + 1):
        if ((middles_in + halves_in)[::step][:-1] <= (middles_in - halves_in)[::step][1:]).all():
            break
    if step > 1:
        ax.xaxis.set_major_locator(FixedLocator([place for place, _ in inside[::step]]))
