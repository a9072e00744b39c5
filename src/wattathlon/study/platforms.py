"""Finding and checking platform files."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from wattathlon import plugins
from wattathlon.errors import suggest
from wattathlon.readers.clock import zone_problem
from wattathlon.readers.recording import LOG
from wattathlon.record.meters import cpu_model, declarable, findable
from wattathlon.record.web import url_problem
from wattathlon.schema import Section
from wattathlon.study.document import Document, Key
from wattathlon.study.grid import free_value
from wattathlon.study.launch_checks import check_launching
from wattathlon.study.meters import find_cycle
from wattathlon.study.spec import CONSTANT, Access, Connection, LogEntry, MeterSettings, Platform, Telemetry
from wattathlon.workloads.device import ACCELERATORS

SUFFIXES = (".yaml", ".yml")
SUMMARY_KEYS = {"path", "benchmark", "parameters", "summary", "where", "header", "decimal", "sheet"}


def platform_files(study_path: Path, study_folder: Path) -> dict[str, Path]:
    """Look beside the study file, then one level up, then in the study folder's `config`."""
    homes = [study_folder / "config", study_path.parent.resolve().parent, study_path.parent]
    return {path.stem: path for home in homes for path in home.glob("platforms/*") if path.suffix in SUFFIXES}


def find_platform(study: Document, index: int, reference: str, study_folder: Path) -> Path:
    beside = study.path.parent
    if reference.endswith(SUFFIXES):
        path = beside / os.path.expanduser(reference)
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
    check_launching(document, platform, bool(platform.logs))
    _check_supply(document, platform)
    if not re.fullmatch(rf"auto|cpu|({'|'.join(ACCELERATORS)})(:\d+)?", platform.device):
        remedy = suggest(platform.device.replace("gpu", "cuda"), ["auto", "cpu", *ACCELERATORS])
        raise document.error(["device"], f"no device is named {platform.device!r}. {remedy}")
    for index, log in enumerate(platform.logs or []):
        _check_log(document, ("logs", index), log)
        key = ("logs", index, "parameters")
        log.parameters = {name: free_value(document, (*key, name), value) for name, value in log.parameters.items()}
        _check_summary(document, ("logs", index, "summary"), log, platform)
    for name, entry in platform.telemetry.items():
        _check_log(document, ("telemetry", name), entry)
        _check_access(document, ("telemetry", name), entry)
        if entry.summary:
            raise document.error(["telemetry", name, "summary"], "a table of results has runs. List it under `logs`.")
    for name, settings in platform.meters.items():
        _check_source(document, name, settings, platform)
        # What is read over ssh finds its files and programs on the far side.
        _check_access(document, ("meters", name), settings, is_here=not platform.ssh)
        if not platform.ssh:
            _anchor_program(settings, document.path.parent)
    _check_tree(document, platform)
    return platform


def check_keys(document: Document, key: Key, entry: Section, among: Iterable[str], source: str, rules: Any) -> None:
    """Of the keys `among`, an entry may set only its source's `KEYS`, and must set its `NEEDS`."""
    given = [name for name in among if name in entry.model_fields_set and getattr(entry, name) is not None]
    for name in given:
        if name not in rules.KEYS:
            remedy = f"It takes: {', '.join(rules.KEYS)}." if rules.KEYS else "Remove it, or give the right `source`."
            raise document.error([*key, name], f"{source} has no use for this key. {remedy}")
    for name in rules.NEEDS:
        if getattr(entry, name) is None:
            raise document.error(key, f"{source} needs the key `{name}`. Add it.")


def _check_supply(document: Document, platform: Platform) -> None:
    keys = [key for key in ("dataset", "simulation") if getattr(platform, key)]
    if len(keys) > 1:
        raise document.error(["simulation"], "a platform's files are a dataset or simulated, not both. Remove one.")
    if keys and not platform.logs:
        raise document.error(keys, "nothing says which of its files are runs. List them under `logs`.")
    marked = {one.source for one in platform.meters.values() if one.basis == "simulated" and not one.sensor}
    for name in [name for name in platform.telemetry if platform.simulation and name not in marked]:
        remedy = f"Add `{name}: {{source: {name}, basis: simulated}}` to `meters`."
        raise document.error(["telemetry", name], f"its readings would pass for measured ones. {remedy}")


def _check_log(document: Document, key: Key, entry: LogEntry | Telemetry) -> None:
    problem = entry.timezone and zone_problem(entry.timezone)
    if problem:
        raise document.error([*key, "timezone"], problem)


def _check_summary(document: Document, key: Key, log: LogEntry, platform: Platform) -> None:
    summary = log.summary
    if summary is None:
        return
    for name in sorted(log.model_fields_set - SUMMARY_KEYS):
        raise document.error([*key[:-1], name], "a table of results has no use for this key. See those of `summary`.")
    own = {name: free_value(document, (*key, "parameters", name), one) for name, one in summary.parameters.items()}
    summary.parameters = log.parameters | own
    for name, column in summary.other_columns.items():
        free_value(document, (*key, "other_columns", name), column)
    if problem := summary.problem():
        raise document.error([*key, *problem[0]], problem[1])
    if summary.has_energy and not platform.boundary:
        remedy = "Give the platform a `boundary`: accelerator, node or system."
        raise document.error([*key, "columns"], f"nothing says what the table's power covers. {remedy}")
    if platform.telemetry or any(one.source == CONSTANT for one in platform.meters.values()):
        cause = "its rows have no clock, so telemetry and constants cannot be joined to them."
        raise document.error(key, f"{cause} Give the table a platform of its own.")


def _check_access(document: Document, key: Key, entry: Access, is_here: bool = True) -> None:
    """Keep secrets out of what is stored with each recording, and make files independent of the working folder."""
    problem = entry.url and url_problem(entry.url)
    if problem:
        raise document.error([*key, "url"], problem)
    for name, value in entry.model_dump(exclude_none=True).items():
        if name.endswith("_env") and not re.fullmatch(r"[A-Za-z_]\w*", value):
            raise document.error([*key, name], "this is no variable's name. Give the name, not the secret itself.")
        if name.endswith("_file") and is_here:
            setattr(entry, name, str((document.path.parent / os.path.expanduser(value)).absolute()))


def _anchor_program(entry: MeterSettings, home: Path) -> None:
    """`./read-meter` is the one beside the platform file, wherever the recorder runs."""
    if isinstance(entry.command, str) and entry.command.startswith(("./", "../")):
        entry.command = f"{shlex.quote(str(home.absolute()))}/{entry.command}"
    elif isinstance(entry.command, list) and entry.command and entry.command[0].startswith(("./", "../")):
        entry.command[0] = str(home.absolute() / entry.command[0])


def _check_source(document: Document, name: str, entry: MeterSettings, platform: Platform) -> None:
    key, declared = ("meters", name), declarable()
    known = [*findable(), *declared, cpu_model.SOURCE, LOG, CONSTANT, *platform.telemetry]
    if entry.source not in (None, *known):
        remedy = " ".join([suggest(entry.source, known), *plugins.load(plugins.METERS)[1]])
        raise document.error([*key, "source"], f"{entry.source!r} is not valid. {remedy}")
    takes = ("watts",) if entry.source == CONSTANT else ()
    rules = declared.get(str(entry.source), SimpleNamespace(KEYS=takes, NEEDS=takes))
    check_keys(
        document, key, entry, [*Connection.model_fields, "watts"], entry.source or "a meter with no source", rules
    )
    if entry.each_host is not None and entry.source not in declared:
        cause = (
            "a constant counts once, so give the sum over all hosts" if takes else "every host records what it finds"
        )
        raise document.error([*key, "each_host"], f"{cause}. Remove this key.")
    if entry.source in declared and platform.logs:
        raise document.error([*key, "source"], "a platform with `logs` reads no live meter. Use `telemetry`.")


def _check_tree(document: Document, platform: Platform) -> None:
    for key in ("parent", "same_as"):
        links = {name: getattr(settings, key) for name, settings in platform.meters.items()}
        for name, other in links.items():
            if other is not None and other not in links:
                others = links.keys() - {name}
                remedy = f"{suggest(other, others) if others else ''} It needs its own entry under `meters`.".strip()
                raise document.error(["meters", name, key], f"no meter is named {other!r}. {remedy}")
        cycle = find_cycle(links)
        if cycle:
            cause = f"the meters form a cycle: {' -> '.join(cycle)}."
            raise document.error(["meters", cycle[0], key], f"{cause} Remove `{key}` from the outermost.")
