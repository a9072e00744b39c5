"""Deciding what a merge adds to a study, without writing to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wattathlon.archive.arrivals import Arrival, NewPlatform, check_readable, entries_of, new_platform, platform_in
from wattathlon.archive.layout import shown
from wattathlon.archive.sameness import Side, corrections, differences
from wattathlon.archive.sources import Source, document_named, naming_damage, platform_paths
from wattathlon.dataset.consolidate import distinct_recordings, rank, stored_platform
from wattathlon.dataset.telemetry import CUT_FROM
from wattathlon.errors import InputError, suggest
from wattathlon.files import digest
from wattathlon.pipeline.request import RAW
from wattathlon.record.origin import read_origin
from wattathlon.study.ledger import Ledger
from wattathlon.study.merged import held_in
from wattathlon.study.plan import load_plan
from wattathlon.study.platforms import load_platform, platform_files
from wattathlon.study.spec import Platform

Header = dict[str, Any]


@dataclass
class Merge:
    """The study as it would be with the sources taken so far."""

    study: Path
    folder: Path
    recordings: list[Arrival] = field(default_factory=list)
    platforms: dict[str, NewPlatform] = field(default_factory=dict)
    present: int = 0
    """How many of the sources' recordings were there already."""
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        ledger = Ledger(self.folder / RAW)
        self._plan = load_plan(self.study, self.folder, ledger, as_recorded=True)
        self._headers, self._held = dict(ledger.headers), held_in(self.folder)
        self._copies: dict[str, list[Path]] = {}
        for folder, header in self._headers.items():
            self._copies.setdefault(header["id"], []).append(folder)

    def take_all(self, sources: Sequence[Source], renames: Mapping[str, str]) -> "Merge":
        known = {header["platform"] for source in sources for header in source.ledger.headers.values()}
        for name in [name for name in renames if name not in known]:
            raise InputError(f"--rename: no source has recordings of {name!r}. {shown(suggest(name, known))}")
        for source in sources:
            headers = {folder: source.ledger.headers[folder] for folder in distinct_recordings(source.raw)}
            for name in sorted({header["platform"] for header in headers.values()}):
                self._take(source, name, {f: one for f, one in headers.items() if one["platform"] == name}, renames)
        return self

    def _take(self, source: Source, name: str, headers: dict[Path, Header], renames: Mapping[str, str]) -> None:
        runs = {folder: header for folder, header in headers.items() if header["kind"] != "telemetry"}
        target = renames.get(name) or self._known_as(runs) or name
        new = {folder: header for folder, header in runs.items() if header["id"] not in self._copies}
        grown = [f for f, h in runs.items() if f not in new and h["kind"] == "live" and self._has_grown(f, h["id"])]
        arrivals = [self._arrival(folder, runs[folder], target) for folder in new]
        arrivals += [self._arrival(folder, runs[folder], self._platform_of(runs[folder]), True) for folder in grown]
        others = self._runs_of(target) - {header["id"] for header in runs.values()}
        needs = bool(arrivals)
        for folder in [folder for folder in headers if folder not in runs]:
            arrivals += self._telemetry(folder, headers[folder], target, needs, bool(others))
        self.present += len(headers) - len(arrivals)
        if name in renames and (known := self._known_as(runs)) not in (None, target):
            self.notes.append(f"{name}: its recordings that are here already keep their name, {known}.")
        if not arrivals:
            return
        theirs, document = platform_in(source, name, headers)
        mine = self._file_of(target)
        here = {folder: header for folder, header in self._headers.items() if header["platform"] == target}
        related = bool(self._runs_of(target) - others) or bool(runs and not new)
        if (mine or here) and renames.get(name) != name:
            ours = mine or stored_platform(max(here.values(), key=lambda header: header.get("unix_ns", 0)))
            is_own = target not in self._held and target not in self.platforms
            if found := differences(Side(ours, here), Side(theirs, new), related=related, is_own=is_own):
                raise InputError(_refusal(source, name, target, found))
        if mine:
            self._list_logs(arrivals, mine, entries_of(source, theirs, new))
            if keys := corrections(mine, theirs):
                self.notes.append(f"{target}: {source.path} has another {', '.join(keys)}. This study's file applies.")
        elif document or any(header["kind"] == "live" for header in runs.values()):
            taken = [*platform_files(self.study, self.folder), *(one.stem for one in self.platforms.values())]
            self.platforms[target] = new_platform(source, target, theirs, document, taken, self._plan.study)
        for arrival in arrivals:
            self.notes += check_readable(arrival, mine or theirs)
            self._headers[arrival.folder] = {**headers[arrival.folder], "id": arrival.id, "platform": arrival.platform}
            self._copies.setdefault(arrival.id, []).append(arrival.folder)
        self.recordings += arrivals

    def _known_as(self, runs: dict[Path, Header]) -> str | None:
        """Follow the name that the newest of these recordings has here. Anyone may list a log under any name."""
        there = [h for h in runs.values() if h["id"] in self._copies]
        own = [h for h in there if h["kind"] == "live" or "platform" in read_origin(self._copies[h["id"]][0])]
        return self._platform_of(max(own, key=lambda header: header.get("unix_ns", 0))) if own else None

    def _platform_of(self, header: Header) -> str:
        return str(self._headers[self._copies[header["id"]][0]]["platform"])

    def _runs_of(self, platform: str) -> set[str]:
        return {h["id"] for h in self._headers.values() if h["platform"] == platform and h["kind"] != "telemetry"}

    def _has_grown(self, folder: Path, recording_id: str) -> bool:
        with naming_damage(folder):
            return rank(folder) > max(map(rank, self._copies[recording_id]))

    def _arrival(self, folder: Path, header: Header, platform: str, has_grown: bool = False) -> Arrival:
        renamed = {"platform": platform} if platform != header["platform"] else {}
        return Arrival(folder, header["id"], platform, read_origin(folder) | renamed, has_grown)

    def _telemetry(self, folder: Path, header: Header, target: str, needs: bool, has_others: bool) -> list[Arrival]:
        """`needs` tells that runs come with it, and `has_others` that the study has runs which the source lacks."""
        arrival = self._arrival(folder, header, target)
        if arrival.id in self._copies and self._platform_of(header) != target:
            if not needs:
                return []
            arrival.id = arrival.origin["id"] = f"telemetry-{digest([target, header['id']])}"
        copies = [self._headers[copy] for copy in self._copies.get(arrival.id, [])]
        if not copies:
            return [arrival]
        if not needs or any(CUT_FROM not in c or c["log"]["checksum"] == header["log"]["checksum"] for c in copies):
            return []
        if CUT_FROM in header and has_others:
            cause = "the study has another excerpt of this telemetry, and neither serves the runs of both."
            raise InputError(f"{folder}: {cause} Merge the folder that one was archived from, or use --rename.")
        arrival.has_grown = True
        return [arrival] if self._has_grown(folder, arrival.id) else []

    def _file_of(self, name: str) -> Platform | None:
        if name in self.platforms:
            return self.platforms[name].platform
        if name in self._plan.known_platforms:
            return self._plan.known_platforms[name]
        paths = [*platform_files(self.study, self.folder).values(), *platform_paths(self.folder)]
        document = document_named(name, paths)
        return load_platform(document) if document else None

    def _list_logs(self, arrivals: list[Arrival], mine: Platform, entries: Mapping[str, dict[str, Any]]) -> None:
        """A log that its platform does not list has been withdrawn, so one that only the source lists says so."""
        listed = [(entry.path, entry.model_dump(mode="json")["where"]) for entry in mine.logs or []]
        for arrival in arrivals:
            entry = entries.get(arrival.id)
            if entry and (entry["path"], entry.get("where", {})) not in listed:
                arrival.origin["entry"] = entry


def _refusal(source: Source, name: str, target: str, found: list[str]) -> str:
    lines = [
        f"{source.path}: its platform {name!r} is not the study's {target!r}, so nothing was merged:",
        *(f"  {shown(text)}" for text in found),
        f"Take it under a new name: --rename {shown(name)}=NEW",
    ]
    same = [f"If it is the same system after all: --rename {shown(name)}={shown(name)}"] if name == target else []
    return "\n".join(lines + same)
