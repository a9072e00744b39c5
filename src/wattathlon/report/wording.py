"""Numbers and lists, as a reader wants them."""

import math
from collections.abc import Iterable

NO_DATA = "no data"
PLAIN_POWERS = range(-4, 7)
MOST_DIGITS = 6
MOST_NAMED = 3


def amount(value: float, uncertainty: float = math.nan, digits: int = 3) -> str:
    """Give an interval two digits, and its value the same places. A value without one has `digits`."""
    if math.isnan(value):
        return NO_DATA
    if math.isinf(value):
        return "unbounded"
    if math.isinf(uncertainty):
        return f"{amount(value)} (unbounded)"
    power = _power(value, digits) if value else _power(uncertainty, 2) if uncertainty > 0 else 0
    if uncertainty > 0:
        last = min(max(_power(uncertainty, 2) - 1, power + 1 - MOST_DIGITS), power - 1)
        # An interval that is too narrow for the places must not read as none.
        return " ± ".join(_digits(one, power, last) for one in (value, max(uncertainty, 10.0**last)))
    is_whole = value == round(value) and power in PLAIN_POWERS
    return _digits(value, power, 0 if is_whole else power + 1 - digits)


def _power(value: float, digits: int) -> int:
    return int(f"{value:.{digits - 1}e}".partition("e")[2])


def _digits(value: float, power: int, last: int) -> str:
    """Round to the place of 10 ** `last`."""
    if power in PLAIN_POWERS:
        return f"{round(value, -last):z,.{max(-last, 0)}f}"
    return f"{value / 10.0**power:z.{power - last}f}e{power}"


def percent(share: float, uncertainty: float = math.nan) -> str:
    return f"{amount(100 * share, 100 * uncertainty)}%"


def span(values: Iterable[float]) -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys([amount(ordered[0]), amount(ordered[-1])]))


def count(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], most: int = MOST_NAMED, between: str = ", ") -> str:
    """Name the first few, each once, and count the rest."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) > most + 1:
        distinct[most:] = [f"{len(distinct) - most:,} more"]
    last = " and " if between == ", " else between
    return last.join(filter(None, [between.join(distinct[:-1]), *distinct[-1:]]))
