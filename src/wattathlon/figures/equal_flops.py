"""Each device against each other at equal peak FLOP/s."""

import numpy as np
import pandas as pd
from matplotlib.artist import setp
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wattathlon.figures.lettering import LINE_IN, SMALL_PT, abridged, line_count, width_in, wrap
from wattathlon.figures.projected_style import PEAKS, per_device, with_small_print
from wattathlon.figures.theme import INK, number

METRICS = {
    "power_ratio": "Power at equal FLOP/s, row over column: below 1, the row draws less",
    "area_ratio": "Die area at equal FLOP/s, row over column: below 1, the row needs less",
    "bandwidth_per_capacity_ratio": "Memory bandwidth per byte held, row over column",
}
LONGEST_SLANTED_IN = 1.5


def plot_equal_flops(table: pd.DataFrame) -> Figure:
    devices = table.drop_duplicates("accelerator")
    names = columns = list(devices.system)
    slanted_in = max(map(width_in, names))
    if numbered := slanted_in > LONGEST_SLANTED_IN:
        columns = [f"#{place + 1}" for place in range(len(names))]
        names = [abridged(wrap(f"{name} {column}", 2.1), 2) for column, name in zip(columns, names, strict=True)]
    panel_in = 0.3 + len(names) * max(0.17, LINE_IN * max(map(line_count, names)))
    height_in = 0.5 + len(METRICS) * panel_in + (0 if numbered else slanted_in / 2)
    figure, body = with_small_print(height_in, _small_print(table), {})
    axes = body.subplots(len(METRICS), sharex=True)
    for ax, (metric, title) in zip(axes, METRICS.items(), strict=True):
        ax.set_title(f"projected. {title}")
        ax.set_yticks(range(len(names)), names)
        _matrix(ax, table, metric, len(devices))
    axes[-1].set_xticks(range(len(names)), columns)
    if not numbered:
        setp(axes[-1].get_xticklabels(), rotation=30, ha="right", rotation_mode="anchor")
    return figure


def _matrix(ax: Axes, table: pd.DataFrame, metric: str, count: int) -> None:
    ratios = table[metric].to_numpy(float).reshape(count, count)
    unlike = (metric == "power_ratio") & ~table.same_scope.to_numpy(bool).reshape(count, count)
    logs = np.where(unlike, np.nan, np.log(ratios))
    reach = max(np.nanmax(np.abs(logs), initial=0), np.log(2))
    ax.imshow(logs, cmap="cividis", vmin=-reach, vmax=reach, aspect="auto")
    for (row, column), ratio in np.ndenumerate(ratios):
        text = "?" if np.isnan(ratio) else f"({_brief(ratio)})" if unlike[row, column] else _brief(ratio)
        colour = "white" if logs[row, column] < 0.25 * reach else INK
        label = ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=min(SMALL_PT, 100 / count))
        label.set_in_layout(False)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def _brief(ratio: float) -> str:
    return number(ratio) if ratio >= 0.01 else f"{ratio:.1e}".replace("e-0", "e-")


def _small_print(table: pd.DataFrame) -> list[str]:
    devices = table.drop_duplicates("accelerator")
    rated = devices[~devices.lacks.str.contains("TDP")]
    scopes = "; ".join(f"{scope}: {', '.join(own.system)}" for scope, own in rated.groupby("scope"))
    conversions = ", ".join(dict.fromkeys(filter(None, devices.conversion)))
    sparse, unverified = (
        ", ".join(devices.system[devices[name].astype(bool)]) for name in ("sparse", "peak_unverified")
    )
    return [
        f"PROJECTED from datasheets, not measured: {PEAKS[table.peaks.iloc[0]]}.",
        f"Sparse: {sparse}." if sparse else "",
        f"Power scopes differ ({scopes}). A ratio in brackets sets one scope against another, and is no ranking."
        if rated.scope.nunique() > 1
        else "".join(f"Power scope: {scope}." for scope in rated.scope.unique()),
        f"Declared conversion to system power: {conversions}." if conversions else "",
        f"Unverified peak: {unverified}." if unverified else "",
        per_device(devices, "lacks", "? Unknown"),
    ]
