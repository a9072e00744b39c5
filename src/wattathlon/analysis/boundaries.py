"""What does a sample or a token cost at each boundary, in training and over the whole job?"""

from typing import Any

import pandas as pd

from wattathlon.analysis.efficiency import UNITS
from wattathlon.analysis.points import Point, Span, points, support
from wattathlon.analysis.repeats import interval_columns
from wattathlon.analysis.results import Benchmark, provenance
from wattathlon.analysis.table import Findings, Table

TRAINING = "training only"
WHOLE_JOB = "whole job"


def findings(benchmark: Benchmark, per_unit: list[Table]) -> Findings:
    """`per_unit` has each phase at the widest boundary. Where there is no more to say, that is the answer."""
    found, rows, more = Findings(), [], False
    for point in points(benchmark):
        spans, boundaries = _spans(point), _boundaries(point)
        own = [row for span, work in spans for row in _per_unit(point, span, work, boundaries)]
        if not own:
            found.notes[point.system] = "no phase counts samples or tokens"
        elif all(pd.isna(row["energy_per_unit_j"]) for row in own):
            found.notes[point.system] = "no phase with work has enough readings"
        else:
            limits = ["the meters allow one boundary"] * (len(boundaries) == 1)
            limits += ["looped phases make no whole job"] * bool(point.looped)
            found.notes[point.system] = "; ".join(limits)
            more |= len(boundaries) > 1 or any(span.name == WHOLE_JOB for span, _ in spans)
        rows += own
    frame = pd.DataFrame(rows)
    answered = [row["system"] for row in rows if pd.notna(row["energy_per_unit_j"])]
    if more:
        caption = (
            f"Each value is a ratio of sums over the repeats, idle power included. {provenance(frame)} {support(frame)}"
        )
        if (frame.phase == WHOLE_JOB).any():
            caption = f"The whole job is all phases but the queue, over the work of training. {caption}"
        title = f"Energy per {' or '.join(frame.unit.unique())} at each boundary"
        found.add(
            Table(benchmark.table_name("boundaries"), frame, title, caption, "boundaries", benchmark.name), answered
        )
    elif per_unit:
        found.made = dict.fromkeys(answered, (per_unit[0].name, per_unit[0].name))
    return found


def _spans(point: Point) -> list[tuple[Span, Span]]:
    """Pair the time whose energy is wanted with the time whose work divides it."""
    rows = [row for row in point.phase_rows if any(row[unit] > 0 for unit in UNITS) and row["duration_s"] > 0]
    working = [name for name in dict.fromkeys(row["phase"] for row in rows) if name != "warmup"]
    training = Span(TRAINING, tuple(name for name in working if name in point.benchmark.settings.training_phases))
    if not training.phases:
        return [(Span(name, (name,)),) * 2 for name in working]
    return [(training, training), *([] if point.looped else [(Span(WHOLE_JOB), training)])]


def _boundaries(point: Point) -> dict[str, list[str] | None]:
    """Name each boundary's subsystems, from the inside out. The last is the total."""
    inner = {"accelerator": point.accelerators, "node": _in_node(point)}
    kept = {name: own for name, own in inner.items() if own and set(own) != set(point.subsystems)}
    return {**kept, "whole": None}


def _in_node(point: Point) -> list[str]:
    """A node's energy is a sum of subsystems only if none of them, and no accelerator, also lies outside it."""
    meters = {(row["subsystem"], row["inside"]) for row in point.meter_rows}
    inside = {"node"} & {subsystem for subsystem, _ in meters}
    while further := {subsystem for subsystem, around in meters if around in inside} - inside:
        inside |= further
    is_closed = all(around in inside for subsystem, around in meters if subsystem in inside - {"node"})
    return sorted(inside) if is_closed and set(point.accelerators) <= inside else []


def _per_unit(point: Point, span: Span, work: Span, boundaries: dict[str, list[str] | None]) -> list[dict[str, Any]]:
    rows = []
    for column, unit in UNITS.items():
        counts = point.amounts(work, column)
        for boundary, subsystems in boundaries.items() if any(count > 0 for count in counts) else []:
            ratio = point.ratio(point.joules(span, subsystems), [count or float("nan") for count in counts])
            rows.append(
                {
                    **point.labels,
                    "phase": span.name,
                    "boundary": boundary,
                    "unit": unit,
                    "basis": point.basis(ratio.estimate, subsystems),
                    "energy_per_unit_j": float(ratio.estimate.value),
                    **interval_columns(ratio.estimate, "energy_per_unit_j"),
                    **ratio.columns(),
                }
            )
    return rows
