"""How much of the energy would have been drawn anyway, and how much is the work's own?"""

from typing import Any

import numpy as np
import pandas as pd

from wattathlon.analysis.bases import DECLARED
from wattathlon.analysis.idle_power import IdlePowers
from wattathlon.analysis.points import Point, Span, points, support, valued, where_known
from wattathlon.analysis.repeats import interval_columns
from wattathlon.analysis.results import Benchmark, provenance
from wattathlon.analysis.table import Findings, Table
from wattathlon.attribution.estimate import Estimate, weighted
from wattathlon.attribution.tree import MISSING, weakest
from wattathlon.errors import suggest

Resting = tuple[list[Estimate], list[str]]
"""Each run's idle power, and where these came from."""


def findings(benchmark: Benchmark, idle: IdlePowers) -> Findings:
    found, rows = Findings(), []
    for point in points(benchmark):
        if not point.subsystems or benchmark.is_idle(point.runs):
            found.notes[point.system] = "it is idle throughout" if point.subsystems else "there is no meter"
            continue
        resting = _resting(point, idle)
        if note := _note(point, resting):
            found.notes[point.system] = note
        if any(sources for _, sources in resting.values()):
            rows += [_parts(point, span, name, own) for span in point.spans() for name, own in resting.items()]
    frame = pd.DataFrame(rows)
    if rows and frame.dynamic_j.notna().any():
        sources = ", ".join(dict.fromkeys(source for cell in frame.idle_from for source in cell.split(", ") if source))
        caption = (
            f"Idle power is each subsystem's median at rest, from: {sources}. The dynamic part is the rest, and "
            f"may be negative. {'A declared idle power is taken as exact. ' if DECLARED in sources else ''}"
            f"{provenance(frame)} {support(frame)}"
        )
        title = "Idle and dynamic parts"
        table = Table(benchmark.table_name("above_idle"), frame, title, caption, "above_idle", benchmark.name)
        found.add(table, frame.system[frame.dynamic_j.notna()])
    return found


def _resting(point: Point, idle: IdlePowers) -> dict[str, Resting]:
    """Give each subsystem's idle power, and under no name their sum."""
    resting: dict[str, Resting] = {}
    for subsystem in point.subsystems:
        each = [idle.of(run, subsystem) for run in point.names]
        resting[subsystem] = (
            [one.watts if one else Estimate(np.nan) for one in each],
            [one.source for one in each if one],
        )
    by_run = zip(*(watts for watts, _ in resting.values()), strict=True)
    sources = [source for _, own in resting.values() for source in own]
    return {**resting, "": ([weighted((1.0, one) for one in parts) for parts in by_run], sources)}


def _note(point: Point, resting: dict[str, Resting]) -> str:
    settings, platform = point.benchmark.settings, point.runs.platform.iloc[0]
    for name in sorted(settings.idle_watts.get(platform, {}).keys() - set(point.subsystems)):
        return f"analysis.idle_watts.{platform}.{name} names no metered subsystem. {suggest(name, point.subsystems)}"
    lacking = [name for name in point.subsystems if not resting[name][1]]
    if not lacking:
        return ""
    return (
        f"no {settings.idle_phase} phase with these meters gives the idle power of {', '.join(lacking)}. "
        f"Add an idle benchmark, or state analysis.idle_watts.{platform}"
    )


def _parts(point: Point, span: Span, subsystem: str, resting: Resting) -> dict[str, Any]:
    (watts, sources), chosen = resting, [subsystem] if subsystem else None
    joules, durations_s = point.joules(span, chosen), point.amounts(span)
    idle = where_known([one * duration_s for one, duration_s in zip(watts, durations_s, strict=True)], joules)
    above = [whole - part for whole, part in zip(joules, idle, strict=True)]
    dynamic = point.mean(above)
    read = point.basis(dynamic.estimate, chosen)
    idle_basis = MISSING if read == MISSING else DECLARED if set(sources) == {DECLARED} else read
    idle_basis = weakest([idle_basis, *({DECLARED} & set(sources))])
    return {
        **point.labels,
        "phase": span.name,
        "subsystem": subsystem,
        "basis": weakest([read, idle_basis]),
        "idle_basis": idle_basis,
        "idle_from": ", ".join(dict.fromkeys(sources)),
        **valued(point.ratio(idle, durations_s).estimate, "idle_w"),
        **valued(point.ratio(above, durations_s).estimate, "dynamic_w"),
        **valued(point.ratio(above, joules).estimate, "dynamic_share"),
        **valued(point.mean(idle).estimate, "idle_j"),
        "dynamic_j": float(dynamic.estimate.value),
        **interval_columns(dynamic.estimate, "dynamic_j"),
        **dynamic.columns(),
    }
