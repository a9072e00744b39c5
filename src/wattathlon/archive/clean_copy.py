"""Copying a staged study with its private texts replaced, and with every checksum and id that hashes them renewed."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from wattathlon.archive.rewriting import Opaque, edited_json, rewritten, texts_in
from wattathlon.archive.substitution import Private, Substitution
from wattathlon.dataset.telemetry import CUT_FROM
from wattathlon.errors import InputError
from wattathlon.files import digest, read_json, slug, write_json
from wattathlon.pipeline.request import RAW
from wattathlon.readers import Log, excerpt, place_rows, stored_log
from wattathlon.readers.layout import Layout
from wattathlon.readers.recording import Recording
from wattathlon.record.format import HEADER, LOGS_FOLDER, find_recordings, read_header, read_launch
from wattathlon.record.origin import run_id
from wattathlon.study.logs import CLEANED, PlannedLog
from wattathlon.study.plan import Plan

CONFIG = Path("config")
Header = dict[str, Any]


def files_of(study: Path) -> list[Path]:
    return sorted(path for top in (CONFIG, RAW) for path in (study / top).rglob("*") if path.is_file())


def how_read(header: Header, plan: Plan) -> tuple[str | None, Layout]:
    """Return the zone and the layout that a log is read with today."""
    details, planned = header["log"], _planned(header, plan)
    layout = planned.layout if planned else Layout(**details.get("layout", {}))
    return (planned and planned.timezone) or details["timezone"], layout


def _planned(header: Header, plan: Plan) -> PlannedLog | None:
    own = header["log"].get("run", {}).get("id")
    return next((job.logs[own] for job in plan.jobs if own in job.logs), None)


@dataclass
class CleanCopy:
    staged: Path
    copy: Path
    plan: Plan
    edit: Substitution
    anonymous: bool
    """Whether names matter. Then a workbook is never passed on, since it names its authors in ways of its own."""
    changed: int = 0
    made_plain: int = 0
    left_out: list[str] = field(default_factory=list)

    def write(self) -> None:
        headers = {folder: read_header(folder) for folder in find_recordings(self.staged / RAW)}
        by_kind = {kind: [f for f in headers if headers[f]["kind"] == kind] for kind in ("live", "log", "telemetry")}
        self._rename(pair for folder in by_kind["live"] for pair in self._run_ids(folder, headers[folder]))
        stored = {folder: self.copy / "logs" / str(number) for number, folder in enumerate(headers)}
        changes: dict[Path, Header] = {}
        for kind, clean in (("log", self._clean_log), ("telemetry", self._clean_excerpt)):
            ids: dict[str, str] = {}
            changes |= {folder: clean(folder, headers[folder], stored[folder], ids) for folder in by_kind[kind]}
            self._rename(ids.items())
        for folder, change in changes.items():
            target = self._place(folder)
            target.mkdir(parents=True)
            stored[folder].rename(target / LOGS_FOLDER)
            header = edited_json(headers[folder], self.edit)
            header |= change | {"log": header["log"] | change["log"]}
            if header == headers[folder]:
                _link(folder / HEADER, target / HEADER)
            else:
                write_json(target / HEADER, header)
                self.changed += 1
        for path in files_of(self.staged):
            if not (path.parent in changes and path.name == HEADER) and not self._is_stored(path, changes, headers):
                try:
                    self._copy(path, self._place(path))
                except Opaque:
                    self.left_out.append(self._place(path).relative_to(self.copy).as_posix())

    @staticmethod
    def _is_stored(path: Path, logs: dict[Path, Header], headers: dict[Path, Header]) -> bool:
        folder = path.parent.parent
        return path.parent.name == LOGS_FOLDER and folder in logs and path.name in headers[folder]["log"]["files"]

    def _place(self, path: Path) -> Path:
        top = CONFIG if path.is_relative_to(self.staged / CONFIG) else RAW
        names = path.relative_to(self.staged / top).parts
        target = self.copy.joinpath(top, *(self.edit(name) for name in names))
        if target.exists():
            raise InputError(f"{top.joinpath(*names)}: another name differs from it only in private text. Rename one.")
        self.changed += target.name != path.name
        return target

    def _copy(self, path: Path, target: Path) -> None:
        try:
            content = rewritten(path, self.edit)
        except Opaque:
            if self.anonymous or any(self.edit(text) != text for text in texts_in(path)):
                raise
            content = None
        target.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            _link(path, target)
        else:
            target.write_bytes(content)
            self.changed += 1

    def _rename(self, ids: Iterable[tuple[str, str]]) -> None:
        self.edit = self.edit.extended([Private("id", old, new) for old, new in ids if old != new])

    def _run_ids(self, folder: Path, header: Header) -> Iterable[tuple[str, str]]:
        """An id that stayed would match no planned run, and would confirm a guess at what was replaced."""
        runs = [attempt.run for attempt in read_launch(folder, header).attempts]
        # A merge may have renamed its platform. Then the ids in its files still hash the first name.
        platforms = {header["platform"], read_json(folder / HEADER)["platform"]}
        for label in {*platforms, *(run.benchmark for run in runs)}:
            yield from [(slug(label), slug(self.edit(label)))] if slug(label) != label else []
        for platform, run in product(platforms, runs):
            parameters = edited_json(run.parameters, self.edit, ("parameters",))
            old = run_id(platform, run.workload, run.parameters, run.seed, run.repeat)
            yield old, run_id(self.edit(platform), run.workload, parameters, run.seed, run.repeat)

    def _copy_log(self, log: Log, target: Path) -> Log:
        files = {self.edit(name): target / self.edit(name) for name in log.files}
        for name, path in log.files.items():
            self._copy(path, files[self.edit(name)])
        return Log(log.format, files)

    def _clean_log(self, folder: Path, header: Header, target: Path, ids: dict[str, str]) -> Header:
        """Readers tell much by names, so a log that reads otherwise once it is cleaned is stored as it was read."""
        details, original = header["log"], stored_log(folder, header)
        zone, then = how_read(header, self.plan)
        layout = Layout(**edited_json(then.model_dump(exclude_defaults=True), self.edit))
        log = None
        with suppress(Opaque):
            log = self._copy_log(original, target)
        is_same = log and log.checksum() == details["checksum"] and layout == then
        if is_same and not self.anonymous and self.edit(header["platform"]) == header["platform"]:
            return {"log": {}}
        before = original.read(zone, then)
        wanted = self._edited(before)
        if not (log and _alike(before if is_same else _read_if_possible(log, zone, layout), wanted)):
            shutil.rmtree(target, ignore_errors=True)
            log = Log(excerpt.FORMAT, excerpt.write(target, [excerpt.Part("", zone, layout, wanted)]))
            self.made_plain += 1
        checksum, planned = log.checksum(), _planned(header, self.plan)
        # The id of a fetched or simulated log follows from its pinned version, whatever is stored.
        version = planned.checksum if planned and header["platform"] in self.plan.supplies else None
        if version or checksum != details["checksum"] or layout != then:
            new = PlannedLog(source="", path=folder, checksum=version or checksum, timezone=zone, layout=layout)
            ids[details["run"]["id"]] = new.run_id
        change: Header = {"log": {"checksum": checksum, "files": sorted(log.files)}, "reader": log.format}
        if "rows" in details and not (_alike(before, wanted) and self.edit(header["platform"]) == header["platform"]):
            place_rows(wanted, self.edit(header["platform"]), "")
            change["log"]["rows"] = [attempt.run.id for attempt in wanted.attempts]
        return change | ({CLEANED: True} if checksum != details["checksum"] else {})

    def _edited(self, recording: Recording) -> Recording:
        def edited(one: Any) -> Any:
            return replace(one, **edited_json(asdict(one), self.edit))

        stated = edited_json({key: getattr(recording, key) for key in excerpt.STATED}, self.edit)
        result = Recording(**stated, intervals=[edited(interval) for interval in recording.intervals])
        result.attempts = [replace(edited(one), run=edited(one.run)) for one in recording.attempts]
        for meter in [*recording.meters, *recording.conditions]:
            result.add(edited(meter), recording.samples[meter.name])
        return result

    def _clean_excerpt(self, folder: Path, header: Header, target: Path, ids: dict[str, str]) -> Header:
        checksum, origin = self._copy_log(stored_log(folder, header), target).checksum(), header[CUT_FROM]
        # A reply, or a file with nothing else in it, could be rebuilt around a guess and held against its checksum.
        if self.anonymous and ("selection" in header or not origin["readings_left_out"]):
            origin = origin | {"checksum": None}
        identity = [{key: header.get(key) for key in ("platform", "selection", "server")}, header["log"]["source"]]
        if origin != header[CUT_FROM] or edited_json(identity, self.edit) != identity:
            ids[header["id"]] = f"telemetry-{digest([checksum, header['unix_ns']])}"
        return {"log": {"checksum": checksum}, CUT_FROM: origin}


def _read_if_possible(log: Log, zone: str | None, layout: Layout) -> Recording:
    with suppress(InputError):
        return log.read(zone, layout)
    return Recording("", 0, 0)


def _alike(one: Recording, other: Recording) -> bool:
    def described(recording: Recording) -> str:
        attempts = [replace(attempt, run=replace(attempt.run, id="")) for attempt in recording.attempts]
        return repr(replace(recording, samples={}, warnings=[], attempts=attempts))

    return described(one) == described(other) and all(
        np.array_equal(samples.time_ns, other.samples[name].time_ns)
        and np.array_equal(samples.reading, other.samples[name].reading, equal_nan=True)
        for name, samples in one.samples.items()
    )


def _link(path: Path, target: Path) -> None:
    try:
        os.link(path, target)
    except OSError:
        shutil.copyfile(path, target)
