"""The recorder: a process that samples every meter until its standard input closes.

Each source has its own thread and file, so a slow one delays no other. Besides keeping its pace, it takes a
sample whenever a phase marker rings, which pins the counters at the phase edges.
"""

from __future__ import annotations

import json
import os
import select
import signal
import sys
import threading
import time
from dataclasses import asdict
from pathlib import Path

from wattathlon.errors import WattathlonError
from wattathlon.files import write_json
from wattathlon.record.format import METERS, SAMPLES_FOLDER, Appender
from wattathlon.record.markers import now_ns
from wattathlon.record.meter import Channel, Wanted
from wattathlon.record.meters import discover, messages_of, meters_of

SYNC_PERIOD_S = 5.0
EDGE_BURST = 20
EDGE_RATE_HZ = 100.0
MAX_LINGER_S = 2.5
HUNG_READ_S = 5.0


class Sampler(threading.Thread):
    """Samples one source."""

    def __init__(self, path: Path, channels: dict[int, Channel]) -> None:
        super().__init__(daemon=True)
        self.file = Appender(path)
        self.wake = threading.Event()
        self.sampled = threading.Event()
        self.stopping = False
        self.failure: str | None = None
        self._channels = channels
        self._period_ns = round(1e9 * (next(iter(channels.values())).meter.period_s or 1))
        self._reported: set[tuple[int, type]] = set()

    def run(self) -> None:
        due_ns = now_ns()
        try:
            while True:
                last = self.stopping
                self.file.write("".join(self._read(*numbered) for numbered in self._channels.items()))
                self.sampled.set()
                if last:
                    return
                after_ns = now_ns()
                if after_ns >= due_ns:
                    # Whole periods, so that a late sample causes neither drift nor a burst.
                    due_ns += ((after_ns - due_ns) // self._period_ns + 1) * self._period_ns
                self.wake.wait((due_ns - after_ns) / 1e9)
                self.wake.clear()
        except WattathlonError as error:
            self.failure = str(error)
            self.sampled.set()

    def _read(self, number: int, channel: Channel) -> str:
        before_ns = now_ns()
        try:
            reading = channel.read()
        except Exception as error:  # Whatever a vendor's binding raises, the other meters go on.
            line = f"{number},{before_ns},\n"
            if (number, type(error)) not in self._reported:
                self._reported.add((number, type(error)))
                line += f"# {channel.meter.name} gave no value: {' '.join(str(error).split())}\n"
            return line
        return f"{number},{(before_ns + now_ns()) // 2},{reading}\n"


def record(folder: Path, bell: int, wanted: Wanted) -> None:
    found = discover(wanted)
    meters = meters_of(found)
    write_json(
        folder / METERS,
        {
            "meters": [asdict(meter) for meter in meters],
            "messages": messages_of(found),
            "environment": {key: value for source in found.values() for key, value in source.environment.items()},
        },
    )
    numbers = {meter.name: number for number, meter in enumerate(meters)}
    samplers = [
        Sampler(folder / SAMPLES_FOLDER / f"{name}.csv", {numbers[c.meter.name]: c for c in source.channels})
        for name, source in found.items()
        if source.channels
    ]
    for sampler in samplers:
        sampler.start()
    for sampler in samplers:
        sampler.sampled.wait(HUNG_READ_S)
    _check(samplers)
    threading.Thread(target=_sync_forever, args=(samplers,), daemon=True).start()
    print("ready", flush=True)
    _answer_bell(bell, samplers)
    # A counter's last step must fall after the last phase, or that phase has no end.
    refreshes_s = [meter.refresh_s or 0.4 for meter in meters if meter.quantity == "energy"]
    time.sleep(min(MAX_LINGER_S, 2.5 * max(refreshes_s, default=0)))
    for sampler in samplers:
        sampler.stopping = True
        sampler.wake.set()
    for sampler in samplers:
        sampler.join(HUNG_READ_S)
        sampler.file.sync()
    _check(samplers)


def _answer_bell(bell: int, samplers: list[Sampler]) -> None:
    """Wake the samplers at each ring, up to a rate that many short phases cannot turn into a load."""
    allowance, counted_ns = float(EDGE_BURST), now_ns()
    while True:
        ready, _, _ = select.select([bell, sys.stdin], [], [], 0.5)
        _check(samplers)
        if not ready:
            continue
        if bell in ready:
            os.read(bell, 65536)
        for sampler in samplers:
            sampler.wake.set()
        if sys.stdin in ready:
            return
        previous_ns, counted_ns = counted_ns, now_ns()
        allowance = min(EDGE_BURST, allowance + (counted_ns - previous_ns) / 1e9 * EDGE_RATE_HZ) - 1
        if allowance < 1:
            time.sleep((1 - allowance) / EDGE_RATE_HZ)


def _sync_forever(samplers: list[Sampler]) -> None:
    """Bound what a power cut loses, in a thread of its own since a sync can take long."""
    while True:
        time.sleep(SYNC_PERIOD_S)
        for sampler in samplers:
            try:
                sampler.file.sync()
            except OSError as error:
                sampler.failure = f"samples could not be saved: {error.strerror}"


def _check(samplers: list[Sampler]) -> None:
    for sampler in samplers:
        if sampler.failure:
            raise WattathlonError(sampler.failure)


def main() -> None:
    # A scheduler signals every process of a job, and the workload's last seconds should be recorded too.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
    folder, bell, wanted = sys.argv[1:]
    try:
        record(Path(folder), os.open(bell, os.O_RDWR), Wanted(**json.loads(wanted)))
    except (WattathlonError, OSError) as error:
        print(error, flush=True)
        sys.exit(1)
