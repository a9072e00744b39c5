"""What a merge says about a recording. It is a file of its own, since a recording's files are never rewritten."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from wattathlon.errors import InputError
from wattathlon.files import digest, read_json

ORIGIN = "merged.json"


def run_id(platform: str, workload: str, parameters: dict[str, Any], seed: int, repeat: int) -> str:
    """Recordings are found by this hash, so a change to it would measure every study again."""
    return digest([platform, workload, parameters, seed, repeat])


def read_origin(folder: Path) -> dict[str, Any]:
    """Return any of `platform` and `id`, which replace the header's, and `entry`, which lists a log."""
    path = folder / ORIGIN
    try:
        origin = dict(read_json(path)) if path.exists() else {}
        if not all(isinstance(origin.get(key, ""), str) for key in ("platform", "id")):
            raise TypeError("a name is not text")
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path}: not readable ({error!r}). Remove its folder, and merge it again.") from None
    return origin


def as_merged(folder: Path, header: dict[str, Any]) -> dict[str, Any]:
    """Return a header under the names that a merge gave it. `renamed` tells that its runs have other ids."""
    origin = read_origin(folder)
    renamed = {"renamed": True} if "platform" in origin else {}
    return {**header, **{key: origin[key] for key in ("platform", "id") if key in origin}, **renamed}


def merged_run(run: dict[str, Any], header: dict[str, Any]) -> dict[str, Any]:
    """Give a run the id that it has on its platform's new name. That of `wattathlon record` hashes no name."""
    if not header.get("renamed") or header.get("standalone"):
        return run
    return {
        **run,
        "id": run_id(header["platform"], *(run[key] for key in ("workload", "parameters", "seed", "repeat"))),
    }
