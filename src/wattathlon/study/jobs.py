"""A platform's runs, grouped into one job for each benchmark."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from wattathlon.record.format import Run
from wattathlon.record.origin import run_id
from wattathlon.study.checksums import Checksums
from wattathlon.study.devices import probe
from wattathlon.study.document import Document
from wattathlon.study.grid import Grid
from wattathlon.study.ledger import Ledger
from wattathlon.study.logs import PlannedLog, planned_logs
from wattathlon.study.spec import Benchmark, LogEntry, Platform, Study
from wattathlon.study.stored_logs import StoredLogs
from wattathlon.study.supply import Supply
from wattathlon.workloads import WORKLOADS


class Job(BaseModel):
    platform: str
    benchmark: str
    runs: list[Run]
    """In the order to measure them."""
    device: str | None = None
    logs: dict[str, PlannedLog] = {}
    """By run id, where the platform has logs."""


def live_jobs(
    platform: Platform, document: Document, study: Study, grids: dict[str, Grid], ledger: Ledger, held: bool
) -> Iterator[Job]:
    """A platform that is `held` has the device that it was recorded on, since this host is not asked."""
    name = str(platform.name)
    benchmarks = {key: value for key, value in study.benchmarks.items() if name in (value.platforms or [name])}
    # Both kinds are checked, so that a mistake shows on a host that has no accelerator.
    points = {key: {on: grids[key].points(on, name) for on in (False, True)} for key in benchmarks}
    device: str | None = platform.device
    if device == "auto":
        matters = any(_uses_torch(benchmark) or benchmark.on_accelerator for benchmark in benchmarks.values())
        if matters and platform.is_afar and not held:
            cause = "runs are planned without asking the far side, so `auto` cannot tell its device."
            raise document.error(["device"], f"{cause} Name it, as in `device: cuda`. `wattathlon doctor` finds it.")
        # A study begun on a GPU must not turn into a CPU study on the login node.
        device = (ledger.accelerator_of(name) or ("cpu" if held else probe(device)[0])) if matters else None
    kind = (device or "cpu").partition(":")[0]
    for benchmark_name, benchmark in benchmarks.items():
        runs = []
        for point in points[benchmark_name][kind != "cpu"]:
            parameters = {**point, "device": kind} if _uses_torch(benchmark) else point
            for repeat in range(benchmark.repeats or study.repeats):
                identity = (benchmark.workload, parameters, study.seed, repeat)
                runs.append(Run(run_id(name, *identity), benchmark_name, *identity))
        # The id hashes the seed, so this is a seeded shuffle within each repeat.
        runs.sort(key=lambda run: (run.repeat, run.id))
        # A user's command or server may use any device that it sees.
        known = platform.device == "cpu" or benchmark.workload not in ("command", "endpoint")
        yield Job(platform=name, benchmark=benchmark_name, runs=runs, device=device if known else None)


class LogJobs:
    """Plans the logs of one platform after another, each log once."""

    def __init__(self, ledger: Ledger, checksums: Checksums | None = None) -> None:
        self._ledger, self._stored, self._checksums = ledger, StoredLogs(ledger), checksums
        self._places: dict[str, str] = {}

    def of(self, platform: Platform, document: Document, supply: Supply | None, held: bool) -> list[Job]:
        """A platform that is `held` has the logs that were imported, since its paths are someone else's."""
        name = str(platform.name)
        jobs: dict[str, Job] = {}
        repeats: Counter[object] = Counter()

        def add(entry: LogEntry, logs: dict[str, PlannedLog], place: str) -> None:
            for log_id in [log_id for log_id in logs if log_id not in self._places]:
                self._places[log_id] = place
                job = jobs.setdefault(entry.benchmark, Job(platform=name, benchmark=entry.benchmark, runs=[], logs={}))
                point = (entry.benchmark, _as_key(entry.parameters))
                job.runs.append(Run(log_id, entry.benchmark, "imported", entry.parameters, repeat=repeats[point]))
                repeats[point] += 1
                job.logs[log_id] = logs[log_id]

        for index, entry in enumerate(platform.logs or []):
            key = ("logs", index, "path")
            if held:
                add(entry, self._stored.of(platform, entry, supply), document.place(key))
            for log in [] if held else planned_logs(name, entry, document, key, self._ledger, supply, self._checksums):
                if log.run_id in self._places:
                    cause = f"the same log is listed at {self._places[log.run_id]}."
                    raise document.error(key, f"{cause} Remove one of them.")
                add(entry, {log.run_id: log}, document.place(key))
        for entry, logs, place in self._stored.merged(platform):
            add(entry, logs, place)
        return list(jobs.values())


def _as_key(parameters: dict[str, Any]) -> frozenset[tuple[str, Any]]:
    """Those that a merge brought are unchecked, and may hold lists."""
    return frozenset((name, str(one) if isinstance(one, list | dict) else one) for name, one in parameters.items())


def _uses_torch(benchmark: Benchmark) -> bool:
    return "torch" in WORKLOADS[benchmark.workload].packages
