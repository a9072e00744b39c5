"""The recording format: a folder whose files are written once or only appended to.

A line counts only with its newline, so a kill costs at most the line being written.
"""

from __future__ import annotations

import json
import os
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterator

import wattathlon
from wattathlon.errors import InputError, WattathlonError
from wattathlon.files import parse_json, read_json, slug, write_json
from wattathlon.record.markers import PHASES_FOLDER, now_ns, read_clocks
from wattathlon.record.origin import as_merged, merged_run
from wattathlon.record.stored_shapes import HEADERS, is_event
from wattathlon.shapes import check

FORMAT = "wattathlon-recording"
FORMAT_VERSION = 3

HEADER = "recording.json"
METERS = "meters.json"
EVENTS = "runs.jsonl"
OUTPUT = "output.log"
SAMPLES_FOLDER = "samples"
LOGS_FOLDER = "logs"
LINES_FOLDER = "lines"
HOSTS_FOLDER = "hosts"
LAUNCH_LOG = "launch.log"

WORKFLOW = "workflow"
"""The `node` of a clock's offset that is about the host that runs the workflow."""
CLOCK_STEP_NS = 250_000_000

COMPLETE = "complete"
FAILED = "failed"
INCOMPLETE = "incomplete"
OUT_OF_MEMORY = "out_of_memory"
UNSUPPORTED = "unsupported"


@dataclass(frozen=True)
class Run:
    """One grid point, once, on one platform."""

    id: str
    benchmark: str
    workload: str
    parameters: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    repeat: int = 0


@dataclass
class Attempt:
    """One try at a run, in Unix time. `end_ns` is None if it was cut short."""

    run: Run
    start_ns: int
    end_ns: int | None = None
    status: str = INCOMPLETE
    reason: str = "interrupted"
    results: dict[str, Any] = field(default_factory=dict)
    other_cpus: float | None = None
    """The mean number of CPUs that other processes kept busy meanwhile, where that is known."""


class Appender:
    """Appends whole lines to a new file. After an error it must not be used again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o666)

    def write(self, lines: str | bytes) -> None:
        data = lines if isinstance(lines, bytes) else lines.encode()
        try:
            written = os.write(self._file, data)
            while written < len(data):
                written += os.write(self._file, data[written:])
        except OSError as error:
            raise WattathlonError(f"{self._path}: {error.strerror}. All that was written is kept.") from None

    def event(self, event: str, **details: Any) -> None:
        self.write(json.dumps({"event": event, "t": now_ns(), "unix_ns": time.time_ns(), **details}) + "\n")
        self.sync()

    def sync(self) -> None:
        os.fsync(self._file)

    def close(self) -> None:
        os.close(self._file)


def new_recording_id(*labels: str) -> str:
    stamp = time.strftime("%Y%m%dt%H%M%Sz", time.gmtime())
    return "-".join([*map(slug, labels), stamp, os.urandom(2).hex()])


def write_header(folder: Path, recording_id: str, kind: str, platform: str, **details: Any) -> None:
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "wattathlon": wattathlon.__version__}
    write_json(folder / HEADER, {**header, "id": recording_id, "kind": kind, "platform": platform, **details})


def create_live(folder: Path, recording_id: str, platform: str, **details: Any) -> Appender:
    """Start a recording in `folder` and return its event file. Never touches an earlier recording."""
    names = (HEADER, METERS, EVENTS, SAMPLES_FOLDER, PHASES_FOLDER)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        taken = [name for name in names if (folder / name).exists()]
        if taken:
            raise InputError(f"{folder}: already holds {taken[0]}, which is kept. Name a new folder.")
        events = Appender(folder / EVENTS)
        (folder / SAMPLES_FOLDER).mkdir()
        (folder / PHASES_FOLDER).mkdir()
    except OSError as error:
        raise InputError(f"{folder}: cannot record here: {error.strerror}. Name another folder.") from None
    place = {"host": os.uname().nodename, "slurm_job": os.environ.get("SLURM_JOB_ID")}
    write_header(folder, recording_id, "live", platform, **place, **read_clocks(), **details)
    return events


def read_header(folder: Path) -> dict[str, Any]:
    path = folder / HEADER
    try:
        header: dict[str, Any] = read_json(path)
        version, release = int(header["format_version"]), header["wattathlon"]
        if version <= FORMAT_VERSION:
            check(header, HEADERS[header["kind"]])
    except (OSError, ValueError, KeyError, TypeError, OverflowError) as error:
        remedy = "Restore it from a copy, or move its folder out of the study."
        raise InputError(f"{path}: not a readable recording header ({error!r}). {remedy}") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: format version {version} is too new. Install Wattathlon {release} or later.")
    return as_merged(folder, header)


def find_recordings(raw: Path) -> list[Path]:
    """List the recordings at any depth under `raw`. Hidden folders hold unfinished copies."""
    found = []
    for folder, subfolders, names in os.walk(raw, followlinks=True):
        own = (SAMPLES_FOLDER, PHASES_FOLDER, LOGS_FOLDER, LINES_FOLDER, HOSTS_FOLDER) if HEADER in names else ()
        subfolders[:] = [name for name in subfolders if not name.startswith(".") and name not in own]
        if HEADER in names:
            found.append(Path(folder))
    return sorted(found)


def whole_lines(path: Path) -> list[bytes]:
    """Return a file's lines, less a last one that a kill has torn."""
    return path.read_bytes().split(b"\n")[:-1] if path.exists() else []


def read_events(path: Path, warnings: list[str]) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(whole_lines(path), start=1):
        try:
            event = parse_json(line)
        except ValueError:
            event = None
        if is_event(event):
            yield event
        elif line.strip():
            warnings.append(f"{path.name}: line {number} is damaged and was skipped")


def unix_offset_ns(clocks: dict[str, Any]) -> int:
    """Return what turns a monotonic time into Unix time."""
    return int(clocks["unix_ns"] - clocks["monotonic_ns"])


@dataclass
class Launch:
    """What a live recording's event file says."""

    start_ns: int
    end_ns: int | None = None
    attempts: list[Attempt] = field(default_factory=list)
    environment: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    hosts: list[dict[str, Any]] = field(default_factory=list)
    """The events `host`: one for each other host that was recorded."""
    clocks: list[dict[str, Any]] = field(default_factory=list)
    """Each measurement of another host's clocks."""


def read_launch(folder: Path, header: dict[str, Any]) -> Launch:
    launch = Launch(header["unix_ns"], environment=dict(header.get("environment", {})))
    stepped_ns = 0
    for event in read_events(folder / EVENTS, launch.warnings):
        at_ns = event["t"] + unix_offset_ns(header)
        step_ns = event.get("unix_ns", at_ns) - at_ns - stepped_ns
        if abs(step_ns) > CLOCK_STEP_NS:
            stepped_ns += step_ns
            launch.warnings.append(
                f"the host's clock stepped by {step_ns / 1e9:+.1f} s before t = {(at_ns - launch.start_ns) / 1e9:.1f} "
                "s. Live meters are not affected, but telemetry on another clock may be out by that much"
            )
        if event["event"] == "launch_begin":
            launch.start_ns = at_ns
        elif event["event"] == "launch_end":
            launch.end_ns = at_ns
        elif event["event"] == "environment":
            launch.environment.update(event["environment"])
        elif event["event"] == "host":
            launch.hosts.append(event)
        elif event["event"] == "clock":
            launch.clocks += event["offsets"]
        elif event["event"] == "run_begin":
            launch.attempts.append(Attempt(Run(**event["run"]), at_ns))
        elif event["event"] == "run_end" and launch.attempts and launch.attempts[-1].run.id == event["id"]:
            attempt = launch.attempts[-1]
            attempt.end_ns, attempt.status, attempt.reason = at_ns, event["status"], event["reason"]
            attempt.results, attempt.other_cpus = event.get("results", {}), event.get("other_cpus")
    for attempt in launch.attempts:
        attempt.run = Run(**merged_run(vars(attempt.run), header))
    return launch
