"""Recordings and other tools' logs, read into one form. A log's format is detected.

The readers of logs are imported late: they need Arrow, which a study of live meters would load in every job.
"""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wattathlon.errors import InputError
from wattathlon.files import checksum, digest
from wattathlon.readers import results_mapping
from wattathlon.readers.clock import zone_problem
from wattathlon.readers.layout import PLAIN, Layout
from wattathlon.readers.live import read_live
from wattathlon.readers.recording import Recording
from wattathlon.record.format import COMPLETE, FAILED, HEADER, INCOMPLETE, LOGS_FOLDER, Attempt, Run, read_header


def __getattr__(name: str) -> Any:
    if name not in ("READERS", "Reader"):
        raise AttributeError(name)
    from wattathlon.readers import formats

    return getattr(formats, name)


@dataclass(frozen=True)
class Log:
    format: str
    files: dict[str, Path]

    def read(self, zone: str | None, layout: Layout = PLAIN) -> Recording:
        from wattathlon.readers import formats

        return formats.read(self.format, self.files, zone, layout)

    def checksum(self) -> str:
        return digest({name: checksum(path) for name, path in self.files.items()}, length=64)


def detect(path: Path, layout: Layout = PLAIN) -> Log:
    from wattathlon.readers import formats

    if layout.phase_columns and not layout.format:
        layout = layout.model_copy(update={"format": "phases"})
    return Log(*formats.identify(path, layout))


def recording_folder(path: Path) -> Path | None:
    folder = path.parent if path.name == HEADER else path
    return folder if os.path.isfile(folder / HEADER) else None


def read_path(path: Path, zone: str | None = None, layout: Layout = PLAIN) -> Recording:
    """Read a recording's folder, or a log."""
    folder = recording_folder(path)
    if folder and read_header(folder).get("reader") == results_mapping.FORMAT:
        raise InputError(f"{folder}: it is a table of results, with no samples. Its runs are in tables/runs.csv.")
    return read_stored(folder, zone) if folder else detect(path, layout).read(zone, layout)


def stored_log(folder: Path, header: dict[str, Any]) -> Log:
    """Return the files of a recording that is not live, once their checksum has been checked."""
    details = header["log"]
    log = Log(header["reader"], {name: folder / LOGS_FOLDER / name for name in details["files"]})
    if not log.files or not all(map(os.path.isfile, log.files.values())) or log.checksum() != details["checksum"]:
        raise InputError(
            f"{folder / LOGS_FOLDER}: these are not the files that were imported. "
            f"Restore them, or delete {folder} to import the log again."
        )
    return log


def read_stored(folder: Path, zone: str | None = None, layout: Layout | None = None) -> Recording:
    header = read_header(folder)
    if header["kind"] == "live":
        return read_live(folder, header)
    details, log = header["log"], stored_log(folder, header)
    recording = log.read(zone or _stored_zone(folder, details), layout or _stored_layout(folder, details))
    recording.id, recording.platform = header["id"], header["platform"]
    if header["kind"] == "log" and recording.format == results_mapping.FORMAT:
        place_rows(recording, recording.platform, details["run"]["benchmark"])
    elif header["kind"] == "log":
        recording.attempts = [replace(one, run=Run(**details["run"])) for one in attempts_of(recording)]
    return recording


def _stored_zone(folder: Path, details: dict[str, Any]) -> str | None:
    zone: str | None = details["timezone"]
    if zone is not None and (problem := zone_problem(zone)):
        raise InputError(f"{folder / HEADER}: log.timezone: {problem}")
    return zone


def _stored_layout(folder: Path, details: dict[str, Any]) -> Layout:
    try:
        return Layout.model_validate(details.get("layout", {}))
    except ValueError:
        raise InputError(f"{folder / HEADER}: its `log.layout` is damaged. Restore it from a copy.") from None


def place_rows(table: Recording, platform: str, benchmark: str) -> None:
    """Make the rows of a table of results the runs of this platform and benchmark."""
    from wattathlon.readers.results_table import placed

    table.platform, table.attempts = platform, placed(table.attempts, platform, benchmark)


def attempts_of(log: Recording) -> list[Attempt]:
    """A log that states no run of its own is one, for as long as its phases last, or else its readings."""
    start_ns = min((interval.start_ns for interval in log.intervals), default=log.start_ns)
    end_ns = max((interval.end_ns for interval in log.intervals), default=log.end_ns)
    # Unlike a live run that was cut short, one in a log cannot be measured again.
    ended = [replace(one, status=FAILED) if one.status == INCOMPLETE else one for one in log.attempts]
    return ended or [Attempt(Run("", "", "imported"), start_ns, end_ns, COMPLETE, "")]
