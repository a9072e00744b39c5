"""The phases in a recorded command's output. They are found when it is read, so that patterns can change."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from wattathlon.errors import InputError
from wattathlon.files import parse_json
from wattathlon.readers import mllog
from wattathlon.readers.matching import STREAM, Line, expressions, phases_in, plain
from wattathlon.readers.mlperf_training_logs import EDGE, intervals_of
from wattathlon.readers.phase_pattern import PhasePattern, Phases
from wattathlon.readers.recording import Interval
from wattathlon.record.format import COMPLETE, LINES_FOLDER, Attempt
from wattathlon.shapes import check, whole, with_keys

STORED = re.compile(rb"(\d{1,18}) (.*)\n")
NOTES = with_keys({}, {"utc_offset_s": whole(-86_400, 86_400)})
SLACK_NS = 2 * 10**9
NAME = Path("the output")


@dataclass
class Output:
    """One command's lines. `notes` follow the reading, so that they hold the zone of the latest line."""

    path: Path
    offset_ns: int
    notes: dict[str, Any] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Line]:
        number = 0
        with self.path.open("rb") as file:
            for raw in file:
                if stored := STORED.fullmatch(raw):
                    number += 1
                    text = plain(stored[2].decode(errors="replace"))
                    yield Line(number, int(stored[1]) + self.offset_ns, text)
                elif raw.startswith(b"# "):
                    with suppress(ValueError):
                        notes = parse_json(raw[2:])
                        check(notes, NOTES)
                        self.notes.update(notes)


def phases_of(folder: Path, offset_ns: int, attempt: Attempt, phases: Phases, warnings: list[str]) -> list[Interval]:
    start_ns, end_ns = attempt.start_ns, attempt.end_ns or attempt.start_ns
    paths = [path for path in sorted((folder / LINES_FOLDER).glob("*.txt")) if path.stem.isdecimal()]
    path = next((path for path in paths if start_ns <= int(path.stem) + offset_ns <= end_ns), None)
    if path is None:
        warnings.append("the command's output was not kept with its times, so it gives no phases. Measure it again")
        return []
    output = Output(path, offset_ns)
    if isinstance(phases, str):
        intervals = {"cerebras": _cerebras, "mllog": _mllog}[phases](output, attempt, warnings)
        warnings += [] if intervals else [f"no line of the command's output starts a phase of {phases}"]
    else:
        intervals = _matched(output, attempt, phases, warnings)
    if not output.notes.get("ended") and attempt.status == COMPLETE:
        warnings.append("the end of the command's output was not kept, so its last phases may be wrong")

    def inside(time_ns: int) -> int:
        return min(max(time_ns, start_ns), end_ns)

    return [replace(one, start_ns=inside(one.start_ns), end_ns=inside(one.end_ns), stream=STREAM) for one in intervals]


def _matched(
    output: Output, attempt: Attempt, patterns: dict[str, PhasePattern], warnings: list[str]
) -> list[Interval]:
    wanted = expressions(patterns)
    lines = [line for line in output if any(pattern.search(line.text) for pattern in wanted)]
    if not output.notes.get("terminal"):
        warnings.append("it was measured with no `phases`, so a line that the command did not flush is timed late")
    lines.sort(key=lambda line: line.time_ns)
    return phases_in(lines, patterns, attempt.end_ns or attempt.start_ns, attempt.status == COMPLETE, warnings)


def _cerebras(output: Output, attempt: Attempt, warnings: list[str]) -> list[Interval]:
    from wattathlon.readers import cerebras  # It needs Arrow.

    stamped: list[tuple[Line, int]] = []
    bare: list[Line] = []
    for line in output:
        if parts := cerebras.LINE.search(line.text):
            with suppress(ValueError):
                unix_s = datetime.fromisoformat(parts[1]).replace(tzinfo=UTC).timestamp()
                unix_s -= output.notes.get("utc_offset_s", 0)
                stamped.append((replace(line, text=parts[2]), round(unix_s * 1000) * 10**6))
        elif not stamped and (parts := cerebras.SHORT_LINE.match(line.text)):
            bare.append(replace(line, text=parts[1]))
    lines = sorted(_own_times(stamped, attempt, warnings) or bare, key=lambda line: line.time_ns)
    said = [cerebras.Line(line.number, line.time_ns, line.text.strip().lower()) for line in lines]
    return cerebras.intervals_of(said, warnings) if said else []


def _mllog(output: Output, attempt: Attempt, warnings: list[str]) -> list[Interval]:
    found = [
        (line, event)
        for line in output
        for event in mllog.events_in(line.text, line.number)
        if event and EDGE.fullmatch(event.key) and type(event.time_ms) in (int, float) and abs(event.time_ms) < 1e15
    ]
    lines = _own_times([(line, round(event.time_ms * 1000) * 1000) for line, event in found], attempt, warnings)
    edges = [replace(event, time_ms=line.time_ns / 1e6) for line, (_, event) in zip(lines, found, strict=True)]
    edges.sort(key=lambda event: event.time_ms)
    stop = next((event for event in edges if event.key == "run_stop"), None)
    end_ns = round(stop.time_ms * 1000) * 1000 if stop else attempt.end_ns or attempt.start_ns
    try:
        return intervals_of(edges, end_ns, stop is not None, NAME, warnings)
    except InputError as error:
        warnings.append(str(error))
        return []


def _own_times(stamped: list[tuple[Line, int]], attempt: Attempt, warnings: list[str]) -> list[Line]:
    """A line's own time is not delayed by a buffer. It cannot be before its run, or after its arrival."""
    for line, own_ns in stamped:
        if not attempt.start_ns - SLACK_NS <= own_ns <= line.time_ns + SLACK_NS:
            warnings.append(
                f"line {line.number} of the output has a time {(own_ns - line.time_ns) / 1e9:+.0f} s from its arrival, "
                "as from another clock or zone, so all lines are timed by their arrival"
            )
            return [line for line, _ in stamped]
    return [replace(line, time_ns=own_ns) for line, own_ns in stamped]
