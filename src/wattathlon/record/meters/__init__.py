"""Sources of live meters.

A source that a host offers by itself has `find(wanted) -> Found`. One that the platform file must declare has
`connect(name, entry) -> Found`, and lists the entry's keys that it takes as `KEYS` and those it needs as `NEEDS`.
"""

from __future__ import annotations

import os
import threading
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Callable

from wattathlon import plugins
from wattathlon.errors import InputError
from wattathlon.files import slug
from wattathlon.record.meter import Channel, Found, Meter, Wanted
from wattathlon.record.meters import cpu_model, hwmon, local, nvml, rapl, remote, vendor

SENSORS: dict[str, Callable[[Wanted], Found]] = {"nvml": nvml.find, "rapl": rapl.find, "hwmon": hwmon.find}
SENSORS.update(local.SENSORS)
PATIENCE_S = 30.0
CLOSING_S = 5.0
CONDITION_PERIOD_S = 1.0
# A gauge that is read at a round period can lock onto a periodic load, and no counter would show it.
OFF_BEAT = 0.95
SEES_EVERYTHING = {"node", "module", "unattributed"}


def findable() -> dict[str, Callable[[Wanted], Found]]:
    added = {name: one.find for name, one in plugins.load(plugins.METERS)[0].items() if hasattr(one, "find")}
    return {**SENSORS, **{name: find for name, find in added.items() if name not in SENSORS}}


def declarable() -> dict[str, Any]:
    added = {name: one for name, one in plugins.load(plugins.METERS)[0].items() if hasattr(one, "connect")}
    return {**added, **remote.SOURCES}


def discover(wanted: Wanted) -> dict[str, Found]:
    """Find this host's meters and connect to the declared ones. The CPU model stands in where none sees the workload.

    Pass the result to `release` when done.
    """
    found = _start_all(wanted)
    found["nvml"].messages += plugins.load(plugins.METERS)[1]
    local.reconcile(found, wanted)
    rapl.doubt_platform_zone(found["rapl"], others=meters_of({k: v for k, v in found.items() if k != "rapl"}))
    described = {name: entry["subsystem"] for name, entry in wanted.declared.items() if entry.get("subsystem")}
    metered = {described.get(meter.group, meter.subsystem) for meter in meters_of(found) if meter.counted}
    if not metered & SEES_EVERYTHING:
        if "cpu" not in metered and (wanted.device == "cpu" or "accelerator" not in metered):
            found[cpu_model.SOURCE] = cpu_model.find(wanted)
        if wanted.device not in (None, "cpu") and "accelerator" not in metered:
            found["nvml"].messages.append(f"No meter sees the {wanted.device} device: its energy is in no total.")
    if cpu_model.SOURCE in wanted.sensors:
        found[cpu_model.SOURCE] = cpu_model.find(wanted)
    for source in found.values():
        period_s = _period_s(source, wanted)
        source.channels = [replace(one, meter=_placed(one.meter, source, period_s, wanted)) for one in source.channels]
    return found


def release(found: dict[str, Found]) -> None:
    """End sessions and helper processes, without waiting long for a source that hangs."""

    def quietly(close: Callable[[], None]) -> None:
        with suppress(Exception):
            close()

    side_by_side([partial(quietly, source.close) for source in found.values() if source.close], CLOSING_S)


def meters_of(found: dict[str, Found]) -> list[Meter]:
    return [channel.meter for source in found.values() for channel in source.channels]


def messages_of(found: dict[str, Found]) -> list[str]:
    return [message for source in found.values() for message in source.messages]


def _start_all(wanted: Wanted) -> dict[str, Found]:
    starts = {source: partial(find, wanted) for source, find in findable().items()}
    entries = {f"{slug(entry['source'])}-{slug(name)}": name for name, entry in wanted.declared.items()}
    for key, name in entries.items():
        starts[key] = partial(declarable()[wanted.declared[name]["source"]].connect, name, wanted.declared[name])
    outcomes: dict[str, Found | Exception] = {}

    def start(key: str) -> None:
        try:
            outcomes[key] = _with_limits(starts[key]())
        except Exception as error:  # Whatever a vendor's binding raises, the other meters go on.
            outcomes[key] = error

    side_by_side([partial(start, key) for key in starts], PATIENCE_S)
    found, refusals = {}, []
    for key in starts:
        outcome = outcomes.get(key, TimeoutError(f"no answer in {PATIENCE_S:g} s"))
        if isinstance(outcome, InputError):
            refusals.append(f"meters.{entries[key]}.{outcome}" if key in entries else str(outcome))
        elif isinstance(outcome, Found):
            found[key] = outcome
        else:
            cause = str(outcome) or repr(outcome)
            lost = [_unread(entries[key], wanted.declared[entries[key]], cause)] if key in entries else []
            found[key] = Found(lost, [f"{entries.get(key, key)} cannot be read: {cause}"], max_rate_hz=1.0)
    if refusals:
        release(found)
        raise InputError(refusals[0])
    return found


def _with_limits(found: Found) -> Found:
    """Store each power limit that a source samples, and has not stated by itself, as a fact of its device."""
    for channel in [] if found.poll else found.channels:
        if channel.meter.quantity == "power_limit" and f"{channel.meter.group}.power_limit_w" not in found.environment:
            vendor.describe(found, channel.meter.group, power_limit_w=channel.read)
    return found


def _unread(name: str, entry: dict[str, Any], cause: str) -> Channel:
    """Keep a declared meter's place in the tree, so that a total without it is missing and not smaller."""

    def fail() -> float:
        raise OSError(cause)

    return Channel(Meter(name, name, entry["source"], name, "power", "W", "unattributed", "unknown"), fail)


def side_by_side(tasks: list[Callable[[], None]], patience_s: float) -> None:
    threads = [threading.Thread(target=task, daemon=True) for task in tasks]
    for thread in threads:
        thread.start()
    deadline_s = time.monotonic() + patience_s
    for thread in threads:
        thread.join(max(0.0, deadline_s - time.monotonic()))


def _period_s(source: Found, wanted: Wanted) -> float:
    period_s = 1 / min(wanted.rate_hz, source.max_rate_hz or wanted.rate_hz)
    meters = [channel.meter for channel in source.channels]
    with_counter = {meter.group for meter in meters if meter.quantity == "energy" and not meter.coarse}
    gauge_alone = any(meter.quantity == "power" and meter.group not in with_counter for meter in meters)
    return period_s * OFF_BEAT if gauge_alone else period_s


def _placed(meter: Meter, source: Found, period_s: float, wanted: Wanted) -> Meter:
    shared = meter.shared or (not wanted.exclusive and meter.subsystem != "accelerator")
    if not source.at_edges:
        meter = replace(meter, refresh_s=max(meter.refresh_s or 0, period_s))
    period_s = max(period_s, CONDITION_PERIOD_S) if meter.is_condition else period_s
    return replace(meter, host=meter.host or os.uname().nodename, period_s=period_s, shared=shared)
