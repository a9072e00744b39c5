"""The passes over all of a meter's samples, compiled. `totals.totals_of` and `survey.tally` are their references."""

import math
from collections.abc import Callable
from typing import TypeVar, cast

import numba
import numpy as np

from wattathlon.attribution import survey
from wattathlon.dataset.series import Booleans, Flags, Quality
from wattathlon.readers.recording import Floats, Integers

KNOWN_BELOW, USED_BELOW = int(Quality.FIRST), int(Quality.NO_VALUE)
SLOT_BITS = 15
SCRAMBLE = 0x2545F4914F6CDD1D
Function = TypeVar("Function", bound=Callable[..., object])


def _compiled(function: Function) -> Function:
    try:
        return cast(Function, numba.njit(function, nogil=True, error_model="numpy", cache=True))
    except RuntimeError:  # There is no folder that it may write its cache to.
        return cast(Function, numba.njit(function, nogil=True, error_model="numpy"))


def tally(values: Integers, chosen: Booleans, of_steps: bool) -> tuple[Integers, Integers]:
    """A meter has few distinct steps and readings as a rule, and a small hash table counts them with no copy."""
    keys, counts = np.zeros((2, 2**SLOT_BITS), np.int64)
    if not _fits(values, chosen, of_steps, keys, counts):
        return survey.tally(values, chosen, of_steps)
    keys, counts = keys[counts > 0], counts[counts > 0]
    return np.sort(keys), counts[np.argsort(keys)]


@_compiled
def _fits(values: Integers, chosen: Booleans, of_steps: bool, keys: Integers, counts: Integers) -> bool:
    room, last, begun = keys.size // 2, 0, not of_steps
    for index in range(values.size):
        if not chosen[index]:
            continue
        key, last = values[index] - last, values[index] if of_steps else 0
        if not begun:
            begun = True
            continue
        slot = (key * SCRAMBLE >> 64 - SLOT_BITS) & (keys.size - 1)
        while counts[slot] and keys[slot] != key:
            slot = (slot + 1) & (keys.size - 1)
        room -= counts[slot] == 0
        keys[slot], counts[slot] = key, counts[slot] + 1
        if not room:
            return False
    return True


@_compiled
def scan(
    time_ns: Integers,
    power_w: Floats,
    readings: Floats,
    quality: Flags,
    lead: int,
    stepped: bool,
    origin_ns: int,
    step_s: float,
    bridge_s: float,
    centre_w: float,
    keep_from: Integers,
    keep_to: Integers,
    places: Integers,
    counts: Integers,
    sums: Floats,
) -> tuple[int, int, float, float, float]:
    """Fill a row of `places`, `counts` and `sums` for each sample in a stretch to keep, and the next two fresh ones.

    The first `lead` samples belong to the piece before, and add nothing. Stretches count the used samples after
    those. Return the rows, and the powers' extent.
    """
    rows = stretch = owed = samples = covered_ns = changes = fresh = fresh_seen = valued = older_ns = old_ns = 0
    energy_j = bridged_s2 = centred_w = centred_w2 = off_line_w2 = sum_w = older_w = old_w = 0.0
    lowest_w, highest_w, last_step, latest = math.inf, -math.inf, -1.0, -1
    for index in range(time_ns.size):
        if quality[index] >= USED_BELOW:
            continue
        now_ns, now_w, before, latest = time_ns[index], power_w[index], latest, index
        step = np.floor((now_ns - origin_ns) / 1e9 / step_s + 0.5)
        is_fresh, last_step, last_off_w2 = step > last_step and math.isfinite(now_w), step, math.nan
        if is_fresh:
            if fresh_seen >= 2:
                later = (old_ns - older_ns) / (now_ns - older_ns)
                last_off_w2 = (old_w - (1 - later) * older_w - later * now_w) ** 2 / (1 + later**2 + (1 - later) ** 2)
            older_ns, older_w, old_ns, old_w, fresh_seen = old_ns, old_w, now_ns, now_w, fresh_seen + 1
        if index < lead:
            continue
        changes += before >= 0 and readings[index] != readings[before]
        if before >= 0 and quality[index] < KNOWN_BELOW:
            length_ns = now_ns - time_ns[before]
            length_s = length_ns / 1e9
            covered_ns += length_ns
            energy_j += length_s * ((now_w if stepped else power_w[before]) + now_w) / 2
            bridged_s2 += length_s**2 if length_s > bridge_s else 0.0
        if math.isfinite(now_w):
            valued, sum_w, lowest_w, highest_w = valued + 1, sum_w + now_w, min(lowest_w, now_w), max(highest_w, now_w)
        if is_fresh:
            fresh, centred_w, centred_w2 = fresh + 1, centred_w + now_w - centre_w, centred_w2 + (now_w - centre_w) ** 2
            off_line_w2 += last_off_w2 if fresh_seen > 2 else 0.0
        stretch += keep_to[stretch] < samples
        wanted, samples = keep_from[stretch] <= samples, samples + 1
        if wanted or (is_fresh and owed > 0):
            owed, places[rows] = 2 if wanted else owed - 1, index
            counts[rows, 0], counts[rows, 1], counts[rows, 2], counts[rows, 3] = samples, covered_ns, changes, fresh
            sums[rows, 0], sums[rows, 1], sums[rows, 2] = energy_j, bridged_s2, centred_w
            sums[rows, 3], sums[rows, 4], sums[rows, 5] = centred_w2, off_line_w2, last_off_w2
            rows += 1
    return rows, valued, sum_w, lowest_w, highest_w
