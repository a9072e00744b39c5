"""The recorder: a process that samples every meter until its standard input closes.

Each source has its own thread and file, so a slow one delays no other. Besides keeping its pace, it takes a
sample whenever a phase marker rings, which pins the counters at the phase edges.
"""

from __future__ import annotations

import itertools
import json
import os
import select
import signal
import sys
import threading
import time
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Callable, Iterator

from wattathlon.errors import WattathlonError
from wattathlon.files import slug, write_json
from wattathlon.record.format import METERS, SAMPLES_FOLDER
from wattathlon.record.markers import now_ns
from wattathlon.record.meter import Found, Wanted
from wattathlon.record.meters import CONDITION_PERIOD_S, discover, messages_of, meters_of, release
from wattathlon.record.pace import ask_for_prompt_wakes
from wattathlon.record.sampler import Sampler

SYNC_PERIOD_S = 5.0
EDGE_BURST = 20
EDGE_RATE_HZ = 100.0
MAX_LINGER_S = 2.5
HUNG_READ_S = 5.0


def record(folder: Path, bell: int, wanted: Wanted) -> None:
    found = discover(wanted)
    try:
        _record(folder, bell, found)
    finally:
        release(found)


def _record(folder: Path, bell: int, found: dict[str, Found]) -> None:
    meters = meters_of(found)
    write_json(
        folder / METERS,
        {
            "meters": [asdict(meter) for meter in meters],
            "messages": messages_of(found),
            "environment": {key: value for source in found.values() for key, value in source.environment.items()},
        },
    )
    ask_for_prompt_wakes()
    samplers = list(_samplers(folder / SAMPLES_FOLDER, found, ring=partial(os.write, bell, b".")))
    for sampler in samplers:
        sampler.start()
    _wait_for_all([sampler.sampled.wait for sampler in samplers])
    _check(samplers)
    threading.Thread(target=_sync_forever, args=(samplers,), daemon=True).start()
    print("\nready", flush=True)  # A vendor's binding may have left a line unfinished.
    _answer_bell(bell, samplers)
    # A counter's last step must fall after the last phase, or that phase has no end.
    refreshes_s = [meter.refresh_s or 0.4 for meter in meters if meter.quantity == "energy" and not meter.coarse]
    time.sleep(min(MAX_LINGER_S, 2.5 * max(refreshes_s, default=0)))
    for sampler in samplers:
        sampler.stop()
    _wait_for_all([sampler.join for sampler in samplers])
    for sampler in samplers:
        sampler.file.sync()
    _check(samplers)


def _samplers(folder: Path, found: dict[str, Found], ring: Callable[[], object]) -> Iterator[Sampler]:
    """Conditions get a slow thread of their own, unless one poll brings them along with the power."""
    numbers = itertools.count()
    for name, source in found.items():
        channels = {next(numbers): channel for channel in source.channels}
        slow = {n: channel for n, channel in channels.items() if channel.meter.is_condition and not source.poll}
        paced = {n: channel for n, channel in channels.items() if n not in slow}
        if paced:
            yield Sampler(folder / f"{slug(name)}.csv", paced, source, ring)
        if slow:
            yield Sampler(
                folder / f"{slug(name)}.conditions.csv", slow, Found(max_rate_hz=1 / CONDITION_PERIOD_S), ring
            )


def _wait_for_all(waits: list[Callable[[float], object]]) -> None:
    deadline_s = time.monotonic() + HUNG_READ_S
    for wait in waits:
        wait(max(0.0, deadline_s - time.monotonic()))


def _answer_bell(bell: int, samplers: list[Sampler]) -> None:
    """Wake the samplers at each ring, up to a rate that many short phases cannot turn into a load.

    A sampler that fails rings too, so nothing here needs a timer.
    """
    allowance, counted_ns = float(EDGE_BURST), now_ns()
    while True:
        ready, _, _ = select.select([bell, sys.stdin], [], [])
        _check(samplers)
        if bell in ready:
            os.read(bell, 65536)
        for sampler in samplers:
            if sampler.at_edges:
                sampler.wake()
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
                sampler.fail(f"samples could not be saved: {error.strerror}")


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
