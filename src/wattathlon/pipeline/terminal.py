"""Progress on the terminal: a bar with the time left, or plain lines where there is no terminal."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

Item = TypeVar("Item")
Advance = Callable[[str, float | None], None]


def _left(seconds: float | None) -> str:
    return "" if seconds is None else f"about {timedelta(seconds=round(seconds))} left"


@contextmanager
def progress_bar(title: str | None, done: int, total: int, left_s: float | None = None) -> Iterator[Advance]:
    """Yield `advance(line, seconds_left)`. The bar is drawn only then, so it costs a measured phase nothing.

    With no title there is no bar.
    """
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    has_bar = console.is_terminal and title is not None
    texts = [TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[left]}")]
    columns = (texts[0], BarColumn(), MofNCompleteColumn(), texts[1])
    with Progress(*columns, console=console, auto_refresh=False, transient=True, disable=not has_bar) as bar:
        task = bar.add_task(title or "", total=total, completed=done, left=_left(left_s))

        def advance(line: str, seconds: float | None) -> None:
            bar.update(task, advance=1, left=_left(seconds), refresh=True)
            count = f"[{bar.tasks[0].completed:.0f}/{total}]"
            if line:
                console.print(f"{count} {line}" + ("" if has_bar else f"; {_left(seconds)}"))

        yield advance


def tracked(title: str, items: Sequence[Item]) -> Iterator[Item]:
    started_s = time.monotonic()
    with progress_bar(title, 0, len(items)) as advance:
        for done, item in enumerate(items, start=1):
            yield item
            advance("", (time.monotonic() - started_s) / done * (len(items) - done))
