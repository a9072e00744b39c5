"""A load that goes on and off at known times, from which a meter's refresh, lag and window are found."""

from __future__ import annotations

import math
import random
import time
from dataclasses import dataclass, field
from typing import Any, Callable, ClassVar

from wattathlon.record.markers import now_ns, phase
from wattathlon.workloads.base import Bench, Workload

HIGH, LOW = "high", "low"
WIDTHS = (128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096)
PRODUCTS_IN_SHORTEST = 10


@dataclass(frozen=True)
class SquareWave(Workload):
    packages: ClassVar[tuple[str, ...]] = ("torch",)

    duration_s: float = field(default=60.0, metadata={"gt": 0})
    shortest_s: float = field(default=0.02, metadata={"ge": 0.001})
    longest_s: float = field(default=2.0, metadata={"gt": 0})

    def problem(self) -> str | None:
        if self.shortest_s > self.longest_s:
            return f"shortest_s {self.shortest_s:g} is above longest_s {self.longest_s:g}. Change one of them."
        if self.duration_s < 4 * self.longest_s:
            return f"duration_s {self.duration_s:g} is under four times longest_s {self.longest_s:g}. Raise it."
        return None

    def lengths_s(self, seed: int) -> list[float]:
        """Return how long each phase lasts, `high` first. Every octave is as likely, so no sensor can lock on."""
        seeded = random.Random(seed)
        lengths_s: list[float] = []
        total_s = 0.0
        while total_s < self.duration_s or len(lengths_s) % 2:
            lengths_s.append(self.shortest_s * math.pow(self.longest_s / self.shortest_s, seeded.random()))
            total_s += lengths_s[-1]
        return lengths_s

    def run(self, loaded: None, bench: Bench) -> dict[str, Any]:
        width, product = self._sized_product(bench)
        bench.warm_up(product)
        lengths_s = self.lengths_s(bench.seed)
        for high_s, low_s in zip(lengths_s[::2], lengths_s[1::2]):
            with phase(HIGH):
                end_ns = now_ns() + 1e9 * high_s
                while now_ns() < end_ns:
                    product()
            with phase(LOW):
                time.sleep(low_s)
        return {"edges": len(lengths_s), "width": width}

    def _sized_product(self, bench: Bench) -> tuple[int, Callable[[], None]]:
        """Take the largest product that is still brief beside the shortest phase, since none can be cut short."""
        chosen = WIDTHS[0], _product(WIDTHS[0], bench)
        for width in WIDTHS[1:]:
            product = _product(width, bench)
            if min(_seconds(product) for _ in range(5)) > self.shortest_s / PRODUCTS_IN_SHORTEST:
                break
            chosen = width, product
        return chosen


def _product(width: int, bench: Bench) -> Callable[[], None]:
    import torch

    device = bench.device.take("square_wave", may_be_lazy=True)
    matrix = torch.randn((width, width), generator=torch.Generator().manual_seed(bench.seed)).to(device)
    result = torch.empty_like(matrix)

    def product() -> None:
        torch.mm(matrix, matrix, out=result)
        # Work left in the device's queue would run on into `low`.
        bench.device.synchronise()

    return product


def _seconds(step: Callable[[], None]) -> float:
    start_ns = now_ns()
    step()
    return (now_ns() - start_ns) / 1e9
