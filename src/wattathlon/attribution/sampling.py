"""What a meter's readings leave unknown about the energy within windows. docs/method.md has the formulas."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattathlon.attribution.kernel import Curve, trapezoid
from wattathlon.attribution.survey import Timing
from wattathlon.attribution.totals import Totals
from wattathlon.dataset.series import LONG_PERIODS
from wattathlon.readers.recording import Floats, Integers

# Loads do not step exactly at a phase's edge, and a sensor's lag is known only roughly.
BIAS_DOUBT = 0.2
# Even a gauge that looks all the time has noise, and some of its values are read twice or not at all.
LEAST_UNSEEN = 0.1
LEAST_POINTS = 3
LEVEL_STEPS = 3


@dataclass(frozen=True)
class Doubt:
    """Joules, for each window."""

    bias: Floats
    random: Floats
    """A standard deviation that is independent from window to window."""
    systematic: Floats
    """One that recurs in each window of a phase."""
    gaps: Floats


def reach_s_of(timing: Timing, stepped: bool) -> float:
    """Return how long after an edge a reading may still hold some of the time before it."""
    return timing.age_s + (timing.step_s if timing.window_s is None or stepped else timing.window_s)


def sampling_doubt(curve: Totals, timing: Timing, start_ns: Integers, end_ns: Integers) -> Doubt:
    reach_s = reach_s_of(timing, curve.stepped)
    noise_w, spread_w = _variation(curve, start_ns + _ns(reach_s), end_ns)
    at_edges = _counter_edges if curve.stepped else _gauge_edges
    bias, exposed_s, random, unresolved_s = at_edges(curve, timing, reach_s, start_ns, end_ns)
    covered_s = trapezoid(curve, start_ns, end_ns)[1] / 1e9
    unseen = 0 if curve.stepped else max(LEAST_UNSEEN, 1 - (timing.window_s or 0) / timing.step_s)
    random = np.sqrt(random**2 + noise_w**2 * (exposed_s**2 + unseen * covered_s * timing.step_s))
    # Within a phase that the meter cannot resolve, the power may be anything that this load ever draws.
    extent = curve.extent
    possible_w = max(extent.highest_w - extent.lowest_w, extent.sum_w / extent.count) if extent.count else 0.0
    systematic = BIAS_DOUBT * np.abs(bias) + np.minimum(unresolved_s, covered_s) * possible_w / 2
    missing_s = (end_ns - start_ns) / 1e9 - covered_s
    gaps = spread_w * np.sqrt(missing_s**2 + _bridged_s2(curve, start_ns, end_ns) / 2)
    gaps = np.hypot(gaps, _split_blindly_s(curve, timing.step_s, start_ns, end_ns) * possible_w / 2)
    return Doubt(bias, random, systematic, gaps)


def _gauge_edges(
    curve: Curve, timing: Timing, reach_s: float, start_ns: Integers, end_ns: Integers
) -> tuple[Floats, Floats, Floats, Floats]:
    """Compare the trapezoid with a load that keeps, out to each edge, the nearest reading taken wholly inside."""
    time_ns, lag_s = curve.time_ns, ((timing.window_s or 0) + timing.age_s) / 2
    last = np.maximum(np.searchsorted(time_ns, end_ns, side="right") - 1, 0)
    first = np.minimum(np.searchsorted(time_ns, start_ns + _ns(reach_s)), last)
    first_ns, last_ns = (np.clip(time_ns[index], start_ns, end_ns) for index in (first, last))
    first_w, last_w = curve.power_w[first], curve.power_w[last]
    (head_j, head_ns), (tail_j, tail_ns) = trapezoid(curve, start_ns, first_ns), trapezoid(curve, last_ns, end_ns)
    bias = head_j - first_w * (head_ns / 1e9 - lag_s) + tail_j - last_w * (tail_ns / 1e9 + lag_s)
    inside = np.clip((first_ns - start_ns) / 1e9 / reach_s, 0, 1)
    exposed_s = np.hypot(np.maximum(head_ns / 1e9 - lag_s, 0), tail_ns / 1e9 + lag_s)
    return bias, exposed_s, (first_w - last_w) * timing.age_s / 12**0.5, (1 - inside) ** 2 * (end_ns - start_ns) / 1e9


def _counter_edges(
    curve: Totals, timing: Timing, reach_s: float, start_ns: Integers, end_ns: Integers
) -> tuple[Floats, Floats, Floats, Floats]:
    """The rise across an edge is spread evenly, but the load steps there. And each value is a little old."""
    time_ns, length_ns = curve.time_ns, end_ns - start_ns
    level_ns = np.clip(length_ns // 3, 1, _ns(LEVEL_STEPS * timing.step_s))

    def at(edge_ns: Integers) -> tuple[Floats, Floats, Floats, Integers, Integers]:
        seen_ns = np.clip(edge_ns + _ns(timing.age_s / 2), time_ns[0], time_ns[-1])
        step = curve.step_at(seen_ns)
        from_ns, to_ns = time_ns[step], time_ns[step + 1]
        own_w = np.where(curve.known[step], curve.power_w[step + 1], 0.0)
        before_w = _mean_w(curve, from_ns - level_ns, from_ns, own_w)
        after_w = _mean_w(curve, to_ns, to_ns + level_ns, own_w)
        part, step_s = (seen_ns - from_ns) / (to_ns - from_ns), curve.known[step] * (to_ns - from_ns) / 1e9
        bias = (after_w - before_w) * step_s * part * (1 - part) - own_w * timing.age_s / 2
        stale = np.hypot(before_w * (1 - part), after_w * part) * timing.age_s / 12**0.5
        return bias, step_s * np.sqrt(part * (1 - part)), stale, from_ns, to_ns

    (bias, exposed_s, stale, from_ns, _), (end_bias, end_exposed_s, end_stale, _, to_ns) = at(start_ns), at(end_ns)
    whole_steps = _within(curve.samples, *_rows(curve, start_ns, end_ns)) - 1
    beside_ns = np.maximum(to_ns - from_ns - length_ns, 0)
    unresolved_s = np.where(whole_steps < 1, np.minimum(length_ns, beside_ns) / 1e9, 0.0)
    resolved = whole_steps >= 1
    return (
        (end_bias - bias) * resolved,
        np.hypot(exposed_s, end_exposed_s) * resolved,
        np.hypot(stale, end_stale) * resolved,
        unresolved_s,
    )


def _mean_w(curve: Curve, start_ns: Integers, end_ns: Integers, otherwise_w: Floats) -> Floats:
    joules, covered_ns = trapezoid(curve, start_ns, end_ns)
    return np.where(covered_ns > 0, joules * 1e9 / np.maximum(covered_ns, 1), otherwise_w)


def _variation(curve: Totals, start_ns: Integers, end_ns: Integers) -> tuple[Floats, Floats]:
    """Return, for each window, how far a fresh reading lies from its neighbours' line, and from the window's mean."""
    everywhere = max(curve.fresh[-1], 1)
    overall = max(curve.centred_w2[-1] - curve.centred_w[-1] ** 2 / everywhere, 0) / everywhere
    if curve.fresh[-1] < LEAST_POINTS:
        spread_w = np.full(start_ns.size, np.sqrt(overall))
        return spread_w, spread_w
    first, stop = _rows(curve, start_ns, end_ns)
    points = _within(curve.fresh, first, stop)
    # Three readings count for a window once the first two of them lie in it as well.
    third = np.searchsorted(curve.fresh, _within(curve.fresh, 0, first) + 2) + 1
    counts, sums = np.maximum(points - 2, 0), _within(curve.off_line_w2, np.minimum(third, stop), stop)
    usual = sums.sum() / counts.sum() if counts.sum() >= LEAST_POINTS else np.nanmedian(curve.last_off_line_w2)
    # Few points give a rough variance, which Student's t would widen by about this much.
    variance = np.where(counts < LEAST_POINTS, usual, sums / np.maximum(counts, 1) * (1 + 4 / np.maximum(counts, 1)))
    total, total_square = _within(curve.centred_w, first, stop), _within(curve.centred_w2, first, stop)
    spread = (total_square - total**2 / np.maximum(points, 1)) / np.maximum(points - 1, 1)
    return np.sqrt(variance.clip(0)), np.sqrt(np.where(points < LEAST_POINTS, overall, spread).clip(0))


def _bridged_s2(curve: Totals, start_ns: Integers, end_ns: Integers) -> Floats:
    time_s, start_s, end_s = ((ns - curve.time_ns[0]) / 1e9 for ns in (curve.time_ns, start_ns, end_ns))
    return np.asarray(np.interp(end_s, time_s, curve.bridged_s2) - np.interp(start_s, time_s, curve.bridged_s2))


def _split_blindly_s(curve: Curve, step_s: float, start_ns: Integers, end_ns: Integers) -> Floats:
    """A counter's rise over a gap is known, but not on which side of an edge in that gap it was drawn."""

    def at(edge_ns: Integers) -> Floats:
        step = curve.step_at(edge_ns)
        from_ns, to_ns = curve.time_ns[step], curve.time_ns[step + 1]
        in_gap = curve.stepped & curve.known[step] & (to_ns - from_ns > _ns(LONG_PERIODS * step_s))
        nearer_ns = np.minimum(np.minimum(edge_ns - from_ns, to_ns - edge_ns), end_ns - start_ns)
        return np.where(in_gap, nearer_ns.clip(0) / 1e9, 0.0)

    return np.maximum(at(start_ns), at(end_ns))


def _rows(curve: Curve, start_ns: Integers, end_ns: Integers) -> tuple[Integers, Integers]:
    """Return the first sample in each window, and the one after its last."""
    first = np.searchsorted(curve.time_ns, start_ns)
    return first, np.maximum(first, np.searchsorted(curve.time_ns, end_ns, side="right"))


def _within(running: NDArray[Any], first: Integers | int, stop: Integers) -> NDArray[Any]:
    """Return what the samples from `first` up to `stop` add to a running total."""
    return np.asarray(running[stop - 1] * (stop > 0) - running[first - 1] * (first > 0))


def _ns(seconds: float) -> int:
    return round(seconds * 1e9)
