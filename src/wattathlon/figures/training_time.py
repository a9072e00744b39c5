"""Time and energy to train, in a row of panels for each goal, boundary and basis."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from wattathlon.analysis.training_time import PROJECTED
from wattathlon.attribution.tree import MISSING
from wattathlon.figures.bars import fill, note
from wattathlon.figures.lettering import SMALL_PT
from wattathlon.figures.rows import row_panels
from wattathlon.figures.systems import tint
from wattathlon.figures.theme import error_bar, joules, number, shorten
from wattathlon.figures.training_style import bar_axis, colours_of, explain_doubt, point_names, row_names

UNITS_S = {"days": 86400, "h": 3600, "min": 60, "s": 1}
TITLE_WIDTH = 60
ROOM = 2.0


def plot_training_time(table: pd.DataFrame) -> Figure:
    colours, table = colours_of(table), table.assign(row=point_names(table))[table.drawn.astype(bool)]
    table = table.assign(lacks_energy=table.basis == MISSING).sort_values("time_to_train_s", kind="stable")
    panels = [panel for _, panel in table.groupby(["goal", "time_basis", "lacks_energy", "scope", "power_basis"])]
    figure, axes = row_panels([row_names(panel) for panel in panels], 2, around_in=0.7, least_lines=[2] * len(panels))
    for (times, energies), panel in zip(axes, panels, strict=True):
        first = panel.iloc[0]
        _time_axis(times, max(_bars(times, panel, "time_to_train_s", first.time_basis, colours, _duration)))
        times.set_title(f"{first.time_basis}\n{shorten(first.goal, TITLE_WIDTH)}", fontsize=SMALL_PT)
        ends = _bars(energies, panel, "energy_to_train_j", first.basis, colours, joules)
        bar_axis(energies, ends, "Energy to train", joules, ROOM)
        energies.set_title(_energy_title(first), fontsize=SMALL_PT)
    explain_doubt(figure, table)
    return figure


def _energy_title(first: pd.Series) -> str:
    if first.basis == MISSING:
        return "no energy"
    basis = f"{PROJECTED} from {first.power_basis}" if first.outcome == PROJECTED else first.basis
    return f"{basis}\n{shorten(f'boundary: {first.scope}', TITLE_WIDTH)}"


def _bars(
    ax: Axes, panel: pd.DataFrame, column: str, basis: str, colours: dict[str, Any], written: Callable[[float], str]
) -> list[float]:
    ends, unit = [], column[-1]
    for position, row in enumerate(panel.to_dict("records")):
        value, spent, compiling = row[column], row[f"spent_{unit}"], row[f"compile_{unit}"]
        if pd.notna(value):
            ax.barh(position, value, 0.6, **fill(tint(colours[row["system"]]), basis))
            end = error_bar(ax, value, row[f"{column}_uncertainty"], position)
            text = written(value) + (f"\ncompile {written(compiling)}" if pd.notna(compiling) else "")
        elif pd.notna(spent):
            ax.barh(position, spent, 0.6, facecolor="white", edgecolor=colours[row["system"]], linewidth=0.8)
            text, end = shorten(row["outcome"], 14), spent
        else:
            text, end = "no data", 0
        note(ax, text, end, position)
        ends.append(end)
    return ends


def _unit(seconds: float) -> str:
    return next((unit for unit, size in UNITS_S.items() if seconds >= 2 * size), "s")


def _duration(seconds: float) -> str:
    return f"{number(seconds / UNITS_S[_unit(seconds)])} {_unit(seconds)}"


def _time_axis(ax: Axes, longest_s: float) -> None:
    if not longest_s:
        ax.set(xticks=[], xlabel="Time to train")
        return
    unit = _unit(longest_s)
    ticks = MaxNLocator(4).tick_values(0, ROOM * longest_s / UNITS_S[unit])
    ax.set_xticks([tick * UNITS_S[unit] for tick in ticks], [number(tick) for tick in ticks])
    ax.set(xlim=(0, ROOM * longest_s), xlabel=f"Time to train ({unit})")
