"""Finding the logs of an entry among the recordings, where the files that it names are not at hand."""

from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

from pydantic import ValidationError

from wattathlon.errors import InputError
from wattathlon.record.format import LOGS_FOLDER
from wattathlon.record.origin import ORIGIN, read_origin
from wattathlon.study.ledger import Ledger
from wattathlon.study.logs import PlannedLog
from wattathlon.study.spec import LogEntry, Platform
from wattathlon.study.supply import Supply

Logs = dict[str, PlannedLog]
"""By run id."""


class StoredLogs:
    def __init__(self, ledger: Ledger) -> None:
        logs = [(folder, header) for folder, header in ledger.headers.items() if header["kind"] == "log"]
        self._headers = dict(sorted(logs, key=lambda pair: pair[1].get("unix_ns", 0)))
        self._by_id = {header["log"]["run"]["id"]: folder for folder, header in self._headers.items()}

    def of(self, platform: Platform, entry: LogEntry, supply: Supply | None) -> Logs:
        """Take the version that a supply has today or, failing that, the one that was imported last."""
        newest = {
            header["log"]["source"]: folder
            for folder, header in self._headers.items()
            if header["platform"] == platform.name and _same_rows(header, entry)
        }
        if platform.dataset or platform.simulation:
            known = supply or Supply(rule="", folder=Path(), versions=dict.fromkeys(newest, ""))
            sources = known.matching(entry.path)
            folders = [self._supplied(entry, known, source) or newest.get(source) for source in sources]
        else:
            folders = [newest.get(entry.path) or self._moved(platform, entry)]
        return dict(self._planned(folder, entry) for folder in folders if folder)

    def merged(self, platform: Platform) -> Iterator[tuple[LogEntry, Logs, str]]:
        """Yield the logs that a merge brought and that the platform file here does not list, each with its place."""
        listed = [(entry.path, entry.where) for entry in platform.logs or []]
        newest = {}
        for folder, header in self._headers.items():
            if header["platform"] == platform.name and (given := read_origin(folder).get("entry")):
                try:
                    entry = LogEntry.model_validate(given)
                except ValidationError:
                    raise InputError(f"{folder / ORIGIN}: not readable. Remove its folder, and merge again.") from None
                if (entry.path, entry.where) not in listed:
                    newest[entry.path, str(entry.where)] = (entry, folder)
        for entry, folder in newest.values():
            yield entry, dict([self._planned(folder, entry)]), str(folder / ORIGIN)

    def _supplied(self, entry: LogEntry, supply: Supply, source: str) -> Path | None:
        log = PlannedLog(
            source=source, path=Path(), checksum=supply.version_of(source), timezone=None, layout=entry.plain()
        )
        return self._by_id.get(log.run_id)

    def _moved(self, platform: Platform, entry: LogEntry) -> Path | None:
        """A log is imported once, so its recording keeps the path and the platform's name that it had then."""
        taken = {other.path for other in platform.logs or []} - {entry.path}
        alike = [
            folder
            for folder, header in self._headers.items()
            if _same_rows(header, entry)
            and header["log"]["source"] not in taken
            and PurePath(header["log"]["source"]).name == PurePath(entry.path).name
            and (header["platform"] == platform.name or header["log"]["source"] == entry.path)
            and [header["log"]["run"][key] for key in ("benchmark", "parameters")]
            == [entry.benchmark, entry.parameters]
        ]
        return alike[0] if len(alike) == 1 else None

    def _planned(self, folder: Path, entry: LogEntry) -> tuple[str, PlannedLog]:
        log = self._headers[folder]["log"]
        known = {"source": log["source"], "checksum": log["checksum"], "path": folder / LOGS_FOLDER}
        return log["run"]["id"], PlannedLog(**known, timezone=entry.timezone, layout=entry.plain())


def _same_rows(header: dict[str, Any], entry: LogEntry) -> bool:
    return bool((header["log"].get("layout", {}).get("where") or None) == (entry.plain().where or None))
