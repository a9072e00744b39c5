"""Reading what the recorder and the phase markers wrote."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from wattathlon.errors import InputError
from wattathlon.files import read_json
from wattathlon.readers.layout import Layout
from wattathlon.readers.live_hosts import add_host, add_lost_host, name_by_host, workflow_clock_warnings
from wattathlon.readers.live_output import phases_of
from wattathlon.readers.naming_apart import named_apart
from wattathlon.readers.phase_pattern import OUTPUT_FORMATS, Phases
from wattathlon.readers.recording import Interval, Recording, Samples, without_excess
from wattathlon.record import format as stored
from wattathlon.record import stored_shapes
from wattathlon.record.markers import PHASES_FOLDER
from wattathlon.record.meter import Meter
from wattathlon.shapes import check

SAMPLE = re.compile(rb"(\d{1,9}),(\d{1,18}),(-?\d+(?:\.\d*)?(?:e[-+]?\d+)?)?\r?")


def read_live(folder: Path, header: dict[str, Any], phases: Mapping[str, Phases | None] | None = None) -> Recording:
    """`phases` says by run id how to read a command's output, in place of what it was recorded with."""
    launch = stored.read_launch(folder, header)
    found = _read_meters(folder / stored.METERS)
    warnings = [*found["messages"], *launch.warnings]
    samples = _read_samples(folder, found["meters"], stored.unix_offset_ns(header), warnings)
    last_samples_ns = [int(series.time_ns.max()) for series in samples.values() if series.time_ns.size]
    run_edges_ns = [attempt.end_ns or attempt.start_ns for attempt in launch.attempts]
    end_ns = launch.end_ns or max([launch.start_ns, *last_samples_ns, *run_edges_ns])
    if launch.end_ns is None:
        warnings.append("the recording was cut short, or is still under way")
    for attempt in launch.attempts:
        attempt.end_ns = attempt.end_ns or end_ns
    if end_ns < launch.start_ns or any((one.end_ns or end_ns) < one.start_ns for one in launch.attempts):
        raise InputError(f"{folder / stored.EVENTS}: something ends before it begins. Restore it from a copy.")
    intervals = [
        interval
        for path in sorted((folder / PHASES_FOLDER).glob("*.jsonl"))
        for interval in _read_intervals(path, header, launch.attempts, end_ns, warnings)
    ]
    for attempt in launch.attempts:
        if printed := (phases or {}).get(attempt.run.id, _stored_phases(folder, header)):
            said: list[str] = []
            intervals += phases_of(folder, stored.unix_offset_ns(header), attempt, printed, said)
            warnings += [f"run {attempt.run.id}: {text}" if len(launch.attempts) > 1 else text for text in said]
    recording = Recording(
        format="wattathlon",
        id=header["id"],
        platform=header["platform"],
        start_ns=launch.start_ns,
        end_ns=end_ns,
        meters=[meter for meter in found["meters"] if not meter.is_condition],
        conditions=[meter for meter in found["meters"] if meter.is_condition],
        samples=samples,
        intervals=intervals,
        attempts=launch.attempts,
        has_setup=not header.get("standalone", False),
        environment={**launch.environment, **found["environment"]},
        warnings=warnings + workflow_clock_warnings(launch.clocks),
    )
    _add_hosts(recording, folder, header, launch)
    return recording


def _add_hosts(recording: Recording, folder: Path, header: dict[str, Any], launch: stored.Launch) -> None:
    if launch.hosts:
        name_by_host(recording, launch.hosts)
    for node, host in {host["node"]: host for host in launch.hosts}.items():
        part = folder / stored.HOSTS_FOLDER / str(node)
        if (part / stored.HEADER).exists():
            own, offsets = stored.read_header(part), [one for one in launch.clocks if one["node"] == node]
            if own["kind"] != "live":
                raise InputError(f"{part / stored.HEADER}: this is no host's part of it. Restore it from a copy.")
            add_host(recording, header, read_live(part, own), own, node, offsets)
        else:
            add_lost_host(recording, host)


def _stored_phases(folder: Path, header: dict[str, Any]) -> Phases | None:
    phases = header.get("phases")
    if not phases or phases in OUTPUT_FORMATS:
        return phases
    try:
        return Layout(phases=phases).phases
    except ValueError:
        raise InputError(f"{folder / stored.HEADER}: its `phases` are damaged. Restore it from a copy.") from None


def _read_meters(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {"meters": [], "messages": [f"{path.name} is missing: no meter was read"], "environment": {}}
    try:
        found = read_json(path)
        check(found, stored_shapes.METERS)
        meters = named_apart([Meter(**meter) for meter in found["meters"]])
        return {"meters": meters, "messages": found["messages"], "environment": found["environment"]}
    except (OSError, ValueError) as error:
        remedy = "Restore it from a copy, or move its folder out of the study."
        raise InputError(f"{path}: not a readable list of meters ({error!r}). {remedy}") from None


def _read_samples(folder: Path, meters: list[Meter], offset_ns: int, warnings: list[str]) -> dict[str, Samples]:
    times_ns: list[list[int]] = [[] for _ in meters]
    readings: list[list[float]] = [[] for _ in meters]
    for path in sorted((folder / stored.SAMPLES_FOLDER).glob("*.csv")):
        damaged = []
        for number, line in enumerate(stored.whole_lines(path), start=1):
            sample = SAMPLE.fullmatch(line)
            if sample and int(sample[1]) < len(meters):
                times_ns[int(sample[1])].append(int(sample[2]) + offset_ns)
                readings[int(sample[1])].append(float(sample[3]) if sample[3] else math.nan)
            elif line.startswith(b"#"):
                warnings.append(line[1:].decode(errors="replace").strip())
            elif line.strip():
                damaged.append(number)
        if damaged:
            warnings.append(f"{path.name}: {len(damaged)} damaged line(s) skipped, from line {damaged[0]}")
    return {
        meter.name: Samples(np.array(time_ns, dtype=np.int64), without_excess(np.array(reading, dtype=np.float64)))
        for meter, time_ns, reading in zip(meters, times_ns, readings, strict=True)
    }


def _read_intervals(
    path: Path, header: dict[str, Any], attempts: list[stored.Attempt], end_ns: int, warnings: list[str]
) -> Iterator[Interval]:
    offset_ns, rank = stored.unix_offset_ns(header), 0
    edges: dict[int, dict[str, Any]] = defaultdict(dict)
    for event in stored.read_events(path, warnings):
        if event["event"] in ("begin", "end"):
            edges[event["id"]][event["event"]] = event
        if event["event"] != "open":
            continue
        rank = event["rank"]
        # Monotonic times mean nothing on another host.
        if event["host"] != header["host"]:
            offset_ns = stored.unix_offset_ns(event)
            warnings.append(f"phases were marked on {event['host']}, which was neither metered nor clock-checked")
    threads: dict[int, int] = {}
    for edge in edges.values():
        if "begin" not in edge:
            continue
        begin, end = edge["begin"], edge.get("end")
        start_ns = begin["t"] + offset_ns
        if end and end["t"] < begin["t"]:
            warnings.append(f"{path.name}: the phase {begin['name']!r} ends before it begins, and was skipped")
            continue
        yield Interval(
            name=begin["name"],
            start_ns=start_ns,
            end_ns=end["t"] + offset_ns if end else _next_run_edge_ns(start_ns, attempts, end_ns),
            work=end["work"] if end else {},
            complete=bool(end and end["complete"]),
            stream=f"process {path.stem}, thread {threads.setdefault(begin['thread'], len(threads))}",
            rank=rank,
        )


def _next_run_edge_ns(after_ns: int, attempts: list[stored.Attempt], end_ns: int) -> int:
    """Close a phase whose process died before it can claim the time of a later run."""
    edges_ns = [edge for attempt in attempts for edge in (attempt.start_ns, attempt.end_ns or end_ns)]
    return min((edge for edge in [*edges_ns, end_ns] if edge >= after_ns), default=after_ns)
