"""The traces, for the questions that need power against time."""

from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from wattathlon.attribution.kernel import Curve, curve_of, trapezoid
from wattathlon.attribution.sheet import Span, run_spans
from wattathlon.attribution.track import Track, lay_track
from wattathlon.attribution.tree import Tree, choose_tree, signed_sum
from wattathlon.dataset.trace import read_recording, read_series, trace_path
from wattathlon.readers.recording import Floats, Integers
from wattathlon.record.meter import Meter
from wattathlon.study.spec import CONSTANT

MOST_SAMPLES_KEPT = 2_000_000
RECORDINGS_KEPT = 4
Terms = list[tuple[Meter, int]]


class Power:
    """One recording's power. A meter's samples are read when they are first wanted."""

    def __init__(self, traces: Path, recording_id: str) -> None:
        self._path = trace_path(traces, recording_id)
        self._curves: dict[str, Curve] = {}
        self._steps_s: dict[str, float] = {}
        self.recording = read_recording(self._path)

    @cached_property
    def track(self) -> Track:
        return lay_track(self.recording.intervals)

    @cached_property
    def run_spans(self) -> tuple[list[Span], list[Span]]:
        return run_spans(self.recording)

    def tree_over(self, edges_ns: Integers) -> Tree:
        """A counter's steps beat against bins, so a gauge of the same load gives the truer picture."""
        meters = sorted(self.recording.meters, key=lambda meter: meter.quantity != "power")
        read = {meter.name: ~np.isnan(self.mean_w([(meter, 1)], edges_ns[:-1], edges_ns[1:])) for meter in meters}
        return choose_tree(meters, {name: float(bins.mean()) for name, bins in read.items()})

    def tree_of(self, counted: Iterable[str]) -> Tree:
        """Return the tree that a run's energy came from, given the names of the meters that it counted."""
        names = set(counted)
        return choose_tree(self.recording.meters, {one.name: float(one.name in names) for one in self.recording.meters})

    def curve(self, meter: Meter) -> Curve:
        if meter.name not in self._curves:
            if sum(curve.time_ns.size for curve in self._curves.values()) > MOST_SAMPLES_KEPT:
                self._curves.clear()
            self._curves[meter.name] = curve_of(meter, read_series(self._path, self.recording.meters.index(meter)))
        return self._curves[meter.name]

    def period_s(self, terms: Terms) -> float:
        """Return the time between fresh readings of the slowest of these meters; 0 for constants."""
        periods_s = [0.0]
        for meter in (meter for meter, _ in terms if meter.source != CONSTANT):
            if meter.name not in self._steps_s:
                steps_ns = np.diff(self.curve(meter).time_ns)
                self._steps_s[meter.name] = float(np.median(steps_ns)) / 1e9 if steps_ns.size else 0
            periods_s += [self._steps_s[meter.name], meter.period_s or 0, meter.refresh_s or 0]
        return max(periods_s)

    def mean_w(self, terms: Terms, start_ns: Integers, end_ns: Integers) -> Floats:
        """Return the mean power in each window; NaN where a meter covers no more than half of it."""
        power_w = {}
        for meter, _ in terms:
            energy_j, covered_ns = trapezoid(self.curve(meter), start_ns, end_ns)
            mostly = covered_ns > (end_ns - start_ns) / 2
            power_w[meter.name] = np.divide(energy_j * 1e9, covered_ns, out=np.full(mostly.size, np.nan), where=mostly)
        return signed_sum(terms, power_w)

    def stretches(self, phases: Iterable[str], start_ns: int, end_ns: int) -> list[tuple[int, int]]:
        """List the stretches of a window that belong to these phases."""
        edges_ns, owners = self.track.cut(start_ns, end_ns)
        wanted = set(phases)
        spans = zip(edges_ns[:-1].tolist(), edges_ns[1:].tolist(), owners.tolist(), strict=True)
        return [(start, end) for start, end, owner in spans if end > start and self.track.name_of(owner) in wanted]

    def phases_at(self, times_ns: Integers) -> tuple[list[str], list[bool]]:
        """Return the phase at each time, and whether it is a wait."""
        edges_ns, owners = self.track.cut(self.recording.start_ns, self.recording.end_ns)
        own = owners[np.searchsorted(edges_ns, times_ns, side="right") - 1].tolist()
        waiting = [owner >= 0 and self.track.intervals[owner].waiting for owner in own]
        return [self.track.name_of(owner) for owner in own], waiting


Traces = Callable[[str], Power]
"""Gives a recording's power by its id."""


def traces_in(folder: Path) -> Traces:
    """The recipes ask for the same few recordings in turn, so those stay read."""
    return lru_cache(maxsize=RECORDINGS_KEPT)(partial(Power, folder))


def fullest_recording(runs: pd.DataFrame) -> str:
    """Return the recording with the most runs, the newest among equals."""
    ranked = runs.groupby("recording").agg(runs=("counted", "sum"), start=("start", "min"))
    return str(ranked.sort_values(["runs", "start"]).index[-1])


def ancestors(tree: Tree, meter: Meter) -> list[Meter]:
    parent = tree.parents[meter.name]
    return [parent, *ancestors(tree, parent)] if parent else []
