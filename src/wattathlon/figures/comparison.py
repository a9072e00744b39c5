"""Systems side by side, ranked by energy per unit of work."""

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wattathlon.figures.theme import (
    HATCHES,
    INK,
    error_bar,
    joules,
    label,
    new_figure,
    number,
    panel_title,
    shorten,
    why_missing,
)

ENERGY_COLOUR = "#7F9FD0"
SPEED_COLOUR = "#B5BDC6"


def plot_comparison(table: pd.DataFrame) -> Figure:
    """Rank only within one phase, unit, boundary and basis."""
    word = "micro-batch" if "micro_batch" in table else "batch"
    batches = [f"{word} {size:g}" if pd.notna(size) else "" for size in table.batch_size]
    table = table.assign(row=[label(*parts) for parts in zip(table.system, table.setting, batches, strict=True)])
    panels = list(table.groupby(["phase", "unit", "scope", "basis", "time_basis"], sort=False))
    bars = [panel.row.nunique() for _, panel in panels]
    bar_in = 0.26 + 0.1 * table.row.map(shorten).str.count("\n").max()
    figure = new_figure(0.3 + sum(0.9 + bar_in * count for count in bars))
    axes = figure.subplots(len(panels), 2, sharey="row", squeeze=False, height_ratios=bars)
    for (energy_ax, speed_ax), ((phase, unit, scope, basis, time_basis), runs) in zip(axes, panels, strict=True):
        order = list(runs.groupby("row").mean_energy_per_unit_j.first().sort_values(kind="stable").index)
        _bars(energy_ax, runs, "energy_per_unit_j", order, ENERGY_COLOUR, str(basis))
        _bars(speed_ax, runs, "throughput_per_s", order, SPEED_COLOUR, str(time_basis))
        energy_ax.set(title=panel_title(phase, basis, scope), xlabel=f"Energy per {unit} (J)", ylabel=None)
        speed_ax.set(title=panel_title(phase, time_basis), xlabel=f"Throughput ({unit}s/s)", ylabel=None)
    return figure


def _bars(ax: Axes, runs: pd.DataFrame, column: str, order: list[str], colour: str, basis: str) -> None:
    written = joules if column.endswith("_j") else number
    known = runs.dropna(subset=column)
    if not known.empty:
        style = {
            "color": colour,
            "hatch": HATCHES.get(basis),
            "edgecolor": INK,
            "linewidth": 0.5,
            "saturation": 1,
        }
        sns.barplot(
            known, x=f"mean_{column}", y="row", order=order, orient="y", errorbar=None, width=0.7, ax=ax, **style
        )
    ends = []
    for position, row in enumerate(order):
        own = known[known.row == row]
        text, end = why_missing(runs.status[runs.row == row].iloc[0]), 0.0
        if len(own) > 1:
            ax.plot(own[column], [position + 0.24] * len(own), ".", color=INK, markersize=2.5)
        if len(own):
            mean, uncertainty = own[[f"mean_{column}", f"{column}_uncertainty"]].iloc[0]
            text, end = written(mean), max(error_bar(ax, mean, uncertainty, position), own[column].max())
            if written is joules and own.ties_with.iloc[0]:
                text += f"\ntie with {_briefly(own.ties_with.iloc[0])}"
        ax.annotate(text, (end, position), (4, 0), textcoords="offset points", va="center", fontsize=7)
        ends.append(end * (1.7 if "\n" in text else 1.25))
    ax.set_yticks(range(len(order)), [shorten(row) for row in order])
    ax.set(xlim=(0, max(ends) or 1), ylim=(len(order) - 0.5, -0.5))
    ax.locator_params(axis="x", nbins=5)
    ax.xaxis.set_major_formatter(written)


def _briefly(names: str) -> str:
    return names if len(names) <= 18 else f"{names[:17]}…"
