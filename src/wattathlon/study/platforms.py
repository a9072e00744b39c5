"""Finding and checking platform files."""

import re
from pathlib import Path

from wattathlon.errors import suggest
from wattathlon.readers.clock import zone_problem
from wattathlon.study.document import Document
from wattathlon.study.grid import free_value
from wattathlon.study.meters import find_cycle
from wattathlon.study.spec import Platform
from wattathlon.workloads.device import ACCELERATORS

SUFFIXES = (".yaml", ".yml")


def platform_files(study_path: Path, study_folder: Path) -> dict[str, Path]:
    """Look beside the study file, then one level up, then in the study folder's `config`."""
    homes = [study_folder / "config", study_path.parent.resolve().parent, study_path.parent]
    return {path.stem: path for home in homes for path in home.glob("platforms/*") if path.suffix in SUFFIXES}


def find_platform(study: Document, index: int, reference: str, study_folder: Path) -> Path:
    beside = study.path.parent
    if reference.endswith(SUFFIXES):
        path = beside / Path(reference).expanduser()
        if not path.is_file():
            raise study.error(["platforms", index], f"there is no file {path}. Give its path from the study file.")
        return path
    known = platform_files(study.path, study_folder)
    if reference not in known:
        remedy = f"{suggest(reference, known)} Or write {beside / 'platforms' / reference}.yaml."
        raise study.error(["platforms", index], f"no platform is named {reference!r}. {remedy}")
    return known[reference]


def load_platform(document: Document) -> Platform:
    platform = document.parse(Platform)
    platform.name = platform.name or document.path.stem
    if platform.logs and platform.launcher:
        raise document.error(["logs"], "a platform has logs or a launcher, not both. Remove one of them.")
    if not re.fullmatch(rf"auto|cpu|({'|'.join(ACCELERATORS)})(:\d+)?", platform.device):
        remedy = suggest(platform.device.replace("gpu", "cuda"), ["auto", "cpu", *ACCELERATORS])
        raise document.error(["device"], f"no device is named {platform.device!r}. {remedy}")
    for index, log in enumerate(platform.logs or []):
        problem = log.timezone and zone_problem(log.timezone)
        if problem:
            raise document.error(["logs", index, "timezone"], problem)
        key = ("logs", index, "parameters")
        log.parameters = {name: free_value(document, (*key, name), value) for name, value in log.parameters.items()}
    _check_tree(document, platform)
    return platform


def _check_tree(document: Document, platform: Platform) -> None:
    parents = {name: settings.parent for name, settings in platform.meters.items()}
    for name, parent in parents.items():
        if parent is not None and parent not in parents:
            others = parents.keys() - {name}
            remedy = f"{suggest(parent, others) if others else ''} A parent needs its own entry under `meters`.".strip()
            raise document.error(["meters", name, "parent"], f"no meter is named {parent!r}. {remedy}")
    cycle = find_cycle(parents)
    if cycle:
        cause = f"the meters form a cycle: {' -> '.join(cycle)}."
        raise document.error(["meters", cycle[0], "parent"], f"{cause} Remove `parent` from the outermost.")
