"""The rows of `study.nc` that come from tables of results. They have no samples, so nothing is integrated."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from wattathlon.attribution.estimate import COMPONENTS
from wattathlon.attribution.tree import MISSING, Tree
from wattathlon.attribution.uncertainty import accuracy_of, instrument_of
from wattathlon.dataset.netcdf import NO_TIME
from wattathlon.readers.recording import Recording
from wattathlon.readers.results_mapping import WORKLOAD
from wattathlon.record.format import COMPLETE, Attempt
from wattathlon.record.meter import Meter
from wattathlon.study.plan import Plan

PHASE = "request"
VERDICT = {
    "grade": "unchecked",
    "summary": "Unchecked: a summary has no samples.",
    "findings": [],
    "coverage": 0.0,
    "level": 0,
    "held_back_by": ["it has no samples"],
}


@dataclass(frozen=True)
class SummaryRow:
    recording: Recording
    attempt: Attempt

    @property
    def label(self) -> str:
        return f"{self.recording.id}/{self.attempt.results['line']}"

    @property
    def meter(self) -> Meter:
        return self.recording.meters[0]

    @property
    def energy_j(self) -> float:
        return float(self.attempt.results.get("energy_j", np.nan)) if self.meter.counted else np.nan


def rows_of(recordings: list[Recording]) -> list[SummaryRow]:
    return [SummaryRow(recording, attempt) for recording in recordings for attempt in recording.attempts]


def labels(rows: list[SummaryRow], plan: Plan) -> list[dict[str, Any]]:
    """Of one run in two tables, the row with an energy counts. A table that is no longer listed was withdrawn."""
    listed = {f"log-{run_id}" for job in plan.jobs for run_id in job.logs}
    standing: dict[str, list[SummaryRow]] = {}
    for row in rows:
        if row.recording.id in listed or row.recording.platform not in plan.platforms:
            standing.setdefault(row.attempt.run.id, []).append(row)
    counted = {max(same, key=lambda row: (row.energy_j > 0, row.label)).label for same in standing.values()}
    verdict, labelled = json.dumps(VERDICT), []
    for row in rows:
        recording, attempt, run = row.recording, row.attempt, row.attempt.run
        tree, platform = Tree([row.meter], {row.meter.name: None}), plan.known_platforms.get(recording.platform)
        doubt = attempt.results.get("doubt")
        doubts = [f"a row is left out of the comparisons: {doubt}"] if doubt else []
        labelled.append(
            {
                "run": row.label,
                "run_id": run.id,
                "status": attempt.status,
                "reason": attempt.reason,
                "counted": row.label in counted,
                "platform": recording.platform,
                "accelerator": (platform and platform.accelerator) or "",
                "benchmark": run.benchmark,
                "benchmarks": json.dumps(sorted({one.attempt.run.benchmark for one in standing.get(run.id, [row])})),
                "workload": WORKLOAD,
                "seed": 0,
                "repeat": run.repeat,
                "boundary": recording.boundary or tree.boundary(),
                "covers": tree.covers(),
                "recording": recording.id,
                "hosts": row.meter.host,
                "environment": '{"origin": "a table of results"}',
                "results": json.dumps(attempt.results, sort_keys=True),
                "warnings": json.dumps([*recording.warnings, *doubts]),
                "verdict": verdict,
                "start": NO_TIME,
            }
        )
    return labelled


def fill(variables: dict[str, xr.Variable], rows: list[SummaryRow], names: dict[str, list[str]]) -> None:
    """Write the rows' values at the end of `run`. The interval is the meter's accuracy: no other error is known."""
    if not rows:
        return
    joules, accuracy = np.array([(row.energy_j, accuracy_of(row.meter)) for row in rows]).T
    width, known = joules * accuracy, ~np.isnan(joules)
    basis = np.where(known, [row.meter.basis for row in rows], MISSING)
    budget = np.outer(width, [name == "gain" for name in COMPONENTS])
    values: dict[str, Any] = {
        **dict.fromkeys(["energy", "total_energy", "meter_energy", "run_energy"], joules),
        **{f"{name}_uncertainty": width for name in ("energy", "total_energy", "meter_energy", "run_energy")},
        **dict.fromkeys(["basis", "total_basis", "meter_basis"], basis),
        **dict.fromkeys(["coverage", "meter_coverage"], 1.0 * known),
        **dict.fromkeys(["energy_budget", "total_energy_budget"], budget),
        **dict.fromkeys(["meter_error", "run_meter_error"], 0 * joules[:, None]),
        **dict.fromkeys(["instances", "iterations"], 1),
        "duration": [row.attempt.results.get("request_s", np.nan) for row in rows],
        "tokens": [row.attempt.results.get("tokens", np.nan) for row in rows],
        "complete": [row.attempt.status == COMPLETE for row in rows],
        "meter_role": "root",
        "meter_subsystem": [row.meter.subsystem for row in rows],
        "meter_accuracy": accuracy,
        "meter_instrument": [instrument_of(row.meter, row.recording) for row in rows],
        "meter_source": [row.meter.source for row in rows],
    }
    places: dict[str, Any] = {
        "run": np.arange(-len(rows), 0),
        "phase": np.full(len(rows), names["phase"].index(PHASE)),
        "subsystem": [names["subsystem"].index(row.meter.subsystem) for row in rows],
        "meter": [names["meter"].index(row.meter.name) for row in rows],
    }
    for name, own in values.items():
        variable = variables[name]
        is_text = variable.dtype.kind == "U"
        data = variable.values.astype(object) if is_text else variable.values
        data[tuple(places[str(dimension)] for dimension in variable.dims if dimension in places)] = own
        variables[name] = variable.copy(data=data.astype(str) if is_text else data)
