"""From a platform's `logs` to its runs. A run's id is its log's checksum."""

import os
import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

from pydantic import BaseModel

from wattathlon.errors import InputError
from wattathlon.files import digest, expanded
from wattathlon.readers import detect
from wattathlon.readers.layout import PLAIN, Layout
from wattathlon.study.checksums import Checksums
from wattathlon.study.document import Document, Key
from wattathlon.study.ledger import Ledger
from wattathlon.study.spec import LogEntry
from wattathlon.study.supply import Supply

CLEANED = "cleaned"
"""The key in the header of a log from which an archive took private text."""


class PlannedLog(BaseModel):
    source: str
    """The path as the platform file has it."""
    path: Path
    checksum: str
    """For a supplied log, its version."""
    timezone: str | None
    layout: Layout = PLAIN

    @property
    def run_id(self) -> str:
        """One table may hold many runs, each in the rows that `where` selects."""
        return digest([self.checksum, self.layout.where]) if self.layout.where else self.checksum[:16]


def planned_logs(
    platform: str,
    entry: LogEntry,
    document: Document,
    key: Key,
    ledger: Ledger,
    supply: Supply | None,
    checksums: Checksums | None = None,
) -> Iterator[PlannedLog]:
    def planned(source: str, path: Path, checksum: str) -> PlannedLog:
        return PlannedLog(source=source, path=path, checksum=checksum, timezone=entry.timezone, layout=entry.plain())

    if supply:
        for source in supplied(supply, entry.path, document, key):
            yield planned(source, supply.folder / source, supply.version_of(source))
    else:
        imported = ledger.checksum_of(platform, entry.path)
        cleaned = all(header.get(CLEANED) for header in ledger.imported("log", platform, entry.path))
        found = _locate(entry, document.path.parent, imported, cleaned, document.place(key), checksums)
        yield planned(entry.path, *found)


def supplied(supply: Supply, pattern: str, document: Document, key: Key) -> list[str]:
    sources = supply.matching(pattern)
    if not sources:
        nearest = get_close_matches(pattern, supply.names(), n=1, cutoff=0)[0]
        raise document.error(key, f"none of the platform's files is named {pattern!r}. Did you mean {nearest!r}?")
    return sources


def _locate(
    entry: LogEntry, folder: Path, imported_checksum: str | None, cleaned: bool, place: str, checksums: Checksums | None
) -> tuple[Path, str]:
    """Once a log has been imported, its source may go away.

    In an unpacked archive, an absolute path may still lead to the original of a cleaned log. That is no second run.
    """
    given = expanded(entry.path)
    path = (folder / given).absolute()
    unset = re.search(r"\$\{(\w+)\}", given)
    if imported_checksum and (not os.path.exists(path) or (cleaned and os.path.isabs(given))):
        return path, imported_checksum
    if unset:
        raise InputError(f"{place}: the environment variable {unset[1]} is not set. Set it, or write the path out.")
    try:
        log = detect(path, entry.plain())
        return path, checksums.of(log) if checksums else log.checksum()
    except (InputError, OSError) as error:
        raise InputError(f"{place}: {error}") from None
