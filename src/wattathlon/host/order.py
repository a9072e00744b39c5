"""All that a host needs to measure some runs of one benchmark, as plain JSON."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Callable, Hashable

from wattathlon.host.arranging import Entry
from wattathlon.record.format import Run
from wattathlon.record.meter import Wanted
from wattathlon.workloads import workload_of


@dataclass(frozen=True)
class Order:
    platform: str
    benchmark: str
    runs: list[Run]
    device: str | None
    """None where the workload chooses its own."""
    threads: int | None
    measure: dict[str, Any]
    wanted: Wanted
    entries: dict[str, Entry]
    telemetry: list[str]
    header: dict[str, Any]
    """What to store with each recording."""
    study_path: str
    platform_path: str
    """These two are for messages."""
    most_nodes: int = 1
    """The nodes that the platform has for work."""
    nodes: int = 1
    """Those of them that this launch has. They come first."""
    support_nodes: int = 0
    lead_address: str | None = None
    token: str = ""
    """What another node shows to the first."""
    models: dict[str, dict[str, str]] = field(default_factory=dict)
    """The `name` and `revision` of each pretrained model, by `Pretrained.key`."""

    @classmethod
    def of_json(cls, content: dict[str, Any]) -> Order:
        entries = {name: Entry(**entry) for name, entry in content["entries"].items()}
        runs = [Run(**run) for run in content["runs"]]
        return replace(cls(**content), runs=runs, wanted=Wanted(**content["wanted"]), entries=entries)


def nodes_for(run: Run, most: int) -> int:
    """A run that needs more than there are is refused on one."""
    needed = workload_of(run).node_count(most)
    return needed if needed <= most else 1


def alike(runs: list[Run], kind_of: Callable[[Run], Hashable]) -> list[list[Run]]:
    """Group runs by kind. With several kinds, each repeat is apart, so that a study cut short has a whole grid."""
    kinds = [kind_of(run) for run in runs]
    groups: dict[Hashable, list[Run]] = {}
    is_mixed = len(set(kinds)) > 1
    for run, kind in zip(runs, kinds):
        groups.setdefault((run.repeat if is_mixed else 0, kind), []).append(run)
    return list(groups.values())
