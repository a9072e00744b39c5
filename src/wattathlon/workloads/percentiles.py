"""Percentiles of latencies, by one rule for every workload."""

from __future__ import annotations

import math
from typing import Iterable


def percentile(values: Iterable[float], rank: float) -> float | None:
    """Interpolate between the two nearest values, as NumPy does. None if there are none."""
    ordered = sorted(values)
    if not ordered:
        return None
    place = (len(ordered) - 1) * rank / 100
    below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
    return below + (above - below) * (place - math.floor(place))
