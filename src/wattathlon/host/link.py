"""The connection between the first node of a launch and each of the others: one JSON object a line."""

from __future__ import annotations

import json
import socket
import threading
from contextlib import suppress
from typing import Any

from wattathlon.errors import InputError, WattathlonError

LONGEST_LINE = 1 << 24
# A peer that has vanished is noticed within a minute.
KEEP_ALIVE = {"TCP_KEEPIDLE": 20, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 6}


class Lost(WattathlonError):
    """The other end is gone."""


class Link:
    def __init__(self, connection: socket.socket, peer: str) -> None:
        self.peer = peer
        self.connection = connection
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in KEEP_ALIVE.items():
            with suppress(AttributeError, OSError):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
        self._lines = connection.makefile("rb")
        self._sending = threading.Lock()

    def send(self, **message: Any) -> None:
        try:
            with self._sending:
                self.connection.sendall(json.dumps(message).encode() + b"\n")
        except OSError:
            raise Lost(f"the connection to {self.peer} was lost") from None

    def receive(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            message = json.loads(self._lines.readline(LONGEST_LINE))
            if isinstance(message, dict):
                return message
        raise Lost(f"the connection to {self.peer} was lost")

    def call(self, method: str, **arguments: Any) -> Any:
        self.send(method=method, arguments=arguments)
        return self.result()

    def result(self) -> Any:
        answer = self.receive()
        if "error" in answer:
            raise (InputError if answer["bad_input"] else WattathlonError)(f"on {self.peer}: {answer['error']}")
        return answer["result"]

    def close(self) -> None:
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)
        self.connection.close()
