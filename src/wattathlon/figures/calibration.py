"""Projected over measured, for the bound and for fits that had not seen the run."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from wattathlon.analysis.calibration import APART
from wattathlon.analysis.calibration_points import TIMES
from wattathlon.figures.bars import BESIDE_COLUMNS_IN, column
from wattathlon.figures.layout import add_legend, add_small_print
from wattathlon.figures.projected_style import log_axis
from wattathlon.figures.rows import Name, row_panels
from wattathlon.figures.theme import INK, label

KINDS: dict[str, dict[str, Any]] = {
    "bound": {"color": "#8A8A8A", "marker": "s"},
    "calibrated": {"color": "#0173B2", "marker": "o"},
}
NAMES = {"bound": "projected from the datasheet", "calibrated": "calibrated, on runs left out of the fit"}
NOTE = (
    "PROJECTED over measured: the median, and the middle 80% of the points. 1 is exact. The columns give the median "
    "size of the error, and how many measured values there are."
)


def plot_calibration(table: pd.DataFrame) -> Figure:
    panels = list(table.groupby(table.quantity.isin(TIMES).map({True: "Time", False: "Energy"})))[::-1]
    figure, grid = row_panels([_names(own) for _, own in panels], names_in=BESIDE_COLUMNS_IN, around_in=0.5)
    axes = grid[:, 0]
    for ax, (name, own) in zip(axes, panels, strict=True):
        ax.set(title=name, xscale="log")
        ax.sharex(axes[0])
        _panel(ax, own)
    axes[-1].set_xlabel("Projected / measured (log)")
    log_axis(axes[-1].xaxis, "")
    add_small_print(figure, [NOTE])
    add_legend(figure, {NAMES[kind]: Line2D([], [], mfc="white", markersize=4, **own) for kind, own in KINDS.items()})
    return figure


def _panel(ax: Axes, table: pd.DataFrame) -> None:
    groups = [own for _, own in table.groupby(APART)]
    ax.axvline(1, color=INK, linewidth=0.6)
    for shift, offset_pt, (kind, style) in zip((-0.17, 0.17), (6, 40), KINDS.items(), strict=True):
        ratios = [(own[kind] / own.measured).dropna() for own in groups]
        for position, own in enumerate(ratios):
            spread = own.quantile([0.1, 0.5, 0.9])
            ax.plot(spread, [position + shift] * 3, markevery=[1], mfc="white", markersize=4, linewidth=1, **style)
        errors = [f"{(own - 1).abs().median():.0%}" if len(own) else "none" for own in ratios]
        column(ax, kind.capitalize(), errors, offset_pt)
    column(ax, "Values", [str(len(own)) for own in groups], 90)


def _names(table: pd.DataFrame) -> list[Name]:
    firsts = [own.iloc[0] for _, own in table.groupby(APART)]
    return [
        (one.system, label("" if one.engine.lower() in one.system.lower() else one.engine, one.precision, one.setting))
        for one in firsts
    ]
