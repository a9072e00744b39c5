"""Applying today's platform file to a recording whose declared meters have since been renamed, removed or replaced."""

import re
from dataclasses import replace
from itertools import product
from typing import Any

from wattathlon.dataset.join import renamed
from wattathlon.readers.recording import Recording
from wattathlon.record.meter import Meter
from wattathlon.record.meters import declarable
from wattathlon.record.units import split_unit
from wattathlon.study.spec import Connection, MeterSettings, Platform

READS = {"source", "url", "address", "command", "pattern", "chassis", "pdu", "outlets", "vendor", "oid", "options"}


def with_former_entries(recording: Recording, then: Platform, now: Platform) -> tuple[Recording, Platform]:
    """A declared meter follows its entry to a new name. If the entry is gone, it keeps the place that it had."""

    def connection(entry: MeterSettings) -> dict[str, Any]:
        return entry.model_dump(include={*Connection.model_fields, "source", "sensor"})

    gone = {name: one for name, one in then.meters.items() if one.source in declarable() and name not in now.meters}
    added = {name: connection(entry) for name, entry in now.meters.items() if name not in then.meters}
    names = {old: new for old, entry in gone.items() for new in added if added[new] == connection(entry)}
    kept = {name: entry.model_copy() for name, entry in gone.items() if name not in names}
    for entry, key in product(kept.values(), ("parent", "same_as")):
        link = names.get(getattr(entry, key), getattr(entry, key))
        if link:
            setattr(entry, key, link if link in now.meters or link in kept else None)
    groups = {
        meter.group: meter.group.removesuffix(meter.own_group) + new + meter.own_group.removeprefix(old)
        for meter, (old, new) in product(recording.meters, names.items())
        if _is_of(meter, old)
    }
    recording, entries = renamed(recording, groups), kept | now.meters
    warnings = list(recording.warnings)
    for old, entry in then.meters.items():
        if entry.source in declarable():
            name = names.get(old, old)
            entries[name] = _in_true_unit(name, entry, entries[name], recording.meters, warnings)
    return replace(recording, warnings=warnings), now.model_copy(update={"meters": entries})


def _in_true_unit(
    name: str, then: MeterSettings, now: MeterSettings, meters: list[Meter], warnings: list[str]
) -> MeterSettings:
    """A new `unit` corrects earlier readings only if they came from the same place, which did not state its own."""
    recorded = {meter.unit for meter in meters if _is_of(meter, name) and not meter.is_condition}
    if not now.unit or all(split_unit(unit) == split_unit(now.unit) for unit in recorded):
        return now
    said = f"meters.{name} was recorded in {', '.join(sorted(recorded))}"
    if then.unit and _read_by(then) == _read_by(now):
        warnings.append(f"{said}, and is taken as {now.unit}, as its entry now says. If the meter changed, rename it")
        return now
    warnings.append(f"{said}, and stays so: its entry's {now.unit} is taken to be that of another meter")
    return now.model_copy(update={"unit": then.unit, "wrap": then.wrap})


def _read_by(entry: MeterSettings) -> str:
    """A program's folder changes whenever the study is moved."""
    return re.sub(r"[^\s'\"]*/", "", str(entry.command)) + str(entry.model_dump(include=READS - {"command"}))


def _is_of(meter: Meter, name: str) -> bool:
    return meter.own_group == name or meter.own_group.startswith(f"{name}.")
