"""The stretches of time that energy is wanted for, gathered by row and phase."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field

import numpy as np

from wattathlon.attribution.kernel import Curve, Kernel, trapezoid
from wattathlon.attribution.track import OTHER, Track, lay_track
from wattathlon.readers.recording import Floats, Interval, Recording
from wattathlon.record.format import Attempt

Span = tuple[int, int]


@dataclass
class Cell:
    """All instances of one phase in one row, less the phases nested in them."""

    name: str
    index: int
    duration_ns: int = 0
    spanned_ns: int = 0
    """The duration with the nested phases."""
    instances: int = 0
    complete: bool = True
    work: dict[str, float] = field(default_factory=dict)
    stream: str = ""
    partly_counted: bool = False
    """Whether some instances state a work count that others lack."""

    def count(self, interval: Interval) -> None:
        self.partly_counted |= self.instances > 0 and interval.work.keys() != self.work.keys()
        self.instances += 1
        self.spanned_ns += interval.end_ns - interval.start_ns
        self.complete &= interval.complete
        for unit, amount in interval.work.items():
            self.work[unit] = self.work.get(unit, 0.0) + amount
        if not self.complete:
            # The energy includes the unfinished instance, whose work is unknown.
            self.work = dict.fromkeys(self.work, math.nan)


@dataclass
class Row:
    """An attempt, or the setup that a recording's attempts share."""

    attempt: Attempt | None
    start_ns: int
    cells: list[Cell]
    overlays: list[Cell]


class Sheet:
    def __init__(self, track: Track) -> None:
        self.track = track
        self.rows: list[Row] = []
        self._starts_ns = [interval.start_ns for interval in track.intervals]
        self._windows: list[tuple[int, int, int]] = []
        self._cells = 0

    @classmethod
    def of_runs(cls, recording: Recording) -> "Sheet":
        sheet = cls(lay_track(recording.intervals))
        edges_ns = [recording.start_ns]
        for attempt in recording.attempts:
            edges_ns += [attempt.start_ns, attempt.end_ns or recording.end_ns]
            sheet.add_row(attempt, [(edges_ns[-2], edges_ns[-1])])
        if recording.has_setup:
            sheet.add_row(None, list(zip(edges_ns[::2], [*edges_ns[1::2], recording.end_ns], strict=True)))
        return sheet

    def add_row(self, attempt: Attempt | None, spans: list[Span]) -> None:
        cells: dict[str, Cell] = {}
        overlays: dict[tuple[str, str], Cell] = {}
        for start_ns, end_ns in spans:
            first, last = bisect_left(self._starts_ns, start_ns), bisect_left(self._starts_ns, end_ns)
            for interval in self.track.intervals[first:last]:
                (cells.get(interval.name) or cells.setdefault(interval.name, self._cell(interval.name))).count(interval)
            edges_ns, owners = self.track.cut(start_ns, end_ns)
            for owner, *span in zip(owners.tolist(), edges_ns[:-1].tolist(), edges_ns[1:].tolist(), strict=True):
                name = self.track.intervals[owner].name if owner >= 0 else OTHER
                if span[1] > span[0]:
                    self._add_window(cells.get(name) or cells.setdefault(name, self._cell(name)), *span)
            for overlay in self.track.overlays:
                if start_ns <= overlay.start_ns < end_ns:
                    key = (overlay.name, f"rank {overlay.rank}, {overlay.stream}")
                    cell = overlays.get(key) or overlays.setdefault(key, self._cell(*key))
                    cell.count(overlay)
                    self._add_window(cell, overlay.start_ns, overlay.end_ns)
        self.rows.append(Row(attempt, spans[0][0], list(cells.values()), list(overlays.values())))

    def integrate(self, curve: Curve, kernel: Kernel = trapezoid) -> tuple[Floats, Floats]:
        """Return one meter's known joules and covered nanoseconds, by cell index."""
        start_ns, end_ns, cells = np.array(self._windows, dtype=np.int64).reshape(-1, 3).T
        energy_j, covered_ns = kernel(curve, start_ns, end_ns)
        by_cell = [np.bincount(cells, values, self._cells).astype(np.float64) for values in (energy_j, covered_ns)]
        return by_cell[0], by_cell[1]

    def _cell(self, name: str, stream: str = "") -> Cell:
        self._cells += 1
        return Cell(name, self._cells - 1, stream=stream)

    def _add_window(self, cell: Cell, start_ns: int, end_ns: int) -> None:
        cell.duration_ns += end_ns - start_ns
        self._windows.append((start_ns, end_ns, cell.index))
