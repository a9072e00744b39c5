"""From an archive to a study folder in which nothing of the archive's runs unasked."""

import os
import shlex
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from wattathlon.archive import layout
from wattathlon.archive.layout import shown
from wattathlon.archive.planning import sealed_plan
from wattathlon.archive.reading import opened
from wattathlon.errors import InputError
from wattathlon.pipeline.request import DEFAULT_STUDY, RAW
from wattathlon.pipeline.stages import FIGURES, LATEX, TABLES, TRACES
from wattathlon.study.merged import commands_of, hold
from wattathlon.study.platforms import SUFFIXES
from wattathlon.study.spec import Benchmark

KEPT_RESULTS = (RAW, TRACES, TABLES, FIGURES, LATEX, layout.STUDY_NC, layout.REPORT)
TEXT_SUFFIXES = (".cff", ".csv", ".json", ".md", ".txt")
REACHING = {
    "server": "starts",
    "url": "sends requests to",
    "api_key_env": "sends it your variable",
    "api_key_file": "sends it the content of",
    "trust_remote_code": "runs the model's own code, if this is on:",
}


@dataclass(frozen=True)
class Unpacked:
    platforms: dict[str, list[str]]
    """What each would run."""
    benchmarks: dict[str, list[str]]
    left_out: list[str]


def unpack(path: Path, target: Path, workflow: Mapping[str, str]) -> Unpacked:
    """`workflow` is the text of the files that make a folder a study. An archive's own are never used."""
    if os.path.lexists(target) and not (target.is_dir() and all(map(layout.is_litter, os.listdir(target)))):
        raise InputError(f"{target}: it exists and is no empty folder, so nothing was written. Name a new folder.")
    with opened(path) as folder:
        foreign = sorted(one for one in folder.rglob("*") if one.is_file() and not _belongs(one.relative_to(folder)))
        for one in foreign:
            one.unlink()
        for one in sorted((one for one in folder.rglob("*") if one.is_dir()), reverse=True):
            if not any(one.iterdir()):
                one.rmdir()
        plan = sealed_plan(folder)
        hold(folder, list(plan.known_platforms), path.name)
        for name, text in workflow.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        _move(folder, target)
    return Unpacked(
        platforms={name: commands_of(platform) for name, platform in plan.known_platforms.items()},
        benchmarks={name: list(map(shown, _commands(one))) for name, one in plan.study.benchmarks.items()},
        left_out=[one.relative_to(folder).as_posix() for one in foreign],
    )


def _belongs(name: Path) -> bool:
    """Snakemake and Python would act on a Snakefile, a profile, a module or a cache that they found here."""
    if name.is_relative_to(DEFAULT_STUDY.parent):
        return name.suffix in (*SUFFIXES, ".json")
    if len(name.parts) == 1:
        return name.suffix in TEXT_SUFFIXES or name.name == layout.SUMS
    return any(name.is_relative_to(kept) for kept in KEPT_RESULTS)


def _commands(benchmark: Benchmark) -> Iterator[str]:
    if command := benchmark.command:
        yield f"runs {command.strip() if isinstance(command, str) else shlex.join(command)}"
    for grid in (benchmark.grid, benchmark.on_accelerator, *benchmark.on_platform.values()):
        for key, given in grid.items():
            values = ", ".join(map(str, given if isinstance(given, list) else [given]))
            if command or key in REACHING:
                yield f"with {{{key}}} as {values}" if command else f"{REACHING[key]} {values}"


def _move(folder: Path, target: Path) -> None:
    """Leave all or nothing. The target is filled, not replaced, since it may be the working folder."""
    was_there, names = target.exists(), sorted(os.listdir(folder))
    try:
        target.mkdir(parents=True, exist_ok=True)
        for name in names:
            shutil.move(folder / name, target / name)
    except BaseException as error:
        for moved in [target / name for name in names] if was_there else [target]:
            shutil.rmtree(moved, ignore_errors=True)
            if os.path.isfile(moved):
                moved.unlink()
        if isinstance(error, OSError):
            raise InputError(f"{target}: {error.strerror or error}. Name a folder that you can write to.") from None
        raise
