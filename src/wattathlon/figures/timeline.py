"""Power against time, with the phases shaded."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from wattathlon.attribution.study import PHASE_ORDER, in_order
from wattathlon.attribution.track import OTHER
from wattathlon.attribution.tree import MISSING, weakest
from wattathlon.figures.layout import add_legend
from wattathlon.figures.theme import INK, edged_line, new_figure, phase_colours, subsystem_colour

SHADE_ALPHA = 0.45
WAIT: dict[str, Any] = {"facecolor": "white", "edgecolor": "#B8B8B8", "hatch": "////", "linewidth": 0}
OVERLAY: dict[str, Any] = {"edgecolor": INK, "linewidth": 0.4}
MOST_PHASES_NAMED = 18
BAND = "lowest to highest power"
# One bin is thinner than a printed dot, and shows by its edge.
BAND_STYLE: dict[str, Any] = {"alpha": 0.35, "linewidth": 0.4}
NARROWEST_BAND = 0.01


def plot_timeline(table: pd.DataFrame) -> Figure:
    """Draw a panel for each subsystem, since an accelerator dwarfs the rest."""
    subsystems = list(table.subsystem.unique())
    figure = new_figure(
        0.6 + max(0.7, min(1.3, 7.8 / len(subsystems))) * len(subsystems) + 0.5 * (len(subsystems) == 1)
    )
    axes = figure.subplots(len(subsystems), sharex=True, squeeze=False)[:, 0]
    bins = table[table.subsystem == subsystems[0]]
    waits = set(bins.phase[bins.waiting.astype(bool)])
    phases = [name for name in in_order(bins.phase, PHASE_ORDER) if name != OTHER]
    overlays = [name for name in bins.overlay.unique() if name]
    colours = phase_colours([*phases, *overlays])
    shades = {n: WAIT if n in waits else {"facecolor": colours[n], "alpha": SHADE_ALPHA, "lw": 0} for n in phases}
    strips = {name: {"facecolor": colours[name], **OVERLAY} for name in overlays}
    _shade(axes[0], bins, "overlay", strips, (0.92, 0.08))
    for ax, subsystem in zip(axes, subsystems, strict=True):
        has_strip = bool(overlays) and ax is axes[0]
        _shade(ax, bins, "phase", shades, (0, 0.9 if has_strip else 1))
        own = table[table.subsystem == subsystem]
        basis = weakest(own.basis[own.basis != MISSING]) if own.power_w.notna().any() else "no data"
        if own.power_w.notna().any():
            _power(ax, own, subsystem_colour(subsystem), basis, 1.2 if has_strip else 1.08)
        else:
            ax.set_yticks([])
        ax.set(title=f"{subsystem}, {basis}", xlabel=None, ylabel="Power (W)", xlim=(0, bins.end_s.max()))
    axes[-1].set_xlabel("Time (s)")
    named = [
        *((f"{name} (overlay)", style) for name, style in strips.items()),
        *((f"{name} (not the job's)" if name in waits else name, style) for name, style in shades.items()),
    ][:MOST_PHASES_NAMED]
    keys: dict[str, Any] = {name: Patch(**style) for name, style in named}
    if bands := [one for ax in axes for one in ax.collections if one.get_gid() == BAND]:
        keys[BAND] = bands[0]
    add_legend(figure, keys)
    return figure


def _power(ax: Axes, bins: pd.DataFrame, colour: Any, basis: str, room: float) -> None:
    """Draw each bin's mean, and behind it the band that keeps a peak shorter than a bin in sight."""
    least_w, peak_w = (bins.get(name, bins.power_w).fillna(bins.power_w) for name in ("least_w", "peak_w"))
    if (peak_w - least_w).max() > NARROWEST_BAND * peak_w.max():
        low_w, high_w = (np.repeat(own.to_numpy(), 2) for own in (least_w, peak_w))
        ax.fill_between(_both_ends_s(bins), low_w, high_w, color=colour, gid=BAND, zorder=1.5, **BAND_STYLE)
    style = edged_line(colour, basis)
    sns.lineplot(_steps(bins), x="time_s", y="power_w", units="piece", estimator=None, sort=False, ax=ax, **style)
    ax.set_ylim(min(0, 1.08 * least_w.min()), max(room * peak_w.max(), 1e-3))


def _shade(ax: Axes, bins: pd.DataFrame, column: str, styles: dict[str, Any], height: tuple[float, float]) -> None:
    stretches = bins.groupby((bins[column] != bins[column].shift()).cumsum()).agg(
        label=(column, "first"), start_s=("start_s", "min"), end_s=("end_s", "max")
    )
    for name, style in styles.items():
        own = stretches[stretches.label == name]
        spans = list(zip(own.start_s, own.end_s - own.start_s, strict=True))
        ax.broken_barh(spans, height, transform=ax.get_xaxis_transform(), **style)


def _both_ends_s(bins: pd.DataFrame) -> np.ndarray:
    return np.column_stack([bins.start_s, bins.end_s]).ravel()


def _steps(bins: pd.DataFrame) -> pd.DataFrame:
    """Give each bin both its ends. Seaborn would join across a gap, so each piece between gaps is numbered."""
    time_s, power_w = _both_ends_s(bins), np.repeat(bins.power_w.to_numpy(), 2)
    return pd.DataFrame({"time_s": time_s, "power_w": power_w, "piece": np.isnan(power_w).cumsum()}).dropna()
