"""Projected latency against energy, with the fronts for hidden and for exposed communication."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from wattathlon.figures.projected_style import (
    device_legend,
    log_axis,
    longest,
    looks,
    request_label,
    say,
    small_print,
    with_small_print,
)
from wattathlon.figures.theme import INK
from wattathlon.record.format import OUT_OF_MEMORY

FRONTS: dict[str, dict[str, Any]] = {
    "exposed": {"color": INK, "linestyle": (0, (4, 1.5)), "linewidth": 0.8},
    "hidden": {"color": "#8A8A8A", "linestyle": (0, (1, 1.2)), "linewidth": 0.9},
}
MARKS: dict[str, dict[str, Any]] = {
    "exposed": {"markersize": 4, "mew": 0.8},
    "hidden": {"markersize": 7, "mew": 0.7, "alpha": 0.5},
}
OWN_FRONT = {"linestyle": (0, (2, 1)), "linewidth": 0.5}
LATENCIES = {"prefill": "Time to first token (log)", "decode": "Time per token (log)"}


def plot_projected_fronts(table: pd.DataFrame) -> Figure:
    table = longest(table)
    sizes = sorted(table.batch_size.unique())
    sizes = list(dict.fromkeys([sizes[0], sizes[len(sizes) // 2], sizes[-1]]))
    phases, styles = list(table.phase.unique()), looks(table.accelerator)
    legend = device_legend(table.dropna(subset="latency_s"), styles)
    for name, line in FRONTS.items():
        legend[f"communication {name}"] = Line2D([], [], marker="o", mfc="none", **{**line, **MARKS[name]})
    notes = ["Coloured lines join a device's best layouts, and black and grey ones each front."]
    if (table.latency_s.notna() & table.energy_per_token_j.isna()).any():
        notes += ["A mark on the time axis is the least time of a device with no known power."]
    figure, body = with_small_print(0.25 + 2.1 * len(sizes), [*small_print(table), *notes], legend)
    for size, row in zip(sizes, body.subplots(len(sizes), len(phases), squeeze=False), strict=True):
        for phase, ax in zip(phases, row, strict=True):
            own = table[(table.batch_size == size) & (table.phase == phase)]
            ax.set(title=f"projected {phase}\n{request_label(own.iloc[0])}", xlabel=LATENCIES[phase])
            ax.set_ylabel("Energy per token (log)")
            _panel(ax, own, styles)
    return figure


def _panel(ax: Axes, table: pd.DataFrame, styles: dict[str, dict[str, Any]]) -> None:
    if table.latency_s.isna().all():
        say(ax, "out of memory" if (table.status == OUT_OF_MEMORY).all() else "no device has a time")
        return
    ax.set(xscale="log", yscale="log")
    for (name, key), own in table.dropna(subset="latency_s").groupby(["communication", "accelerator"], sort=False):
        style = {"linestyle": "none", **styles[str(key)], **MARKS[str(name)]}
        if own.energy_per_token_j.notna().any():
            spaced = _spaced(own, table)
            ax.plot(own.latency_s, own.energy_per_token_j, **{**style, **OWN_FRONT}, markevery=spaced)
        else:
            ax.plot(own.latency_s, [0], transform=ax.get_xaxis_transform(), clip_on=False, **style)
    for (name, _), own in table[table.on_front.astype(bool)].groupby(["communication", "scope"]):
        own = own.sort_values("latency_s")
        ax.plot(own.latency_s, own.energy_per_token_j, drawstyle="steps-post", zorder=3, **FRONTS[str(name)])
    ax.margins(0.06, 0.1)
    log_axis(ax.xaxis, "s")
    log_axis(ax.yaxis, "J")
    if table.energy_per_token_j.isna().all():
        ax.set_yticks([])
        ax.set_yticks([], minor=True)
    if too_small := list(table.system[table.status == OUT_OF_MEMORY].unique()):
        named = ", ".join(too_small) if len(too_small) < 3 else f"{len(too_small)} devices"
        ax.set_title(f"{ax.get_title('left')}\nout of memory: {named}")


def _spaced(own: pd.DataFrame, panel: pd.DataFrame) -> list[int]:
    """Choose the layouts to mark, both ends among them: marks that pile up would look solid."""
    axes = ["latency_s", "energy_per_token_j"]
    reach = np.log(1.1 * panel[axes].max() / panel[axes].min()).to_numpy()
    steps = np.hypot(*(np.diff(np.log(own[axes].to_numpy()), axis=0) / reach * (1.7, 1)).T)
    firsts = np.unique(np.append(0, np.cumsum(steps)) // 0.08, return_index=True)[1]
    return sorted({*firsts[:-1].tolist(), 0, len(own) - 1})
