"""Getting one `telemetry` entry's readings: its files as they lie, or its server's answer."""

import glob
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from wattathlon.dataset.pieces import Piece, during, piece_of
from wattathlon.dataset.telemetry import selection
from wattathlon.errors import InputError, WattathlonError
from wattathlon.files import expanded
from wattathlon.readers import Log, detect, recording_folder
from wattathlon.readers.layout import Layout
from wattathlon.readers.recording import WALL_CLOCK, Recording
from wattathlon.record.format import read_header
from wattathlon.record.web import Server
from wattathlon.site import dcdb, prometheus, slurm
from wattathlon.site.client import Reply, Window
from wattathlon.study.document import Document
from wattathlon.study.platforms import check_keys
from wattathlon.study.spec import Platform, Telemetry

FILE = "file"
CLIENTS: dict[str, Any] = {"prometheus": prometheus, "slurm": slurm, "dcdb": dcdb}
FOR_ALL = {*Layout.model_fields, "source", "timezone", "subsystem", "host", "pad_s", "retention_days"}


def check_telemetry(platform: Platform, path: Path) -> None:
    for name, entry in platform.telemetry.items():
        rules = CLIENTS.get(entry.source, SimpleNamespace(KEYS=("path",), NEEDS=("path",)))
        own_keys = [key for key in Telemetry.model_fields if key not in FOR_ALL]
        check_keys(Document(path), ("telemetry", name), entry, own_keys, f"the source {entry.source}", rules)


def check_secrets(platform: Platform, path: Path) -> None:
    """Find an unset variable or a missing certificate before hardware time is spent."""
    for name, entry in platform.telemetry.items():
        try:
            if entry.url:
                Server(entry.model_dump(), timeout_s=1)
        except InputError as error:
            raise InputError(f"{path}: telemetry.{name}: {error}") from None


def files_of(entry: Telemetry, platform_path: Path) -> dict[str, Path]:
    """Return the files that have arrived, each under the entry's path with its `*` filled in."""
    if entry.source != FILE or not entry.path:
        return {}
    parts = Path(entry.path).parts
    fixed = next((number for number, part in enumerate(parts) if "*" in part), len(parts))
    home = platform_path.parent / expanded(Path(*parts[:fixed]))
    if fixed == len(parts):
        return {str(Path(entry.path)): home} if os.path.exists(home) else {}
    pattern = "*".join(map(glob.escape, str(Path(*parts[fixed:])).split("*")))
    # Office programs leave a lock file beside a workbook that is open.
    found = [name for name in sorted(glob.glob(pattern, root_dir=home)) if not Path(name).name.startswith("~$")]
    return {str(Path(*parts[:fixed], name)): home / name for name in found}


@contextmanager
def as_log(reply: Reply) -> Iterator[Log]:
    with tempfile.TemporaryDirectory(prefix="wattathlon-") as folder:
        for name, content in reply.files.items():
            (Path(folder) / name).write_bytes(content)
        yield Log(reply.format, {name: Path(folder) / name for name in reply.files})


def pull(entry: Telemetry, window: Window, run: Recording) -> Reply:
    if run.clock != WALL_CLOCK or not run.zone_known:
        raise InputError("the times to ask it for need a date and a zone. Give the run's log a `timezone`.")
    reply: Reply = CLIENTS[entry.source].pull(entry, window)
    return reply


def pulled_header(entry: Telemetry, reply: Reply) -> dict[str, Any]:
    """Return what is known about a pull beside its readings."""
    answer = {key: getattr(reply, key) for key in ("notes", "partial", "clock_offset_s", "retention_s")}
    return {"selection": selection(entry), "server": entry.server(), "host": os.uname().nodename, **answer}


class Fetcher:
    """A platform's telemetry for `wattathlon energy`, which stores nothing."""

    def __init__(self, platform: Platform, path: Path, zone: str | None) -> None:
        check_telemetry(platform, path)
        self._entries, self._path = platform.telemetry, path
        self.files: set[Path] = set()
        self._pieces: dict[str, list[Piece]] = {name: [] for name in platform.telemetry}
        for name, entry in self._entries.items():
            for source, file in files_of(entry, path).items():
                recording = detect(file, entry.plain()).read(entry.timezone or zone, entry.plain())
                self._pieces[name].append(piece_of({"log": {"source": source}}, name, entry, recording))
                self.files.add(file.resolve())

    def __call__(self, given: Path | None, run: Recording | None) -> dict[str, Recording]:
        """Return each entry's readings for the time of what was given or, with nothing given, of all the files."""
        logs = [piece.recording for pieces in self._pieces.values() for piece in pieces]
        if run is None and not logs:
            raise InputError(
                f"{self._path}: telemetry: no file is there. Check `path`, or name a recording or --phases."
            )
        run = run or replace(logs[0], start_ns=min(r.start_ns for r in logs), end_ns=max(r.end_ns for r in logs))
        folder = given and recording_folder(given)
        window = window_of(run, read_header(folder) if folder else {})
        try:
            return {name: self._part(name, entry, window, run) for name, entry in self._entries.items()}
        except InputError as error:
            raise InputError(f"{self._path}: telemetry: {error}") from None

    def _part(self, name: str, entry: Telemetry, window: Window, run: Recording) -> Recording:
        try:
            reply = Reply("", {}) if entry.source == FILE else pull(entry, window, run)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        except WattathlonError as error:
            reply = Reply("", {}, [str(error)])
        pieces = self._pieces[name]
        if reply.files:
            with as_log(reply) as log:
                header = {**pulled_header(entry, reply), "log": {"source": run.id}}
                pieces = [piece_of(header, name, entry, log.read(entry.timezone, entry.plain()))]
        part = during(pieces, name, entry, run, window.host)
        part.warnings += [] if reply.files else reply.notes
        return part


def window_of(run: Recording, header: dict[str, Any]) -> Window:
    return Window(run.id, run.start_ns, run.end_ns, header.get("host", ""), header.get("slurm_job"))
