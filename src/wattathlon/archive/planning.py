"""A study's plan as its recordings give it: the same on any machine, and with nothing read outside its folder."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

from wattathlon.archive.reading import naming
from wattathlon.pipeline.request import DEFAULT_STUDY, RAW
from wattathlon.study.document import Document, Key
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import Plan, load_plan
from wattathlon.study.platforms import SUFFIXES, find_platform, load_platform, platform_files
from wattathlon.study.spec import Study


class Recorded(Ledger):
    """Answers for the machine, so that `device: auto` is what was measured on and no device is looked for."""

    def __init__(self, raw: Path) -> None:
        super().__init__(raw)
        self.sources: dict[str, str] = {}
        """For each stand-in for a log's path, the path that it was imported from."""

    def accelerator_of(self, platform: str) -> str | None:
        return super().accelerator_of(platform) or "cpu"

    def checksum_of(self, platform: str, source: str) -> str | None:
        return super().checksum_of(platform, self.sources.get(source, source))


def sealed_plan(folder: Path) -> Plan:
    """Plan an archive's study. Planning looks for each log at its path, so it is done on a copy that has none."""
    folder, ledger = folder.resolve(), Recorded(folder.resolve() / RAW)
    study = Document(folder / DEFAULT_STUDY)
    references = list(enumerate(study.parse(Study).platforms))
    for index, reference in [pair for pair in references if pair[1].endswith(SUFFIXES)]:
        _inside(folder, study, ["platforms", index], reference)
    documents = [Document(find_platform(study, index, reference, folder)) for index, reference in references]
    platforms = [load_platform(document) for document in documents]
    with tempfile.TemporaryDirectory(prefix="wattathlon-") as scratch, naming(Path(scratch), folder):
        copy = Path(scratch) / DEFAULT_STUDY
        files = {copy: study.content}
        for path in platform_files(study.path, folder).values():
            if path.is_file():
                _write(Path(scratch) / path.relative_to(folder), path.read_bytes())
        for document, platform in zip(documents, platforms, strict=True):
            place = Path(os.path.normpath(document.path)).relative_to(folder)
            files[Path(scratch) / place] = _without_outside_paths(folder, document, str(platform.name), ledger)
        for path, content in files.items():
            _write(path, json.dumps(content, ensure_ascii=False).encode())
        plan = load_plan(copy, Path(scratch), ledger)
    plan.path = study.path
    for document, platform in zip(documents, platforms, strict=True):
        plan.platforms[str(platform.name)], plan.platform_paths[str(platform.name)] = platform, document.path
    for log in [log for job in plan.jobs for log in job.logs.values()]:
        log.source = ledger.sources.get(log.source, log.source)
    return plan


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def _lies_inside(folder: Path, document: Document, reference: str) -> Path | None:
    """Tell by the text alone, since even a look at an outside path would be a read."""
    path = Path(os.path.normpath(document.path.parent / reference))
    plain = not (reference.startswith(("~", "/")) or "$" in reference)
    return path if plain and path.is_relative_to(folder) else None


def _inside(folder: Path, document: Document, key: Key, reference: str) -> Path:
    path = _lies_inside(folder, document, reference)
    if path is None:
        raise document.error(key, f"{reference!r} is outside the archive, so it is not read. Get a new copy of it.")
    return path


def _without_outside_paths(folder: Path, document: Document, name: str, ledger: Recorded) -> dict[str, Any]:
    content = dict(document.content)
    dataset = str(content.get("dataset") or "").strip()
    if dataset.endswith(SUFFIXES):
        content["dataset"] = str(_inside(folder, document, ["dataset"], dataset))
    if dataset or content.get("simulation") or not content.get("logs"):
        return content
    content["logs"] = [dict(entry) for entry in content["logs"]]
    for index, entry in enumerate(content["logs"]):
        source = str(entry["path"]).strip()
        stored = _lies_inside(folder, document, source)
        if stored and stored.is_relative_to(folder / RAW) and stored.exists():
            entry["path"] = str(stored)
        elif ledger.checksum_of(name, source):
            entry["path"] = f"{len(ledger.sources)}.absent"
        else:
            cause = f"no recording holds {source!r}, and nothing outside the archive is read."
            raise document.error(["logs", index, "path"], f"{cause} Import it with `wattathlon run`, or remove it.")
        ledger.sources[entry["path"]] = source
    return content
