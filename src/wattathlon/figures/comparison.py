"""Systems side by side, ranked by energy per unit of work."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wattathlon.figures.bars import fill, note
from wattathlon.figures.rows import row_panels
from wattathlon.figures.theme import (
    INK,
    error_bar,
    joules,
    label,
    number,
    panel_title,
    why_missing,
)

ENERGY_COLOUR = "#7F9FD0"
SPEED_COLOUR = "#B5BDC6"


def plot_comparison(table: pd.DataFrame) -> Figure:
    """Rank only within one phase, unit, boundary and basis."""
    word = "micro-batch" if "micro_batch" in table else "batch"
    batches = [f"{word} {size:g}" if pd.notna(size) else "" for size in table.batch_size]
    details = [label(*parts) for parts in zip(table.setting, batches, strict=True)]
    table = table.assign(row=[label(*parts) for parts in zip(table.system, details, strict=True)])
    names = dict(zip(table.row, zip(table.system, details, strict=True), strict=True))
    panels = list(table.groupby(["phase", "unit", "scope", "basis", "time_basis"], sort=False))
    orders = [
        list(runs.groupby("row").mean_energy_per_unit_j.first().sort_values(kind="stable").index) for _, runs in panels
    ]
    lines = [2 if runs.ties_with.astype(bool).any() else 1 for _, runs in panels]
    figure, axes = row_panels([[names[row] for row in own] for own in orders], 2, around_in=0.75, least_lines=lines)
    for (energy_ax, speed_ax), ((phase, unit, scope, basis, time_basis), runs), order in zip(
        axes, panels, orders, strict=True
    ):
        _bars(energy_ax, runs, "energy_per_unit_j", order, ENERGY_COLOUR, str(basis))
        _bars(speed_ax, runs, "throughput_per_s", order, SPEED_COLOUR, str(time_basis))
        energy_ax.set(title=panel_title(phase, basis, scope), xlabel=f"Energy per {unit} (J)")
        speed_ax.set(title=panel_title(phase, time_basis), xlabel=f"Throughput ({unit}s/s)")
    return figure


def _bars(ax: Axes, runs: pd.DataFrame, column: str, order: list[str], colour: str, basis: str) -> None:
    written = joules if column.endswith("_j") else number
    known = runs.dropna(subset=column)
    ends = []
    for position, row in enumerate(order):
        own = known[known.row == row]
        text, end = why_missing(runs.status[runs.row == row].iloc[0]), 0.0
        if len(own) > 1:
            ax.plot(own[column], [position + 0.24] * len(own), ".", color=INK, markersize=2.5)
        if len(own):
            mean, uncertainty = own[[f"mean_{column}", f"{column}_uncertainty"]].iloc[0]
            ax.barh(position, mean, 0.7, **fill(colour, basis))
            text, end = written(mean), max(error_bar(ax, mean, uncertainty, position), own[column].max())
            if written is joules and own.ties_with.iloc[0]:
                text += f"\ntie with {_briefly(own.ties_with.iloc[0])}"
        note(ax, text, end, position)
        ends.append(end * (1.7 if "\n" in text else 1.25))
    ax.set(xlim=(0, max(ends) or 1))
    if known.empty:
        ax.set_xticks([])
        return
    ax.locator_params(axis="x", nbins=5)
    ax.xaxis.set_major_formatter(written)


def _briefly(names: str) -> str:
    return names if len(names) <= 18 else f"{names[:17]}…"
