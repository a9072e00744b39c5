"""The phases in the `run.log` of the Cerebras Model Zoo, from release 1.8 on. It has no power."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import numpy as np

from wattathlon.errors import InputError, about
from wattathlon.files import read_head, read_log
from wattathlon.readers.builder import ALONE, alone
from wattathlon.readers.clock import SECOND_NS, to_unix_ns
from wattathlon.readers.layout import Layout
from wattathlon.readers.recording import Interval, Recording
from wattathlon.record.format import COMPLETE, INCOMPLETE, Attempt, Run
from wattathlon.record.output import without_escapes

FORMAT = "cerebras"
LINE = re.compile(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[,.]\d{3}) +[A-Z]+ *:? *(?:\[\d+/\d+\] *:?)? *(.*)")
SHORT_LINE = re.compile(r" *(?:(?:INFO|WARNING|ERROR) *: *(?:\[\d+/\d+\] *:?)?)? *(.*)")
OWN_WORDS = re.compile(r"wsjob|Cerebras Wafer|Device=(CSX|xla)|appliance run|Effective batch size is", re.IGNORECASE)
READY = r"ingress is ready|poll ingress success"
MARKERS = {
    "image_build": (
        r"initiating a new image build job",
        r"image build job \S+ (succeeded|failed|timeout)|image reference .*already exists|.*image build is disabled",
    ),
    "queue": (r"initiating a new (compile|execute) wsjob", READY),
    "weights": (r"about to send initial weights", r"finished sending initial weights"),
    "programming": (r"waiting for device programming to complete", r"device programming is complete"),
    "priming": (r"waiting for input workers to prime", r"input workers have begun streaming"),
    "checkpoint": (r"saving checkpoint at (global )?step", r"saved checkpoint"),
}
"""What starts and what ends each phase, at the start of a message."""
PROGRESS = re.compile(r"\| *(train|eval) device=.*?\b(?:step|batch)=(\d{1,18})(?!\d)")
FINISHED = r"(training|evaluation) completed successfully|training complete\b"
ENDED = f"{FINISHED}|compile completed successfully"
COMPILED = "compile was successful|programming cerebras wafer|initiating a new execute wsjob"
"""A compile that comes from the cache may not tell of its success."""
NEXT_RUN = r"beginning appliance run|starting (train(ing)?|eval\w*|validation) loop|compiling the model"
UTC_TIME = re.compile(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)\S* \+0000 utc")
RATE_MISFIT = 0.1


@dataclass(frozen=True)
class Line:
    number: int
    time_ns: int
    message: str
    """In lower case."""

    def says(self, pattern: str) -> bool:
        return re.match(pattern, self.message) is not None


@dataclass
class Loop:
    """One stretch of training or evaluation."""

    start: Line
    batch: int | None
    first_step: int | None
    progress: list[Line] = field(default_factory=list)
    complete: bool = False
    closed_by: Line | None = None


def files(path: Path) -> dict[str, Path]:
    head = read_head(path)
    return alone(path) if OWN_WORDS.search(head) and (LINE.search(head) or "INFO:" in head) else {}


def read(paths: dict[str, Path], zone: str | None, layout: Layout) -> Recording:
    recording = Recording(FORMAT, 0, 0, zone_known=zone is not None)
    lines = _lines(paths[ALONE], zone, recording.warnings)
    recording.intervals = intervals_of(lines, recording.warnings)
    recording.start_ns, recording.end_ns = lines[0].time_ns, lines[-1].time_ns
    # Success is told once for each loop, so it must come after the last one that was begun.
    last = next((line for line in reversed(lines) if line.says(f"{ENDED}|{NEXT_RUN}")), lines[-1])
    finished = all(one.complete for one in recording.intervals) and last.says(ENDED)
    outcome = (COMPLETE, "") if finished else (INCOMPLETE, "the log does not say that the run finished")
    recording.attempts = [Attempt(Run("", "", "imported"), recording.start_ns, recording.end_ns, *outcome)]
    return recording


def intervals_of(lines: list[Line], warnings: list[str]) -> list[Interval]:
    runs = [_interval(loop, lines[-1], warnings) for loop in _loops(lines)]
    marked = [one for name, (start, end) in MARKERS.items() for one in _between(lines, name, start, end)]
    queues = [one for one in marked if one.name == "queue"]
    return [*_setup(lines), *_compiles(lines, queues), *runs, *(_placed(one, runs) for one in marked)]


def _lines(path: Path, zone: str | None, warnings: list[str]) -> list[Line]:
    """A progress bar may stand before a line's time."""
    text = without_escapes(read_log(path))
    found = [(n, parts) for n, line in enumerate(text.split("\n"), start=1) if (parts := LINE.search(line))]
    if not found:
        remedy = "Use run.log from a PyTorch run, made without USE_SHORT_INFO_LOGGING."
        raise InputError(f"{path}: no line starts with a time such as 2024-03-21 15:41:45,021. {remedy}")
    stamps = []
    for number, parts in found:
        try:
            stamps.append(datetime.fromisoformat(parts[1]))
            if not 1970 <= stamps[-1].year < 2200:
                raise ValueError
        except ValueError:
            raise InputError(f"{path}: line {number}: {parts[1]!r} is not a time. Correct or delete it.") from None
    messages = [parts[2].strip().lower() for _, parts in found]
    warnings += [] if zone else _zone_hint(stamps, messages)
    time_ns = to_unix_ns(stamps, zone, path)
    steady_ns = np.maximum.accumulate(time_ns)
    for row in np.flatnonzero(steady_ns - time_ns > SECOND_NS)[:1]:
        back_s = (steady_ns[row] - time_ns[row]) / 1e9
        warnings.append(
            f"line {found[row][0]}: the time goes back by {back_s:.0f} s, so the phases there are too short"
        )
    return [Line(number, int(at), said) for (number, _), at, said in zip(found, steady_ns, messages, strict=True)]


def _zone_hint(stamps: list[datetime], messages: list[str]) -> list[str]:
    """The cluster's events are quoted with their time in UTC."""
    for stamp, message in zip(stamps, messages, strict=True):
        quoted = UTC_TIME.search(message)
        with suppress(ValueError):
            hours = quoted and round((stamp - datetime.fromisoformat(quoted[1])).total_seconds() / 3600)
            if hours is not None and abs(hours) <= 14:
                return [f"by a time that it quotes, the log's clock seems to be UTC{hours:+d}"]
    return []


def _between(lines: list[Line], name: str, start: str, end: str) -> list[Interval]:
    """A phase that is never ended runs until it begins again or the log stops, and is incomplete."""
    intervals, begun = [], None
    for line in lines:
        if begun and (line.says(end) or line.says(start)):
            intervals.append(Interval(name, begun.time_ns, line.time_ns, complete=line.says(end)))
            begun = None
        if line.says(start):
            begun = line
    return intervals + ([Interval(name, begun.time_ns, lines[-1].time_ns, complete=False)] if begun else [])


def _setup(lines: list[Line]) -> list[Interval]:
    """A log that starts midway has no set-up."""
    ends = f"compiling the model|{MARKERS['checkpoint'][0]}"
    first = next((line for line in lines if line.says(rf"{ends}|initiating|programming|beginning|\|")), None)
    if first is None and any(line.says("effective batch size is") for line in lines):
        return [Interval("setup", lines[0].time_ns, lines[-1].time_ns, complete=False)]
    return [Interval("setup", lines[0].time_ns, first.time_ns)] if first and first.says(ends) else []


def _compiles(lines: list[Line], queues: list[Interval]) -> list[Interval]:
    """Compiling starts once its job has left the queue."""
    jobs = _between(lines, "compile", "initiating a new compile wsjob", COMPILED)
    waits = {queue.start_ns: queue for queue in queues}
    hits_ns = [line.time_ns for line in lines if line.says("found existing cached compile")]
    return [
        replace(
            job,
            start_ns=min(waits[job.start_ns].end_ns, job.end_ns),
            work={"compiles": 1.0, "cached_compiles": float(any(job.start_ns <= at <= job.end_ns for at in hits_ns))},
        )
        for job in jobs
        if waits[job.start_ns].complete
    ]


def _placed(interval: Interval, runs: list[Interval]) -> Interval:
    """The wafer goes on working while a checkpoint is saved."""
    in_run = any(run.start_ns <= interval.start_ns < run.end_ns for run in runs)
    return replace(interval, overlay=in_run, waiting=interval.name == "queue")


def _loops(lines: list[Line]) -> list[Loop]:
    loops: list[Loop] = []
    batch = first_step = None
    running = False
    for line in lines:
        if stated := re.match(r"effective batch size is (\d{1,18})(?!\d)", line.message):
            batch = int(stated[1])
        # Since 2.5 the step named is the loop's first; before, it was the one that the loop starts after.
        if stated := re.match(r"starting (training|train) loop .*?from global step (\d{1,18})(?!\d)", line.message):
            first_step = int(stated[2]) - (stated[1] == "train")
        if line.says(f"{NEXT_RUN}|{FINISHED}") and running:
            # `Processed ...` is printed after an exception too, so it ends nothing.
            loops[-1].complete, loops[-1].closed_by, running = line.says(FINISHED), line, False
        progress = PROGRESS.match(line.message)
        if progress and running and loops[-1].progress and _kind(loops[-1]) != progress[1]:
            loops[-1].complete = True
            loops.append(Loop(loops[-1].progress[-1], batch, None))
        if line.says("beginning appliance run") or (progress and not running):
            loops.append(Loop(line, batch, first_step))
            running, first_step = True, None
        if progress:
            loops[-1].progress.append(line)
    return loops


def _kind(loop: Loop) -> str:
    return "eval" if loop.progress and loop.progress[0].says(r"\| *eval") else "train"


def _interval(loop: Loop, last: Line, warnings: list[str]) -> Interval:
    name = {"train": "train", "eval": "evaluate"}[_kind(loop)]
    end = loop.progress[-1] if loop.progress else loop.closed_by or last
    interval = Interval(name, loop.start.time_ns, end.time_ns, complete=loop.complete)
    steps = [int(found[2]) for line in loop.progress if (found := PROGRESS.match(line.message))]
    if not steps or not loop.batch:
        warnings += [f"line {loop.start.number}: no batch size is stated, so {name} has no samples"] if steps else []
        return interval
    before = 0 if name == "evaluate" else loop.first_step
    if loop.start is loop.progress[0]:
        before = steps[0]
    elif before is None:  # Progress is logged every so many steps.
        before = max(0, 2 * steps[0] - steps[1]) if len(steps) > 1 else 0
    if steps[-1] < before:
        warnings.append(f"line {end.number}: the step goes back, so {name} has no samples")
        return interval
    samples, duration_s = (steps[-1] - before) * loop.batch, (interval.end_ns - interval.start_ns) / 1e9
    rate = re.search(r"globalrate=(\d+\.?\d*(?:e[-+]?\d+)?)", end.message)
    if rate and duration_s and abs(samples / duration_s - float(rate[1])) > RATE_MISFIT * float(rate[1]):
        warnings.append(
            f"line {end.number}: steps and times give {about(samples / duration_s, 4)} samples/s in {name}, but "
            f"GlobalRate is {rate[1]}. The steps are counted"
        )
    return replace(interval, work={"samples": float(samples)})
