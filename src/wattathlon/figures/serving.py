"""A server's latency percentiles, throughput and faults against its load."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from wattathlon.figures.curves import LINEAR_SPAN, count_axis, upright_notes
from wattathlon.figures.layout import add_legend, add_small_print
from wattathlon.figures.systems import Styles, series_looks
from wattathlon.figures.theme import DOUBT, INK, face, label, new_figure, number, why_missing
from wattathlon.workloads.endpoint.reply import FAULTS

AXES = {"concurrency": "Concurrency (log scale)", "rate": "Arrivals a second (log scale)"}
TAILS = {"p90": (0, (4, 1.5)), "p99": (0, (1, 1.2))}


def plot_serving(table: pd.DataFrame) -> Figure:
    table = table.assign(series=[label(*pair) for pair in zip(table.system, table.setting, strict=True)])
    styles = series_looks(table.system, table.series)
    for name, basis in zip(table.series, table.time_basis, strict=True):
        styles[name]["markerfacecolor"] = face(styles[name]["color"], basis)
    loads = list(table.groupby("load"))
    figure = new_figure(0.25 + (4.2 if len(loads) == 1 else 3.6) * len(loads))
    axes = figure.subplots(2 * len(loads), 2).reshape(len(loads), 4)
    for own, (load, rows) in zip(axes, loads, strict=True):
        basis = ", ".join(rows.time_basis.unique())
        _curves(own[0], rows, "first_token_s", styles, f"Time to first token, {basis}", "s")
        _curves(own[1], rows, "per_token_s", styles, f"Time per token after the first, {basis}", "s")
        _curves(own[2], rows, "output_tokens_per_s", styles, f"Output tokens a second, {basis}", "")
        _faults(own[3], rows, styles)
        for ax in own:
            count_axis(ax, rows.level, AXES[str(load)])
    doubted = set(table.series[table.doubt != ""])
    keys = {
        f"{name} {DOUBT}" if name in doubted else name: Line2D([], [], markersize=4, linewidth=1, **style)
        for name, style in styles.items()
    }
    lines: dict[str, Any] = {"median": "-", **{f"{name[1:]}th percentile": style for name, style in TAILS.items()}}
    keys |= {name: Line2D([], [], color=INK, linewidth=0.8, linestyle=style) for name, style in lines.items()}
    add_small_print(figure, [f"{DOUBT} Its server gave other lengths than were asked for."] * bool(doubted))
    add_legend(figure, keys)
    return figure


def _curves(ax: Axes, rows: pd.DataFrame, column: str, styles: Styles, title: str, unit: str) -> None:
    tails = {f"{column[:-2]}_{name}_s": style for name, style in TAILS.items()} if unit else {}
    for name, series in rows.groupby("series", sort=False):
        style, widths = styles[str(name)], series[f"{column}_uncertainty"]
        ax.vlines(series.level, series[column] - widths, series[column] + widths, color=style["color"], linewidth=0.8)
        ax.plot(series.level, series[column], linewidth=1, markersize=4, **style)
        for tail, line in tails.items():
            ax.plot(series.level, series[tail], linestyle=line, linewidth=0.8, marker="_", color=style["color"])
    values = rows[[column, *tails]].to_numpy(float)
    values = values[values > 0]
    if values.size and values.max() > LINEAR_SPAN * values.min():
        ax.set(yscale="log", ylim=(values.min() / 2, 2 * values.max()))
        title += ", log scale"
    else:
        ax.set_ylim(0, 1.15 * values.max() if values.size else 1)
    if not values.size:
        ax.set_yticks([])
        ax.text(0.5, 0.5, "no data", ha="center", transform=ax.transAxes)
    ax.set_title(title)
    ax.yaxis.set_major_formatter(partial(number, unit=unit))


def _faults(ax: Axes, rows: pd.DataFrame, styles: Styles) -> None:
    shares = 100 * rows.failed_requests / rows.sent_requests
    for name, series in rows.groupby("series", sort=False):
        ax.plot(series.level, shares[series.index], linewidth=1, markersize=4, clip_on=False, **styles[str(name)])
    for level, at_level in rows.groupby("level"):
        notes = [(text, styles[row["series"]]["color"]) for row in at_level.to_dict("records") for text in _notes(row)]
        upright_notes(ax, float(str(level)), notes, hanging=True)
    ax.set(title="Requests with a fault (%)", ylim=(0, max(1, 3 * np.nan_to_num(shares.max()))))


def _notes(row: dict[Any, Any]) -> list[str]:
    notes = [f"{name.replace('_', ' ')}: {row[name]:g}" for name in FAULTS if row[name] > 0]
    if not row["runs"]:
        return [why_missing(row["status"])]
    return notes + [f"failed runs: {row['failed_runs']:g}"] * bool(row["failed_runs"])
