"""Copying a study into a folder where it works by itself, wherever its files lay."""

import io
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from wattathlon.archive import layout
from wattathlon.archive.layout import PLATFORMS
from wattathlon.errors import InputError
from wattathlon.files import digest, read_text, slug
from wattathlon.pipeline.request import DEFAULT_STUDY, RAW
from wattathlon.readers import detect
from wattathlon.record.format import LOGS_FOLDER, find_recordings
from wattathlon.study.datasets import find_dataset
from wattathlon.study.document import Document, Key
from wattathlon.study.ledger import Ledger
from wattathlon.study.logs import PlannedLog
from wattathlon.study.plan import Plan
from wattathlon.study.platforms import SUFFIXES, load_platform, platform_files

DATASETS = Path("config/datasets")
MODEL_PINS = ".models.json"
LOCAL_FOLDERS = ("data_folder", "model_cache")
Changes = dict[tuple[str | int, ...], Any]
"""New values by key. None removes a key."""


def stage(plan: Plan, ledger: Ledger, folder: Path, staged: Path) -> None:
    """A file is copied as it is, unless it has to point somewhere else."""
    paths = _former_paths(plan, folder) | plan.platform_paths
    stems: dict[str, str] = {}
    for name in [*plan.platforms, *sorted(plan.former_platforms)]:
        stems[name] = _free_stem(paths[name].stem, name, [*stems.values()])
        document = Document(paths[name])
        changes: Changes = {} if stems[name] == paths[name].stem else {("name",): name}
        changes |= _own_dataset(plan, name, document, staged) | _logs_as_imported(plan, name, document, ledger, folder)
        _copy_yaml(paths[name], staged / PLATFORMS / f"{stems[name]}.yaml", changes)
    listed = [stems[name] for name in plan.platforms]
    changes = {(key,): None for key in LOCAL_FOLDERS if getattr(plan.study, key)}
    changes |= {} if listed == plan.study.platforms else {("platforms",): listed}
    _copy_yaml(plan.path, staged / DEFAULT_STUDY, changes)
    if plan.path.with_suffix(MODEL_PINS).is_file():
        shutil.copyfile(plan.path.with_suffix(MODEL_PINS), (staged / DEFAULT_STUDY).with_suffix(MODEL_PINS))
    _copy_recordings(folder / RAW, staged / RAW)


def _former_paths(plan: Plan, folder: Path) -> dict[str, Path]:
    found = {}
    for path in platform_files(plan.path, folder).values() if plan.former_platforms else []:
        with suppress(InputError):
            found[str(load_platform(Document(path)).name)] = path
    return found


def _free_stem(stem: str, name: str, taken: list[str]) -> str:
    """Files from different folders may have one name."""
    is_plain = re.fullmatch(r"\w([\w .+-]*\w)?", stem) and not stem.endswith(SUFFIXES)
    is_free = layout.composed(stem).casefold() not in {layout.composed(one).casefold() for one in taken}
    return stem if is_plain and is_free else f"{slug(name)}-{digest(name, 6)}"


def _own_dataset(plan: Plan, name: str, document: Document, staged: Path) -> Changes:
    reference = plan.known_platforms[name].dataset or ""
    if name not in plan.platforms or not reference.endswith(SUFFIXES):
        return {}
    source = find_dataset(document, reference)
    text, copy = read_text(source), staged / DATASETS / f"{slug(source.stem)}.yaml"
    if copy.exists() and copy.read_text(encoding="utf-8") != text:
        copy = copy.with_stem(f"{copy.stem}-{digest(text, 6)}")
    _copy_yaml(source, copy, {})
    place = f"../{DATASETS.name}/{copy.name}"
    return {} if place == reference else {("dataset",): place}


def _logs_as_imported(plan: Plan, name: str, document: Document, ledger: Ledger, folder: Path) -> Changes:
    """An archive finds a log by the path that it was imported from, so one that has moved since needs another."""
    if name not in plan.platforms or name in plan.supplies:
        return {}
    planned = {log.source: log for job in plan.jobs if job.platform == name for log in job.logs.values()}
    changes: Changes = {}
    for index, entry in enumerate(plan.platforms[name].logs or []):
        log, key = planned[entry.path], ("logs", index, "path")
        last = ledger.checksum_of(name, log.source)
        copies = {
            place: header["log"]
            for place, header in ledger.headers.items()
            if header["kind"] == "log" and header["log"]["checksum"] == log.checksum
        }
        if last == log.checksum or (last and not copies):
            continue
        sources = [one["source"] for one in copies.values() if ledger.checksum_of(name, one["source"]) == log.checksum]
        changes[key] = sources[0] if sources else _stored_copy(log, list(copies), folder, document, key)
    return changes


def _stored_copy(log: PlannedLog, recordings: list[Path], folder: Path, document: Document, key: Key) -> str:
    for logs in [recording / LOGS_FOLDER for recording in recordings]:
        for path in [*sorted(logs.iterdir()), logs]:
            with suppress(InputError):
                if detect(path, log.layout).checksum() == log.checksum:
                    return f"../../{path.relative_to(folder).as_posix()}"
    cause = f"{log.source} has not been imported from there, so the archive would lack it."
    raise document.error(key, f"{cause} Import it with `wattathlon run`, or remove the entry.")


def _copy_yaml(source: Path, target: Path, changes: Changes) -> None:
    text = read_text(source)
    if changes:
        yaml, written = YAML(), io.StringIO()
        yaml.preserve_quotes, yaml.width = True, 4096
        yaml.indent(mapping=2, sequence=4, offset=2)
        tree = next(tree for tree in yaml.load_all(text) if tree is not None)
        for key, value in changes.items():
            node = tree
            for part in key[:-1]:
                node = node[part]
            if value is None:
                del node[key[-1]]
            else:
                node[key[-1]] = value
        yaml.dump(tree, written)
        text = written.getvalue()
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(text, encoding="utf-8")


def _copy_recordings(raw: Path, staged: Path) -> None:
    """These are copies and no links, since the next step rewrites them."""
    for recording in find_recordings(raw):
        for place, subfolders, names in os.walk(recording, followlinks=True):
            subfolders[:] = [name for name in subfolders if not name.startswith(".")]
            here = Path(place)
            for name in names:
                copy = staged / here.relative_to(raw) / name
                is_unfinished = name.startswith(".") and here.name != LOGS_FOLDER
                if not (is_unfinished or layout.is_litter(name) or copy.exists()):
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(here / name, copy)
