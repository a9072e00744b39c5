"""The shape that most tools' logs share: a time, a device, and a few named columns."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from wattathlon.readers.builder import Builder
from wattathlon.readers.grid import Grid, distinct
from wattathlon.readers.recording import Floats, Integers
from wattathlon.record.meter import Meter
from wattathlon.record.meters.vendor import CONDITION_QUANTITIES

TIME = ("timestamp", "time( stamp)?|date ?time|ts|epoch", r"(time|timestamp|unix|epoch) \w+|date")
"""The tools' own name for it, and what people call a time that they add."""


@dataclass(frozen=True)
class Reading:
    """A column of power or energy. `pattern` matches the `words` of its name."""

    pattern: str
    unit: str
    window_s: float | None = None


@dataclass(frozen=True)
class Columns:
    readings: Mapping[str, Reading]
    """The counter comes first. The first that has values is named after the device, the others by their keys."""
    conditions: Mapping[str, str] = field(default_factory=dict)
    memory_unit: str = "MiB"
    throttling_unit: str | None = None
    """`1` where any value but zero is a limit. NVIDIA's lowest bits are none."""

    def add(self, builder: Builder, load: Meter, rows: Integers) -> None:
        for number, (kind, column) in enumerate((self.working(builder, rows) or self.found(builder.grid)).items()):
            name, reading = f"{load.group}.{kind}" if number else load.group, self.readings[kind]
            builder.add(replace(load, name=name, unit=reading.unit, window_s=reading.window_s), column, rows)
        self.add_conditions(builder, load, rows)

    def found(self, grid: Grid) -> dict[str, str]:
        return {kind: column for kind, reading in self.readings.items() if (column := grid.find(reading.pattern))}

    def working(self, builder: Builder, rows: Integers) -> dict[str, str]:
        found = self.found(builder.grid).items()
        return {kind: column for kind, column in found if np.isfinite(builder.values(column, rows)).any()}

    def values(self, builder: Builder, rows: Integers) -> Floats:
        """Return a row of readings for each poll of one device."""
        columns = [builder.values(column)[rows] for column in self.found(builder.grid).values()]
        return np.array(columns, dtype=float).reshape(-1, rows.size).T

    def add_conditions(self, builder: Builder, load: Meter, rows: Integers) -> None:
        for name, pattern in self.conditions.items():
            if column := builder.grid.find(pattern):
                quantity = CONDITION_QUANTITIES.get(name, name)
                unit = {"memory": self.memory_unit, "throttling": self.throttling_unit}.get(quantity)
                builder.add(load.condition(name, quantity, unit), column, rows)


@dataclass(frozen=True)
class Device:
    number: int
    label: str
    """Its cells in the column that tells devices apart, or nothing if they only take turns."""
    rows: Integers


def devices_of(builder: Builder, identity: str | None, index: str | None) -> list[Device]:
    """Devices have the numbers in the column `index`, or else those of their order in the log."""
    host = builder.grid.find("(host|node)( ?name)?")
    if host and len(distinct(builder.grid.columns[host])[0]) == 1:
        host = None
    parts = builder.devices(host, identity)
    stated = [re.fullmatch(r"\D*(\d{1,9})", first_cell(builder.grid, index, rows)) for rows in parts.values()]
    numbers = [int(number[1]) for number in stated if number]
    numbers = numbers if len(set(numbers)) == len(parts) else list(range(len(parts)))
    labelled = host or identity or builder.layout.device_column
    return [Device(n, name if labelled else "", rows) for n, (name, rows) in zip(numbers, parts.items(), strict=True)]


def first_cell(grid: Grid, column: str | None, rows: Integers) -> str:
    return str(grid.columns[column][int(rows[0])]) if column else ""


def repeats(one: Floats, other: Floats) -> bool:
    """Tell whether two devices show one sensor, which may be refreshed between their reads."""
    polls = min(len(one), len(other))
    both = np.isfinite(one[:polls] + other[:polls])
    return bool(both.any() and (one[:polls] == other[:polls])[both].mean() > 0.8)
