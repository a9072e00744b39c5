"""Correlation with the accelerator against the lag."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wattathlon.figures.lettering import SMALL_PT
from wattathlon.figures.theme import INK, edged_line, face, new_figure, shorten, subsystem_colour

SERIES = {"levels": "levels", "differences": "first differences", "training": "within training"}


def plot_coupling(table: pd.DataFrame) -> Figure:
    subsystems = list(table.subsystem.unique())
    forms = [name for name in SERIES if name in set(table.series)]
    figure = new_figure(0.5 + max(1.25, min(1.55, 8.5 / len(subsystems))) * len(subsystems))
    axes = figure.subplots(len(subsystems), len(forms), sharey=True, squeeze=False)
    for own_axes, subsystem in zip(axes, subsystems, strict=True):
        own = table[table.subsystem == subsystem]
        own_axes[0].set_ylabel(f"{shorten(subsystem, 16)},\n{own.basis.iloc[0]}: r")
        for ax, form in zip(own_axes, forms, strict=True):
            _curve(ax, own[own.series == form], SERIES[form])
    axes[0, 0].set_ylim(-1.05 if (table.r < -0.4).any() else -0.5, 1.08)
    figure.supxlabel("Lag (s); positive where the subsystem follows the accelerator", fontsize=8)
    return figure


def _curve(ax: Axes, curve: pd.DataFrame, form: str) -> None:
    if curve.empty:
        ax.set(title=f"{form}: no r", xticks=[])
        return
    found = curve.iloc[0]
    colour = subsystem_colour(found.subsystem)
    ax.plot(curve.lag_s, curve.r, **edged_line(colour, found.basis))
    ax.plot(
        found.peak_lag_s, found.peak_r, "o", markersize=4, mfc=face(colour, found.basis), markeredgecolor=INK, mew=0.7
    )
    for line in (ax.axhline, ax.axvline):
        line(0, color="#B8B8B8", linewidth=0.5, zorder=0)
    chance = "" if found.remainder else ", p < 0.001" if found.p_value < 0.001 else f", p = {found.p_value:.2g}"
    peak = f"peak {found.peak_r:.2f} at {found.peak_lag_s:+.4g} s".replace("at +0 s", "at 0 s")
    peak += " or beyond" if found.peak_at_edge else ""
    ax.set_title(
        f"{form}, r(0) = {found.r_at_zero:z.2f}\n{found.verdict}{chance}\n{peak}".replace("-", "\N{MINUS SIGN}"),
        fontsize=SMALL_PT,
    )
    ax.locator_params(axis="x", nbins=5)
