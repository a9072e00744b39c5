"""In which phase and which subsystem did the energy go?"""

import numpy as np
import pandas as pd

from wattathlon.analysis.points import APART, WHOLE_RUN, Point, Span, points, support, valued, where_known
from wattathlon.analysis.repeats import interval_columns
from wattathlon.analysis.results import Benchmark, provenance
from wattathlon.analysis.table import Findings, Row, Table
from wattathlon.attribution.estimate import Estimate, weighted
from wattathlon.attribution.labels import SETUP
from wattathlon.attribution.study import PHASE_ORDER, in_order
from wattathlon.attribution.tree import MISSING, weakest
from wattathlon.record.format import COMPLETE


def findings(benchmark: Benchmark) -> Findings:
    own = list(points(benchmark))
    if not any(point.phase_rows for point in own):
        return Findings()
    means = pd.DataFrame([row for point in own for span in point.spans() for row in _means(point, span)])
    title = f"Energy and power on {benchmark.name} by point, phase and subsystem; a total has no subsystem"
    listed = Table(benchmark.table_name("energy_by_subsystem"), means, title, benchmark=benchmark.name)
    drawn, split = _as_recorded(benchmark), _per_point(benchmark, own)
    made = dict.fromkeys(means.system[means.energy_j.notna()], (listed.name, drawn.name))
    notes = {point.system: "no phase has enough readings" for point in own if point.system not in made}
    return Findings([drawn, *([split] if split else []), listed], made, notes)


def _means(point: Point, span: Span) -> list[Row]:
    rows, durations_s = [], point.amounts(span)
    for subsystem in [*point.subsystems, ""]:
        chosen = [subsystem] if subsystem else None
        joules = point.joules(span, chosen)
        mean = point.mean(joules)
        rows.append(
            {
                **point.labels,
                "phase": span.name,
                "subsystem": subsystem,
                "basis": point.basis(mean.estimate, chosen),
                "duration_s": point.plain_mean(durations_s, joules),
                **valued(point.ratio(joules, durations_s).estimate, "mean_w"),
                "energy_j": float(mean.estimate.value),
                **interval_columns(mean.estimate, "energy_j"),
                **mean.columns(),
            }
        )
    return rows


def _as_recorded(benchmark: Benchmark) -> Table:
    phases = benchmark.phases[benchmark.phases.status.isin([COMPLETE, SETUP])]
    energy = benchmark.energy[benchmark.energy.run.isin(phases.run)]
    order, rows = in_order(phases.phase, PHASE_ORDER), []
    for labels, own in phases.groupby(APART):
        complete = own[own.status == COMPLETE]
        for phase in sorted(set(own.phase), key=order.index) if len(complete) else []:
            cells = own[own.phase == phase]
            parts = energy[(energy.phase == phase) & energy.run.isin(cells.run)]
            counts = {"runs": complete.run.nunique(), "nodes": complete.hosts.nunique()}
            rows += _sums(benchmark, {**dict(zip(APART, labels, strict=True)), "phase": phase}, cells, parts, counts)
    frame = pd.DataFrame(rows)
    looped = " Looped phases last as long as the meters need, so their sizes are not shares of a request."
    caption = (
        "Sums over each platform's complete runs and all its setup, so not a comparison of platforms."
        f"{looped if phases.iterations.notna().any() else ''} {provenance(frame)} Error bars are 95% intervals of "
        "each total as it was recorded, from the meters' errors. Nodes (or sets of nodes) behind each: at most "
        f"{frame.nodes.max()}."
    )
    name, title = benchmark.table_name("energy_by_phase"), "Energy by phase and subsystem"
    return Table(name, frame, title, caption, "energy_by_phase", benchmark.name)


def _sums(benchmark: Benchmark, labels: Row, cells: pd.DataFrame, parts: pd.DataFrame, counts: Row) -> list[Row]:
    def summed(subsystems: list[str] | None) -> Estimate:
        return weighted((1.0, benchmark.energies.of(run, [labels["phase"]], subsystems)) for run in cells.run.tolist())

    duration_s = cells.duration_s.sum() or np.nan
    time = {"duration_s": cells.duration_s.sum(), "coverage": (cells.coverage * cells.duration_s).sum() / duration_s}
    total, rows = summed(None), []
    for subsystem in sorted(set(parts.subsystem)) or [""]:
        part = summed([subsystem])
        basis = MISSING if np.isnan(part.value) else weakest(parts.basis[parts.subsystem == subsystem])
        known = {"subsystem": subsystem, "energy_j": float(part.value), "basis": basis, **counts}
        intervals = {**interval_columns(part, "energy_j"), **valued(part / duration_s, "mean_w")}
        rows.append({**labels, **time, **known, **intervals, **valued(total, "total_energy_j")})
    return rows


def _per_point(benchmark: Benchmark, own: list[Point]) -> Table | None:
    """Split one iteration among its looped phases or, for a user's command, one run among all of its own."""
    if (benchmark.runs.workload == "command").any():
        each, enough = "run", len(own) >= 2
    else:
        each, enough = "iteration", len({phase for point in own for phase in _parts(point, "iteration")}) >= 2
    if not enough:
        return None
    frame = pd.DataFrame([row for point in own for row in _split(point, each)])
    kind, caption = f"energy_per_{each}", f"Means of the complete repeats. {provenance(frame)} {support(frame)}"
    return Table(benchmark.table_name(kind), frame, f"Energy of one {each}, by phase", caption, kind, benchmark.name)


def _parts(point: Point, each: str) -> tuple[str, ...]:
    rows = [row for row in point.phase_rows if each == "run" or (row["iterations"] > 0 and row["phase"] != "warmup")]
    return tuple(dict.fromkeys(row["phase"] for row in rows))


def _split(point: Point, each: str) -> list[Row]:
    names, looped = _parts(point, each), each == "iteration"
    totals = point.joules(Span(WHOLE_RUN, names, looped))
    total, rows = point.mean(totals), []
    for name in names:
        span = Span(name, (name,), looped)
        known = where_known(point.joules(span), totals) if total.runs else point.joules(span)
        mean = point.mean(known)
        rows.append(
            {
                **point.labels,
                "repeats": len(point.runs),
                "phase": name,
                "duration_s": point.plain_mean(point.amounts(span), known),
                "energy_j": float(mean.estimate.value),
                "basis": point.basis(mean.estimate),
                **interval_columns(mean.estimate, "energy_j"),
                **valued(total.estimate, "total_energy_j"),
                **mean.columns(),
            }
        )
    return rows
