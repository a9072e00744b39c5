"""The map of the winning platform, with the projection's small print under it."""

import pandas as pd
from matplotlib.figure import Figure

from wattathlon.figures.projected_style import device_names, small_print
from wattathlon.figures.winners import plot_winners


def plot_projected_winners(table: pd.DataFrame) -> Figure:
    notes = small_print(table.assign(scope=table.power_scope))
    return plot_winners(table.assign(system=device_names(table)), notes)
