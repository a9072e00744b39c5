"""Doing nothing, for the power that a platform draws at rest."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any

from wattathlon.record.markers import phase
from wattathlon.workloads.base import Bench, Workload, added


@dataclass(frozen=True)
class Idle(Workload):
    duration_s: float = field(default=10.0, metadata={"gt": 0})
    nodes: int = added(0, ge=0)
    """0 for all that the platform has."""

    def node_count(self, most: int) -> int:
        return self.nodes or most

    def is_on_each_node(self) -> bool:
        return False

    def run(self, loaded: None, bench: Bench) -> dict[str, Any]:
        bench.settle()
        with phase("idle"):
            time.sleep(self.duration_s)
        return {}
