"""From a table's columns to a recording: what the readers of all tabular logs share."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from wattathlon.errors import InputError
from wattathlon.files import HEAD_BYTES, read_bytes
from wattathlon.readers.clock import SECOND_NS, Stamps
from wattathlon.readers.column import column_of, row_type
from wattathlon.readers.device_parts import EMPTY, DeviceRows, Readings, Times, readings_of
from wattathlon.readers.grid import Grid, joined, matches, words
from wattathlon.readers.layout import PLAIN, Layout, option
from wattathlon.readers.naming import unit_in
from wattathlon.readers.numbers import NO_VALUE, written
from wattathlon.readers.recording import LOG, NO_CLOCK, OWN_CLOCK, Floats, Integers, Recording, Samples
from wattathlon.readers.rows import find_header
from wattathlon.readers.steps import steps_of
from wattathlon.readers.times import read_times, with_whole_times
from wattathlon.readers.turns import count_turns, in_whole_polls, second_block
from wattathlon.record.meter import Meter
from wattathlon.record.units import quantity_of, size_of, spelled

THROTTLING_WORDS = {"active": 1.0, "not active": 0.0, "throttled": 1.0, "unthrottled": 0.0}
ALONE = "log"
LONGEST_S = 1e9


def alone(path: Path) -> dict[str, Path]:
    """Name a log of one file for storing, so that a renamed copy has the same checksum."""
    return {ALONE: path}


def header_names(path: Path) -> list[str]:
    """Return each column's name, or nothing if the file is no table."""
    if not path.is_file():
        return []
    status = path.stat()
    return list(_header_names(path, status.st_size, status.st_mtime_ns, read_bytes(path, HEAD_BYTES)))


def header_words(path: Path) -> list[str]:
    return [words(name) for name in header_names(path)]


@lru_cache(maxsize=1)
def _header_names(path: Path, *version: int | bytes) -> list[str]:
    """Every reader asks in turn, and a workbook is slow to open."""
    try:
        header = find_header(path, PLAIN)
    except InputError:
        return []
    return header.names if header else []


def logged(group: str, unit: str, subsystem: str, encloses: str, suffix: str = "", **details: Any) -> Meter:
    """Describe a meter in a log. `unit` is the tool's usual one, or empty: the file and the user can overrule it."""
    described = {"sensor": group, "quantity": quantity_of(unit or "W"), **details}
    name = f"{group}.{suffix}" if suffix else group
    return Meter(name, group, LOG, unit=unit, subsystem=subsystem, encloses=encloses, **described)


def evenly_spaced(count: int, layout: Layout, path: Path) -> Integers:
    """Give times to the samples of a log that has none."""
    if count * (layout.interval_s or 1) > LONGEST_S:
        raise InputError(
            f"{path}: at that interval its readings would last for decades. Correct {option('interval_s')}."
        )
    return np.arange(count) * round((layout.interval_s or 1) * SECOND_NS)


class Builder:
    """Gathers a table's meters. `time` names its time column, if it has one."""

    def __init__(
        self,
        format_name: str,
        grid: Grid,
        zone: str | None,
        layout: Layout,
        time: str | None = None,
        unit: str | None = None,
    ) -> None:
        self.grid, self.layout, self._zone = grid, layout, zone
        self.recording = Recording(format_name, 0, 0, warnings=grid.warnings)
        self._times: Times | None = None
        self._devices = DeviceRows([])
        self._numbers: dict[int, int] = {}
        self._read: dict[tuple[str, int | None], Readings] = {}
        self._unreadable: set[str] = set()
        self.time_column = grid.named(layout.time_column, "time_column") if layout.time_column else time
        if self.time_column:
            self._drop_remarks(self.time_column)
        if not len(self.grid):
            raise InputError(f"{grid.path}: there is no row of readings below its header. Name a log that has some.")
        self.recording.clock = OWN_CLOCK if layout.interval_s else NO_CLOCK
        if self.time_column:
            stamps = read_times(with_whole_times(self.grid, self.time_column), self.time_column, zone, layout, unit)
            self.stamps, self.recording.clock = stamps, stamps.clock
            self.recording.zone_known = zone is not None or not stamps.local

    @property
    def stamps(self) -> Stamps | None:
        """All rows' times, which a long table fetches anew each time."""
        return self._times.stamps() if self._times else None

    @stamps.setter
    def stamps(self, stamps: Stamps) -> None:
        self._times = Times(stamps, self._zone, self.grid.path)
        self._times.divide(self._devices.rows)

    def devices(self, *columns: str | None, infer: bool = True) -> dict[str, Integers]:
        """Return each device's rows, by its cells in these columns. With none, devices that take turns are numbered."""
        named = self._by_columns(columns)
        devices = self._by_turns(infer) if named is None else named
        self._devices = DeviceRows(list(devices.values()))
        self._numbers = {id(rows): number for number, rows in enumerate(self._devices.rows)}
        self._read = {key: readings for key, readings in self._read.items() if key[1] is None}
        if self._times:
            self._times.divide(self._devices.rows)
        return dict(zip(devices, self._devices.rows, strict=True))

    def _by_columns(self, columns: tuple[str | None, ...]) -> dict[str, Integers] | None:
        named = [self.grid.named(name, "device_column") for name in self.layout.device_column or []]
        cells = {name: column_of(self.grid.columns[name]) for name in [*named, *filter(None, columns)]}
        # A column of N/A, as a consumer card's serial number is, tells nothing apart.
        told = [name for name in cells if name in named or not cells[name].distinct().matching(NO_VALUE).all()]
        if not told:
            return None
        kinds = joined(*(cells[name] for name in told), by="/").distinct()
        return self._named(dict(zip(kinds.texts.to_pylist(), kinds.rows(), strict=True)), told)

    def _by_turns(self, infer: bool) -> dict[str, Integers]:
        stamps = self.stamps if infer or self.layout.devices else None
        count = self.layout.devices or (count_turns(stamps.ns) if stamps else 1)
        if count > len(self.grid):
            cause = f"it has {len(self.grid)} row(s) of readings, too few for {count} devices."
            raise InputError(f"{self.grid.path}: {cause} Correct {option('devices')}.")
        if not self.layout.devices and (count > 1 or (infer and not stamps and len(self.grid) > 1)):
            taken = f"By its times, {count} devices take turns" if count > 1 else "All rows are taken for one device's"
            cause = f"{self.grid.path.name} has no device column. {taken}"
            self.recording.warnings.append(f"{cause}; if not, give {option('devices')}")
        whole = in_whole_polls(stamps.ns, count) if stamps and count > 1 else self._all_rows()
        if whole.size < len(self.grid):
            self.recording.warnings.append(f"{len(self.grid) - whole.size} row(s) of incomplete polls were left out")
        kind = row_type(len(self.grid))
        return {str(number): np.ascontiguousarray(whole[number::count], kind) for number in range(count)}

    def _all_rows(self) -> Integers:
        return np.arange(len(self.grid), dtype=row_type(len(self.grid)))

    def add(
        self,
        meter: Meter,
        column: str,
        rows: Integers | None = None,
        window_ns: Integers | None = None,
        among: Any = None,
    ) -> None:
        """Add one column's readings in these rows, or in those of them where the mask `among` is true.

        `window_ns` is how long before its time each row's window began.
        """
        rows = self._all_rows() if rows is None else rows
        reading, meter = self.readings(meter, column, rows)
        device = self._numbers.get(id(rows))
        if device is not None:
            self._read.pop((column, device), None)
        if among is not None:
            rows, reading, window_ns = rows[among], reading[among], None if window_ns is None else window_ns[among]
        if self._times and device is not None:
            time_ns = self._times.of_device(device, among)
        elif stamps := self.stamps:
            time_ns = stamps.placed(self._zone, self.grid.path, rows)
        else:
            windowed = meter.quantity.startswith("window_")
            time_ns = evenly_spaced(rows.size + windowed, self.layout, self.grid.path)[windowed:]
            window_ns = np.diff(time_ns, prepend=0) if windowed and window_ns is None else window_ns
        samples = Samples(time_ns, reading, None if window_ns is None else time_ns - window_ns)
        again = None if window_ns is not None or meter.is_condition or self.layout.devices else second_block(samples)
        if again:
            raise InputError(
                f"{self.grid.path}: line {self.grid.lines[rows[again]]}: the time starts over, with other readings. "
                "If these are another device's, give each a file of its own. If not, give --devices 1."
            )
        self.recording.add(meter, samples)

    def values(self, column: str, rows: Integers | None = None) -> Floats:
        return self._parsed(column, rows).values

    def empty(self, column: str, rows: Integers) -> Any:
        """Return a mask of the rows whose cell has nothing in it."""
        return self._parsed(column, rows).unit_index == EMPTY

    def durations_ns(self, column: str) -> Integers:
        seconds = self.values(column)
        for row in np.flatnonzero(~((seconds >= 0) & (seconds < LONGEST_S)))[:1]:
            raise self.grid.error(row, column, "is not a duration in seconds. Correct or delete the row.")
        return np.round(seconds * SECOND_NS).astype(np.int64)

    def refuse_falling_counter(self, meter: Meter) -> None:
        """Where the format does not say, energy may be each row's own, and differences of that are no joules."""
        if meter.quantity != "energy" or self.layout.per_row is not None:
            return
        counts = [((rises < 0).sum(), rises.size) for _, rises in steps_of(self.recording.samples[meter.name])]
        if sum(falls for falls, _ in counts) >= max(4, 0.3 * sum(size for _, size in counts)):
            raise InputError(
                f"{self.grid.path}: {meter.sensor!r} falls too often for a running total. If each row has the energy "
                "since the one before, give --per-row; if it is a counter that wraps, --no-per-row (`per_row` in a "
                "platform file)."
            )

    def finish(self, expected: str) -> Recording:
        """`expected` says which columns would have had power or energy, for the error if there were none."""
        if not self.recording.meters:
            raise InputError(f"{self.grid.path}: no column holds power or energy. {expected}")
        return self.recording.spanning()

    def readings(self, meter: Meter, column: str, rows: Integers) -> tuple[Floats, Meter]:
        """Return a column's values in these rows, and the meter with the unit that they are in."""
        if meter.is_condition:
            return self._conditions(meter, column, rows)
        parsed = self._parsed(column, rows)
        values, index = parsed.values, parsed.unit_index
        in_cells = {number: text for number, text in enumerate(parsed.units) if text and (index == number).any()}
        for number, text in in_cells.items():
            if not spelled(text):
                raise self.grid.error(rows[index == number][0], column, "is in no unit of power or energy. Correct it.")
        stated = unit_in(column)[0] or next((spelled(text) for text in in_cells.values()), None)
        given = next((self.layout.units[k] for k in (meter.name, meter.sensor, column) if k in self.layout.units), None)
        # A unit for all readings must not turn a tool's counter into a gauge.
        fits = self.layout.unit and (not meter.unit or quantity_of(meter.unit) == quantity_of(self.layout.unit))
        unit = given or stated or (self.layout.unit if fits else meter.unit)
        if not unit:
            raise InputError(f"{self.grid.path}: {meter.sensor!r}: unit needed. Give it with {option('unit')}.")
        for number, text in in_cells.items():
            if quantity_of(text) != quantity_of(unit) or ("A" in text) != ("A" in unit):
                raise self.grid.error(rows[index == number][0], column, f"cannot be given in {unit}. Correct it.")
            if size_of(text) != size_of(unit):
                values = np.where(index == number, values * (size_of(text) / size_of(unit)), values)
        window = "window_" if meter.quantity.startswith("window_") or self.layout.per_row else ""
        return values, replace(meter, unit=unit, quantity=window + quantity_of(unit))

    def _parsed(self, column: str, rows: Integers | None) -> Readings:
        """Rows that `devices` gave are read with the other devices', and any others out of the whole column."""
        device = self._numbers.get(id(rows))
        if (column, device) not in self._read:
            found = written(self.grid, column, self.layout)
            if device is None:
                self._read[column, None] = readings_of(found, DeviceRows([self._all_rows()]))[0]
            else:
                self._read |= {(column, number): own for number, own in enumerate(readings_of(found, self._devices))}
        return self._read[column, None][rows] if device is None and rows is not None else self._read[column, device]

    def _conditions(self, meter: Meter, column: str, rows: Integers) -> tuple[Floats, Meter]:
        """A cell that cannot be read costs its temperature or clock, never the energy beside it."""
        if meter.quantity == "throttling":
            kinds = column_of(self.grid.columns[column]).distinct()
            texts = kinds.texts.to_pylist()
            in_words = any(text.lower() in THROTTLING_WORDS for text in texts)
            bits = np.array([_bits(text) for text in texts])[kinds.index()[rows]]
            return bits, replace(meter, unit="1") if in_words else meter
        try:
            if column not in self._unreadable:
                return self.values(column, rows), meter
        except InputError:
            self._unreadable.add(column)
        return np.full(rows.size, np.nan), meter

    def _drop_remarks(self, column: str) -> None:
        """Leave out messages and totals: rows with no time, that hold no number or come last."""
        shapes = column_of(self.grid.columns[column]).shapes()
        is_time = shapes.matching(r".*\d:\d\d.*|\W*\d.*|\pL{3,9}\.? \d\d?,? \d{4}")
        is_time &= ~shapes.matching(r"(.*\pL{4,} ){4}.*")  # A sentence, with a PCI address in it.
        if is_time.all():
            return
        untimed = shapes.spread(~is_time)
        others = self.grid.only(untimed)
        remarks = ~np.any([matches(cells, r"[-+]?[\d.,]+ ?\pL{0,3}") for cells in others.columns.values()], axis=0)
        remarks[remarks.size - untimed[::-1].argmin() :] = True
        if remarks.any():
            said = remarks & ~np.all([matches(cells, NO_VALUE) for cells in others.columns.values()], axis=0)
            if said.any():
                first = others.lines[said.argmax()]
                self.recording.warnings.append(f"{said.sum()} row(s) with no time were left out, from line {first}")
            untimed[untimed.copy()] = remarks
            self.grid = self.grid.only(~untimed)

    def _named(self, devices: dict[str, Integers], columns: list[str]) -> dict[str, Integers]:
        """`GPU0` and `gpu0` are one device. A row that names none must hold nothing but its time."""
        merged: dict[str, tuple[str, Integers]] = {}
        for name, rows in devices.items():
            if name.strip("/") or len(devices) == 1:
                first, earlier = merged.get(name.lower(), (name, rows[:0]))
                merged[name.lower()] = first, np.sort(np.append(earlier, rows)) if earlier.size else rows
                continue
            for column in (name for name in self.grid.columns if name != self.time_column):
                held = rows[matches(self.grid.columns[column].take(rows), r"[-+]?\d.*")]
                if held.size:
                    raise self.grid.error(held[0], columns[0], "names no device. Fill it in, or delete the row.")
        return dict(merged.values())


def _bits(text: str) -> float:
    try:
        return float(bits) if abs(bits := int(text, 0)) < 2**64 else np.nan
    except ValueError:
        return THROTTLING_WORDS.get(text.lower(), np.nan)
