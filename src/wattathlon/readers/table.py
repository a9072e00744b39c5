"""Any table of power or energy against time, wide or long."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from wattathlon.errors import InputError, suggest
from wattathlon.files import read_head
from wattathlon.readers.builder import ALONE, Builder, alone, logged
from wattathlon.readers.grid import Grid, distinct, words
from wattathlon.readers.layout import PLAIN, Layout, option
from wattathlon.readers.naming import (
    UNKNOWN,
    UNNAMED,
    is_about_power,
    is_consumption,
    is_other_quantity,
    load_name,
    unit_in,
)
from wattathlon.readers.numbers import is_numeric
from wattathlon.readers.phase_table import edges_ns
from wattathlon.readers.recording import Integers, Recording
from wattathlon.readers.rows import find_header
from wattathlon.readers.steps import are_evenly_spread, steps_of
from wattathlon.readers.table_axes import device_columns, refuse_own_times, time_column, window_columns
from wattathlon.readers.table_tree import TOTAL, arranged
from wattathlon.readers.times import date_column
from wattathlon.readers.turns import count_turns
from wattathlon.record.meter import Meter
from wattathlon.record.units import quantity_of, spelled

FORMAT = "table"
PER_ROW = re.compile(r"\b(delta|interval|increment(al)?)\b")
SUMMARY = re.compile(r"average|avg|mean|median")


@dataclass(frozen=True)
class Candidate:
    """One column's readings for one device, which may be a meter."""

    label: str
    """What the user would call it: the column's name, or in a long table the device's."""
    column: str
    device: str
    rows: Integers
    unit: str | None
    name: str = ""


def files(path: Path) -> dict[str, Path]:
    header = find_header(path, PLAIN)
    # A file with one column or no rows is claimed too if it is plainly meant for one, so that the error can say why.
    first_name = header.names[0] if header else read_head(path).strip().partition("\n")[0]
    meant = re.match(r'"?(time|power|energy|phase)', first_name, re.IGNORECASE)
    return alone(path) if meant or (header and len(header.names) > 1) else {}


def read(paths: dict[str, Path], zone: str | None, layout: Layout) -> Recording:
    grid = Grid.open(paths[ALONE], layout)
    builder = Builder(FORMAT, grid, zone, layout, time_column(grid, layout))
    by_columns = device_columns(builder)
    devices = builder.devices(*by_columns, infer=False)
    if len(devices) == 1 and not by_columns:
        devices = {"": next(iter(devices.values()))}
    candidates = _candidates(builder, devices, by_columns)
    chosen = _mapped(candidates, builder) if layout.columns else _recognised(candidates, builder)
    refuse_own_times(builder, list(dict.fromkeys(one.name for one in chosen)))
    meters, window_ns = _meters(chosen, layout), _windows_ns(builder, zone)
    for meter, candidate in sorted(zip(meters, chosen, strict=True), key=lambda pair: pair[0].name != pair[0].group):
        rows, among = candidate.rows, _own_rows(builder, candidate, len(chosen) > 1)
        per_row = layout.per_row is None and meter.quantity == "energy" and PER_ROW.search(words(candidate.label))
        if window_ns is not None or per_row:
            meter = replace(meter, quantity=f"window_{meter.quantity}")
        builder.add(meter, candidate.column, rows, None if window_ns is None else window_ns[rows], among)
    recording = builder.finish(f"Name one with {option('columns')}.")
    recording.meters = arranged(recording.meters, recording.warnings, recording.samples)
    for meter in recording.meters:
        _refuse_several_devices(grid.path, meter, recording, layout)
        builder.refuse_falling_counter(meter)
        if meter.quantity.startswith("window_") and recording.samples[meter.name].since_ns is None:
            recording.warnings.append(f"{meter.name}: its first row is left out, since nothing says when it began")
    return recording


def _windows_ns(builder: Builder, zone: str | None) -> Integers | None:
    """Return how long each row's reading lasts, where rows have a start and an end."""
    columns = window_columns(builder.grid)
    if not columns or builder.time_column != columns[1] or builder.layout.per_row is False:
        return None
    start_ns, end_ns = edges_ns(builder, *columns, zone)
    return end_ns - start_ns


def _candidates(builder: Builder, devices: dict[str, Integers], by_columns: list[str]) -> list[Candidate]:
    grid, unit_column = builder.grid, builder.grid.find("units?")
    axes = (
        builder.time_column,
        *(window_columns(grid) or ()),
        *by_columns,
        unit_column,
        date_column(grid, builder.time_column),
    )
    columns = [name for name in grid.columns if name not in axes and not name.startswith("#")]
    columns = [name for name in columns if is_numeric(grid, name) or unit_in(name)[0] or is_about_power(name)]
    found, units = [], distinct(grid.columns[unit_column]) if unit_column and columns else None
    for device, rows in devices.items():
        beside = _unit_beside(grid, unit_column, *units, rows) if unit_column and units else None
        if len(by_columns) <= 1 and device.isdigit():
            device = (load_name(by_columns[0]).split("_")[0] if by_columns else "device") + device
        for column in columns:
            cells = grid.columns[column].take(rows[:50]).to_pylist()
            in_cells = next(filter(None, (spelled(re.sub(r"^.*\d\s*", "", cell)) for cell in cells if cell)), None)
            unit = unit_in(column)[0] or in_cells or (beside if unit_column else unit_in(device)[0])
            label = device if device and len(columns) == 1 else " ".join(filter(None, [device, column]))
            if unit or not unit_column:
                found.append(Candidate(label, column, device, rows, unit))
    return found


def _unit_beside(grid: Grid, column: str, every: list[str], index: Integers, rows: Integers) -> str | None:
    index = index[rows]
    texts = [every[number] for number in np.unique(index)]
    if len({spelled(text) for text in texts if text}) > 1:
        raise grid.error(rows[index != index[0]][0], column, "is not the unit of the rows above. Write all alike.")
    return spelled(max(texts))


def _recognised(candidates: list[Candidate], builder: Builder) -> list[Candidate]:
    """Take what has a unit of power or energy, or is named so. Amperes serve only where nothing else does."""
    layout = builder.layout
    drawn = [one for one in candidates if is_consumption(one.column) and is_consumption(_metric(one))]
    # `img_w` beside `img_h` is a width, and an `Average` beside what it averages is no load.
    widths = {name[:-1] + "w" for name in map(words, builder.grid.columns) if name.endswith(" h")}
    drawn = [one for one in drawn if words(one.column) not in widths]
    drawn = [one for one in drawn if not SUMMARY.fullmatch(words(unit_in(one.label)[1]))] or drawn
    given = [one for one in drawn if {one.label, one.column} & layout.units.keys()]
    real = [
        one
        for one in drawn
        if one in given or ("A" not in one.unit if one.unit else is_about_power(f"{one.device} {one.column}"))
    ]
    chosen = real or [one for one in drawn if one.unit] or [one for one in drawn if not is_other_quantity(one.label)]
    if not real and not layout.unit and not any(one.unit for one in drawn) and drawn:
        names = ", ".join(dict.fromkeys(one.column for one in drawn))
        remedy = f"Give it with {option('unit')}, and choose columns with {option('columns')}."
        raise InputError(f"{builder.grid.path}: {names}: unit needed, since none of these states one. {remedy}")
    return [replace(one, name=_name(one)) for one in chosen]


def _metric(candidate: Candidate) -> str:
    """A device's name says what was read only where the column's does not."""
    return "" if unit_in(candidate.column)[0] or is_about_power(candidate.column) else candidate.device


def _name(candidate: Candidate) -> str:
    device = candidate.device
    if _metric(candidate) and (unit_in(device)[0] or is_about_power(device)):
        device = load_name(device)
    return "_".join(filter(None, [device, load_name(candidate.column)])) or UNNAMED


def _numbers_in(labels: list[str], pattern: re.Pattern[str]) -> list[str] | None:
    """Return each column's number where the `*` stands, so that a meter keeps it whatever others there are."""
    starred = [" ".join(found.groups()) if (found := pattern.fullmatch(label)) else "" for label in labels]
    numbers = ["_".join(re.findall(r"\d+", text)) for text in starred]
    return numbers if all(numbers) and len(set(numbers)) == len(numbers) else None


def _mapped(candidates: list[Candidate], builder: Builder) -> list[Candidate]:
    chosen: list[Candidate] = []
    for name, wanted in builder.layout.columns.items():
        pattern = re.compile("(.*)".join(map(re.escape, wanted.split("*"))), re.IGNORECASE)
        found = [one for one in candidates if pattern.fullmatch(one.column) or pattern.fullmatch(one.label)]
        found = found or [one for one in candidates if words(wanted) in (words(one.column), words(one.label))]
        if not found:
            known = {text for one in candidates for text in (one.column, one.label)}
            cause = f"{option('columns')} names {wanted!r}, but no column of numbers has that name."
            raise InputError(f"{builder.grid.path}: {cause} {suggest(wanted, known)}")
        loads = list(dict.fromkeys(_name(one) if "{" in one.column else one.label for one in found))
        numbers = _numbers_in(loads, pattern) if "*" in wanted else None
        for one in found:
            number = loads.index(_name(one) if "{" in one.column else one.label)
            if any(one.label == other.label for other in chosen):
                raise InputError(f"{builder.grid.path}: {option('columns')} takes {one.label!r} twice. Remove one.")
            own = name if len(loads) == 1 else f"{name}.{one.device}" if one.device else f"{name}{number}"
            own = f"{name}{numbers[number]}" if numbers and not one.device else own
            chosen.append(replace(one, name=own, unit=builder.layout.units.get(name, one.unit)))
    return chosen


def _meters(chosen: list[Candidate], layout: Layout) -> list[Meter]:
    """Columns of one name are one load, and its counter comes first."""
    units = [layout.units.get(one.label) or layout.units.get(one.column) or one.unit or layout.unit for one in chosen]
    counters = [bool(unit) and quantity_of(str(unit)) == "energy" for unit in units]
    gauged = {one.name for one, counter in zip(chosen, counters, strict=True) if not counter}
    meters: dict[int, Meter] = {}
    for index in sorted(range(len(chosen)), key=lambda index: not counters[index]):
        group = chosen[index].name
        # `total_energy` beside `power` is a running total, not a sum of loads.
        plain = TOTAL.sub(r"\1", group).strip("_") or UNNAMED
        group = plain if counters[index] and group not in gauged and plain in gauged else group
        taken = sum(meter.group == group for meter in meters.values())
        suffix = "" if not taken else "power" if taken == 1 and not counters[index] else str(taken + 1)
        meters[index] = logged(group, units[index] or "", "unattributed", UNKNOWN, suffix, sensor=chosen[index].label)
    return [meters[index] for index in range(len(chosen))]


def _own_rows(builder: Builder, candidate: Candidate, among_others: bool) -> Any:
    """Where meters of different periods share a table, an empty cell is no failed read. Return a mask, or None."""
    empty = builder.empty(candidate.column, candidate.rows)
    sparse = (
        (among_others or len(builder.grid.columns) > 2) and empty.sum() > max(2, empty.size / 10) and not empty.all()
    )
    return ~empty if sparse else None


def _refuse_several_devices(path: Path, meter: Meter, recording: Recording, layout: Layout) -> None:
    samples = recording.samples[meter.name]
    if layout.devices or are_evenly_spread(samples):
        return
    count = span_ns = 0
    for steps_ns, _ in steps_of(samples):
        count, span_ns = count + steps_ns.size, span_ns + int(steps_ns.sum())
    near_ns, enough = span_ns / max(count, 1) / 3, max(3, (count + 1) / 3)

    def count_clashes(within_ns: float) -> int:
        found = (((steps == 0) | (steps < within_ns)) & (rises != 0) for steps, rises in steps_of(samples))
        return sum(map(np.count_nonzero, found))

    clashes = count_clashes(near_ns)
    if clashes >= enough and count_turns(np.sort(samples.time_ns[np.isfinite(samples.reading)])) == 1:
        clashes = count_clashes(0)
    if clashes >= enough:
        raise InputError(
            f"{path}: {meter.sensor!r} has different readings at or near one time, {clashes} times. If they are "
            f"several devices', give {option('device_column')} or --devices. If the times were rounded, use the file "
            "as it was recorded. To read it as one meter all the same, give --devices 1."
        )
