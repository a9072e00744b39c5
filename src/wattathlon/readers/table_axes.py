"""Which columns of any table give a row's time, and which its device."""

import re

import numpy as np

from wattathlon.errors import InputError
from wattathlon.readers.builder import Builder
from wattathlon.readers.column import Cells, column_of, count_changes, has_distinct
from wattathlon.readers.grid import Grid, matches, words
from wattathlon.readers.layout import Layout, option
from wattathlon.readers.naming import is_about_power, unit_in
from wattathlon.readers.numbers import is_numeric
from wattathlon.readers.phase_table import END, START
from wattathlon.readers.texts import encoded
from wattathlon.readers.times import date_column
from wattathlon.readers.turns import count_turns

TIME = (
    "time|timestamp|time stamp|date ?time",
    r"(date and )?time.*|.* time(stamp)?( .*)?|date ?time .*",
    r"(t|ts|utc|epoch|unix|elapsed|seconds?|secs?)( .*)?|.* at",
)
HOSTS = r"(host|node|server|machine|instance|rack|pdu)( ?(name|id))?"
PARTS = r"(device|gpu|card|socket|outlet|psu|channel|meter|sensor|component|source)( ?(name|id|idx|index|uuid))?|uuid"
METRICS = r"(metric|measurement|variable|field|series|name)( ?(name|id))?"
MOST_NUMBER = 63


def window_columns(grid: Grid) -> tuple[str, str] | None:
    """Return the columns of a start and an end, if each row has both."""
    start, end = grid.find(START), grid.find(END)
    return (start, end) if start and end and not (unit_in(start)[0] or unit_in(end)[0]) else None


def time_column(grid: Grid, layout: Layout) -> str | None:
    def share(column: str, pattern: str) -> float:
        return float(matches(grid.columns[column][:100], pattern).mean()) if len(grid) else 1.0

    with_clock = [name for name in grid.columns if share(name, r".*\d:\d\d.*") > 0.5]
    named = [name for pattern in TIME for name in grid.columns if re.fullmatch(pattern, words(name))]
    candidates = [*(window_columns(grid) or ())[1:], *named, *with_clock, grid.find("date|day")]
    time = next((name for name in candidates if name and share(name, r".*\d.*") > 0), None)
    if time is None and not (layout.time_column or layout.interval_s):
        remedy = f"Name it with {option('time_column')}, or give {option('interval_s')}."
        raise InputError(f"{grid.path}: none of its columns is the time: {', '.join(grid.columns)}. {remedy}")
    return time


def refuse_own_times(builder: Builder, loads: list[str]) -> None:
    """`time_cpu` beside `time_gpu` means that the loads do not share a row's time."""
    for name in [] if builder.layout.time_column else builder.grid.columns:
        load = re.sub(r"\btime(stamp)?\b| ", "", words(name))
        if name != builder.time_column and "time" in words(name) and load in loads and len(loads) > 1:
            remedy = f"Read one at a time, with {option('time_column')} and --column."
            raise InputError(f"{builder.grid.path}: {name!r} gives {load} times of its own. {remedy}")


def device_columns(builder: Builder) -> list[str]:
    """Take the columns that are named like a device's, or else one whose few values take turns as the times do."""
    grid, layout = builder.grid, builder.layout
    if layout.device_column or layout.devices:
        return [grid.named(name, "device_column") for name in layout.device_column or []]
    time = builder.time_column
    skipped = {time, *(window_columns(grid) or ()), grid.find("units?"), date_column(grid, time)}
    mapped = {words(column) for column in layout.columns.values()}
    others = [name for name in grid.columns if name not in skipped and words(name) not in mapped]
    cells = {name: grid.columns[name] for name in others if not (unit_in(name)[0] or is_about_power(name))}
    varied = [name for name in cells if has_distinct(cells[name], 1, but="")]
    worded = [name for name in cells if not is_numeric(grid, name) and has_distinct(cells[name], 0, but="")]

    def are_few(name: str) -> bool:
        return name in varied and not has_distinct(cells[name], len(grid) / 2)

    def take_turns(name: str) -> bool:
        return name in varied and count_changes(cells[name]) / (len(grid) - 1) > 0.8 and are_few(name)

    # A column `gpu` holds watts or per cent in a wide table, and a few small numbers in a long one.
    named = [
        name
        for pattern in (HOSTS, f"{PARTS}|index|id", METRICS)
        for name in [*worded, *(name for name in cells if name not in worded)]
        if re.fullmatch(pattern, words(name)) and (name in varied or pattern == METRICS or len(others) == 2)
        if name in worded or (_are_small_numbers(cells[name]) and are_few(name))
    ]
    if named or not varied or (stamps := builder.stamps) is None:
        return named
    turns = count_turns(stamps.ns)
    if turns > 1 or np.count_nonzero(np.diff(np.sort(stamps.ns, kind="stable"))) + 1 < 0.75 * len(grid):
        fitting = [n for n in varied if not has_distinct(cells[n], turns) and has_distinct(cells[n], turns - 1)]
        return [*filter(take_turns, fitting), *(name for name in worded if name in varied)][:1]
    for name in filter(take_turns, worded):
        remedy = f"If it names devices, give {option('device_column')}. If not, give --devices 1."
        raise InputError(f"{grid.path}: the values of {name!r} take turns from row to row. {remedy}")
    return []


def _are_small_numbers(cells: Cells) -> bool:
    texts = (text for block in column_of(cells).blocks() for text in encoded(block)[0].to_pylist())
    return all(re.fullmatch(r"\d*", text) and int(text or 0) <= MOST_NUMBER for text in texts)
