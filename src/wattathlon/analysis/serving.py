"""How do a server's latency and throughput change with its load, and how many requests fail?"""

import json
import re
from typing import Any

import numpy as np
import pandas as pd

from wattathlon.analysis.parameters import as_numbers
from wattathlon.analysis.points import mean_of, timed, valued
from wattathlon.analysis.results import Benchmark
from wattathlon.analysis.table import Table
from wattathlon.attribution.estimate import Estimate
from wattathlon.attribution.tree import MISSING, weakest
from wattathlon.record.format import COMPLETE
from wattathlon.workloads.endpoint.lengths import TOLERANCES, length_doubt
from wattathlon.workloads.endpoint.reply import FAULTS
from wattathlon.workloads.endpoint.window import LATENCIES, PERCENTILES, SERVE

POINT = ["system", "setting", "load", "level"]
WITH_INTERVAL = [*(f"{name}_s" for name in LATENCIES), "output_tokens_per_s"]
MEANS = [
    *(f"{name}_p{rank}_s" for name in LATENCIES for rank in PERCENTILES),
    *("input_tokens_per_s", "requests_per_s", "in_flight", "window_s", "held_s", "send_delay_p99_s"),
    *("prompt_tokens", "output_tokens", "reasoning_tokens", "cached_tokens", "tokens_per_chunk"),
    *("server_queue_s", "server_prefill_s", "server_decode_s"),
]
COUNTS = ["timed_requests", "sent_requests", "failed_requests", *FAULTS]
LOAD_LABEL = re.compile(r"(^|, )(concurrency|rate)=[^,]*")


def tables(benchmark: Benchmark) -> list[Table]:
    runs = benchmark.runs[(benchmark.runs.workload == "endpoint") & benchmark.runs.counted]
    if runs.empty:
        return []
    rate, concurrency = as_numbers(runs, "rate"), as_numbers(runs, "concurrency")
    runs = runs.assign(
        setting=[LOAD_LABEL.sub("", setting).removeprefix(", ") for setting in runs.setting],
        load=np.where(rate.notna(), "rate", "concurrency"),
        level=rate.fillna(concurrency).fillna(1),
    )
    frame = pd.DataFrame(
        {**dict(zip(POINT, point, strict=True)), **_point(benchmark, own)} for point, own in runs.groupby(POINT)
    )
    caption = (
        "Times are measured at the client, over the requests that began in the steady window and had no fault. Each "
        "percentile is the mean of the repeats' own. Error bars are 95% intervals from the spread over repeats. "
        f"Faults are those of the complete runs, and a run with too many has failed. {_doubts(frame)}"
    )
    title = f"Latency, throughput and faults against {' or '.join(frame.load.unique())}"
    return [Table(benchmark.table_name("serving"), frame, title, caption.strip(), "serving", benchmark.name)]


def _point(benchmark: Benchmark, runs: pd.DataFrame) -> dict[str, Any]:
    complete, stopped = runs[runs.status == COMPLETE], runs[runs.status != COMPLETE]
    results = [json.loads(text) for text in complete.results]
    flat = [{**one, **one["faults"]} for one in results]
    values = pd.DataFrame(flat, columns=[*WITH_INTERVAL, *MEANS, *COUNTS]).astype(float)
    row: dict[str, Any] = {
        "status": COMPLETE if results else stopped.status.iloc[0],
        "runs": len(complete),
        "failed_runs": len(stopped),
        "time_basis": runs.time_basis.iloc[0],
    }
    for name in (*WITH_INTERVAL, *MEANS):
        mean = mean_of([Estimate(value) for value in values[name]], complete)
        row |= timed(mean.estimate, name, mean.runs) if name in WITH_INTERVAL else {name: float(mean.estimate.value)}
    counts = {name: values[name].sum(min_count=1) for name in COUNTS}
    asked = {name: float(runs[f"param_{name}"].iloc[0]) for name in TOLERANCES if f"param_{name}" in runs}
    doubt = next(filter(None, (length_doubt(asked, one) for one in results)), "")
    return {**row, **counts, **_energy(benchmark, complete), "reason": next(iter(stopped.reason), ""), "doubt": doubt}


def _energy(benchmark: Benchmark, runs: pd.DataFrame) -> dict[str, Any]:
    """All of the window's energy is set against its output: while requests overlap, none of it is prefill's alone."""
    windows = benchmark.phases[(benchmark.phases.phase == SERVE) & benchmark.phases.run.isin(runs.run)]
    # Should the meters have changed between repeats, the latest ones stand for the point.
    for name in ("scope", "basis"):
        windows = windows[windows[name].isin(windows.sort_values("start")[name].tail(1))]
    each = [
        benchmark.energies.of(run, [SERVE]) / tokens for run, tokens in zip(windows.run, windows.tokens, strict=True)
    ]
    mean = mean_of(each, windows)
    known = {"scope": windows.scope.iloc[0], "basis": weakest(windows.basis)} if mean.runs else {}
    return {**valued(mean.estimate, "energy_per_token_j"), "scope": "", "basis": MISSING, **known}


def _doubts(frame: pd.DataFrame) -> str:
    doubts = {
        "A server admitted cache hits": (frame.cached_tokens > 0).any(),
        "Replies differ in length between points": frame.groupby("setting").output_tokens.agg(_differ).any(),
    }
    said = [f"{text}: see the table." for text, holds in doubts.items() if holds]
    for system, doubt in frame[frame.doubt != ""].drop_duplicates("system")[["system", "doubt"]].to_numpy():
        said.append(f"A run of {system} is in no cell of the winner map: {doubt}.")
    return " ".join(said)


def _differ(values: pd.Series) -> bool:
    return bool(values.max() > 1.1 * values.min())
