"""The stretches of time that energy is wanted for, gathered by row and phase."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

import numpy as np

from wattathlon.attribution.kernel import Curve, Kernel, trapezoid
from wattathlon.attribution.track import Track, lay_track
from wattathlon.readers.recording import Floats, Integers, Interval, Recording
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
    waiting: bool = False

    def count(self, interval: Interval) -> None:
        self.partly_counted |= self.instances > 0 and interval.work.keys() != self.work.keys()
        self.instances += 1
        self.waiting = interval.waiting
        self.spanned_ns += interval.end_ns - interval.start_ns
        self.complete &= interval.complete
        for unit, amount in interval.work.items():
            self.work[unit] = self.work.get(unit, 0.0) + amount
        if not self.complete:
            # The energy includes the unfinished instance, whose work is unknown.
            self.work = dict.fromkeys(self.work, math.nan)


Cells = dict[tuple[str, str], Cell]


@dataclass
class Row:
    """An attempt, or the setup that a recording's attempts share."""

    attempt: Attempt | None
    start_ns: int
    cells: list[Cell]
    overlays: list[Cell]
    whole: Cell
    """All its time but the waits. What leaks from one phase into the next is no error of this."""


@dataclass(frozen=True)
class Windows:
    """The stretches of time that make up a sheet's cells."""

    start_ns: Integers
    end_ns: Integers
    cells: Integers
    cell_count: int

    def by_cell(self, values: Floats | Integers) -> Floats:
        """Sum a value of each window by cell index."""
        return np.bincount(self.cells, values, self.cell_count).astype(np.float64)

    def integrate(self, curve: Curve, kernel: Kernel = trapezoid) -> tuple[Floats, Floats]:
        """Return one meter's known joules and covered nanoseconds, by cell index."""
        energy_j, covered_ns = kernel(curve, self.start_ns, self.end_ns)
        return self.by_cell(energy_j), self.by_cell(covered_ns)


def run_spans(recording: Recording) -> tuple[list[Span], list[Span]]:
    """Return each attempt's time, and the times before, between and after them."""
    attempts = [(one.start_ns, one.end_ns or recording.end_ns) for one in recording.attempts]
    edges_ns = [recording.start_ns, *(edge_ns for span in attempts for edge_ns in span), recording.end_ns]
    return attempts, list(zip(edges_ns[::2], edges_ns[1::2], strict=True))


class Sheet:
    def __init__(self, track: Track) -> None:
        self.track = track
        self.rows: list[Row] = []
        self._starts_ns = [interval.start_ns for interval in track.intervals]
        self._overlay_starts_ns = [overlay.start_ns for overlay in track.overlays]
        self._windows: list[tuple[int, int, int]] = []
        self._cells = 0

    @classmethod
    def of_runs(cls, recording: Recording) -> "Sheet":
        sheet = cls(lay_track(recording.intervals))
        attempts, setup = run_spans(recording)
        for attempt, span in zip(recording.attempts, attempts, strict=True):
            sheet.add_row(attempt, [span])
        if recording.has_setup:
            sheet.add_row(None, setup)
        return sheet

    def add_row(self, attempt: Attempt | None, spans: list[Span]) -> None:
        cells: Cells = {}
        overlays: Cells = {}
        for start_ns, end_ns in spans:
            first, last = bisect_left(self._starts_ns, start_ns), bisect_left(self._starts_ns, end_ns)
            for interval in self.track.intervals[first:last]:
                self._cell(cells, interval.name).count(interval)
            edges_ns, owners = self.track.cut(start_ns, end_ns)
            for owner, (from_ns, to_ns) in zip(owners.tolist(), pairwise(edges_ns.tolist()), strict=True):
                if to_ns > from_ns:
                    self._add_window(self._cell(cells, self.track.name_of(owner)), from_ns, to_ns)
            # What was drawn during a wait is shown apart, as an overlay's energy is.
            waits = [replace(one, waiting=False) for one in self.track.intervals[first:last] if one.waiting]
            first, last = (bisect_left(self._overlay_starts_ns, edge_ns) for edge_ns in (start_ns, end_ns))
            for overlay in [*self.track.overlays[first:last], *waits]:
                cell = self._cell(overlays, overlay.name, f"rank {overlay.rank}, {overlay.stream}".rstrip(", "))
                cell.count(overlay)
                self._add_window(cell, overlay.start_ns, overlay.end_ns)
        whole = self._cell({}, "")
        for start_ns, end_ns in spans:
            for from_ns, to_ns in self._outside_waits(start_ns, end_ns):
                self._add_window(whole, from_ns, to_ns)
        self.rows.append(Row(attempt, spans[0][0], list(cells.values()), list(overlays.values()), whole))

    def windows(self) -> Windows:
        start_ns, end_ns, cells = np.array(self._windows, dtype=np.int64).reshape(-1, 3).T.copy()
        return Windows(start_ns, end_ns, cells, self._cells)

    def _outside_waits(self, start_ns: int, end_ns: int) -> list[Span]:
        edges_ns, owners = self.track.cut(start_ns, end_ns)
        spans, first = [], 0
        for waiting, same in groupby(owner >= 0 and self.track.intervals[owner].waiting for owner in owners.tolist()):
            last = first + len(list(same))
            spans += [] if waiting else [(int(edges_ns[first]), int(edges_ns[last]))]
            first = last
        return spans

    def _cell(self, cells: Cells, name: str, stream: str = "") -> Cell:
        if (name, stream) not in cells:
            cells[name, stream] = Cell(name, self._cells, stream=stream)
            self._cells += 1
        return cells[name, stream]

    def _add_window(self, cell: Cell, start_ns: int, end_ns: int) -> None:
        cell.duration_ns += end_ns - start_ns
        if not cell.waiting:
            self._windows.append((start_ns, end_ns, cell.index))
