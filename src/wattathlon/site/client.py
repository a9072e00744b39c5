"""What a client of a site's server is asked, and what it answers.

A client is a module with `KEYS` and `NEEDS`, the keys of a `telemetry` entry that it takes and that it needs, and
`pull(entry, window) -> Reply`. It raises InputError for a bad entry, and WattathlonError if the server fails.
"""

from dataclasses import dataclass, field

from wattathlon.launch.shell import Shell


@dataclass(frozen=True)
class Window:
    """The time of one recording, in Unix nanoseconds. A client adds the entry's `pad_s` on both sides."""

    recording: str
    start_ns: int
    end_ns: int
    host: str = ""
    slurm_job: str | None = None
    login: Shell | None = None
    """Where Slurm's commands are, if not here. Another cluster's job may have the same id."""


@dataclass(frozen=True)
class Reply:
    format: str
    """The reader of `files`."""
    files: dict[str, bytes]
    """The server's answers as they came. Empty if it has no reading for the window."""
    notes: list[str] = field(default_factory=list)
    """What the user should know, such as the server's warning that its answer is partial."""
    partial: bool = False
    clock_offset_s: float | None = None
    """How far the server's clock is ahead of this host's. 0 if that is within the error of asking."""
    retention_s: float | None = None
