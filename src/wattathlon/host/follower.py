"""A node other than the first: one recorder and, unless it only supports, one worker, both as the first asks."""

from __future__ import annotations

import os
import socket
import threading
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from wattathlon.errors import InputError, WattathlonError
from wattathlon.host.checking import check_workload, find_meters
from wattathlon.host.devices import probe
from wattathlon.host.link import Link, Lost
from wattathlon.host.lock import host_lock
from wattathlon.host.metering import wanted_on
from wattathlon.host.models import locate
from wattathlon.host.order import Order
from wattathlon.record.format import HOSTS_FOLDER
from wattathlon.record.live import LiveRecording, live_recording
from wattathlon.record.markers import read_clocks
from wattathlon.workloads import workload_of
from wattathlon.workloads.supervised import SupervisedWorker

CONNECTING_S = 20.0


class Follower:
    """Its public methods are what the first node may call."""

    def __init__(self, order: Order, node: int, folder: Path, stack: ExitStack) -> None:
        self._order, self._node, self._folder = order, node, folder
        self._locks = stack.enter_context(ExitStack())
        self._recording = stack.enter_context(ExitStack())
        self._live: LiveRecording | None = None
        self._worker: SupervisedWorker | None = None
        self._models: dict[str, dict[str, str]] = {}

    def lock(self) -> None:
        self._locks.enter_context(host_lock(measuring=True))

    def check(self) -> list[Any]:
        if self._node < self._order.nodes and workload_of(self._order.runs[0]).is_on_each_node():
            check_workload(self._order, Path())
            self._models = locate(self._order)
        meters, messages = find_meters(self._order, self._node)
        return [list(map(asdict, meters)), messages]

    def begin(self, recording_id: str, devices: int, exclusive: bool) -> list[dict[str, Any]]:
        folder = self._folder / HOSTS_FOLDER / str(self._node) / recording_id
        wanted = replace(wanted_on(self._order, self._node, devices), exclusive=exclusive)
        recording = live_recording(folder, f"{recording_id}.{self._node}", self._order.platform, wanted)
        self._live = self._recording.enter_context(recording)
        worker = SupervisedWorker(self._live, self._order.measure.get("run_limit_s"))
        self._worker = self._recording.enter_context(closing(worker))
        return list(map(asdict, self._live.meters))

    def clock(self) -> dict[str, int]:
        if self._live and self._live.recorder.poll() is not None:
            raise WattathlonError("the recorder stopped early")
        return read_clocks()

    def ask(self, do: str, **arguments: Any) -> dict[str, Any]:
        assert self._worker is not None
        if do == "start":
            steadiness = {**arguments["steadiness"], "watched": []}
            arguments.update(device=probe(self._order.device or "cpu")[0], models=self._models, steadiness=steadiness)
        return self._worker.ask(do, **arguments)

    def stop(self) -> None:
        if self._worker:
            self._worker.stop()

    def end(self) -> None:
        self._live = self._worker = None
        self._recording.close()


def follow(order: Order, node: int, folder: Path, addresses: list[str], port: int) -> None:
    """Serve the first node until it hangs up."""
    with ExitStack() as stack:
        link = stack.enter_context(closing(_connect(addresses, port)))
        follower = Follower(order, node, folder, stack)
        link.send(token=order.token, node=node, host=os.uname().nodename, address=link.connection.getpeername()[0])
        with suppress(Lost):
            while True:
                request = link.receive()
                if request["method"] == "stop":
                    follower.stop()
                elif request["method"] == "ask":
                    # It may take hours, and `stop` must be heard meanwhile.
                    threading.Thread(target=_answer, args=(link, follower, request), daemon=True).start()
                else:
                    _answer(link, follower, request)


def _answer(link: Link, follower: Follower, request: dict[str, Any]) -> None:
    try:
        answer = {"result": getattr(follower, request["method"])(**request["arguments"])}
    except Exception as error:  # The first node waits for an answer, whatever went wrong.
        answer = {"error": str(error) or repr(error), "bad_input": isinstance(error, InputError)}
    with suppress(Lost):
        link.send(**answer)


def _connect(addresses: list[str], port: int) -> Link:
    causes = []
    for address in addresses:
        try:
            connection = socket.create_connection((address, port), CONNECTING_S)
        except OSError as error:
            causes.append(f"{address}: {error}")
            continue
        connection.settimeout(None)
        return Link(connection, "the first node")
    remedy = "Give `lead_address`, and let the nodes reach each other's ports."
    raise WattathlonError(f"cannot reach the first node at port {port} ({'; '.join(causes)}). {remedy}")
