"""Speed-up and efficiency against the number of devices, weak and strong scaling apart."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from wattathlon.analysis.training_curves import in_words
from wattathlon.analysis.training_scaling import STRONG, WEAK
from wattathlon.figures import training_style as style
from wattathlon.figures.lettering import SMALL_PT
from wattathlon.figures.theme import new_figure

IDEAL: dict[str, Any] = {"color": "#949494", "linewidth": 2.5, "alpha": 0.4, "zorder": 0}
TITLES = {WEAK: "weak: micro-batch fixed", STRONG: "strong: global batch fixed"}


def plot_training_scaling(table: pd.DataFrame) -> Figure:
    table, styles = style.drawn_curves(table[table.base_devices.notna()], "scaling")
    keys = [*style.series_keys(table, styles), Line2D([], [], label="ideal", **IDEAL), *style.stopped_keys(table)]
    panels = list(table.groupby("scaling", sort=False))
    figure = new_figure(0.3 + 2.5 * len(panels))
    for (speed_up, efficiency), (kind, panel) in zip(
        figure.subplots(len(panels), 2, squeeze=False), panels, strict=True
    ):
        for ax, column in ((speed_up, "speed_up"), (efficiency, "efficiency")):
            for series, own in panel.groupby("series", sort=False):
                _curve(ax, own, column, styles[str(series)])
            style.count_axis(ax, panel.devices, "Devices (log scale)")
        for base, most in panel.groupby("base_devices").devices.max().items():
            speed_up.plot([base, most], [1, most / base], **IDEAL)
        efficiency.axhline(1, **IDEAL)
        _speed_up_axis(speed_up, panel)
        style.value_axis(efficiency, [1, *panel.efficiency.clip(lower=0.1)], "Efficiency", PercentFormatter(1, 0))
        speed_up.set_title(TITLES[str(kind)])
        efficiency.set_title(", ".join(panel.time_basis.unique()))
    style.explain_doubt(figure, table)
    style.add_legend(figure, keys)
    return figure


def _curve(ax: Axes, own: pd.DataFrame, column: str, marks: dict[str, Any]) -> None:
    """Where a count of devices was also spread over more nodes, that point stands beside the line."""
    spread = own.duplicated("devices")
    style.curve(ax, own[~spread], "devices", column, marks)
    style.mark_stopped(ax, own, "devices", column, marks["color"])
    if spread.any():
        style.curve(ax, own[spread], "devices", column, marks, linestyle="")
    for row in own[spread].dropna(subset=column).to_dict("records"):
        text, place = in_words("nodes", row["nodes"]), (row["devices"], row[column])
        ax.annotate(
            text, place, (0, -10), textcoords="offset points", ha="center", fontsize=SMALL_PT, color=marks["color"]
        )


def _speed_up_axis(ax: Axes, panel: pd.DataFrame) -> None:
    least, most = min(panel.speed_up.min(), 1) / 1.4, max(panel.speed_up.max(), panel.ideal_speed_up.max()) * 1.3
    ax.set_yscale("log", base=2)
    ax.set(ylim=(least, most), ylabel="Speed-up (log scale)")
    ax.set_yticks([], minor=True)
    ax.yaxis.set_major_formatter("{x:.4g}")
