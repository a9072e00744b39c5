"""The other nodes of a launch, as the first one sees them."""

from __future__ import annotations

import hmac
import os
import socket
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Callable, Iterator

from wattathlon.errors import InputError, WattathlonError
from wattathlon.host.link import Link, Lost
from wattathlon.host.order import Order

GATHERING_S = 600.0
"""A node may have to pull a container's image first."""
GREETING_S = 5.0


@dataclass(frozen=True)
class Peer:
    node: int
    host: str
    reached: str
    """The address at which it reached the first node."""
    link: Link

    def ask(self, do: str, **arguments: Any) -> dict[str, Any]:
        answer: dict[str, Any] = self.link.call("ask", do=do, **arguments)
        return answer

    def stop(self) -> None:
        with suppress(Lost):
            self.link.send(method="stop")


@contextmanager
def gathered(order: Order, announce: Callable[[list[str], int], None]) -> Iterator[list[Peer]]:
    """Wait for the other nodes, which are told where to come by `announce(addresses, port)`."""
    expected = order.nodes + order.support_nodes - 1
    peers: dict[int, Peer] = {}
    with ExitStack() as stack:
        if expected:
            with closing(_listener(order.lead_address)) as listener:
                announce(_addresses(order), listener.getsockname()[1])
                deadline_s = time.monotonic() + GATHERING_S
                while len(peers) < expected:
                    if time.monotonic() > deadline_s:
                        absent = f"{expected - len(peers)} of the other {expected} node(s) did not report"
                        raise WattathlonError(f"{absent} in {GATHERING_S:g} s. See their messages.")
                    peer = _greet(listener, order)
                    if peer:
                        stack.callback(peer.link.close)
                        peers[peer.node] = peer
        hosts = [os.uname().nodename, *(peer.host for peer in peers.values())]
        for host in sorted({host for host in hosts if hosts.count(host) > 1}):
            cause = f"two of its nodes are the one host {host}, whose joules would count twice."
            raise InputError(
                f"{order.platform_path}: {cause} List each host once, and give containers their host's name."
            )
        yield [peers[node] for node in sorted(peers)]


def _addresses(order: Order) -> list[str]:
    """By its name, or else where ssh reached it."""
    return (
        [order.lead_address]
        if order.lead_address
        else [os.uname().nodename, *os.environ.get("SSH_CONNECTION", "").split()[2:3]]
    )


def _listener(address: str | None) -> socket.socket:
    try:
        family = socket.getaddrinfo(address, 0)[0][0] if address else socket.AF_INET
        listener = socket.create_server((address or "", 0), family=family, backlog=1024)
    except OSError as error:
        raise InputError(f"lead_address: cannot listen at {address}: {error}. Give one of the first node's.") from None
    listener.settimeout(1.0)
    return listener


def _greet(listener: socket.socket, order: Order) -> Peer | None:
    """Anyone on the network may knock. Only a node that has read the order knows its token."""
    try:
        link = Link(listener.accept()[0], "a node")
    except OSError:
        return None
    link.connection.settimeout(GREETING_S)
    with suppress(Lost):
        hello = link.receive()
        if hmac.compare_digest(str(hello.get("token")).encode(errors="replace"), order.token.encode()):
            link.connection.settimeout(None)
            link.peer = hello["host"]
            return Peer(hello["node"], hello["host"], hello["address"], link)
    link.close()
    return None
