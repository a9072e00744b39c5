"""The user's own program, whose phases it marks itself or prints."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping

from wattathlon.record.command import check_program, describe_exit
from wattathlon.record.host_load import adopting_orphans, wait_among_orphans
from wattathlon.record.output import TimedOutput
from wattathlon.workloads.base import Bench, RunFailed, Workload

# `{{name}}` stands for the text `{name}`, and `${name}` is left for a shell.
PLACEHOLDER = re.compile(r"\{(\{[A-Za-z_]\w*\})\}|(?<!\$)\{([A-Za-z_]\w*)\}")
EACH_NODE = "each_node"


class Killed(RunFailed):
    """The command was ended by a signal."""

    def __init__(self, status: int) -> None:
        super().__init__(f"the command {describe_exit(status)}")
        self.status = status


def arguments(template: str, values: Mapping[str, Any]) -> list[str]:
    """Split a command, then fill in its `{name}`s, so that a value never becomes syntax."""
    return [PLACEHOLDER.sub(lambda found: found[1] or str(values[found[2]]), word) for word in shlex.split(template)]


@dataclass(frozen=True)
class Command(Workload):
    command: str
    values: Mapping[str, Any]

    @classmethod
    def check(cls, points: list[Any], device: str, study_folder: Path) -> list[str]:
        for program in {arguments(point.command, {"seed": 0, **point.values})[0] for point in points}:
            check_program(program, "command", study_folder)
        return []

    def node_count(self, most: int) -> int:
        """On a platform of one node, a parameter `nodes` is the command's own business."""
        asked = self.values.get("nodes")
        return asked if isinstance(asked, int) and asked > 0 and most > 1 else most

    def is_on_each_node(self) -> bool:
        return self.values.get(EACH_NODE) == "true"

    def run(self, loaded: None, bench: Bench) -> dict[str, Any]:
        words = arguments(self.command, {"seed": bench.seed, **self.values})
        try:
            with adopting_orphans():
                status = _call(words, bench)
        except OSError as error:
            raise RunFailed(f"{words[0]} did not start: {error.strerror}") from None
        if status < 0:
            raise Killed(status)
        if status:
            raise RunFailed(f"the command {describe_exit(status)}")
        return {}


def _call(words: list[str], bench: Bench) -> int:
    """The output is timed with no `phases` too, so that they can be added without measuring again."""
    nodes = bench.nodes
    place = {"NNODES": nodes.count, "NODE_RANK": nodes.index, "MASTER_ADDR": nodes.address, "MASTER_PORT": nodes.port}
    environment = {**os.environ, **{f"WATTATHLON_{name}": str(value) for name, value in place.items()}}
    if bench.recording is None:
        return subprocess.call(words, stdin=subprocess.DEVNULL, env=environment)
    with TimedOutput(bench.recording, bench.terminal) as output:
        return wait_among_orphans(output.start(words, environment, stdin=subprocess.DEVNULL))
