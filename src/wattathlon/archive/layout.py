"""The names in an archive, and which names and sizes it may have."""

import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from wattathlon.errors import InputError

FORMAT = "wattathlon-archive"
FORMAT_VERSION = 1

SUMS = "SHA256SUMS"
MANIFEST = "manifest.json"
REQUIREMENTS = "requirements.txt"
ATTEMPTS = "attempts.csv"
STUDY_NC = Path("results/study.nc")
REPORT = Path("results/report.html")
PLATFORMS = Path("config/platforms")

MOST_FILES = 500_000
LONGEST_NAME, LONGEST_PART = 768, 255
GB = 10**9
MOST_BYTES = 100 * GB
MOST_RATIO = 100
LIMIT_VARIABLE = "WATTATHLON_UNPACK_LIMIT_GB"


def size_limit(packed_bytes: int) -> int:
    """Return how many bytes an archive of this size may unpack to."""
    stated = os.environ.get(LIMIT_VARIABLE)
    try:
        return round(float(stated) * GB) if stated else min(GB + MOST_RATIO * packed_bytes, MOST_BYTES)
    except (ValueError, OverflowError):
        raise InputError(f"{LIMIT_VARIABLE}: {stated!r} is not a number. Give gigabytes, such as 200.") from None


def is_litter(name: str) -> bool:
    """Tell the files that desktops leave in folders and zips."""
    path = PurePosixPath(name)
    return "__MACOSX" in path.parts or path.name in (".DS_Store", "Thumbs.db", "desktop.ini") or path.name[:2] == "._"


def composed(name: str) -> str:
    """Some file systems store an accent apart from its letter."""
    return unicodedata.normalize("NFC", name)


def shown(text: str) -> str:
    """Keep someone else's text from steering the terminal."""
    return text if text.isprintable() else ascii(text)


def name_problem(name: str) -> str | None:
    parts = name.split("/")
    if name.startswith("/") or re.match(r"[A-Za-z]:/", name):
        return "its path is absolute"
    if ".." in parts:
        return "its path leads out of the folder"
    if "" in parts or "." in parts or re.search(r"[\x00-\x1f\x7f\\\ud800-\udfff]", name):
        return "its name has an empty part, a backslash, a control character or bytes that are not UTF-8"
    if len(name.encode()) > LONGEST_NAME or any(len(part.encode()) > LONGEST_PART for part in parts):
        return "its name is too long"
    return None


def name_problems(names: Iterable[str]) -> list[str]:
    """Say which of these files could not be unpacked side by side, inside one folder, on any file system."""
    problems = []
    taken: dict[str, tuple[str, bool]] = {}
    for name in names:
        problem, parts = name_problem(name), name.split("/")
        for depth in range(0 if problem else len(parts)):
            path, is_file = "/".join(parts[: depth + 1]), depth + 1 == len(parts)
            key = composed(path).casefold()
            if key in taken and taken[key][0] != path:
                problem = f"{shown(path)} and {shown(taken[key][0])} are one name on some file systems"
            elif key in taken and (is_file or taken[key][1]):
                problem = f"{shown(path)} is there twice"
            taken.setdefault(key, (path, is_file))
        problems += [f"{shown(name)}: {problem}"] if problem else []
    return problems
