"""Stacked bars of energy."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from wattathlon.attribution.study import PHASE_ORDER, SUBSYSTEM_ORDER, in_order
from wattathlon.figures.theme import HATCHES, INK, joules, label, new_figure, phase_colours, shorten, subsystem_colour


def plot_energy_by_phase(table: pd.DataFrame) -> Figure:
    colours = {name: subsystem_colour(name) for name in in_order(table.subsystem, SUBSYSTEM_ORDER) if name}
    rows = [f"{phase}, {runs:g} run{'s' * (runs != 1)}" for phase, runs in zip(table.phase, table.runs, strict=True)]
    return _stacked(table.assign(row=rows, part=table.subsystem), colours, "Energy of all runs (J)")


def plot_energy_per_point(table: pd.DataFrame, each: str) -> Figure:
    colours = phase_colours(in_order(table.phase, PHASE_ORDER))
    return _stacked(table.assign(row=table.point, part=table.phase), colours, f"Energy per {each} (J)")


def _stacked(table: pd.DataFrame, colours: dict[str, Any], quantity: str) -> Figure:
    """Draw a panel for each boundary and basis, so that unlike totals never share an axis."""
    panels = list(table.groupby(["scope", "run_basis"], sort=False))
    bars = [panel.groupby(["system", "row"]).ngroups for _, panel in panels]
    lines = max(shorten(label(*pair)).count("\n") for pair in zip(table.system, table.row, strict=True))
    figure = new_figure(0.6 + sum(0.75 + (0.24 + 0.1 * lines) * count for count in bars))
    axes = figure.subplots(len(panels), squeeze=False, height_ratios=bars)[:, 0]
    for ax, ((scope, basis), panel) in zip(axes, panels, strict=True):
        rows = list(panel.groupby(["system", "row"], sort=False))
        for position, (_, parts) in enumerate(rows):
            _stack(ax, position, parts, colours)
        ax.set_yticks(range(len(rows)), [shorten(label(str(system), str(row))) for (system, row), _ in rows])
        ax.set(title=f"{basis}; boundary: {scope}", xlabel=quantity, ylim=(len(rows) - 0.5, -0.5))
        ax.xaxis.set_major_formatter(joules)
        extent_j = panel.assign(j=panel.energy_j.abs()).groupby(["system", "row"]).j.sum().max()
        lowest_j = panel.assign(j=panel.energy_j.clip(upper=0)).groupby(["system", "row"]).j.sum().min()
        ax.set_xlim(1.05 * lowest_j, 1.15 * extent_j or 1)
    drawn = table.dropna(subset="energy_j")
    shown = [(part, basis) for part in colours for basis in drawn.basis[drawn.part == part].unique()]
    if shown:
        patches = [Patch(facecolor=colours[p], hatch=HATCHES.get(b), edgecolor=INK, lw=0.5) for p, b in shown]
        figure.legend(patches, [f"{part}, {basis}" for part, basis in shown], loc="outside lower center", ncols=4)
    return figure


def _stack(ax: Axes, position: int, parts: pd.DataFrame, colours: dict[str, Any]) -> None:
    ends_j = {True: 0.0, False: 0.0}
    for name, colour in colours.items():
        known = parts[parts.part == name].dropna(subset="energy_j")
        for energy_j, basis in zip(known.energy_j, known.basis, strict=True):
            style = {"color": colour, "hatch": HATCHES.get(basis), "edgecolor": INK, "linewidth": 0.5}
            ax.barh(position, energy_j, 0.7, left=ends_j[energy_j >= 0], **style)
            ends_j[energy_j >= 0] += energy_j
    lacking = parts.part[parts.energy_j.isna()]
    if lacking.empty:
        text = joules(parts.energy_j.sum())
    else:
        text = "no data" if len(lacking) == len(parts) else f"no data for {', '.join(lacking)}"
    ax.annotate(text, (ends_j[True], position), (3, 0), textcoords="offset points", va="center", fontsize=7)
