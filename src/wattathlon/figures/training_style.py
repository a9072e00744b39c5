"""What the figures of training share: names for their points, curves over a count, and pairs of bars."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from wattathlon.analysis.training_curves import in_words
from wattathlon.attribution.tree import MEASURED
from wattathlon.figures.systems import paler, system_colours
from wattathlon.figures.theme import INK, MARKERS, label, line_style, number, shorten
from wattathlon.record.format import COMPLETE, OUT_OF_MEMORY

LINEAR_SPAN = 30
NAME_WIDTH = 50
ROW_WIDTH = 58
BATCH_AXES = {"micro_batch": "Micro-batch (log scale)", "global_batch": "Global batch (log scale)"}
CROSS: dict[str, Any] = {"marker": "x", "markersize": 6, "markeredgewidth": 1.4, "linestyle": ""}
NO_RESULT: dict[str, Any] = {"marker": "1", "markersize": 7, "linestyle": ""}
# A yellow line is lost on white, and crosses and stars have meanings here.
PALETTE = [colour for colour in system_colours(map(str, range(20))).values() if min(colour[:2]) < 0.85]
SHAPES = [marker for marker in MARKERS if marker not in "PX*"]
Styles = dict[str, dict[str, Any]]


def colours_of(table: pd.DataFrame) -> dict[str, Any]:
    return {system: PALETTE[int(n) % len(PALETTE)] for system, n in zip(table.system, table.system_number, strict=True)}


def drawn_curves(table: pd.DataFrame, apart: str = "time_basis") -> tuple[pd.DataFrame, Styles]:
    """Name each curve as its `series`. In each panel of `apart`, a system has shades of its colour."""
    colours, table = colours_of(table), table[table.drawn.astype(bool)]
    table = table.assign(series=[label(*parts) for parts in zip(table.system, table.setting, table.curve, strict=True)])
    styles: Styles = {}
    for (system, _), own in table.groupby(["system", apart], sort=False):
        names = own.series.unique()
        for index, name in enumerate(names):
            shade = paler(colours[str(system)], 0.7 * index / len(names))
            # With one system, colour is free to tell its curves apart.
            colour = (
                shade if len(colours) > 1 else PALETTE[(int(own.system_number.iloc[0]) + len(styles)) % len(PALETTE)]
            )
            styles[name] = {"color": colour, "marker": SHAPES[len(styles) % len(SHAPES)]}
    return table, styles


def marks(style: dict[str, Any], basis: str) -> dict[str, Any]:
    face = style["color"] if basis == MEASURED else "white"
    return {**style, "markerfacecolor": face, "linestyle": line_style(basis), "linewidth": 1, "markersize": 4}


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
    firsts = table.drop_duplicates("series")
    return [
        Line2D([], [], label=shorten(name, NAME_WIDTH), **marks(styles[name], basis))
        for name, basis in zip(firsts.series, firsts.time_basis, strict=True)
    ]


def legend_height_in(keys: list[Line2D]) -> float:
    lines = [0.05 + 0.125 * len(str(key.get_label()).splitlines()) for key in keys]
    half = (len(lines) + 1) // 2
    return 0.15 + max(sum(lines[:half]), sum(lines[half:]))


def add_legend(figure: Figure, keys: list[Line2D]) -> None:
    figure.legend(handles=keys, loc="outside lower center", ncols=2, fontsize=7.5)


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
        lines = (label(row["system"], row["setting"]), ", ".join(filter(None, parts)))
        names.append("\n".join(shorten(line, ROW_WIDTH) for line in lines))
    return names


def rows_height_in(names: list[str]) -> float:
    return len(names) * (0.07 + 0.11 * max(len(name.splitlines()) for name in names))


def name_rows(ax: Axes, names: list[str]) -> None:
    ax.set_yticks(range(len(names)), names, fontsize=7)
    ax.set_ylim(len(names) - 0.5, -0.5)


def bar_axis(ax: Axes, ends: list[float], name: str, written: Callable[..., str], room: float = 1.35) -> None:
    """Leave room for the text after the longest bar."""
    longest = max((end for end in ends if end > 0), default=0)
    ax.set(xlim=(0, room * longest or 1), xlabel=name)
    ax.locator_params(axis="x", nbins=3)
    ax.xaxis.set_major_formatter(written)
    if not longest:
        ax.set_xticks([])
