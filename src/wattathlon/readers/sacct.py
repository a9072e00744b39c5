"""Slurm's accounting: one sum of joules for each job, over all of its time and all of its nodes."""

import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from wattathlon.errors import InputError
from wattathlon.files import read_head, read_log
from wattathlon.readers.clock import to_unix_ns
from wattathlon.readers.layout import PLAIN, Layout
from wattathlon.readers.recording import LOG, OWN_CLOCK, Recording, Samples
from wattathlon.readers.sacct_table import Row, has_header, nodes_of, rows
from wattathlon.record.meter import Meter

FORMAT = "sacct"
JOBS, CONFIG, NODES = "sacct.txt", "config.txt", "nodes.txt"
PLUGIN_LINE = re.compile(r"^AcctGatherEnergyType *=(.*)$", re.MULTILINE | re.IGNORECASE)
WHOLE_NODES = ("node", "the job's nodes, as their BMCs report them")
PLUGINS = {
    **dict.fromkeys(("ipmi", "xcc", "pm_counters", "ibmaem"), WHOLE_NODES),
    "rapl": ("cpu", "the CPU packages and DRAM of the job's nodes, and no GPU"),
    "gpu": ("accelerator", "the job's GPUs, and nothing else"),
}
UNFINISHED = ("PENDING", "RUNNING", "SUSPENDED", "COMPLETING")
NO_TIME = ("", "unknown", "none")
PREFIXES = {"": 1.0, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
ENERGY = re.compile(r"(\d+(?:\.\d\d?(?=[KMGTP]))?)([KMGTP]?)")
"""A point with no prefix after it is a spreadsheet's, and may mark thousands."""
JOB_ID = re.compile(r"\d+([_+]\d+|_\[.*)?|s[0-9A-Z]{13}")
NO_VALUE_J = 1e18
"""Slurm's 64-bit markers for no value lie above this, in any spelling."""
NO_VALUE_32 = (2**32 - 2, 2**32 - 1)


@dataclass(frozen=True)
class Job:
    id: str
    start_ns: int
    end_ns: int
    joules: float
    nodes: frozenset[str]
    exclusive: bool


def files(path: Path) -> dict[str, Path]:
    if path.is_dir():
        beside = {name: path / name for name in (JOBS, CONFIG, NODES) if (path / name).is_file()}
        return beside if JOBS in beside else {}
    return {JOBS: path} if has_header(read_head(path)) else {}


def read(paths: dict[str, Path], zone: str | None, layout: Layout = PLAIN) -> Recording:
    recording = Recording(FORMAT, 0, 0)
    jobs = _jobs(paths, zone, recording)
    load = _load(read_log(paths[CONFIG]) if CONFIG in paths else "", recording.warnings)
    for number, (counted, lane) in enumerate(_lanes(jobs, recording.warnings), start=1):
        name = "job" if number == 1 else f"job-{number}"
        nodes = frozenset().union(*(job.nodes for job in lane))
        host, shared = min(nodes) if len(nodes) == 1 else "", not all(job.exclusive for job in lane)
        meter = Meter(
            name, name, LOG, name, "window_energy", "J", *load, None, host, "unknown", counted=counted, shared=shared
        )
        start_ns, end_ns = np.array([(job.start_ns, job.end_ns) for job in lane], dtype=np.int64).T
        recording.add(meter, Samples(end_ns, np.array([job.joules for job in lane]), start_ns))
    if not all(job.exclusive for job in jobs):
        recording.warnings.append("Slurm meters whole nodes, and other jobs may have drawn from these too")
    recording.warnings = list(dict.fromkeys(recording.warnings))
    return recording.spanning()


def job_id(row: Row) -> str:
    return row.get("jobid") or row.get("jobidraw", "")


def is_unfinished(row: Row) -> bool:
    return row.get("state", "").upper().startswith(UNFINISHED) or row.get("end", "0").lower() in NO_TIME


def joules_of(row: Row, place: str) -> float:
    """NaN for Slurm's several ways of saying that nothing was measured."""
    text = row.get("consumedenergyraw", row.get("consumedenergy", ""))
    number = ENERGY.fullmatch(text.upper())
    if not number and text.lower() not in ("", "n/a", "nan") and not text.endswith("?"):
        raise InputError(f"{place}: {text!r} is not a number of joules. Ask for sacct -P -o ...,ConsumedEnergyRaw.")
    joules = float(number[1]) * PREFIXES[number[2]] if number else 0
    return joules if 0 < joules < NO_VALUE_J and joules not in NO_VALUE_32 else np.nan


def _jobs(paths: dict[str, Path], zone: str | None, recording: Recording) -> list[Job]:
    path, warnings = paths[JOBS], recording.warnings
    text, node_cpus = read_log(path), _node_cpus(read_log(paths[NODES]) if NODES in paths else "")
    jobs: list[Job] = []
    for number, row in rows(text, path).items():
        place, name = f"{path}: line {number}", job_id(row)
        # Steps overlap on a node, and the job's own row already holds its energy.
        if "." in name:
            continue
        if not JOB_ID.fullmatch(name) and not is_unfinished(row):
            raise InputError(f"{place}: {name!r} is not a whole job id, so it may be a step's. Run sacct with -P.")
        if is_unfinished(row) or row.get("start", "0").lower() in NO_TIME:
            warnings.append(f"job {name} has not ended, or never ran, so it has no energy yet")
            continue
        if number > text.count("\n") and list(row)[-1].startswith("consumedenergy") and "|" in text:
            warnings.append(f"{path.name} ends with no line break, so the energy of job {name} may be cut short")
        nodes = frozenset() if row.get("nodelist", "").endswith("+") else frozenset(nodes_of(row.get("nodelist", "")))
        span_ns = _span_ns(row, jobs[-1].end_ns if jobs else 0, zone, recording, path, place)
        job = Job(name, *span_ns, joules_of(row, place), nodes, _is_exclusive(row, nodes, node_cpus))
        if np.isnan(job.joules):
            warnings.append(f"Slurm has no energy for job {name}")
        elif "consumedenergyraw" not in row and not row["consumedenergy"].isdigit():
            warnings.append("ConsumedEnergy is rounded to as few as 3 digits. ConsumedEnergyRaw is exact")
        jobs.append(job)
    if not jobs:
        raise InputError(
            f"{path}: no row is a finished job's own. Steps overlap, so run sacct -j JOB once it has ended."
        )
    return list({(job.id, job.start_ns): job for job in jobs}.values())


def _span_ns(
    row: Row, after_ns: int, zone: str | None, recording: Recording, path: Path, place: str
) -> tuple[int, int]:
    edges_ns = {}
    for field in row.keys() & {"start", "end"}:
        if re.fullmatch(r"[1-6]\d{9}", row[field]):
            edges_ns[field] = int(row[field]) * 10**9
        else:
            edges_ns[field] = int(to_unix_ns([_local_time(row[field], place)], zone, path)[0])
            recording.zone_known = zone is not None
    if len(edges_ns) == 2:
        start_ns, end_ns = edges_ns["start"], edges_ns["end"]
    else:
        elapsed_ns = _elapsed_s(row, place) * 10**9
        start_ns = edges_ns["end"] - elapsed_ns if "end" in edges_ns else edges_ns.get("start", after_ns)
        end_ns = start_ns + elapsed_ns
        recording.clock = recording.clock if edges_ns else OWN_CLOCK
    if end_ns < start_ns:
        raise InputError(f"{place}: the job ends before it starts. Run sacct with SLURM_TIME_FORMAT=%s.")
    # Times are whole seconds, and a window of no length could hold no joules.
    return start_ns, max(end_ns, start_ns + 10**9)


def _local_time(text: str, place: str) -> datetime:
    try:
        if re.fullmatch(r"(19[7-9]|20\d)\d-\d\d-\d\d[T ]\d\d:\d\d:\d\d", text.upper()):
            return datetime.fromisoformat(text.upper())
    except ValueError:
        pass
    raise InputError(f"{place}: {text!r} is not a time like 2024-03-04T12:00:00. Run sacct with SLURM_TIME_FORMAT=%s.")


def _elapsed_s(row: Row, place: str) -> int:
    if re.fullmatch(r"\d{1,8}", row.get("elapsedraw", "")):
        return int(row["elapsedraw"])
    parts = re.fullmatch(r"(?:(\d{1,3})-)?(\d\d):(\d\d):(\d\d)", row.get("elapsed", ""))
    if not parts:
        raise InputError(f"{place}: the job's time is not given. Add Start,End to the fields of sacct -o.")
    return sum(int(part or 0) * size for part, size in zip(parts.groups(), (86400, 3600, 60, 1), strict=True))


def _node_cpus(sinfo: str) -> dict[str, int]:
    """Return the CPUs of each node that no partition oversubscribes."""
    listed = re.findall(r"^(\S+)\|(\d{1,9})\|(\S+) *$", sinfo, re.MULTILINE)
    oversubscribed = {node for node, _, sharing in listed if sharing not in ("NO", "EXCLUSIVE")}
    return {node: int(cpus) for node, cpus, _ in listed if node not in oversubscribed}


def _is_exclusive(row: Row, nodes: frozenset[str], node_cpus: dict[str, int]) -> bool:
    """Only the newest Slurm records it, but a job that holds every CPU of its nodes leaves none to others."""
    if row.get("exclusive", "").upper() == "NODE":
        return True
    return (
        bool(nodes)
        and nodes <= node_cpus.keys()
        and row.get("alloccpus") == str(sum(map(node_cpus.__getitem__, nodes)))
    )


def _load(config: str, warnings: list[str]) -> tuple[str, str]:
    line = PLUGIN_LINE.search(config)
    plugins = re.findall(r"(?:acct_gather_energy/)?(\w+)", line[1]) if line else []
    loads = {PLUGINS.get(plugin, ("", "")) for plugin in plugins}
    if len(loads) == 1 and (load := loads.pop())[0]:
        warnings += [] if load == WHOLE_NODES else [f"Slurm's {plugins[0]} plugin reads only {load[1]}"]
        return load
    warnings.append(
        "what Slurm's joules cover is unknown. See AcctGatherEnergyType in `scontrol show config`: ipmi, xcc and "
        "pm_counters read the node, rapl only CPUs and DRAM, and gpu only GPUs"
    )
    return "unattributed", "unknown"


def _lanes(jobs: list[Job], warnings: list[str]) -> list[tuple[bool, list[Job]]]:
    """Put jobs that follow one another on one meter, and say whether it counts."""
    lanes: list[tuple[bool, list[Job]]] = []
    for job in sorted(jobs, key=lambda job: (job.start_ns, -job.end_ns)):
        running = [lane[-1] for counted, lane in lanes if counted and lane[-1].end_ns > job.start_ns]
        twin = next((other for other in running if other.nodes & job.nodes and other.joules > 0), None)
        if twin:
            warnings.append(
                f"job {job.id} is not counted: it shared a node with job {twin.id}, and each has its joules"
            )
        elif running and not job.nodes:
            warnings.append("jobs overlap in time, and any that shared a node count its joules twice. Add NodeList")
        free = (lane for counted, lane in lanes if counted == (not twin) and lane[-1].end_ns <= job.start_ns)
        if lane := next(free, None):
            lane.append(job)
        else:
            lanes.append((not twin, [job]))
    return lanes
