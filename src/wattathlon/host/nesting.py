"""Placing the meters that a platform file has not placed, so that nothing is counted twice."""

from __future__ import annotations

from dataclasses import replace

from wattathlon.record.meter import Meter

INSIDE_A_NODE = ("accelerator", "cpu", "memory", "module")
OUTERMOST = "unattributed"


def nest(meters: list[Meter], placed: set[str], assumed: list[str]) -> list[Meter]:
    """Put a host's parts under its node meter, and nodes under a PDU or wall meter. Doubts go to `assumed`."""
    meters = _one_meter_per_node(meters, placed, assumed)
    for outer, inner in (("node", INSIDE_A_NODE), (OUTERMOST, ("node", *INSIDE_A_NODE))):
        loads = _loads(meters)
        around = [m for m in loads if m.subsystem == outer and all(a.subsystem not in inner for a in _above(m, meters))]
        loose = [m for m in loads if m.subsystem in inner and m.group not in placed and not _above(m, meters)]
        parents = {meter.group: parent for meter in loose if (parent := _around(meter, around, loads))}
        meters = [replace(m, parent=parents[m.group].group) if m.group in parents else m for m in meters]
        unsure = [m.group for m in loose if m.group in parents and not (m.host and m.host == parents[m.group].host)]
        if unsure:
            names = ", ".join(dict.fromkeys(parents[group].group for group in unsure))
            assumed.append(f"{names} is taken to include {', '.join(unsure)}. If not, set `parent` under `meters`")
    assumed += _partly_metered(meters)
    roots = [m for m in _loads(meters) if m.subsystem == OUTERMOST and m.group not in placed and not _above(m, meters)]
    if len({meter.source for meter in roots}) > 1:
        names = " and ".join(meter.group for meter in roots)
        assumed.append(f"{names} are added up. Set `parent` if one includes another, or `parent: null` if not")
    return meters


def _partly_metered(meters: list[Meter]) -> list[str]:
    live = [meter for meter in _loads(meters) if meter.period_s and not _above(meter, meters)]
    whole = {meter.host for meter in live if meter.subsystem == "node"}
    partly = sorted({meter.host for meter in live if meter.subsystem in INSIDE_A_NODE} - whole)
    if not (whole and partly):
        return []
    return [f"no meter sees the whole of {', '.join(partly)}, so the total holds only some parts there"]


def _loads(meters: list[Meter]) -> list[Meter]:
    """Return the first counted meter of each group."""
    counted = [meter for meter in meters if meter.counted and not meter.is_condition]
    firsts = {meter.group: meter for meter in reversed(counted)}
    return [meter for meter in counted if firsts[meter.group] is meter]


def _above(meter: Meter, meters: list[Meter]) -> list[Meter]:
    """Return the counted meters that enclose a meter."""
    found: list[Meter] = []
    group, seen = meter.parent, set()
    while group is not None and group not in seen:
        seen.add(group)
        members = [other for other in meters if other.group == group]
        found += [other for other in members if other.counted]
        group = members[0].parent if members else None
    return found


def _around(meter: Meter, around: list[Meter], loads: list[Meter]) -> Meter | None:
    """Hosts go by many names, so a meter is another host's only if that host has parts under its own name."""
    own = [outer for outer in around if meter.host and outer.host == meter.host]
    spoken_for = {other.host for other in loads if other.subsystem in INSIDE_A_NODE and other.host and meter.host}
    spoken_for |= {
        outer.host for outer in around if outer.period_s and meter.period_s
    }  # The recorder names them alike.
    free = [outer for outer in around if outer.subsystem == OUTERMOST or outer.host not in spoken_for]
    innermost = [outer for outer in own or free if not any(other.parent == outer.group for other in around)]
    return next(iter(innermost or own or free), None)


def _one_meter_per_node(meters: list[Meter], placed: set[str], assumed: list[str]) -> list[Meter]:
    """Two sources that each give one reading of a node, such as Redfish and IPMI, read the same load."""
    nodes = [m for m in _loads(meters) if m.subsystem == "node" and m.group not in placed and not _above(m, meters)]
    sole = [m for m in nodes if sum((other.source, other.host) == (m.source, m.host) for other in nodes) == 1]
    same: dict[str, str] = {}
    for meter in sorted(sole, key=lambda meter: meter.quantity.startswith("window_"))[::-1]:
        others = [other for other in sole if other is not meter and other.group not in same]
        alike = [other for other in others if other.host == meter.host] or [
            other for other in others if not (other.host and meter.host) and len(nodes) == 2
        ]
        if alike and alike[0].source != meter.source:
            same[meter.group] = same_group = alike[0].group
            assumed.append(
                f"{meter.group} is taken to read the same node as {same_group}, and only checks it. "
                "If it is another node's, give its `host` under `meters`"
            )
    return regroup(meters, same)


def regroup(meters: list[Meter], same: dict[str, str]) -> list[Meter]:
    """Make each key of `same` a further meter of the load that its value names."""

    def final(group: str | None) -> str | None:
        return final(same[group]) if group in same else group

    firsts = {meter.group: meter for meter in reversed(meters)}
    joined = []
    for meter in meters:
        load = firsts[str(final(meter.group))]
        if meter.group in same:
            meter = replace(meter, group=load.group, parent=load.parent, subsystem=load.subsystem)
        joined.append(replace(meter, parent=final(meter.parent)))
    return joined
