"""The coordinates along `run`: what each row is, and whether it counts."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from wattathlon.attribution import summaries
from wattathlon.attribution.entry import Entry
from wattathlon.attribution.level import Site
from wattathlon.dataset.netcdf import TIME, texts
from wattathlon.record.format import Attempt, Run
from wattathlon.study.ledger import precedence
from wattathlon.study.plan import Plan
from wattathlon.study.spec import Platform

SETUP = "setup"
DESCRIPTIONS = {
    "run": "one attempt at a run, or the setup that a recording's runs share",
    "run_id": "hash of the platform's name, workload, parameters, seed and repeat",
    "status": "complete, failed, out_of_memory, unsupported, incomplete or setup",
    "reason": "why it is not complete",
    "counted": "whether this is the attempt that stands for its run",
    "platform": "system under test",
    "accelerator": "id of its device, where the platform states it",
    "benchmark": "named workload",
    "benchmarks": "JSON list of every benchmark that asks for this run",
    "workload": "kind of work",
    "seed": "seed of weights and inputs",
    "repeat": "repeat, from 0",
    "boundary": "what total_energy covers: accelerator, node or system",
    "covers": "the subsystems that total_energy is limited to; empty if one meter encloses everything",
    "recording": "id of the recording, and name of its trace",
    "hosts": "the hosts that were metered, where they are known",
    "environment": "JSON: hardware, driver, framework and what was metered",
    "results": "JSON: what the workload returned",
    "warnings": "JSON list of reasons to doubt this row",
    "verdict": "JSON: its grade, what each check found with the remedy, and its EE HPC WG level",
    "start": "when it began",
}
DEVICES = {
    "devices_used": "devices that the run worked on, over all nodes",
    "devices_allocated": "devices that were held for it, used or not",
}
# The parameters of these are the user's own, so their units are not known.
OWN_PARAMETERS = ("command", "imported")
PARAMETER_UNITS = {"_s": "s", "_bytes": "byte"}


def run_coordinates(
    entries: list[Entry], plan: Plan, tabled: Sequence[summaries.SummaryRow] = ()
) -> dict[str, xr.Variable]:
    asked_by: dict[str, list[str]] = {}
    for job in plan.jobs:
        for run in job.runs:
            asked_by.setdefault(run.id, []).append(job.benchmark)
    counted = _counted(entries, plan, set(asked_by))
    renamed = _renamed(entries, asked_by)
    idle_phases = {"idle", plan.study.analysis.idle_phase}
    at_idle = {entry.recording.platform for entry in entries if any(map(entry.measures_idle, idle_phases))}
    rows = [
        _labels(entry, asked_by, renamed, entry.label in counted) | _by_platform(entry, plan, at_idle)
        for entry in entries
    ]
    rows += summaries.labels(list(tabled), plan)
    coordinates = {}
    for name, description in DESCRIPTIONS.items():
        values = [row[name] for row in rows]
        dtype = {"counted": bool, "seed": np.int64, "repeat": np.int64, "start": np.int64}.get(name)
        units = TIME if name == "start" else {"units": "1"} if dtype is np.int64 else {}
        attributes = {"long_name": description, **units}
        coordinates[name] = xr.Variable("run", np.array(values, dtype) if dtype else texts(values), attributes)
    attempts = [*(entry.row.attempt for entry in entries), *(row.attempt for row in tabled)]
    for name, description in DEVICES.items():
        counts = [_count(attempt.results.get(name) if attempt else None) for attempt in attempts]
        coordinates[name] = xr.Variable("run", np.array(counts, np.float64), {"long_name": description, "units": "1"})
    parameters = [attempt.run.parameters if attempt else {} for attempt in attempts]
    own = {name for one in attempts if one and one.run.workload in OWN_PARAMETERS for name in one.run.parameters}
    ours = {name for one in attempts if one and one.run.workload not in OWN_PARAMETERS for name in one.run.parameters}
    for name in sorted(own | ours):
        coordinates[f"param_{name}"] = _parameter(name, [row.get(name) for row in parameters], name in ours)
    return coordinates


def _by_platform(entry: Entry, plan: Plan, at_idle: set[str]) -> dict[str, str]:
    platform = plan.known_platforms.get(entry.recording.platform) or Platform()
    site = Site(entry.recording.boundary, entry.recording.platform in at_idle, platform.system_nodes)
    return {"verdict": json.dumps(entry.verdict(site)), "accelerator": platform.accelerator or ""}


def _counted(entries: list[Entry], plan: Plan, planned: set[str]) -> set[str]:
    tries: dict[str, list[tuple[tuple[bool, bool, int], str]]] = {}
    for entry in entries:
        attempt = entry.row.attempt
        if attempt is None:
            continue
        # A log that its platform no longer lists has been corrected or withdrawn.
        listing = attempt.run.workload == "imported" and entry.recording.platform in plan.platforms
        if not listing or attempt.run.id in planned:
            tries.setdefault(attempt.run.id, []).append((precedence(attempt.status, attempt.start_ns), entry.label))
    return {max(attempts)[1] for attempts in tries.values()}


def _renamed(entries: list[Entry], asked_by: dict[str, list[str]]) -> dict[str, str]:
    """Follow a benchmark's new name through the runs that it still asks for, so that its older runs follow too."""
    in_use = {name for names in asked_by.values() for name in names}
    runs = [entry.row.attempt.run for entry in entries if entry.row.attempt]
    return {run.benchmark: asked_by[run.id][0] for run in runs if run.id in asked_by and run.benchmark not in in_use}


def _labels(entry: Entry, asked_by: dict[str, list[str]], renamed: dict[str, str], counted: bool) -> dict[str, Any]:
    recording, tree = entry.recording, entry.account.tree
    attempt = entry.row.attempt or Attempt(Run(SETUP, "", ""), entry.row.start_ns, status=SETUP, reason="")
    run = attempt.run if entry.row.attempt or not recording.attempts else recording.attempts[0].run
    benchmarks = asked_by.get(run.id, [renamed.get(run.benchmark, run.benchmark)])
    benchmark = run.benchmark if run.benchmark in benchmarks else benchmarks[0]
    return {
        "run": entry.label,
        "run_id": attempt.run.id,
        "status": attempt.status,
        "reason": attempt.reason,
        "counted": counted,
        "platform": recording.platform,
        "benchmark": benchmark,
        "benchmarks": json.dumps(benchmarks if entry.row.attempt else [benchmark]),
        "workload": run.workload,
        "seed": run.seed,
        "repeat": attempt.run.repeat,
        "boundary": recording.boundary or tree.boundary(),
        "covers": tree.covers(),
        "recording": recording.id,
        "hosts": " ".join(sorted({meter.host for meter in tree.meters} - {""})),
        "environment": json.dumps({**recording.environment, "metered": tree.metered()}, sort_keys=True),
        "results": json.dumps(attempt.results, sort_keys=True),
        "warnings": json.dumps(entry.warnings),
        "start": attempt.start_ns,
    }


def _count(value: Any) -> float:
    return float(value) if isinstance(value, int | float) and not isinstance(value, bool) else np.nan


def _parameter(name: str, values: list[Any], has_unit: bool) -> xr.Variable:
    attributes = {"long_name": f"parameter {name}"}
    if all(value is None or isinstance(value, int | float) for value in values):
        data = np.array(values, dtype=np.float64)
        if has_unit:
            by_ending = (unit for ending, unit in PARAMETER_UNITS.items() if name.endswith(ending))
            attributes["units"] = "s-1" if name == "rate" else next(by_ending, "1")
    else:
        data = texts("" if value is None else str(value) for value in values)
    return xr.Variable("run", data, attributes)
