"""What a Redfish resource says about power, in the old schema and the new. For live replies and saved ones."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace
from typing import Any, Dict, Iterator

from wattathlon.record.meter import CONDITIONS
from wattathlon.record.units import spelled

Resource = Dict[str, Any]

WHOLE, SUPPLY, OUTLET, OTHER = "whole", "supply", "outlet", "other"
PARTS = {"CPU": "cpu", "GPU": "accelerator", "Accelerator": "accelerator", "Memory": "memory"}
"""The subsystem of each physical context that has one."""
AGREEMENT = 0.05

_EXCERPTS = {"PowerWatts": "W", "InputPowerWatts": "W", "EnergyJoules": "J", "EnergykWh": "kWh"}
_SENSOR_TYPES = {"Power": "W", "EnergyJoules": "J", "EnergykWh": "kWh", "EnergyWh": "Wh"}
_WHOLES = re.compile(r"/Chassis/[^/]+/EnvironmentMetrics$|/PowerEquipment/[^/]+/[^/]+/Metrics$")


@dataclass(frozen=True)
class Property:
    """One reading in a resource."""

    name: str
    """Unique in its resource."""
    unit: str
    value: float | None
    role: str
    """What it meters: `WHOLE` for a chassis or a PDU, `SUPPLY` for one supply's input, `OUTLET`, one of `PARTS`'
    subsystems, or `OTHER`."""
    condition: str = ""
    """One of `CONDITIONS`, if it is neither power nor energy."""
    aliases: tuple[str, ...] = ()
    refresh_s: float | None = None


def properties(resource: Resource) -> list[Property]:
    """List the readings. Thresholds, budgets, capacities and means over the BMC's own window are none."""
    if "Reading" in resource or "ReadingType" in resource:
        found = list(_sensor(resource))
    else:
        found = [*_excerpts(resource), *_power_controls(resource), *_old_supplies(resource)]
    return [replace(one, value=None) for one in found] if is_absent(resource) else found


def link(resource: Resource, *keys: str) -> str:
    """Return where the link under these keys leads, or nothing."""
    target = _inside(resource, *keys, "@odata.id")
    return target.rstrip("/") if isinstance(target, str) else ""


def objects(resource: Resource, key: str) -> list[Resource]:
    """Return the objects of an array. Some BMCs give one object in its place."""
    found = resource.get(key)
    return [one for one in (found if isinstance(found, list) else [found]) if isinstance(one, dict)]


def is_absent(resource: Resource) -> bool:
    return str(_inside(resource, "Status", "State")) == "Absent"


def disagree(watts: list[float]) -> bool:
    return len(watts) > 1 and max(watts) - min(watts) > AGREEMENT * max(watts)


def _sensor(sensor: Resource) -> Iterator[Property]:
    kind, stated = str(sensor.get("ReadingType")), sensor.get("ReadingUnits")
    unit = spelled(str(stated).replace(".", "")) if stated else _SENSOR_TYPES.get(kind)
    if not unit or unit.endswith("A"):
        return
    is_off = _inside(sensor, "Status", "State") in ("Disabled", "UnavailableOffline")
    interval = re.fullmatch(r"PT(\d{1,7}(?:\.\d+)?)S", str(sensor.get("SensingInterval")))
    yield Property(
        str(sensor.get("Id") or link(sensor).rpartition("/")[2] or "Reading"),
        unit,
        None if is_off else _number(sensor.get("Reading")),
        _role(sensor, unstated=OTHER),
        refresh_s=(float(interval[1]) or None) if interval else None,
    )


def _excerpts(resource: Resource) -> Iterator[Property]:
    place, kind = link(resource), str(resource.get("@odata.type"))
    if "InputPowerWatts" in resource or "PowerSupplyMetrics" in kind:
        role = SUPPLY
    elif "/Outlets/" in place or kind.startswith("#Outlet."):
        role = OUTLET
    else:
        role = WHOLE if _WHOLES.search(place) or not place else OTHER
    present = [key for key in _EXCERPTS if key in resource]
    for key in present:
        yield Property(key, _EXCERPTS[key], _number(_inside(resource, key, "Reading")), role)
    if present and role == WHOLE:
        yield from _condition("temperature", _inside(resource, "TemperatureCelsius", "Reading"))
        if _inside(resource, "PowerLimitWatts", "ControlMode") != "Disabled":
            yield from _condition("power_limit", _inside(resource, "PowerLimitWatts", "SetPoint"))


def _power_controls(power: Resource) -> Iterator[Property]:
    controls = objects(power, "PowerControl") or [power]
    for index, control in enumerate(controls):
        if "PowerConsumedWatts" in control:
            name = "PowerConsumedWatts" + (f"{index}" if len(controls) > 1 else "")
            value = None if is_absent(control) else _number(control["PowerConsumedWatts"])
            aliases = tuple(str(control[key]) for key in ("Name", "MemberId") if key in control)
            role = _role(control, unstated=WHOLE)
            is_alone = len(controls) == 1 and role not in PARTS.values()
            yield Property(name, "W", value, WHOLE if is_alone else role, aliases=aliases)
    if len(controls) == 1:
        yield from _condition("power_limit", _inside(controls[0], "PowerLimit", "LimitInWatts"))


def _old_supplies(power: Resource) -> Iterator[Property]:
    supplies = dict(enumerate(objects(power, "PowerSupplies")))
    if any("PowerInputWatts" in supply for supply in supplies.values()):
        for index, supply in supplies.items():
            if not is_absent(supply):
                yield Property(f"PowerInputWatts{index}", "W", _number(supply.get("PowerInputWatts")), SUPPLY)


def _condition(quantity: str, value: Any) -> Iterator[Property]:
    if _number(value) is not None:
        yield Property(quantity, CONDITIONS[quantity], _number(value), WHOLE, condition=quantity)


def _role(resource: Resource, unstated: str) -> str:
    context, detail = str(resource.get("PhysicalContext") or ""), resource.get("PhysicalSubContext")
    if context == "PowerSupply":
        return SUPPLY if detail == "Input" else OTHER
    if context == "Chassis":
        return WHOLE
    return PARTS.get(context.replace("Subsystem", ""), OTHER) if context else unstated


def _inside(content: Any, *keys: str) -> Any:
    for key in keys:
        content = content.get(key) if isinstance(content, dict) else None
    return content


def _number(value: Any) -> float | None:
    """Some BMCs quote their numbers."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if abs(number) < 1e30 else None
