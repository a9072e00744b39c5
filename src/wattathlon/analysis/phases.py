"""In which phase and which subsystem did the energy go?"""

import pandas as pd

from wattathlon.analysis.results import BATCH, Benchmark, provenance, show
from wattathlon.analysis.table import Table
from wattathlon.attribution.labels import SETUP
from wattathlon.attribution.study import PHASE_ORDER, in_order
from wattathlon.attribution.tree import MISSING, weakest
from wattathlon.record.format import COMPLETE

APART = ["scope", "run_basis", "system"]


def tables(benchmark: Benchmark) -> list[Table]:
    return [table for table in (_as_recorded(benchmark), _per_iteration(benchmark)) if table is not None]


def _as_recorded(benchmark: Benchmark) -> Table | None:
    phases = benchmark.phases[benchmark.phases.status.isin([COMPLETE, SETUP])]
    if not (phases.status == COMPLETE).any():
        return None
    keys = [*APART, "phase"]
    time = (
        phases.assign(covered_s=phases.coverage * phases.duration_s)
        .groupby(keys)
        .agg(duration_s=("duration_s", "sum"), covered_s=("covered_s", "sum"))
    )
    time["coverage"] = time.pop("covered_s") / time.duration_s
    energy = benchmark.energy[benchmark.energy.run.isin(phases.run)].groupby([*keys, "subsystem"])
    parts = pd.DataFrame({"energy_j": energy.energy_j.sum(skipna=False), "basis": energy.basis.agg(weakest)})
    frame = time.reset_index().merge(parts.reset_index(), on=keys, how="left")
    frame["energy_j"] = frame.energy_j.mask(frame.coverage < benchmark.settings.min_coverage)
    frame["basis"] = frame.basis.where(frame.energy_j.notna(), MISSING)
    frame["subsystem"] = frame.subsystem.fillna("")
    order = in_order(phases.phase, PHASE_ORDER)
    frame = frame.assign(order=frame.phase.map(order.index)).sort_values([*APART, "order", "subsystem"])
    looped = " Looped phases last as long as the meters need, so their sizes are not shares of a request."
    caption = (
        f"All joules of {phases[phases.status == COMPLETE].run.nunique()} complete run(s) and their setup."
        f"{looped if phases.iterations.notna().any() else ''} {provenance(frame)}"
    )
    name, title = benchmark.table_name("energy_by_phase"), "Energy by phase and subsystem"
    return Table(name, frame.drop(columns="order"), title, caption, "energy_by_phase", benchmark.name)


def _per_iteration(benchmark: Benchmark) -> Table | None:
    phases = benchmark.phases
    looped = phases[(phases.status == COMPLETE) & (phases.iterations > 0) & (phases.phase != "warmup")]
    if looped.phase.nunique() < 2:
        return None
    batches = looped[BATCH] if BATCH in looped else [""] * len(looped)
    labels = [f"batch {show(batch)}" if pd.notna(batch) and batch != "" else "" for batch in batches]
    covered = looped.coverage.where(looped.coverage >= benchmark.settings.min_coverage)
    each = looped.assign(
        point=[", ".join(filter(None, pair)) for pair in zip(looped.setting, labels, strict=True)],
        energy_j=looped.energy_j / covered / looped.iterations,
        duration_s=looped.duration_s / looped.iterations,
    ).groupby([*APART, "point", "phase"], sort=False)
    frame = each.agg(
        duration_s=("duration_s", "mean"), energy_j=("energy_j", "mean"), repeats=("energy_j", "count")
    ).reset_index()
    frame["basis"] = frame.run_basis.where(frame.energy_j.notna(), MISSING)
    caption = f"One pass through each looped phase, as the mean of the repeats. {provenance(frame)}"
    name, title = benchmark.table_name("energy_per_iteration"), "Energy of one iteration, by phase"
    return Table(name, frame, title, caption, "energy_per_iteration", benchmark.name)
