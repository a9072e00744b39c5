"""Telling from a log's times that its rows are several devices', where no column says so."""

import numpy as np

from wattathlon.readers.recording import Integers, Samples
from wattathlon.readers.steps import goes_back

MOST_DEVICES = 32
LEAST_BLOCK = 3


def count_turns(time_ns: Integers) -> int:
    """Devices are read one right after the other, so the times come in bursts of one size."""
    if time_ns.size < 4:
        return 1
    steps_ns = np.abs(np.diff(time_ns))
    for count in range(2, min(MOST_DEVICES, time_ns.size // 2) + 1):
        ticks = steps_ns[: (time_ns.size // count - 1) * count].reshape(-1, count)
        longest = np.ones(len(ticks), bool)
        for place in range(count - 1):
            longest &= ticks[:, -1] > 2 * ticks[:, place]
            if longest.mean() <= 0.9:
                break
        else:
            return count
    # With a row lost here and there, the pattern is out of step but most bursts still have that size.
    for between_ns in np.quantile(steps_ns, (0.75, 0.9, 0.98)):
        pauses = np.concatenate([[True], steps_ns > between_ns / 4, [True]])
        if pauses.mean() > 0.9:  # Most bursts are single rows.
            continue
        bursts = np.diff(np.flatnonzero(pauses))
        usual = int(np.median(bursts))
        if bursts.size > 3 and 1 < usual <= MOST_DEVICES and (bursts == usual).mean() > 0.6:
            return usual
    return 1


def in_whole_polls(time_ns: Integers, count: int) -> Integers:
    """Return the rows of bursts that have every device: a missing row would shift all later ones to the wrong one."""
    rows = np.arange(time_ns.size)
    if count == 1 or rows.size <= 2 * count:
        return rows
    steps_ns = np.abs(np.diff(time_ns))
    starts = np.flatnonzero(np.append(True, steps_ns > np.quantile(steps_ns, 1 - 0.5 / count) / 2))
    sizes = np.diff(np.append(starts, rows.size))
    return rows[np.repeat(sizes % count == 0, sizes)] if (sizes == count).mean() > 0.6 else rows


def second_block(samples: Samples) -> int | None:
    """Return where the time starts over with other readings, as where two logs were put together."""
    back = goes_back(samples.time_ns).tolist()
    if len(back) >= samples.time_ns.size / LEAST_BLOCK:
        return None
    bounds = [0, *back, samples.time_ns.size]
    for first, middle, end in zip(bounds, bounds[1:], bounds[2:], strict=False):
        one, other = samples[first:middle], samples[middle:end]
        shared_ns = min(one.time_ns[-1], other.time_ns[-1]) - max(one.time_ns[0], other.time_ns[0])
        longer_ns = max(np.ptp(one.time_ns), np.ptp(other.time_ns))
        if min(middle - first, end - middle) < LEAST_BLOCK or shared_ns < 0.7 * longer_ns:
            continue
        _, here, there = np.intersect1d(one.time_ns, other.time_ns, return_indices=True)
        copied = here.size > 0.5 * (end - middle) and np.array_equal(one.reading[here], other.reading[there], True)
        if not copied:
            return middle
    return None
