"""MLPerf Training: a folder of runs, one `result_X.txt`, its `power/result_X` folder, or one node's log."""

import re
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from wattathlon.errors import InputError
from wattathlon.files import log_blocks, read_head
from wattathlon.readers.layout import PLAIN, Layout
from wattathlon.readers.mllog import MARK
from wattathlon.readers.mlperf_rule import mean_w
from wattathlon.readers.mlperf_training_logs import NodeLog, Result, SwitchLog, read_node, read_result, read_switch
from wattathlon.readers.recording import LOG, Recording, Samples, show_time
from wattathlon.record.format import COMPLETE
from wattathlon.record.meter import Meter

FORMAT = "mlperf-training"
SCALING = "scaling.json"
BY_RULE = "by_mlperf_rule"
"""The key in a run's results."""
OF_RUN = "@"
"""Joins a power log's name to its run's, since the stored files have no folders."""
MAX_GAP_S = 30.0
"""Published logs pause for up to 20 s."""
TRAINING_KEY = re.compile(r'"key"\s*:\s*"(submission_\w+|(init|run|block|epoch)_start|cache_clear)"')
NODE_KEY = re.compile(r'"key"\s*:\s*"(power_reading|power_measurement_start)"')


@dataclass
class TrainingRun:
    name: str
    result: Result | None = None
    nodes: dict[str, NodeLog] = field(default_factory=dict)
    switches: dict[str, SwitchLog] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def files(path: Path) -> dict[str, Path]:
    if not path.is_dir():
        head = read_head(path)
        if MARK in head and NODE_KEY.search(head):
            return {f"{_stem(path).replace('sw_', 'sw-')}{OF_RUN}result.txt": path}
        return _files_of_run(path) if _is_result(path, head) else {}
    results = _logs(path, "result_")
    if any(_is_result(result, read_head(result)) for result in results):
        scaling = {SCALING: path / SCALING} if (path / SCALING).is_file() else {}
        return {name: file for result in results for name, file in _files_of_run(result).items()} | scaling
    if not any(NODE_KEY.search(read_head(log)) for log in _logs(path, "node_")):
        return {}
    folder = path.resolve()
    own = [result for result in _logs(folder.parent.parent, "result_") if _stem(result) == folder.name]
    return _power_files(path, folder.name) | {f"{folder.name}.txt": result for result in own}


def read(paths: dict[str, Path], zone: str | None, layout: Layout = PLAIN) -> Recording:
    runs = read_runs(paths)
    for run in runs:
        if run.result and run.nodes and run.result.attempt.status == COMPLETE:
            run.result.attempt.results.update(_by_rule(run, run.result, layout.scaling_factor))
        if run.result and layout.hold_ends_s:
            _hold_ends(run, run.result, layout.hold_ends_s)
    return recording_of(runs)


def _by_rule(run: TrainingRun, result: Result, scaling_factor: float | None) -> dict[str, Any]:
    """Return the run's energy by MLPerf's rule, which needs markers that a trace does not keep."""
    try:
        nodes_w = sum(mean_w(log, result, []) for log in run.nodes.values())
    except InputError:
        return {}
    switches_w = sum(switch.watts * switch.efficiency for switch in run.switches.values())
    joules = {"nodes_j": nodes_w * result.duration_s, "switches_j": switches_w * result.duration_s}
    logs = {"nodes": len(run.nodes), "switches": len(run.switches)}
    return {BY_RULE: {"duration_s": result.duration_s, **joules, **logs, "scaling_factor": scaling_factor}}


def _hold_ends(run: TrainingRun, result: Result, longest_s: float) -> None:
    """Repeat each node's outermost readings at the ends of the run, where its log stops short of them."""
    held_s = []
    for name, log in run.nodes.items():
        time_ns, watts = log.samples.time_ns, log.samples.reading
        before_s, after_s = (time_ns.min() - result.attempt.start_ns) / 1e9, (result.end_ns - time_ns.max()) / 1e9
        if 0 < before_s <= longest_s:
            time_ns, watts = np.append(result.attempt.start_ns, time_ns), np.append(watts[time_ns.argmin()], watts)
            held_s.append(before_s)
        if 0 < after_s <= longest_s:
            time_ns, watts = np.append(time_ns, result.end_ns), np.append(watts, watts[time_ns.argmax()])
            held_s.append(after_s)
        run.nodes[name] = replace(log, samples=Samples(time_ns, watts))
    if held_s:
        run.warnings.append(
            f"the nodes' logs stop up to {max(held_s):.1f} s short of the run's ends. "
            "Their outermost readings are held for that time, as `hold_ends_s` allows"
        )


def read_runs(paths: dict[str, Path]) -> list[TrainingRun]:
    runs: dict[str, TrainingRun] = {}
    for name, path in sorted(paths.items()):
        if name == SCALING:
            continue
        meter, _, run_name = name.removesuffix(".txt").rpartition(OF_RUN)
        run = runs.setdefault(run_name, TrainingRun(run_name))
        if not meter:
            run.result = read_result(path, run.warnings)
        elif meter.startswith("sw_"):
            run.switches[meter] = read_switch(path, run.warnings)
        else:
            run.nodes[meter] = read_node(path, run.warnings)
    for run in runs.values():
        _check_clocks(run)
        _check_copies(run)
    return list(runs.values())


def recording_of(runs: list[TrainingRun]) -> Recording:
    recording = Recording(FORMAT, 0, 0, boundary="system")
    results = sorted((run.result for run in runs if run.result), key=lambda result: result.attempt.start_ns)
    for earlier, later in pairwise(results):
        if later.attempt.start_ns < earlier.end_ns:
            raise InputError(
                f"{later.path}: it ran at the same time as {earlier.path.name}, so they make no one trace. "
                "Name each result on its own."
            )
    recording.attempts = [result.attempt for result in results]
    recording.intervals = [interval for result in results for interval in result.intervals]
    recording.warnings = [text for run in runs for text in run.warnings]
    for name in sorted({name for run in runs for name in run.nodes}):
        _add_node(recording, name, [run.nodes[name] for run in runs if name in run.nodes])
    for name in sorted({name for run in runs for name in run.switches}):
        declaring = [run for run in runs if name in run.switches]
        since_ns, until_ns = np.array([_span_ns(run) for run in declaring], dtype=np.int64).T
        meter = Meter(name, name, LOG, name, "window_power", "W", "network", "the interconnect", basis="declared")
        recording.add(meter, Samples(until_ns, np.array([run.switches[name].watts for run in declaring]), since_ns))
    recording.spanning()
    edges_ns = [edge for run in runs for edge in _span_ns(run)]
    edges_ns += [recording.start_ns, recording.end_ns] if recording.end_ns else []
    recording.start_ns, recording.end_ns = min(edges_ns), max(edges_ns)
    return recording


def _add_node(recording: Recording, name: str, logs: list[NodeLog]) -> None:
    time_ns = np.concatenate([log.samples.time_ns for log in logs])
    steps_ns = np.diff(np.unique(time_ns))
    refresh_s = round(float(np.median(steps_ns)) / 1e9, 3) if steps_ns.size else None
    meter = Meter(name, name, LOG, name, "power", "W", "node", "the node", host=name, current=logs[0].current)
    meter = replace(meter, refresh_s=refresh_s, max_gap_s=max(MAX_GAP_S, 3 * (refresh_s or 0)))
    recording.add(meter, Samples(time_ns, np.concatenate([log.samples.reading for log in logs])))


def _span_ns(run: TrainingRun) -> tuple[int, int]:
    """A switch's estimate has no time of its own, so it holds for as long as its run is logged."""
    edges_ns = [int(edge(log.samples.time_ns)) for log in run.nodes.values() for edge in (np.min, np.max)]
    edges_ns += [run.result.attempt.start_ns, run.result.end_ns] if run.result else []
    return min(edges_ns), max(edges_ns)


def _check_clocks(run: TrainingRun) -> None:
    """MLPerf's rule needs only a log's mean, so a clock that is off is no error."""
    for name, log in run.nodes.items():
        first_ns, last_ns = int(log.samples.time_ns.min()), int(log.samples.time_ns.max())
        if run.result and (last_ns <= run.result.attempt.start_ns or first_ns >= run.result.end_ns):
            run.warnings.append(
                f"{name}'s readings, {show_time(first_ns)} to {show_time(last_ns)}, miss {run.name}, which began at "
                f"{show_time(run.result.attempt.start_ns)}. Check that they are of this run, and on its clock"
            )


def _check_copies(run: TrainingRun) -> None:
    """Both still count, as in the published figures."""
    firsts: dict[bytes, str] = {}
    for name, log in run.nodes.items():
        first = firsts.setdefault(log.samples.time_ns.tobytes() + log.samples.reading.tobytes(), name)
        if first != name and np.unique(log.samples.reading).size > 1:
            run.warnings.append(f"{name} repeats every reading of {first}, so one log may be a copy of the other")


def _stem(path: Path) -> str:
    return path.name.removesuffix(".gz").removesuffix(".txt").replace(OF_RUN, "-")


def _logs(folder: Path, prefix: str) -> list[Path]:
    return sorted([*folder.glob(f"{prefix}*.txt.gz"), *folder.glob(f"{prefix}*.txt")])


def _is_result(path: Path, head: str) -> bool:
    # A job's own output can run on for long before the first event.
    if MARK not in head and re.fullmatch(r"result_.*\.txt(\.gz)?", path.name):
        return path.is_file() and any(MARK in text for text in log_blocks(path))
    return MARK in head and bool(TRAINING_KEY.search(head))


def _files_of_run(result: Path) -> dict[str, Path]:
    return {f"{_stem(result)}.txt": result, **_power_files(result.parent / "power" / _stem(result), _stem(result))}


def _power_files(folder: Path, run: str) -> dict[str, Path]:
    return {f"{_stem(log)}{OF_RUN}{run}.txt": log for log in [*_logs(folder, "node_"), *_logs(folder, "sw_")]}
