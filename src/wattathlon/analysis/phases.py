"""In which phase and which subsystem did the energy go?"""

import pandas as pd

from wattathlon.analysis.results import Benchmark, batches_of, provenance, with_batch_label
from wattathlon.analysis.table import Table
from wattathlon.attribution.labels import SETUP
from wattathlon.attribution.study import PHASE_ORDER, in_order
from wattathlon.attribution.tree import MISSING, weakest
from wattathlon.record.format import COMPLETE

APART = ["scope", "run_basis", "system"]


def tables(benchmark: Benchmark) -> list[Table]:
    return [table for table in (_as_recorded(benchmark), _per_point(benchmark)) if table is not None]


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
    runs = phases[phases.status == COMPLETE].groupby(APART).run.nunique()
    frame = frame.merge(runs.rename("runs").reset_index(), on=APART)
    frame["energy_j"] = frame.energy_j.mask(frame.coverage < benchmark.settings.min_coverage)
    frame["basis"] = frame.basis.where(frame.energy_j.notna(), MISSING)
    frame["subsystem"] = frame.subsystem.fillna("")
    order = in_order(phases.phase, PHASE_ORDER)
    frame = frame.assign(order=frame.phase.map(order.index)).sort_values([*APART, "order", "subsystem"])
    looped = " Looped phases last as long as the meters need, so their sizes are not shares of a request."
    caption = (
        "Sums over each platform's complete runs and all its setup, so not a comparison of platforms."
        f"{looped if phases.iterations.notna().any() else ''} {provenance(frame)}"
    )
    name, title = benchmark.table_name("energy_by_phase"), "Energy by phase and subsystem"
    return Table(name, frame.drop(columns="order"), title, caption, "energy_by_phase", benchmark.name)


def _per_point(benchmark: Benchmark) -> Table | None:
    """Split one iteration among its looped phases or, for a user's command, one run among all of its own."""
    phases = benchmark.phases[benchmark.phases.status == COMPLETE]
    phases = phases.assign(point=with_batch_label(phases.setting, batches_of(phases)))
    looped = phases[(phases.iterations > 0) & (phases.phase != "warmup")]
    if (phases.workload == "command").any():
        each, chosen = "run", phases.assign(iterations=1)
        if len(chosen.drop_duplicates(["system", "point"])) < 2:
            return None
    elif looped.phase.nunique() >= 2:
        each, chosen = "iteration", looped
    else:
        return None
    chosen = chosen.assign(
        energy_j=benchmark.whole_energy_j(chosen) / chosen.iterations,
        duration_s=chosen.duration_s / chosen.iterations,
    )
    chosen["repeats"] = chosen.groupby([*APART, "point"]).run.transform("nunique")
    sums = chosen.groupby([*APART, "point", "repeats", "phase"], sort=False)[["duration_s", "energy_j"]]
    frame = sums.sum(skipna=False).reset_index()
    frame[["duration_s", "energy_j"]] = frame[["duration_s", "energy_j"]].div(frame.repeats, axis=0)
    frame["basis"] = frame.run_basis.where(frame.energy_j.notna(), MISSING)
    kind, caption = f"energy_per_{each}", f"Means of the complete repeats. {provenance(frame)}"
    return Table(benchmark.table_name(kind), frame, f"Energy of one {each}, by phase", caption, kind, benchmark.name)
