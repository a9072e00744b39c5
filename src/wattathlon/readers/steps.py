"""From one sample to the next, a stretch at a time, so that checking a long meter takes little memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattathlon.readers.recording import Floats, Integers, Samples

STRETCH = 1 << 16


def stretches_of(values: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield where each stretch starts, and its values. Each begins with the last of the one before."""
    return ((start, values[start : start + STRETCH + 1]) for start in range(0, values.size - 1, STRETCH))


def goes_back(time_ns: Integers) -> Integers:
    """Return the samples that are earlier than the one before."""
    found = (start + 1 + np.flatnonzero(part[1:] < part[:-1]) for start, part in stretches_of(time_ns))
    return np.concatenate([np.empty(0, np.int64), *found])


def are_evenly_spread(samples: Samples) -> bool:
    """Tell whether the times rise, and no step is under half the mean step between the samples that have a value."""
    valued = sum(np.count_nonzero(np.isfinite(part[1:])) for _, part in stretches_of(samples.reading)) - 1
    least_ns = min((np.diff(part).min() for _, part in stretches_of(samples.time_ns)), default=0)
    return bool(least_ns > 0 and 2.0 * least_ns * valued > samples.time_ns[-1] - samples.time_ns[0])


def steps_of(samples: Samples) -> Iterator[tuple[Integers, Floats]]:
    """Yield the steps in time and in value between the samples that have a value, in order of time."""
    order = np.argsort(samples.time_ns, kind="stable") if goes_back(samples.time_ns).size else None
    last = samples[:0]
    for start in range(0, samples.time_ns.size, STRETCH):
        part = samples[slice(start, start + STRETCH) if order is None else order[start : start + STRETCH]]
        valued = np.isfinite(part.reading)
        part = part if valued.all() else part[valued]
        part = Samples(np.append(last.time_ns, part.time_ns), np.append(last.reading, part.reading))
        yield np.diff(part.time_ns), np.diff(part.reading)
        last = part[-1:]
