"""Snakemake, which stops with its jobs when the command that started it is gone, even if that was killed."""

import atexit
import gc
import os
import runpy
import signal
import sys
import threading
from contextlib import suppress

import psutil


def terminate_with_jobs(snakemake_pid: int) -> None:
    """Snakemake by itself would let the running job finish, which may take hours."""
    with suppress(psutil.NoSuchProcess):
        for pid in [snakemake_pid, *(child.pid for child in psutil.Process(snakemake_pid).children(True))]:
            with suppress(ProcessLookupError):
                if os.getpgid(pid) == os.getpgrp():
                    os.kill(pid, signal.SIGTERM)


def _stop_when_closed(pipe: int) -> None:
    os.read(pipe, 1)
    terminate_with_jobs(os.getpid())


if __name__ == "__main__":
    atexit.register(gc.freeze)  # Freeing its libraries would only delay the exit.
    threading.Thread(target=_stop_when_closed, args=[int(sys.argv.pop(1))], daemon=True).start()
    runpy.run_module("snakemake", run_name="__main__", alter_sys=True)
