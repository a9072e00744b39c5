"""Dates, whose order of day, month and year is never guessed."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date

import numpy as np

from wattathlon.readers.grid import Grid, Texts, distinct
from wattathlon.readers.layout import Layout, option
from wattathlon.readers.recording import Integers
from wattathlon.readers.texts import Mask

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def days_of(
    grid: Grid, column: str, dates: Texts, layout: Layout, row_of: Callable[[Mask], int], first_day: int | None = None
) -> Integers:
    """Return days since 1970, by the one order of day, month and year that fits every date.

    `row_of` gives the first row that has one of some of the dates. `first_day` is the first row's, if the user gave it.
    """
    texts, index = distinct(dates)
    orders = [layout.date_order] if layout.date_order else ["ymd", "dmy", "mdy"]
    readings = [[_day(text, order) for text in texts] for order in orders]
    whole = {tuple(days) for days in readings if None not in days}
    whole = {days for days in whole if days[0] == first_day} or whole
    if len(whole) > 1:
        row = row_of(index == np.flatnonzero(np.ptp(np.array(list(whole)), axis=0))[0])
        raise grid.error(row, column, f"may have its day or its month first. Say which with {option('date_order')}.")
    if not whole:
        row = row_of(index == min(readings, key=lambda days: days.count(None)).index(None))
        remedy = f"Correct it, or give {option('date_order')} or --time-format."
        raise grid.error(row, column, f"has no date with a year, in the order of the others. {remedy}")
    return np.array(whole.pop(), dtype=np.int64)[index]


def _day(text: str, order: str) -> int | None:
    digits = re.findall(r"\d+", re.sub(r"^(\d{4})(\d\d)(\d\d)\D", r"\1 \2 \3 ", text))
    named = [MONTHS.index(word[:3]) + 1 for word in re.findall("[a-z]+", text.lower()) if word[:3] in MONTHS]
    if len(digits) + len(named) != 3 or len(named) > 1 or any(len(number) > 8 for number in digits):
        return None
    if len(digits[0]) == 4:
        order = "ymd"
    elif named or len(digits[-1]) == 4:
        order = order.replace("ymd", "dmy")
    if named:
        digits.insert(order.index("m"), str(named[0]))
    year, month, day = (int(digits[order.index(part)]) for part in "ymd")
    with suppress(ValueError, OverflowError):
        found = date(year + 2000 if len(digits[order.index("y")]) == 2 else year, month, day)
        return (found - date(1970, 1, 1)).days if 1970 <= found.year < 2200 else None
    return None
