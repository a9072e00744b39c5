"""Progress on the terminal: a bar with the time left, or plain lines where there is no terminal."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TypeVar

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

REDRAW_S = 2.0
"""Seldom, since it happens on the host that is being measured."""
PLAIN_LINE_S = 60.0
BAR_WIDTH = 20
Item = TypeVar("Item")
Advance = Callable[[str, float | None], None]


class _Display:
    def __init__(self, title: str | None, done: int, total: int, left_s: float | None) -> None:
        self.console = Console(markup=False, highlight=False, emoji=False)
        self.has_bar = self.console.is_terminal and title is not None
        self.live = Live(console=self.console, auto_refresh=False, transient=True)
        self._title, self._done, self._total, self._left_s = title or "", done, total, left_s
        self._advanced_s = time.monotonic()

    def advance(self, line: str, left_s: float | None) -> None:
        self._done, self._left_s, self._advanced_s = self._done + 1, left_s, time.monotonic()
        self.draw("")
        if line:
            self._print(line)

    def draw(self, doing: str) -> None:
        if self.has_bar:
            row = Table.grid(padding=(0, 1))
            bar = ProgressBar(self._total, self._done, BAR_WIDTH)
            row.add_row(Text(self._title), bar, f"{self._done}/{self._total}", self._left())
            self.live.update(Group(row, Text(doing)) if doing else row, refresh=True)
        elif doing and time.monotonic() - self._advanced_s >= PLAIN_LINE_S:
            self._print(doing)

    def watch(self, doing: Callable[[], str], ended: threading.Event) -> None:
        while not ended.wait(REDRAW_S if self.has_bar else PLAIN_LINE_S):
            with suppress(OSError):  # A terminal that has gone must not end a measurement.
                self.draw(doing())

    def _print(self, line: str) -> None:
        left = "" if self.has_bar or not self._left() else f"; {self._left()}"
        self.console.print(f"[{self._done}/{self._total}] {line}{left}", soft_wrap=True)

    def _left(self) -> str:
        """Say nothing once a run has outlasted the estimate."""
        left_s = -1 if self._left_s is None else round(self._left_s - (time.monotonic() - self._advanced_s))
        return f"about {timedelta(seconds=left_s)} left" if left_s >= 0 else ""


@contextmanager
def progress_bar(
    title: str | None, done: int, total: int, left_s: float | None = None, doing: Callable[[], str] | None = None
) -> Iterator[Advance]:
    """Yield `advance(line, seconds_left)`. `doing` says what goes on meanwhile. With no title there is no bar."""
    display, ended = _Display(title, done, total, left_s), threading.Event()
    watcher = threading.Thread(target=display.watch, args=(doing, ended), daemon=True)
    if display.has_bar:
        display.live.start()
        display.draw("")
    if doing:
        watcher.start()
    try:
        yield display.advance
    finally:
        ended.set()
        if doing:
            watcher.join()
        display.live.stop()


def tracked(title: str, items: Sequence[Item]) -> Iterator[Item]:
    started_s = time.monotonic()
    with progress_bar(title, 0, len(items)) as advance:
        for done, item in enumerate(items, start=1):
            yield item
            advance("", (time.monotonic() - started_s) / done * (len(items) - done))
