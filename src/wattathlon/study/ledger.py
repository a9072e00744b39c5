"""What `results/raw` already holds, read without touching a sample."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from wattathlon.record.format import COMPLETE, EVENTS, INCOMPLETE, find_recordings, read_header, read_launch
from wattathlon.study.checksums import stamp_of


@dataclass(frozen=True)
class Outcome:
    status: str
    reason: str
    recording: str
    start_ns: int = 0
    duration_s: float = 0.0


def precedence(status: str, start_ns: int) -> tuple[bool, bool, int]:
    """Order a run's attempts: the newest complete one counts, or else the newest that came to an end."""
    return (status == COMPLETE, status != INCOMPLETE, start_ns)


@dataclass(frozen=True)
class _Launch:
    read_from: object
    outcomes: list[tuple[str, Outcome]]


def _launch_in(folder: Path, header: dict[str, Any], name: str, known: _Launch | None) -> _Launch:
    read_from = (header, stamp_of(folder / EVENTS))  # Taken first, so that a file that grows meanwhile is read again.
    if known and known.read_from == read_from:
        return known
    outcomes = []
    for attempt in read_launch(folder, header).attempts:
        duration_s = ((attempt.end_ns or attempt.start_ns) - attempt.start_ns) / 1e9
        outcomes.append((attempt.run.id, Outcome(attempt.status, attempt.reason, name, attempt.start_ns, duration_s)))
    return _Launch(read_from, outcomes)


class Ledger:
    def __init__(self, raw: Path, earlier: "Ledger | None" = None) -> None:
        """What an `earlier` ledger has read is not read again, unless its file has changed."""
        self.headers: dict[Path, dict[str, Any]] = {folder: read_header(folder) for folder in find_recordings(raw)}
        self._outcomes: dict[str, list[Outcome]] = {}
        self._launches: dict[Path, _Launch] = {}
        self.rows: dict[str, list[str]] = {}
        """For each table of results that was imported, the ids of the runs in it."""
        for folder, header in self.headers.items():
            name = folder.relative_to(raw).as_posix()
            if header["kind"] == "log":
                log = header["log"]
                self._outcomes[log["run"]["id"]] = [Outcome(log["status"], log["reason"], name)]
                self.rows |= {log["run"]["id"]: log["rows"]} if "rows" in log else {}
            if header["kind"] != "live":
                continue
            known = earlier._launches.get(folder) if earlier else None
            self._launches[folder] = launch = _launch_in(folder, header, name, known)
            for run_id, outcome in launch.outcomes:
                self._outcomes.setdefault(run_id, []).append(outcome)

    def holds_the_same(self, other: "Ledger") -> bool:
        return (self.headers, self._launches) == (other.headers, other._launches)

    def outcome(self, run_id: str) -> Outcome | None:
        """Return the attempt that counts, or None while the run is pending."""
        ended = self.ended(run_id)
        if len(ended) > 1:
            return max(ended, key=lambda outcome: precedence(outcome.status, outcome.start_ns))
        return ended[0] if ended else None

    def ended(self, run_id: str) -> list[Outcome]:
        """Return a run's attempts, less those that were cut short."""
        return [outcome for outcome in self._outcomes.get(run_id, []) if outcome.status != INCOMPLETE]

    def accelerator_of(self, platform: str) -> str | None:
        """Return the accelerator that this platform was last measured on."""
        used = [
            (header["unix_ns"], header["device"])
            for header in self.headers.values()
            if header["platform"] == platform and header.get("device") not in (None, "cpu")
        ]
        return max(used)[1] if used else None

    def checksum_of(self, platform: str, source: str) -> str | None:
        """Return the checksum of the log that was last imported from this path."""
        logs = [(header["unix_ns"], header["log"]["checksum"]) for header in self.imported("log", platform, source)]
        return max(logs)[1] if logs else None

    def version_of(self, platform: str, source: str) -> str | None:
        """Return the version of the supplied file of telemetry that was last imported from this path."""
        files = [(one["unix_ns"], one.get("supplied", "")) for one in self.imported("telemetry", platform, source)]
        return max(files)[1] if files else None

    def imported(self, kind: str, platform: str, source: str) -> list[dict[str, Any]]:
        """Return the headers of the recordings that were imported from this path."""
        return self._by_source.get((kind, platform, source), [])

    @cached_property
    def _by_source(self) -> dict[tuple[str, str, str], list[dict[str, Any]]]:
        found: dict[tuple[str, str, str], list[dict[str, Any]]] = {}
        for header in self.headers.values():
            if header["kind"] != "live":
                found.setdefault((header["kind"], header["platform"], header["log"].get("source")), []).append(header)
        return found
