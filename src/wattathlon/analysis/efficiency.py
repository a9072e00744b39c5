"""How fast is it, and how many joules does a token or a sample cost?"""

import numpy as np
import pandas as pd

from wattathlon.analysis import ranking
from wattathlon.analysis.parameters import batches_of, with_batch_label
from wattathlon.analysis.points import mean_of, support
from wattathlon.analysis.repeats import Repeated, interval_columns
from wattathlon.analysis.results import Benchmark, provenance
from wattathlon.analysis.table import Table
from wattathlon.attribution.estimate import Estimate
from wattathlon.attribution.labels import SETUP
from wattathlon.attribution.tree import MISSING
from wattathlon.record.format import COMPLETE

PER_UNIT = ("batch", "comparison")
"""The kinds of table that this makes for a benchmark: the first where it sweeps the batch size."""
UNITS = {"samples": "sample", "tokens": "token"}
LABELS = ["system", "setting", "scope", "batch_size", "repeat", "run", "status"]
VALUES = ["phase", "unit", "count", "duration_s", "energy_j", "coverage", "basis"]
POINT = ["system", "setting", "batch_size", "phase", "unit"]


def tables(benchmark: Benchmark) -> list[Table]:
    done = _per_unit(benchmark)
    if done.empty:
        return []
    done, means = _with_means(done)
    pairs = ranking.pairs(done, means)
    done = done.assign(ties_with=ranking.ties(done, pairs)).drop(columns=["recording", "hosts"])
    stopped = _with_batch(benchmark.runs[~benchmark.runs.status.isin([COMPLETE, SETUP])])
    lacking = stopped[[*LABELS, "time_basis"]].merge(done[["phase", "unit"]].drop_duplicates(), how="cross")
    frame = pd.concat([done, lacking.assign(basis=MISSING)], ignore_index=True)
    units = " or ".join(done.unit.unique())
    caption = f"{provenance(done)} {support(done)} Those of throughput hold only the spread over repeats."
    ranked = ranking.tables(benchmark, pairs)
    if frame.batch_size.nunique() > 1 and frame.batch_size.notna().all() and (frame.batch_size > 0).all():
        title = f"Throughput and energy per {units} against batch size"
        caption = f"Lines join the means of the repeats, which are the small points. {caption}"
        return [Table(benchmark.table_name("batch"), frame, title, caption, "batch", benchmark.name), *ranked]
    title = f"Energy per {units}, and throughput"
    if done.runs.max() > 1:
        caption = f"Bars are means, and repeats are points on them. {caption}"
    if (done.ties_with != "").any():
        caption += " A tie is a difference that lies within its own interval."
    return [Table(benchmark.table_name("comparison"), frame, title, caption, "comparison", benchmark.name), *ranked]


def _with_batch(frame: pd.DataFrame) -> pd.DataFrame:
    """Add `batch_size` as a number. One that is a user's text joins the setting."""
    given = batches_of(frame)
    size = pd.to_numeric(given, errors="coerce")
    return frame.assign(batch_size=size, setting=with_batch_label(frame.setting, given.where(size.isna())))


def _per_unit(benchmark: Benchmark) -> pd.DataFrame:
    phases = _with_batch(benchmark.phases[benchmark.phases.status == COMPLETE])
    phases = phases[(phases.phase != "warmup") & (phases.duration_s > 0)]
    by_unit = [phases.assign(unit=unit, count=phases[column])[phases[column] > 0] for column, unit in UNITS.items()]
    rows = pd.concat(by_unit, ignore_index=True)
    estimates = [
        benchmark.energies.of(run, [phase]) / count
        for run, phase, count in zip(rows.run, rows.phase, rows["count"], strict=True)
    ]
    per_unit_j = pd.Series([float(one.value) for one in estimates], dtype=float)
    return rows[[*LABELS, *VALUES]].assign(
        basis=rows.basis.where(per_unit_j.notna(), MISSING),
        throughput_per_s=rows["count"] / rows.duration_s,
        energy_per_unit_j=per_unit_j,
        time_basis=rows.time_basis,
        recording=rows.recording,
        hosts=rows.hosts,
        estimate=pd.Series(estimates, dtype=object),
    )


def _with_means(done: pd.DataFrame) -> tuple[pd.DataFrame, dict[int, Repeated]]:
    """Give each run its point's mean and interval. The means are also returned, each by its point's first row."""
    means: dict[int, Repeated] = {}
    energy: dict[int, dict[str, float]] = {}
    speed: dict[int, dict[str, float]] = {}
    for _, runs in done.groupby([*POINT, "scope", "basis"], dropna=False, sort=False):
        mean = means[runs.index[0]] = mean_of(list(runs.estimate), runs)
        own = {
            "mean_energy_per_unit_j": float(mean.estimate.value),
            **interval_columns(mean.estimate, "energy_per_unit_j"),
        }
        energy |= dict.fromkeys(runs.index, own | mean.columns())
    for _, runs in done.groupby(POINT, dropna=False, sort=False):
        rate = mean_of([Estimate(value) for value in runs.throughput_per_s], runs).estimate
        width = float(rate.uncertainty) if len(runs) > 1 else np.nan
        own = {"mean_throughput_per_s": rate.value, "throughput_per_s_uncertainty": width}
        speed |= dict.fromkeys(runs.index, own)
    added = [pd.DataFrame.from_dict(columns, orient="index") for columns in (energy, speed)]
    return done.drop(columns="estimate").join(added[0]).join(added[1]), means
