"""Bringing a platform's site telemetry into `results/raw`, and telling which recordings it does not cover yet."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from wattathlon.attribution.checks import FULL_COVERAGE
from wattathlon.attribution.kernel import curve_of, trapezoid
from wattathlon.dataset.cleaning import clean
from wattathlon.dataset.consolidate import distinct_recordings, read_planned
from wattathlon.dataset.join import check_clocks
from wattathlon.dataset.overlap import overlap, span
from wattathlon.dataset.pieces import Piece, during, pulls_for, refuse_apart
from wattathlon.dataset.telemetry import Shelf
from wattathlon.errors import InputError, WattathlonError
from wattathlon.files import digest
from wattathlon.launch.logs import credit_header, store_log
from wattathlon.launch.shell import shells_of
from wattathlon.readers import Log, detect
from wattathlon.readers.recording import Recording
from wattathlon.record.format import read_header, read_launch
from wattathlon.site.client import Reply, Window
from wattathlon.site.fetching import FILE, as_log, files_of, pull, pulled_header, window_of
from wattathlon.study.meters import Settings, apply_settings
from wattathlon.study.plan import Plan
from wattathlon.study.spec import Telemetry

ASK_AGAIN_S = 3.0
DAY_S = 86_400


@dataclass(frozen=True)
class Gap:
    """A recording that an entry does not cover."""

    entry: str
    source: str
    recording: str
    start_ns: int
    end_ns: int
    coverage: float
    cause: str
    expires_ns: int | None
    """When the site drops the first of its samples, if that is known."""


def windows_of(plan: Plan, platform: str, raw: Path) -> Iterator[tuple[Window, Recording]]:
    """Yield the time of each of a platform's recordings, without reading a live one's samples."""
    of_others = {run_id for job in plan.jobs if job.platform != platform for run_id in job.logs}
    login = shells_of(known, 1)[0] if (known := plan.platforms.get(platform)) and known.ssh else None
    for folder in distinct_recordings(raw):
        header = read_header(folder)
        if header["kind"] == "telemetry" or (header["kind"] == "live" and header["platform"] != platform):
            continue
        if header["kind"] == "log" and header["log"]["run"]["id"] in of_others:
            continue
        launch = read_launch(folder, header) if header["kind"] == "live" else None
        if launch and launch.end_ns:
            run = Recording("", launch.start_ns, launch.end_ns, header["id"], platform)
        else:
            run = replace(read_planned(plan, folder), samples={})
        if run.platform == platform and run.end_ns > run.start_ns:
            yield replace(window_of(run, header), login=login), run


class Puller:
    """Gets one entry's readings. What is wrong with the entry or a file goes to `refusals`, and stops nothing else."""

    def __init__(self, plan: Plan, platform: str, name: str, raw: Path, shelf: Shelf) -> None:
        self._platform, self._name, self._raw, self._shelf = platform, name, raw, shelf
        self._entry: Telemetry = plan.platforms[platform].telemetry[name]
        self._settings = plan.platforms[platform].meters
        self._path = plan.platform_paths[platform]
        self._supply, self._credits = plan.supplies.get(platform), credit_header(plan, platform)
        logs = [pair for job in plan.jobs if job.platform == platform for pair in job.logs.items()]
        self._logs = {f"log-{run_id}": log.source for run_id, log in logs}
        self._retention_s = self._entry.retention_days and self._entry.retention_days * DAY_S
        self._failure: str | None = None
        self._causes: dict[str, str] = {}
        self.refusals: list[str] = []

    def gaps(self, windows: list[tuple[Window, Recording]], again: bool) -> list[Gap]:
        """Import new files, or pull the windows that have no pull yet. `again` also pulls those that are uncovered."""
        windows = sorted(windows, key=lambda pair: pair[0].start_ns)
        for source, path in self._files().items():
            with self._noting_refusal():
                self._import(source, path, [run for _, run in windows])
        gaps = []
        with self._noting_refusal():
            for window, run in windows if self._entry.source != FILE else []:
                if not pulls_for(self._pieces(), self._entry, run) or (again and self._gap(window, run)):
                    self._causes[run.id] = self._pull(window, run)
        with self._noting_refusal():
            gaps = [gap for window, run in windows if (gap := self._gap(window, run))]
            if gaps and self._entry.source == FILE:
                self._refuse_apart([run for _, run in windows])
        return gaps

    def _refuse_apart(self, runs: list[Recording]) -> None:
        """A log that the platform no longer lists has been corrected or withdrawn."""
        listed = [run for run in runs if run.id in self._logs or not self._logs]
        labelled = {f"{self._logs[run.id]} ({run.id})" if self._logs else run.id: run for run in listed}
        refuse_apart(self._pieces(), self._entry, labelled, live=not self._logs)

    def _files(self) -> dict[str, Path]:
        """A supplied file is looked at only while its version has not been imported."""
        if not self._supply:
            return files_of(self._entry, self._path)
        imported = {piece.source: piece.header.get("supplied") for piece in self._pieces()}
        sources = self._supply.matching(self._entry.path or "")
        return {one: self._supply.folder / one for one in sources if imported.get(one) != self._supply.version_of(one)}

    @contextmanager
    def _noting_refusal(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.refusals.append(f"{self._path}: telemetry.{self._name}: {error}")

    def _pieces(self) -> list[Piece]:
        return self._shelf.pieces(self._platform, self._name, self._entry)

    def _gap(self, window: Window, run: Recording) -> Gap | None:
        pieces = self._pieces()
        coverage = _coverage(during(pieces, self._name, self._entry, run, window.host), self._settings)
        lacking = [group for group, share in coverage.items() if share < FULL_COVERAGE]
        pulls = pulls_for(pieces, self._entry, run)
        if not lacking and not (pulls and pulls[-1].header["partial"]):
            return None
        cause = f"it lacks readings of {', '.join(lacking)}" if lacking else "the server's answer was partial"
        if not pieces and self._entry.source == FILE:
            cause = f"no file has been imported from {self._entry.path}"
        elif self._entry.source == FILE and not any(overlap(piece.recording, run) for piece in pieces):
            cause += f": the run, {span(run)}, lies outside every file"
        known_s = [self._retention_s, *(piece.header.get("retention_s") for piece in reversed(pieces))]
        expires_ns = next((run.start_ns + round(kept_s * 1e9) for kept_s in known_s if kept_s), None)
        least, cause = min(coverage.values(), default=1.0), self._causes.get(run.id) or cause
        return Gap(self._name, self._entry.source, run.id, run.start_ns, run.end_ns, least, cause, expires_ns)

    def _import(self, source: str, path: Path, runs: list[Recording]) -> None:
        log = detect(path, self._entry.plain())
        checksum = log.checksum()
        recording = self._parse(log, checksum)
        if not recording.meters:
            raise InputError(f"{path}: it has no power readings. Make `path` leave it out.")
        for run in runs or [Recording("", 0, 0, zone_known=recording.zone_known)]:
            check_clocks({str(path): recording, "the runs": run})
        versions = [piece.header["log"]["checksum"] for piece in self._pieces() if piece.source == source]
        supplied = {"supplied": self._supply.version_of(source)} if self._supply else {}
        if supplied or versions[-1:] != [checksum]:
            self._store(log, checksum, source, len(versions), **supplied)
            print(f"Imported {source} for {self._name} on {self._platform}", flush=True)

    def _parse(self, log: Log, checksum: str) -> Recording:
        return self._shelf.parse(log.format, checksum, self._entry.timezone, self._entry.plain(), log.read)

    def _store(self, log: Log, checksum: str, source: str, version: int = 0, **header: Any) -> None:
        """A file may come back to what it once was, so its `version` is part of its name."""
        identity = [self._platform, source, checksum, version, header.get("selection"), header.get("server")]
        folder = self._raw / f"telemetry-{digest(identity)}"
        layout = self._entry.plain().model_dump(exclude_defaults=True)
        details = {"source": source, "checksum": checksum, "timezone": self._entry.timezone, "layout": layout}
        if not folder.exists():
            store_log(folder, "telemetry", self._platform, log, details, entry=self._name, **self._credits, **header)
            self._shelf.add(folder)

    def _pull(self, window: Window, run: Recording) -> str:
        """Pull one window, and return what the site had to say. After a failure it is left alone."""
        while self._failure is None:
            try:
                reply = pull(self._entry, window, run)
            except InputError:
                raise
            except WattathlonError as error:
                self._failure = str(error)
                break
            self._retention_s = self._retention_s or reply.retention_s
            if not reply.files or self._keep(reply, run):
                return "; ".join(reply.notes)
            time.sleep(ASK_AGAIN_S)
        return str(self._failure)

    def _keep(self, reply: Reply, run: Recording) -> bool:
        """Store a reply, unless the run has only just ended and the site has yet to take the sample after it."""
        with as_log(reply) as log:
            checksum = log.checksum()
            try:
                recording = self._parse(log, checksum)
            except InputError as error:
                raise InputError(str(error).replace(str(next(iter(log.files.values())).parent), "its reply")) from None
            last_ns = min(recording.samples[meter.name].time_ns.max(initial=0) for meter in recording.meters)
            ended_ns = run.end_ns + round((reply.clock_offset_s or 0) * 1e9)
            if last_ns < ended_ns and time.time_ns() < run.end_ns + self._entry.pad_s * 1e9 and not reply.partial:
                return False
            self._store(log, checksum, run.id, **pulled_header(self._entry, reply))
        return True


def _coverage(part: Recording, settings: Settings) -> dict[str, float]:
    """Return the share of a recording's time that each of its counted loads is covered for."""
    edges_ns = np.array([part.start_ns]), np.array([part.end_ns])
    shares: dict[str, float] = {}
    for meter, found in zip(apply_settings(part.meters, settings), part.meters, strict=True):
        if meter.counted:
            known_ns = trapezoid(curve_of(meter, clean(meter, part.samples[found.name])), *edges_ns)[1][0]
            shares[meter.group] = max(float(known_ns / (part.end_ns - part.start_ns)), shares.get(meter.group, 0))
    return shares
