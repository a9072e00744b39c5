"""The time of each decode step, and whether the host keeps the device fed."""

from __future__ import annotations

import time
from collections import deque
from statistics import median
from typing import Any

import torch

from wattathlon.workloads.device import Device
from wattathlon.workloads.llm_request import Request

MOST_STEPS = 20_000
PROBED_STEPS = 16
LEAST_WAIT_SHARE = 0.1
MOST_LOOP_SHARE = 0.05


class Stamps:
    """Notes when each step ends without waiting for it: by an event in a GPU's queue, or by the clock on a CPU."""

    def __init__(self, device: Device) -> None:
        self._kind = device.kind
        self._steps: deque[tuple[Any, Any]] = deque(maxlen=MOST_STEPS)
        self._last: Any = None

    def restart(self) -> None:
        self._last = None

    def stamp(self) -> None:
        if self._kind == "cpu":
            now = time.perf_counter()
        elif self._kind in ("cuda", "xpu"):
            now = getattr(torch, self._kind).Event(enable_timing=True)
            now.record()
        else:
            return
        if self._last is not None:
            self._steps.append((self._last, now))
        self._last = now

    def steps_s(self) -> list[float]:
        """The device must have been synchronised."""
        return [end - start if self._kind == "cpu" else start.elapsed_time(end) / 1e3 for start, end in self._steps]


class Probe:
    """A few decode steps with the device synchronised after each, outside the metered phases.

    A host that is ahead of its device has to wait for it then. One that does not wait was what the device waited for.
    A CPU is its own host, so there only our loop's time outside the model can hold it back.
    """

    def __init__(self, request: Request, device: Device) -> None:
        self._is_host = device.kind == "cpu"
        marks: list[tuple[float, float]] = []
        decoder, in_model_s = request.decoder, []

        def timed(inputs: Any, cache: Any) -> Any:
            start = time.perf_counter()
            output = decoder(inputs, cache)
            in_model_s.append(time.perf_counter() - start)
            return output

        def between() -> None:
            queued = time.perf_counter()
            device.synchronise()
            marks.append((queued, time.perf_counter()))

        request.decoder = timed
        request.decode(between, PROBED_STEPS)
        request.decoder = decoder
        self.steps_s = [done - before for (_, before), (_, done) in zip(marks, marks[1:])]
        waits = [(done - queued) / step for (queued, done), step in zip(marks[1:], self.steps_s)]
        loops = [1 - wait - model / step for wait, model, step in zip(waits, in_model_s, self.steps_s)]
        self._wait_share, self._loop_share = median(waits), median(loops)

    def findings(self, is_pipeline: bool) -> dict[str, Any]:
        if not self._is_host:
            return {"host_bound": self._wait_share < LEAST_WAIT_SHARE, "device_wait_share": self._wait_share}
        # Between its passes a stage waits for the others, which is no time of the loop's.
        if is_pipeline:
            return {"host_bound": False}
        return {"host_bound": self._loop_share > MOST_LOOP_SHARE, "loop_share": self._loop_share}
