"""Energy within windows: cumulative energy against time, read off at their edges."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wattathlon.dataset.cleaning import Booleans, Quality, Series
from wattathlon.readers.recording import Floats, Integers
from wattathlon.record.meter import Meter


@dataclass(frozen=True)
class Curve:
    """Power at strictly rising times. `known[i]` is about the interval from sample i to sample i + 1."""

    time_ns: Integers
    power_w: Floats
    known: Booleans
    stepped: bool
    """True if each sample is the mean over the interval before it; false if power is linear in between."""

    def running(self) -> tuple[Floats, Integers]:
        """Return the known joules up to each sample, and the nanoseconds that they cover."""
        step_ns, (first_w, last_w) = np.diff(self.time_ns), self.ends_w(slice(None))
        energy_j = np.cumsum(step_ns / 1e9 * (first_w + last_w) / 2)
        return np.append(0.0, energy_j), np.append(0, np.cumsum(step_ns * self.known))

    def ends_w(self, steps: slice | Integers) -> tuple[Floats, Floats]:
        """Return the power at the start and the end of these intervals, and 0 for those that are not known."""
        last_w = np.where(self.known[steps], self.power_w[1:][steps], 0.0)
        return last_w if self.stepped else np.where(self.known[steps], self.power_w[:-1][steps], 0.0), last_w

    def step_at(self, edge_ns: Integers) -> Integers:
        """Return the interval that each edge lies in, or else the nearest."""
        return np.searchsorted(self.time_ns[1:-1], edge_ns, side="right")


Kernel = Callable[[Curve, Integers, Integers], tuple[Floats, Integers]]


def curve_of(meter: Meter, series: Series) -> Curve:
    used = series.only_used()
    return Curve(used.time_ns, used.power_w, used.quality[1:] < Quality.FIRST, stepped=meter.quantity != "power")


def trapezoid(curve: Curve, start_ns: Integers, end_ns: Integers) -> tuple[Floats, Integers]:
    """Return each window's known joules, and how many of its nanoseconds they cover. Nothing is extrapolated."""
    if curve.time_ns.size < 2:
        return np.zeros(start_ns.size), np.zeros(start_ns.size, dtype=np.int64)
    energy_before_j, covered_before_ns = curve.running()

    def until(edge_ns: Integers) -> tuple[Floats, Integers]:
        step = curve.step_at(edge_ns)
        from_ns, (first_w, last_w) = curve.time_ns[step], curve.ends_w(step)
        step_ns = curve.time_ns[step + 1] - from_ns
        into_ns = np.minimum(np.maximum(edge_ns - from_ns, 0), step_ns)
        # Interpolating the cumulative energy itself would misplace joules where an edge falls on a ramp.
        mean_w = first_w + (last_w - first_w) * into_ns / step_ns / 2
        return energy_before_j[step] + mean_w * into_ns / 1e9, covered_before_ns[step] + into_ns * curve.known[step]

    (start_j, start_covered_ns), (end_j, end_covered_ns) = until(start_ns), until(end_ns)
    return end_j - start_j, end_covered_ns - start_covered_ns


def mlperf_mean(curve: Curve, start_ns: Integers, end_ns: Integers) -> tuple[Floats, Integers]:
    """MLPerf Inference's rule: the plain mean of the samples strictly inside a window, held for all of it."""
    first = np.searchsorted(curve.time_ns, start_ns, side="right")
    count = np.maximum(np.searchsorted(curve.time_ns, end_ns, side="left") - first, 0)
    sum_before_w = np.append(0.0, np.cumsum(curve.power_w))
    mean_w = (sum_before_w[first + count] - sum_before_w[first]) / np.maximum(count, 1)
    return mean_w * (end_ns - start_ns) / 1e9, (end_ns - start_ns) * (count > 0)
