"""Running a graph of tasks on threads, on a `dask.distributed` scheduler, or in Slurm jobs."""

import os
import re
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from wattathlon.errors import InputError

SETTING = "WATTATHLON_DASK"
THREADS = "threads"
SLURM = re.compile(r"slurm(?::([1-9]\d{0,3}))?")
ADDRESS = re.compile(r"(?:tcp|tls)://(?:[\w.-]+|\[[\da-fA-F:.]+\]):\d{1,5}")


class Graph:
    def __init__(self) -> None:
        self.tasks: dict[str, tuple[Callable[..., Any], tuple[str, ...], Path | None]] = {}
        # A scheduler that others use too takes two tasks with one key for the same.
        self._name = uuid.uuid4().hex

    def add(self, function: Callable[..., Any], *needs: str, reads: Path | None = None) -> str:
        """Return the key of a task that calls `function` with the results of the tasks that it `needs`."""
        key = f"attribute-{self._name}-{len(self.tasks)}"
        self.tasks[key] = (function, needs, reads)
        return key


def chosen_scheduler(given: str | None = None) -> str:
    """Return the scheduler that was given, or else the environment's, if it names one."""
    scheduler = (given or os.environ.get(SETTING) or THREADS).strip()
    if scheduler == THREADS or SLURM.fullmatch(scheduler) or ADDRESS.fullmatch(scheduler):
        return scheduler
    remedy = "Use `threads`, an address such as `tcp://host:8786`, `slurm`, or `slurm:8` for eight jobs."
    raise InputError(f"{'--dask' if given else SETTING}: {scheduler!r} names no scheduler. {remedy}")


def choose_for_jobs(given: str | None) -> None:
    """Check it before anything is measured, and leave it for the processes that this one starts."""
    os.environ[SETTING] = chosen_scheduler(given)


def compute(graph: Graph, wanted: list[str], scheduler: str, threads: int) -> list[Any]:
    if not wanted:
        return []
    if scheduler != THREADS:
        from wattathlon.attribution.cluster import compute_on_cluster

        return compute_on_cluster(graph, wanted, scheduler)
    from dask import threaded

    tasks = {key: (function, *needs) for key, (function, needs, _) in graph.tasks.items()}
    return list(threaded.get(tasks, wanted, num_workers=threads))
