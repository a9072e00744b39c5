"""`wattathlon merge`."""

import json
import shlex
import sys
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from wattathlon.archive.adding import merge
from wattathlon.archive.layout import shown
from wattathlon.archive.merging import Merge
from wattathlon.cli.study import request_for
from wattathlon.errors import InputError
from wattathlon.study.document import Document
from wattathlon.study.merged import commands_of
from wattathlon.study.platforms import load_platform


def merge_and_tell(sources: list[Path], folder: Path, study: Path | None, renames: list[str], as_json: bool) -> None:
    with redirect_stdout(sys.stderr):
        done = merge(sources, request_for(folder, study, None, None).study, folder, _renames(renames))
    told = _outcome(done)
    if as_json:
        print(json.dumps(told))
        return
    for line in _lines(told, folder, study):
        print(shown(line))


def _renames(options: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for option in options:
        old, _, new = (part.strip() for part in option.partition("="))
        if not (old and new and new.isprintable()):
            raise InputError(f"--rename: {option!r} is not two names. Write OLD=NEW, as in local=lab-b.")
        if found.setdefault(old, new) != new:
            raise InputError(f"--rename: {old!r} is given two names. Merge one source at a time.")
    return found


def _outcome(done: Merge) -> dict[str, Any]:
    """Commands are read from the files as they now lie, since relative paths start from there."""
    paths = {name: done.folder / one.path for name, one in done.platforms.items()}
    return {
        "added": [{"recording": one.id, "platform": one.platform, "grown": one.has_grown} for one in done.recordings],
        "present": done.present,
        "platforms": [
            {"name": name, "file": str(path), "commands": commands_of(load_platform(Document(path)))}
            for name, path in paths.items()
        ],
        "notes": done.notes,
    }


def _lines(told: dict[str, Any], folder: Path, study: Path | None) -> list[str]:
    if not told["added"]:
        return [f"Nothing to add: the study has all {told['present']} recording(s) already.", *told["notes"]]
    lines = []
    for name, count in Counter(one["platform"] for one in told["added"]).items():
        grown = sum(one["grown"] for one in told["added"] if one["platform"] == name)
        longer = f", {grown} of them beside a shorter copy, which is kept" if grown else ""
        lines.append(f"Added {count} recording(s) of {name}{longer}.")
    lines += [f"{told['present']} recording(s) were there already."] if told["present"] else []
    for one in told["platforms"]:
        asked = f"It runs only if you ask with --platform {shlex.quote(one['name'])}"
        lines.append(
            f"New platform {one['name']}, in {one['file']}. {asked}{', and then:' if one['commands'] else '.'}"
        )
        lines += [f"  {command}" for command in one["commands"]]
    options = [*(["-d", str(folder)] if folder != Path() else []), *(["--study", str(study)] if study else [])]
    rerun = shlex.join(["wattathlon", "run", *options])
    return [
        *lines,
        *told["notes"],
        f"To bring the results up to date, after any of your own runs that are pending: {rerun}",
    ]
