"""Where a run trains: in the worker itself, or in ranks under torchrun."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch

from wattathlon.workloads.backends.base import unsupported
from wattathlon.workloads.base import Bench, Nodes
from wattathlon.workloads.device import Device
from wattathlon.workloads.training import replica
from wattathlon.workloads.training.crew import Crew
from wattathlon.workloads.training.session import Session
from wattathlon.workloads.training.torchrun import Torchrun

if TYPE_CHECKING:
    from wattathlon.workloads.training import Training


def load(training: Training, bench: Bench) -> replica.Loaded | Torchrun:
    processes = bench.device.backend.processes(training.batching())
    obstacle = _obstacle(training, bench, processes)
    if obstacle:
        raise unsupported(obstacle)
    bench.device.backend.check(training.batching(), training.precision)
    if processes == 1:
        return replica.load(training, bench.seed)
    local = processes // training.nodes
    ranks = Torchrun(local, bench.nodes if training.nodes > 1 else Nodes())
    ranks.ask("join", bench.device.name, max(1, torch.get_num_threads() // local))
    ranks.ask("load", training, bench.seed)
    return ranks


def run(training: Training, loaded: replica.Loaded | Torchrun, bench: Bench) -> dict[str, Any]:
    if isinstance(loaded, Torchrun):
        bench.device.backend.check(training.batching(), training.precision)
        return loaded.ask("run", training, replace(bench, device=Device(bench.device.name))) or {}
    with closing(replica.Replica(training, loaded, bench.device, bench.seed)) as own:
        return Session(own, Crew(), bench).run()


def _obstacle(training: Training, bench: Bench, processes: int) -> str | None:
    device = bench.device
    if training.nodes > bench.nodes.count:
        return f"it needs {training.nodes} nodes, and the platform has {bench.nodes.count}"
    if training.nodes > processes:
        return f"{device.kind} replicas share one process, so they cannot spread over nodes"
    if device.kind == "cpu" or training.devices() == 1:
        return None
    free = device.backend.count() - device.backend.index
    if training.devices() > free:
        return f"it needs {training.devices()} devices in a node, and there are {free} from {device.name} on"
    return None
