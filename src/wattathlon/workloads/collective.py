"""Moving bytes: between two ranks, among all of them, or from the host to the device."""

from __future__ import annotations

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Hashable, Literal

from wattathlon.record.format import UNSUPPORTED
from wattathlon.record.markers import phase
from wattathlon.workloads.base import Bench, Refused, RunFailed, Workload, count
from wattathlon.workloads.rank import BACKENDS, Rank
from wattathlon.workloads.ranks import Ranks

ELEMENT_BYTES = 4
NO_DEVICE = "host_to_device needs an accelerator, and this platform's device is the CPU"


@dataclass(frozen=True)
class Collective(Workload):
    packages: ClassVar[tuple[str, ...]] = ("torch",)

    operation: Literal["point_to_point", "all_reduce", "host_to_device"] = "all_reduce"
    message_bytes: int = count(2**20, least=ELEMENT_BYTES)
    ranks: int = count(2, least=2)

    @classmethod
    def check(cls, points: list[Any], device: str, study_folder: Path) -> list[str]:
        lacking = device == "cpu" and any(point.operation == "host_to_device" for point in points)
        return [f"{NO_DEVICE}, so those runs will be `unsupported`."] if lacking else []

    def problem(self) -> str | None:
        if self.message_bytes % ELEMENT_BYTES:
            return f"message_bytes {self.message_bytes} is not a multiple of {ELEMENT_BYTES}. Round it."
        return None

    def devices(self) -> int:
        return 1 if self.operation == "host_to_device" else self.ranks

    def moved_bytes(self) -> int:
        """Return what all ranks together send for one message. An all-reduce is counted as a ring does it."""
        return self.message_bytes * (2 * (self.ranks - 1) if self.operation == "all_reduce" else 1)

    def bus_bytes(self) -> float:
        """Return what the busiest link carries for one message."""
        return self.moved_bytes() / (self.ranks if self.operation == "all_reduce" else 1)

    def shared(self) -> Hashable:
        return self.devices()

    def load(self, bench: Bench) -> Ranks:
        if self.operation == "host_to_device" and bench.device.kind == "cpu":
            raise Refused(UNSUPPORTED, NO_DEVICE)
        bench.device.take("collective")
        return Ranks(self.devices(), bench.device)

    def run(self, loaded: Ranks, bench: Bench) -> dict[str, Any]:
        with phase("load"):
            loaded.build(Transfer, self, bench.seed)
            # Connections are made on first use, and the baseline should include keeping them.
            loaded.call(self.operation)
        bench.settle()
        with phase("idle"):
            time.sleep(bench.phase_s)
        loaded.warm_up(bench, self.operation)
        loaded.call("reset")
        loaded.repeat(bench, "transfer", self.operation, bytes=self.moved_bytes())
        for rank, wrong in enumerate(loaded.gather("wrong_values")):
            if wrong:
                raise RunFailed(f"{self.operation} left {wrong} wrong value(s) on rank {rank}")
        backend = "copy" if self.devices() == 1 else BACKENDS[bench.device.kind]
        return {"backend": backend, "devices": 1 if bench.device.kind == "cpu" else self.devices()}


class Transfer:
    """One rank's part. Messages are random bits, since a link's power depends on how often they change."""

    def __init__(self, rank: Rank, collective: Collective, seed: int) -> None:
        import torch

        self._rank, self._collective, self._seed = rank, collective, seed
        self._distributed = torch.distributed
        self._buffer = self._message(rank.index).to(rank.device.name)
        if collective.operation == "host_to_device":
            self._host = self._message(1)
            self._host = self._host.pin_memory() if rank.device.kind in ("cuda", "xpu") else self._host

    def point_to_point(self) -> None:
        if self._rank.index == 0:
            self._distributed.send(self._buffer, self._rank.size - 1)
        elif self._rank.index == self._rank.size - 1:
            self._distributed.recv(self._buffer, 0)

    def all_reduce(self) -> None:
        # A sum that is repeated in place soon holds only zeros or infinities. The maximum moves the same bytes.
        self._distributed.all_reduce(self._buffer, self._distributed.ReduceOp.MAX)

    def host_to_device(self) -> None:
        self._buffer.copy_(self._host, non_blocking=True)

    def reset(self) -> None:
        self._buffer.copy_(self._message(self._rank.index))

    def wrong_values(self) -> int:
        index, last = self._rank.index, self._rank.size - 1
        if self._collective.operation == "all_reduce":
            expected = self._message(0)
            for other in range(1, self._rank.size):
                expected = expected.maximum(self._message(other))
        elif self._collective.operation == "point_to_point":
            expected = self._message(0 if index == last else index)
        else:
            expected = self._message(1)
        return int((self._buffer.cpu() != expected).sum())

    def _message(self, sender: int) -> Any:
        import torch

        seeded = torch.Generator().manual_seed((self._seed + sender) % 2**63)
        size = (self._collective.message_bytes // ELEMENT_BYTES,)
        return torch.randint(-(2**31), 2**31 - 1, size, generator=seeded, dtype=torch.int32)
