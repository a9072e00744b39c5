"""MLPerf Training's energy to train, by its own rule, to check against its tables."""

import json
from typing import Any

import pandas as pd

from wattathlon.analysis.results import Benchmark
from wattathlon.analysis.table import Table
from wattathlon.attribution.mlperf_training import dropped_at_each_end, kept_by_rule, runs_wanted
from wattathlon.readers.mlperf_training import BY_RULE
from wattathlon.record.format import COMPLETE

COLUMNS = ["system", "setting", "runs", "runs_kept", "scaling_factor", "time_to_train_s", "energy_to_train_j"]
COLUMNS += ["nodes_j", "switches_j", "basis", "note"]
CAPTION = (
    "MLPerf's rule, not the trapezoid: each node's mean power over its whole log, times its conversion efficiency and "
    "the run's time, plus the switches' declared power. The fastest and slowest runs are dropped, and the mean of the "
    "rest is multiplied by the scaling factor. The rule has no interval. Boundary: system."
)


def tables(benchmark: Benchmark) -> list[Table]:
    runs = benchmark.runs[benchmark.runs.workload == "imported"]
    rows = [
        {"system": system, "setting": setting, "runs": len(own), **_score(own)}
        for (system, setting), own in runs.groupby(["system", "setting"])
        if any(BY_RULE in json.loads(text) for text in own.results)
    ]
    name, title = benchmark.table_name("energy_to_train"), "Energy to train, by MLPerf's rule"
    return [Table(name, pd.DataFrame(rows, columns=COLUMNS), title, CAPTION, benchmark=benchmark.name)] if rows else []


def _score(runs: pd.DataFrame) -> dict[str, Any]:
    results = [json.loads(text) for text in runs.results[runs.status == COMPLETE]]
    if not results or any(BY_RULE not in result for result in results):
        return _missing("a run lacks the power logs or markers that the rule needs")
    model, converged = results[0]["benchmark"], pd.DataFrame([result[BY_RULE] for result in results])
    if len(converged[["nodes", "switches", "scaling_factor"]].drop_duplicates()) > 1:
        return _missing("the runs differ in their power logs or their scaling_factor")
    chosen = kept_by_rule(model, len(runs), len(converged))
    if chosen is None:
        dropped = dropped_at_each_end(model)
        return _missing(f"{len(converged)} of {len(runs)} run(s) converged, and the rule drops {dropped} at each end")
    kept = converged.sort_values("duration_s", kind="stable").iloc[chosen]
    stated = results[0][BY_RULE]["scaling_factor"]
    scaled = kept[["duration_s", "nodes_j", "switches_j"]].mean() * (stated or 1.0)
    notes = [] if (wanted := runs_wanted(model)) in (None, len(runs)) else [f"MLPerf wants {wanted} runs"]
    notes += [] if stated else ["no scaling_factor is given, so it is taken as 1"]
    return {
        "runs_kept": len(kept),
        "scaling_factor": stated or 1.0,
        "time_to_train_s": scaled.duration_s,
        "energy_to_train_j": scaled.nodes_j + scaled.switches_j,
        "nodes_j": scaled.nodes_j,
        "switches_j": scaled.switches_j,
        "basis": "declared" if kept.switches.any() else "measured",
        "note": "; ".join(notes),
    }


def _missing(cause: str) -> dict[str, Any]:
    return {"basis": "missing", "note": cause}
