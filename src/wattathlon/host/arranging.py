"""Applying the entries of a platform file's `meters` to the meters that were found."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, Collection, Mapping

from wattathlon.errors import InputError, suggest
from wattathlon.host.nesting import nest, regroup
from wattathlon.record.meter import Meter
from wattathlon.record.meters import declarable
from wattathlon.record.units import quantity_of

CONSTANT = "constant"


@dataclass(frozen=True)
class Entry:
    source: str | None = None
    sensor: str | None = None
    parent: str | None = None
    places: bool = False
    """Whether `parent` is given, if only as null."""
    same_as: str | None = None
    unit: str | None = None
    watts: float | None = None
    changes: dict[str, Any] = field(default_factory=dict)
    """The fields of its meters that it replaces."""


def constant_meters(entries: Mapping[str, Entry]) -> list[Meter]:
    """A constant is not recorded but added afterwards, so that it can be corrected without measuring again."""
    known: dict[str, Any] = {"basis": "declared", "can_be_off": True, "max_gap_s": math.inf, "current": "unknown"}
    return [
        Meter(name, name, CONSTANT, name, "power", "W", name, "a stated constant", **known)
        for name, entry in entries.items()
        if entry.source == CONSTANT
    ]


def unmatched(meters: list[Meter], entries: Mapping[str, Entry]) -> list[str]:
    meters = [*meters, *constant_meters(entries)]
    return [name for name, entry in entries.items() if not any(_selects(name, entry, meter) for meter in meters)]


def check_entries(
    meters: list[Meter], entries: Mapping[str, Entry], path: object, later: Collection[str] = ()
) -> list[Meter]:
    """Refuse an entry that matches no meter, before hardware time is spent. Return the meters as arranged.

    `later` names the platform's telemetry, whose meters are not known yet.
    """
    for name in unmatched(meters, entries):
        entry = entries[name]
        if not later or entry.source not in (None, *later):
            names = {
                meter.sensor if entry.sensor else meter.group
                for meter in meters
                if entry.source in (None, meter.source)
            }
            remedy = suggest(entry.sensor or name, names) if names else "`wattathlon doctor` says what is missing."
            cause = f"no readable meter{f' of {entry.source}' if entry.source else ''} matches it."
            raise InputError(f"{path}: meters.{name}: {cause} {remedy}")
    try:
        arranged = arrange([*meters, *constant_meters(entries)], entries)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    arranged = [meter for meter in arranged if not meter.is_condition]
    for meter in arranged:
        if meter.quantity != "cpu_time" and (meter.idle_w_per_cpu, meter.busy_w_per_cpu) != (None, None):
            raise InputError(f"{path}: meters.{meter.group}: watts per CPU are for `cpu-model`. Move them there.")
        if (meter.idle_w_per_cpu or 0) > (meter.busy_w_per_cpu or 0):
            raise InputError(f"{path}: meters.{meter.group}: idle_w_per_cpu is above busy_w_per_cpu. Correct one.")
    return arranged


def arrange(meters: list[Meter], entries: Mapping[str, Entry], assumed: list[str] | None = None) -> list[Meter]:
    """Return the meters as described and arranged in a tree. Entries that match none are passed over.

    `assumed` is told what had to be assumed about the tree.
    """
    groups = {
        name: list(dict.fromkeys(meter.group for meter in meters if _selects(name, entry, meter)))
        for name, entry in entries.items()
    }
    hosts = {meter.group: meter.host for meter in meters if meter.own_group != meter.group}
    names = {found[0]: name for name, found in groups.items() if len(found) == 1 and found[0] not in hosts}
    meters = _rename(meters, names)
    groups = {name: [names.get(group, group) for group in found] for name, found in groups.items()}
    placed: set[str] = set()
    same: dict[str, str] = {}
    for name, entry in entries.items():
        meters = _described(meters, groups[name], name, entry)
        outermost = {m.group for m in meters if m.group in groups[name] and m.parent not in groups[name]}
        if entry.places:
            parents = _linked(outermost, groups[entry.parent], hosts) if entry.parent else dict.fromkeys(outermost)
            meters = [replace(one, parent=parents[one.group]) if one.group in parents else one for one in meters]
            placed.update(parents)
        if entry.same_as:
            same.update(_linked(outermost, groups[entry.same_as], hosts))
    meters = nest(_prefer_sensors_to_model(regroup(meters, same)), placed, [] if assumed is None else assumed)
    cycle = find_cycle({meter.group: meter.parent for meter in meters})
    if cycle:
        raise InputError(f"meters: they form a cycle: {' -> '.join(cycle)}. Set `parent: null` on the outermost.")
    return meters


def _linked(groups: set[str], targets: list[str], hosts: Mapping[str, str]) -> dict[str, Any]:
    """Link each group to the first target. Where each host has targets of its own, it is one of those."""
    by_host = {hosts.get(target): target for target in reversed(targets)}
    is_one_load = len(by_host) == 1
    links = {group: targets[0] if is_one_load else by_host.get(hosts.get(group)) for group in groups}
    return {group: target for group, target in links.items() if target not in (None, group)}


def _described(meters: list[Meter], groups: list[str], name: str, entry: Entry) -> list[Meter]:
    own = [meter for meter in meters if meter.group in groups and not meter.is_condition]
    if entry.unit and (len(own) > len(groups) or any(meter.quantity == "cpu_time" for meter in own)):
        raise InputError(f"meters.{name}.unit: its readings are of several kinds, with their own units. Remove it.")

    def changed(meter: Meter) -> Meter:
        meter = replace(meter, **entry.changes)
        if entry.unit:
            window = "window_" if meter.quantity.startswith("window_") else ""
            meter = replace(meter, unit=entry.unit, quantity=window + quantity_of(entry.unit))
        # Only the current was measured: the volts and the power factor are assumed.
        return replace(meter, basis="modelled") if meter.unit.endswith("A") else meter

    return [changed(meter) if meter in own else meter for meter in meters]


def find_cycle(parents: Mapping[str, str | None]) -> list[str]:
    for start in parents:
        chain = [start]
        while (parent := parents.get(chain[-1])) is not None:
            if parent in chain:
                return [*chain[chain.index(parent) :], parent]
            chain.append(parent)
    return []


def _selects(name: str, entry: Entry, meter: Meter) -> bool:
    if entry.source is None and entry.sensor is None:
        return name in (meter.group, meter.own_group)
    if entry.source == CONSTANT or entry.source in declarable():
        is_named = any(group == name or group.startswith(f"{name}.") for group in (meter.group, meter.own_group))
        return meter.source == entry.source and is_named
    pattern = (entry.sensor or "") + ("*" if meter.source == "nvml" or not entry.sensor else "")
    return entry.source in (None, meter.source) and fnmatchcase(meter.sensor, pattern)


def _prefer_sensors_to_model(meters: list[Meter]) -> list[Meter]:
    """A sensor that another host's recorder read says nothing of this host's CPUs."""
    sensors = [meter for meter in meters if meter.counted and meter.subsystem == "cpu" and meter.basis == "measured"]

    def is_sensed(model: Meter) -> bool:
        return any(one.own_group == one.group or one.host == model.host for one in sensors)

    return [replace(one, counted=False) if one.quantity == "cpu_time" and is_sensed(one) else one for one in meters]


def _rename(meters: list[Meter], names: dict[str, str]) -> list[Meter]:
    after = {meter.group: names.get(meter.group, meter.group) for meter in meters}
    for old, new in names.items():
        if list(after.values()).count(new) > 1:
            raise InputError(f"meters.{new}: it selects {old}, but another meter has this name. Choose another.")
    return [meter.regrouped(after) for meter in meters]
