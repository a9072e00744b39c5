"""How a rule's script has its task done: by the job server of `wattathlon run` where there is one, or else itself.

A script that hands over imports next to nothing, which is the saving.
"""

import json
import os
import signal
import socket
import sys
from contextlib import suppress
from typing import Any

from wattathlon.pipeline.tethered import SNAKEMAKE_PID, stop_with_snakemake

SERVER = "job_server"
"""The key in Snakemake's `config` for the server's socket."""
OUTPUTS = (1, 2)


def perform(snakemake: Any, task: str, *arguments: str | int) -> None:
    """Call the function that `tasks.TASKS` has under this name, with the invocation and these arguments."""
    config = snakemake.config
    stop_with_snakemake(config.get(SNAKEMAKE_PID))
    order = {"task": task, "arguments": arguments, "invocation": config["invocation"], "log": snakemake.log[0]}
    if server := _connect(config.get(SERVER)):
        _hand_over(server, {**order, "variables": dict(os.environ), "threads": snakemake.threads})
    else:
        from wattathlon.pipeline.tasks import carry_out

        carry_out(order)


def _connect(server: dict[str, str] | None) -> socket.socket | None:
    """A job in an environment of its own, as with `--sdm conda`, must use that one's libraries."""
    if server and server["prefix"] == sys.prefix:
        connection = socket.socket(socket.AF_UNIX)
        with suppress(OSError):
            connection.connect(server["socket"])
            return connection
        connection.close()
    return None


def _hand_over(server: socket.socket, order: dict[str, Any]) -> None:
    answer = b""
    with server, suppress(ConnectionError):
        socket.send_fds(server, [b"\n"], OUTPUTS)
        server.sendall(json.dumps(order).encode() + b"\n")
        answer = server.recv(16)
    if not answer:
        sys.exit(f"{order['task']}: the job server was ended.")
    if (status := int(answer)) < 0:
        sys.exit(f"{order['task']}: the job was ended by signal {-status} ({signal.strsignal(-status)}).")
    sys.exit(status)
