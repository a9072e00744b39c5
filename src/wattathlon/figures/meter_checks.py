"""A meter against a square wave, and against another meter."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from wattathlon.attribution.tree import MEASURED
from wattathlon.figures.layout import add_legend
from wattathlon.figures.theme import INK, new_figure, shorten

READING = "#0173B2"
FIT = "#D55E00"
SHADE = "#E6E6E6"


def plot_meter_wave(table: pd.DataFrame) -> Figure:
    meters = table.groupby("meter", sort=False)
    figure = new_figure(0.5 + max(1.0, min(1.5, 8 / len(meters))) * len(meters))
    for ax, (meter, own) in zip(figure.subplots(len(meters), squeeze=False)[:, 0], meters, strict=True):
        high, readings, basis = own[own.kind == "high"], own[own.kind == "reading"], own.basis.iloc[0]
        spans = list(zip(high.time_s, high.end_s - high.time_s, strict=True))
        ax.broken_barh(spans, (0, 1), transform=ax.get_xaxis_transform(), color=SHADE, lw=0, label="load on")
        if readings.empty:
            ax.text(0.5, 0.5, "no fit: see the caption", ha="center", transform=ax.transAxes)
            ax.set_yticks([])
        else:
            ax.plot(readings.time_s, readings.fitted_w, color=FIT, linestyle=(0, (4, 1.5)), lw=0.8, label="fit")
            ax.plot(readings.time_s, readings.power_w, "o", ms=2.5, label="new reading", **_marker(basis))
            ax.set_ylim(bottom=0)
        ax.set(title=shorten(f"{meter}, {basis}: {own.finding.iloc[0]}", 110), ylabel="Power (W)")
        ax.margins(x=0.01)
    ax.set_xlabel("Time (s)")
    add_legend(figure, {str(key.get_label()): key for one in figure.axes for key in one.get_legend_handles_labels()[0]})
    return figure


def plot_meter_pair(table: pd.DataFrame) -> Figure:
    """Draw the ratio beside the readings, since a difference of a few percent is hard to see on a diagonal."""
    pairs = table.groupby(["meter", "reference"], sort=False)
    figure = new_figure(0.5 + 2.4 * len(pairs))
    for (left, right), (_, own) in zip(figure.subplots(len(pairs), 2, squeeze=False), pairs, strict=True):
        first, own = own.iloc[0], own[own.reference_w > 0]
        meter, reference = shorten(first.meter, 30), first.reference
        along_w = np.linspace(own.reference_w.min(), own.reference_w.max(), 50)
        has_line = pd.notna(first.gain)
        line_w = first.gain * along_w + first.offset_w if has_line else first.ratio * along_w
        line = f"gain {first.gain:.3f}, offset {first.offset_w:,.1f} W" if has_line else f"ratio {first.ratio:.3f}"
        most_w = 1.05 * max(own.reference_w.max(), own.meter_w.max())
        left.plot([0, most_w], [0, most_w], color=INK, lw=0.6, label="equal")
        left.plot(own.reference_w, own.meter_w, "o", ms=2.5, **_marker(first.basis))
        left.plot(along_w, line_w, color=FIT, linestyle=(0, (4, 1.5)), lw=1, label=line)
        left.set(xlim=(0, most_w), ylim=(0, most_w), ylabel=f"{meter} (W)")
        left.set_title(first.finding if len(pairs) > 1 else "Means over the same times")
        left.legend(loc="upper left")
        right.axhline(100, color=INK, lw=0.6)
        right.plot(own.reference_w, 100 * own.meter_w / own.reference_w, "o", ms=2.5, **_marker(first.basis))
        right.plot(along_w, 100 * line_w / along_w, color=FIT, linestyle=(0, (4, 1.5)), lw=1)
        right.set(xlim=(0, most_w), ylabel="Share of the reference (%)", title=f"Basis: {first.basis}")
        for ax in (left, right):
            ax.set_xlabel(f"{reference}, the reference (W)")
    return figure


def _marker(basis: str) -> dict[str, object]:
    return {"markeredgecolor": READING, "markerfacecolor": READING if basis == MEASURED else "none", "mew": 0.5}
