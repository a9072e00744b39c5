"""Each platform's compile time, cold and cached apart, and against the number of devices where that varies."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from wattathlon.analysis.compile_time import CACHED, CACHES, COLD, MIXED, UNSTATED
from wattathlon.attribution.tree import MEASURED
from wattathlon.figures.curves import log_axis
from wattathlon.figures.layout import add_legend
from wattathlon.figures.lettering import SMALL_PT
from wattathlon.figures.rows import row_panels
from wattathlon.figures.systems import series_looks
from wattathlon.figures.theme import INK, face, label, line_style

MARKS = {COLD: ("o", "#0173B2"), CACHED: ("s", "#DE8F05"), MIXED: ("D", "#029E73"), UNSTATED: ("^", "#595959")}
MOST_LINES = 12


def plot_compile_time(table: pd.DataFrame) -> Figure:
    work = [label(*names) for names in zip(table.benchmark, table.setting, strict=True)]
    table = table.assign(
        curve=[label(*names) for names in zip(table.system, work, strict=True)],
        row=[label(own, _devices(count)) for own, count in zip(work, table.devices, strict=True)],
    )
    lists = [
        (basis, list(panel.groupby(["system", "row"], sort=False)))
        for basis, panel in table.groupby("time_basis", sort=False)
    ]
    fitted = table.dropna(subset=["fit_s_per_device", "devices"])
    curves = list(fitted.groupby("time_basis", sort=False))
    figure, grid = row_panels(
        [[(str(system), str(row)) for (system, row), _ in rows] for _, rows in lists],
        least_lines=[max(len(own) for _, own in rows) for _, rows in lists],
        below_in=[1.4] * len(curves),
    )
    axes, styles = grid[:, 0], series_looks(fitted.system, fitted.curve)
    span_s = (table.least_s.min() / 2, table.most_s.max() * 3)
    for ax, (basis, rows) in zip(axes, lists, strict=False):
        _list(ax, [own for _, own in rows], str(basis), span_s)
    keys = {
        f"cache {cache}" if cache == UNSTATED else cache: Line2D([], [], linestyle="", **_marker(cache, MEASURED))
        for cache in CACHES
        if cache in set(table.cache)
    }
    for ax, (basis, panel) in zip(axes[len(lists) :], curves, strict=True):
        colours = {name: styles[name]["color"] for name in panel.curve.unique()[:MOST_LINES]}
        _curves(ax, panel, str(basis), colours)
        keys |= {name: Line2D([], [], color=own, linestyle=line_style(str(basis))) for name, own in colours.items()}
    add_legend(figure, keys)
    return figure


def _devices(count: float) -> str:
    return f"{count:g} device{'s' * (count != 1)}" if pd.notna(count) else ""


def _marker(cache: str, basis: str, colour: Any = None) -> dict[str, Any]:
    marker, colour = MARKS[cache][0], colour or MARKS[cache][1]
    return {"marker": marker, "color": colour, "markerfacecolor": face(colour, basis)}


def _list(ax: Axes, rows: list[pd.DataFrame], basis: str, span_s: tuple[float, float]) -> None:
    for position, own in enumerate(rows):
        for order, one in enumerate(own.to_dict("records")):
            at, seconds = position + 0.9 * (order - (len(own) - 1) / 2) / len(own), one["compile_s"]
            width = one["compile_s_uncertainty"] if one["compile_s_uncertainty"] > 0 else 0
            ax.hlines(at, max(seconds - width, span_s[0]), seconds + width, INK, linewidth=0.8)
            ax.plot(seconds, at, markersize=5, **_marker(one["cache"], basis))
            text, after = f"{seconds:,.{0 if seconds >= 100 else 1}f} s", min(seconds + width, span_s[1])
            ax.annotate(text, (after, at), (6, 0), textcoords="offset points", va="center", fontsize=SMALL_PT)
    ax.set(title=basis, xscale="log", xlim=span_s, xlabel="Compile time (s, log)")
    log_axis(ax.xaxis, *span_s)


def _curves(ax: Axes, panel: pd.DataFrame, basis: str, colours: dict[str, Any]) -> None:
    for (name, cache), own in panel[panel.curve.isin(colours)].groupby(["curve", "cache"], sort=False):
        ax.plot(
            own.devices, own.compile_s, linestyle="", markersize=5, **_marker(str(cache), basis, colours[str(name)])
        )
        fitted_s = own.fit_base_s + own.fit_s_per_device * own.devices
        ax.plot(own.devices, fitted_s, color=colours[str(name)], linestyle=line_style(basis), linewidth=0.8)
    more = f", the first {MOST_LINES}" if panel.curve.nunique() > MOST_LINES else ""
    ax.set(title=f"{basis}, with fitted lines{more}", xlabel="Devices", ylabel="Compile time (s)", ylim=(0, None))
    ax.set_xticks(panel.devices.unique())
