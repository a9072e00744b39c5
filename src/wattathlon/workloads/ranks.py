"""Several processes of this host in one `torch.distributed` group, led by the worker as rank 0.

ranks = Ranks(2, bench.device)
ranks.build(Part, settings)                      # each rank makes Part(rank, settings)
ranks.call("prepare", 8)                         # each calls part.prepare(8)
ranks.repeat(bench, "decode", "step", tokens=8)  # a looped phase of part.step()
ranks.close()
"""

from __future__ import annotations

import os
import pickle
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Callable

from wattathlon.record.command import describe_exit
from wattathlon.record.live import module_command
from wattathlon.record.markers import BELL_VARIABLE, RECORDING_VARIABLE
from wattathlon.workloads.base import Bench, RunFailed
from wattathlon.workloads.device import Device, is_out_of_memory, is_unsupported, kills_for_memory
from wattathlon.workloads.rank import BACKENDS, Member, Rank

LAST_WORDS_S = 1.0


def devices_for(size: int, first: Device) -> list[Device]:
    """Give each rank a device, from the platform's own upwards. On a CPU they share it."""
    import torch

    if size == 1 or first.kind == "cpu":
        return [first] * size
    if first.kind not in BACKENDS:
        raise NotImplementedError(
            f"{size} ranks need a device each, and this workload cannot join {first.kind} devices"
        )
    start = first.backend.index
    free = getattr(torch, first.kind).device_count() - start
    if size > free:
        raise NotImplementedError(f"{size} ranks need a device each, and there are {free} from {first.name} on")
    return [Device(f"{first.kind}:{start + rank}") for rank in range(size)]


def meeting_folder() -> str:
    """Make a folder for ranks to meet in. The worker ends by SIGKILL, so it goes where the recording clears up."""
    bell = os.environ.get(BELL_VARIABLE)
    return tempfile.mkdtemp(prefix="ranks-", dir=os.path.dirname(bell) if bell else None)


class Ranks:
    """Arguments and results cross by pickle. An error on any rank ends them all. One rank starts no group."""

    def __init__(self, size: int, device: Device) -> None:
        import torch

        devices = devices_for(size, device)
        if size > 1 and not (torch.distributed.is_available() and _has_backend(BACKENDS[device.kind])):
            raise NotImplementedError(f"this build of PyTorch lacks the {BACKENDS[device.kind]} back end")
        self.size = size
        self._own = Member(Rank(0, size, device))
        self._threads = torch.get_num_threads()
        self._others: list[subprocess.Popen[bytes]] = []
        self._answers: queue.SimpleQueue[tuple[int, Any]] = queue.SimpleQueue()
        self._failure: Exception | None = None
        self._failed = threading.Event()
        self._closed = False
        self._folder: str | None = None
        if size > 1:
            try:
                self._start(devices)
            except BaseException:
                self.close()
                raise

    def build(self, make: Callable[..., Any], *arguments: Any) -> Any:
        """Have each rank keep `make(its Rank, *arguments)` in place of what it kept. Return rank 0's."""
        self._all("build", make, arguments)
        return self._own.built

    def call(self, method: str, *arguments: Any, times: int = 1) -> Any:
        """Call a method of what each rank built, and wait for every device. Return rank 0's last result."""
        return self._all("call", method, arguments, times, False)[0]

    def gather(self, method: str, *arguments: Any) -> list[Any]:
        """As `call`, but return every rank's result."""
        return self._all("call", method, arguments, 1, True)

    def warm_up(self, bench: Bench, method: str, *arguments: Any) -> None:
        device = QueuedDevice(bench.device.name, lambda times: self.call(method, *arguments, times=times))
        replace(bench, device=device).warm_up(device.step)

    def repeat(self, bench: Bench, name: str, method: str, *arguments: Any, **work: Any) -> None:
        """As `Bench.repeat`, with a method that all ranks call equally often. `work` is that of one step of all."""
        device = QueuedDevice(bench.device.name, lambda times: self.call(method, *arguments, times=times))
        replace(bench, device=device).repeat(name, device.step, **work)

    def close(self) -> None:
        import torch

        if self._closed:
            return
        self._closed = True
        for process in self._others:
            process.kill()
            with suppress(BrokenPipeError), process:
                pass
        self._own.leave()
        torch.set_num_threads(self._threads)
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _start(self, devices: list[Device]) -> None:
        self._folder = meeting_folder()
        environment = {name: value for name, value in os.environ.items() if name != RECORDING_VARIABLE}
        for index, device in enumerate(devices[1:], start=1):
            command = module_command("wattathlon.workloads.rank", str(index), str(self.size), device.name, *sys.path)
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
            self._others.append(process)
            threading.Thread(target=self._listen, args=(index, process), daemon=True).start()
        # Two steps, since joining would wait for a rank that could not even prepare.
        self._all("prepare", max(1, self._threads // self.size))
        self._all("join", os.path.join(self._folder, "rendezvous"))

    def _all(self, do: str, *arguments: Any) -> list[Any]:
        if self._closed:
            raise RunFailed("the ranks have ended")
        request = pickle.dumps((do, arguments))
        try:
            for process in self._others:
                assert process.stdin is not None
                process.stdin.write(request)
                process.stdin.flush()
            results = {0: getattr(self._own, do)(*arguments)}
            while len(results) < self.size and self._failure is None:
                results.update([self._answers.get()])
            if self._failure is not None:
                raise self._failure
        except Exception as error:
            # When another rank fails, all that this one sees is a broken connection.
            is_own = (
                not self._others or isinstance(error, RunFailed) or is_out_of_memory(error) or is_unsupported(error)
            )
            cause = None if is_own or not self._failed.wait(2 * LAST_WORDS_S) else self._failure
            self.close()
            if cause is None:
                raise
            raise cause from None
        return [results[index] for index in range(self.size)]

    def _listen(self, index: int, process: subprocess.Popen[bytes]) -> None:
        assert process.stdout is not None
        kills_before = kills_for_memory()
        try:
            failure, result = pickle.load(process.stdout)
            while failure is None:
                self._answers.put((index, result))
                failure, result = pickle.load(process.stdout)
            if self.size > 2 and isinstance(failure, RunFailed):
                # This may be only the broken connection to a third rank, whose death is then the cause.
                self._failed.wait(LAST_WORDS_S)
        except Exception:
            process.kill()
            failure = RunFailed(f"rank {index} {describe_exit(process.wait())}")
            if process.returncode == -signal.SIGKILL and kills_for_memory() > kills_before:
                failure = MemoryError(f"the kernel ended rank {index} for lack of memory")
        if self._closed or self._failure is not None:
            return
        self._failure = failure
        self._failed.set()
        self._answers.put((index, None))
        # Rank 0 may be waiting for any of the others, and only a closed connection wakes it.
        for other in self._others:
            other.kill()
        self._own.abort()


@dataclass(frozen=True)
class QueuedDevice(Device):
    """Counts steps, and runs them when it is synchronised: one message starts a whole chunk, and none is per step."""

    run: Callable[[int], object]
    waiting: list[int] = field(default_factory=lambda: [0])

    def step(self) -> None:
        self.waiting[0] += 1

    def synchronise(self) -> None:
        times, self.waiting[0] = self.waiting[0], 0
        if times:
            self.run(times)


def _has_backend(name: str) -> bool:
    import torch

    return bool(getattr(torch.distributed, f"is_{name}_available", lambda: False)())
