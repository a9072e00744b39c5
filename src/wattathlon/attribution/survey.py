"""What all of a meter's readings say about its pace and resolution. Surveys of its pieces add up to that of it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wattathlon.dataset.series import Booleans, Quality, Series
from wattathlon.readers.recording import Floats, Integers
from wattathlon.record.meter import Meter

SLOWEST_COUNTER_S = 10.0
"""The refresh of a counter that moves at every read, however rare those are."""
FINEST_GRID, COARSEST_GRID = 1e-15, 0.1
FIRST_READINGS = 1000
MOST_LEVELS = 2**20
"""A sensor with more distinct values has steps too fine to matter."""
Tally = Callable[[Integers, Booleans, bool], tuple[Integers, Integers]]


def tally(values: Integers, chosen: Booleans, of_steps: bool) -> tuple[Integers, Integers]:
    """Return the distinct values among those chosen, or the distinct steps between them, and how often each occurs."""
    return np.unique(np.diff(values[chosen]) if of_steps else values[chosen], return_counts=True)


@dataclass(frozen=True)
class Timing:
    step_s: float
    """The time from one independent reading to the next."""
    age_s: float
    """How old a value can be when it is read."""
    window_s: float | None


@dataclass(frozen=True)
class Steps:
    """How often each time from one sample to the next occurs."""

    lengths_ns: Integers
    counts: Integers
    ends_ns: list[int]
    """The first time and the last, if there is a sample."""

    @classmethod
    def of(cls, time_ns: Integers, chosen: Booleans, count: Tally = tally) -> "Steps":
        ends = [chosen.argmax(), -1 - chosen[::-1].argmax()] if chosen.any() else []
        return cls(*count(time_ns, chosen, True), time_ns[ends].tolist())

    def __add__(self, later: "Steps") -> "Steps":
        if not (self.ends_ns and later.ends_ns):
            return self if self.ends_ns else later
        lengths_ns = np.concatenate([self.lengths_ns, [later.ends_ns[0] - self.ends_ns[1]], later.lengths_ns])
        distinct_ns, places = np.unique(lengths_ns, return_inverse=True)
        counts = np.bincount(places, np.concatenate([self.counts, [1], later.counts])).astype(np.int64)
        return Steps(distinct_ns, counts, [self.ends_ns[0], later.ends_ns[1]])

    def median_s(self) -> float:
        reached = np.cumsum(self.counts)
        middle = np.searchsorted(reached, [(reached[-1] - 1) // 2, reached[-1] // 2], side="right")
        return float(np.mean(self.lengths_ns[middle] / 1e9))


@dataclass(frozen=True)
class Survey:
    meter: Meter
    steps: dict[str, Steps]
    """Between `all` samples, those that were `read`, and those that are `used`: whichever its kind of meter needs."""
    used: int
    repeats_itself: bool
    first: Series
    """The first samples that are used."""
    top_reading: float
    levels: Floats | None
    """A gauge's highest reading, and its distinct ones unless they are too many."""

    def __add__(self, later: "Survey") -> "Survey":
        both = None if self.levels is None or later.levels is None else np.append(self.levels, later.levels)
        return Survey(
            self.meter,
            {name: steps + later.steps[name] for name, steps in self.steps.items()},
            self.used + later.used,
            self.repeats_itself or later.repeats_itself,
            (self.first + later.first)[:FIRST_READINGS],
            max(self.top_reading, later.top_reading),
            None if both is None else _levels(both),
        )

    def timing(self) -> Timing:
        """It takes two samples that are used."""
        meter = self.meter
        period_s = meter.period_s or max(self.steps["read"].median_s(), 1e-9)
        if meter.quantity == "power":
            step_s = max(period_s, meter.refresh_s or 0, meter.window_s or 0)
            return Timing(step_s, meter.refresh_s or period_s, meter.window_s)
        # A change is seen at the first read after it. A window's sum is as old as the counter behind it.
        age_s = meter.refresh_s or (0.0 if meter.quantity.startswith("window_") else period_s)
        oldest_s = np.inf if self.repeats_itself else SLOWEST_COUNTER_S
        return Timing(self.steps["used"].median_s(), min(age_s, period_s, oldest_s), None)

    def grid(self) -> float:
        """Return the step of a sensor that only gives multiples of it, or else the last digit."""
        steps = np.diff([] if self.levels is None else self.levels)
        if steps.size and FINEST_GRID * steps.max() < steps.min() <= COARSEST_GRID * self.top_reading:
            multiples = steps / steps.min()
            if np.abs(multiples - multiples.round()).max() <= 0.01:
                return float(steps.min())
        return self.digit()

    def digit(self) -> float:
        some = self.first.reading
        return next((10.0**-places for places in range(7) if np.abs(some - some.round(places)).max() <= 1e-8), 0.0)


def survey_of(meter: Meter, series: Series, count: Tally = tally) -> Survey:
    used, unchanged = series.is_used(), series.quality == Quality.UNCHANGED.value
    is_gauge = meter.quantity == "power"
    chosen = {} if is_gauge else {"used": used, "all": np.ones_like(used)}
    chosen |= {} if meter.period_s else {"read": used | unchanged}
    steps = {name: Steps.of(series.time_ns, own, count) for name, own in chosen.items()}
    early = used[: 2 * FIRST_READINGS]
    first = series[np.flatnonzero(early if early.sum() >= FIRST_READINGS else used)[:FIRST_READINGS]]
    bits = np.asarray(series.reading, np.float64).view(np.int64)
    levels = count(bits, used, False)[0].view(np.float64) if is_gauge else np.empty(0)
    top_reading = levels.max(initial=0)
    return Survey(meter, steps, int(np.count_nonzero(used)), bool(unchanged.any()), first, top_reading, _levels(levels))


def _levels(readings: Floats) -> Floats | None:
    levels = np.unique(readings)
    return levels if levels.size <= MOST_LEVELS else None
