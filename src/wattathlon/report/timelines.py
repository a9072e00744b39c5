"""A timeline's table, as the page's script draws it."""

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd

from wattathlon.analysis.bases import weakest_known
from wattathlon.attribution.track import OTHER
from wattathlon.attribution.tree import MISSING
from wattathlon.report.wording import NO_DATA

WATT_DIGITS = 4


def timeline_of(frame: pd.DataFrame) -> dict[str, Any]:
    """Every subsystem has the same bins."""
    panels = list(frame.groupby("subsystem", sort=False))
    bins = panels[0][1]
    places = 2 - math.floor(math.log10((bins.end_s - bins.start_s).min()))
    phases = bins.phase.where(bins.phase != OTHER, "").mask(bins.waiting.astype(bool), bins.phase + " (not the job's)")
    return {
        "edges": [round(edge, places) for edge in [*bins.start_s, bins.end_s.iloc[-1]]],
        "phases": _stretches(phases),
        "overlays": _stretches(bins.overlay),
        "panels": [
            {
                "subsystem": subsystem,
                "basis": weakest_known(own.basis).replace(MISSING, NO_DATA),
                "mean": _watts(own.power_w),
                "least": _watts(own.get("least_w", own.power_w)),
                "peak": _watts(own.get("peak_w", own.power_w)),
            }
            for subsystem, own in panels
        ],
    }


def _stretches(names: pd.Series) -> list[tuple[str, int, int]]:
    """Give each named stretch its first bin, and the one after its last."""
    listed = names.tolist()
    starts = [index for index, name in enumerate(listed) if not index or name != listed[index - 1]]
    return [(listed[a], a, b) for a, b in zip(starts, [*starts[1:], len(listed)], strict=True) if listed[a]]


def _watts(values: Iterable[float]) -> list[float | None]:
    rounded = [float(f"{value:.{WATT_DIGITS}g}") for value in values]
    return [None if not math.isfinite(one) else int(one) if one.is_integer() else one for one in rounded]
