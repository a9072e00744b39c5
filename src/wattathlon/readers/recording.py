"""A recording in memory, live or imported, with its readings as they came. Times are Unix nanoseconds."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattathlon.record.format import Attempt
from wattathlon.record.meter import Meter

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

WALL_CLOCK = "wall"
OWN_CLOCK = "own"
"""Durations are true, but the origin is unknown."""
NO_CLOCK = "none"
"""The samples have an order and no times. They are numbered as if a second apart."""
UNCHECKED_CLOCKS = "clocks were not checked"
"""In the warning of a recording that is joined from two clocks whose offset is not known."""
LARGEST = 1e30
"""No reading, time or count is larger. Sums and products of such numbers stay finite."""

LOG = "log"
"""The source of the meters in another tool's log."""


@dataclass(frozen=True)
class Samples:
    time_ns: Integers
    reading: Floats
    """NaN where the sensor gave no value."""
    since_ns: Integers | None = None
    """For `window_power` and `window_energy`: where each reading's window begins. It ends at `time_ns`."""

    def __getitem__(self, which: Any) -> "Samples":
        return Samples(
            self.time_ns[which], self.reading[which], None if self.since_ns is None else self.since_ns[which]
        )


@dataclass(frozen=True)
class Interval:
    """One instance of a phase."""

    name: str
    start_ns: int
    end_ns: int
    work: dict[str, float] = field(default_factory=dict)
    complete: bool = True
    stream: str = ""
    """The thread of a process that marked it."""
    rank: int = 0
    overlay: bool = False
    """True for what goes on beside the work, and so takes none of its time."""
    waiting: bool = False
    """True while the job waits its turn. What is drawn then may be someone else's, and is in no total."""


@dataclass
class Recording:
    format: str
    start_ns: int
    end_ns: int
    id: str = ""
    platform: str = ""
    meters: list[Meter] = field(default_factory=list)
    samples: dict[str, Samples] = field(default_factory=dict)
    intervals: list[Interval] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    has_setup: bool = False
    """Whether the time between its runs was spent for them."""
    boundary: str | None = None
    zone_known: bool = True
    environment: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    clock: str = WALL_CLOCK
    conditions: list[Meter] = field(default_factory=list)
    """Clocks, temperatures and the like. Their readings are in `samples` too."""

    def add(self, meter: Meter, samples: Samples) -> None:
        (self.conditions if meter.is_condition else self.meters).append(meter)
        self.samples[meter.name] = samples

    def shifted(self, by_ns: int) -> "Recording":
        def moved(one: Any) -> Any:
            return replace(
                one, start_ns=one.start_ns + by_ns, end_ns=None if one.end_ns is None else one.end_ns + by_ns
            )

        samples = {
            name: Samples(one.time_ns + by_ns, one.reading, None if one.since_ns is None else one.since_ns + by_ns)
            for name, one in self.samples.items()
        }
        events: dict[str, Any] = {
            "intervals": list(map(moved, self.intervals)),
            "attempts": list(map(moved, self.attempts)),
        }
        return replace(self, start_ns=self.start_ns + by_ns, end_ns=self.end_ns + by_ns, samples=samples, **events)

    def corrected(self, clock_offset_s: float) -> "Recording":
        """Take off how far its clock was ahead, and note that on its meters."""
        meters = [replace(meter, clock_offset_s=clock_offset_s) for meter in self.meters]
        return replace(self.shifted(-round(clock_offset_s * 1e9)), meters=meters)

    def spanning(self) -> "Recording":
        """Set the start and the end to those of the samples and phases, and return the recording."""
        times_ns = [edge for interval in self.intervals for edge in (interval.start_ns, interval.end_ns)]
        for samples in (self.samples[meter.name] for meter in self.meters):
            if samples.time_ns.size:
                starts_ns = samples.time_ns if samples.since_ns is None else samples.since_ns
                times_ns += [int(starts_ns.min()), int(samples.time_ns.max())]
        self.start_ns, self.end_ns = min(times_ns, default=0), max(times_ns, default=0)
        return self


def without_excess(values: Floats) -> Floats:
    """Some tools write the largest double for no value."""
    excess = (values > LARGEST) | (values < -LARGEST)
    return np.where(excess, np.nan, values) if excess.any() else values


def show_time(time_ns: int) -> str:
    return str(np.datetime64(int(time_ns), "ns").astype("datetime64[s]")).replace("T", " ")
