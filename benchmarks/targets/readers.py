"""Reading long logs, beside `pandas.read_csv` with its times parsed."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.targets.measuring import Cost, Row, cost_of, in_turns

SIDE = [sys.executable, Path(__file__).parent / "sides" / "logs.py"]
LOGS = {"nvidia-smi": "an `nvidia-smi` log", "site": "a site CSV"}
ROWS = 10_000_000
ROUNDS = 3


def rows(folder: Path) -> Iterator[Row]:
    for kind, title in LOGS.items():
        long, short = folder / "long.csv", folder / "short.csv"
        for path, size in ((long, ROWS), (short, ROWS // 10)):
            cost_of([*SIDE, "write", kind, path, str(size)])
        tenth = cost_of([*SIDE, "wattathlon", kind, short])
        costs = in_turns(
            {side: partial(cost_of, [*SIDE, side, kind, long]) for side in ("wattathlon", "pandas")}, ROUNDS
        )
        ours, theirs = costs["wattathlon"], costs["pandas"]
        if _told(ours[0], "readings") != _told(theirs[0], "readings"):
            raise RuntimeError(f"The sides read different things: {ours[0].output} and {theirs[0].output}")
        what = f"{title} of {ROWS / 1e6:g} million rows, {long.stat().st_size / 1e6:.0f} MB"
        ratio = _middle(ours, "wall_s") / _middle(theirs, "wall_s")
        yield Row(f"Reading {what}", _time(ours), f"pandas: {_time(theirs)}", f"{ratio:.2f}", "at most 1", ratio <= 1)
        yield _memory(title, ours, tenth, theirs)
        if kind == "site":
            first, again = (cost_of([*SIDE, "cached", kind, long]) for _ in range(2))
            ratio = again.wall_s / first.wall_s
            first_time = f"the first time: {_time([first])}"
            yield Row("The same from a study's cache", _time([again]), first_time, f"{ratio:.2f}", "under 1", ratio < 1)


def _memory(title: str, ours: list[Cost], tenth: Cost, theirs: list[Cost]) -> Row:
    """Memory is bounded if what is held beyond the resulting arrays hardly grows with ten times the rows."""
    peak_mb = _middle(ours, "peak_mb")
    beyond_mb, tenth_mb = peak_mb - _told(ours[0], "result_mb"), tenth.peak_mb - _told(tenth, "result_mb")
    return Row(
        f"Memory beyond the samples, for {title}",
        f"{beyond_mb:.0f} MB, of {peak_mb:.0f} MB in all",
        f"a tenth of the rows: {tenth_mb:.0f} MB. pandas: {_middle(theirs, 'peak_mb'):.0f} MB in all",
        f"{beyond_mb / tenth_mb:.2f}",
        "bounded: under 1.25",
        beyond_mb / tenth_mb < 1.25,
    )


def _told(cost: Cost, name: str) -> float:
    return float(json.loads(cost.output)[name])


def _middle(costs: list[Cost], name: str) -> float:
    return float(median(getattr(cost, name) for cost in costs))


def _time(costs: list[Cost]) -> str:
    return f"{_middle(costs, 'wall_s'):.1f} s ({_middle(costs, 'cpu_s'):.1f} s of CPU)"
