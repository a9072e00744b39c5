"""The process of each rank that torchrun starts."""

from __future__ import annotations

import io
import json
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from multiprocessing.connection import Client
from typing import TYPE_CHECKING, Any

from wattathlon.record.format import UNSUPPORTED
from wattathlon.workloads.base import Bench, Refused, RunFailed
from wattathlon.workloads.device import Device
from wattathlon.workloads.rank import portable_error
from wattathlon.workloads.training.crew import Crew
from wattathlon.workloads.training.torchrun import LIFELINE, SOCKET

if TYPE_CHECKING:
    from wattathlon.workloads.training import Training

LONGEST_WAIT = timedelta(days=7)
"""A rank that fails is noticed at once, so an order may take as long as compiling or a checkpoint needs."""
FAILURES = {kind.__name__: kind for kind in (MemoryError, NotImplementedError, RunFailed)}


class Member:
    def __init__(self) -> None:
        self._rank, self._size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
        self._store: Any = None
        self.replica: Any = None

    def join(self, first: str, threads: int) -> None:
        """Take a device, counting from `first`, and enter the group."""
        from torch.distributed import PrefixStore, TCPStore  # type: ignore[attr-defined]

        kind, _, index = first.partition(":")
        self._device = Device(kind if kind == "cpu" else f"{kind}:{int(index or 0) + int(os.environ['LOCAL_RANK'])}")
        self._device.prepare(threads)
        self._device.backend.join()
        address, port = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
        self._store = PrefixStore("wattathlon", TCPStore(address, port, is_master=False, timeout=LONGEST_WAIT))
        self._crew = Crew(self._store, self._rank, self._size)

    def load(self, training: Training, seed: int) -> None:
        from wattathlon.workloads.training.replica import load

        self._loaded = load(training, seed)

    def run(self, training: Training, bench: Bench) -> dict[str, Any] | None:
        from wattathlon.workloads.training.replica import Replica
        from wattathlon.workloads.training.session import Session

        self.replica = None
        self._device.release()
        self.replica = Replica(training, self._loaded, self._device, bench.seed, self._rank)
        if self._rank:
            self._crew.follow(self.replica)
            return None
        return {**Session(self.replica, self._crew, replace(bench, device=self._device)).run(), **bench.results}

    def weights(self) -> bytes | None:
        """Return rank 0's weights after the latest run, as `torch.save` writes them."""
        import torch

        saved = io.BytesIO()
        torch.save(self.replica.stepper.weights(), saved)
        return None if self._rank else saved.getvalue()

    def first_failure(self, error: Exception) -> Exception:
        """Return the first error of any rank on any node. The later ones follow from it."""
        is_refusal = isinstance(error, Refused) and error.status == UNSUPPORTED
        own = NotImplementedError(str(error)) if is_refusal else portable_error(error, self._rank)
        with suppress(Exception):  # There is no store yet, or its node has gone.
            kind, reason = json.loads(
                self._store.compare_set("failure", "", json.dumps([type(own).__name__, str(own)]))
            )
            return FAILURES[kind](reason)
        return own


def _end_with_worker(lifeline: str) -> None:
    """torchrun puts each rank in a session of its own, which the kill of the worker's group does not reach.

    So a shell waits for the worker's end of a pipe to close, and kills the rank and its loaders, however stuck.
    """
    if os.getpgrp() != os.getpid():
        os.setsid()
    pipe = os.open(lifeline, os.O_RDONLY | os.O_NONBLOCK)
    os.set_blocking(pipe, True)
    subprocess.Popen(["/bin/sh", "-c", "trap '' TERM; read _; kill -s KILL 0"], stdin=pipe)
    os.close(pipe)


def main() -> None:
    _end_with_worker(os.path.join(sys.argv[1], LIFELINE))
    worker = Client(os.path.join(sys.argv[1], SOCKET))
    # The worker learns of this process's end from the socket, so a loader must not hold it open.
    os.register_at_fork(after_in_child=worker.close)
    member = Member()
    # A rank that has failed stays, so that the worker hears why before any connection between ranks breaks.
    with suppress(EOFError, ConnectionError):
        while True:
            do, arguments = worker.recv()
            try:
                answer = (None, getattr(member, do)(*arguments))
            except Exception as error:
                answer = (member.first_failure(error), None)  # type: ignore[assignment]
            sys.stdout.flush()
            worker.send(answer)
    os._exit(0)
