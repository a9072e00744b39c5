"""Projected joules per token against the share of the time that a device is busy."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullFormatter

from wattathlon.figures.lettering import LINE_IN, SMALL_PT, line_count, wrap
from wattathlon.figures.projected_style import (
    device_legend,
    device_names,
    log_axis,
    longest,
    looks,
    request_label,
    say,
    small_print,
    with_small_print,
)
from wattathlon.figures.theme import INK, line_style, shorten
from wattathlon.projection import duty

MOST_MODELS = 4
BASELINE: dict[str, Any] = {"color": INK, "linestyle": (0, (1, 1.5)), "linewidth": 0.8}


def plot_projected_duty(table: pd.DataFrame) -> Figure:
    table = longest(table)
    table = table[(table.batch_size == table.batch_size.min()) & table.model.isin(table.model.unique()[:MOST_MODELS])]
    styles, models = looks(table.accelerator), list(table.groupby("model", sort=False))
    legend = device_legend(table.dropna(subset="busy_j_per_token"), styles)
    legend["the reference, always busy"] = Line2D([], [], **BASELINE)
    texts = [_break_evens(own) for _, own in models]
    heights = [max(1.4, LINE_IN * line_count(text)) for text in texts]
    figure, body = with_small_print(0.25 + sum(heights) + 0.75 * len(models), small_print(table), legend)
    grid = body.subplots(len(models), 2, squeeze=False, height_ratios=heights)
    for (ax, beside), (model, own), text in zip(grid, models, texts, strict=True):
        ax.set_title(f"{shorten(f'projected decode: {model}', 56)}\n{request_label(own.iloc[0])}")
        ax.set(xlabel="Share of the time busy (log)", ylabel="Energy per token (log)")
        _curves(ax, own, styles)
        beside.set_axis_off()
        beside.set_title("Break-even")
        beside.text(0, 1, text, transform=beside.transAxes, va="top", fontsize=SMALL_PT, in_layout=False)
    return figure


def _curves(ax: Axes, table: pd.DataFrame, styles: dict[str, dict[str, Any]]) -> None:
    known = table.dropna(subset="busy_j_per_token")
    if known.empty:
        say(ax, "no device has an energy")
        return
    busy = np.geomspace(np.nanmin([0.01, table.break_even.min() / 2]), 1, 60)
    for row in known.to_dict("records"):
        style = {**styles[row["accelerator"]], "markersize": 4.5, "clip_on": False}
        joules = duty.joules_per_token(busy, row["active_w"], row["idle_w"], row["tokens_per_s"])
        ax.plot(busy, joules, color=style["color"], linestyle=line_style(row["basis"]), linewidth=1)
        marks = [1, row["break_even"]], [row["busy_j_per_token"], row["reference_j_per_token"]]
        ax.plot(*marks, linestyle="none", **style)
    if pd.notna(baseline_j := table.reference_j_per_token.iloc[0]):
        ax.axhline(baseline_j, **BASELINE)
    ax.set(xscale="log", yscale="log", xlim=(busy[0], 1))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    log_axis(ax.yaxis, "J")


def _break_evens(table: pd.DataFrame) -> str:
    lines = [
        (f"{devices:g} x " if devices > 0 else "") + f"{name}: {reason or f'{100 * share:.3g}% busy'}"
        for name, devices, reason, share in zip(
            device_names(table), table.devices, table.reason, table.break_even, strict=True
        )
    ]
    return "\n".join(wrap(line, 2.85).replace("\n", "\n    ") for line in lines)
