"""The first node of a launch: it runs the sweep, and has the other nodes record and work in step."""

from __future__ import annotations

import json
import os
import socket
import time
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, Sequence

from wattathlon.host.allocation import Allocation
from wattathlon.host.arranging import arrange
from wattathlon.host.checking import check_meters, find_meters
from wattathlon.host.clocks import measure_offset
from wattathlon.host.crew import Peer
from wattathlon.host.devices import count_of, probe
from wattathlon.host.lock import host_lock
from wattathlon.host.metering import phase_length_s, steadiness_of, wanted_on
from wattathlon.host.order import Order, alike
from wattathlon.record.format import COMPLETE, WORKFLOW, Run, new_recording_id
from wattathlon.record.live import LiveRecording, live_recording
from wattathlon.record.meter import Meter
from wattathlon.workloads import WORKLOADS, workload_of
from wattathlon.workloads.base import Nodes
from wattathlon.workloads.sweep import Surroundings, Sweep, run_sweep

TIME_MARGIN = 1.2
CLOSING_S = 10.0
SIGNAL_DELAY_S = 0.5


class Leader(Surroundings):
    def __init__(
        self,
        order: Order,
        peers: Sequence[Peer] = (),
        allocation: Allocation | None = None,
        workflow_clock: Callable[[], Mapping[str, int]] | None = None,
    ) -> None:
        self.others = list(peers[: order.nodes - 1])
        self.most_nodes = order.most_nodes
        self._order, self._peers, self._allocation, self._workflow_clock = order, peers, allocation, workflow_clock
        self._is_exclusive = allocation.exclusive if allocation else True
        self.live: LiveRecording | None = None
        self._longest_s = 0.0
        self._last_end_s = time.time()

    def check(self) -> list[str]:
        meters, messages = find_meters(self._order, 0)
        for peer in self._peers:
            own, said = peer.link.call("check")
            meters += [Meter(**meter) for meter in own]
            messages += [f"{peer.host}: {text}" for text in said]
        return check_meters(self._order, [one.on_its_host() for one in meters] if self._peers else meters, messages)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the hosts in the order of their names, so that two studies never wait for each other."""
        with ExitStack() as stack:
            locks: dict[str, Callable[[], object]] = {one.host: partial(one.link.call, "lock") for one in self._peers}
            locks[os.uname().nodename] = lambda: stack.enter_context(host_lock(measuring=True))
            for host in sorted(locks):
                locks[host]()
            yield

    def measure(
        self, raw: Path, on_end: Callable[[Run, str, str], None], models: dict[str, dict[str, str]], cache: Path
    ) -> None:
        """Measure the order's runs into a new recording, or several if their devices differ."""
        self._last_end_s = time.time()
        for runs in self.by_meters():
            if self.has_time():
                self._record(runs, raw, on_end, models, cache)

    def by_meters(self) -> list[list[Run]]:
        metered = lru_cache(None)(lambda devices: json.dumps(asdict(wanted_on(self._order, 0, devices))))
        return alike(self._order.runs, lambda run: metered(workload_of(run).devices()))

    def nodes(self) -> Nodes:
        if not self.others:
            return Nodes()
        address = self._peers[0].reached
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as free:
            free.bind((address, 0))
            return Nodes(0, self._order.nodes, address, free.getsockname()[1])

    def has_time(self) -> bool:
        """A run that the time limit would cut is left for the next job. The first is always tried."""
        ends_s = self._allocation and self._allocation.ends_s
        return not (ends_s and self._longest_s) or time.time() + TIME_MARGIN * self._longest_s + CLOSING_S < ends_s

    def close_run(self, run: Run, answer: dict[str, Any]) -> None:
        if self._allocation and answer["status"] != COMPLETE:
            time.sleep(SIGNAL_DELAY_S)  # When Slurm ends a job, the workload may hear of it first.
        self._measure_clocks(tries=3)
        self._longest_s, self._last_end_s = max(self._longest_s, time.time() - self._last_end_s), time.time()
        answer["results"] = {**answer.get("results", {}), **self._devices(run)}

    def _devices(self, run: Run) -> dict[str, int]:
        """A command uses what it likes, so only what it was given is known."""
        order, granted = self._order, self._allocation and self._allocation.gpus
        is_on_device = order.device not in (None, "cpu") and "torch" in WORKLOADS[run.workload].packages
        seen = count_of(str(order.device)) if is_on_device else None
        counts = {
            "devices_used": workload_of(run).devices() * order.nodes if is_on_device else None,
            "devices_allocated": granted or (seen and seen * order.nodes),
        }
        return {name: count for name, count in counts.items() if count}

    def _record(
        self, runs: list[Run], raw: Path, on_end: Callable[[Run, str, str], None], models: dict[str, Any], cache: Path
    ) -> None:
        order, devices = self._order, workload_of(runs[0]).devices()
        recording_id = new_recording_id(order.platform, order.benchmark)
        wanted = replace(wanted_on(order, 0, devices), exclusive=self._is_exclusive)
        header = {**order.header, **({"allocation": asdict(self._allocation)} if self._allocation else {})}
        device = probe(order.device or "cpu")[0]
        # The others begin before this recording and end after it, so that they cover all of it.
        begin = {"recording_id": recording_id, "devices": devices, "exclusive": self._is_exclusive}
        theirs = self._call_all("begin", **begin)
        with live_recording(raw / recording_id, recording_id, order.platform, wanted, **header) as self.live:
            for peer, meters in zip(self._peers, theirs):
                role = "work" if peer.node < order.nodes else "support"
                self.live.events.event("host", node=peer.node, host=peer.host, role=role, meters=meters)
            if not self._is_exclusive:
                self.live.events.event("environment", environment={"nodes": "shared"})
            self._measure_clocks(with_workflow=True)
            own = arrange(self.live.meters, order.entries)
            everyone = own + [one for meters in theirs for one in arrange([Meter(**m) for m in meters], order.entries)]
            lengths_s = (order.measure["warmup_s"], phase_length_s(order.measure, everyone))
            sweep = Sweep(
                runs, device, order.threads, *lengths_s, "phases" in header, steadiness_of(order.measure, own)
            )
            sweep = replace(sweep, models=models, cache=str(cache), run_limit_s=order.measure.get("run_limit_s"))
            run_sweep(sweep, self.live, on_end, self)
            self._measure_clocks(with_workflow=True)
        self._call_all("end")

    def _call_all(self, method: str, **arguments: Any) -> list[Any]:
        for peer in self._peers:
            peer.link.send(method=method, arguments=arguments)
        return [peer.link.result() for peer in self._peers]

    def _measure_clocks(self, tries: int = 8, with_workflow: bool = False) -> None:
        """This also raises if a node or its recorder is gone, so that no run counts without its joules."""
        clocks: dict[Any, Any] = {peer.node: partial(peer.link.call, "clock") for peer in self._peers}
        clocks.update({WORKFLOW: self._workflow_clock} if with_workflow and self._workflow_clock else {})
        offsets = [{"node": node, **measure_offset(ask, tries)} for node, ask in clocks.items()]
        if offsets and self.live:
            self.live.events.event("clock", offsets=offsets)
