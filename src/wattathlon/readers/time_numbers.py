"""Times that are numbers: Unix time, a log's own seconds, or a spreadsheet's serial dates."""

import re
from typing import Any

import numpy as np

from wattathlon.readers.clock import DAY_NS, SECOND_NS, Stamps
from wattathlon.readers.column import gathered
from wattathlon.readers.grid import Grid, Texts, matches, words
from wattathlon.readers.layout import Layout, option
from wattathlon.readers.numbers import Written, written
from wattathlon.readers.recording import LARGEST, OWN_CLOCK, WALL_CLOCK, Integers
from wattathlon.readers.texts import bytes_of, digits_at, encoded, shaped, spans, stretches

UNIT_NS = {
    "s": SECOND_NS,
    "ms": 10**6,
    "us": 1000,
    "ns": 1,
    "min": 60 * SECOND_NS,
    "h": 3600 * SECOND_NS,
    "days": DAY_NS,
}
UNIT_WORDS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|millis(econds?)?",
    "us": "[u\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]s|usecs?|micros(econds?)?",
    "ns": "ns|nsecs?|nanos(econds?)?",
    "min": "mins?|minutes?",
    "h": "h|hrs?|hours?",
}
UNIX_S = (9.4e8, 4.2e9)
SERIAL_DAYS = (36_526, 73_050)
SERIAL_OF_1970 = 25_569


def _unit_in(column: str) -> str | None:
    named = words(column).split()
    return next((unit for unit, said in UNIT_WORDS.items() if any(re.fullmatch(said, word) for word in named)), None)


def of_numbers(grid: Grid, column: str, layout: Layout, unit: str | None) -> Stamps:
    unit = layout.time_unit or unit or _unit_in(column)
    found = written(grid, column, layout)
    if not found.has_value.all():
        raise grid.error(found.shapes.first_row(~found.has_value), column, "is not a time. Correct or delete the row.")
    stated = set(found.units) - {""}
    if len(stated) > 1 or not stated <= UNIT_NS.keys():
        others = np.array([not re.fullmatch("|s", text, re.IGNORECASE) for text in found.units])
        row = found.shapes.first_row(others[found.unit_index])
        raise grid.error(row, column, "is not in the unit of the other times. Write them all alike.")
    values = found.values()
    if max(values.max(), -values.min()) > LARGEST:
        raise grid.error(int(np.abs(values).argmax()), column, "is too large for a time. Correct or delete the row.")
    middle = float(np.median(values))
    by_size = next((u for u in ("s", "ms", "us", "ns") if UNIX_S[0] < middle * UNIT_NS[u] / 1e9 < UNIX_S[1]), None)
    unit = unit or next(iter(stated), None) or by_size
    if unit is None and _may_be_times_of_day(values):
        cause = "may be seconds, or a time of day with no colons."
        raise grid.error(0, column, f"{cause} Give {option('time_unit')}, or --time-format %H%M%S.")
    if unit is None and (middle > UNIX_S[1] or _may_be_serial_dates(values, words(column).startswith(("date", "day")))):
        cause = "may be seconds, a finer unit or a spreadsheet's serial date."
        raise grid.error(0, column, f"{cause} Say which with {option('time_unit')}.")
    unit = unit or "s"
    unix = unit == "days" or UNIX_S[0] < _seconds(middle, unit) < UNIX_S[1]
    if _are_stray(np.array([values.min(), values.max()]), unit, unix).any():
        row = int(_are_stray(values, unit, unix).argmax())
        raise grid.error(row, column, f"is out of range in {unit}. Correct it, or give {option('time_unit')}.")
    if unit == "days":
        return Stamps(np.round(_seconds(values, unit) * 1000).astype(np.int64) * 10**6, local=True)
    has_exponent = found.shapes.matching(r"(?s).*e.*").any()
    shortened = unix and has_exponent and any(found.each(lambda digits: matches(digits, r".{1,10}e.*").any()))
    if shortened and np.unique(values).size < values.size:
        raise grid.error(0, column, "has been rounded by a spreadsheet. Use the file as it was recorded.")
    return Stamps(_exact_ns(found, values, UNIT_NS[unit]), WALL_CLOCK if unix else OWN_CLOCK)


def _seconds(values: Any, unit: str) -> Any:
    return (values - SERIAL_OF_1970) * 86_400 if unit == "days" else values * UNIT_NS[unit] / 1e9


def _are_stray(values: Any, unit: str, unix: bool) -> Any:
    seconds = _seconds(values, unit)
    return (seconds < UNIX_S[0]) & unix | (np.abs(seconds) > UNIX_S[1])


def _exact_ns(found: Written, values: Any, unit_ns: int) -> Integers:
    """A double cannot hold Unix time to the nanosecond, so the whole part is read apart."""
    try:
        return gathered(found.each(lambda digits: _in_two_parts(digits, unit_ns)), values.size, np.int64)
    except _NotPlain:
        return np.array(np.round(values * unit_ns), dtype=np.int64)


class _NotPlain(Exception):
    """A number has a sign or an exponent, or its whole part is missing or too long."""


def _in_two_parts(digits: Texts, unit_ns: int) -> Integers:
    (shapes, index), (offsets, data) = encoded(shaped(digits)), bytes_of(digits)
    lengths = spans(shapes, r"^(?P<whole>\d{1,19})(?:\.\d*)?$")["whole"][1]
    if not lengths.all():
        raise _NotPlain
    if not matches(shapes, r".*\..*").any():
        return np.asarray(digits.cast("int64").to_numpy() * unit_ns)
    lengths, zeroed = lengths.take(index), data.copy()
    last_digits = offsets[:-1] + lengths - 1
    zeroed[last_digits] = ord("0")
    fraction = stretches(zeroed, last_digits, offsets[1:]).cast("double").to_numpy()
    return np.asarray(digits_at(data, offsets[:-1], lengths) * unit_ns + np.round(fraction * unit_ns).astype(np.int64))


def _may_be_times_of_day(values: Any) -> bool:
    """As HHMMSS, such numbers would be more evenly spaced."""
    if values.size < 3 or not 10_000 <= values.max() < 240_000:
        return False
    hour, minute, second = values // 10_000, values // 100 % 100, values % 100
    if max(minute.max(), second.max()) >= 60:
        return False
    return bool(np.ptp(np.diff(hour * 3600 + minute * 60 + second)) < np.ptp(np.diff(values)) / 2)


def _may_be_serial_dates(values: Any, named_date: bool) -> bool:
    """As days, such numbers would fall on whole seconds. As seconds, they would be under a millisecond apart."""
    in_range = bool(SERIAL_DAYS[0] < values.min() <= values.max() < SERIAL_DAYS[1])
    if named_date or not in_range or np.allclose(values, values.round(4), 0, 1e-9):
        return named_date and in_range
    steps = np.diff(np.unique(values))
    decimals = next((n for n in range(5, 9) if np.allclose(values, values.round(n), 0, 1e-10)), 9)
    off_s = np.abs(values * 86_400 - (values * 86_400).round()).max()
    return bool(off_s <= 86_400 / 10**decimals / 1.9 or (steps.size and np.median(steps) < 0.0005))
