"""The recordings and platform files that a merge takes from a source."""

import io
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from wattathlon.archive.layout import PLATFORMS, shown
from wattathlon.archive.sources import RESTORE, Source, naming_damage
from wattathlon.archive.staging import DATASETS
from wattathlon.dataset.consolidate import stored_platform, trace_of
from wattathlon.dataset.identity import hosts_of
from wattathlon.errors import InputError
from wattathlon.files import digest, read_text, slug
from wattathlon.readers import Log
from wattathlon.record.format import LOGS_FOLDER, METERS, SAMPLES_FOLDER, read_header
from wattathlon.study.datasets import Credit
from wattathlon.study.document import Document
from wattathlon.study.plan import Plan
from wattathlon.study.platforms import SUFFIXES, load_platform
from wattathlon.study.publication import Publication
from wattathlon.study.spec import Platform, Study
from wattathlon.study.stored_logs import StoredLogs

Headers = Mapping[Path, dict[str, Any]]


@dataclass
class Arrival:
    folder: Path
    id: str
    platform: str
    origin: dict[str, Any]
    """What its `merged.json` is to say."""
    has_grown: bool = False


@dataclass(frozen=True)
class NewPlatform:
    platform: Platform
    stem: str
    origin: str
    files: dict[Path, str]
    """Each file's text, by its path in the study folder."""

    @property
    def path(self) -> Path:
        return PLATFORMS / f"{self.stem}.yaml"


def platform_in(source: Source, name: str, headers: Headers) -> tuple[Platform, Document | None]:
    """Where a source has no file for a platform, the settings of its newest recording stand in."""
    if document := source.platform_document(name):
        return load_platform(document), document
    newest = max(
        headers, key=lambda folder: (headers[folder]["kind"] != "telemetry", headers[folder].get("unix_ns", 0))
    )
    with naming_damage(newest):
        platform = stored_platform(headers[newest])
    platform.name = name
    return platform, None


def entries_of(source: Source, platform: Platform, headers: Headers) -> dict[str, dict[str, Any]]:
    """Return, by recording, the entry of each log that the source counts."""
    stored, found = StoredLogs(source.ledger), {}
    for entry in platform.logs or []:
        for run_id, log in stored.of(platform, entry, None).items():
            found[f"log-{run_id}"] = entry.model_dump(mode="json", exclude_unset=True) | {"path": log.source}
    for header in [] if platform.logs else [header for header in headers.values() if header["kind"] == "log"]:
        log = header["log"]
        run = {key: log["run"][key] for key in ("benchmark", "parameters")}
        found[header["id"]] = {**log.get("layout", {}), **run, "path": log["source"], "timezone": log["timezone"]}
    return found


def new_platform(
    source: Source, name: str, platform: Platform, document: Document | None, taken: list[str], study: Study
) -> NewPlatform:
    """`taken` are the names of the study's platform files."""
    stem = slug(name)
    while stem in {one.lower() for one in taken}:
        stem = f"{slug(name)}-{digest(stem, 6)}"
    stated = document.content if document else platform.model_dump(mode="json", exclude_unset=True)
    changes = {} if (stated.get("name") or stem) == name else {"name": name}
    changes |= {} if platform.credit or platform.licence or platform.dataset else _credit_of(source, study)
    files = {}
    if platform.dataset and platform.dataset.endswith(SUFFIXES):
        changes["dataset"] = f"../{DATASETS.name}/{stem}-{digest(platform.dataset, 6)}.yaml"
        if path := document and source.inside(document, ["dataset"], platform.dataset):
            files[DATASETS / Path(changes["dataset"]).name] = read_text(path)
    text = read_text(document.path) if document else ""
    if changes or not document:
        yaml, written = YAML(), io.StringIO()
        yaml.preserve_quotes, yaml.width = True, 4096
        tree = next((tree for tree in yaml.load_all(text) if tree is not None), stated)
        tree.update(changes)
        yaml.dump(tree, written)
        text = written.getvalue()
    files[PLATFORMS / f"{stem}.yaml"] = text
    if not document:
        _check_stored(source, text)
    return NewPlatform(platform, stem, source.path.absolute().name, files)


def check_readable(arrival: Arrival, platform: Platform) -> list[str]:
    """Raise if a recording would stop the study from being derived. Return what is wrong with it besides."""
    folder, header = arrival.folder, read_header(arrival.folder)
    with naming_damage(folder):
        for credit in header.get("credits", []):
            Credit(**credit)
        if header["kind"] != "live":
            files = {name: folder / LOGS_FOLDER / name for name in header["log"]["files"]}
            for path in [path for path in files.values() if not path.is_file()]:
                raise InputError(f"{shown(str(path))}: it is missing. {RESTORE}")
            if Log(header["reader"], files).checksum() != header["log"]["checksum"]:
                raise InputError(f"{folder / LOGS_FOLDER}: these are not the files that were imported. {RESTORE}")
        if header["kind"] == "telemetry":
            return []
        for host in hosts_of(folder):
            if any(host.glob(f"{SAMPLES_FOLDER}/*.csv")) and not (host / METERS).exists():
                raise InputError(f"{shown(str(host / METERS))}: it is missing. {RESTORE}")
        alone = Plan(
            path=folder,
            study=Study(platforms=["none"]),
            platforms={header["platform"]: platform},
            platform_paths={},
            jobs=[],
        )
        warnings = trace_of(alone, folder)[0].warnings
    return [f"{arrival.id}: {text}" for text in warnings if re.search(r"\bdamaged\b", text)]


def _credit_of(source: Source, study: Study) -> dict[str, str]:
    """Data that states no credit of its own is owed to its study's authors."""
    document = source.study_document()
    if document is None:
        return {}
    document.content = {key: document.content[key] for key in ("authors", "licence", "doi") if key in document.content}
    theirs = document.parse(Publication)
    if theirs.authors == study.authors and theirs.licence == study.licence:
        return {}
    credit = ", ".join([*(one.full_name for one in theirs.authors), *([f"doi:{theirs.doi}"] if theirs.doi else [])])
    return {key: value for key, value in {"credit": credit, "licence": theirs.licence}.items() if value}


def _check_stored(source: Source, text: str) -> None:
    with tempfile.TemporaryDirectory(prefix="wattathlon-") as scratch:
        path = Path(scratch, "platform_file")
        path.write_text(text, encoding="utf-8")
        try:
            load_platform(Document(path))
        except InputError as error:
            raise InputError(f"{source.path}: {str(error).replace(f'{scratch}/', '')}") from None
