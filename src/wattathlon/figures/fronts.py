"""Measured latency against energy, with the Pareto front."""

import math
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from wattathlon.analysis.fronts import ALIKE, AXES
from wattathlon.analysis.llm_cells import LENGTHS, MODEL, best_covered, lengths_name, model_name
from wattathlon.figures.curves import log_axis
from wattathlon.figures.layout import add_legend, panel_grid
from wattathlon.figures.lettering import SMALL_PT
from wattathlon.figures.systems import Styles, system_looks
from wattathlon.figures.theme import INK, MARKERS, face, line_style, new_figure, shorten

MOST_MODELS, MOST_PANELS = 4, 12
LEAST_SPAN = 5
"""A narrower log axis has too few round numbers on it."""
LATENCIES = {"prefill": "Time to the first token", "decode": "Time per token", "request": "Time to the last token"}
RING: dict[str, Any] = {"marker": "o", "linestyle": "", "mfc": "none", "mec": INK, "mew": 0.7, "markersize": 9}


def plot_fronts(table: pd.DataFrame) -> Figure:
    looks, engines = system_looks(table.system), sorted(set(table.engine))
    # Where there are several engines, the marker tells them apart instead of the systems.
    markers = {engine: MARKERS[n % len(MARKERS)] for n, engine in enumerate(engines) if len(engines) > 1}
    models = [best_covered(model, LENGTHS, 1)[0] for model in best_covered(table, MODEL, MOST_MODELS)]
    panels = [own for model in models for _, own in model.groupby(ALIKE, sort=False)][:MOST_PANELS]
    across = min(len(panels), 3 if table.phase.nunique() > 1 else 2)
    lines = math.ceil(len(panels) / across)
    figure = new_figure(0.25 + lines * min(2.5 if across == 3 else 3.1, max(8 / lines, 2.1)))
    for ax, own in zip(panel_grid(figure, len(panels), across)[0], panels, strict=True):
        _panel(ax, own, looks, markers)
    shown = pd.concat(panels)
    as_key: dict[str, Any] = {"marker": "", "linewidth": 5} if markers else {"linestyle": "", "markersize": 4}
    keys = {name: Line2D([], [], **{**looks[name], **as_key}) for name in sorted(set(shown.system))}
    for engine in sorted(set(shown.engine) - {""}):
        keys[f"engine: {engine}"] = Line2D([], [], marker=markers.get(engine, ""), color="grey", ls="", markersize=4)
    keys["on the front at its batch size"] = Line2D([], [], **RING)
    keys["front over batch sizes"] = Line2D([], [], color=INK, linewidth=0.8)
    add_legend(figure, keys)
    return figure


def _panel(ax: Axes, own: pd.DataFrame, looks: Styles, markers: dict[str, str]) -> None:
    phase, scope, basis = own[ALIKE].iloc[0]
    for (system, engine), series in own.groupby(["system", "engine"]):
        look = looks[str(system)]
        colour, marker = look["color"], markers.get(str(engine), str(look["marker"]))
        values = [series[axis].to_numpy() for axis in AXES]
        widths = [series[f"{axis}_uncertainty"].fillna(0).to_numpy() for axis in AXES]
        ax.plot(*values, marker, color=colour, markerfacecolor=face(colour, basis), markersize=4, zorder=3)
        for _, swept in series.sort_values("sequences").groupby(["devices", "tensor_parallel", "replicas", "setting"]):
            ax.plot(swept.latency_s, swept.energy_per_token_j, color=colour, linewidth=0.4, alpha=0.5)
        ax.errorbar(values[0], values[1], xerr=widths[0], yerr=widths[1], fmt="none", ecolor=colour, elinewidth=0.6)
    members = own[own.on_front.astype(bool)]
    ax.plot(members.latency_s, members.energy_per_token_j, **RING, zorder=4)
    best = own[own.on_front_over_batches.astype(bool)].sort_values("latency_s")
    ax.step(best.latency_s, best.energy_per_token_j, where="post", color=INK, lw=0.8, linestyle=line_style(basis))
    for batch, *place in members.drop_duplicates("sequences")[["sequences", *AXES]].to_numpy():
        ax.annotate(
            f"batch {batch:g}", tuple(place), (-5, -5), textcoords="offset points", ha="right", va="top", size=SMALL_PT
        )
    ax.set(xscale="log", yscale="log", xlabel=f"{LATENCIES[phase]} (log)", ylabel="Energy per token (log)")
    for axis, name, unit, low in zip((ax.xaxis, ax.yaxis), AXES, "sJ", (0.4, 0.14), strict=True):
        least, most = own[name].min(), own[name].max()
        wider = max(LEAST_SPAN * least / most, 1) ** 0.5
        least, most = least / wider, most * wider
        span = most / least
        axis.set_view_interval(least / span**low, most * span**0.1, ignore=True)
        log_axis(axis, *axis.get_view_interval(), unit)
    ax.set_autoscale_on(False)
    about = [model_name(own), f"{phase}, {lengths_name(own)}", f"{basis}; {scope}"]
    ax.set_title("\n".join(shorten(line, 60) for line in about), fontsize=SMALL_PT)
