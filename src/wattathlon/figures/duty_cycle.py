"""Energy per token against the share of the time spent busy."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter
from matplotlib.transforms import offset_copy

from wattathlon.figures.curves import log_axis, marks
from wattathlon.figures.layout import LEGEND, WIDTH_IN, in_columns, legend_height_in, panel_grid
from wattathlon.figures.systems import series_looks
from wattathlon.figures.theme import new_figure, percent, shorten

ACROSS = 3
Y_AXIS_IN, X_AXIS_IN = 0.7, 0.42


def plot_duty_cycle(table: pd.DataFrame) -> Figure:
    """A break-even holds in one panel only, so each has its own legend."""
    several = table.groupby(["work", "system"]).point.transform("nunique") > 1
    table = table.assign(series=table.system.where(~several, table.system + " · " + table.point))
    groups, styles = (
        list(table.groupby(["work", "scope", "basis"], sort=False)),
        series_looks(table.system, table.series),
    )
    across = min(len(groups), 2 if table.baseline.any() or table.series.str.len().max() > 20 else ACROSS)
    figure, legend_in = new_figure(0.25), WIDTH_IN / across - Y_AXIS_IN
    (axes,), heights = panel_grid(figure, len(groups), across), []
    for ax, ((work, scope, basis), panel) in zip(axes, groups, strict=True):
        keys = [_curve(ax, curve, styles[str(series)]) for series, curve in panel.groupby("series", sort=False)]
        title = f"{shorten(str(work or 'decode'), 60)}\n{shorten(f'{basis}; boundary: {scope}', 60)}"
        ax.set(title=title, xscale="log", yscale="log", xlim=(0.045, 1.1))
        ax.set(xlabel="Time spent busy (log scale)", ylabel="Energy per token (J), log scale")
        ax.set_xticks([0.05, 0.1, 0.3, 1])
        ax.minorticks_off()
        ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        log_axis(ax.yaxis, *ax.get_ylim(), "J")
        names, columns, _ = in_columns([str(key.get_label()) for key in keys], legend_in)
        below = offset_copy(ax.transAxes, figure, y=-X_AXIS_IN)
        ax.legend(keys, names, ncols=columns, loc="upper left", bbox_to_anchor=(0, 0), bbox_transform=below, **LEGEND)
        heights.append(2.5 + legend_height_in(keys, legend_in))
    figure.set_figheight(0.25 + sum(max(heights[first : first + across]) for first in range(0, len(heights), across)))
    return figure


def _curve(ax: Axes, curve: pd.DataFrame, style: dict[str, Any]) -> Line2D:
    first, colour = curve.iloc[0], style["color"]
    value, uncertainty = curve.energy_per_token_j, curve.energy_per_token_j_uncertainty
    said = {"tie": f"a tie with {first.baseline}", "never": f"never as cheap as {first.baseline}"}.get(first.outcome)
    if pd.notna(first.break_even):
        said = f"as cheap as {first.baseline} at {percent(first.break_even, first.break_even_uncertainty)}"
        ax.axvline(first.break_even, color=colour, linewidth=0.7, linestyle=":")
    lower = (value - uncertainty).clip(lower=value / 10)
    ax.fill_between(curve.busy_fraction, lower, value + uncertainty, color=colour, alpha=0.15, linewidth=0)
    name = f"{first.series}: {said}" if said else first.series
    return ax.plot(curve.busy_fraction, value, label=name, **{**marks(style, first.basis), "markersize": 3})[0]
