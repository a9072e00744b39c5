"""How fast is it, and how many joules does a token or a sample cost?"""

import pandas as pd

from wattathlon.analysis.results import BATCH, Benchmark, provenance, show
from wattathlon.analysis.table import Table
from wattathlon.attribution.labels import SETUP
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
    frame = pd.concat([done, lacking.assign(basis="missing")], ignore_index=True)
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
    given = frame[BATCH] if BATCH in frame else pd.Series("", index=frame.index)
    size = pd.to_numeric(given, errors="coerce")
    texts = [
        f"batch {show(text)}" if pd.notna(text) and text != "" and pd.isna(n) else ""
        for text, n in zip(given, size, strict=True)
    ]
    setting = [", ".join(filter(None, pair)) for pair in zip(frame.setting, texts, strict=True)]
    return frame.assign(batch_size=size, setting=setting)


def _per_unit(benchmark: Benchmark) -> pd.DataFrame:
    phases = _with_batch(benchmark.phases[benchmark.phases.status == COMPLETE])
    phases = phases[(phases.phase != "warmup") & (phases.duration_s > 0)]
    by_unit = [phases.assign(unit=unit, count=phases[column])[phases[column] > 0] for column, unit in UNITS.items()]
    frame = pd.concat(by_unit)[[*LABELS, *VALUES]]
    # Joules known for only part of a phase go with that part of its work.
    per_unit_j = (frame.energy_j / frame.coverage / frame["count"]).where(
        frame.coverage >= benchmark.settings.min_coverage
    )
    basis = frame.basis.where(per_unit_j.notna(), "missing")
    return frame.assign(throughput_per_s=frame["count"] / frame.duration_s, energy_per_unit_j=per_unit_j, basis=basis)
