"""The time of a weight update with its fitted line, and the throughput that follows from it."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from wattathlon.analysis.training_saturation import FITTED, SATURATED
from wattathlon.figures import training_style as style
from wattathlon.figures.theme import INK, line_style, new_figure, number

STAR: dict[str, Any] = {"marker": "*", "markersize": 9, "markerfacecolor": "white", "linestyle": "", "zorder": 4}


def plot_training_saturation(table: pd.DataFrame) -> Figure:
    table, styles = style.drawn_curves(table)
    keys = style.series_keys(table, styles)
    for key, fit in zip(keys, table.drop_duplicates("series").to_dict("records"), strict=True):
        key.set_label(f"{key.get_label()}\n{_finding(fit)}")
    keys += [Line2D([], [], color=INK, label="half of the most", **STAR)] * bool((table.verdict == FITTED).any())
    panels = list(table.groupby("time_basis"))
    figure = new_figure(0.3 + 2.5 * len(panels))
    for (times, rates), (basis, panel) in zip(figure.subplots(len(panels), 2, squeeze=False), panels, strict=True):
        for series, own in panel.groupby("series", sort=False):
            for ax, column in ((times, "update_s"), (rates, "samples_per_s")):
                style.curve(ax, own, "global_batch", column, styles[str(series)], linestyle="")
            _fit(times, rates, own, styles[str(series)]["color"])
        for ax in (times, rates):
            style.count_axis(ax, panel.global_batch, style.BATCH_AXES["global_batch"])
        style.value_axis(times, panel.update_s, "Time of a weight update", partial(number, unit="s"))
        style.value_axis(rates, [*panel.samples_per_s, *panel.max_samples_per_s], "Samples a second")
        times.set_title(str(basis))
        rates.set_title("dotted: the most throughput" if panel.max_samples_per_s.notna().any() else str(basis))
    style.explain_doubt(figure, table)
    style.add_legend(figure, keys)
    return figure


def _finding(fit: dict[Any, Any]) -> str:
    if fit["verdict"] not in (FITTED, SATURATED):
        return f"{fit['verdict']}: {fit['note'].partition('. ')[0]}"
    most = f"at most {_within(fit, 'max_samples_per_s', ' samples/s')}"
    if fit["verdict"] == SATURATED:
        return f"{most}\n{SATURATED}"
    return f"{most}\nhalf at global batch {_within(fit, 'half_global_batch')}"


def _within(fit: dict[Any, Any], name: str, unit: str = "") -> str:
    value, width = fit[name], fit[f"{name}_uncertainty"]
    return number(value) + unit + (f" ± {100 * width / value:.2g}%" if width > 5e-4 * value else "")


def _fit(times: Axes, rates: Axes, own: pd.DataFrame, colour: Any) -> None:
    fit = own.iloc[0]
    if fit.verdict in (FITTED, SATURATED):
        rates.axhline(fit.max_samples_per_s, color=colour, linestyle=":", linewidth=0.7)
    if fit.verdict == FITTED:
        batches = np.geomspace(own.global_batch.min() / 1.3, own.global_batch.max() * 1.3, 60)
        update_s = fit.t0_s + fit.c_s_per_sample * batches
        for ax, values in ((times, update_s), (rates, batches / update_s)):
            ax.plot(batches, values, color=colour, linestyle=line_style(fit.time_basis), linewidth=0.9)
        rates.plot(fit.half_global_batch, fit.max_samples_per_s / 2, color=colour, **STAR)
