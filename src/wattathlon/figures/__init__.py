"""Figures. Each is drawn from its table alone."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from wattathlon.analysis.table import Table
from wattathlon.figures.batch import plot_batch
from wattathlon.figures.comparison import plot_comparison
from wattathlon.figures.phases import plot_energy_by_phase, plot_energy_per_point
from wattathlon.figures.theme import save, shorten, theme
from wattathlon.figures.timeline import plot_timeline

PLOTS: dict[str, Callable[[pd.DataFrame], Figure]] = {
    "batch": plot_batch,
    "comparison": plot_comparison,
    "energy_by_phase": plot_energy_by_phase,
    "energy_per_iteration": partial(plot_energy_per_point, each="iteration"),
    "energy_per_run": partial(plot_energy_per_point, each="run"),
    "timeline": plot_timeline,
}


def draw(table: Table, folder: Path) -> list[Path]:
    """Write a table's figure as PDF and PNG."""
    with theme():
        figure = PLOTS[str(table.figure)](table.frame)
        figure.suptitle(shorten(f"{table.benchmark}: {table.title}", 90), x=0.01, ha="left")
        return save(figure, folder, table.name)
