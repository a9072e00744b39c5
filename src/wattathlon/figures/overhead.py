"""Each subsystem's share of the energy, and how much of it lies outside the accelerator."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from wattathlon.figures.bars import BESIDE_COLUMNS_IN, by_phase, column, fill, legend, note, panels, stack
from wattathlon.figures.theme import error_bar, percent, subsystem_colour


def plot_overhead(table: pd.DataFrame) -> Figure:
    table = by_phase(table)
    figure, placed = panels(table, "Share of the energy (%)", names_in=BESIDE_COLUMNS_IN)
    styles: dict[str, dict[str, Any]] = {}
    for ax, rows in placed:
        ends = [0.0, 1.0]
        for position, parts in enumerate(rows):
            outside, uncertainty = parts[["outside_share", "outside_share_uncertainty"]].iloc[0]
            if pd.isna(outside):
                lacking = parts.subsystem[parts.lacking.astype(bool)]
                note(ax, f"no data for {', '.join(lacking)}" if len(lacking) else "no data", 0, position)
                continue
            known = parts.dropna(subset="share").sort_values("is_accelerator", ascending=False, kind="stable")
            own = {
                f"{name}, {basis}": fill(subsystem_colour(name), basis)
                for name, basis in zip(known.subsystem, known.basis, strict=True)
            }
            ends += stack(ax, position, zip(known.share, own.values(), strict=True))
            ends.append(error_bar(ax, 1 - outside, uncertainty, position))
            styles |= own
        ax.set_xlim(min(ends), min(max(ends), 2))
        ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        column(ax, "Outside", [_written(parts, "outside_share") for parts in rows])
        column(ax, "On top", [_written(parts, "overhead") for parts in rows], 62)
    legend(figure, styles)
    return figure


def _written(parts: pd.DataFrame, name: str) -> str:
    value, uncertainty = parts[[name, f"{name}_uncertainty"]].iloc[0]
    return percent(value, uncertainty) if pd.notna(value) else ""
