"""What one rank does when rank 0 asks, and the process of each rank but 0."""

from __future__ import annotations

import os
import pickle
import sys
import traceback
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Callable

from wattathlon.workloads.base import RunFailed
from wattathlon.workloads.device import Device, is_out_of_memory, is_unsupported

BACKENDS = {"cpu": "gloo", "cuda": "nccl", "xpu": "xccl"}
ON_LOOPBACK = dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), "lo0" if sys.platform == "darwin" else "lo")
"""Both would otherwise listen on the address of the host's name, or on all."""


@dataclass(frozen=True)
class Rank:
    index: int
    size: int
    device: Device


class Member:
    def __init__(self, rank: Rank) -> None:
        self.built: Any = None
        self._rank = rank
        self._joined = False

    def prepare(self, threads: int) -> None:
        self._rank.device.prepare(threads)

    def join(self, rendezvous: str) -> None:
        import torch.distributed as distributed

        os.environ.update(ON_LOOPBACK)
        rank = self._rank
        store = distributed.FileStore(rendezvous, rank.size)  # type: ignore[attr-defined]
        distributed.init_process_group(BACKENDS[rank.device.kind], store=store, rank=rank.index, world_size=rank.size)
        self._joined = True

    def build(self, make: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        if self.built is not None:
            self.built = None
            self._rank.device.release()
        self.built = make(self._rank, *arguments)
        self._rank.device.synchronise()

    def call(self, method: str, arguments: tuple[Any, ...], times: int, gathered: bool) -> Any:
        step, result = getattr(self.built, method), None
        for _ in range(times):
            result = step(*arguments)
        self._rank.device.synchronise()
        return result if gathered or self._rank.index == 0 else None

    def abort(self) -> None:
        """End a device's wait for a rank that is gone. Gloo notices by itself. Safe from another thread."""
        if self._joined and self._rank.device.kind != "cpu":
            import torch.distributed as distributed

            with suppress(Exception):
                distributed.distributed_c10d._abort_process_group()

    def leave(self) -> None:
        self.built = None
        if self._joined:
            import torch.distributed as distributed

            self.abort()
            self._joined = False
            if distributed.is_initialized():
                distributed.destroy_process_group()


def portable_error(error: Exception, index: int) -> Exception:
    """Return an error that pickles, and gives the run the same status."""
    first_line = str(error).strip().partition("\n")[0]
    if isinstance(error, RunFailed):
        return RunFailed(f"rank {index}: {first_line}")
    traceback.print_exc()
    kind = MemoryError if is_out_of_memory(error) else NotImplementedError if is_unsupported(error) else RunFailed
    return kind(f"rank {index}: {type(error).__name__}: {first_line}")


def main() -> None:
    index, size, device, *paths = sys.argv[1:]
    sys.path[:] = [*filter(None, paths), *sys.path]
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    member = Member(Rank(int(index), int(size), Device(device)))
    failure = None
    while failure is None and sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        try:
            do, arguments = pickle.load(sys.stdin.buffer)
            answer = pickle.dumps((None, getattr(member, do)(*arguments)))
        except Exception as error:
            failure = portable_error(error, int(index))
            answer = pickle.dumps((failure, None))
        sys.stdout.flush()
        answers.write(answer)
        answers.flush()
    # Rank 0 hears of a failure before any connection breaks, and then ends this process.
    sys.stdin.buffer.read()
    os._exit(0)
