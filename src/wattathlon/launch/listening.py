"""Making sense of what the far side prints."""

from collections.abc import Callable
from typing import Any

from wattathlon.errors import InputError, WattathlonError
from wattathlon.host.tether import event_in
from wattathlon.launch.shell import BEGINS
from wattathlon.record.secrets import without_secrets


class Listener:
    """Keeps one launch's events and other lines, and passes on what the user should hear at once."""

    def __init__(self, on_end: Callable[[str, str, str], None], tell: Callable[[str], None]) -> None:
        self._on_end, self._tell = on_end, tell
        self._lines: list[str] = []
        self.events: dict[str, dict[str, Any]] = {}
        """The first of each kind."""

    def hear(self, line: str, host: str = "") -> dict[str, Any]:
        """Return the line's event, or nothing. `host` names any node but the first."""
        event = event_in(line) or {}
        if not event and line.strip() not in ("", BEGINS):
            self._lines.append(f"{host}: {line.rstrip()}" if host else line.rstrip())
            if line.startswith("Waiting for another study"):
                self._tell(self._lines[-1])
        if event.get("event") == "ended":
            self._on_end(event["id"], event["status"], event["reason"])
        for note in event.get("notes", []):
            self._tell(note)
        if event and (not host or event["event"] == "error"):
            self.events.setdefault(event["event"], {**event, "on": host})
        return event

    @property
    def messages(self) -> str:
        return without_secrets("".join(f"{line}\n" for line in self._lines))

    def error(self) -> WattathlonError | None:
        error = self.events.get("error")
        if error is None:
            return None
        message = f"on {error['on']}: {error['message']}" if error["on"] else error["message"]
        return (InputError if error["bad_input"] else WattathlonError)(message)
