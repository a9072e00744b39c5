"""Readings that each cover a window of time. Windows may nest, as an epoch's does around its steps'."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattathlon.dataset.series import Booleans, Indices, Quality, Series
from wattathlon.readers.recording import Floats, Integers, Samples

# Rounded times make one window begin just before the last has ended.
SLACK_SHARE = 0.1
ROUNDING_SHARE = 0.01


def series_of_windows(samples: Samples, energy_j: Floats) -> Series:
    """Give a sample at each edge. What a window has beyond those inside it is spread over the rest of its time."""
    assert samples.since_ns is not None
    order = np.lexsort((-samples.time_ns, samples.since_ns))
    start_ns, end_ns = samples.since_ns[order], samples.time_ns[order]
    reading, energy_j = samples.reading[order], energy_j[order]
    valued = np.isfinite(energy_j) & (end_ns > start_ns)
    parents, kept = _nest(start_ns, end_ns, valued)
    own_j, own_ns = energy_j.copy(), end_ns - start_ns
    inner = kept & (parents >= 0)
    np.subtract.at(own_j, parents[inner], energy_j[inner])
    np.subtract.at(own_ns, parents[inner], (end_ns - start_ns)[inner])
    own_j[own_j < -ROUNDING_SHARE * energy_j] = np.nan  # No window holds less than those inside it.

    edges_ns = np.unique(np.append(start_ns[kept], end_ns[kept]))
    first, last = np.searchsorted(edges_ns, start_ns), np.searchsorted(edges_ns, end_ns)
    power_w, at_edges = np.full((2, edges_ns.size), np.nan)
    for window in np.flatnonzero(kept):
        power_w[first[window] + 1 : last[window] + 1] = own_j[window] * 1e9 / max(own_ns[window], 1)
    ending = np.flatnonzero(kept)
    shown = ending[np.unique(last[ending], return_index=True)[1]]
    at_edges[last[shown]] = reading[shown]
    rest = np.setdiff1d(np.arange(order.size), shown)
    why = np.select([kept[rest], valued[rest]], [Quality.UNCHANGED, Quality.OVERLAP], Quality.NO_VALUE)
    columns: tuple[NDArray[Any], ...] = (
        np.append(edges_ns, end_ns[rest]),
        np.append(at_edges, reading[rest]),
        np.append(power_w, np.full(rest.size, np.nan)),
        np.append(np.where(np.isnan(power_w), Quality.AFTER_GAP, Quality.GOOD), why).astype(np.int8),
    )
    by_time = np.argsort(columns[0], kind="stable")
    return Series(*(column[by_time] for column in columns))


def _nest(start_ns: Integers, end_ns: Integers, valued: Booleans) -> tuple[Indices, Booleans]:
    """Return each window's parent, and whether it is kept. One that crosses another's end by a little is trimmed."""
    parents, kept = np.full(start_ns.size, -1), valued.copy()
    around: list[int] = []
    for window in np.flatnonzero(valued).tolist() if (start_ns[1:] < np.maximum.accumulate(end_ns)[:-1]).any() else []:
        slack_ns = SLACK_SHARE * (end_ns[window] - start_ns[window])
        while around and end_ns[around[-1]] <= start_ns[window] + slack_ns:
            start_ns[window] = max(start_ns[window], end_ns[around.pop()])
        if around and end_ns[window] - slack_ns <= end_ns[around[-1]]:
            end_ns[window] = min(end_ns[window], end_ns[around[-1]])
        if around and (end_ns[window] > end_ns[around[-1]] or _same(start_ns, end_ns, window, around[-1])):
            kept[window] = False
            continue
        parents[window] = around[-1] if around else -1
        around.append(window)
    return parents, kept


def _same(start_ns: Integers, end_ns: Integers, one: int, other: int) -> bool:
    return bool(start_ns[one] == start_ns[other] and end_ns[one] == end_ns[other])
