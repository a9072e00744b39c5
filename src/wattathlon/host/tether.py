"""How the far side talks to the workflow, and stops when that or the scheduler says so.

It prints events among whatever else a login or a container prints. A tethered launch also listens: the workflow
sends its clocks when asked, and an empty line every few seconds.
"""

from __future__ import annotations

import json
import os
import queue
import select
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from wattathlon.errors import WattathlonError
from wattathlon.files import parse_json

MARK = "WATTATHLON-EVENT "
HEARTBEAT_S = 10.0
SILENCE_S = 120.0
STOP = "stop"
"""A file by which a later command ends a launch whose connection fell silent."""


class Stopped(BaseException):
    """Unwinds the main thread, which closes the worker and the recorder. The run under way stays open."""


def say(event: str, **details: Any) -> None:
    with suppress(OSError):
        os.write(1, f"\n{MARK}{json.dumps({'event': event, **details})}\n".encode())


def event_in(line: str) -> dict[str, Any] | None:
    with suppress(ValueError):
        event = parse_json(line.partition(MARK)[2])
        return event if isinstance(event, dict) and isinstance(event.get("event"), str) else None
    return None


def stop_on_signals() -> None:
    def stop(_number: int, _frame: object) -> None:
        for number in numbers:
            signal.signal(number, lambda *_: None)
        raise Stopped

    numbers = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    for number in numbers:
        signal.signal(number, stop)


class Tether:
    def __init__(self, folder: Path) -> None:
        self._stop_file = folder / STOP
        self._clocks: queue.SimpleQueue[dict[str, int]] = queue.SimpleQueue()
        # No child may read what is meant for this process.
        self._input = os.dup(0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        threading.Thread(target=self._listen, daemon=True).start()

    def clock(self) -> dict[str, int]:
        say("clock")
        try:
            return self._clocks.get(timeout=SILENCE_S)
        except queue.Empty:
            raise WattathlonError("the workflow did not answer") from None

    def _listen(self) -> None:
        heard_s, rest = time.monotonic(), b""
        with suppress(OSError, ValueError):
            while time.monotonic() - heard_s < SILENCE_S and not self._stop_file.exists():
                if select.select([self._input], [], [], HEARTBEAT_S / 2)[0]:
                    data = os.read(self._input, 4096)
                    if not data:
                        break
                    heard_s, (*lines, rest) = time.monotonic(), (rest + data).split(b"\n")
                    for line in filter(bytes.strip, lines):
                        self._clocks.put(json.loads(line))
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
