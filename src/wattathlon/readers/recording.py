"""A recording in memory, live or imported, with its readings as they came. Times are Unix nanoseconds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattathlon.record.format import Attempt
from wattathlon.record.meter import Meter

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Samples:
    time_ns: Integers
    reading: Floats
    """NaN where the sensor gave no value."""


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


def show_time(time_ns: int) -> str:
    return str(np.datetime64(int(time_ns), "ns").astype("datetime64[s]")).replace("T", " ")
