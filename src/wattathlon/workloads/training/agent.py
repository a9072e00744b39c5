"""`python -m torch.distributed.run`, with its store on a socket that the worker chose."""

from __future__ import annotations

import runpy
import socket
import sys
from typing import Any


def main() -> None:
    descriptor = sys.argv.pop(1)
    store = _serve_store(socket.socket(fileno=int(descriptor))) if descriptor else None
    runpy.run_module("torch.distributed.run", run_name="__main__")
    del store


def _serve_store(listening: socket.socket) -> Any:
    """torchrun's own store would listen on every address. It shares one that is already there."""
    from torch.distributed import TCPStore  # type: ignore[attr-defined]

    address, port = listening.getsockname()
    try:
        store = TCPStore(address, port, is_master=True, multi_tenant=True, master_listen_fd=listening.fileno())
    except TypeError:  # PyTorch before 2.1.
        listening.close()
        return None
    listening.detach()
    return store
