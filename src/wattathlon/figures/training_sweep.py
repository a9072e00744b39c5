"""Throughput against the micro-batch and against the global batch."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from wattathlon.figures import training_style as style
from wattathlon.figures.theme import INK, new_figure

RING: dict[str, Any] = {"marker": "o", "markersize": 10, "markerfacecolor": "none", "linestyle": ""}


def plot_training_sweep(table: pd.DataFrame) -> Figure:
    table, styles = style.drawn_curves(table)
    keys = [*style.series_keys(table, styles), Line2D([], [], color=INK, label="90% point", **RING)]
    keys += style.stopped_keys(table)
    panels = list(table.groupby("time_basis"))
    figure = new_figure(0.3 + 2.5 * len(panels))
    for axes, (basis, panel) in zip(figure.subplots(len(panels), 2, squeeze=False), panels, strict=True):
        for ax, (along, name) in zip(axes, style.BATCH_AXES.items(), strict=True):
            for series, own in panel.groupby("series", sort=False):
                colour = styles[str(series)]["color"]
                style.curve(ax, own, along, "samples_per_s", styles[str(series)])
                style.mark_stopped(ax, own, along, "samples_per_s", colour)
                enough = own[(own.micro_batch == own.micro_batch_90) & (own.global_batch == own.global_batch_90)]
                ax.plot(enough[along], enough.samples_per_s, color=colour, **RING)
            style.count_axis(ax, panel[along], name)
            style.value_axis(ax, panel.samples_per_s, "Samples a second")
            ax.set_title(str(basis))
    style.explain_doubt(figure, table)
    style.add_legend(figure, keys)
    return figure
