"""Ending what a process has started once that process is gone, even if it was killed.

A signal to a process group misses what has left the group, and a recorded command shares the terminal's group.
So its processes are known by a variable that they inherit. As a program: orphans.py NAME=VALUE PID
It then runs by itself and can import nothing of the package, so the walk through /proc that others share is here.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Iterable, Mapping

PROC = Path("/proc")
GRACE_S = 5.0
# Only a shell waits, so that nothing runs or takes memory beside a measured workload.
# It outlasts the signal that a scheduler sends to a whole job, which misses a process that is just being started.
WAITING = 'trap "" TERM INT HUP; read -r pid; read -r dismissed || exec "$@" "$pid"'


class Keeper:
    """Until `close`, this process's death ends the processes whose environment holds `mark`, as `NAME=VALUE`."""

    def __init__(self, mark: str) -> None:
        self._mark, self._pid = mark, 0
        command = ["/bin/sh", "-c", WAITING, "keeper", sys.executable, "-I", "-S", __file__, mark]
        self._shell = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
        )

    def include(self, pid: int) -> None:
        """Name the first process, which may clear its environment. Without Linux's /proc, only it is found."""
        assert self._shell.stdin is not None
        self._pid = pid
        with suppress(BrokenPipeError):
            os.write(self._shell.stdin.fileno(), b"%d\n" % pid)

    def kill_all(self) -> None:
        end(self._mark, self._pid, 0)

    def close(self) -> None:
        self._shell.communicate(b"\n\n")


def end(mark: str, first: int, grace_s: float) -> None:
    """Ask the marked processes and their descendants to end, and kill those that have not after `grace_s`."""
    deadline_s, left = time.monotonic() + grace_s, _family(mark, {first} - {0})
    if grace_s:
        _send(left, signal.SIGTERM)
    while left and time.monotonic() < deadline_s:
        time.sleep(0.05)
        left = _family(mark, left)
    killed: set[int] = set()
    while left := left - killed:  # One may have started another meanwhile.
        _send(left, signal.SIGKILL)
        killed |= left
        left = _family(mark, left)


def _send(pids: set[int], number: int) -> set[int]:
    reached = set()
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)
            reached.add(pid)
    return reached


def _family(mark: str, known: set[int]) -> set[int]:
    """Return the living among `known` and the marked, with their descendants."""
    parents = living_parents()
    if not parents:
        return _send(known, 0)
    return set(with_descendants([pid for pid in parents if pid in known or _is_marked(pid, mark)], parents))


def _is_marked(pid: int, mark: str) -> bool:
    with suppress(OSError):  # It has ended since the listing, or is someone else's.
        return os.fsencode(mark) in (PROC / str(pid) / "environ").read_bytes().split(b"\0")
    return False


def process_stats(proc: Path = PROC) -> dict[int, list[bytes]]:
    """Return the fields of each process's `stat` from its state on, or nothing without Linux's /proc."""
    stats = {}
    for name in filter(str.isdigit, os.listdir(proc) if proc.is_dir() else []):
        with suppress(OSError):  # It has ended since the listing, or is hidden.
            stats[int(name)] = (proc / name / "stat").read_bytes().rpartition(b")")[2].split()
    return {pid: fields for pid, fields in stats.items() if len(fields) > 1}


def living_parents() -> dict[int, int]:
    """Return each living process's parent."""
    return {pid: int(fields[1]) for pid, fields in process_stats().items() if fields[0] != b"Z"}


def with_descendants(roots: Iterable[int], parents: Mapping[int, int]) -> list[int]:
    children: dict[int, list[int]] = {}
    for pid, parent in parents.items():
        children.setdefault(parent, []).append(pid)
    found = list(roots)
    for pid in found:
        found += children.pop(pid, [])
    return found


if __name__ == "__main__":
    end(sys.argv[1], int(sys.argv[2] or 0), GRACE_S)
