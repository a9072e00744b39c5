"""Did time and energy change between two studies, platforms or environments, by more than their intervals?"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wattathlon.analysis.bases import weakest_known
from wattathlon.analysis.environments import changed
from wattathlon.analysis.pairing import WRAPPER, Group, Pair
from wattathlon.analysis.points import NOT_LOOPED, WHOLE_RUN, mean_of
from wattathlon.analysis.repeats import Repeated
from wattathlon.analysis.table import Table
from wattathlon.attribution.estimate import Estimate
from wattathlon.attribution.study import PHASE_ORDER, in_order
from wattathlon.attribution.track import OTHER
from wattathlon.attribution.tree import MISSING, weakest
from wattathlon.dataset.identity import HARDWARE, changes, describe_changes
from wattathlon.record.format import COMPLETE

EXCEEDS, WITHIN, NO_PARTNER = "exceeds", "within", "no partner"
UNREPEATED = "no repeats"
NOT_COMPARED = "not compared"
UNITS = {"tokens": "token", "samples": "sample", "flops": "FLOP", "bytes": "byte"}
TIMED_BY_US = (OTHER, "settle", "warmup", "load")
"""Phases whose length is set by the measuring or by the order of the runs, and not by the work."""
COLUMNS = ["system_a", "system_b", "benchmark", "point", "phase", "quantity", "unit", "a", "b", "difference"]
COLUMNS += ["uncertainty", "relative", "relative_uncertainty", "verdict", "reason", "runs_a", "runs_b", "launches_a"]
COLUMNS += ["launches_b", "scope_a", "scope_b", "basis_a", "basis_b", "changed", "also_changed"]
COLUMNS += ["unsound_a", "unsound_b", "grades_a", "grades_b"]


@dataclass(frozen=True)
class Value:
    mean: Repeated
    basis: str
    scope: str = ""


def table(pairs: list[Pair]) -> Table:
    rows = [row for a, b in pairs for row in (_rows(a, b) if a and b else [_alone(a, b)])]
    return Table("differences", pd.DataFrame(rows, columns=COLUMNS), "B less A, point by point and phase by phase")


def _alone(a: Group | None, b: Group | None) -> dict[str, Any]:
    group, letter = (a, "a") if a else (b, "b")
    assert group is not None
    status = group.first("status")
    own = {f"system_{letter}": group.system, f"runs_{letter}": len(group.runs)}
    reason = "" if status == COMPLETE else status.replace("_", " ")
    return {**own, "benchmark": group.first("benchmark"), "point": group.point, "verdict": NO_PARTNER, "reason": reason}


def _rows(a: Group, b: Group) -> Iterator[dict[str, Any]]:
    labels = {"benchmark": a.first("benchmark"), "point": a.point}
    labels |= {"system_a": a.system, "system_b": b.system, **_changes(a, b)}
    for letter, group in (("a", a), ("b", b)):
        grades, runs = group.side.grades, group.runs.run.tolist()
        labels |= {f"unsound_{letter}": len(grades.unsound(runs)), f"grades_{letter}": grades.told(runs)}
    phases = [group.side.results.phases for group in (a, b)]
    phases = [own[own.run.isin(g.runs.run) & (own.duration_s != 0)] for own, g in zip(phases, (a, b), strict=True)]
    idle = a.side.results.settings.idle_phase
    is_timed = a.first("workload") not in NOT_LOOPED
    skipped = TIMED_BY_US if is_timed else (OTHER,)
    names = [name for name in in_order(pd.concat(phases).phase, PHASE_ORDER) if name not in skipped]
    for name in [*names, *([] if is_timed and names else [WHOLE_RUN])]:
        own = [_whole(rows) if name == WHOLE_RUN else rows[rows.phase == name] for rows in phases]
        if any(rows.empty for rows in own):
            yield labels | {
                "phase": name,
                "verdict": NO_PARTNER,
                "reason": f"only {'B' if own[0].empty else 'A'} has it",
            }
            continue
        column, unit = ("duration_s", "s") if name == idle else _unit(pd.concat(own))
        for quantity, symbol in [("energy", "J")] if name == idle else [("time", "s"), ("energy", "J")]:
            before, after = _value(a, own[0], name, column, quantity), _value(b, own[1], name, column, quantity)
            named = {"phase": name, "quantity": quantity, "unit": "W" if name == idle else f"{symbol}/{unit}"}
            yield labels | named | _compared(before, after, _shared_gains(a, b), is_exact=quantity == "time")


def _changes(a: Group, b: Group) -> dict[str, str]:
    """A wrapper numbers no environment, since its text may change with no effect. But it can change anything."""
    stored = [dict(group.side.provenance.get(group.runs.recording.iloc[-1], {})) for group in (a, b)]
    wrappers = [{WRAPPER: facts.pop(WRAPPER)} if WRAPPER in facts else {} for facts in stored]
    return {"changed": changed(a.facts | wrappers[0], b.facts | wrappers[1]), "also_changed": describe_changes(*stored)}


def _whole(phases: pd.DataFrame) -> pd.DataFrame:
    return phases.groupby("run", as_index=False).agg(duration_s=("duration_s", "sum"), basis=("basis", weakest_known))


def _unit(phases: pd.DataFrame) -> tuple[str | None, str]:
    """Return the work that all of these phases state, and its name."""
    own = {str(name): name.removeprefix("work_") for name in phases.columns if name.startswith("work_")}
    for column, unit in {**UNITS, **own, "iterations": "iteration"}.items():
        if column in phases and (phases[column] > 0).all():
            return column, unit
    return None, "run"


def _value(group: Group, phases: pd.DataFrame, name: str, column: str | None, quantity: str) -> Value:
    runs = group.runs.set_index("run").loc[phases.run].reset_index()
    counts = phases[column] if column else np.ones(len(phases))
    if quantity == "time":
        each = [Estimate(seconds / count) for seconds, count in zip(phases.duration_s, counts, strict=True)]
        return Value(mean_of(each, runs), weakest(runs.time_basis))
    of, chosen = group.side.results.energies.of, None if name == WHOLE_RUN else [name]
    each = [of(run, chosen) / count for run, count in zip(phases.run, counts, strict=True)]
    mean = mean_of(each, runs)
    return Value(mean, weakest_known(phases.basis) if mean.runs else MISSING, group.first("scope"))


def _shared_gains(a: Group, b: Group) -> bool:
    """Within a study, an instrument's name stands for one meter. Two studies may use the same names for others."""
    if a.side is b.side or not set(a.side.results.runs.recording).isdisjoint(b.side.results.runs.recording):
        return not changes(a.facts, b.facts).keys() & set(HARDWARE)
    return bool(a.first("hosts")) and not changes(a.facts, b.facts).keys() & set(HARDWARE)


def _compared(a: Value, b: Value, shared_gains: bool, is_exact: bool) -> dict[str, Any]:
    """`is_exact` tells that only repeats can give an interval."""
    row: dict[str, Any] = {}
    for letter, one in (("a", a), ("b", b)):
        own = {"runs": one.mean.runs, "launches": one.mean.launches, "scope": one.scope, "basis": one.basis}
        row |= {letter: float(one.mean.estimate.value), **{f"{key}_{letter}": value for key, value in own.items()}}
    if reason := _obstacle(a, b):
        return row | {"verdict": NOT_COMPARED, "reason": reason}
    first, second = (_apart(one.mean, other.mean, n, shared_gains) for n, (one, other) in enumerate([(a, b), (b, a)]))
    difference, ratio = second - first, second / first
    is_repeated = max(a.mean.runs, b.mean.runs) > 1
    widths = (float(difference.uncertainty), float(ratio.uncertainty)) if is_repeated or not is_exact else (np.nan,) * 2
    # Rounding alone must not count as a change.
    is_within = abs(difference.value) <= np.nan_to_num(widths[0]) + 1e-9 * abs(first.value)
    row |= {"difference": float(difference.value), "uncertainty": widths[0]}
    row |= {"relative": float(ratio.value) - 1, "relative_uncertainty": widths[1]}
    reason = "" if is_within or is_repeated or is_exact else "beyond the meters' errors"
    return row | {"verdict": WITHIN if is_within else EXCEEDS if is_repeated else UNREPEATED, "reason": reason}


def _obstacle(a: Value, b: Value) -> str:
    if lacking := [letter for letter, one in (("A", a), ("B", b)) if np.isnan(one.mean.estimate.value)]:
        return f"missing in {' and '.join(lacking)}"
    if a.scope != b.scope:
        return f"boundary {a.scope} against {b.scope}"
    return f"{a.basis} against {b.basis}" if a.basis != b.basis else ""


def _apart(mean: Repeated, other: Repeated, side: Hashable, shared_gains: bool) -> Estimate:
    """Let only an instrument's gain cancel between the sides. A single run is lent the other side's spread."""
    errors = {
        (component, key if component == "gain" and shared_gains else (side, key)): error
        for (component, key), error in mean.estimate.errors.items()
    }
    if mean.runs == 1 and other.estimate.value:
        spread = sum(error**2 for (component, _), error in other.estimate.errors.items() if component == "repeats")
        errors["repeats", side] = (spread * other.runs) ** 0.5 * max(1, mean.estimate.value / other.estimate.value)
    return Estimate(mean.estimate.value, errors, mean.estimate.biases)
