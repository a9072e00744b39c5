"""What the parts share: a row of the table, a child process's cost, and taking turns."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")


@dataclass(frozen=True)
class Row:
    what: str
    ours: str
    beside: str
    ratio: str
    target: str
    met: bool


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float
    output: str


def cost_of(command: Sequence[str | Path], variables: Mapping[str, str] = {}, folder: Path | None = None) -> Cost:
    """Run a command, which must succeed. Linux starts a child's peak at its parent's size, so keep the parent small."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started_s = time.perf_counter()
        child = subprocess.Popen(command, env={**os.environ, **variables}, cwd=folder, stdout=output, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        wall_s, child.returncode = time.perf_counter() - started_s, os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if child.returncode:
            raise RuntimeError(f"{command} ended with {child.returncode}:\n{output.read()}{errors.read()}")
        peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        return Cost(wall_s, usage.ru_utime + usage.ru_stime, peak_mb, output.read())


def in_turns(sides: Mapping[str, Callable[[], Result]], rounds: int) -> dict[str, list[Result]]:
    """Every other round goes backwards, so that a machine that drifts favours no side."""
    results: dict[str, list[Result]] = {name: [] for name in sides}
    for number in range(rounds):
        for name in list(sides)[:: -1 if number % 2 else 1]:
            results[name].append(sides[name]())
    return results
