"""Times as people write them."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute as compute

from wattathlon.errors import InputError
from wattathlon.readers.clock import DAY_NS, SECOND_NS, ZONE_OPTION, Stamps, offset_s
from wattathlon.readers.column import Column, Kinds, column_of, gathered, substituted
from wattathlon.readers.dates import days_of
from wattathlon.readers.grid import Grid, Texts, distinct, integers, joined, matches
from wattathlon.readers.layout import PLAIN, Layout, option
from wattathlon.readers.numbers import NUMBER
from wattathlon.readers.recording import OWN_CLOCK, WALL_CLOCK, Integers
from wattathlon.readers.texts import ONE, TEXT, Mask, bytes_of, digits_at, spans, texts_of
from wattathlon.readers.time_numbers import of_numbers

ZONE_HOURS = {"wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
ZONE_HOURS |= {"edt": -4, "est": -5, "cdt": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
AFTER_THE_TIME = ("am ?pm", "tz|time ?zone|utc offset")
ZONE_IN_NAME = re.compile(r"(?<![a-z])(?:utc|gmt)(?: ?[-+][\d:]+)?(?![a-z])", re.IGNORECASE)
ELAPSED = r"\d{1,4} days?,? \d\d?:\d\d:\d\d(\.\d+)?"
ISO = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d.*"
COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)[T_ -]?(\d\d)(\d\d)(\d\d)(\D.*)?$"
COMPACT_SHAPE = r"(?s)\d{8}[T_ -]?\d{6}(\D.*)?"
DATE_ALONE = r"[^:]*\d[^:]*"
DATE = r"(\d{4}[-./]\d\d?[-./]\d\d?|\d\d?[-./]\d\d?[-./]\d{4}|\d\d[-./]\d\d[-./]\d\d)([T ]00:00(:00)?)?"
CLOCK = ("hour", "minute", "second", "fraction")
STAMP = (
    r"(?i)^'?(?P<date>|.*?\D)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9})\d*)?)?"
    r"[\s\x{a0}\x{202f}]*(?P<half>[ap]\.?m\b\.?|)\s*(?P<rest>.*)$"
)


def date_column(grid: Grid, time_column: str | None) -> str | None:
    """Return the column that is named as a date, or else one that holds dates and stands beside the times."""
    names = list(grid.columns)
    place = names.index(time_column) if time_column and len(grid) else None
    beside = [] if place is None else [*names[:place][-1:], *names[place + 1 :][:1]]
    dated = (name for name in beside if matches(grid.columns[name][:100], DATE).mean() > 0.5)
    return grid.find("date|day") or next(dated, None)


def with_whole_times(grid: Grid, column: str) -> Grid:
    """Put the date, AM or PM, and zone that stand in columns of their own into a column of times."""
    cells, day = grid.columns[column], date_column(grid, column)
    if not matches(cells[:1], r".*\d:\d\d.*").all():
        return grid
    parts = [cells, *(grid.columns[name] for pattern in AFTER_THE_TIME if (name := grid.find(pattern)))]
    if day and day != column and matches(cells[:1], r"\d\d?:\d\d.*").all():
        parts.insert(0, substituted(grid.columns[day], r"[T ]00:00(:00)?$", "", r"(?s).*:\d\d"))
    return replace(grid, columns={**grid.columns, column: joined(*parts)}) if len(parts) > 1 else grid


def read_times(grid: Grid, column: str, zone: str | None, layout: Layout, unit: str | None = None) -> Stamps:
    """Read dates with times, times of day, or numbers. `unit` is that of numbers, where the format fixes it."""
    stamps, stated = _read(grid, column, zone, layout, unit), ZONE_IN_NAME.search(column)
    ahead_s = offset_s(stated[0]) if stated and stamps.local else None
    return stamps if ahead_s is None else Stamps(stamps.ns - ahead_s * SECOND_NS)


def _read(grid: Grid, column: str, zone: str | None, layout: Layout, unit: str | None) -> Stamps:
    cells = column_of(grid.columns[column])
    for kind in () if layout.time_format or not cells.shapes().matching(ISO).all() else ("UTC", None):
        with suppress(pyarrow.ArrowInvalid):  # The other way says which cell is wrong.
            return Stamps(_iso_ns(cells, kind), local=kind is None)
    if layout.time_format:
        cells = _reformatted(grid, column, cells, layout.time_format)
    else:
        cells = substituted(cells, COMPACT, r"\1-\2-\3 \4:\5:\6\7", COMPACT_SHAPE)
    if not layout.time_format and cells.shapes().matching(ELAPSED).all():
        counted = (integers(compute.extract_regex(block, r"^(?P<days>\d+)"), "days") for block in cells.blocks())
        days, cells = gathered(counted, len(cells), np.int64), substituted(cells, r"^\d+ days?,? ", "", ".*")
        return Stamps(_of_texts(grid, column, cells, zone, PLAIN).ns % DAY_NS + days * DAY_NS, OWN_CLOCK)
    shapes = cells.shapes()
    numeric = shapes.matching(rf"'?{NUMBER} ?([mun]?s|min|h)?") & ~shapes.matching(r"\d\d?\.\d\d?\.\d+")
    if shapes.counts[numeric].sum() > len(grid) / 2:
        return of_numbers(grid, column, layout, unit)
    return _of_texts(grid, column, cells, zone, layout)


def _iso_ns(cells: Column, zone: str | None) -> Integers:
    def of_block(_: int, block: Texts) -> Any:
        if compute.starts_with(block, "20").false_count:
            raise pyarrow.ArrowInvalid("a year is of another century")
        block[:1].cast(pyarrow.timestamp("ns", zone))  # Arrow is slow to refuse a whole block.
        return block.cast(pyarrow.timestamp("ns", zone)).cast("int64").to_numpy()

    return gathered(cells.each(of_block), len(cells), np.int64)


def read_time(text: str, place: str, zone: str | None, layout: Layout = PLAIN) -> Stamps:
    """Read one time that a user has given."""
    try:
        grid = Grid.of_rows(Path(), ["time"], [(1, [text])])
        stamps = read_times(grid, "time", zone, Layout(date_order=layout.date_order))
    except InputError:
        stamps = None
    if stamps is None or stamps.clock != WALL_CLOCK:
        raise InputError(f"{place}: {text!r} is not a date and time. Write it like 2025-10-26T14:30:00+01:00.")
    return stamps


def _reformatted(grid: Grid, column: str, cells: Column, time_format: str) -> Column:
    rows, is_dated = iter(range(len(cells))), re.search("%[dYyjcx]", time_format)

    def in_iso(text: str, row: int) -> str:
        try:
            time = datetime.strptime(text, time_format)
        except (ValueError, re.error):
            raise grid.error(row, column, f"does not fit {time_format!r}. Correct {option('time_format')}.") from None
        return (time if is_dated else time.time()).isoformat()

    return cells.mapped(lambda block: pyarrow.array(list(map(in_iso, block.to_pylist(), rows)), TEXT))


def _of_texts(grid: Grid, column: str, cells: Column, zone: str | None, layout: Layout) -> Stamps:
    # A spreadsheet leaves out the time of midnight.
    cells = substituted(cells, f"^({DATE_ALONE})$", r"\1 0:00", DATE_ALONE)
    shapes, remedy = cells.shapes(), f"Write it like 2025-10-26 14:30:00, or give {option('time_format')}."
    if (unread := spans(shapes.texts, STAMP)["hour"][1] == 0).any():
        raise grid.error(shapes.first_row(unread), column, f"is not a time. {remedy}")
    ns, wrong = np.empty(len(cells), np.int64), np.empty(len(cells), bool)
    outlines = cells.kinds(_clock_reader(cells, ns, wrong))
    if wrong.any():
        raise grid.error(int(wrong.argmax()), column, f"is not a whole time like the others. {remedy}")
    parts = compute.extract_regex(outlines.texts, STAMP)
    # `date` puts the year last, after the zone.
    years = compute.replace_substring_regex(parts.field("rest"), r"^(?:.*?(?:^| )(\d{4})|.*)$", r" \1")
    zones = compute.replace_substring_regex(parts.field("rest"), r"(^| )\d{4}$|\[.*\]$", "")
    first_day = int(read_time(layout.start, option("start"), zone, layout).ns[0] // DAY_NS) if layout.start else None
    if parts.field("date")[0].as_py():
        dates = joined(parts.field("date"), years)
        outlines.add(days_of(grid, column, dates, layout, outlines.first_row, first_day) * DAY_NS, ns)
    else:
        ns += np.append(0, np.cumsum(np.diff(ns) < -DAY_NS // 2)) * DAY_NS
        if first_day is None:
            return Stamps(ns, OWN_CLOCK)
        ns += first_day * DAY_NS
    return _zoned(grid, column, Stamps(ns, local=True), outlines, zones, zone)


def _clock_reader(cells: Column, ns: Integers, wrong: Mask) -> Callable[[int, Texts], Texts]:
    """It fills in a block's times of day, and which are wrong. It blanks them, so that a day's cells are all alike."""
    shapes = cells.shapes()
    places, parts = spans(shapes.texts, STAMP), compute.extract_regex(shapes.texts, STAMP)
    halved, late = ~matches(parts.field("half"), ""), matches(parts.field("half"), "p.*")
    dated = ~matches(parts.field("date"), "")
    misshapen = (dated != dated[0]) | matches(parts.field("rest"), r"[.,:]?\d{1,3}")
    last_hours = np.where(misshapen, -1, np.where(halved, 12, np.where(dated, 24, 99)))

    def read(number: int, block: Texts) -> Texts:
        (offsets, data), rows = bytes_of(block), slice(*cells.starts[number : number + 2])
        index = shapes.in_block(number, np.arange(len(shapes.texts)))
        index = index[:1] if (index == index[:1]).all() else index
        blanked, values = np.append(data, ONE), []
        for name in CLOCK:
            starts, lengths = offsets[:-1] + places[name][0].take(index), places[name][1].take(index)
            values.append(digits_at(data, starts, lengths, 9 if name == "fraction" else 0))
            for place in range(lengths.max(initial=0)):
                blanked[starts + place if place < lengths.min() else np.where(place < lengths, starts + place, -1)] = (
                    ONE
                )
        hour, minute, second, fraction_ns = values
        wrong[rows] = (hour > last_hours.take(index)) | (minute > 59) | (second > 60)
        hour = np.where(halved.take(index), hour % 12 + 12 * late.take(index), hour) if halved.any() else hour
        ns[rows] = ((hour * 60 + minute) * 60 + second) * SECOND_NS + fraction_ns
        return texts_of(offsets, blanked)

    return read


def _zoned(grid: Grid, column: str, stamps: Stamps, outlines: Kinds, zones: Texts, zone: str | None) -> Stamps:
    names, index = distinct(zones)
    offsets = [ZONE_HOURS[name.lower()] * 3600 if name.lower() in ZONE_HOURS else offset_s(name) for name in names]
    for number, name in enumerate(names):
        if offsets[number] is None and not re.fullmatch("[A-Za-z]{3,5}|", name):
            cause = f"ends in {name!r}, which is no zone. Write it like 14:30:00+01:00."
        elif offsets[number] is None and zone is None and len(names) > 1:
            cause = f"is not in the zone of the others: time zone needed. Give {ZONE_OPTION}."
        else:
            continue
        raise grid.error(outlines.first_row(index == number), column, cause)
    lacking = np.array([offset is None for offset in offsets])[index]
    if lacking.all():
        return stamps
    rows = outlines.spread(lacking)
    outlines.add(np.array([offset or 0 for offset in offsets])[index] * -SECOND_NS, stamps.ns)
    stamps.ns[rows] = stamps.placed(zone, grid.path, rows)
    return replace(stamps, local=False)
