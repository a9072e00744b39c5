"""Launching over ssh, or here in another Python. Such a launch lives only as long as its connections."""

import json
import queue
import shlex
import subprocess
import threading
import time
from contextlib import ExitStack, suppress

from wattathlon.errors import WattathlonError
from wattathlon.host.agent import TETHERED
from wattathlon.host.tether import HEARTBEAT_S
from wattathlon.launch.listening import Listener
from wattathlon.launch.shell import SSH_FAILED, Shell, Unreachable, last_lines, shells_of
from wattathlon.launch.shipping import far_folder, start_command
from wattathlon.launch.tickets import Ticket
from wattathlon.record.markers import read_clocks
from wattathlon.study.launching import Launching

PARTING_S = 30.0


class _Connection:
    def __init__(
        self, shell: Shell, script: str, node: int, heard: "queue.SimpleQueue[tuple[int, str | None]]"
    ) -> None:
        self.shell = shell
        self.has_started = False
        self.process = subprocess.Popen(
            shell.command(script), stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        threading.Thread(target=self._read, args=(node, heard), daemon=True).start()

    def send(self, line: str) -> None:
        assert self.process.stdin is not None
        with suppress(OSError, ValueError):
            self.process.stdin.write(f"{line}\n".encode())
            self.process.stdin.flush()

    def hang_up(self) -> None:
        assert self.process.stdin is not None
        with suppress(OSError):
            self.process.stdin.close()

    def close(self) -> None:
        self.hang_up()
        try:
            self.process.wait(PARTING_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def _read(self, node: int, heard: "queue.SimpleQueue[tuple[int, str | None]]") -> None:
        assert self.process.stdout is not None
        with self.process.stdout as lines:
            for line in lines:
                heard.put((node, line.decode(errors="replace")))
        heard.put((node, None))


def run_tethered(platform: Launching, ticket: Ticket, listener: Listener) -> None:
    """Start the shipped launch on each host and stay with it. Raise unless it has tried all its runs."""
    shells, folder = shells_of(platform, ticket.nodes), far_folder(platform, ticket.id)
    heard: queue.SimpleQueue[tuple[int, str | None]] = queue.SimpleQueue()
    connections: list[_Connection] = []
    ended: list[int] = []
    with ExitStack() as stack:

        def start(node: int, *lead: str) -> None:
            script = f"exec {start_command(platform, folder)} {TETHERED} {node} {shlex.join(lead)}"
            connections.append(_Connection(shells[node], script, node, heard))
            stack.callback(connections[-1].close)

        start(0)
        beat_s, parting_s = time.monotonic(), float("inf")
        while len(ended) < len(connections) and time.monotonic() < parting_s:
            if time.monotonic() - beat_s >= HEARTBEAT_S:
                beat_s = time.monotonic()
                for connection in connections:
                    connection.send("")
            try:
                node, line = heard.get(timeout=HEARTBEAT_S / 2)
            except queue.Empty:
                continue
            if line is None:
                ended.append(node)
                if node == 0 or connections[node].process.wait():
                    parting_s = min(parting_s, time.monotonic() + PARTING_S)
                    for connection in connections:
                        connection.hang_up()
                continue
            event = listener.hear(line, shells[node].host if node else "")
            connections[node].has_started |= bool(event)
            if event.get("event") == "clock":
                connections[node].send(json.dumps(read_clocks()))
            for other in range(1, len(shells)) if event.get("event") == "listening" else []:
                start(other, *event["where"])
    if "done" not in listener.events:
        raise _failure([connections[node] for node in ended] or connections, listener)


def _failure(ended: list[_Connection], listener: Listener) -> WattathlonError:
    """Blame the first connection that ended badly: the others were only hung up on."""
    first = next((one for one in ended if one.process.returncode), ended[0])
    status = first.process.returncode
    if status == SSH_FAILED and first.shell.ssh:
        return first.shell.failure(status, "", listener.messages)
    if not first.has_started:
        return Unreachable(
            f"{first.shell.host}: Python did not start (status {status}).{last_lines(listener.messages)}"
        )
    return listener.error() or first.shell.failure(status, "the launch was ended", listener.messages)
