"""Running a benchmark's runs into one recording, with workers that are replaced whenever a run breaks them."""

from __future__ import annotations

import queue
import threading
from contextlib import closing
from dataclasses import asdict, dataclass, field
from typing import Any, Callable, Protocol, Sequence

from wattathlon.errors import WattathlonError
from wattathlon.record.format import COMPLETE, OUTPUT, UNSUPPORTED, Run
from wattathlon.record.live import LiveRecording
from wattathlon.record.steadiness import Steadiness
from wattathlon.workloads import workload_of
from wattathlon.workloads.base import Nodes
from wattathlon.workloads.supervised import STOPPED_FROM_OUTSIDE as STOPPED_FROM_OUTSIDE
from wattathlon.workloads.supervised import SupervisedWorker


@dataclass(frozen=True)
class Sweep:
    runs: list[Run]
    device: str
    threads: int | None
    warmup_s: float
    phase_s: float
    terminal: bool = False
    steadiness: Steadiness = field(default_factory=Steadiness)
    models: dict[str, dict[str, str]] = field(default_factory=dict)
    cache: str | None = None
    run_limit_s: float | None = None


class Worker(Protocol):
    def ask(self, do: str, **arguments: Any) -> dict[str, Any]: ...

    def stop(self) -> None: ...


class Surroundings:
    """What a sweep needs to know of its launch. As it stands: one node, and no time limit."""

    others: Sequence[Worker] = ()
    """The workers of the other nodes."""
    most_nodes = 1

    def nodes(self) -> Nodes:
        """Return the first node's place for the next run."""
        return Nodes()

    def has_time(self) -> bool:
        return True

    def close_run(self, run: Run, answer: dict[str, Any]) -> None:
        """Add to a run's answer, or raise if it must not count."""


def run_sweep(
    sweep: Sweep, live: LiveRecording, on_end: Callable[[Run, str, str], None], around: Surroundings | None = None
) -> None:
    """Attempt each run once, and call `on_end(run, status, reason)` after each."""
    around, waiting = around or Surroundings(), _by_load(sweep.runs)
    while waiting and around.has_time():
        with closing(SupervisedWorker(live, sweep.run_limit_s)) as own:
            workers = [own, *(around.others if workload_of(waiting[0]).is_on_each_node() else [])]
            _start(workers, sweep, live)
            healthy = True
            while waiting and healthy and around.has_time():
                run = waiting.pop(0)
                answer = _attempt(run, workers, live, around)
                intact = answer.pop("intact", False) and len(workers) == 1
                around.close_run(run, answer)
                live.end_run(run, **answer)
                on_end(run, answer["status"], answer["reason"])
                # An error can leave a device unusable or its memory in pieces.
                healthy = intact or answer["status"] == COMPLETE


def _attempt(run: Run, workers: Sequence[Worker], live: LiveRecording, around: Surroundings) -> dict[str, Any]:
    needed = workload_of(run).node_count(around.most_nodes)
    if needed > around.most_nodes:
        live.begin_run(run)
        reason = f"it needs {needed} nodes, and the platform has {around.most_nodes}"
        return {"status": UNSUPPORTED, "reason": reason, "intact": True}
    first = asdict(around.nodes())
    each = [{"run": asdict(run), "nodes": {**first, "index": index}} for index in range(len(workers))]
    answer = _ask_all(workers, "load", each)
    live.begin_run(run)
    return _ask_all(workers, "run", each) if answer["status"] == COMPLETE else answer


def _ask_all(workers: Sequence[Worker], do: str, arguments: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the first node's answer, or the first failure. That ends the others, which would wait for ever."""
    if len(workers) == 1:
        return workers[0].ask(do, **arguments[0])
    arrived: queue.SimpleQueue[tuple[int, Any]] = queue.SimpleQueue()

    def ask(index: int) -> None:
        try:
            arrived.put((index, workers[index].ask(do, **arguments[index])))
        except Exception as error:
            arrived.put((index, error))

    for index in range(len(workers)):
        threading.Thread(target=ask, args=(index,), daemon=True).start()
    answers: dict[int, Any] = {}
    failed = None
    while len(answers) < len(workers):
        index, answer = arrived.get()
        answers[index] = answer
        if failed is None and (isinstance(answer, Exception) or answer["status"] != COMPLETE):
            failed = index
            for worker in workers:
                worker.stop()
    for error in answers.values():
        if isinstance(error, Exception):
            raise error
    chosen: dict[str, Any] = answers[failed or 0]
    return {**chosen, "reason": f"node {failed}: {chosen['reason']}"} if failed else chosen


def _by_load(runs: list[Run]) -> list[Run]:
    """Within each repeat, put the runs that share what they load together. They keep their seeded order."""
    groups: dict[Any, list[Run]] = {}
    for run in runs:
        groups.setdefault((run.repeat, workload_of(run).shared()), []).append(run)
    return [run for group in groups.values() for run in group]


def _start(workers: Sequence[Worker], sweep: Sweep, live: LiveRecording) -> None:
    keys = ("device", "threads", "warmup_s", "phase_s", "terminal", "models", "cache")
    settings = {key: getattr(sweep, key) for key in keys}
    settings.update(workload=sweep.runs[0].workload, steadiness=asdict(sweep.steadiness))
    answer = _ask_all(workers, "start", [settings] * len(workers))
    if answer["status"] != COMPLETE:
        raise WattathlonError(f"the workload did not start: {answer['reason']}. See {live.folder / OUTPUT}")
