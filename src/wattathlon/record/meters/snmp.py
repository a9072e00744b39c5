"""PDUs over SNMP: a known make, whole or by outlet, or the user's own OID."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any, Callable

from wattathlon.errors import InputError, WattathlonError, suggest
from wattathlon.record.meter import Found, Meter
from wattathlon.record.meters import polled, snmp_agent
from wattathlon.record.meters.snmp_agent import Agent

KEYS = (*polled.KEYS, *snmp_agent.KEYS, "vendor", "pdu", "outlets", "oid", "unit")
NEEDS = ("address",)
ENTERPRISES = "1.3.6.1.4.1"


@dataclass(frozen=True)
class Column:
    """A column of a vendor's table, below `ENTERPRISES`."""

    oid: str
    unit: str
    sensor_type: str = ""
    """Raritan ends each index with this, and says in other columns how to scale a value and whether it holds."""
    digits: str = ""

    def oids(self, row: str) -> list[str]:
        table = self.oid.rpartition(".")[0]
        columns = [self.oid, self.digits, f"{table}.2", f"{table}.3"] if self.digits else [self.oid]
        return [f"{ENTERPRISES}.{column}.{row}{self.sensor_type}" for column in columns]

    def value(self, row: str, numbers: dict[str, float]) -> float | str:
        oid, *about = self.oids(row)
        if not about or oid not in numbers:
            return _number_at(oid, numbers)
        digits, is_available, state = (numbers.get(one) for one in about)
        if is_available == 2 or state == -1:
            return f"the PDU marks {oid} as unavailable. Check that it meters there."
        if digits is None or not 0 <= digits <= 20:
            return f"the PDU has no number of decimal digits at {about[0]}. Check the entry against `snmpwalk`."
        scaled: float = numbers[oid] / 10**digits
        return scaled


@dataclass(frozen=True)
class Make:
    inlet: tuple[Column, Column]
    """Power, then energy."""
    outlet: tuple[Column, Column]
    outlet_row: str = "{unit}.{outlet}"
    first_unit: int = 1


def _table(entry: str, power: int, power_unit: str, energy: int, energy_unit: str) -> tuple[Column, Column]:
    return Column(f"{entry}.{power}", power_unit), Column(f"{entry}.{energy}", energy_unit)


def _raritan(values: str, digits: str) -> tuple[Column, Column]:
    return Column(values, "W", ".5", digits), Column(values, "Wh", ".8", digits)


APC = Make(
    _table("318.1.1.26.4.3.1", 5, "0.01 kW", 9, "0.1 kWh"),
    _table("318.1.1.26.9.4.3.1", 7, "W", 11, "0.1 kWh"),
    outlet_row="{outlet}",
)
EATON = Make(_table("534.6.6.7.3.5.1", 4, "W", 5, "Wh"), _table("534.6.6.7.6.5.1", 3, "W", 4, "Wh"), first_unit=0)
RARITAN = Make(_raritan("13742.6.5.2.3.1.4", "13742.6.3.3.4.1.7"), _raritan("13742.6.5.4.3.1.4", "13742.6.3.5.4.1.7"))
SENTRY3 = Make(
    _table("1718.3.2.2.1", 12, "W", 16, "0.1 kWh"),
    _table("1718.3.2.3.1", 14, "W", 18, "Wh"),
    outlet_row="{unit}.{cord}.{outlet}",
)
SENTRY4 = Make(
    _table("1718.4.1.3.3.1", 3, "W", 10, "0.1 kWh"),
    _table("1718.4.1.8.3.1", 7, "W", 14, "Wh"),
    outlet_row=SENTRY3.outlet_row,
)
VENDORS = {
    "apc": [APC],
    "eaton": [EATON],
    "raritan": [RARITAN],
    "servertech": [SENTRY4, SENTRY3],
    "sentry3": [SENTRY3],
    "sentry4": [SENTRY4],
}


def connect(name: str, entry: dict[str, Any]) -> Found:
    if ("oid" in entry) == ("vendor" in entry):
        raise InputError(f"vendor: give either this ({', '.join(VENDORS)}) or your own `oid` with its `unit`.")
    meters = polled.pdu_meters(name, entry)
    fetch: Callable[[Agent], list[polled.Reading]]
    if "oid" in entry:
        meters = [_own_meter(meters[0], entry)]
        fetch = _own_reading(meters[0])
    else:
        fetch = _Pdu(meters, entry).read
    agent = Agent(entry)
    return polled.polled(entry, meters, lambda: fetch(agent), agent.close)


def _own_meter(meter: Meter, entry: dict[str, Any]) -> Meter:
    if "unit" not in entry:
        raise InputError("unit: unit needed, since an OID gives a bare number. Add the MIB's: W, 0.01 kW, 0.1 A, Wh.")
    if "pdu" in entry or "outlets" in entry:
        raise InputError("oid: it is read as it stands, so `pdu` and `outlets` do not apply. Give each its own entry.")
    if not re.fullmatch(r"\.?[012](\.\d{1,10}){2,}", entry["oid"], re.ASCII):
        raise InputError(
            "oid: it is not numeric, like 1.3.6.1.4.1.318.1.1.26.4.3.1.5.1. `snmptranslate -On` gives that."
        )
    oid = ".".join(str(int(part)) for part in entry["oid"].strip(".").split("."))
    return polled.in_unit(replace(meter, sensor=oid, encloses="unknown"), entry["unit"])


def _own_reading(meter: Meter) -> Callable[[Agent], list[polled.Reading]]:
    return lambda agent: [polled.Reading(meter, _number_at(meter.sensor, agent.get([meter.sensor])))]


def _number_at(oid: str, numbers: dict[str, float]) -> float | str:
    if oid not in numbers:
        return f"the PDU has no number at {oid}. Check the entry against `snmpwalk`."
    return numbers[oid] if numbers[oid] >= 0 else f"the PDU marks {oid} as unavailable. Check that it meters there."


class _Pdu:
    def __init__(self, meters: list[Meter], entry: dict[str, Any]) -> None:
        vendor = re.sub(r"[ _-]", "", entry["vendor"].lower())
        if vendor not in VENDORS:
            raise InputError(f"vendor: {entry['vendor']!r} is not known, so give its `oid`. {suggest(vendor, VENDORS)}")
        if "unit" in entry:
            raise InputError("unit: the units of a known `vendor` are fixed. Remove it, or give an `oid`.")
        self._meters, self._makes = meters, VENDORS[vendor]
        unit = entry.get("pdu", str(self._makes[0].first_unit))
        if not unit.isdecimal():
            raise InputError(
                "pdu: it is not the number of a unit in a chain. Give that, or leave it out for the first."
            )
        self._unit = int(unit)
        self._outlets = [[self._outlet_row(outlet)] for outlet in entry.get("outlets", [])]
        if len({row for (row,) in self._outlets}) < len(self._outlets):
            raise InputError("outlets: two of them name one outlet, which would be counted twice. List each once.")
        self._inlets: list[str] = []

    def read(self, agent: Agent) -> list[polled.Reading]:
        for make in self._makes:
            columns = make.outlet if self._outlets else make.inlet
            if not self._outlets and not self._inlets:
                self._inlets = self._find_inlets(agent, columns[0])
            loads = self._outlets or [self._inlets]
            numbers = agent.get([oid for rows in loads for row in rows for one in columns for oid in one.oids(row)])
            if numbers:
                self._makes = [make]
                return [
                    polled.Reading(
                        polled.in_unit(meter, column.unit, suffix),
                        polled.total([column.value(row, numbers) for row in rows]),
                    )
                    for meter, rows in zip(self._meters, loads)
                    for column, suffix in zip(columns, ("", ".energy"))
                ]
        place = f"{ENTERPRISES}.{columns[0].oid}"
        raise WattathlonError(
            f"{agent.address} has no such reading under {place}. Check `vendor`, `pdu` and `outlets`."
        )

    def _find_inlets(self, agent: Agent, power: Column) -> list[str]:
        """A unit's load is the sum of its cords, or of their phases."""
        if self._makes == [APC]:
            return [str(self._unit)]
        rows = agent.rows(f"{ENTERPRISES}.{power.oid}.{self._unit}")
        return [f"{self._unit}.{row.partition('.')[0]}" for row in rows if row.endswith(power.sensor_type)]

    def _outlet_row(self, outlet: str) -> str:
        form = self._makes[0].outlet_row
        parts = re.fullmatch(r"(?:([A-Z])([A-Z]))?(\d+)", outlet.upper(), re.ASCII)
        if not parts or (parts[1] and "{cord}" not in form):
            raise InputError(
                f"outlets: {outlet!r} is not an outlet's number. Give that, or a ServerTech id such as AB3."
            )
        if "{unit}" not in form and self._unit != 1:
            raise InputError("pdu: APC numbers its outlets through the whole chain. Remove it, and use those numbers.")
        unit, cord = (ord(letter) - ord("A") + 1 for letter in parts.group(1, 2)) if parts[1] else (self._unit, 1)
        return form.format(unit=unit, cord=cord, outlet=int(parts[3]))
