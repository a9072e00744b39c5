"""Power that is drawn anyway, and what the work adds to it."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from wattathlon.figures.bars import BESIDE_COLUMNS_IN, by_phase, column, fill, legend, note, panels, stack
from wattathlon.figures.systems import paler
from wattathlon.figures.theme import error_bar, joules_within, percent, subsystem_colour, watts


def plot_above_idle(table: pd.DataFrame) -> Figure:
    """Draw mean power, so that a short phase can be seen beside a long one, and write the energy."""
    figure, placed = panels(
        by_phase(table), "Mean power (W): idle, then dynamic with its interval", names_in=BESIDE_COLUMNS_IN
    )
    styles: dict[str, dict[str, Any]] = {}
    for ax, rows in placed:
        ends_w, totals = [0.0], [row[row.subsystem == ""].iloc[0] for row in rows]
        for position, (row, total) in enumerate(zip(rows, totals, strict=True)):
            parts = row[row.subsystem != ""]
            known = parts.dropna(subset="dynamic_w").to_dict("records")
            bars = dict(_bar(part, kind) for kind in ("idle", "dynamic") for part in known)
            left_w, right_w = stack(ax, position, bars.values())
            styles |= {name: style for name, (_, style) in bars.items()}
            if lacking := ", ".join(parts.subsystem[parts.dynamic_w.isna()]):
                note(ax, f"no data for {lacking}" if known else "no data", right_w, position)
                right_w *= 1.4
            else:
                top_w = error_bar(ax, total.idle_w + total.dynamic_w, total.dynamic_w_uncertainty, position)
                # A sliver of a phase has a vast interval, which must not squeeze the other bars.
                right_w = min(max(right_w, top_w), 1.5 * right_w)
            ends_w += [left_w, right_w]
        ax.set_xlim(1.05 * min(ends_w), 1.02 * max(ends_w) or 1)
        ax.locator_params(axis="x", nbins=5)
        ax.xaxis.set_major_formatter(watts)
        column(ax, "Dynamic", [_dynamic(total) for total in totals])
        shares = [(total.dynamic_share, total.dynamic_share_uncertainty) for total in totals]
        column(ax, "Its share", [percent(*pair) if pd.notna(pair[0]) else "" for pair in shares], 76)
    legend(figure, dict(sorted(styles.items(), key=lambda item: item[0].partition(": ")[0])))
    return figure


def _bar(part: dict[Any, Any], kind: str) -> tuple[str, tuple[float, dict[str, Any]]]:
    colour = subsystem_colour(part["subsystem"])
    shade, basis = (paler(colour, 0.7), part["idle_basis"]) if kind == "idle" else (colour, part["basis"])
    return f"{part['subsystem']}: {kind}, {basis}", (part[f"{kind}_w"], fill(shade, basis))


def _dynamic(total: pd.Series) -> str:
    return joules_within(total.dynamic_j, total.dynamic_j_uncertainty) if pd.notna(total.dynamic_j) else ""
