"""Stopping a process with its jobs when the one that started it is gone, even if that was killed.

As a program, this is Snakemake, tied to `wattathlon run`.
"""

import atexit
import gc
import os
import runpy
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

SNAKEMAKE_PID = "snakemake_pid"
"""The key in Snakemake's `config`."""
LOOK_EVERY_S = 0.5
ALLOCATIONS_PER_COLLECTION = 200_000


def terminate_with_jobs(snakemake_pid: int) -> None:
    """Snakemake by itself would let the running job finish, which may take hours."""
    with suppress(psutil.NoSuchProcess):
        pids = [snakemake_pid, *(child.pid for child in psutil.Process(snakemake_pid).children(True))]
        # A job that ends itself must come last. Snakemake only takes note, and must know before its job fails.
        is_fatal = signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
        for pid in sorted(pids, key=lambda pid: is_fatal and pid == os.getpid()):
            with suppress(ProcessLookupError):
                if os.getpgid(pid) == os.getpgrp():
                    os.kill(pid, signal.SIGTERM)


def stop_with_snakemake(pid: int | None) -> None:
    """Snakemake passes no descriptor to a job and may put a shell in between, so the job has to look."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            snakemake = psutil.Process(pid)
            while snakemake.is_running() and snakemake.status() != psutil.STATUS_ZOMBIE:
                time.sleep(LOOK_EVERY_S)

    if pid:
        _stop_after(watch)


def stop_with_parent(*peers: socket.socket) -> None:
    """For a process of `multiprocessing`. It also stops when the other end of one of `peers` is closed."""
    from multiprocessing import connection, parent_process

    if parent := parent_process():
        _stop_after(lambda: connection.wait([parent.sentinel, *peers]))


def _stop_after(waiting: Callable[[], object]) -> None:
    def stop() -> None:
        waiting()
        terminate_with_jobs(os.getpid())

    threading.Thread(target=stop, daemon=True).start()


if __name__ == "__main__":
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)  # Importing makes much, and no garbage.
    atexit.register(gc.freeze)  # Freeing its libraries would only delay the exit.
    pipe = int(sys.argv.pop(1))
    _stop_after(lambda: os.read(pipe, 1))
    runpy.run_module("snakemake", run_name="__main__", alter_sys=True)
