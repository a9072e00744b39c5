"""Turning a log's local times into Unix time."""

import re
import zoneinfo
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from wattathlon.errors import InputError, suggest
from wattathlon.readers.recording import WALL_CLOCK, Integers, show_time
from wattathlon.readers.steps import STRETCH, goes_back, stretches_of

CLOCK_CHANGE_S = 1500
SECOND_NS = 10**9
HOUR_NS = 3600 * SECOND_NS
DAY_NS = 24 * HOUR_NS
ZONE_OPTION = "--timezone, or `timezone` in the platform file"
OFFSET = re.compile(r"z|(?:utc|gmt)?(?: ?([-+])(\d\d?)(?::?([0-5]\d))?)?(?: utc)?", re.IGNORECASE)


@dataclass(frozen=True)
class Stamps:
    """A column of times. Those that are `local` still lack their zone."""

    ns: Integers
    clock: str = WALL_CLOCK
    local: bool = False

    def placed(self, zone: str | None, path: Path, rows: Any = slice(None)) -> Integers:
        """Return Unix time for these rows, which must be one meter's: only their order can tell a repeated hour."""
        return localise(self.ns[rows], zone, path) if self.local else self.ns[rows]


def offset_s(name: str) -> int | None:
    """Return how far `Z`, `UTC+1` or `-05:00` is ahead of UTC, and None for any other text."""
    parts = OFFSET.fullmatch(name)
    if not name or not parts or int(parts[2] or 0) > 14:
        return None
    return (-1 if parts[1] == "-" else 1) * (int(parts[2] or 0) * 3600 + int(parts[3] or 0) * 60)


def zone_problem(name: str) -> str | None:
    try:
        if offset_s(name) is None:
            zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        places = [zone for zone in zoneinfo.available_timezones() if "/" in zone] if "/" in name else []
        nearest = suggest(name, places).partition("Choose from")[0] if places else ""
        return f"no time zone is named {name!r}. {nearest}Use a name such as Europe/Berlin, UTC or UTC+1."
    return None


def to_unix_ns(stamps: Sequence[datetime], zone: str | None, path: Path) -> Integers:
    return localise(np.array(stamps, dtype="datetime64[ns]").astype(np.int64), zone, path)


def localise(local_ns: Integers, zone: str | None, path: Path) -> Integers:
    """Convert times in file order. With no zone they are taken as UTC, which keeps their durations."""
    back = goes_back(local_ns).size
    if back and local_ns.size > 2 and back > np.count_nonzero(local_ns[1:] > local_ns[:-1]):
        return localise(local_ns[::-1], zone, path)[::-1]
    if zone is None:
        _refuse_clock_change(local_ns, path)
        return local_ns
    fixed_s = offset_s(zone)
    if fixed_s is not None:
        return local_ns - fixed_s * 10**9
    # A repeated time is the second pass through the hour in an hourly log, and another device in a faster one.
    for merges_repeats in (False, True):
        with suppress(ValueError):
            return _in_zone(local_ns, zone, merges_repeats)
    raise InputError(
        f"{path}: a time falls in the hour that {zone} skips or repeats, and cannot be placed. "
        "If its rows were sorted, use them in the order that they were written. "
        f"If its clock keeps no summer time, name its fixed offset, such as UTC+1, with {ZONE_OPTION}."
    )


def _in_zone(local_ns: Integers, zone: str, merges_repeats: bool) -> Integers:
    """A stretch of the log is placed at a time. None ends in a repeated hour, which only its order can tell."""
    import pandas as pd

    placed_ns, start, end = np.empty_like(local_ns), 0, 0
    while end < local_ns.size:
        end += max(STRETCH, end - start)
        part = local_ns[start:end]
        if end < local_ns.size and pd.DatetimeIndex(part[-1:]).tz_localize(zone, ambiguous="NaT").hasnans:
            continue
        first = np.append(True, np.diff(part) != 0) | (not merges_repeats)
        placed = pd.DatetimeIndex(part[first]).tz_localize(zone, ambiguous="infer").to_numpy("datetime64[ns]")
        placed_ns[start:end] = placed.view(np.int64)[np.cumsum(first) - 1]
        start = end
    return placed_ns


def _refuse_clock_change(local_ns: Integers, path: Path) -> None:
    """Summer time begins and ends at night: the log then goes back, or skips an hour that a slow meter would bridge."""
    extremes = [(steps.min(), steps.max()) for _, part in stretches_of(local_ns) for steps in [np.diff(part)]]
    if not extremes or (np.min(extremes) >= -CLOCK_CHANGE_S * 10**9 and np.ptp(extremes) < 0.8 * HOUR_NS):
        return
    usual_ns = np.median(np.diff(local_ns), overwrite_input=True)
    for _, part in stretches_of(local_ns):
        steps_ns = np.diff(part)
        back = (steps_ns < -CLOCK_CHANGE_S * 10**9) & (steps_ns >= -HOUR_NS)
        by_an_hour = np.abs(np.abs(steps_ns - usual_ns) - HOUR_NS) <= min(usual_ns / 2 + 10**9, HOUR_NS / 10)
        rows = np.flatnonzero(back | by_an_hour)
        after_ns = part[rows + 1]
        at_night = (after_ns // HOUR_NS + 1) % 24 <= 5
        on_sunday = after_ns // DAY_NS % 7 == 3
        in_season = np.isin(after_ns.view("M8[ns]").astype("M8[M]").view("i8") % 12 + 1, (3, 4, 9, 10, 11))
        for row in rows[at_night & (back[rows] | (on_sunday & in_season))][:1]:
            before, after = (show_time(time_ns) for time_ns in part[row : row + 2])
            raise InputError(
                f"{path}: the time goes {'back' if back[row] else 'on'} from {before} to {after}, as when summer "
                f"time begins or ends: time zone needed. Name it with {ZONE_OPTION}."
            )
