"""How busy other processes keep the host during a run."""

from __future__ import annotations

import os
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Iterator

from wattathlon.orphans import PROC, process_stats, with_descendants
from wattathlon.record.markers import now_ns

SHORTEST_S = 0.5
"""The kernel counts in ticks of 10 ms, which would swamp a shorter run."""
PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class CpuUse:
    """Ticks so far: of the host, and of this process with all its descendants, living or waited for."""

    at_ns: int
    host: int
    own: int


def read_cpu_use() -> CpuUse | None:
    try:
        own = _ticks_of_tree(os.getpid())
        with (PROC / "stat").open("rb") as stat:
            # Interrupts are left out: the workload's own I/O causes them, and no process is charged.
            user, nice, system = map(int, stat.readline().split()[1:4])
    except (OSError, ValueError, KeyError):
        return None
    # A sandbox may show a /proc/stat of zeros.
    return CpuUse(now_ns(), user + nice + system, own) if user + nice + system else None


def other_cpus(before: CpuUse | None, after: CpuUse | None) -> float | None:
    """Return the mean number of CPUs that other processes kept busy in between."""
    if before is None or after is None:
        return None
    elapsed_s = (after.at_ns - before.at_ns) / 1e9
    if elapsed_s < SHORTEST_S or after.own < before.own:
        return None
    ticks = (after.host - before.host) - (after.own - before.own)
    return round(max(0, ticks) / os.sysconf("SC_CLK_TCK") / elapsed_s, 3)


def _ticks_of_tree(root: int) -> int:
    stats = process_stats(PROC)
    tree = with_descendants([root], {pid: int(fields[1]) for pid, fields in stats.items()})
    return sum(int(ticks) for pid in tree for ticks in stats[pid][11:15])


@contextmanager
def adopting_orphans() -> Iterator[None]:
    """Keep in this process's tree what a command leaves behind, so that its CPU time stays the command's."""
    _set_subreaper(1)
    try:
        yield
    finally:
        _set_subreaper(0)


def wait_among_orphans(process: subprocess.Popen[bytes]) -> int:
    """Wait for a process, and meanwhile for any adopted one that ends, as `init` would have."""
    with suppress(ChildProcessError):
        while PROC.is_dir() and process.returncode is None:
            ended = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
            if ended is None or ended.si_pid == process.pid:
                break
            os.waitpid(ended.si_pid, 0)
    return process.wait()


def _set_subreaper(value: int) -> None:
    with suppress(ImportError, OSError, AttributeError):  # Only Linux has it.
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (value, 0, 0, 0)))
