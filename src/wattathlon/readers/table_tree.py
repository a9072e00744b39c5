"""How the meters of any table relate, as far as their names and their readings tell."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from wattathlon.readers.naming import UNKNOWN, UNNAMED, subsystem_of
from wattathlon.readers.recording import Samples
from wattathlon.record.meter import Meter
from wattathlon.record.units import size_of

TOTAL = re.compile(r"(^|_)e?(total[et]?|totaal|sum(me|ma|a)?|somm?[ae]|gesamt|all)(_|$)")
INSIDE = (
    (r"outlet", r"inlet|feed|mains"),
    (r"(^|_)(un)?cores?\d*(_|$)|(^|_)pp[01]", r"package|pkg|socket"),
    (r"(^|_)out(put)?(_|$)", r"(^|_)input(_|$)"),
    (r"^(l|phase_?)[1-3abc]$", rf"^{UNNAMED}$"),
)
"""A meter whose name has the first is inside one whose name has the second."""
COMPARED_ROWS = 2000
ROUNDING = 0.01
"""How far a sum may be from its parts, as a share of it."""


def arranged(meters: list[Meter], warnings: list[str], samples: Mapping[str, Samples] | None = None) -> list[Meter]:
    """Give meters the subsystem that their names suggest, and put each whole above its parts."""
    kinds = {meter.group: subsystem_of(meter.group) for meter in meters}
    parents = {group: _enclosing(group, kinds) for group in kinds}
    roots = [meter for meter in meters if meter.name == meter.group and not parents[meter.group]]
    total = _sum_among(roots, samples) if samples else None
    if total:
        parents |= {root.group: total for root in roots if root.group != total}
        warnings.append(f"{total} reads the sum of the other meters, and is taken to enclose them")
    totals = {group for group in kinds if TOTAL.search(group) or group == total}
    kinds = {group: kind or kinds.get(parents[group] or "") for group, kind in kinds.items()}
    # A meter of no known kind could be anywhere among known ones, so it must not be taken for the wall.
    mixed = any(kinds.values())
    unknown = [group for group in kinds if not (kinds[group] or parents[group] or group in totals)]
    if len(set(map(_family, unknown))) > (0 if mixed else 1):
        warnings.append(added_blindly(unknown))
    return [
        replace(
            meter,
            subsystem=kind or (UNKNOWN if mixed and meter.group not in totals else "unattributed"),
            parent=parents[meter.group],
            encloses=UNKNOWN if meter.group in unknown else f"{meter.sensor}, by its {evidence}",
            current="AC" if kind == "unattributed" else UNKNOWN,
            can_be_off=kind == "unattributed",
        )
        for meter in meters
        for kind, evidence in [(kinds[meter.group], "readings" if meter.group == total else "name")]
    ]


def added_blindly(groups: list[str]) -> str:
    return (
        f"nothing says what {', '.join(groups)} enclose(s), so each is added to the other meters. "
        "If one includes another, set `parent` under `meters` in a platform file"
    )


def _family(group: str) -> str:
    return re.sub(r"\d+|(?<=[-_. ])[a-z]$", "", group)


def _sum_among(roots: list[Meter], samples: Mapping[str, Samples]) -> str | None:
    """Return the meter that rises and falls with the sum of all the others. Steady loads can add up by chance."""
    own = [samples[root.name] for root in roots]
    if len(roots) < 3 or len({(root.quantity, one.time_ns.size) for root, one in zip(roots, own, strict=True)}) > 1:
        return None
    step = own[0].time_ns.size // COMPARED_ROWS + 1
    values = np.array([one.reading[::step] for one in own])
    values = values[:, (np.abs(values) < 1e30).all(axis=0)] * [[size_of(root.unit)] for root in roots]
    values = np.diff(values) if roots[0].quantity == "energy" else values
    if values.shape[1] < 3:
        return None
    largest = int(values.mean(axis=1).argmax())
    whole, parts = values[largest], np.delete(values, largest, axis=0)
    missed, families = whole - parts.sum(axis=0), [_family(root.group) for root in roots]
    # One of two like feeds is nearly the other plus a small load.
    is_alone = families.count(families[largest]) == 1
    fits = np.median(np.abs(missed)) <= ROUNDING * whole.mean() and missed.std() < whole.std() / 5
    return roots[largest].group if is_alone and fits else None


def _enclosing(group: str, kinds: dict[str, str | None]) -> str | None:
    others = [other for other in kinds if other != group]
    above = [other for other in others if re.fullmatch(rf"{re.escape(other)}_(l|phase_?)[1-3abc]", group)]
    for inner, outer in INSIDE:
        around = [other for other in others if re.search(outer, other.lower()) and not re.search(inner, other.lower())]
        if re.search(inner, group.lower()) and not re.search(outer, group.lower()):
            above += sorted(around, key=lambda other: re.findall(r"\d+", other) != re.findall(r"\d+", group))
    totals = [other for other in others if TOTAL.search(other)]
    is_total = bool(TOTAL.search(group))
    above += [total for total in totals if not is_total and kinds[total] == kinds[group]]
    above += [total for total in totals if kinds[total] is None and (kinds[group] or not is_total)]
    return next(iter(above), None)
