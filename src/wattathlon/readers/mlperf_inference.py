"""MLPerf Inference: the power analyser's `spl.txt` with LoadGen's `mlperf_log_detail.txt`."""

import math
import re
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from wattathlon.errors import InputError
from wattathlon.files import read_head, read_log
from wattathlon.readers.clock import CLOCK_CHANGE_S, ZONE_OPTION, to_unix_ns
from wattathlon.readers.layout import PLAIN, Layout
from wattathlon.readers.mllog import MARK, read_events
from wattathlon.readers.recording import LARGEST, Interval, Recording, Samples, show_time
from wattathlon.record.format import COMPLETE, FAILED, Attempt, Run
from wattathlon.record.meter import Meter

FORMAT = "mlperf-inference"
POWER_LOG = "spl.txt"
DETAIL_LOG = "mlperf_log_detail.txt"

# A line can go on with the watts of each channel. The first are the total.
READING = re.compile(
    r"""\s*"?Time"?\ *(?P<by>[,;\t|])\ *"?(?P<stamp>[^,;\t|"]+?(?:,\d{3})?)"?\ *(?P=by)
    \ *"?Watts"?\ *(?P=by)\ *(?P<watts>"[^"]*"|(?:(?!(?P=by)).)*?)\ *(?P=by)\ *"?[a-z]""",
    re.IGNORECASE | re.VERBOSE,
)
STAMP = re.compile(r"(\d\d?)-(\d\d?)-(\d{4}) +(\d\d?):(\d\d):(\d\d)(?:[.,](\d{1,6}))?")
NO_VALUE = ("", "nan", "n/a", "[n/a]", "na", "null", "-")
SAMPLE_RATES = ("result_samples_per_second", "result_completed_samples_per_sec")
TOKEN_RATES = ("result_tokens_per_second", "result_completed_tokens_per_second")

WALL = Meter(
    name="wall",
    group="wall",
    source="log",
    sensor="ptdaemon",
    quantity="power",
    unit="W",
    subsystem="node",
    encloses="the whole system, at the wall",
    current="AC",
    refresh_s=1.0,
    # The limits that MLPerf's tools enforce, on each sample and on the offset between the two hosts' clocks.
    accuracy=0.01,
    clock_uncertainty_s=0.4,
)


def files(path: Path) -> dict[str, Path]:
    """Return the files of the run at `path` by their usual names, or none if it is not of this format."""
    folder = path if path.is_dir() else path.parent
    beside = {name: folder / name for name in (POWER_LOG, DETAIL_LOG) if (folder / name).is_file()}
    if path.is_dir():
        return beside
    head = read_head(path)
    if path.name == POWER_LOG or any(READING.match(line) for line in head.splitlines()):
        return {**beside, POWER_LOG: path}
    if path.name == DETAIL_LOG or (MARK in head and re.search('"(loadgen_version|power_begin)"', head)):
        return {DETAIL_LOG: path}
    return {}


def read(paths: dict[str, Path], zone: str | None, layout: Layout = PLAIN) -> Recording:
    recording = Recording(FORMAT, 0, 0, boundary="system", zone_known=zone is not None)
    if DETAIL_LOG in paths:
        inference, attempt = _read_detail(paths[DETAIL_LOG], zone, recording.warnings)
        recording.intervals, recording.attempts = [inference], [attempt]
        recording.start_ns, recording.end_ns = inference.start_ns, inference.end_ns
    if POWER_LOG in paths:
        samples = _read_power(paths[POWER_LOG], zone, recording.warnings)
        recording.meters, recording.samples = [WALL], {WALL.name: samples}
        first_ns, last_ns = int(samples.time_ns.min()), int(samples.time_ns.max())
        if not recording.intervals:
            recording.start_ns, recording.end_ns = first_ns, last_ns
        elif last_ns <= recording.start_ns or first_ns >= recording.end_ns:
            raise InputError(
                f"{paths[POWER_LOG]}: its samples, {show_time(first_ns)} to {show_time(last_ns)}, miss the "
                f"window of {paths[DETAIL_LOG].name}, {show_time(recording.start_ns)} to "
                f"{show_time(recording.end_ns)}. Use two files of the same run, on the same clock."
            )
        recording.start_ns, recording.end_ns = (
            min(first_ns, recording.start_ns),
            max(last_ns, recording.end_ns),
        )
    return recording


def _read_power(path: Path, zone: str | None, warnings: list[str]) -> Samples:
    lines = read_log(path).rstrip().split("\n")
    stamps, watts, skipped = [], [], []
    for number, line in enumerate(lines, start=1):
        reading = READING.match(line)
        if reading:
            stamps.append(_stamp(reading["stamp"], f"{path}: line {number}"))
            watts.append(_watts(reading["watts"], f"{path}: line {number}"))
        elif re.search(r'^\s*"?Time\W+\d|Watts\W+\d', line, re.IGNORECASE) and number < len(lines):
            raise InputError(
                f"{path}: line {number}: {line[:60]!r} is not of the form "
                "'Time,02-28-2023 11:37:57.523,Watts,182.3,Volts,...'. Correct or delete the line."
            )
        elif line.strip(' \t,;|"'):
            skipped.append(number)
    if not stamps:
        raise InputError(f"{path}: no line holds 'Time,...,Watts,...'. Use the {POWER_LOG} that PTDaemon wrote.")
    if skipped:
        warnings.append(f"{path.name}: {len(skipped)} line(s) with no whole reading skipped, from line {skipped[0]}")
    return Samples(to_unix_ns(stamps, zone, path), np.array(watts))


def _stamp(text: object, place: str) -> datetime:
    parts = STAMP.fullmatch(str(text).strip())
    try:
        if parts:
            month, day, year, hour, minute, second = map(int, parts.groups()[:6])
            if 1970 <= year < 2200:
                return datetime(year, month, day, hour, minute, second, int((parts[7] or "").ljust(6, "0")))
    except ValueError:
        pass
    raise InputError(
        f"{place}: {text!r} is not a time as MLPerf writes it, month first: 02-28-2023 11:37:57.523. "
        "Use the file as it was recorded, not one that a spreadsheet has rewritten."
    )


def _watts(text: str, place: str) -> float:
    text = text.strip('" ')
    if text.lower() in NO_VALUE:
        return math.nan
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise InputError(f"{place}: the comma in {text!r} W may mark decimals or thousands. Write it with a point.")
    if not re.fullmatch(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d{1,2})?", text):
        raise InputError(f"{place}: {text!r} is not a number of watts. Correct it, or write -1 for no value.")
    watts = float(text.replace(",", "."))
    # PTDaemon marks a failed reading with a negative number, and MLPerf's rule leaves out zero as well.
    return watts if watts > 0 else math.nan


def _read_detail(path: Path, zone: str | None, warnings: list[str]) -> tuple[Interval, Attempt]:
    values = _read_values(path, warnings)
    edges = []
    for key in ("power_begin", "power_end"):
        if key not in values:
            raise InputError(f"{path}: there is no {key}. Use the whole log of a finished performance run.")
        edges.append(_stamp(values[key], f"{path}: {key}"))
    start_ns, end_ns = (int(to_unix_ns([edge], zone, path)[0]) for edge in edges)
    if end_ns <= start_ns:
        raise InputError(f"{path}: power_end is not after power_begin. Use the log as it was recorded.")
    duration_s = (end_ns - start_ns) / 1e9
    _check_duration(values, duration_s, path)
    work = _work(values, duration_s)
    if "samples" not in work:
        warnings.append(f"{path.name} gives no throughput, so there are no joules per sample")
    valid = values.get("result_validity") != "INVALID"
    reason = "" if valid else "LoadGen judged the run INVALID"
    warnings += [] if valid else [reason]
    results = {"scenario": values.get("effective_scenario")}
    attempt = Attempt(Run("", "", "imported"), start_ns, end_ns, COMPLETE if valid else FAILED, reason, results)
    return Interval("inference", start_ns, end_ns, work), attempt


def _read_values(path: Path, warnings: list[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    events, damaged = read_events(path)
    for number, line in damaged.items():
        # LoadGen copies commit messages and the like into its JSON without escaping them.
        if re.search('"(power_|result_)', line):
            warnings.append(f"{path.name}: line {number} is damaged and was skipped")
    for event in events:
        if event.key.startswith("power_") and values.get(event.key, event.value) != event.value:
            raise InputError(f"{path}: line {event.line}: a second {event.key}. Give each run a log of its own.")
        values[event.key] = event.value
    return values


def _number(values: dict[str, Any], *keys: str) -> float | None:
    numbers = (values.get(key) for key in keys)
    return next((float(n) for n in numbers if isinstance(n, int | float) and 0 < n < LARGEST), None)


def _check_duration(values: dict[str, Any], duration_s: float, path: Path) -> None:
    """Catch a change of clocks inside the window: an Offline run also times itself on a steady clock."""
    steady_ns = _number(values, "result_max_latency_ns")
    if (
        values.get("effective_scenario") == "Offline"
        and steady_ns
        and abs(duration_s - steady_ns / 1e9) > CLOCK_CHANGE_S
    ):
        raise InputError(
            f"{path}: power_begin to power_end is {duration_s:.0f} s, but the run took {steady_ns / 1e9:.0f} s. "
            f"If summer time began or ended, name the zone with {ZONE_OPTION}."
        )


def _work(values: dict[str, Any], duration_s: float) -> dict[str, float]:
    """Count work as MLPerf's efficiency does: rate times window, or queries where it reports latency.

    `generated_samples_per_query` is no substitute: for language models LoadGen issues more than it says.
    """
    work = {}
    for unit, keys in (("samples", SAMPLE_RATES), ("tokens", TOKEN_RATES)):
        rate = _number(values, *keys)
        if rate:
            work[unit] = rate * duration_s
    queries = _number(values, "result_query_count")
    if queries and values.get("effective_scenario") in ("SingleStream", "MultiStream"):
        work["samples"] = queries * (_number(values, "effective_samples_per_query") or 1)
    return work
