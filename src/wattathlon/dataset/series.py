"""A meter's samples in time order, each with how it was interpreted."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from wattathlon.readers.recording import Floats, Integers
from wattathlon.record.meter import Meter

LONG_PERIODS = 10
LONG_S = 5.0

Flags = NDArray[np.int8]
Booleans = NDArray[np.bool_]
Indices = NDArray[np.intp]


class Quality(IntEnum):
    """The first two end an interval of known energy, the next four begin one, and the rest are not used."""

    GOOD = 0
    WRAPPED = 1
    FIRST = 2
    AFTER_GAP = 3
    AFTER_RESET = 4
    AFTER_FREEZE = 5
    NO_VALUE = 6
    UNCHANGED = 7
    DIP = 8
    SAME_TIME = 9
    SPIKE = 10
    OVERLAP = 11


@dataclass(frozen=True)
class Series:
    """A counter's or a window's power is the mean since the last sample that was used."""

    time_ns: Integers
    reading: Floats
    power_w: Floats
    quality: Flags

    def __getitem__(self, index: slice | Indices | Booleans) -> "Series":
        return Series(*(values[index] for values in vars(self).values()))

    def __add__(self, later: "Series") -> "Series":
        return Series(*(np.append(values, getattr(later, name)) for name, values in vars(self).items()))

    def is_used(self) -> Booleans:
        return self.quality < Quality.NO_VALUE.value

    def only_used(self) -> "Series":
        used = self.is_used()
        return self if used.all() else self[used]

    def used(self) -> Indices:
        return np.flatnonzero(self.is_used())

    def steps_s(self, used: Indices) -> Floats:
        return np.diff(self.time_ns[used]) / 1e9


def longest_gap_s(meter: Meter, steps_s: Floats) -> float:
    usual_s = meter.period_s or (float(np.median(steps_s)) if steps_s.size else 0)
    return meter.max_gap_s or max(LONG_S, LONG_PERIODS * max(usual_s, meter.refresh_s or 0))
