"""What the rules' scripts can ask for. Measuring is not among it, since that needs a fresh process."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from wattathlon.pipeline import measuring, stages, supplying
from wattathlon.pipeline.invocation import Invocation
from wattathlon.pipeline.job import job


@dataclass(frozen=True)
class Task:
    function: Callable[..., None]
    doing: str = ""
    library: str | None = None
    """The module that it imports late, which a job server loads once for all jobs."""


def _supplying(function: Callable[..., None]) -> Callable[[Invocation, str], None]:
    def supply(invocation: Invocation, manifest: str) -> None:
        function(invocation.plan, invocation.request, invocation.supply_manifests[manifest], manifest)

    return supply


def _figures(_: Invocation, tables_index: str, index: str, workers: int) -> None:
    stages.figures(tables_index, index, workers)


TASKS = {
    "fetch": Task(_supplying(supplying.fetch)),
    "simulate": Task(_supplying(supplying.simulate)),
    "telemetry": Task(measuring.telemetry, library="wattathlon.dataset.telemetry"),
    "consolidate": Task(stages.consolidate, "Consolidating the recordings", "wattathlon.dataset.consolidate"),
    "attribute": Task(stages.attribute, "Attributing energy", "wattathlon.attribution.study"),
    "analyse": Task(stages.analyse, "Writing the tables", "wattathlon.analysis"),
    "figures": Task(_figures, "Drawing the figures", "wattathlon.figures"),
    "report": Task(stages.report, "Writing the report", "wattathlon.report"),
}


def carry_out(order: Mapping[str, Any]) -> None:
    task = TASKS[order["task"]]
    with job(order, order["log"], task.doing) as invocation:
        task.function(invocation, *order["arguments"])
