"""Do two meters on one load agree? Their ratio of energies, gain, offset and lag, from means over common bins."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wattathlon.analysis.meter_pairs import Comparison
from wattathlon.analysis.meter_statistics import Finding, best_match, jackknife
from wattathlon.attribution.kernel import Curve, trapezoid
from wattathlon.attribution.track import OTHER, Track
from wattathlon.errors import about
from wattathlon.readers.recording import Floats, Integers
from wattathlon.record.meter import Meter

MOST_BINS = 4000
LEAST_BINS = 10
LEAST_SWING = 0.02
LEAST_EXPLAINED = 0.7
LEAST_LAG_REACH_S = 3.0
LAG_REACH_STEPS = 3
PHASE_STEPS = 8
OFF_BEAT = 0.618
SMOOTHED_BINS = (6, 12, 24, 48, 96, 192)
CONSTANT_LOAD = "the load hardly varied"
TOO_SHORT = "they have too little time in common"


@dataclass(frozen=True)
class Overlap:
    """A stretch of time in which both meters were recorded."""

    reference: Curve
    other: Curve
    start_ns: int
    end_ns: int
    track: Track

    def bins(self, width_ns: int, stride_ns: int) -> tuple[Integers, Integers]:
        start_ns = self.start_ns + stride_ns * np.arange((self.end_ns - self.start_ns - width_ns) // stride_ns + 1)
        return start_ns, start_ns + width_ns

    def means_w(self, start_ns: Integers, end_ns: Integers, lags_s: Floats) -> Floats:
        """Return a row for the reference, and one for the other at each lag. A bin with a gap is NaN."""
        lags_ns = np.round(lags_s * 1e9).astype(np.int64)[:, None]
        other_w = _mean_w(self.other, (start_ns + lags_ns).ravel(), (end_ns + lags_ns).ravel())
        return np.vstack([_mean_w(self.reference, start_ns, end_ns), other_w.reshape(lags_s.size, start_ns.size)])


def compare(reference: Meter, other: Meter, overlaps: list[Overlap]) -> Comparison:
    step_s = max(
        *(seconds or 0 for meter in (reference, other) for seconds in (meter.refresh_s, meter.window_s)),
        *(_usual_step_s(curve) for one in overlaps for curve in (one.reference, one.other)),
        1e-3,
    )
    width_ns = round(max(step_s * 1e9, sum(one.end_ns - one.start_ns for one in overlaps) / MOST_BINS))
    lag = _lag(overlaps, width_ns)
    lags_s = np.array([lag.value if lag.known else 0])
    binned = [one.means_w(*one.bins(width_ns, width_ns), lags_s) for one in overlaps]
    both_w = _common(binned)
    common_s = both_w.shape[1] * width_ns / 1e9
    if both_w.shape[1] < LEAST_BINS or not both_w[0].any():
        lacking = Finding(note=TOO_SHORT if both_w.shape[1] < LEAST_BINS else f"{reference.name} read 0 W")
        return Comparison(reference, other, common_s, lacking, lacking, lacking, lacking, {}, both_w)
    ratio = jackknife(lambda x, y: float(y.sum() / max(x.sum(), 1e-12)), *both_w)
    finer_w, means_w = _smoothed(binned)
    gain, offset = _line(means_w, finer_w) if means_w is not finer_w else (Finding(note=TOO_SHORT),) * 2
    by_phase = _by_phase(overlaps, step_s, lags_s)
    return Comparison(reference, other, common_s, ratio, gain, offset, lag, by_phase, means_w)


def _usual_step_s(curve: Curve) -> float:
    return float(np.median(np.diff(curve.time_ns))) / 1e9 if curve.time_ns.size > 1 else 0


def _mean_w(curve: Curve, start_ns: Integers, end_ns: Integers) -> Floats:
    energy_j, covered_ns = trapezoid(curve, start_ns, end_ns)
    return np.where(covered_ns == end_ns - start_ns, energy_j * 1e9 / (end_ns - start_ns), np.nan)


def _common(parts: list[Floats]) -> Floats:
    joined = np.hstack(parts)
    return joined[:, np.isfinite(joined).all(axis=0)]


def _varies(power_w: Floats) -> bool:
    return bool(power_w.std() > LEAST_SWING * power_w.mean())


def _lag(overlaps: list[Overlap], width_ns: int) -> Finding:
    """Find the shift at which the two are most alike."""
    width_s = width_ns / 1e9
    span_s = sum(one.end_ns - one.start_ns for one in overlaps) / 1e9
    reach_s = min(max(LEAST_LAG_REACH_S, LAG_REACH_STEPS * width_s), span_s / 8)
    lags_s = np.linspace(-reach_s, reach_s, 61)
    # Bins in step with a meter's refreshes would favour the shift that smooths it most.
    stride_ns = round(OFF_BEAT * width_ns)
    for search in range(3):
        means_w = _common([one.means_w(*one.bins(width_ns, stride_ns), lags_s) for one in overlaps])
        if means_w.shape[1] < 2 * LEAST_BINS:
            return Finding(note=TOO_SHORT)
        if not _varies(means_w[0]):
            return Finding(note=CONSTANT_LOAD)
        match = best_match(means_w[1:], means_w[0])
        best_s, step_s = float(lags_s[match.best]), float(lags_s[1] - lags_s[0])
        low_s, high_s = float(lags_s[match.plausible].min() - step_s), float(lags_s[match.plausible].max() + step_s)
        if not search and match.plausible[[0, -1]].any():
            return Finding(note=f"no one shift within {about(reach_s, 2)} s makes them most alike")
        lags_s = np.linspace(low_s, high_s, 21)
    if not match.is_clear(LEAST_EXPLAINED):
        return Finding(note="their readings do not rise and fall together at any shift")
    return Finding(best_s, low_s, high_s)


def _smoothed(binned: list[Floats]) -> tuple[Floats, Floats]:
    """Return means over the span that makes the two most alike, after those over the next shorter one.

    Tapered means hide a difference of windows far better than plain ones do.
    """
    choices = [_common(binned)]
    for count in SMOOTHED_BINS:
        taper = np.hanning(count + 2)[1:-1]
        views = [sliding_window_view(one, count, axis=1)[:, :: count // 2] for one in binned if one.shape[1] >= count]
        if views and (means_w := _common([np.average(view, 2, taper) for view in views])).shape[1] >= 2 * LEAST_BINS:
            choices.append(means_w)
    return max(pairwise(choices), key=lambda two: _correlation(*two[1]), default=(choices[0], choices[0]))


def _correlation(x: Floats, y: Floats) -> float:
    return float(np.corrcoef(x, y)[0, 1]) if np.ptp(x) and np.ptp(y) else 0.0


def _gain(blame: int, x: Floats, y: Floats) -> float:
    """-1 blames the scatter on `x`, 1 on `y`, and 0 on both."""
    return float(y.std() / max(x.std(), 1e-12) * max(_correlation(x, y), 1e-6) ** blame)


def _offset_w(blame: int, x: Floats, y: Floats) -> float:
    return float(y.mean() - _gain(blame, x, y) * x.mean())


def _line(means_w: Floats, finer_w: Floats) -> tuple[Finding, Finding]:
    """Noise flattens the regression on either meter, so the true line lies between the two regressions."""

    def bracket(statistic: Callable[[int, Floats, Floats], float]) -> Finding:
        found = [jackknife(partial(statistic, blame), *means_w) for blame in (0, -1, 1)]
        # What the last smoothing changed stands for what more of it would.
        unsettled = abs(found[0].value - statistic(0, *finer_w))
        low, high = min(one.low for one in found), max(one.high for one in found)
        return Finding(found[0].value, low - unsettled, high + unsettled)

    gain = bracket(_gain)
    if not _varies(means_w[0]):
        why = CONSTANT_LOAD
    elif _correlation(*means_w) < np.sqrt(LEAST_EXPLAINED) or gain.low <= 0:
        why = "their means lie on no clear line"
    else:
        return gain, bracket(_offset_w)
    return Finding(note=why), Finding(note=why)


def _by_phase(overlaps: list[Overlap], step_s: float, lags_s: Floats) -> dict[str, float]:
    """Return the ratio of energies in each phase, from the instances that are long beside both meters' steps."""
    energy_j: dict[str, Floats] = {}
    for one in overlaps:
        edges_ns, owners = one.track.cut(one.start_ns, one.end_ns)
        lengths_s = np.diff(edges_ns) / 1e9
        long = lengths_s >= PHASE_STEPS * step_s
        both_j = one.means_w(edges_ns[:-1][long], edges_ns[1:][long], lags_s) * lengths_s[long]
        for owner, joules in zip(owners[long].tolist(), both_j.T, strict=True):
            name = one.track.name_of(owner)
            if name != OTHER and np.isfinite(joules).all():
                energy_j[name] = energy_j.get(name, 0) + joules
    return {name: float(other_j / own_j) for name, (own_j, other_j) in energy_j.items() if own_j > 0}
