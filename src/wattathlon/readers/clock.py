"""Turning a log's local times into Unix time."""

import zoneinfo
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import numpy as np

from wattathlon.errors import InputError, suggest
from wattathlon.readers.recording import Integers

CLOCK_CHANGE_S = 1500
ZONE_OPTION = "--timezone, or `timezone` in the platform file"


def zone_problem(name: str) -> str | None:
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        places = [zone for zone in zoneinfo.available_timezones() if "/" in zone] if "/" in name else []
        nearest = suggest(name, places).partition("Choose from")[0] if places else ""
        return f"no time zone is named {name!r}. {nearest}Use a name such as Europe/Berlin or UTC."
    return None


def to_unix_ns(stamps: Sequence[datetime], zone: str | None, path: Path) -> Integers:
    """Convert stamps in file order. With no zone they are taken as UTC, which keeps their durations."""
    local_ns = np.array(stamps, dtype="datetime64[ns]").astype(np.int64)
    if zone is None:
        back = np.flatnonzero(np.diff(local_ns) < -CLOCK_CHANGE_S * 10**9)
        if back.size:
            raise InputError(
                f"{path}: the time goes back from {stamps[back[0]]} to {stamps[back[0] + 1]}. If summer time "
                f"ended there, name the zone with {ZONE_OPTION}. Otherwise put the lines in order."
            )
        return local_ns
    import pandas as pd

    try:
        return pd.DatetimeIndex(local_ns).tz_localize(zone, ambiguous="infer").to_numpy("datetime64[ns]").view("i8")
    except ValueError:
        raise InputError(
            f"{path}: a time falls in the hour that {zone} skips or repeats, and cannot be placed. "
            f"Name the clock's fixed offset, such as Etc/GMT-1 for UTC+1, with {ZONE_OPTION}."
        ) from None
