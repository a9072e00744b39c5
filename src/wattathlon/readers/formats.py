"""The formats that can be read, and which of them a file is."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from wattathlon import plugins
from wattathlon.errors import InputError, suggest
from wattathlon.files import log_blocks, read_head
from wattathlon.readers import (
    amd_smi,
    cerebras,
    codecarbon,
    dcdbquery,
    dcgmi,
    energibridge,
    excerpt,
    gc_monitor,
    hl_smi,
    mlperf_inference,
    mlperf_training,
    nvidia_smi,
    phase_table,
    prometheus,
    redfish,
    results_mapping,
    results_table,
    rocm_smi,
    sacct,
    table,
    text_log,
    turbostat,
    xpu_smi,
    zeus,
)
from wattathlon.readers.builder import ALONE, alone
from wattathlon.readers.grid import words
from wattathlon.readers.layout import Layout, option
from wattathlon.readers.recording import NO_CLOCK, OWN_CLOCK, WALL_CLOCK, Recording
from wattathlon.readers.times import read_time
from wattathlon.record.format import HEADER


class Reader(Protocol):
    def files(self, path: Path) -> dict[str, Path]:
        """Return the files at `path` by the names to store them under, or none for another format."""

    def read(self, paths: dict[str, Path], zone: str | None, layout: Layout) -> Recording: ...


READERS: dict[str, Reader] = {
    mlperf_inference.FORMAT: mlperf_inference,
    mlperf_training.FORMAT: mlperf_training,
    cerebras.FORMAT: cerebras,
    prometheus.FORMAT: prometheus,
    redfish.FORMAT: redfish,
    sacct.FORMAT: sacct,
    dcdbquery.FORMAT: dcdbquery,
    codecarbon.FORMAT: codecarbon,
    zeus.FORMAT: zeus,
    energibridge.FORMAT: energibridge,
    turbostat.FORMAT: turbostat,
    dcgmi.FORMAT: dcgmi,
    amd_smi.FORMAT: amd_smi,
    rocm_smi.FORMAT: rocm_smi,
    xpu_smi.FORMAT: xpu_smi,
    gc_monitor.FORMAT: gc_monitor,
    hl_smi.FORMAT: hl_smi,
    nvidia_smi.FORMAT: nvidia_smi,
    text_log.FORMAT: text_log,
}
ANY_TABLE: dict[str, Reader] = {phase_table.FORMAT: phase_table, table.FORMAT: table}
TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx", ".parquet"}


def readers() -> dict[str, Reader]:
    """Return every reader in the order to try them: the tools' own, then plug-ins, then those that take any table."""
    added = plugins.load(plugins.READERS)[0]
    return {**READERS, **{name: added[name] for name in added if name not in READERS | ANY_TABLE}, **ANY_TABLE}


def read(name: str, files: dict[str, Path], zone: str | None, layout: Layout) -> Recording:
    if name == excerpt.FORMAT:
        return excerpt.read(files, zone, layout)
    if layout.summary:
        return results_table.read(alone(*files.values()), layout, layout.summary)
    # Patterns may have come or gone since a log was imported.
    if layout.phases and len(files) == 1:
        name, files = text_log.FORMAT, alone(*files.values())
    elif name in (text_log.FORMAT, results_mapping.FORMAT) and layout.format != name:
        name, files = identify(files[ALONE], layout)
    if name not in readers():
        place = next(iter(files.values()))
        raise InputError(f"{place}: no reader is named {name!r}. Install the plug-in that imported it.")
    return _on_workload_clock(readers()[name].read(files, zone, layout), zone, layout)


def identify(path: Path, layout: Layout) -> tuple[str, dict[str, Path]]:
    """Return the format of what is at `path`, and its files."""
    known = readers()
    if layout.format and layout.format not in known:
        raise InputError(f"{path}: {option('format')}: no format is named so. {suggest(layout.format, known)}")
    try:
        path.stat()
        if layout.summary and not path.is_file():
            raise InputError(f"{path}: `summary` is for one table, but this is a folder. Name the table.")
        if layout.summary:
            return results_mapping.FORMAT, alone(path)
        if layout.phases and not path.is_file():
            raise InputError(f"{path}: patterns of phases are for one text log, but this is a folder. Name the log.")
        if layout.phases:
            return text_log.FORMAT, alone(path)
        forced = layout.format or (table.FORMAT if layout.columns and _is_table(path) else None)
        for name in [forced] if forced else known:
            if not forced and name == phase_table.FORMAT and _has_late_events(path):
                return mlperf_training.FORMAT, {"result.txt": path}
            if files := known[name].files(path):
                return name, files
        if path.is_file() and (layout.format or layout.header or layout.sheet):
            return layout.format or _format_of(layout.header or []), alone(path)
        inside = _readable_inside(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its permissions.") from None
    remedy = f"A table needs a header above its rows, or {option('header')}. The formats are: {', '.join(known)}."
    remedy += f" For the phases of any other log, give {text_log.PATTERNS_OPTION}."
    remedy = " ".join([f"Did you mean {inside}?" if inside else remedy, *plugins.load(plugins.READERS)[1]])
    cause = (
        "it is empty" if path.is_file() and not path.stat().st_size else "not a recording or a log of a known format"
    )
    raise InputError(f"{path}: {cause}. {remedy}")


def _on_workload_clock(recording: Recording, zone: str | None, layout: Layout) -> Recording:
    if layout.start and recording.clock == OWN_CLOCK:
        start = read_time(layout.start, option("start"), zone, layout)
        recording = recording.shifted(int(start.placed(zone, Path(option("start")))[0]))
        recording.clock, recording.zone_known = WALL_CLOCK, zone is not None or not start.local
    if layout.clock_offset_s is None or recording.clock == NO_CLOCK:
        return recording
    return recording.corrected(layout.clock_offset_s)


def _is_table(path: Path) -> bool:
    """A mapping of columns overrules a tool's own reading of its table, but not of its JSON."""
    return not read_head(path).lstrip().startswith(("{", "[")) and bool(table.files(path))


def _has_late_events(path: Path) -> bool:
    """A job's own output can run on for long before its first MLLOG line, and pass for a table."""
    if not path.is_file() or TABLE_SUFFIXES & set(map(str.lower, path.suffixes)):
        return False
    return any(re.search(':::MLLOG.*"run_start"', text) for text in log_blocks(path))


def _format_of(header: list[str]) -> str:
    names = [words(name) for name in header]
    if not any(name.startswith("power draw") for name in names):
        return table.FORMAT
    return hl_smi.FORMAT if any(map(hl_smi.OWN_COLUMN.fullmatch, names)) else nvidia_smi.FORMAT


def _readable_inside(path: Path) -> Path | None:
    for inside in sorted(path.iterdir(), key=lambda entry: (entry.is_file(), entry)) if path.is_dir() else []:
        with suppress(InputError):
            if (inside / HEADER).is_file() or any(reader.files(inside) for reader in readers().values()):
                return inside
    return None
