"""Attributing a machine room's traces, beside only reading them."""

import os
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.targets.measuring import Cost, Row, cost_of, in_turns

SIDE = [sys.executable, "-m", "benchmarks.targets.sides.attribution"]
RACKS, FEW_RACKS = 40, 4
"""Each has ten meters, read once a second for thirty days."""
ROUNDS = 3


def rows(folder: Path) -> Iterator[Row]:
    cost_of([*SIDE, "write", folder, str(RACKS)])
    cost_of([*SIDE, "threads", folder, "1", "2"])  # Compiles the kernel, which is then kept.

    def side(how: str, racks: int, workers: int) -> Cost:
        return cost_of([*SIDE, how, folder, str(racks), str(workers)])

    ways = {"read": ("read", 2), "two": ("threads", 2), "one": ("threads", 1)}
    costs = in_turns({name: partial(side, how, FEW_RACKS, count) for name, (how, count) in ways.items()}, ROUNDS)
    read_s, two_s, one_s = (median(map(_work_s, costs[name])) for name in ways)
    what, ratio = "Attribution of 1e8 samples, with uncertainty", two_s / read_s
    yield Row(what, f"{two_s:.1f} s", f"only reading: {read_s:.1f} s", f"{ratio:.2f}", "1.5 or less", ratio <= 1.5)

    month = side("threads", RACKS, 2)
    ours, ratio = f"{_work_s(month):.0f} s, {month.peak_mb:.0f} MB", _work_s(month) / two_s
    met = ratio <= 11 and month.peak_mb < 2000
    yield Row("The same at 1e9 samples", ours, f"1e8: {two_s:.1f} s", f"{ratio:.1f}", "11 or less, under 2 GB", met)

    yield _speed_up("Two Dask threads", two_s, one_s)
    costs = in_turns({str(count): partial(side, "distributed", FEW_RACKS, count) for count in (2, 1)}, ROUNDS - 1)
    yield _speed_up("Two workers of a Dask scheduler", *(median(map(_work_s, own)) for own in costs.values()))

    shutil.rmtree(folder)
    os.mkdir(folder)
    cost_of([*SIDE, "write-long", folder])
    read, long = side("read", 1, 2), side("threads", 1, 2)
    ours, beside = f"{_work_s(long):.1f} s, {long.peak_mb:.0f} MB", f"only reading: {_work_s(read):.1f} s"
    ratio = _work_s(long) / _work_s(read)
    yield Row("One meter of 1e8 samples", ours, beside, f"{ratio:.2f}", "under 2 GB", long.peak_mb < 2000)


def _work_s(cost: Cost) -> float:
    return float(cost.output.split()[-1])


def _speed_up(what: str, two_s: float, one_s: float) -> Row:
    ratio = one_s / two_s
    return Row(what, f"{two_s:.1f} s", f"one: {one_s:.1f} s", f"{ratio:.2f} as fast", "1.6 or more", ratio >= 1.6)
