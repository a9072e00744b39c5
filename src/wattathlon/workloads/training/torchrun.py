"""This node's ranks, started by torchrun and kept for all runs that share a model."""

from __future__ import annotations

import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from wattathlon.record.command import describe_exit
from wattathlon.record.live import module_command
from wattathlon.workloads.base import Nodes, RunFailed
from wattathlon.workloads.device import kills_for_memory
from wattathlon.workloads.rank import ON_LOOPBACK
from wattathlon.workloads.ranks import LAST_WORDS_S, meeting_folder

SOCKET, LIFELINE = "socket", "lifeline"
POLL_S = 0.2
AGENT_REPORT_S = 3.0


class Torchrun:
    """Requests and answers cross by pickle, over a socket in a private folder. An error on any rank ends them all."""

    def __init__(self, size: int, nodes: Nodes) -> None:
        """Start `size` ranks on this node."""
        self._ranks: list[Connection] = []
        self._owned = ExitStack()
        try:
            self._start(size, nodes)
        except BaseException:
            self.close()
            raise

    def ask(self, do: str, *arguments: Any) -> Any:
        """Have each rank call a method of its `Member`. Return the result of rank 0, if it is on this node."""
        if not self._ranks:
            raise RunFailed("the ranks have ended")
        try:
            return self._answer(do, arguments)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._ranks = []
        self._owned.close()

    def _start(self, size: int, nodes: Nodes) -> None:
        folder = meeting_folder()
        self._owned.callback(shutil.rmtree, folder, ignore_errors=True)
        listener = self._owned.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(os.path.join(folder, SOCKET))
        listener.listen(size)
        os.mkfifo(os.path.join(folder, LIFELINE))
        self._agent = self._owned.enter_context(_start_agent(size, nodes, folder))
        self._owned.callback(self._agent.kill)
        self._owned.callback(os.close, os.open(os.path.join(folder, LIFELINE), os.O_RDWR))
        while len(self._ranks) < size:
            if wait([listener], POLL_S):
                self._ranks.append(self._owned.enter_context(Connection(listener.accept()[0].detach())))
            elif self._agent.poll() is not None:
                raise RunFailed(f"torchrun {describe_exit(self._agent.returncode)} before its ranks began")

    def _answer(self, do: str, arguments: tuple[Any, ...]) -> Any:
        kills_before, waiting, result = kills_for_memory(), list(self._ranks), None
        try:
            for rank in waiting:
                rank.send((do, arguments))
            while waiting:
                for rank in _ready(waiting):
                    waiting.remove(rank)
                    failure, own = rank.recv()
                    if failure is not None:
                        raise _cause(failure, waiting)
                    result = result or own
        except (EOFError, ConnectionError):
            if kills_for_memory() > kills_before:
                raise MemoryError("the kernel ended a rank for lack of memory") from None
            with suppress(subprocess.TimeoutExpired):
                self._agent.wait(AGENT_REPORT_S)
            raise RunFailed("a rank ended without a word. torchrun says why in the recording's output.log") from None
        return result


def _ready(ranks: list[Connection], within_s: float | None = None) -> list[Connection]:
    ready = wait(ranks, within_s)
    return [rank for rank in ranks if rank in ready]


def _cause(failure: Exception, others: list[Connection]) -> Exception:
    """When a rank dies, all that the others see is a broken connection. Then raise EOFError."""
    silent, deadline = list(others), time.monotonic() + LAST_WORDS_S
    while silent and isinstance(failure, RunFailed) and time.monotonic() < deadline:
        for rank in _ready(silent, deadline - time.monotonic()):
            silent.remove(rank)
            rank.recv()
    return failure


def _start_agent(size: int, nodes: Nodes, folder: str) -> subprocess.Popen[bytes]:
    environment, address, port = dict(os.environ), nodes.address if nodes.count > 1 else "127.0.0.1", nodes.port
    with socket.socket() as store:
        listening = []
        if address.startswith("127."):
            environment.update(ON_LOOPBACK)
            if nodes.index == 0:
                store.bind((address, port))
                store.listen()
                port, listening = store.getsockname()[1], [store.fileno()]
        # Older releases take these options with underscores only.
        options = {"nnodes": nodes.count, "node_rank": nodes.index, "nproc_per_node": size, "max_restarts": 0}
        words = [f"--{name}={value}" for name, value in options.items()] + [f"--monitor_interval={POLL_S}"]
        words += [f"--master_addr={address}", f"--master_port={port}", f"--log_dir={folder}", "--no_python"]
        program, *arguments = module_command("wattathlon.workloads.training.member", folder)
        # torchrun reads `$` in a rank's arguments as the start of a placeholder.
        words += [program, *(argument.replace("$", "$$") for argument in arguments)]
        command = module_command("wattathlon.workloads.training.agent", str(listening[0] if listening else ""), *words)
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, env=environment, pass_fds=listening)
