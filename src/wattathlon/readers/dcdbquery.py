"""The output of DCDB's `dcdbquery`. A sensor's path says where it is: `/rack/node/gpu0/power`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wattathlon.errors import InputError
from wattathlon.readers.builder import Builder, alone, logged
from wattathlon.readers.grid import matches, words
from wattathlon.readers.layout import Layout, option
from wattathlon.readers.naming import UNKNOWN, UNNAMED, is_about_power, is_consumption, load_name, subsystem_of, unit_in
from wattathlon.readers.polls import Polls, Record, Table, cells_of, has_line
from wattathlon.readers.recording import Integers, Recording
from wattathlon.readers.table_tree import added_blindly
from wattathlon.record.units import quantity_of

FORMAT = "dcdbquery"
HEADER = r"(?i:(?=.*\bSensor\b)(?=.*\bTime\b)[^/\n]*$)"


@dataclass(frozen=True)
class Sensor:
    path: str
    column: str
    rows: Integers
    unit: str

    @property
    def folders(self) -> tuple[str, ...]:
        return tuple(filter(None, self.path.split("/")[:-1]))

    @property
    def load(self) -> tuple[str, ...]:
        """`/n1/power` and `/n1/energy` are one load, which encloses `/n1/pkg_power`."""
        own = load_name(self.path.rpartition("/")[2])
        return (*self.folders, own) if own else self.folders or (UNNAMED,)


def files(path: Path) -> dict[str, Path]:
    return alone(path) if has_line(path, rf"\W?dcdbquery \S.*\n\W*^{HEADER}|\W?Sensor\W+Time\W+Value.*\n\W?/") else {}


def read(paths: dict[str, Path], zone: str | None, layout: Layout) -> Recording:
    (path,) = paths.values()
    polls = Polls(path)
    records = (record for table in polls.tables(HEADER) for record in _records(polls, table))
    grid = polls.grid(records, "Check the sensors' names and the times.")
    builder = Builder(FORMAT, grid, zone, layout, grid.find("time"))
    # Counters come first, and so are counted.
    sensors = sorted(_sensors(builder), key=lambda sensor: quantity_of(sensor.unit) != "energy")
    kinds = {sensor.load: _kind(sensor) for sensor in sensors}
    parents = {load: next((load[:n] for n in range(len(load) - 1, 0, -1) if load[:n] in kinds), ()) for load in kinds}
    roots = [load for load in kinds if not parents[load]]
    mixed = any(kinds[root] for root in roots)
    for sensor in sensors:
        group, kind, parent = ".".join(sensor.load), kinds[sensor.load], ".".join(parents[sensor.load])
        taken = sum(meter.group == group for meter in builder.recording.meters)
        suffix = "" if not taken else "power" if taken == 1 and quantity_of(sensor.unit) == "power" else str(taken + 1)
        subsystem = kind or (UNKNOWN if parent or mixed else "unattributed")
        encloses = f"{sensor.path}, by its name" if kind else UNKNOWN
        meter = logged(group, sensor.unit, subsystem, encloses, suffix, sensor=sensor.path, parent=parent or None)
        builder.add(meter, sensor.column, sensor.rows)
        builder.refuse_falling_counter(builder.recording.meters[-1])
    unknown = [".".join(root) for root in roots if not kinds[root]]
    if unknown and len({re.sub(r"\d+", "", ".".join(root)) for root in roots}) > 1:
        builder.recording.warnings.append(added_blindly(unknown))
    return builder.finish(
        f"Query sensors of power or energy with no function, or give one's unit with {option('unit')}."
    )


def _records(polls: Polls, table: Table) -> Iterator[Record]:
    """A line with no time in it is a message."""
    names = [re.sub(r"^\w+", lambda word: word[0].title(), name) for name in cells_of(table.header, table.header)]
    for line in table.lines:
        cells = cells_of(line, table.header)
        if len(cells) > 1 and re.search(r"\d:\d\d|\d{10}", line.text):
            yield polls.record(line, names, cells)


def _sensors(builder: Builder) -> list[Sensor]:
    """Take the sensors of power and energy. The unit is in the header, if DCDB knows it, or else in the name."""
    grid, layout, others = builder.grid, builder.layout, []
    sensors: list[Sensor] = []
    columns = [column for column in grid.columns if re.fullmatch(r"Value( ?\(.*\))?", column)]
    filled = {column: ~matches(grid.columns[column], "") for column in columns}
    devices = builder.devices(grid.find("sensor"))
    any_named = any(unit_in(column)[0] for column in columns) or any(is_about_power(path) for path in devices)
    for path, rows in devices.items():
        leaf, count = path.rpartition("/")[2], len(sensors)
        for column in (column for column in columns if filled[column][rows].any()):
            stated = unit_in(column)[0] if words(column) != "value" else unit_in(leaf)[0]
            unitless = words(column) == "value" and not stated and (is_about_power(leaf) or not any_named)
            drawn = is_consumption(leaf) and (unitless or (stated is not None and "A" not in stated))
            if drawn or path in layout.units:
                named = layout.units.get(".".join(Sensor(path, column, rows, "").load))
                unit = layout.units.get(path) or stated or named or layout.unit
                if not unit:
                    remedy = f"`dcdbconfig sensor show` has it. Give it with {option('unit')}."
                    raise InputError(f"{grid.path}: {path!r}: unit needed. {remedy}")
                sensors.append(Sensor(path, column, rows[np.flatnonzero(filled[column][rows])], unit))
        others += [path] if len(sensors) == count else []
    if others:
        builder.recording.warnings.append(f"left out, as no power or energy that is drawn: {', '.join(others)}")
    return sensors


def _kind(sensor: Sensor) -> str | None:
    """Only the sensor's own name and its folder's tell: the rack above them holds everything."""
    names = sensor.load[max(len(sensor.folders) - 1, 0) :]
    return next(filter(None, map(subsystem_of, reversed(names))), None)
