"""The process that does the work. It takes one JSON request a line and answers each with one."""

from __future__ import annotations

import importlib
import json
import os
import queue
import signal
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, Hashable

from wattathlon.record.format import COMPLETE, FAILED, OUT_OF_MEMORY, UNSUPPORTED, Run
from wattathlon.record.markers import RECORDING_VARIABLE, phase
from wattathlon.record.steadiness import Steadiness, Watched
from wattathlon.workloads import WORKLOADS, workload_of
from wattathlon.workloads.base import Bench, Nodes, Refused, RunFailed, Workload
from wattathlon.workloads.command import Killed
from wattathlon.workloads.device import Device, is_out_of_memory, is_unsupported


class Worker:
    def __init__(self) -> None:
        self._device = Device("cpu")
        self._settings: dict[str, Any] = {}
        self._shared: Hashable | None = None
        self._loaded: Any = None

    def start(
        self, workload: str, device: str, threads: int | None, steadiness: dict[str, Any], **settings: Any
    ) -> Any:
        watched = [Watched(**one) for one in steadiness.pop("watched")]
        recording = Path(os.environ[RECORDING_VARIABLE])
        self._settings = {**settings, "recording": recording, "steadiness": Steadiness(**steadiness, watched=watched)}
        packages = WORKLOADS[workload].packages
        if not packages:
            return {}
        with phase("load"):
            versions = {name: str(importlib.import_module(name).__version__) for name in packages}
            self._device = Device(device)
            return {**versions, **self._device.prepare(threads)}

    def load(self, run: dict[str, Any], nodes: dict[str, Any] | None = None) -> Any:
        workload, bench = self._unpack(run, nodes)
        changed = workload.shared() != self._shared
        if changed:
            if hasattr(self._loaded, "close"):
                self._loaded.close()
            self._shared = self._loaded = None
        self._device.release()
        if changed:
            with phase("load", sync=self._device.synchronise):
                self._loaded = workload.load(bench)
            self._shared = workload.shared()
        return {}

    def run(self, run: dict[str, Any], nodes: dict[str, Any] | None = None) -> Any:
        workload, bench = self._unpack(run, nodes)
        return {**workload.run(self._loaded, bench), **bench.results}

    def _unpack(self, run: dict[str, Any], nodes: dict[str, Any] | None) -> tuple[Workload, Bench]:
        return workload_of(Run(**run)), Bench(self._device, run["seed"], **self._settings, nodes=Nodes(**nodes or {}))


def _answer(worker: Worker, request: dict[str, Any]) -> dict[str, Any]:
    try:
        return {"status": COMPLETE, "reason": "", "results": getattr(worker, request.pop("do"))(**request)}
    except Killed as error:
        return {"status": FAILED, "reason": str(error), "signal": -error.status}
    except Refused as error:
        return {"status": error.status, "reason": str(error), "intact": True}
    except RunFailed as error:
        return {"status": FAILED, "reason": str(error)}
    except Exception as error:
        traceback.print_exc()
        status = OUT_OF_MEMORY if is_out_of_memory(error) else UNSUPPORTED if is_unsupported(error) else FAILED
        first_line = str(error).strip().partition("\n")[0]
        return {"status": status, "reason": f"{type(error).__name__}: {first_line}"[:500]}


def _listen(requests: queue.SimpleQueue[str]) -> None:
    for line in sys.stdin:
        requests.put(line)
    # The supervisor is done or dead. This process leads a group, which holds all that it started.
    os.killpg(os.getpid(), signal.SIGKILL)


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    # When memory runs out, Linux should end the workload and spare the recorder.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    requests: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    worker = Worker()
    while True:
        answer = _answer(worker, json.loads(requests.get()))
        sys.stdout.flush()
        print(json.dumps(answer), file=answers)
