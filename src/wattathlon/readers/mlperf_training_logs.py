"""The three kinds of log in an MLPerf Training submission: a run's result, a node's power and a switch's."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeGuard

import numpy as np
from numpy.typing import NDArray

from wattathlon.errors import InputError
from wattathlon.readers.mllog import Event, read_events
from wattathlon.readers.recording import Interval, Samples
from wattathlon.record.format import COMPLETE, FAILED, INCOMPLETE, Attempt, Run

EDGE = re.compile(r"(?!power_measurement_)(\w+)_(start|stop)")
LAST_UNIX_MS = 7.2e12
AS_RECORDED = "Use the log as it was recorded."


@dataclass(frozen=True)
class Result:
    path: Path
    attempt: Attempt
    """From `run_start` to `run_stop`, or to the last event of a run that was cut short."""
    end_ns: int
    intervals: list[Interval]
    benchmark: str

    @property
    def duration_s(self) -> float:
        return (self.end_ns - self.attempt.start_ns) / 1e9


@dataclass(frozen=True)
class NodeLog:
    path: Path
    samples: Samples
    start_ns: int | None
    stop_ns: int | None
    late: NDArray[np.bool_]
    """True for each reading that is written after the stop marker."""
    efficiency: float
    current: str


@dataclass(frozen=True)
class SwitchLog:
    watts: float
    efficiency: float


def read_result(path: Path, warnings: list[str]) -> Result:
    events = _events(path, warnings, vital=r'_(start|stop)"')
    edges = sorted((event for event in events if EDGE.fullmatch(event.key)), key=lambda event: _time_ns(event, path))
    starts, stops = ([event for event in edges if event.key == key] for key in ("run_start", "run_stop"))
    if not starts:
        raise InputError(f"{path}: there is no run_start. Use the whole log of a training run.")
    if stops and _time_ns(starts[-1], path) >= _time_ns(stops[0], path):
        cause = "a second run_start" if len(starts) > 1 else "run_stop is not after this run_start"
        raise InputError(f"{path}: line {starts[-1].line}: {cause}. Give each run a log of its own, as recorded.")
    start_ns, end_ns = _time_ns(starts[0], path), _time_ns((stops or edges[-1:])[0], path)
    if stops and _time_ns(starts[-1], path) - start_ns > (end_ns - start_ns) / 100:
        warnings.append(f"{path.name}: run_start is logged again at line {starts[-1].line}, and the first is used")
    said = stops[0].metadata.get("status", "success") if stops else None
    status = COMPLETE if said == "success" else FAILED if stops else INCOMPLETE
    reason = {COMPLETE: "", FAILED: f"the run ended as {said!r}", INCOMPLETE: "the log ends before run_stop"}[status]
    warnings += [f"{path.name}: {reason}"] if reason else []
    benchmark = next((str(event.value) for event in events if event.key == "submission_benchmark"), "")
    attempt = Attempt(Run("", "", "imported"), start_ns, end_ns, status, reason, {"benchmark": benchmark})
    intervals = _with_samples(intervals_of(edges, end_ns, bool(stops), path, warnings), events, path)
    return Result(path, attempt, end_ns, intervals, benchmark)


def intervals_of(edges: list[Event], end_ns: int, stopped: bool, path: Path, warnings: list[str]) -> list[Interval]:
    """Every rank may log an edge, so the first start opens a phase and the first stop closes it."""
    opened: dict[str, int] = {}
    intervals = []
    for event in edges:
        name, _, edge = event.key.rpartition("_")
        if edge == "start":
            opened.setdefault(name, _time_ns(event, path))
        elif name in opened:
            intervals.append(Interval(name, opened.pop(name), _time_ns(event, path)))
        elif all(interval.name != name for interval in intervals):
            warnings.append(f"{path.name}: line {event.line}: {event.key} has no start, and was left out")
    intervals += [Interval(name, at_ns, end_ns, complete=stopped) for name, at_ns in opened.items() if at_ns < end_ns]
    return [interval for interval in intervals if interval.name != "run"]


def _with_samples(intervals: list[Interval], events: list[Event], path: Path) -> list[Interval]:
    """Count a block's samples where `samples_count` is a running total, and an evaluation's from `eval_samples`."""
    totals: dict[tuple[str, int], float] = {}
    for event in events:
        if EDGE.fullmatch(event.key) and _is_count(count := event.metadata.get("samples_count")):
            totals.setdefault((event.key, _time_ns(event, path)), count)
    blocks = sorted((one for one in intervals if one.name == "block"), key=lambda one: one.start_ns)
    begun = [totals.get(("block_start", block.start_ns), math.nan) for block in blocks]
    # Some submissions repeat a block's first total at its stop, and give the new one only as evaluation starts.
    since_ns = blocks[-1].end_ns if blocks else 0
    last = [n for (key, at_ns), n in totals.items() if key in ("block_stop", "eval_start") and at_ns >= since_ns]
    done = np.diff([*begun, max(last, default=math.nan)])
    running = begun[:1] == [0] and bool((done[:-1] > 0).all())
    samples = {("block", block.start_ns): n for block, n in zip(blocks, done, strict=True) if running and n > 0}
    size = next((event.value for event in events if event.key == "eval_samples" and _is_count(event.value)), 0)
    samples |= {("eval", one.start_ns): size for one in intervals if one.name == "eval" and size}
    return [
        replace(one, work={"samples": float(n)}) if (n := samples.get((one.name, one.start_ns))) else one
        for one in intervals
    ]


def _is_count(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e18


def read_node(path: Path, warnings: list[str]) -> NodeLog:
    events = _events(path, warnings, vital='"(power_measurement_st|conversion_eff)')
    readings = [event for event in events if event.key == "power_reading"]
    if not readings:
        raise InputError(f"{path}: there is no power_reading. Use the node's whole power log.")
    starts, stops = ([e for e in events if e.key == f"power_measurement_{edge}"] for edge in ("start", "stop"))
    if len(starts) > 1:
        raise InputError(f"{path}: line {starts[1].line}: a second start. Give each node and run a log of its own.")
    time_ns = np.array([_time_ns(event, path) for event in readings], dtype=np.int64)
    watts = np.array([math.nan if event.value is None else _number(event, path) for event in readings])
    current = next((e.metadata.get("measurement_type") for e in events if e.key == "conversion_eff"), None)
    return NodeLog(
        path,
        Samples(time_ns, watts),
        start_ns=_time_ns(starts[0], path) if starts else None,
        stop_ns=_time_ns(stops[0], path) if stops else None,
        late=np.array([bool(stops) and event.line > stops[0].line for event in readings]),
        efficiency=_efficiency(events, path),
        current=current if current in ("AC", "DC") else "unknown",
    )


def read_switch(path: Path, warnings: list[str]) -> SwitchLog:
    events = _events(path, warnings, vital='"(interconnect_power_est|conversion_eff)')
    estimates = [index for index, event in enumerate(events) if event.key == "interconnect_power_est"]
    if not estimates or _number(events[estimates[0]], path) < 0:
        raise InputError(f"{path}: there is no interconnect_power_est of 0 W or more. Use the switch's whole log.")
    if len(estimates) > 1:
        warnings.append(f"{path.name}: of its {len(estimates)} estimates only the first counts, as in MLPerf's rule")
    return SwitchLog(_number(events[estimates[0]], path), _efficiency(events[: estimates[0]], path))


def _events(path: Path, warnings: list[str], vital: str) -> list[Event]:
    events, damaged = read_events(path)
    last_whole = events[-1].line if events else 0
    for number, line in damaged.items():
        if number < last_whole and re.search(vital, line):
            raise InputError(f"{path}: line {number} is damaged, and it is a marker that is needed. {AS_RECORDED}")
    if damaged:
        warnings.append(f"{path.name}: {len(damaged)} damaged line(s) skipped, from line {min(damaged)}")
    return events


def _efficiency(events: list[Event], path: Path) -> float:
    stated = [event for event in events if event.key == "conversion_eff"]
    if stated and not 0 < _number(stated[-1], path) <= 1:
        raise InputError(f"{path}: line {stated[-1].line}: conversion_eff is not between 0 and 1. Correct it.")
    return _number(stated[-1], path) if stated else 1.0


def _number(event: Event, path: Path) -> float:
    if type(event.value) not in (int, float) or abs(event.value) > 1e12:
        raise InputError(f"{path}: line {event.line}: {event.key} is {event.value!r:.40}, not a number. {AS_RECORDED}")
    return float(event.value)


def _time_ns(event: Event, path: Path) -> int:
    if type(event.time_ms) not in (int, float) or not 0 <= event.time_ms < LAST_UNIX_MS:
        raise InputError(f"{path}: line {event.line}: time_ms is {event.time_ms!r:.40}, not Unix ms. {AS_RECORDED}")
    return round(float(event.time_ms) * 1000) * 1000
