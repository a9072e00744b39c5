"""Power against time, with the phases shaded."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from wattathlon.attribution.study import PHASE_ORDER, SUBSYSTEM_ORDER, in_order
from wattathlon.attribution.track import OTHER
from wattathlon.attribution.tree import MISSING, weakest
from wattathlon.figures.theme import line_style, new_figure, phase_colours, shorten, subsystem_colour

SHADE_ALPHA = 0.55
MOST_PHASES_NAMED = 18


def plot_timeline(table: pd.DataFrame) -> Figure:
    """Draw a panel for each subsystem, since an accelerator dwarfs the rest."""
    subsystems = in_order(table.subsystem, SUBSYSTEM_ORDER)
    figure = new_figure(1.1 + 1.3 * len(subsystems))
    axes = figure.subplots(len(subsystems), sharex=True, squeeze=False)[:, 0]
    bins = table[table.subsystem == subsystems[0]]
    stretches = bins.groupby((bins.phase != bins.phase.shift()).cumsum()).agg(
        phase=("phase", "first"), start_s=("start_s", "min"), end_s=("end_s", "max")
    )
    colours = phase_colours(name for name in in_order(bins.phase, PHASE_ORDER) if name != OTHER)
    for ax, subsystem in zip(axes, subsystems, strict=True):
        for name, colour in colours.items():
            own = stretches[stretches.phase == name]
            spans = list(zip(own.start_s, own.end_s - own.start_s, strict=True))
            ax.broken_barh(spans, (0, 1), transform=ax.get_xaxis_transform(), color=colour, alpha=SHADE_ALPHA, lw=0)
        own = table[table.subsystem == subsystem]
        basis = weakest(own.basis[own.basis != MISSING]) if own.power_w.notna().any() else "no data"
        if own.power_w.notna().any():
            steps = _steps(own)
            style = {"color": subsystem_colour(subsystem), "linestyle": line_style(basis), "linewidth": 1}
            sns.lineplot(steps, x="time_s", y="power_w", units="piece", estimator=None, sort=False, ax=ax, **style)
            ax.set_ylim(min(0, 1.08 * own.power_w.min()), max(1.08 * own.power_w.max(), 1e-3))
        ax.set(title=f"{subsystem}, {basis}", xlabel=None, ylabel="Power (W)", xlim=(0, bins.end_s.max()))
    axes[-1].set_xlabel("Time (s)")
    named = list(colours)[:MOST_PHASES_NAMED]
    if named:
        patches = [Patch(facecolor=colours[name], alpha=SHADE_ALPHA) for name in named]
        figure.legend(patches, [shorten(name, 16) for name in named], loc="outside lower center", ncols=6)
    return figure


def _steps(bins: pd.DataFrame) -> pd.DataFrame:
    """Give each bin both its ends. Seaborn would join across a gap, so each piece between gaps is numbered."""
    time_s = np.column_stack([bins.start_s, bins.end_s]).ravel()
    power_w = np.repeat(bins.power_w.to_numpy(), 2)
    return pd.DataFrame({"time_s": time_s, "power_w": power_w, "piece": np.isnan(power_w).cumsum()}).dropna()
