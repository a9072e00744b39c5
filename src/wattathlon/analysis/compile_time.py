"""How long does each platform take to compile, cold and from its cache, and how does that grow with devices?"""

import json
from typing import Any

import numpy as np
import pandas as pd

from wattathlon.analysis.parameters import DEGREES, batch_word, batches_of, show, with_batch_label
from wattathlon.analysis.points import mean_of, timed, valued
from wattathlon.analysis.results import Benchmark, Results
from wattathlon.analysis.table import Table
from wattathlon.attribution.estimate import Estimate
from wattathlon.attribution.tree import MISSING, weakest

PHASE = "compile"
CACHES = (COLD, CACHED, MIXED, UNSTATED) = ("cold", "cached", "partly cached", "not stated")
SERIES = ["time_basis", "benchmark", "system", "setting", "cache"]
NO_SETTING = ("devices", "tensor_parallel", "pipeline_parallel", "replicas", "compile", "idle")


def tables(results: Results) -> list[Table]:
    """One table for the study, since a platform's compiles come from whichever benchmark it could run."""
    if PHASE not in results.dataset.phase.values:
        return []
    finished = results.dataset.complete.sel(phase=PHASE).to_series()
    found = [(benchmark, _compiles(benchmark, finished)) for benchmark in results.benchmarks()]
    rows = [
        dict(zip([*SERIES, "devices"], key, strict=True)) | _means(benchmark, runs)
        for benchmark, compiles in found
        if not compiles.empty
        for key, runs in compiles.groupby([*SERIES, "devices"], dropna=False)
    ]
    if not rows:
        return []
    frame = pd.DataFrame(rows).sort_values(
        [*SERIES, "devices"], key=lambda column: column.map(CACHES.index) if column.name == "cache" else column
    )
    frame = pd.concat([own.assign(**_fit(own)) for _, own in frame.groupby(SERIES, sort=False)], ignore_index=True)
    caption = (
        "Wall time of one compile, without any wait in a queue. Bars are 95% intervals over repeats, where there are "
        "any. A compile is cached if all of it came from the compiler's cache. Where the number of devices varies, "
        f"the table has a straight line's fit. Basis of the times: {', '.join(frame.time_basis.unique())}."
    )
    return [Table("compile_time", frame, "Compile time, cold and cached", caption, "compile_time", "all benchmarks")]


def _compiles(benchmark: Benchmark, finished: pd.Series) -> pd.DataFrame:
    """A compile that finished counts, even if its run then ran out of memory."""
    phases = benchmark.phases
    rows = phases[(phases.phase == PHASE) & (phases.duration_s > 0) & phases.run.map(finished).astype(bool)]
    if rows.empty:
        return rows
    numbers = rows.reindex(columns=[*DEGREES, "param_devices", "work_compiles", "work_cached_compiles"])
    numbers = numbers.apply(pd.to_numeric, errors="coerce")
    degrees = numbers[list(DEGREES)]
    implied = degrees.prod(axis=1).where((rows.workload == "llm") | degrees.notna().any(axis=1))
    share = numbers.work_cached_compiles / numbers.work_compiles
    return rows.assign(
        benchmark=benchmark.name,
        system=_systems(benchmark.runs).reindex(rows.run).to_numpy(),
        setting=_settings(rows),
        devices=numbers.param_devices.fillna(implied),
        cache=np.select([share == 0, share == 1, share > 0], [COLD, CACHED, MIXED], UNSTATED),
    )


def _systems(runs: pd.DataFrame) -> pd.Series:
    """More devices mean more meters, which is no other environment to a compiler."""
    unmetered = runs.environment.map(lambda text: json.dumps({**json.loads(text), "metered": ""}, sort_keys=True))
    is_one = unmetered.groupby(runs.platform.to_numpy()).transform("nunique") == 1
    return pd.Series(np.where(is_one, runs.platform, runs.system), index=runs.run)


def _settings(rows: pd.DataFrame) -> list[str]:
    """Name what tells the compiled points apart besides the cache and the devices, and any unusual compiler."""
    skipped = [f"param_{name}" for name in (*NO_SETTING, "device", "batch_size")]
    names = [name for name in rows if str(name).startswith("param_") and name not in skipped]
    varied = rows[[name for name in names if rows[name].nunique(dropna=False) > 1]]
    if "param_model" in varied and len(varied.drop_duplicates()) == varied.param_model.nunique():
        varied = varied[["param_model"]]
    varied = varied.assign(**rows.filter(["param_compiler", "param_compile_mode"]))
    kinds = rows.reindex(columns=list(DEGREES)).apply(pd.to_numeric, errors="coerce").gt(1)
    splits = ["+".join(name.removeprefix("param_") for name in DEGREES if row[name]) for _, row in kinds.iterrows()]
    labels = []
    for (_, row), split in zip(varied.iterrows(), splits, strict=True):
        given = row[row.notna() & (row != "")]
        parts = [f"{str(name).removeprefix('param_')}={show(value)}" for name, value in given.items()]
        labels.append(", ".join([*parts, split] if split and len(set(splits) - {""}) > 1 else parts))
    batches = batches_of(rows)
    return with_batch_label(pd.Series(labels), batches, batch_word(rows)) if batches.nunique() > 1 else labels


def _means(benchmark: Benchmark, runs: pd.DataFrame) -> dict[str, Any]:
    each_s = runs.duration_s / runs.instances
    time = mean_of([Estimate(one) for one in each_s], runs).estimate
    joules = [benchmark.energies.of(run, [PHASE]) / n for run, n in zip(runs.run, runs.instances, strict=True)]
    energy = mean_of(joules, runs).estimate if runs.scope.nunique() == 1 else Estimate(np.nan)
    return {
        "runs": len(runs),
        **timed(time, "compile_s", len(runs)),
        "least_s": each_s.min(),
        "most_s": each_s.max(),
        **valued(energy, "compile_j"),
        "scope": ", ".join(runs.scope.unique()),
        "basis": MISSING if np.isnan(energy.value) else weakest(one for one in runs.basis if one != MISSING),
    }


def _fit(series: pd.DataFrame) -> dict[str, float]:
    known = series.dropna(subset="devices")
    slope, base = np.polyfit(known.devices, known.compile_s, 1) if len(known) > 1 else (np.nan, np.nan)
    return {"fit_base_s": float(base), "fit_s_per_device": float(slope)}
