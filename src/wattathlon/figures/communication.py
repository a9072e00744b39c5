"""Bandwidth, and energy above idle per byte, against the size of a message."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import CARETDOWNBASE

from wattathlon.analysis.communication import ABOVE, BELOW, ZERO
from wattathlon.attribution.tree import MISSING
from wattathlon.figures.curves import log_axis, marks
from wattathlon.figures.layout import add_legend, panel_grid
from wattathlon.figures.systems import Styles, series_looks
from wattathlon.figures.theme import (
    INK,
    joules_within,
    label,
    new_figure,
    panel_title,
    why_missing,
)
from wattathlon.record.format import COMPLETE

BOUND: dict[str, Any] = {"marker": CARETDOWNBASE, "markersize": 6, "linestyle": ""}


def plot_communication(table: pd.DataFrame) -> Figure:
    """Draw the bandwidth, then the energy in a panel for each boundary and basis."""
    ranks = [f"{count:g} ranks" if count > 1 else "" for count in table.ranks]
    table = table.assign(series=[label(*parts) for parts in zip(table.system, table.operation, ranks, strict=True)])
    series = {str(name): own for name, own in table.groupby("series", sort=False)}
    styles = series_looks(table.system, table.series)
    clocks = list(table.groupby("time_basis", sort=False))
    kinds = list(table[table.basis != MISSING].groupby(["scope", "basis"], sort=False))
    entries = {_described(name, own): {"linewidth": 1, **styles[name]} for name, own in series.items()}
    if (table.verdict == ZERO).any():
        entries[f"Upper end of a value that {ZERO}"] = {"color": INK, **BOUND}
    if (table.fit_verdict == ABOVE).any():
        entries["Fit: energy per byte + energy per message / bytes"] = {"color": INK, "linestyle": ":", "linewidth": 1}
    panels = len(clocks) + len(kinds)
    figure = new_figure(0.25 + 2.4 * ((panels + 1) // 2))
    (axes,) = panel_grid(figure, panels, min(panels, 2))
    for ax, (clock, own) in zip(axes, clocks, strict=False):
        _against_size(ax, own, "bus_bytes_per_s", str(clock), styles, "B/s")
        ax.set(title=panel_title("transfer", clock), ylabel="Bus bandwidth, log scale")
    for ax, ((scope, basis), own) in zip(axes[len(clocks) :], kinds, strict=False):
        _energy(ax, own, str(basis), styles)
        ax.set(title=panel_title("above idle", basis, scope), ylabel="Energy per byte, log scale")
    for ax in axes:
        _size_axis(ax, sorted(table.message_bytes.unique()))
    add_legend(figure, {name: Line2D([], [], **{"markersize": 4, **style}) for name, style in entries.items()})
    return figure


def _described(name: str, own: pd.DataFrame) -> str:
    """Give a path's fit, and the sizes that have no value."""
    remarks = []
    for _, row in own[own.fit_verdict != ""].drop_duplicates(["scope", "basis"]).iterrows():
        slope = f"fit {joules_within(row.fit_j_per_byte, row.fit_j_per_byte_uncertainty)} per byte"
        remarks.append(slope if row.fit_verdict == ABOVE else f"{slope}, {row.fit_verdict}")
    lacking = own[(own.status != COMPLETE) | own.j_per_byte.isna() | (own.verdict == BELOW)]
    reasons = [BELOW if row.verdict == BELOW else why_missing(str(row.status)) for row in lacking.itertuples()]
    for reason, sizes in lacking.message_bytes.groupby(pd.Series(reasons, lacking.index, dtype=object)):
        remarks.append(str(reason) if len(sizes) == len(own) else f"{reason} at {', '.join(map(_size, sizes))}")
    return ": ".join(filter(None, [name, "; ".join(remarks)]))


def _energy(ax: Axes, table: pd.DataFrame, basis: str, styles: Styles) -> None:
    tops = (table.j_per_byte + table.j_per_byte_uncertainty).where(table.verdict == ZERO)
    resolved = table.assign(j_per_byte=table.j_per_byte.where(table.verdict == ABOVE))
    _against_size(ax, resolved, "j_per_byte", basis, styles, "J", tops)
    for name, own in table.groupby("series", sort=False):
        colour, first = styles[str(name)]["color"], own.iloc[0]
        ax.plot(own.message_bytes, tops[own.index], color=colour, **BOUND)
        if first.fit_verdict == ABOVE:
            sizes = np.geomspace(own.message_bytes.min(), own.message_bytes.max(), 50)
            fitted = first.fit_j_per_byte + first.fit_message_j / (sizes * first.moved_bytes / first.message_bytes)
            ax.plot(sizes, np.where(fitted > 0, fitted, np.nan), color=colour, linestyle=":", linewidth=1)


def _against_size(
    ax: Axes, table: pd.DataFrame, name: str, basis: str, styles: Styles, unit: str, also: pd.Series | None = None
) -> None:
    values = pd.concat([table[name], also]).pipe(lambda own: own[own > 0])
    least, most = (values.min() / 3, values.max() * 3) if len(values) else (1, 10)
    ax.set(yscale="log", ylim=(least, most))
    log_axis(ax.yaxis, least, most, unit)
    if values.empty:
        ax.set_yticks([])
    for series, own in table.groupby("series", sort=False):
        style, value, width = styles[str(series)], own[name], own[f"{name}_uncertainty"]
        ax.vlines(own.message_bytes, (value - width).clip(lower=least), value + width, style["color"], linewidth=0.8)
        ax.plot(own.message_bytes, value, **marks(style, basis))


def _size_axis(ax: Axes, sizes: list[float]) -> None:
    ax.set(xscale="log", xlabel="Message size (log scale)", xlim=(sizes[0] / 2, sizes[-1] * 2))
    ticks = sizes[:: 1 + len(sizes) // 6]
    ax.set_xticks(ticks, [_size(size) for size in ticks])
    ax.minorticks_off()


def _size(size_bytes: float) -> str:
    power = min(int(np.log2(size_bytes) // 10), 4)
    return f"{size_bytes / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"
