"""Logs whose clock was set back while they were written."""

from dataclasses import replace

import numpy as np

from wattathlon.errors import about
from wattathlon.readers.clock import CLOCK_CHANGE_S
from wattathlon.readers.recording import Integers, Recording, Samples, show_time

LEAST_RUN = 4


def steadied(recording: Recording) -> Recording:
    """Move the samples before each step onto the clock as it was set. Sorting would shuffle two stretches into one."""
    samples, warnings, start_ns = dict(recording.samples), [], recording.start_ns
    for meter in [*recording.meters, *recording.conditions]:
        own = samples[meter.name]
        steps = _steps(own)
        if not steps:
            continue
        time_ns = own.time_ns.copy()
        for after, by_ns in steps.items():
            time_ns[:after] -= by_ns
        samples[meter.name] = replace(own, time_ns=time_ns)
        start_ns = start_ns if recording.attempts else min(start_ns, int(time_ns[0]))
        after, by_ns = next(iter(steps.items()))
        warnings.append(
            f"the log's clock stepped back {len(steps)} time(s), first by {about(by_ns / 1e9, 3)} s to "
            f"{show_time(own.time_ns[after])}. Earlier samples were moved back by as much"
        )
    return replace(recording, samples=samples, start_ns=start_ns, warnings=[*recording.warnings, *warnings[:1]])


def _steps(samples: Samples) -> dict[int, int]:
    """Return each step's size, by the first sample after it."""
    gaps_ns = np.diff(samples.time_ns)
    back = np.flatnonzero(gaps_ns < 0) + 1
    if samples.since_ns is not None or not back.size or back.size > gaps_ns.size / LEAST_RUN:
        return {}
    usual_ns = int(np.median(gaps_ns))
    bounds = [0, *back.tolist(), samples.time_ns.size]
    return {
        after: usual_ns - int(gaps_ns[after - 1])
        for first, after, end in zip(bounds, bounds[1:], bounds[2:], strict=False)
        if _is_step(samples[first:after], samples[after:end], usual_ns)
    }


def _is_step(before: Samples, after: Samples, usual_ns: int) -> bool:
    """Rows that came late fill a hole, and exports that overlap repeat their rows. A step covers a stretch twice."""
    from_ns, to_ns = after.time_ns[0], before.time_ns[-1]
    if min(before.time_ns.size, after.time_ns.size) < LEAST_RUN or to_ns - from_ns > CLOCK_CHANGE_S * 10**9:
        return False
    if before.time_ns[0] >= from_ns - usual_ns or after.time_ns[-1] <= to_ns + usual_ns:
        return False
    early, late = before[before.time_ns >= from_ns], after[after.time_ns <= to_ns]
    if np.array_equal(early.time_ns, late.time_ns) and np.array_equal(early.reading, late.reading, equal_nan=True):
        return False
    stretches_ns = (before.time_ns[-early.time_ns.size - 1 :], after.time_ns[: late.time_ns.size + 1])
    return all(_is_regular(time_ns, usual_ns) for time_ns in stretches_ns)


def _is_regular(time_ns: Integers, usual_ns: int) -> bool:
    return bool(np.diff(time_ns).max() < 1.5 * usual_ns)
