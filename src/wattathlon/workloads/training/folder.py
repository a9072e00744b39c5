"""A user's folder of data: its files, and which of its samples are held out."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Sequence, TypeVar

from wattathlon.errors import InputError

Sample = TypeVar("Sample")
TRAINING_NAMES = ("train", "training")
HELD_OUT_NAMES = ("val", "valid", "validation", "dev", "eval", "test", "testing")
HELD_OUT_EVERY = 10


def locate(data: str, study_folder: Path) -> Path:
    folder = study_folder / (os.path.expandvars if data.startswith("$") else os.path.expanduser)(data)
    if not os.path.isdir(folder):
        remedy = "Name one, relative to the study folder, or `synthetic`. On a far platform, add it to `send`"
        raise InputError(f"{folder}: there is no such folder. {remedy}, or give its path there.")
    return folder


def entries(folder: Path) -> list[os.DirEntry[str]]:
    """List what a folder holds, in one order on every host, without what file managers and archivers add."""
    try:
        with os.scandir(folder) as found:
            kept = [entry for entry in found if not entry.name.startswith((".", "__MACOSX", "@eaDir"))]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Check the path and its permissions.") from None
    return sorted(kept, key=lambda entry: entry.name)


def files_in(top: Path, suffixes: tuple[str, ...], above: tuple[str, ...] = ()) -> list[str]:
    """Return the files of these kinds at any depth. `top` may be one itself."""
    if not top.is_dir():
        return [str(top)] if top.name.lower().endswith(suffixes) else []
    real = os.path.realpath(top)
    if real in above:  # A link to a folder above it.
        return []
    found = []
    for entry in entries(top):
        if entry.is_dir():
            found += files_in(Path(entry.path), suffixes, (*above, real))
        elif entry.name.lower().endswith(suffixes):
            found.append(entry.path)
    return found


def parts_of(folder: Path, suffixes: tuple[str, ...] = ()) -> tuple[Path, Path | None]:
    """Return the part to train on and the part held out, if there is one. Either may be a file with such a suffix."""
    named = {}
    for entry in entries(folder):
        stem, suffix = (entry.name.lower(), None) if entry.is_dir() else os.path.splitext(entry.name.lower())
        if suffix is None or suffix in suffixes:
            named[stem] = Path(entry.path)
    training = next((named[name] for name in TRAINING_NAMES if name in named), None)
    held_out = next((named[name] for name in HELD_OUT_NAMES if name in named), None)
    # Among classes, a lone `train` is one that runs on rails.
    if training and (held_out or len(named) == 1):
        return training, held_out
    return folder, None


def hold_out(samples: Sequence[Sample]) -> tuple[list[Sample], list[Sample]]:
    return [one for index, one in enumerate(samples) if index % HELD_OUT_EVERY], list(samples[::HELD_OUT_EVERY])
