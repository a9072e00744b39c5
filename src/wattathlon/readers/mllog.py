"""MLPerf's log lines: `:::MLLOG` and a JSON object, among any other text."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wattathlon.files import log_lines

MARK = ":::MLLOG"


@dataclass(frozen=True)
class Event:
    line: int
    key: str
    value: Any
    time_ms: Any
    """Unix time in Training's logs, but not in Inference's."""
    metadata: dict[str, Any]


def read_events(path: Path) -> tuple[list[Event], dict[int, str]]:
    """Return the events in file order, and the damaged lines by their numbers."""
    events, damaged = [], {}
    for number, line in enumerate(log_lines(path), start=1):
        for event in events_in(line, number):
            if event:
                events.append(event)
            else:
                damaged[number] = line
    return events, damaged


def events_in(line: str, number: int) -> Iterator[Event | None]:
    """Ranks that write at once can leave several events on one line. None stands for a damaged one."""
    for text in line.split(MARK)[1:]:
        try:
            entry = json.JSONDecoder().raw_decode(text.lstrip())[0]
            key, value, metadata = str(entry["key"]), entry["value"], entry.get("metadata")
        except (ValueError, KeyError, TypeError, RecursionError):
            yield None
        else:
            yield Event(number, key, value, entry.get("time_ms"), metadata if isinstance(metadata, dict) else {})
