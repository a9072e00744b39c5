"""Throughput and energy per unit of work against batch size."""

import math
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from wattathlon.attribution.tree import MISSING
from wattathlon.figures.curves import LINEAR_SPAN, MOST_NOTES, count_axis, marks, upright_notes
from wattathlon.figures.layout import add_legend, panel_grid
from wattathlon.figures.systems import Styles, series_looks
from wattathlon.figures.theme import (
    joules,
    label,
    new_figure,
    number,
    panel_title,
    why_missing,
)


def plot_batch(table: pd.DataFrame) -> Figure:
    """Draw each phase's throughput, then its energy in a panel for each boundary and basis."""
    table = table.assign(series=[label(*pair) for pair in zip(table.system, table.setting, strict=True)])
    batch = "Micro-batch" if "micro_batch" in table else "Batch size"
    styles = series_looks(table.system, table.series)
    rows = list(table.groupby(["phase", "unit"], sort=False))
    known = table[table.basis != MISSING]
    kinds = list(dict.fromkeys(zip(known.scope, known.basis, strict=True))) or [(table.scope.iloc[0], "no data")]
    clocks = list(table.time_basis.unique())
    panels = len(clocks) + len(kinds)
    across = 3 if panels == 3 and len(rows) > 2 else 2
    lines = len(rows) * math.ceil(panels / across)
    figure = new_figure(0.25 + lines * (2.1 if lines < 4 else 1.95))
    for own_axes, ((phase, unit), runs) in zip(panel_grid(figure, panels, across, len(rows)), rows, strict=True):
        for ax, basis in zip(own_axes[: len(clocks)], clocks, strict=True):
            ax.set_title(panel_title(phase, basis))
            _sweep(ax, runs[runs.time_basis == basis], "throughput_per_s", basis, styles)
            ax.set_ylabel(f"Throughput ({unit}s/s){_scale_note(ax)}")
        for ax, (scope, basis) in zip(own_axes[len(clocks) :], kinds, strict=True):
            own = (runs.scope == scope) & (runs.basis == basis)
            lacking = (runs.basis == MISSING) & (runs.series.isin(runs.series[own]) | (not own.any()))
            ax.set_title(panel_title(phase, basis, scope))
            _sweep(ax, runs[own | lacking], "energy_per_unit_j", basis, styles)
            ax.set_ylabel(f"Energy per {unit} (J){_scale_note(ax)}")
        for ax in own_axes:
            count_axis(ax, table.batch_size, f"{batch} (log scale)")
    bases = dict(zip(table.series, table.time_basis, strict=True))
    add_legend(figure, {name: Line2D([], [], **marks(style, bases[name])) for name, style in styles.items()})
    return figure


def _sweep(ax: Axes, runs: pd.DataFrame, column: str, basis: str, styles: Styles) -> None:
    reasons: dict[float, list[tuple[str, Any]]] = {}
    tops: list[float] = []
    for name, series in runs.groupby("series", sort=False):
        style = styles[str(name)]
        at_size = series.groupby("batch_size")
        means, widths = at_size[f"mean_{column}"].first(), at_size[f"{column}_uncertainty"].first()
        ax.vlines(means.index, means - widths, means + widths, color=style["color"], linewidth=0.8)
        tops += list((means + widths).dropna())
        # Unlike seaborn's, this line breaks where a point is missing.
        ax.plot(means.index, means, **marks(style, basis))
        if means.notna().any():
            sns.scatterplot(series, x="batch_size", y=column, color=style["color"], s=5, linewidth=0, zorder=3, ax=ax)
        for size in means.index[means.isna()]:
            status = series.status[series.batch_size == size].iloc[0]
            reasons.setdefault(size, []).append((why_missing(status), style["color"]))
    _explain_gaps(ax, reasons, runs.series.nunique())
    values = runs[column].dropna()
    if not values.empty and values.min() > 0 and values.max() > LINEAR_SPAN * values.min():
        ax.set_yscale("log")
        ax.set_ylim(values.min() / 2.5, 1.5 * max([values.max(), *tops]))
    else:
        ax.set_ylim(0, 1.1 * max([values.max(), *tops]) if values.any() else 1)
    ax.minorticks_off()
    if values.empty:
        ax.set_yticks([])
    ax.yaxis.set_major_formatter(joules if column.endswith("_j") else number)


def _explain_gaps(ax: Axes, reasons: dict[float, list[tuple[str, Any]]], curves: int) -> None:
    """Say why at each gap, or in the title where there are too many curves to write between them."""
    sizes: dict[str, list[str]] = {}
    for size, notes in sorted(reasons.items()):
        if curves <= MOST_NOTES:
            upright_notes(ax, size, notes)
            continue
        for reason in dict.fromkeys(text for text, _ in notes):
            sizes.setdefault(reason, []).append(f"{size:g}")
    if sizes:
        listed = "; ".join(f"{reason} at {', '.join(own)}" for reason, own in sizes.items())
        ax.set_title(f"{ax.get_title('left')}\ngaps: {listed}")


def _scale_note(ax: Axes) -> str:
    return ",\nlog scale" if ax.get_yscale() == "log" else ""
