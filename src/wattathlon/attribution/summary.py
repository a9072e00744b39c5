"""Energy from logs or recordings with no study: what `wattathlon energy` prints."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from wattathlon.attribution import mlperf_training
from wattathlon.attribution.estimate import Estimate
from wattathlon.attribution.joining import Json, add_up, joined_by_time, miss, refuse_overlap, with_phases
from wattathlon.attribution.trace_summary import summarise_trace
from wattathlon.dataset.consolidate import stored_platform
from wattathlon.dataset.join import LIVE, check_clocks, join, named
from wattathlon.dataset.overlap import overlap
from wattathlon.dataset.trace import Trace, make_trace
from wattathlon.errors import InputError
from wattathlon.readers import detect, mlperf_inference, read_path, read_stored, recording_folder, table
from wattathlon.readers.formats import TABLE_SUFFIXES
from wattathlon.readers.layout import PLAIN, Layout
from wattathlon.readers.live import read_live
from wattathlon.readers.mlperf_training import FORMAT as TRAINING
from wattathlon.readers.phase_table import FORMAT as PHASES
from wattathlon.readers.recording import Recording
from wattathlon.record.format import read_header
from wattathlon.record.meter import Meter
from wattathlon.study.meters import unmatched_warnings
from wattathlon.study.spec import Platform

Fetch = Callable[[Path | None, Recording | None], dict[str, Recording]]
PHASES_REMEDY = "Name a recording, an MLPerf log or a table of phase,start,end, or give --phase NAME=REGEX."


def summarise(
    paths: list[Path],
    phases: Path | None,
    zone: str | None,
    method: str,
    layout: Layout = PLAIN,
    platform: Platform | None = None,
    telemetry: Fetch | None = None,
    kept: dict[Path, Trace] | None = None,
) -> Json:
    """`telemetry` returns each of the platform's entries' readings, for the time of one of the inputs.

    `kept` is given the traces.
    """

    nodes = platform.system_nodes if platform else None

    def by_trapezoid(recording: Recording) -> Json:
        return summarise_trace(make_trace(recording, platform or Platform()), system_nodes=nodes)

    if layout.phases and not phases and not any(map(recording_folder, paths)):
        raise InputError("--phase: there is no text to search. Name the log with --phases LOG.")
    if len(paths) == 1 and not phases and _format_of(paths[0], layout) == TRAINING:
        if kept is not None:
            kept |= traces_of(paths, None, zone, "trapezoid", layout, platform, None)
        return dict(as_plain_json(mlperf_training.summarise(paths[0], method, by_trapezoid)))
    traces = traces_of(paths, phases, zone, method, layout, platform, telemetry)
    if kept is not None:
        kept |= traces
    summaries = {path: summarise_trace(trace, method, nodes) for path, trace in traces.items()}
    summary = next(iter(summaries.values())) if len(summaries) == 1 else add_up(summaries)
    if sum(not trace.recording.attempts for trace in traces.values()) > 1:
        summary["warnings"].append("the time between these logs is in no total. To join them, list them as `telemetry`")
    return dict(as_plain_json(summary))


def traces_of(
    paths: list[Path],
    phases: Path | None,
    zone: str | None,
    method: str,
    layout: Layout,
    platform: Platform | None,
    telemetry: Fetch | None,
) -> dict[Path, Trace]:
    """Join the inputs into one trace for each stretch of time."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("PATH: one file is named twice, so its joules would count twice. Name it once.")
    given = {path: _read_given(path, zone, layout, has_log=bool(phases)) for path in paths}
    marks = {phases: _read_phases(phases, zone, layout)} if phases else {}
    marks |= {path: recording for path, recording in given.items() if not recording.meters}
    metered = {path: recording for path, recording in given.items() if recording.meters}
    if len(metered) > 1 or telemetry:
        metered = {path: named(recording, path.name.partition(".")[0]) for path, recording in metered.items()}
    check_clocks({str(path): part for path, part in (marks | metered).items()})
    parts = _with_telemetry(joined_by_time(metered), marks, telemetry) if telemetry else joined_by_time(metered)
    if telemetry and platform and not metered and all(entry.source == "file" for entry in platform.telemetry.values()):
        for path, marked in marks.items():
            _check_overlap(path, marked, parts[path], telemetry)
    parts = {path: with_phases(path, part, marks) if marks else part for path, part in parts.items()} or marks
    refuse_overlap(parts)
    return {path: _trace(path, part, method, platform) for path, part in parts.items()}


def _with_telemetry(parts: dict[Path, Recording], marks: dict[Path, Recording], fetch: Fetch) -> dict[Path, Recording]:
    if parts:
        return {path: join({str(path): part, **fetch(path, part)}) for path, part in parts.items()}
    if marks:
        return {path: join(fetch(path, marked)) for path, marked in marks.items()}
    return {Path("telemetry"): join(fetch(None, None))}


def _check_overlap(path: Path, marked: Recording, joined: Recording, fetch: Fetch) -> None:
    """Raise if every entry's files miss the phases, and warn of each that does while others meet them."""
    met = {meter.source for meter in joined.meters if overlap(_span_of(joined, [meter]), marked)}
    if met >= {meter.source for meter in joined.meters}:
        return
    try:
        spans = {name: _span_of(part, part.meters) for name, part in fetch(None, None).items() if name not in met}
    except InputError:  # No file has come yet.
        return
    missed = {name: one for name, one in spans.items() if one.end_ns and not overlap(one, marked)}
    for name, samples in missed.items():
        if not met:
            raise InputError(miss(path, marked, f"telemetry.{name}", samples))
        joined.warnings.append(miss(path, marked, f"telemetry.{name}", samples))


def _span_of(recording: Recording, meters: list[Meter]) -> Recording:
    return replace(recording, meters=meters, intervals=[]).spanning()


def _read_given(path: Path, zone: str | None, layout: Layout, has_log: bool) -> Recording:
    """Patterns are for the log of phases or, without one, for a recording's output. `time_format` may be the log's."""
    folder = recording_folder(path)
    if folder and layout.phases and not has_log:
        return _read_output(folder, layout)
    plain = layout.model_copy(update={"phases": {}})
    try:
        return read_path(path, zone, plain)
    except InputError:
        if layout.phases and layout.time_format:
            with suppress(InputError):
                return read_path(path, zone, plain.model_copy(update={"time_format": None}))
        raise


def _read_output(folder: Path, layout: Layout) -> Recording:
    header = read_header(folder)
    if header["kind"] != "live":
        return read_stored(folder, None, layout)
    return read_live(folder, {**header, "phases": layout.phases})


def _format_of(path: Path, layout: Layout) -> str:
    return LIVE if recording_folder(path) else detect(path, layout).format


def _read_phases(path: Path, zone: str | None, layout: Layout) -> Recording:
    """The options describe the power log. Phases get those about spelling, the rarer ones only at need."""
    shared = {"date_order", "decimal", "start"}
    if layout.phases:
        return _read_by_patterns(path, zone, layout)
    is_table = _format_of(path, Layout(sheet=layout.sheet)) == table.FORMAT

    def read(keys: set[str]) -> Recording:
        return read_path(path, zone, Layout(**layout.model_dump(include=keys), format=PHASES if is_table else None))

    try:
        marks = read(shared)
    except InputError:
        try:
            marks = read(shared | {"time_unit", "time_format", "sheet"})
        except InputError as error:
            is_text = is_table and path.suffix.lower() not in TABLE_SUFFIXES
            raise InputError(f"{error} For a text log, give --phase NAME=REGEX.") if is_text else error from None
    if not marks.intervals:
        raise InputError(f"{path}: it holds no phases. {PHASES_REMEDY}")
    return marks


def _read_by_patterns(path: Path, zone: str | None, layout: Layout) -> Recording:
    if folder := recording_folder(path):
        return _read_output(folder, layout)
    keys = {"phases", "date_order", "start"}
    try:
        return read_path(path, zone, Layout(**layout.model_dump(include={*keys, "time_format"})))
    except InputError:
        if layout.time_format:
            with suppress(InputError):
                return read_path(path, zone, Layout(**layout.model_dump(include=keys)))
        raise


def _trace(path: Path, recording: Recording, method: str, platform: Platform | None) -> Trace:
    if method == "mlperf" and recording.format != mlperf_inference.FORMAT:
        raise InputError(f"{path}: --method mlperf is MLPerf's rule for its own logs. Leave the option out.")
    if method == "mlperf" and len(recording.intervals) != 1:
        raise InputError(f"{path}: --method mlperf needs the run's window. Add --phases mlperf_log_detail.txt.")
    folder = recording_folder(path)
    if platform:
        recording.warnings += unmatched_warnings(recording.meters, platform)
    elif folder:
        platform = stored_platform(read_header(folder))
        if platform.telemetry:
            names = ", ".join(platform.telemetry)
            recording.warnings.append(f"the telemetry of {names} is not in this total. Give --platform to join it")
            platform.boundary = None
    return make_trace(recording, platform or Platform())


def _with_intervals(row: Json) -> Json:
    plain = {key: value for key, value in row.items() if key not in ("estimate", "estimates")}
    plain |= {"uncertainty_j": row["estimate"].uncertainty, "budget_j": row["estimate"].budget()}
    if "estimates" in row:
        plain["subsystem_uncertainties_j"] = {name: part.uncertainty for name, part in row["estimates"].items()}
    return plain


def as_plain_json(value: Any) -> Any:
    if isinstance(value, dict):
        value = _with_intervals(value) if isinstance(value.get("estimate"), Estimate) else value
        return {key: as_plain_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_plain_json(item) for item in value]
    return (float(value) if math.isfinite(value) else None) if isinstance(value, float) else value
