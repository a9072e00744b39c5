"""Energy per token against the share of the time spent busy."""

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, PercentFormatter

from wattathlon.attribution.tree import MEASURED
from wattathlon.figures.theme import MARKERS, joules, line_style, new_figure, percent, shorten

ACROSS = 3


def plot_duty_cycle(table: pd.DataFrame) -> Figure:
    several = table.groupby(["work", "system"]).point.transform("nunique") > 1
    table = table.assign(system=table.system.where(~several, table.system + " · " + table.point))
    groups = list(table.groupby(["work", "scope", "basis"], sort=False))
    systems = list(table.system.unique())
    across = min(len(groups), 2 if table.baseline.any() else ACROSS)
    down = -(-len(groups) // across)
    figure = new_figure(0.4 + down * (2.3 + 0.14 * max(panel.system.nunique() for _, panel in groups)))
    axes = figure.subplots(down, across, squeeze=False).ravel()
    for spare in axes[len(groups) :]:
        spare.remove()
    for ax, ((work, scope, basis), panel) in zip(axes, groups, strict=False):
        for system, curve in panel.groupby("system", sort=False):
            _curve(ax, curve, str(system), systems.index(system))
        ax.set(
            title=f"{shorten(str(work or 'decode'), 26)}\n{basis}\n{shorten(f'boundary: {scope}', 26)}",
            xscale="log",
            yscale="log",
            xlim=(0.045, 1.1),
        )
        ax.set(xlabel="Time spent busy (log scale)", ylabel="Energy per token (J), log scale")
        ax.set_xticks([0.05, 0.1, 0.3, 1])
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.minorticks_off()
        ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        ax.yaxis.set_major_formatter(joules)
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.25), fontsize=7)
    return figure


def _curve(ax: Axes, curve: pd.DataFrame, system: str, number: int) -> None:
    first, colour = curve.iloc[0], sns.color_palette("colorblind")[number % 10]
    value, uncertainty = curve.energy_per_token_j, curve.energy_per_token_j_uncertainty
    said = {"tie": f"a tie with {first.baseline}", "never": f"never as cheap as {first.baseline}"}.get(first.outcome)
    if pd.notna(first.break_even):
        said = f"as cheap as {first.baseline} at {percent(first.break_even, first.break_even_uncertainty)}"
        ax.axvline(first.break_even, color=colour, linewidth=0.7, linestyle=":")
    style = {"marker": MARKERS[number % len(MARKERS)], "markersize": 3, "linestyle": line_style(first.basis)}
    face = colour if first.basis == MEASURED else "white"
    name = shorten(f"{system}: {said}" if said else system, 48)
    ax.plot(curve.busy_fraction, value, color=colour, markerfacecolor=face, linewidth=1, label=name, **style)
    lower = (value - uncertainty).clip(lower=value / 10)
    ax.fill_between(curve.busy_fraction, lower, value + uncertainty, color=colour, alpha=0.15, linewidth=0)
