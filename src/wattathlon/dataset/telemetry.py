"""A study's stored site telemetry."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from wattathlon.dataset.cache import ParsedLogs
from wattathlon.dataset.join import join
from wattathlon.dataset.pieces import Header, Piece, during, piece_of
from wattathlon.errors import InputError
from wattathlon.readers import read_stored, stored_log
from wattathlon.readers.layout import Layout
from wattathlon.readers.recording import Recording
from wattathlon.record.format import read_header
from wattathlon.study.spec import Platform, Telemetry

SELECTING = {"source", "metric", "labels", "sensors"}
CUT_FROM = "cut_from"
"""The key in the header of a recording that holds only an excerpt. It has the id of the one that it was cut from."""


def selection(entry: Telemetry) -> dict[str, Any]:
    """Return what decides which readings a server gives. After a change to it, earlier pulls no longer count."""
    return entry.model_dump(include=SELECTING)


class Shelf:
    def __init__(self, folders: Iterable[Path], cache: Path) -> None:
        self._parsed = ParsedLogs(cache)
        self._headers: dict[Path, Header] = {}
        self._pieces: dict[tuple[Path, str], Piece | None] = {}
        for folder in folders:
            self.add(folder)

    def add(self, folder: Path) -> None:
        header = read_header(folder)
        if header["kind"] == "telemetry":
            self._headers[folder] = header

    def _in_use(self) -> dict[Path, Header]:
        """An excerpt gives way to the recording that it was cut from."""
        whole = {header["id"] for header in self._headers.values() if CUT_FROM not in header}
        return {f: header for f, header in self._headers.items() if not (CUT_FROM in header and header["id"] in whole)}

    def pieces(self, platform: str, name: str, entry: Telemetry) -> list[Piece]:
        """Return an entry's files or pulls, the oldest first."""
        own = [
            f for f, header in self._in_use().items() if header["platform"] == platform and _is_of(header, name, entry)
        ]
        for folder in own:
            if (folder, name) not in self._pieces:
                self._pieces[folder, name] = self._piece(folder, name, entry)
        found = filter(None, (self._pieces[folder, name] for folder in own))
        return sorted(found, key=lambda piece: piece.header["unix_ns"])

    def _piece(self, folder: Path, name: str, entry: Telemetry) -> Piece | None:
        """A file that came for another entry and does not fit this one must not lend it that entry's meters."""
        header = self._headers[folder]
        if CUT_FROM in header:
            return _cut_piece(folder, header, name, entry)
        try:
            recording = self._read(folder, entry, strictly=header["entry"] != name)
        except InputError:
            if header["entry"] == name:
                raise
            return None
        return piece_of(header, name, entry, recording)

    def as_stored(self, folder: Path, platform: Platform | None) -> Recording:
        """Read a file or pull by itself, not as part of a run."""
        entries = platform.telemetry.items() if platform else []
        return self._read(folder, next((e for name, e in entries if _is_of(self._headers[folder], name, e)), None))

    def parse(
        self, reader: str, checksum: str, zone: str | None, layout: Layout, read: Callable[..., Recording]
    ) -> Recording:
        """Return `read(zone, layout)`, from the cache if the log with this checksum has been read so before."""
        return self._parsed.read([reader, checksum, zone, layout.model_dump()], partial(read, zone, layout))

    def drop_unused_cache(self) -> None:
        self._parsed.drop_unused()

    def joined_to(self, recording: Recording, platform: Platform, host: str) -> Recording:
        if not platform.telemetry:
            return recording
        parts = {
            name: during(self.pieces(recording.platform, name, entry), name, entry, recording, host)
            for name, entry in platform.telemetry.items()
        }
        return replace(join({f"the recording {recording.id}": recording, **parts}), format=recording.format)

    def _read(self, folder: Path, entry: Telemetry | None, strictly: bool = False) -> Recording:
        """Read a log as its entry says today. One that this does not fit is read as it was when it came."""
        header, details = self._headers[folder], self._headers[folder]["log"]
        parse = partial(self.parse, header["reader"], details["checksum"], read=partial(read_stored, folder))
        as_it_came = (details["timezone"], Layout(**details["layout"]))
        try:
            recording = parse(*((entry.timezone, entry.plain()) if entry else as_it_came))
        except InputError:
            if strictly:
                raise
            recording = parse(*as_it_came)
        return replace(recording, id=header["id"], platform=header["platform"])


def _cut_piece(folder: Path, header: Header, name: str, entry: Telemetry) -> Piece | None:
    from wattathlon.readers import excerpt  # It needs Arrow.

    try:
        recording = excerpt.read(stored_log(folder, header).files, entry.timezone, entry.plain(), name)
    except excerpt.NotCutFor:
        return None
    return piece_of(header, name, entry, replace(recording, id=header["id"], platform=header["platform"]))


def _is_of(header: Header, name: str, entry: Telemetry) -> bool:
    if entry.source != "file":
        same_entry = header["entry"] == name or header.get("server") == entry.server()
        return bool(header.get("selection") == selection(entry) and same_entry)
    source, pattern = PurePath(header["log"]["source"]), PurePath(str(entry.path))
    literal = str(pattern).replace("[", "[[]").replace("?", "[?]")
    return "selection" not in header and len(source.parts) == len(pattern.parts) and source.match(literal)
