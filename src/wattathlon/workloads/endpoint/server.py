"""A server that the benchmark starts. It stays in the worker's process group, and so never outlives a sweep."""

from __future__ import annotations

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from typing import NoReturn

from wattathlon.orphans import living_parents, with_descendants
from wattathlon.record.command import describe_exit
from wattathlon.record.format import OUT_OF_MEMORY
from wattathlon.record.output import without_escapes
from wattathlon.workloads.base import Refused, RunFailed
from wattathlon.workloads.device import speaks_of_memory
from wattathlon.workloads.endpoint.client import Client

POLL_S = 0.05
STOP_S = 15.0
LAST_LINES = 4
SEARCHED_LINES = 100


class LocalServer:
    def __init__(self, words: list[str], url: str, client: Client, start_s: float) -> None:
        """Return once it answers."""
        self.url, self._client = url, client
        self._said: deque[str] = deque(maxlen=SEARCHED_LINES)
        if client.is_listening():
            remedy = "Stop it, or write {port} for the port in `url` and `server`"
            raise RunFailed(
                f"something already listens at {url}, and would be measured in the server's place. {remedy}"
            )
        try:
            self._process = subprocess.Popen(
                words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            )
        except OSError as error:
            raise RunFailed(f"{words[0]} did not start: {error.strerror}") from None
        self._reader = threading.Thread(target=self._pass_output_on, daemon=True)
        self._reader.start()
        deadline = time.monotonic() + start_s
        while not client.is_ready():
            self.check(within_s=POLL_S)
            if time.monotonic() > deadline:
                self._fail(f"did not answer at {url} within {start_s:g} s. Check `url`, or raise `start_s`")

    def check(self, within_s: float) -> None:
        """Fail if the server has ended, or is about to."""
        with suppress(subprocess.TimeoutExpired):
            status = self._process.wait(within_s)
            self._fail(describe_exit(status), has_died=True)

    def close(self) -> None:
        """End what it started too, since that may hold the device that the next server needs."""
        family = with_descendants([self._process.pid], _parents()) if self._process.poll() is None else []
        for number, patience_s in ((signal.SIGTERM, STOP_S), (signal.SIGKILL, 1.0)):
            for pid in family:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, number)
            deadline = time.monotonic() + patience_s
            while family and time.monotonic() < deadline:
                time.sleep(POLL_S)
                living = _parents()
                family = [pid for pid in family if pid in living]
        self._process.wait()
        self._reader.join(1)

    def _fail(self, what: str, has_died: bool = False) -> NoReturn:
        self.close()
        last = " | ".join(line[:200] for line in list(self._said)[-LAST_LINES:])
        reason = f"the server {what}. " + (f"Its last output: {last}" if last else "It printed nothing")
        if has_died and speaks_of_memory(" ".join(self._said)):
            raise Refused(OUT_OF_MEMORY, reason)
        raise RunFailed(reason)

    def _pass_output_on(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as output:
            for raw in output:
                line = self._client.hidden(without_escapes(raw.decode(errors="replace"))).rstrip()
                if line:
                    self._said.append(line.rpartition("\r")[2])
                    print(line, file=sys.stderr, flush=True)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _parents() -> dict[int, int]:
    """Return each living process's parent, also where there is no /proc."""
    if parents := living_parents():
        return parents
    listed = subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "stat=", "-o", "ppid="])
    rows = [line.split() for line in listed.splitlines()]
    return {int(row[0]): int(row[2]) for row in rows if len(row) == 3 and not row[1].startswith(b"Z")}
