"""How fast is it, and how many joules does a token or a sample cost?"""

import pandas as pd

from wattathlon.analysis.results import Benchmark, batches_of, provenance, with_batch_label
from wattathlon.analysis.table import Table
from wattathlon.attribution.labels import SETUP
from wattathlon.attribution.tree import MISSING
from wattathlon.record.format import COMPLETE

UNITS = {"samples": "sample", "tokens": "token"}
LABELS = ["system", "setting", "scope", "batch_size", "repeat", "run", "status"]
VALUES = ["phase", "unit", "count", "duration_s", "energy_j", "coverage", "basis"]


def tables(benchmark: Benchmark) -> list[Table]:
    done = _per_unit(benchmark)
    if done.empty:
        return []
    stopped = _with_batch(benchmark.runs[~benchmark.runs.status.isin([COMPLETE, SETUP])])
    lacking = stopped[LABELS].merge(done[["phase", "unit"]].drop_duplicates(), how="cross")
    frame = pd.concat([done, lacking.assign(basis=MISSING)], ignore_index=True)
    repeats = done.groupby(["system", "setting", "batch_size", "phase", "unit"], dropna=False).size()
    count = str(repeats.min()) if repeats.min() == repeats.max() else f"{repeats.min()} to {repeats.max()}"
    units = " or ".join(done.unit.unique())
    caption = f"{provenance(done)} Runs behind each value: {count}. The meters' own error is not shown."
    if frame.batch_size.nunique() > 1 and frame.batch_size.notna().all() and (frame.batch_size > 0).all():
        title = f"Throughput and energy per {units} against batch size"
        caption = f"Lines join the means of the repeats, which are the small points. {caption}"
        return [Table(benchmark.table_name("batch"), frame, title, caption, "batch", benchmark.name)]
    title = f"Energy per {units}, and throughput"
    if repeats.max() > 1:
        caption = f"Bars are means, and repeats are points on them. {caption}"
    return [Table(benchmark.table_name("comparison"), frame, title, caption, "comparison", benchmark.name)]


def _with_batch(frame: pd.DataFrame) -> pd.DataFrame:
    """Add `batch_size` as a number. One that is a user's text joins the setting."""
    given = batches_of(frame)
    size = pd.to_numeric(given, errors="coerce")
    return frame.assign(batch_size=size, setting=with_batch_label(frame.setting, given.where(size.isna())))


def _per_unit(benchmark: Benchmark) -> pd.DataFrame:
    phases = _with_batch(benchmark.phases[benchmark.phases.status == COMPLETE])
    phases = phases[(phases.phase != "warmup") & (phases.duration_s > 0)]
    by_unit = [phases.assign(unit=unit, count=phases[column])[phases[column] > 0] for column, unit in UNITS.items()]
    frame = pd.concat(by_unit)[[*LABELS, *VALUES]]
    per_unit_j = benchmark.whole_energy_j(frame) / frame["count"]
    basis = frame.basis.where(per_unit_j.notna(), MISSING)
    return frame.assign(throughput_per_s=frame["count"] / frame.duration_s, energy_per_unit_j=per_unit_j, basis=basis)
