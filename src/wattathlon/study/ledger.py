"""What `results/raw` already holds, read without touching a sample."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wattathlon.record.format import COMPLETE, INCOMPLETE, find_recordings, read_header, read_launch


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


class Ledger:
    def __init__(self, raw: Path) -> None:
        self.headers: dict[Path, dict[str, Any]] = {folder: read_header(folder) for folder in find_recordings(raw)}
        self._outcomes: dict[str, list[Outcome]] = {}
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
            for attempt in read_launch(folder, header).attempts:
                duration_s = ((attempt.end_ns or attempt.start_ns) - attempt.start_ns) / 1e9
                outcome = Outcome(attempt.status, attempt.reason, name, attempt.start_ns, duration_s)
                self._outcomes.setdefault(attempt.run.id, []).append(outcome)

    def outcome(self, run_id: str) -> Outcome | None:
        """Return the attempt that counts, or None while the run is pending."""
        return max(self.ended(run_id), key=lambda outcome: precedence(outcome.status, outcome.start_ns), default=None)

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
        logs = [
            (header["unix_ns"], header["log"]["checksum"])
            for header in self.headers.values()
            if header["kind"] == "log" and (header["platform"], header["log"]["source"]) == (platform, source)
        ]
        return max(logs)[1] if logs else None

    def version_of(self, platform: str, source: str) -> str | None:
        """Return the version of the supplied file of telemetry that was last imported from this path."""
        files = [
            (header["unix_ns"], header.get("supplied", ""))
            for header in self.headers.values()
            if header["kind"] == "telemetry" and (header["platform"], header["log"]["source"]) == (platform, source)
        ]
        return max(files)[1] if files else None
