"""Telling from a recording under way whether power has become steady."""

from __future__ import annotations

import os
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Sequence

from wattathlon.record.format import SAMPLES_FOLDER
from wattathlon.record.markers import now_ns
from wattathlon.record.meter import Meter

PARTS = 3
"""A window is cut into this many parts, whose mean powers must agree."""
REFRESHES_PER_PART = 3
SMALLEST_SHARE = 0.1
"""A small load's tolerance is reckoned from this share of the largest, or its noise would hold everything up."""
CHECK_PERIOD_S = 0.1
WATCHABLE = ("power", "window_power", "energy", "cpu_time")


@dataclass(frozen=True)
class Watched:
    """One channel. Its power is `base_w` plus `factor` times its reading or, for a counter, its reading's rate."""

    number: int
    window_s: float
    factor: float = 1.0
    is_counter: bool = False
    base_w: float = 0.0
    wrap: float | None = None


@dataclass(frozen=True)
class Steadiness:
    """When to wait for steady power, and what counts as steady."""

    before_work: bool = False
    before_idle: bool = False
    settle_s: float = 0.0
    tolerance: float = 0.0
    limit_s: float = 0.0
    watched: list[Watched] = field(default_factory=list)


def watchable(meters: list[Meter], window_s: float) -> list[Watched]:
    """Take one meter of each counted load: a gauge if it has one, since a counter's steps blur a short window."""
    chosen: dict[str, Watched] = {}
    for number, meter in sorted(enumerate(meters), key=lambda entry: entry[1].quantity in ("energy", "cpu_time")):
        if not meter.counted or meter.coarse or meter.quantity not in WATCHABLE or meter.group in chosen:
            continue
        pace_s = max(meter.refresh_s or 0, meter.period_s or 0)
        own_s = max(window_s, PARTS * REFRESHES_PER_PART * pace_s)
        if meter.quantity == "cpu_time":
            idle_w, busy_w = meter.idle_w_per_cpu or 0, meter.busy_w_per_cpu or 0
            chosen[meter.group] = Watched(number, own_s, busy_w - idle_w, True, idle_w * (meter.cpus or 1))
        else:
            factor = meter.unit_size(volts=1)
            chosen[meter.group] = Watched(number, own_s, factor, meter.quantity == "energy", wrap=meter.wrap)
    return list(chosen.values())


class Watch:
    """Follows the samples that the recorder appends from now on."""

    def __init__(self, recording: Path, steadiness: Steadiness) -> None:
        self.steady = False
        self._steadiness = steadiness
        self._watched = {one.number: one for one in steadiness.watched}
        self._samples: dict[int, deque[tuple[float, float]]] = {number: deque() for number in self._watched}
        self._read = {path: os.path.getsize(path) for path in (recording / SAMPLES_FOLDER).glob("*.csv")}
        self._begun_s = self._checked_s = now_ns() / 1e9

    def is_over(self) -> bool:
        """Tell whether power is steady, or the time limit has come. It is cheap to ask often."""
        at_s = now_ns() / 1e9
        if at_s - self._checked_s >= CHECK_PERIOD_S:
            self._checked_s = at_s
            self._take_new_samples()
            self.steady = self._is_steady(at_s)
        return self.steady or at_s - self._begun_s >= self._steadiness.limit_s

    def _take_new_samples(self) -> None:
        for path, offset in self._read.items():
            with path.open("rb") as file:
                file.seek(offset)
                *lines, torn = file.read().split(b"\n")
                self._read[path] = file.tell() - len(torn)
            for line in lines:
                with suppress(ValueError, KeyError):  # A comment, a failed read, or a channel that is not watched.
                    number, at_ns, reading = line.split(b",")
                    self._samples[int(number)].append((int(at_ns) / 1e9, float(reading)))

    def _is_steady(self, at_s: float) -> bool:
        """A meter that has given nothing in a whole window is passed over, unless all are."""
        powers = []
        for number, samples in self._samples.items():
            watched = self._watched[number]
            while samples and samples[0][0] < at_s - watched.window_s:
                samples.popleft()
            if at_s - self._begun_s < watched.window_s:
                return False
            if samples:
                powers.append(part_powers_w(list(samples), watched, at_s))
        if not powers or any(len(parts) < PARTS for parts in powers):
            return False
        least_w = SMALLEST_SHARE * max(map(fmean, powers))
        return all(max(w) - min(w) <= self._steadiness.tolerance * max(fmean(w), least_w) for w in powers)


def part_powers_w(samples: Sequence[tuple[float, float]], watched: Watched, end_s: float) -> list[float]:
    """Return the mean power of each part of the window that has one."""
    parts: list[list[tuple[float, float]]] = [[] for _ in range(PARTS)]
    carried = 0.0
    for (_, before), (at_s, reading) in zip([*samples[:1], *samples], samples):
        if watched.is_counter and reading < before:
            if not watched.wrap:
                return []
            carried += watched.wrap
        part = PARTS - 1 - int((end_s - at_s) / watched.window_s * PARTS)
        parts[min(max(part, 0), PARTS - 1)].append((at_s, reading + carried))
    if watched.is_counter:
        levels = [_slope(part) for part in parts if len({at_s for at_s, _ in part}) > 1]
    else:
        levels = [fmean(reading for _, reading in part) for part in parts if part]
    return [watched.base_w + watched.factor * level for level in levels]


def _slope(points: list[tuple[float, float]]) -> float:
    """A fitted line evens out the steps in which a counter moves."""
    mean_s, mean = (fmean(values) for values in zip(*points))
    return sum((s - mean_s) * (value - mean) for s, value in points) / sum((s - mean_s) ** 2 for s, _ in points)
