"""Every LLM run, whatever its origin, as the time and the energy of one batch of requests."""

import json
from typing import Any

import numpy as np
import pandas as pd

from wattathlon.analysis.parameters import as_numbers, show
from wattathlon.analysis.points import mean_of, timed, valued
from wattathlon.analysis.results import Benchmark
from wattathlon.analysis.table import Row
from wattathlon.attribution.estimate import Estimate
from wattathlon.attribution.tree import MISSING, weakest
from wattathlon.record.format import COMPLETE
from wattathlon.workloads.endpoint.lengths import TOLERANCES, length_doubt

WORKLOADS = ("llm", "endpoint", "summary")
NAMES = ["engine", "model", "precision"]
SIZES = ["batch_size", "prompt_tokens", "output_tokens"]
DEGREES = ["tensor_parallel", "pipeline_parallel", "replicas"]
SHAPE = ("layers", "width", "heads", "kv_heads", "ffn_width", "vocabulary", "revision")
TIMES = ["request_s", "first_token_s", "per_token_s", "tokens_per_s"]
ENERGIES = ["request_j", "prefill_j", "per_token_j"]
SERVED = [f"served_{name}" for name in TOLERANCES]
METERED = ["runs", *(column for name in TIMES for column in (name, f"{name}_uncertainty"))]
"""What `llm_points` also gives, as `metered_<name>`, over only the runs that have an energy."""
POINT = ["system", "platform", "accelerator", *NAMES, "shape", *SIZES, *DEGREES, "devices", "sequences", "setting"]
COLUMNS = [
    *(*POINT, "workload", "status", "scope", "basis", "time_basis", "runs", "doubt"),
    *(column for name in (*TIMES, *ENERGIES) for column in (name, f"{name}_uncertainty")),
    *(*SERVED, "metered_runs"),
]
DOUBTFUL = "doubtful"


def llm_points(benchmark: Benchmark) -> pd.DataFrame:
    """Return a row for each system and point, with `COLUMNS` and its first run's `param_` columns.

    `shape` tells apart models of one name, `sequences` is the batch over all replicas, and `setting` holds the other
    parameters that vary. A time has no uncertainty unless it was repeated. A point with no complete run has its status
    and no values. So has one whose rows cannot be true, or whose server gave other lengths than were asked for: it is
    `doubtful`, and `doubt` says why.
    """
    runs = benchmark.runs[benchmark.runs.workload.isin(WORKLOADS) & benchmark.runs.counted]
    if runs.empty:
        return pd.DataFrame(columns=COLUMNS)
    runs = _labelled(runs.reset_index(drop=True))
    phases: dict[str, dict[str, Row]] = {}
    for row in benchmark.phases[["run", "phase", "duration_s", "iterations", "tokens"]].to_dict("records"):
        phases.setdefault(row["run"], {})[row["phase"]] = row
    records, repeats = runs.to_dict("records"), runs[["run", "recording", "hosts"]]
    parameters = [name for name in runs.columns if name.startswith("param_")]
    groups: dict[int, list[int]] = {}
    for index, group in enumerate(runs.groupby([*POINT, "scope"], dropna=False, sort=False).ngroup()):
        groups.setdefault(group, []).append(index)
    rows: list[Row] = []
    for indices in groups.values():
        kept = [index for index in indices if records[index]["status"] == COMPLETE]
        own = [records[index] for index in kept]
        values = [_values(benchmark, run, phases.get(run["run"], {})) for run in own]
        means = _means(values, repeats.iloc[kept] if len(kept) > 1 else repeats)
        bases = [run["run_basis"] for run in own if run["run_basis"] != MISSING]
        basis = MISSING if all(np.isnan(means[name]) for name in ENERGIES) else weakest(bases)
        doubted = [index for index in indices if records[index]["doubt"]]
        first: Row = records[(kept or doubted or indices)[0]]
        served = {name: sum(run[name] for run in own or [first]) / max(len(own), 1) for name in SERVED}
        point: Row = {**first, **served, "basis": basis, "runs": len(kept), **means}
        metered = [n for n, one in enumerate(values) if "request_j" in one and not np.isnan(one["request_j"].value)]
        alone = point
        if 0 < len(metered) < len(kept):
            alone = _means([values[n] for n in metered], repeats.iloc[[kept[n] for n in metered]])
        point |= {f"metered_{name}": alone.get(name) for name in METERED}
        rows.append({**point, "metered_runs": len(metered)})
    return pd.DataFrame(rows, columns=[*COLUMNS, *(f"metered_{name}" for name in METERED[1:]), *parameters])


def as_metered(points: pd.DataFrame) -> pd.DataFrame:
    """Give each point the times and the number of the runs that its joules come from, to set one against the other."""
    if "metered_request_s" not in points:
        return points
    has_energy = points.metered_runs > 0
    return points.assign(**{name: points[name].mask(has_energy, points[f"metered_{name}"]) for name in METERED})


def _labelled(runs: pd.DataFrame) -> pd.DataFrame:
    def texts(name: str) -> list[str]:
        given = runs.get(f"param_{name}", pd.Series(np.nan, index=runs.index))
        return ["" if pd.isna(value) else show(value) for value in given]

    results = [json.loads(text) for text in runs.results]
    labels = runs.assign(
        results=pd.Series(results, dtype=object),
        doubt=[one.get("doubt", "") for one in results],
        **{name: texts(name) for name in NAMES},
        **{name: as_numbers(runs, name) for name in SIZES},
        **{name: as_numbers(runs, name).fillna(1.0) for name in DEGREES},
    )
    is_served = runs.workload == "endpoint"
    at_once = as_numbers(runs, "concurrency").fillna(1.0).where(is_served & as_numbers(runs, "rate").isna())
    labels["batch_size"] = labels.batch_size.fillna(at_once)
    labels["devices"] = as_numbers(runs, "devices").fillna(labels[DEGREES].prod(axis=1))
    labels["sequences"] = labels.batch_size * labels.replicas.mask(is_served, 1.0)
    for name, column in zip(TOLERANCES, SERVED, strict=True):
        labels[column] = pd.Series([_number(one.get(name)) for one in results]).where(is_served)
    batched = labels[is_served & labels.batch_size.notna()]
    asked: list[Row] = batched[list(TOLERANCES)].to_dict("records")
    labels.loc[batched.index, "doubt"] = pd.Series(map(length_doubt, asked, batched.results), batched.index, dtype=str)
    labels["status"] = labels.status.where(labels.doubt == "", DOUBTFUL)
    stated = pd.Series([name or one.get("engine") or None for name, one in zip(labels.engine, results, strict=True)])
    # A run that ran out of memory returned nothing, and had the engine of its system's other runs.
    labels["engine"] = stated.fillna(stated.groupby(labels.system).transform("first")).fillna("").astype(str)
    taken = {*NAMES, *SIZES, *DEGREES, *SHAPE, "devices", "device", "concurrency"}
    others = [name[6:] for name in runs.columns if name.startswith("param_") and name[6:] not in taken]
    shape, setting = (pd.DataFrame({name: texts(name) for name in names}, runs.index) for names in (SHAPE, others))
    # A table or a server that states no shape does not state another.
    return labels.assign(shape=_varying(shape.mask(shape == ""), labels.model), setting=_varying(setting, labels.model))


def _varying(values: pd.DataFrame, models: pd.Series) -> list[str]:
    """Write out, for each run, the values that differ among the runs of its model."""
    varies = {name: values[name].groupby(models).transform("nunique") > 1 for name in values}
    cells = [
        (f"{name}=" + values[name]).where(own & (values[name].fillna("") != ""), "") for name, own in varies.items()
    ]
    return [", ".join(filter(None, parts)) for _, *parts in zip(models, *cells, strict=True)]


def _values(benchmark: Benchmark, run: Row, phases: dict[str, Row]) -> dict[str, Estimate]:
    if run["workload"] == "llm":
        return _looped(benchmark, run, phases) if {"prefill", "decode"} <= phases.keys() else {}
    results, tokens = run["results"], run["sequences"] * (run["prompt_tokens"] + run["output_tokens"])
    times = {name: _number(results.get(name)) for name in TIMES}
    served = _number(results.get("input_tokens_per_s")) + _number(results.get("output_tokens_per_s"))
    times["tokens_per_s"] = served if served > 0 else tokens / times["request_s"]
    values = {name: Estimate(value) for name, value in times.items()}
    working = [name for name, row in phases.items() if name != "warmup" and row["tokens"] > 0]
    if working and run["run_basis"] != MISSING and results.get("location") != "hosted":
        # Requests overlap, so a batch of them costs the mean power for as long as its tokens take.
        power = benchmark.energies.of(run["run"], working) / sum(phases[name]["duration_s"] for name in working)
        values["request_j"] = power * (tokens / times["tokens_per_s"])
    return values


def _looped(benchmark: Benchmark, run: Row, phases: dict[str, Row]) -> dict[str, Estimate]:
    """A request is one iteration of each phase. The first output token comes from prefill."""
    prefill, decode, steps = phases["prefill"], phases["decode"], run["output_tokens"] - 1
    prefill_s, decode_s = (row["duration_s"] / row["iterations"] for row in (prefill, decode))
    prefill_j, decode_j = (
        benchmark.energies.of(run["run"], [row["phase"]]) / row["iterations"] for row in (prefill, decode)
    )
    tokens = run["sequences"] * (run["prompt_tokens"] + run["output_tokens"])
    return {
        "request_s": Estimate(prefill_s + decode_s),
        "first_token_s": Estimate(prefill_s),
        "per_token_s": Estimate(decode_s / steps),
        "tokens_per_s": Estimate(tokens / (prefill_s + decode_s)),
        "request_j": prefill_j + decode_j,
        "prefill_j": prefill_j,
        "per_token_j": decode_j / steps,
    }


def _means(values: list[dict[str, Estimate]], runs: pd.DataFrame) -> dict[str, float]:
    columns: dict[str, float] = {}
    unknown = Estimate(np.nan)
    for name in (*TIMES, *ENERGIES):
        mean = mean_of([one.get(name, unknown) for one in values], runs)
        columns |= timed(mean.estimate, name, mean.runs) if name in TIMES else valued(mean.estimate, name)
    return columns


def _number(value: Any) -> float:
    return float(value) if isinstance(value, int | float) else np.nan
