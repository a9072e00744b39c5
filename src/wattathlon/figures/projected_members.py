"""Which devices are on the projected front, in each cell of the grid."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from wattathlon.analysis.projected_cells import UNKNOWN
from wattathlon.analysis.projected_fronts import ALONE, BEATEN, NO_ENERGY, ON_FRONT
from wattathlon.analysis.results import show
from wattathlon.figures.lettering import LINE_IN, SMALL_PT, abridged, line_count, wrap
from wattathlon.figures.projected_style import device_names, small_print, with_small_print
from wattathlon.figures.theme import INK, shorten

GREY = "#8A8A8A"
MARKS: dict[str, dict[str, Any]] = {
    "on the front, exposed": {"marker": "s", "color": "#0173B2", "markersize": 7.5, "mew": 1.2},
    "on the front, hidden": {"marker": "o", "color": "#D55E00", "markersize": 4, "mew": 1.0},
    BEATEN: {"marker": ".", "color": GREY, "markersize": 1.5},
    ALONE: {"marker": "d", "color": GREY, "markersize": 4, "mew": 0.6},
    "out of memory": {"marker": "x", "color": INK, "markersize": 4, "mew": 0.7},
    "time or energy unknown": {"marker": "_", "color": GREY, "markersize": 4, "mew": 0.7},
}
SIDE_BY_SIDE = 12


def plot_projected_members(table: pd.DataFrame) -> Figure:
    table = table[table.output_tokens == table.output_tokens.max()]
    marks = table.outcome.replace([UNKNOWN, NO_ENERGY], "time or energy unknown")
    table = table.assign(mark=marks.where(marks != ON_FRONT, f"{ON_FRONT}, " + table.communication))
    panels = list(table.groupby(["model", "phase"], sort=False))
    across = table.phase.nunique() if table.groupby(["prompt_tokens", "batch_size"]).ngroups <= SIDE_BY_SIDE else 1
    down = len(panels) // across
    legend = {name: Line2D([], [], ls="none", mfc="none", **MARKS[name]) for name in MARKS if name in set(table.mark)}
    row_in = max(0.15, LINE_IN * max(map(line_count, _names(table))))
    height_in = 0.35 + down * (0.85 + row_in * table.accelerator.nunique())
    figure, body = with_small_print(height_in, small_print(table), legend)
    axes = body.subplots(down, across, squeeze=False, sharey=True)
    for ax, ((model, phase), own) in zip(axes.flat, panels, strict=True):
        ax.set_title(shorten(f"projected {phase}: {model}", 44))
        _panel(ax, own, across)
    return figure


def _names(table: pd.DataFrame) -> list[str]:
    return [abridged(wrap(name, 2.5), 2) for name in device_names(table.drop_duplicates("accelerator"))]


def _panel(ax: Axes, table: pd.DataFrame, across: int) -> None:
    devices = table.drop_duplicates("accelerator")
    prompts, sizes = (sorted(table[name].unique()) for name in ("prompt_tokens", "batch_size"))
    x = table.prompt_tokens.map(prompts.index) * len(sizes) + table.batch_size.map(sizes.index)
    y = table.accelerator.map(list(devices.accelerator).index)
    columns = len(prompts) * len(sizes)
    scale = min(1, 36 / across / columns)
    for name, style in MARKS.items():
        shrunk = {**style, "markersize": style["markersize"] * scale, "mew": style.get("mew", 1) * scale}
        ax.plot(x[table.mark == name], y[table.mark == name], linestyle="none", mfc="none", label=name, **shrunk)
    ax.set_yticks(range(len(devices)), _names(table))
    every = -(-columns // 44)
    ticks = [tick for tick in range(columns) if tick % len(sizes) % every == 0]
    ax.set_xticks(ticks, [show(sizes[tick % len(sizes)]) for tick in ticks])
    ax.tick_params("x", labelrotation=90 if columns * across > 18 else 0)
    ax.set(xlim=(-0.6, columns - 0.4), ylim=(len(devices) - 0.4, -0.6), xlabel="Batch size, by prompt tokens (above)")
    top = ax.secondary_xaxis("top")
    top.set_xticks(
        [(index + 0.5) * len(sizes) - 0.5 for index in range(len(prompts))], map(show, prompts), size=SMALL_PT
    )
    top.tick_params(length=0, pad=2)
    for index in range(1, len(prompts)):
        ax.axvline(index * len(sizes) - 0.5, color=GREY, linewidth=0.4)
