"""Throughput and energy per unit of work against batch size."""

from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from wattathlon.attribution.tree import MEASURED, MISSING
from wattathlon.figures.theme import (
    MARKERS,
    joules,
    label,
    line_style,
    new_figure,
    number,
    panel_title,
    shorten,
    why_missing,
)

LINEAR_SPAN = 30
Styles = dict[str, dict[str, Any]]


def plot_batch(table: pd.DataFrame) -> Figure:
    """Draw each phase's throughput, then its energy in a panel for each boundary and basis."""
    table = table.assign(series=[label(*pair) for pair in zip(table.system, table.setting, strict=True)])
    batch = "Micro-batch" if "micro_batch" in table else "Batch size"
    names = list(table.series.unique())
    palette = sns.color_palette("colorblind")
    styles = {n: {"color": palette[i % 10], "marker": MARKERS[i % len(MARKERS)]} for i, n in enumerate(names)}
    rows = list(table.groupby(["phase", "unit"], sort=False))
    known = table[table.basis != MISSING]
    kinds = list(dict.fromkeys(zip(known.scope, known.basis, strict=True))) or [(table.scope.iloc[0], "no data")]
    clocks = list(table.time_basis.unique())
    panels = len(clocks) + len(kinds)
    lines = (1 + panels) // 2
    figure = new_figure(0.6 + 2.0 * lines * len(rows) + 0.16 * (len(names) // 2))
    axes = figure.subplots(lines * len(rows), 2, squeeze=False).reshape(len(rows), -1)
    for spare in axes[:, panels:].flat:
        spare.remove()
    sizes = sorted(table.batch_size.unique())
    for own_axes, ((phase, unit), runs) in zip(axes[:, :panels], rows, strict=True):
        for ax, basis in zip(own_axes[: len(clocks)], clocks, strict=True):
            _sweep(ax, runs[runs.time_basis == basis], "throughput_per_s", basis, styles, sizes)
            ax.set(title=panel_title(phase, basis), ylabel=f"Throughput ({unit}s/s){_scale_note(ax)}")
        for ax, (scope, basis) in zip(own_axes[len(clocks) :], kinds, strict=True):
            own = (runs.scope == scope) & (runs.basis == basis)
            lacking = (runs.basis == MISSING) & (runs.series.isin(runs.series[own]) | (not own.any()))
            _sweep(ax, runs[own | lacking], "energy_per_unit_j", basis, styles, sizes)
            ax.set(title=panel_title(phase, basis, scope), ylabel=f"Energy per {unit} (J){_scale_note(ax)}")
    for ax in axes[:, :panels].flat:
        ax.set_xlabel(f"{batch} (log scale)")
    handles = [Line2D([], [], markersize=4, linewidth=1, **styles[name]) for name in names]
    figure.legend(
        handles,
        [shorten(name) for name in names],
        loc="outside lower center",
        ncols=3 if max(map(len, names)) < 30 else 2,
    )
    return figure


def _sweep(ax: Axes, runs: pd.DataFrame, column: str, basis: str, styles: Styles, sizes: list[float]) -> None:
    reasons: dict[float, list[tuple[str, Any]]] = {}
    tops: list[float] = []
    for name, series in runs.groupby("series", sort=False):
        style = styles[str(name)]
        at_size = series.groupby("batch_size")
        means, widths = at_size[f"mean_{column}"].first(), at_size[f"{column}_uncertainty"].first()
        ax.vlines(means.index, means - widths, means + widths, color=style["color"], linewidth=0.8)
        tops += list((means + widths).dropna())
        face = style["color"] if basis == MEASURED else "white"
        # Unlike seaborn's, this line breaks where a point is missing.
        ax.plot(means.index, means, linestyle=line_style(basis), lw=1, markersize=5, markerfacecolor=face, **style)
        if means.notna().any():
            sns.scatterplot(series, x="batch_size", y=column, color=style["color"], s=5, linewidth=0, zorder=3, ax=ax)
        for size in means.index[means.isna()]:
            status = series.status[series.batch_size == size].iloc[0]
            reasons.setdefault(size, []).append((why_missing(status), style["color"]))
    for size, notes in reasons.items():
        for index, (reason, colour) in enumerate(notes):
            place: dict[str, Any] = {
                "xycoords": ax.get_xaxis_transform(),
                "textcoords": "offset points",
                "rotation": 90,
            }
            ax.annotate(reason, (size, 0.03), (-8 * index, 0), ha="center", fontsize=7, color=colour, **place)
    ax.set_xscale("log", base=2)
    ticks = sizes[:: 1 + len(sizes) // 9]
    ax.set_xticks(ticks, [f"{size:g}" for size in ticks])
    values = runs[column].dropna()
    if not values.empty and values.min() > 0 and values.max() > LINEAR_SPAN * values.min():
        ax.set_yscale("log")
        ax.set_ylim(values.min() / 2.5, 1.5 * max([values.max(), *tops]))
    else:
        ax.set_ylim(0, 1.1 * max([values.max(), *tops]) if values.any() else 1)
    ax.minorticks_off()
    ax.yaxis.set_major_formatter(joules if column.endswith("_j") else number)
    ax.set_xlim(sizes[0] / 1.25, sizes[-1] * 1.25)


def _scale_note(ax: Axes) -> str:
    return ", log scale" if ax.get_yscale() == "log" else ""
