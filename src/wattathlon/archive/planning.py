"""A study's plan as its recordings give it: the same on any machine, and with nothing read outside its folder."""

import os
from pathlib import Path

from wattathlon.errors import InputError
from wattathlon.pipeline.request import DEFAULT_STUDY, RAW
from wattathlon.study.document import Document, Key
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import Plan, load_plan
from wattathlon.study.platforms import SUFFIXES, find_platform, platform_files
from wattathlon.study.spec import Study


class Recorded(Ledger):
    """Answers for the machine, so that `device: auto` is what was measured on and no device is looked for."""

    def accelerator_of(self, platform: str) -> str | None:
        return super().accelerator_of(platform) or "cpu"


def sealed_plan(folder: Path) -> Plan:
    """Plan a staged or unpacked study. Platform files and lists of datasets are all that planning then opens."""
    folder = folder.resolve()
    study = Document(folder / DEFAULT_STUDY)
    paths = list(platform_files(study.path, folder).values())
    for index, reference in enumerate(study.parse(Study).platforms):
        _check_inside(folder, study, ["platforms", index], reference)
        paths.append(find_platform(study, index, reference, folder))
    for path in dict.fromkeys(paths):
        try:
            document = Document(path)
        except InputError:
            continue  # Planning tells, if the study needs this file.
        _check_inside(folder, document, ["dataset"], str(document.content.get("dataset")).strip())
    return load_plan(study.path, folder, Ledger(folder / RAW), as_recorded=True)


def _check_inside(folder: Path, document: Document, key: Key, reference: str) -> None:
    """Tell by the text alone, since even a look at an outside path would be a read."""
    place = os.path.normpath(document.path.parent.relative_to(folder) / reference)
    if reference.endswith(SUFFIXES) and (reference.startswith("~") or place.startswith(("/", "../"))):
        raise document.error(key, f"{reference!r} is outside the archive, so it is not read. Get a new copy of it.")
