"""What Slurm granted, from what the batch script saved: a container has no Slurm commands."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from wattathlon.record.meters.sysfs import optional_text

BEGUN, JOB, NODES, PARTITION, NEIGHBOURS = (
    f"slurm-{name}.txt" for name in ("begun", "job", "nodes", "partition", "neighbours")
)


@dataclass(frozen=True)
class Allocation:
    job: str
    nodes: str
    partition: str
    account: str
    cpus: int | None
    gpus: int | None
    """Over all nodes, where Slurm counts them."""
    exclusive: bool
    """True only where it is seen that no other job can have any of the nodes' CPUs."""
    ends_s: float | None
    """The Unix time at which the time limit is reached."""


def read_allocation(folder: Path) -> Allocation | None:
    if not (folder / BEGUN).exists():
        return None
    begun_s, _, job_id = optional_text(folder / BEGUN).strip().partition(" ")
    job = _fields(optional_text(folder / JOB))
    nodes = [_fields(line) for line in optional_text(folder / NODES).splitlines() if line.strip()]
    usable = [_number(node.get("CPUEfctv", node.get("CPUTot"))) for node in nodes]
    cpus = _number(job.get("NumCPUs"))
    has_all = bool(usable and cpus and None not in usable and cpus >= sum(filter(None, usable)))
    is_alone = optional_text(folder / NEIGHBOURS).split() == [job_id]
    gpus = re.search(r"gres/gpu=(\d{1,9})", job.get("AllocTRES", job.get("TRES", "")))
    begun = _number(begun_s)
    limit_s, run_s = _seconds(job.get("TimeLimit", "")), _seconds(job.get("RunTime", ""))
    return Allocation(
        job_id,
        job.get("NodeList", ""),
        job.get("Partition", ""),
        job.get("Account", ""),
        cpus,
        int(gpus[1]) if gpus else None,
        has_all and is_alone and job.get("OverSubscribe") in ("NO", "OK") and not _is_forced(folder),
        begun + limit_s - (run_s or 0) if limit_s and begun else None,
    )


def _is_forced(folder: Path) -> bool:
    """Such a partition puts later jobs on the same CPUs, whatever this one asked for."""
    sharing = _fields(optional_text(folder / PARTITION)).get("OverSubscribe", "")
    return sharing.startswith("FORCE") and sharing != "FORCE:1"


def _fields(text: str) -> dict[str, str]:
    """Of a key that appears twice the first counts, since paths and comments come later."""
    return dict(reversed(re.findall(r"(?:^|\s)([\w/:]+)=(\S*)", text)))


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 20 else None


def _seconds(text: str) -> int | None:
    parts = re.fullmatch(r"(?:(\d{1,9})-)?(\d{1,9}):(\d{1,9}):(\d{1,9})", text)
    return sum(int(part or 0) * size for part, size in zip(parts.groups(), (86_400, 3600, 60, 1))) if parts else None
