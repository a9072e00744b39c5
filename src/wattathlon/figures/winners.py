"""The winning platform in each cell of batch size and length, for the best-covered models."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from wattathlon.analysis.llm_cells import LENGTHS, MODEL, best_covered, model_name
from wattathlon.analysis.results import show
from wattathlon.analysis.winners import CHEAPEST, TIE, UNCONTESTED, UNITS, WINNER
from wattathlon.figures.layout import PAGE_IN, add_legend, add_small_print, panel_grid
from wattathlon.figures.lettering import SMALL_PT, width_in
from wattathlon.figures.systems import paler, system_colours, tint
from wattathlon.figures.theme import HATCHES, INK, WIDTH_IN, new_figure, number, shorten

MOST_MODELS, MOST_BATCHES, MOST_LENGTHS = 5, 8, 8
LEADING = (WINNER, TIE, UNCONTESTED)
KIND = ["question", "scope", "basis"]
LEAST_PT = 5.5
LONGEST_HEADING = 80
HALVES: dict[str, Any] = {"fillstyle": "top", "mfc": "grey", "mfcalt": "lightgrey", "mew": 0}
STOPPED = {"out of memory": "x", "unsupported": "_", "failed": "+"}


@dataclass(frozen=True)
class _Grid:
    """The panels that each model has, and their cells."""

    kinds: list[Any]
    batches: list[Any]
    lengths: list[Any]

    @classmethod
    def of(cls, shown: pd.DataFrame) -> "_Grid":
        return cls(
            [kind for kind, _ in shown.sort_index().groupby(KIND, sort=False)],
            sorted(part.sequences.iloc[0] for part in best_covered(shown, ["sequences"], MOST_BATCHES)),
            sorted(tuple(part[LENGTHS].iloc[0]) for part in best_covered(shown, LENGTHS, MOST_LENGTHS)),
        )

    @property
    def across(self) -> int:
        return 2 if len(self.kinds) == 4 else min(len(self.kinds), 3)

    @property
    def cell_in(self) -> float:
        return (WIDTH_IN - 1.1) / self.across / len(self.batches)

    @property
    def size_pt(self) -> float:
        return min(max(SMALL_PT * self.cell_in / width_in("(8.88kJ)"), LEAST_PT), SMALL_PT)

    @property
    def height_in(self) -> float:
        return math.ceil(len(self.kinds) / self.across) * (0.62 + (0.04 + self.size_pt / 28) * len(self.lengths))


def plot_winners(table: pd.DataFrame, small_print: Iterable[str] = ()) -> Figure:
    models = best_covered(table, MODEL, MOST_MODELS)
    models = models[: max(int((PAGE_IN - 0.9) // _Grid.of(pd.concat(models)).height_in), 1)]
    shown = pd.concat(models)
    grid = _Grid.of(shown)
    kinds, batches, lengths, across, size_pt = grid.kinds, grid.batches, grid.lengths, grid.across, grid.size_pt
    firsts = (
        shown.system[shown.outcome.isin(LEADING)]
        .value_counts()
        .sort_index()
        .sort_values(ascending=False, kind="stable")
    )
    colours = system_colours([*firsts.index, *sorted(set(shown.system))])
    codes = _codes(list(firsts.index), grid.cell_in - 0.01, size_pt)
    figure = new_figure(0.45 + len(models) * grid.height_in)
    axes = panel_grid(figure, len(kinds), across, len(models))
    for own_axes, model in zip(axes, models, strict=True):
        for index, (ax, kind) in enumerate(zip(own_axes, kinds, strict=True)):
            own = model[(model[KIND] == list(kind)).all(axis=1)]
            _frame(ax, model, list(map(str, kind)), batches, lengths, index % across == 0)
            for (batch, *length), cell in own.groupby(["sequences", *LENGTHS]):
                if batch in batches and tuple(length) in lengths:
                    _cell(ax, cell, batches.index(batch), lengths.index(tuple(length)), colours, codes, size_pt)
            if own.empty:
                ax.text(0.5, 0.5, "no data", transform=ax.transAxes, ha="center", va="center", color="grey")
    axes[-1][max(len(kinds) - across, 0) // across * across].set_xlabel("Batch size")
    axes[0][0].set_ylabel("Input + output tokens" if len(lengths) > 3 else "Input + output\ntokens")
    add_small_print(figure, small_print)
    add_legend(figure, _keys(shown, colours, codes))
    return figure


def _codes(names: list[str], room_in: float, size_pt: float) -> dict[str, str]:
    """Number the names that do not fit into a cell."""
    long = sorted(name for name in names if width_in(name, size_pt) > room_in)
    return {name: f"#{long.index(name) + 1}" if name in long else name for name in names}


def _frame(ax: Axes, model: pd.DataFrame, kind: list[str], batches: list[Any], lengths: list[Any], first: bool) -> None:
    question, scope, basis = kind
    name = model_name(model)
    heading = (
        name if len(name) <= LONGEST_HEADING else f"{name[: LONGEST_HEADING // 2]}…{name[-LONGEST_HEADING // 2 :]}"
    )
    about = f"{question.capitalize()}, {UNITS[question]}\n" + shorten(f"{basis}; {scope}".rstrip("; "), 36)
    ax.set_title(about, fontsize=SMALL_PT, pad=2)
    ax.set_xticks([n + 0.5 for n in range(len(batches))], [number(size) for size in batches])
    names = [f"{show(prompt)} + {show(output)}" if first else "" for prompt, output in lengths]
    ax.set_yticks([n + 0.5 for n in range(len(lengths))], names)
    ax.set(xlim=(0, len(batches)), ylim=(0, len(lengths)), facecolor="#F6F6F6")
    ax.vlines(range(len(batches)), 0, len(lengths), color="white", linewidth=1)
    ax.hlines(range(len(lengths)), 0, len(batches), color="white", linewidth=1)
    ax.tick_params(length=0, pad=2)
    ax.spines[:].set_visible(False)
    if first:
        place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "va": "bottom"}
        ax.annotate(heading, (0, 1), (0, 21), weight="bold", fontsize=7.5, **place).set_in_layout(False)
        ax.set_title(" \n \n ", loc="right", fontsize=7.5, pad=2)


def _cell(
    ax: Axes, cell: pd.DataFrame, x: int, y: int, colours: dict[str, Any], codes: dict[str, str], size_pt: float
) -> None:
    leading = cell[cell.outcome.isin(LEADING)]
    alone = (leading.outcome == UNCONTESTED).any()
    for index, (system, basis) in enumerate(zip(leading.system, leading.basis, strict=True)):
        style: dict[str, Any] = {
            "facecolor": paler(tint(colours[system]), 0.75 * alone),
            "hatch": HATCHES.get(basis),
        }
        corner, height = (x, y + 1 - (index + 1) / len(leading)), 1 / len(leading)
        ax.add_artist(Rectangle(corner, 1, height, edgecolor=(1, 1, 1, 0.55), lw=0, in_layout=False, **style))
    names = [codes[system] for system in leading.system]
    if len(names) == 1:
        value = number(leading.value.iloc[0], unit="J" * bool(leading.question.iloc[0] == CHEAPEST)).replace(" ", "")
        text = f"{names[0]}\n({value})" if alone else f"{names[0]}\n{value}"
    else:
        text = "\n".join(names) if len(names) <= 2 else f"{len(names)} tie"
    stopped = cell[cell.outcome.isin(list(STOPPED))]
    slant = "italic" if alone else "normal"
    ax.text(
        x + 0.5, y + 0.5, text, ha="center", va="center", size=size_pt, style=slant, linespacing=1.1, in_layout=False
    )
    for index, (system, outcome) in enumerate(zip(stopped.system, stopped.outcome, strict=True)):
        place = (x + 0.93, y + 0.85 - 0.7 * index / max(len(stopped) - 1, 3))
        ax.plot(*place, "s", color="white", markersize=4, markeredgewidth=0)
        ax.plot(*place, STOPPED[outcome], color=colours[system], markersize=2.8, markeredgewidth=0.9)


def _keys(shown: pd.DataFrame, colours: dict[str, Any], codes: dict[str, str]) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for name in sorted(set(shown.system)):
        label = (
            f"{name} (first nowhere)" if name not in codes else name if codes[name] == name else f"{codes[name]} {name}"
        )
        keys[label] = Patch(facecolor=tint(colours[name]))
    if (shown.outcome == UNCONTESTED).any():
        keys["pale, (value): uncontested"] = Patch(facecolor="#E8E8E8")
    if (shown.outcome == TIE).any():
        keys["split cell: a tie"] = Line2D([], [], marker="s", linestyle="", markersize=8, **HALVES)
    for outcome in (outcome for outcome in STOPPED if (shown.outcome == outcome).any()):
        keys[outcome] = Line2D([], [], marker=STOPPED[outcome], color=INK, linestyle="", markersize=4)
    return keys
