"""A process that loads each library once, and forks for every job that a script hands over.

Importing is most of the work of a small study. A fork keeps what a process of its own gives a job: its memory is
freed when it ends, and its crash ends nothing else.
"""

import gc
import json
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing import get_context
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from wattathlon.host.lock import host_lock
from wattathlon.pipeline.handover import OUTPUTS
from wattathlon.pipeline.tethered import stop_with_parent, terminate_with_jobs


@contextmanager
def job_server(folder: Path, address: Path) -> Iterator[None]:
    """`address` is from `folder`, since a socket's path must be short. Only this user may reach its own folder."""
    if sys.platform != "linux":  # Elsewhere, forking after the libraries are loaded is not safe.
        yield
        return
    server = get_context("fork").Process(target=_serve, args=(folder, address))
    server.start()
    try:
        yield
    finally:
        if server.pid and server.is_alive():
            terminate_with_jobs(server.pid)
        server.join()


def _serve(folder: Path, address: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    stop_with_parent()
    os.chdir(folder)
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(str(address))
    except OSError:  # Some file systems have no sockets. The jobs then do their own work.
        return
    listener.listen()
    running: dict[BaseProcess, socket.socket] = {}
    while True:
        if listener in wait([listener, *(process.sentinel for process in running)], 1 if running else None):
            script = listener.accept()[0]
            with suppress(ConnectionError, json.JSONDecodeError):  # The script was ended meanwhile.
                running[_start(script)] = script
        # What a job has forked may hold its sentinel open, so each is asked.
        for process in [process for process in running if not process.is_alive()]:
            with running.pop(process) as script, suppress(ConnectionError):
                script.sendall(b"%d" % (process.exitcode or 0))


def _start(script: socket.socket) -> BaseProcess:
    outputs = socket.recv_fds(script, 1, len(OUTPUTS))[1]
    try:
        with script.makefile("rb") as lines:
            order = json.loads(lines.readline())
        os.environ.clear()
        os.environ.update(order["variables"])
        _load(order["task"])
        process = get_context("fork").Process(target=_work, args=(script, outputs, order))
        process.start()
        return process
    finally:
        for descriptor in outputs:
            os.close(descriptor)


def _load(task: str) -> None:
    """What goes wrong here does so again in the job, which reports it."""
    gc.disable()
    with suppress(Exception), host_lock(measuring=False):
        import_module("threadpoolctl")
        from wattathlon.pipeline.tasks import TASKS

        import_module(TASKS[task].library or __name__)
    gc.freeze()
    gc.enable()


def _work(script: socket.socket, outputs: list[int], order: dict[str, Any]) -> None:
    for given, own in zip(outputs, OUTPUTS, strict=True):
        os.dup2(given, own)
        os.close(given)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    stop_with_parent(script)
    from threadpoolctl import threadpool_limits

    from wattathlon.pipeline.tasks import carry_out

    # The libraries read Snakemake's variables when they were loaded, which was for another job.
    threadpool_limits(order["threads"])
    carry_out(order)
