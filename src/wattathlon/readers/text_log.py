"""Any text log with timestamps, whose phases a user's patterns mark. It has no power."""

from pathlib import Path

import numpy as np

from wattathlon.errors import InputError
from wattathlon.files import read_log
from wattathlon.readers.builder import ALONE
from wattathlon.readers.clock import SECOND_NS
from wattathlon.readers.layout import Layout
from wattathlon.readers.line_times import times_of
from wattathlon.readers.matching import Line, expressions, phases_in, plain
from wattathlon.readers.recording import Recording
from wattathlon.record.format import COMPLETE, INCOMPLETE, Attempt, Run

FORMAT = "text"
PATTERNS_OPTION = "--phase (`phases` in a platform file)"


def files(path: Path) -> dict[str, Path]:
    """Only patterns make a file one of these."""
    return {}


def read(paths: dict[str, Path], zone: str | None, layout: Layout) -> Recording:
    path = paths[ALONE]
    if not layout.phases:
        raise InputError(f"{path}: a text log needs the lines at which its phases start. Give {PATTERNS_OPTION}.")
    texts, wanted = list(map(plain, read_log(path).split("\n"))), expressions(layout.phases)
    marked = [row for row, text in enumerate(texts) if any(pattern.search(text) for pattern in wanted)]
    starts = [one.start for one in layout.phases.values()]
    if not any(one.pattern in starts and one.search(texts[row]) for row in marked for one in wanted):
        listing = " or ".join(f"'{start}'" for start in starts)
        raise InputError(f"{path}: no line matches {listing}. Correct {PATTERNS_OPTION}, minding upper and lower case.")
    rows, stamps = times_of(path, texts, marked, zone, layout)
    stamped_ns = stamps.placed(zone, path)
    recording = Recording(FORMAT, 0, 0, clock=stamps.clock, zone_known=zone is not None or not stamps.local)
    own_ns = stamped_ns[np.maximum(np.searchsorted(rows, marked, side="right") - 1, 0)]
    time_ns = np.maximum.accumulate(own_ns)
    for row in np.setdiff1d(marked, rows)[:1]:
        recording.warnings.append(f"line {row + 1} has no time, so such lines get that of the last line with one")
    for index in np.flatnonzero(time_ns - own_ns > SECOND_NS)[:1]:
        back_s = (time_ns[index] - own_ns[index]) / 1e9
        recording.warnings.append(
            f"line {marked[index] + 1}: the time goes back by {back_s:.0f} s, so the phases there are too short"
        )
    recording.start_ns, recording.end_ns = int(min(stamped_ns[0], time_ns[0])), int(max(stamped_ns[-1], time_ns[-1]))
    lines = (Line(row + 1, int(at_ns), texts[row]) for row, at_ns in zip(marked, time_ns, strict=True))
    recording.intervals = phases_in(lines, layout.phases, recording.end_ns, True, recording.warnings)
    unfinished = [one.name for one in recording.intervals if not one.complete]
    outcome = (INCOMPLETE, f"the log ends before {unfinished[0]} does") if unfinished else (COMPLETE, "")
    recording.attempts = [Attempt(Run("", "", "imported"), recording.start_ns, recording.end_ns, *outcome)]
    return recording
