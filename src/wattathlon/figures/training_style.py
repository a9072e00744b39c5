"""What the figures of training share: names for their points, curves over a count, and pairs of bars."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from wattathlon.analysis.training_curves import in_words
from wattathlon.figures.curves import LINEAR_SPAN
from wattathlon.figures.curves import count_axis as count_axis
from wattathlon.figures.curves import marks as marks
from wattathlon.figures.layout import add_legend as add_legend
from wattathlon.figures.layout import add_small_print
from wattathlon.figures.layout import legend_height_in as legend_height_in
from wattathlon.figures.rows import Name
from wattathlon.figures.rows import name_rows as name_rows
from wattathlon.figures.rows import rows_height_in as rows_height_in
from wattathlon.figures.systems import Styles, look, series_looks, system_numbers
from wattathlon.figures.theme import DOUBT, INK, label, number
from wattathlon.record.format import COMPLETE, OUT_OF_MEMORY

BATCH_AXES = {"micro_batch": "Micro-batch (log scale)", "global_batch": "Global batch (log scale)"}
CROSS: dict[str, Any] = {"marker": "x", "markersize": 6, "markeredgewidth": 1.4, "linestyle": ""}
NO_RESULT: dict[str, Any] = {"marker": "1", "markersize": 7, "linestyle": ""}


def _numbers(table: pd.DataFrame) -> dict[str, int]:
    return system_numbers(table.system, dict(zip(table.system, map(int, table.system_number), strict=True)))


def colours_of(table: pd.DataFrame) -> dict[str, Any]:
    return {system: look(place)["color"] for system, place in _numbers(table).items()}


def drawn_curves(table: pd.DataFrame, apart: str = "time_basis") -> tuple[pd.DataFrame, Styles]:
    """Name each curve as its `series`. A system's first in the first panel of `apart` has the system's own look."""
    numbers, table = _numbers(table), table[table.drawn.astype(bool)]
    table = table.assign(series=[label(*parts) for parts in zip(table.system, table.setting, table.curve, strict=True)])
    in_turn = table.sort_values(apart, key=lambda own: pd.Series(own.factorize()[0]), kind="stable")
    return table, series_looks(in_turn.system, in_turn.series, numbers)


def curve(ax: Axes, own: pd.DataFrame, along: str, column: str, style: dict[str, Any], **changes: Any) -> None:
    """Draw means with their intervals. The line breaks where a point is missing."""
    places, values, widths = own[along], own[column], own[f"{column}_uncertainty"]
    ax.vlines(places, values - widths, values + widths, color=style["color"], linewidth=0.8)
    ax.plot(places, values, **{**marks(style, own.time_basis.iloc[0]), **changes})


def mark_stopped(ax: Axes, own: pd.DataFrame, along: str, column: str, colour: Any) -> None:
    """A point that gave no result stands level with the nearest that did, or else on the axis."""
    ran, stopped = own.dropna(subset=column), own[own.status != COMPLETE]
    for place, status in zip(stopped[along], stopped.status, strict=True):
        style = {**(CROSS if status == OUT_OF_MEMORY else NO_RESULT), "color": colour}
        if ran.empty or status != OUT_OF_MEMORY:
            ax.plot(place, 0.04, transform=ax.get_xaxis_transform(), **style)
            continue
        nearest = ran.iloc[int((ran[along] - place).abs().argmin())]
        ax.plot([nearest[along], place], [nearest[column]] * 2, color=colour, linestyle=":", linewidth=0.7)
        ax.plot(place, nearest[column], **style)


def stopped_keys(table: pd.DataFrame) -> list[Line2D]:
    others = sorted(set(table.status) - {COMPLETE, OUT_OF_MEMORY})
    keys = {"out of memory": CROSS} if (table.status == OUT_OF_MEMORY).any() else {}
    keys |= {" or ".join(others): NO_RESULT} if others else {}
    return [Line2D([], [], color=INK, label=name, **style) for name, style in keys.items()]


def value_axis(ax: Axes, values: Iterable[float], name: str, written: Callable[..., str] = number) -> None:
    known = [value for value in values if value > 0] or [1.0]
    if max(known) > LINEAR_SPAN * min(known):
        ax.set(yscale="log", ylim=(min(known) / 2, max(known) * 2), ylabel=f"{name}, log scale")
        ax.yaxis.set_major_locator(LogLocator(subs=(1,) if max(known) > 300 * min(known) else (1, 3)))
        ax.set_yticks([], minor=True)
    else:
        top = min(1.05 * ax.dataLim.ymax, 2 * max(known))  # A wide interval must not flatten the curves.
        ax.set(ylim=(0, max(1.2 * max(known), top)), ylabel=name)
    ax.yaxis.set_major_formatter(written)


def series_keys(table: pd.DataFrame, styles: Styles) -> list[Line2D]:
    firsts, doubted = table.drop_duplicates("series"), set(table.series[table.doubtful_runs > 0])
    return [
        Line2D([], [], label=f"{name} {DOUBT}" if name in doubted else name, **marks(styles[name], basis))
        for name, basis in zip(firsts.series, firsts.time_basis, strict=True)
    ]


def explain_doubt(figure: Figure, table: pd.DataFrame) -> None:
    if (table.doubtful_runs > 0).any():
        add_small_print(figure, [f"{DOUBT} Some of its runs are not sound, and count all the same: see the verdicts."])


def point_names(table: pd.DataFrame) -> list[str]:
    """Name each point on two lines: what ran it, and with which batches on how many devices."""
    extras = ["devices_per_replica", "device_iterations", "nodes"]
    tells = table.groupby(["system", "setting", "devices"])[extras].transform("nunique") > 1
    tells["nodes"] |= table.nodes > 1
    names = []
    for row, telling in zip(table.to_dict("records"), tells.to_dict("records"), strict=True):
        spare = f" ({row['devices_allocated']:g} allocated)" if row["devices_allocated"] > row["devices_used"] else ""
        parts = [in_words(name, row[name]) for name in ("micro_batch", "global_batch")]
        parts += [in_words("devices", row["devices"]) + spare, *(in_words(n, row[n]) for n in extras if telling[n])]
        doubt = f" {DOUBT}" * (row["doubtful_runs"] > 0)
        names.append(f"{label(row['system'], row['setting'])}\n{', '.join(filter(None, parts))}{doubt}")
    return names


def row_names(panel: pd.DataFrame) -> list[Name]:
    """Part the two lines of each of `point_names`, which are the panel's `row`."""
    return [(first, second) for first, _, second in (name.rpartition("\n") for name in panel.row)]


def bar_axis(ax: Axes, ends: list[float], name: str, written: Callable[..., str], room: float = 1.35) -> None:
    """Leave room for the text after the longest bar."""
    longest = max((end for end in ends if end > 0), default=0)
    ax.set(xlim=(0, room * longest or 1), xlabel=name)
    ax.locator_params(axis="x", nbins=5)
    ax.xaxis.set_major_formatter(written)
    if not longest:
        ax.set_xticks([])
