"""Copying a study into a folder where it works by itself, wherever its files lay."""

import io
import os
import re
import shutil
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from wattathlon.archive import layout
from wattathlon.archive.layout import PLATFORMS
from wattathlon.archive.planning import sealed_plan
from wattathlon.errors import InputError
from wattathlon.files import digest, read_text, slug
from wattathlon.pipeline.request import DEFAULT_STUDY, RAW
from wattathlon.record.format import LOGS_FOLDER, find_recordings
from wattathlon.study.ledger import Ledger
from wattathlon.study.merged import Held, write_held
from wattathlon.study.plan import Plan
from wattathlon.study.platforms import SUFFIXES
from wattathlon.study.spec import Platform

DATASETS = Path("config/datasets")
MODEL_PINS = ".models.json"
LOCAL_FOLDERS = ("data_folder", "model_cache")
Changes = dict[tuple[str | int, ...], Any]
"""New values by key. None removes a key."""


def stage(plan: Plan, ledger: Ledger, folder: Path, staged: Path) -> None:
    """A file is copied as it is, unless it has to point somewhere else."""
    stems: dict[str, str] = {}
    for name in [*plan.platforms, *sorted(plan.former_platforms)]:
        path = plan.platform_paths[name]
        stems[name] = _free_stem(path.stem, name, [*stems.values()])
        changes: Changes = {} if stems[name] == path.stem else {("name",): name}
        changes |= _own_dataset(plan.known_platforms[name], path, staged) | _moved_logs(plan, name, ledger)
        _copy_yaml(path, staged / PLATFORMS / f"{stems[name]}.yaml", changes)
    listed = [stems[name] for name in plan.platforms if name not in plan.unlisted]
    changes = {(key,): None for key in LOCAL_FOLDERS if getattr(plan.study, key)}
    changes |= {} if listed == plan.study.platforms else {("platforms",): listed}
    _copy_yaml(plan.path, staged / DEFAULT_STUDY, changes)
    # Their origins are the user's paths. All are held, so that none runs unasked even in a folder unzipped by hand.
    write_held(staged, {name: Held(origin="an archive", added=name in plan.unlisted) for name in stems})
    if plan.path.with_suffix(MODEL_PINS).is_file():
        shutil.copyfile(plan.path.with_suffix(MODEL_PINS), (staged / DEFAULT_STUDY).with_suffix(MODEL_PINS))
    _copy_recordings(folder / RAW, staged / RAW)
    _check_logs(plan, ledger, sealed_plan(staged))


def _free_stem(stem: str, name: str, taken: list[str]) -> str:
    """Files from different folders may have one name."""
    is_plain = re.fullmatch(r"\w([\w .+-]*\w)?", stem) and not stem.endswith(SUFFIXES)
    is_free = layout.composed(stem).casefold() not in {layout.composed(one).casefold() for one in taken}
    return stem if is_plain and is_free else f"{slug(name).removesuffix(f'-{digest(name, 6)}')}-{digest(name, 6)}"


def _own_dataset(platform: Platform, path: Path, staged: Path) -> Changes:
    """A former or merged platform's list may be gone. Its recordings carry its credit."""
    reference = platform.dataset or ""
    if not reference.endswith(SUFFIXES):
        return {}
    source = path.parent / os.path.expanduser(reference)
    copy = staged / DATASETS / f"{slug(source.stem)}.yaml"
    if os.path.isfile(source):
        if copy.exists() and copy.read_text(encoding="utf-8") != read_text(source):
            copy = copy.with_stem(f"{copy.stem}-{digest(read_text(source), 6)}")
        _copy_yaml(source, copy, {})
    place = f"../{DATASETS.name}/{copy.name}"
    return {} if place == reference else {("dataset",): place}


def _moved_logs(plan: Plan, name: str, ledger: Ledger) -> Changes:
    """An archive finds a log by the path that it was imported from, so one that has moved since gets that path."""
    if name not in plan.platforms or name in plan.supplies or name in plan.held:
        return {}
    planned = [pair for job in plan.jobs if job.platform == name for pair in job.logs.items()]
    ids = {(log.source, str(log.layout.where)): run_id for run_id, log in planned}
    logs = [header["log"] for header in ledger.headers.values() if header["kind"] == "log"]
    sources = {log["run"]["id"]: log["source"] for log in logs}
    changes: Changes = {}
    for index, entry in enumerate(plan.platforms[name].logs or []):
        if (source := sources.get(ids.get((entry.path, str(entry.where))), entry.path)) != entry.path:
            changes["logs", index, "path"] = source
    return changes


def _check_logs(own: Plan, ledger: Ledger, staged: Plan) -> None:
    """The archive must count the logs that the study does. A file that went back to an earlier content defeats it."""
    found = {(job.platform, job.benchmark, run_id) for job in staged.jobs for run_id in job.logs}
    for job in own.jobs:
        for run_id, log in job.logs.items():
            if (outcome := ledger.outcome(run_id)) and (job.platform, job.benchmark, run_id) not in found:
                cause = f"{log.source} was imported under another entry, or before another version of it."
                remedy = f"Move {RAW / outcome.recording} out of the study, and import it again: wattathlon run"
                raise InputError(f"{own.platform_paths[job.platform]}: logs: {cause} {remedy}")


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
