"""Arranging saved Redfish readings as meters, so that none is added to one that contains it."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from wattathlon.readers.naming_apart import named_apart
from wattathlon.readers.recording import LOG
from wattathlon.record.meter import Meter
from wattathlon.record.meters.polled import in_unit
from wattathlon.record.meters.redfish_schema import OTHER, OUTLET, PARTS, SUPPLY, WHOLE, Property

_EQUIPMENT = re.compile(r"/(?:Chassis|PowerEquipment/([^/]+))/([^/#]+)")
_NOT_NAMES = ("", "Metrics", "EnvironmentMetrics", "Power")


class Origin(NamedTuple):
    host: str
    resource: str
    name: str

    @property
    def equipment(self) -> str:
        """The chassis or PDU that it belongs to."""
        found = _EQUIPMENT.search(self.resource)
        kind, name = found.groups() if found else (None, "" if self.host else "chassis")
        return ".".join(filter(None, [self.host, f"{kind}-{name}" if kind else name]))

    @property
    def schema(self) -> str:
        """A supply or a part may be shown in three places, of which only one is counted."""
        return "sensors" if "/Sensors/" in self.resource else "new" if "/PowerSupplies/" in self.resource else "old"

    @property
    def part(self) -> str:
        below = _EQUIPMENT.split(self.resource)[-1].split("/")
        return next((name for name in reversed(below) if name not in _NOT_NAMES), self.name)


def arrange(found: dict[Origin, Property], warnings: list[str]) -> dict[Origin, Meter]:
    """Describe each reading. In a group the new schema's gauge comes first, then the old one's, then the counters."""
    order = sorted(found, key=lambda o: (found[o].role != WHOLE, found[o].unit[-1] != "W", "Consumed" in o.name))
    wholes = {origin.equipment for origin in found if found[origin].role == WHOLE}
    meters = {origin: _meter(origin, found[origin], origin.equipment in wholes) for origin in order}
    schemas: dict[tuple[str, str], str] = {}
    for origin in order:
        role = found[origin].role
        is_part = role in PARTS.values() and meters[origin].quantity == "power"
        if is_part or (role == SUPPLY and origin.equipment not in wholes):
            schema = schemas.setdefault((origin.equipment, role), origin.schema)
            meters[origin] = replace(meters[origin], counted=origin.schema == schema)
    for equipment in (equipment for equipment, role in schemas if role == SUPPLY):
        own = [origin for origin in order if origin.equipment == equipment and meters[origin].counted]
        supplies = list(dict.fromkeys(meters[origin].group for origin in own if found[origin].role == SUPPLY))
        meters |= {one: replace(meters[one], parent=supplies[0]) for one in own if found[one].role in PARTS.values()}
        warnings.append(f"{equipment}: its total is the input of {', '.join(supplies)}, and of no unsaved supply")
    if len({meter.group for meter in meters.values()}) == 1:
        return _named_apart({origin: replace(m, counted=not m.is_condition) for origin, m in meters.items()})
    return _named_apart(_without_nested_equipment(meters, warnings))


def _meter(origin: Origin, found: Property, has_whole: bool) -> Meter:
    is_pdu = "/PowerEquipment/" in origin.resource or found.role == OUTLET
    group = origin.equipment if found.role == WHOLE else f"{origin.equipment}.{origin.part}"
    outermost = "unattributed" if is_pdu or found.role == OTHER else "node"
    meter = Meter(
        group if group.endswith(f".{found.name}") else f"{group}.{found.name}",
        group,
        LOG,
        origin.resource if origin.part == found.name and origin.schema == "sensors" else "#".join(origin[1:]),
        "power",
        "W",
        found.role if found.role in PARTS.values() else outermost,
        f"all on {group}",
        parent=origin.equipment if has_whole and found.role != WHOLE else None,
        current="AC" if is_pdu or found.role == SUPPLY else "DC",
        counted=found.role in (WHOLE, OUTLET),
        refresh_s=found.refresh_s,
        can_be_off=found.role == OUTLET,
    )
    return meter.condition(found.name, found.condition) if found.condition else in_unit(meter, found.unit)


def _without_nested_equipment(meters: dict[Origin, Meter], warnings: list[str]) -> dict[Origin, Meter]:
    """One service's chassis may contain each other, and its readings do not say so."""
    counted = dict.fromkeys((origin.host, origin.equipment) for origin, meter in meters.items() if meter.counted)
    crowded = {host for host, count in Counter(host for host, _ in counted).items() if count > 1}
    if crowded:
        names = ", ".join(equipment for host, equipment in counted if host in crowded)
        warnings.append(
            f"{names}: one may contain another, so there is no total. "
            "Name the replies of one, or set `counted: true` on the outermost in a platform file"
        )
    return {origin: replace(meter, counted=False) if crowded else meter for origin, meter in meters.items()}


def _named_apart(meters: dict[Origin, Meter]) -> dict[Origin, Meter]:
    return dict(zip(meters, named_apart(list(meters.values())), strict=True))
