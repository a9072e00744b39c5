"""How much a recording at the default rate slows a CPU workload that has to share its core with the recorder."""

import math
import os
import random
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import NormalDist, fmean, median, stdev

from benchmarks.targets.measuring import Row
from benchmarks.targets.peers import GPUS, stand_in_gpus
from benchmarks.targets.standing import SIDES, Standing, recorded
from wattathlon.record.meter import Wanted

DURATION_S = 135.0
PERIOD_S = 1 / Wanted().rate_hz
SETTLING_SHARE = 0.04
TRIMMED = 0.2
MOST_SLOWER = 0.005


def rows(folder: Path) -> Iterator[Row]:
    with Standing(recorded(sys.executable, SIDES / "working.py"), stand_in_gpus(folder), folder / "work") as side:
        core = {max(os.sched_getaffinity(0))}
        for process in side.processes():
            for thread in process.threads():
                os.sched_setaffinity(thread.id, core)
        pairs = timed_pairs(side, DURATION_S)
    slower, low, high = slowdown([on_s / off_s for on_s, off_s, _ in pairs])
    samples_hz = sum(samples for _, _, samples in pairs) / sum(on_s for on_s, _, _ in pairs)
    yield Row(
        f"A CPU workload on the recorder's own core, {GPUS} GPUs recorded at the default rate",
        f"{slower:+.2%}, 95% interval {low:+.2%} to {high:+.2%}, at {samples_hz:.1f} samples/s",
        f"the same with the recorder stopped, in {len(pairs)} pairs of {1e3 * PERIOD_S:g} ms",
        f"{1 + slower:.4f}",
        "under 0.5% slower, by the interval's upper end",
        high < MOST_SLOWER and samples_hz > 0.9 / PERIOD_S,
    )


def timed_pairs(side: Standing, duration_s: float) -> list[tuple[float, float, float]]:
    """Return the seconds of the same work with and without the recorder, and the samples taken meanwhile.

    One process does all the work, so only the recorder differs. A turn lasts one period: the shorter it is, the less
    the machine changes within a pair, and were it shorter still, trimming would hide the turns with a sample.
    """
    recorder, order = side.recorder(), random.Random(0)
    rounds = round(PERIOD_S / median(side.ask(100) / 100 for _ in range(21)))

    def turn(number: int) -> tuple[float, int]:
        recorder.send_signal(number)
        side.ask(math.ceil(SETTLING_SHARE * rounds))  # A recorder that goes on first takes the sample that is overdue.
        reads = side.reads()
        return side.ask(rounds), side.reads() - reads

    pairs, end_s = [], time.monotonic() + duration_s
    while time.monotonic() < end_s:
        turns = {number: turn(number) for number in order.sample([signal.SIGCONT, signal.SIGSTOP], 2)}
        (on_s, reads), (off_s, _) = turns[signal.SIGCONT], turns[signal.SIGSTOP]
        pairs.append((on_s, off_s, reads / 2))  # Each sample reads the counter and the gauge.
    return pairs


def slowdown(ratios: list[float]) -> tuple[float, float, float]:
    """Return the trimmed mean and its Tukey-McLaughlin interval. A virtual machine's stalls would swamp a mean.

    SciPy has both, but would swell this process, and with it the peak memory of the later parts' children.
    """
    logs, cut = sorted(map(math.log, ratios)), int(TRIMMED * len(ratios))
    kept = logs[cut : len(logs) - cut]
    winsorised = [kept[0]] * cut + kept + [kept[-1]] * cut
    middle, half = fmean(kept), NormalDist().inv_cdf(0.975) * stdev(winsorised) * math.sqrt(len(logs)) / len(kept)
    return math.expm1(middle), math.expm1(middle - half), math.expm1(middle + half)
