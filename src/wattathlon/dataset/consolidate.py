"""From the recordings in `results/raw` to `results/traces`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from wattathlon.dataset.former_meters import with_former_entries
from wattathlon.dataset.identity import environment_of, hosts_of
from wattathlon.dataset.telemetry import CUT_FROM, Shelf
from wattathlon.dataset.trace import Trace, make_trace, trace_path, write_trace
from wattathlon.errors import InputError
from wattathlon.readers import place_rows, read_stored, results_mapping
from wattathlon.readers.live import read_live
from wattathlon.readers.recording import Recording
from wattathlon.record.format import EVENTS, HEADER, SAMPLES_FOLDER, find_recordings, read_header
from wattathlon.record.markers import PHASES_FOLDER
from wattathlon.record.meter import Meter
from wattathlon.study.meters import unmatched_warnings
from wattathlon.study.plan import Plan
from wattathlon.study.spec import CONSTANT, Platform


def consolidate_recording(plan: Plan, folder: Path, traces: Path, shelf: Shelf | None = None) -> Path:
    """Write a recording's trace, with the meters, labels and telemetry that the study gives it today."""
    recording, trace = trace_of(plan, folder, shelf)
    write_trace(trace, trace_path(traces, recording.id), plan)
    return trace_path(traces, recording.id)


def trace_of(plan: Plan, folder: Path, shelf: Shelf | None = None) -> tuple[Recording, Trace]:
    header = read_header(folder)
    if header["kind"] == "telemetry" and shelf:
        known = plan.known_platforms.get(header["platform"])
        recording, platform = _with_stated_basis(shelf.as_stored(folder, known), header["entry"], known), Platform()
    else:
        recording = read_planned(plan, folder)
        platform = plan.known_platforms.get(recording.platform) or stored_platform(header)
        recording, platform = with_former_entries(recording, stored_platform(header), platform)
    if recording.format == results_mapping.FORMAT:
        recording.meters, platform = _as_summaries(recording, platform, header)
    try:
        recording = shelf.joined_to(recording, platform, header.get("host", "")) if shelf else recording
        recording.warnings += unmatched_warnings(recording.meters, platform)
        return recording, make_trace(recording, platform)
    except InputError as error:
        raise InputError(f"{plan.platform_paths.get(recording.platform, folder)}: {error}") from None


def _with_stated_basis(telemetry: Recording, entry: str, platform: Platform | None) -> Recording:
    """Telemetry's own trace has no meter tree, but must not call simulated readings measured."""
    if platform is None:
        return telemetry
    stated = (one.basis for one in platform.meters.values() if one.source == entry and not one.sensor and one.basis)
    basis = "simulated" if platform.simulation else next(stated, None)
    return replace(telemetry, meters=[replace(one, basis=basis) for one in telemetry.meters]) if basis else telemetry


def _as_summaries(table: Recording, platform: Platform, header: dict[str, Any]) -> tuple[list[Meter], Platform]:
    """A table has one meter and no clock, even if its platform has since gained others."""
    boundary = platform.boundary or stored_platform(header).boundary
    meters = [replace(one, subsystem="accelerator") if boundary == "accelerator" else one for one in table.meters]
    described = {name: one for name, one in platform.meters.items() if one.source != CONSTANT}
    return meters, Platform(boundary=boundary, meters=described)


def read_planned(plan: Plan, folder: Path) -> Recording:
    """Read a recording. An imported log gets the platform, run, zone and layout that the study lists it with.

    A command's output is read by its benchmark's `phases`.
    """
    header = read_header(folder)
    if header["kind"] == "live":
        launched = [job for job in reversed(plan.jobs) if not job.logs]
        phases = {run.id: plan.study.benchmarks[job.benchmark].phases for job in launched for run in job.runs}
        recording = read_live(folder, header, phases)
        return replace(recording, environment=environment_of(folder, recording.environment, recording.attempts))
    run_id = header["log"]["run"]["id"] if header["kind"] == "log" else ""
    job = next((job for job in plan.jobs if run_id in job.logs), None)
    if job is None:
        return read_stored(folder)
    recording = read_stored(folder, job.logs[run_id].timezone, job.logs[run_id].layout)
    recording.platform = job.platform
    if job.logs[run_id].layout.summary:
        place_rows(recording, job.platform, job.benchmark)
    else:
        recording.attempts[0].run = next(run for run in job.runs if run.id == run_id)
    return recording


def stored_platform(header: dict[str, Any]) -> Platform:
    try:
        platform = Platform.model_validate(header.get("platform_file", {}))
        if any(one.source == CONSTANT and one.watts is None for one in platform.meters.values()):
            raise ValueError
        return platform
    except ValueError:
        place = f"{HEADER} of the recording {header['id']}"
        raise InputError(f"{place}: its `platform_file` is damaged. Restore it from a copy.") from None


def distinct_recordings(raw: Path) -> list[Path]:
    """Of several copies of one recording, take the one that got furthest."""
    copies: dict[str, list[Path]] = {}
    for folder in find_recordings(raw):
        copies.setdefault(read_header(folder)["id"], []).append(folder)
    return [max(own, key=rank) if own[1:] else own[0] for _, own in sorted(copies.items())]


def rank(folder: Path) -> tuple[int, ...]:
    """Tell how far a copy got by its events and samples, which stay as many when its names are replaced."""
    header = read_header(folder)
    if header["kind"] != "live":
        return (0, -header[CUT_FROM].get("readings_left_out", 0)) if CUT_FROM in header else (1, 0)

    def lines(pattern: str) -> int:
        return sum(path.read_bytes().count(b"\n") for host in hosts_of(folder) for path in host.glob(pattern))

    return lines(EVENTS), lines(f"{SAMPLES_FOLDER}/*.csv"), lines(f"{PHASES_FOLDER}/*.jsonl")
