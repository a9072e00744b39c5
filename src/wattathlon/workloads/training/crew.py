"""Rank 0 decides and the other ranks follow its orders, so that all make the same number of steps."""

from __future__ import annotations

import json
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Callable

from wattathlon.workloads.base import Bench
from wattathlon.workloads.ranks import QueuedDevice

if TYPE_CHECKING:
    from wattathlon.workloads.training.replica import Replica

LAST_ORDER = "close"


class Crew:
    """Orders pass through torchrun's store, and so keep off the devices and their links. One process needs none."""

    def __init__(self, store: Any = None, rank: int = 0, size: int = 1) -> None:
        self._store, self._rank, self._size = store, rank, size
        self._orders = 0

    def call(self, replica: Replica, method: str, *arguments: Any) -> Any:
        """Have every rank call a method of its replica. Return this rank's result, once its device is done."""
        return self._lead(replica, method, arguments, False)

    def gather(self, replica: Replica, method: str) -> list[Any]:
        """As `call`, but wait for every rank, and return all their results."""
        own = self._lead(replica, method, (), True)
        return [own, *(json.loads(self._store.get(f"answer/{self._orders}/{rank}")) for rank in range(1, self._size))]

    def looping(self, replica: Replica, method: str, bench: Bench) -> tuple[Bench, Callable[[], object]]:
        """Return a bench and a step for it to loop, such that one order starts a whole chunk of steps."""
        if self._size == 1:
            return bench, getattr(replica, method)
        device = QueuedDevice(bench.device.name, partial(self.call, replica, method))
        return replace(bench, device=device), device.step

    def follow(self, replica: Replica) -> None:
        method = None
        while method != LAST_ORDER:
            self._orders += 1
            method, arguments, answered = json.loads(self._store.get(f"order/{self._orders}"))
            result = getattr(replica, method)(*arguments)
            replica.synchronise()
            if answered:
                self._store.set(f"answer/{self._orders}/{self._rank}", json.dumps(result))

    def _lead(self, replica: Replica, method: str, arguments: tuple[Any, ...], answered: bool) -> Any:
        self._orders += 1
        if self._size > 1:
            self._store.set(f"order/{self._orders}", json.dumps([method, arguments, answered]))
        result = getattr(replica, method)(*arguments)
        replica.synchronise()
        return result
