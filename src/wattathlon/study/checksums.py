"""Remembering the checksums of listed logs, so that planning does not read gigabytes each time."""

import time
from contextlib import suppress
from pathlib import Path

from wattathlon.files import digest, read_json, write_json
from wattathlon.readers import Log

KEPT = Path(".snakemake/wattathlon-checksums.json")
SETTLED_NS = 3 * 10**9
"""A file system's clock may tick this slowly, so a younger file could change again and keep its stamp."""


def stamp_of(path: Path) -> tuple[int, int, int, int] | None:
    """Return what changes with a file. The last is the time of change that no program can set back."""
    with suppress(FileNotFoundError):
        found = path.stat()
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
    return None


class Checksums:
    def __init__(self, study_folder: Path) -> None:
        self._path = study_folder / KEPT
        self._kept: dict[str, str] = {}
        self._used: dict[str, str] = {}
        with suppress(OSError, ValueError, AttributeError):
            self._kept = {key: value for key, value in read_json(self._path).items() if isinstance(value, str)}

    def of(self, log: Log) -> str:
        stamps = {name: (str(path.resolve()), stamp_of(path)) for name, path in log.files.items()}
        if not all(stamp and max(stamp[2:]) < time.time_ns() - SETTLED_NS for _, stamp in stamps.values()):
            return log.checksum()
        key = digest(stamps, length=32)
        self._used[key] = self._used.get(key) or self._kept.get(key) or log.checksum()
        return self._used[key]

    def keep(self) -> None:
        """A folder in which nothing has run yet, or that cannot be written, stays as it is."""
        if self._used.keys() - self._kept.keys():
            with suppress(OSError):
                if self._path.parent.is_dir():
                    write_json(self._path, self._used)
