"""Mean power by phase: as a share of the rating where that is known, and otherwise in watts."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from wattathlon.figures.bars import BESIDE_COLUMNS_IN, by_phase, column, fill, note, panels
from wattathlon.figures.theme import INK, error_bar, percent, phase_colours, watts


def plot_phase_power(table: pd.DataFrame) -> Figure:
    table = by_phase(table).assign(rated=table.rated_w.notna())
    figure, placed = panels(table, "Mean power (W)", ["rated"], BESIDE_COLUMNS_IN)
    colours = phase_colours(table.phase)
    for ax, parts in placed:
        rows = pd.concat(parts)
        rated = bool(rows.rated.all())
        name, ends = "share_of_rating" if rated else "power_w", [1.0 if rated else 1e-3]
        for position, row in enumerate(rows.to_dict("records")):
            if pd.isna(row[name]):
                note(ax, "no data", 0, position)
                continue
            ax.barh(position, row[name], 0.7, **fill(colours[row["phase"]], row["basis"]))
            ends.append(error_bar(ax, row[name], row[f"{name}_uncertainty"], position))
        ax.set_xlim(0, 1.04 * max(ends))
        ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0) if rated else watts)
        column(ax, "Power", [watts(value) if pd.notna(value) else "" for value in rows.power_w])
        if rated:
            ax.set_xlabel("Mean power, as a share of the rating (%)")
            ax.axvline(1, color=INK, linewidth=0.6, linestyle=":")
            shares = zip(rows.share_of_rating, rows.share_of_rating_uncertainty, strict=True)
            column(ax, "Share", [percent(*pair) if pd.notna(pair[0]) else "" for pair in shares], 48)
    return figure
