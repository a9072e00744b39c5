"""How late is a meter, and over how long does it average? A delayed mean of the known wave is fitted to it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from wattathlon.analysis.meter_statistics import Finding, best_match
from wattathlon.dataset.series import Booleans
from wattathlon.errors import about
from wattathlon.readers.recording import Floats, Interval
from wattathlon.workloads.square_wave import HIGH, LOW

JOINED_S = 0.05
LEAST_EDGES = 8
LEAST_READINGS = 20
MOST_READINGS = 2000
LEAST_EXPLAINED = 0.6
REGULAR_SPREAD = 0.1
INSTANT_S = 1e-6
GRID = 13
ZOOMS = 5


@dataclass(frozen=True)
class Wave:
    """The phases `high` and `low` in time order. Between two stretches of them, the load is unknown."""

    start_s: Floats
    end_s: Floats
    high: Floats

    @classmethod
    def of(cls, intervals: Iterable[Interval], origin_ns: int) -> "Wave":
        marked = [one for one in intervals if one.name.lower() in (HIGH, LOW) and one.end_ns > one.start_ns]
        first_rank = min((one.rank for one in marked), default=0)
        rows = [
            ((one.start_ns - origin_ns) / 1e9, (one.end_ns - origin_ns) / 1e9, one.name.lower() == HIGH)
            for one in marked
            if one.rank == first_rank
        ]
        start_s, end_s, high = np.array(sorted(rows), dtype=float).reshape(-1, 3).T
        end_s[:-1] = np.where(start_s[1:] - end_s[:-1] < JOINED_S, start_s[1:], end_s[:-1])
        return cls(start_s, end_s, high)

    @property
    def edges(self) -> int:
        return int(np.count_nonzero((self.start_s[1:] == self.end_s[:-1]) & (np.diff(self.high) != 0)))

    def period_s(self) -> float | None:
        """Return its period, if it has one."""
        periods_s = np.diff(self.start_s[self.high > 0])
        if not periods_s.size:
            return None
        low_s, usual_s, high_s = np.quantile(periods_s, [0.1, 0.5, 0.9])
        return float(usual_s) if high_s - low_s < REGULAR_SPREAD * usual_s else None

    def room_s(self, time_s: Floats) -> tuple[Floats, Floats]:
        """Return for how long before and after each time the load is known. Outside the wave, one is negative."""
        breaks = self.start_s[1:] > self.end_s[:-1]
        first_s, last_s = self.start_s[np.append(True, breaks)], self.end_s[np.append(breaks, True)]
        stretch = np.maximum(np.searchsorted(first_s, time_s, side="right") - 1, 0)
        return time_s - first_s[stretch], last_s[stretch] - time_s

    def share_high(self, from_s: Floats, to_s: Floats) -> Floats:
        knots_s = np.append(self.start_s, self.end_s[-1])
        high_s = np.append(0, np.cumsum(self.high * np.diff(knots_s)))
        from_s = np.minimum(from_s, to_s - INSTANT_S)
        return np.asarray((np.interp(to_s, knots_s, high_s) - np.interp(from_s, knots_s, high_s)) / (to_s - from_s))


@dataclass(frozen=True)
class Readings:
    time_s: Floats
    power_w: Floats
    over_s: Floats
    """For a counter, the time before each that it is the mean of. Zero for a gauge."""

    def __getitem__(self, which: Booleans | slice) -> "Readings":
        return Readings(*(column[which] for column in vars(self).values()))


@dataclass(frozen=True)
class Response:
    lag: Finding
    window: Finding
    explained: float = np.nan
    readings: Readings = field(default_factory=lambda: Readings(*np.empty((3, 0))))
    fitted_w: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def undetermined(cls, why: str) -> "Response":
        return cls(Finding(note=why), Finding(note=why))


def fit_wave(wave: Wave, readings: Readings, is_gauge: bool) -> Response:
    """The search is over the age of the window's middle, which unlike the lag does not depend on the window."""
    if not wave.start_s.size:
        return Response.undetermined("there are no phases `high` and `low`. Run the workload `square_wave`")
    if wave.edges < LEAST_EDGES:
        return Response.undetermined(f"the wave has {wave.edges} edge(s), and {LEAST_EDGES} are needed")
    readings = readings[np.minimum(*wave.room_s(readings.time_s)) >= 0]
    readings = readings[:: max(1, -(-readings.time_s.size // MOST_READINGS))]
    too_few = Response.undetermined("it gave too few new values during the wave. Raise `duration_s` and `longest_s`")
    if readings.time_s.size < LEAST_READINGS:
        return too_few
    unmoved = "it does not follow the wave. Check its load and its clock, or raise `duration_s` and `longest_s`"
    if not np.ptp(readings.power_w):
        return Response.undetermined(unmoved)
    ages_s, windows_s = _first_box(wave, readings, is_gauge)
    before_s, after_s = wave.room_s(readings.time_s)
    reach_s = windows_s[1] / 2
    readings = readings[(before_s >= readings.over_s + ages_s[1] + reach_s) & (after_s >= reach_s - ages_s[0])]
    if readings.time_s.size < LEAST_READINGS:
        return Response.undetermined(unmoved)
    for _ in range(ZOOMS):
        age_s, window_s = _grid(np.linspace(*ages_s, GRID), np.linspace(*windows_s, GRID if is_gauge else 1))
        shares = _shares(wave, readings, age_s, window_s)
        match = best_match(shares, readings.power_w, _least_low_w(readings))
        age_step_s, window_step_s = ((high - low) / (GRID - 1) for low, high in (ages_s, windows_s))
        ages_s = _around(age_s[match.plausible], age_step_s)
        windows_s = _around(window_s[match.plausible], window_step_s, least=0)
    if not match.is_clear(LEAST_EXPLAINED):
        return Response.undetermined(unmoved)
    lag_s, period_s = age_s - window_s / 2, wave.period_s()
    repeats = f"only up to whole periods of the wave, which repeats every {about(period_s, 3)} s" if period_s else ""
    lag = Finding(float(lag_s[match.best]), *_around(lag_s[match.plausible], age_step_s + window_step_s / 2), repeats)
    fitted_w = np.polyval(np.polyfit(shares[match.best], readings.power_w, 1), shares[match.best])
    return Response(lag, Finding(float(window_s[match.best]), *windows_s), match.explained, readings, fitted_w)


def _first_box(wave: Wave, readings: Readings, is_gauge: bool) -> tuple[tuple[float, float], tuple[float, float]]:
    """Search coarsely, each candidate on the readings for which it knows the load."""
    readings = readings[:: -(-readings.time_s.size // (MOST_READINGS // 4))]
    before_s, after_s = wave.room_s(readings.time_s)
    finest_s, reach_s = np.quantile(wave.end_s - wave.start_s, 0.1) / 2, (before_s + after_s).max() / 5
    period_s = wave.period_s()
    if period_s:
        ages_s = np.linspace(-period_s / 4, 3 * period_s / 4, 41)
    else:
        ages_s = 4 * finest_s * np.sinh(np.linspace(-1, 1, 81) * np.arcsinh(reach_s / finest_s / 4))
    windows_s = np.geomspace(finest_s / 2, max(reach_s, finest_s), 10) if is_gauge else np.zeros(1)
    age_s, window_s = _grid(ages_s, windows_s)
    known = (before_s >= readings.over_s + (age_s + window_s / 2)[:, None]) & (
        after_s >= (window_s / 2 - age_s)[:, None]
    )
    count = np.maximum(known.sum(axis=1), 1)
    shares = _shares(wave, readings, age_s, window_s)
    mean_share, mean_w = ((known * values).sum(axis=1) / count for values in (shares, readings.power_w))
    x, y = known * (shares - mean_share[:, None]), known * (readings.power_w - mean_w[:, None])
    covariance = np.maximum((x * y).sum(axis=1), 0)
    slope = covariance / np.maximum((x**2).sum(axis=1), 1e-12)
    explained = slope * covariance / np.maximum((y**2).sum(axis=1), 1e-12)
    best = np.argmax(explained * (mean_w - slope * mean_share >= _least_low_w(readings)) * (count >= count.max() / 2))
    step_s = np.interp(age_s[best], ages_s, np.gradient(ages_s))
    around_s = max(1.5 * step_s, window_s[best] / 4)
    widest_s = max(2.2 * window_s[best], 4 * step_s) if is_gauge else 0
    return (age_s[best] - around_s, age_s[best] + around_s), (0, widest_s)


def _least_low_w(readings: Readings) -> float:
    """A long window over a huge swing can look like a short one over a small swing, but power is never negative."""
    return -0.1 * float(readings.power_w.mean())


def _grid(ages_s: Floats, windows_s: Floats) -> tuple[Floats, Floats]:
    return np.repeat(ages_s, windows_s.size), np.tile(windows_s, ages_s.size)


def _shares(wave: Wave, readings: Readings, age_s: Floats, window_s: Floats) -> Floats:
    end_s = readings.time_s - (age_s - window_s / 2)[:, None]
    return wave.share_high(end_s - window_s[:, None] - readings.over_s, end_s)


def _around(values: Floats, step: float, least: float = -np.inf) -> tuple[float, float]:
    return max(float(values.min() - step), least), float(values.max() + step)
