"""Platforms that came from elsewhere. They are in every figure, but nothing of theirs runs unless it is asked for."""

import json
import shlex
from collections.abc import Iterator
from pathlib import Path

from wattathlon.files import replacing
from wattathlon.schema import Name, Section
from wattathlon.study.document import Document
from wattathlon.study.spec import Access, Platform

MERGED = Path("config/merged.yaml")
FORMAT_VERSION = 1
HEADING = """\
# Platforms that came from elsewhere. Each is launched, or pulled from, only when it is named with --platform.
# To make one your own, read its file, remove its line here, and list it in the study file.
"""


class Held(Section):
    origin: str = ""
    added: bool = False
    """True if a merge added it, so that it is part of the study though the study file does not list it."""


class Merged(Section):
    format_version: int = FORMAT_VERSION
    platforms: dict[Name, Held] | None = None


def held_in(study_folder: Path) -> dict[str, Held]:
    if not (study_folder / MERGED).exists():
        return {}
    document = Document(study_folder / MERGED)
    if document.content.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise document.error(["format_version"], "this release cannot read it. Install the latest Wattathlon.")
    return document.parse(Merged).platforms or {}


def hold(study_folder: Path, platforms: list[str], origin: str) -> None:
    """Mark platforms as someone else's. One that is marked already keeps its origin."""
    before = held_in(study_folder)
    after = {name: Held(origin=origin) for name in platforms} | before
    if after != before:
        write_held(study_folder, after)


def write_held(study_folder: Path, held: dict[str, Held]) -> None:
    def quoted(content: object) -> str:
        return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in json.dumps(content, ensure_ascii=False))

    lines = [f"  {quoted(name)}: {quoted(held[name].model_dump(exclude_defaults=True))}\n" for name in sorted(held)]
    with replacing(study_folder / MERGED) as partial:
        partial.write_text(f"{HEADING}format_version: {FORMAT_VERSION}\nplatforms:\n{''.join(lines)}", encoding="utf-8")


def commands_of(platform: Platform) -> list[str]:
    """List what naming a platform would run, reach, read and send. Each line is safe to print on a terminal."""
    lines = [*_launching(platform), *_reading(platform)]
    return ["".join(c if c.isprintable() else repr(c)[1:-1] for c in line) for line in lines]


def _launching(platform: Platform) -> Iterator[str]:
    yield from (f"setup: {command}" for command in platform.setup or [])
    for key in ("wrapper", "python"):
        if command := getattr(platform, key):
            yield f"{key}: {_shown(command)}"
    if ssh := platform.ssh:
        yield f"ssh: logs in to {', '.join([*ssh.hosts, *ssh.support_hosts])}"
        yield from (f"ssh.options: {name}={value}" for name, value in ssh.options.items())
        yield from (f"ssh.{key}: {path}" for key, path in ssh if key.endswith("_file") and path)
    if platform.slurm or platform.launcher == "slurm":
        asked = platform.slurm.model_dump(exclude_defaults=True, exclude={"options"}) if platform.slurm else {}
        words = [f"{key}={value}" for key, value in asked.items()] + (platform.slurm.options if platform.slurm else [])
        yield f"slurm: calls sbatch{' with ' if words else ''}{' '.join(words)}"
    if platform.send:
        yield f"send: copies {', '.join(platform.send)} to the far side"
    for key in ("folder", "workdir"):
        if key in platform.model_fields_set and getattr(platform, key):
            yield f"{key}: writes to {getattr(platform, key)}"


def _reading(platform: Platform) -> Iterator[str]:
    for name, meter in platform.meters.items():
        if meter.command:
            yield f"meters.{name}: runs {_shown(meter.command)}"
        elif meter.url or meter.address or meter.options or meter.source == "ipmi":
            options = f" with the options {json.dumps(meter.options)}" if meter.options else ""
            yield f"meters.{name}: asks {meter.url or meter.address or 'this host'} by {meter.source}{options}"
        yield from _secrets(f"meters.{name}", meter)
    for name, entry in platform.telemetry.items():
        if entry.source != "file":
            yield f"telemetry.{name}: asks {entry.url or entry.address or 'this host'} by {entry.source}"
        elif not (platform.dataset or platform.simulation):
            yield f"telemetry.{name}: imports {entry.path}"
        yield from _secrets(f"telemetry.{name}", entry)
    if platform.dataset:
        yield f"dataset: downloads the files of {platform.dataset}"
    elif platform.logs and not platform.simulation:
        yield f"logs: imports {', '.join(dict.fromkeys(log.path for log in platform.logs))}"


def _secrets(key: str, entry: Access) -> Iterator[str]:
    for name, value in entry:
        if value and name.endswith(("_env", "_file")) and name != "ca_file":
            secret = f"your variable {value}" if name.endswith("_env") else f"the content of {value}"
            yield f"{key}: sends it {secret}{'' if entry.verify_tls else ', without checking its certificate'}"


def _shown(command: str | list[str]) -> str:
    return command if isinstance(command, str) else shlex.join(command)
