"""Which meters a node records for a run, and what they mean for the length of its phases."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any, Mapping

from wattathlon.errors import InputError
from wattathlon.host.devices import probe
from wattathlon.host.order import Order
from wattathlon.record.meter import Meter, Wanted
from wattathlon.record.meters import discover, meters_of, release
from wattathlon.record.steadiness import Steadiness, watchable

BY_DEVICE = ("nvml", "amdsmi")
"""The sources that record only the device that is named to them."""
HOST = "{host}"


def is_on_each_host(entry: Mapping[str, Any]) -> bool:
    """A BMC that is read without an address is the reader's own."""
    return bool(entry.get("each_host", entry["source"] == "ipmi" and "address" not in entry))


def own_declared(wanted: Wanted, leads: bool) -> Wanted:
    """The first node reads the meters that there is one of, so that no PDU is read once for each node."""

    def filled_in(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [filled_in(key, word) for word in value]
        if not isinstance(value, str):
            return value
        return os.path.expanduser(value) if key.endswith("_file") else value.replace(HOST, host)

    host = os.uname().nodename.partition(".")[0]
    declared = {
        name: {key: filled_in(key, value) for key, value in entry.items()}
        for name, entry in wanted.declared.items()
        if leads or is_on_each_host(entry)
    }
    return replace(wanted, declared=declared)


def wanted_on(order: Order, node: int, devices: int = 1) -> Wanted:
    """Meter a run's devices, as far as the node has them. One GPU is not charged for those that stand by."""
    wanted = own_declared(order.wanted, leads=node == 0)
    if node >= order.nodes or order.device is None:
        return replace(wanted, device=None)
    try:
        name, uuid = probe(order.device)
    except InputError as error:
        was_auto = order.header["platform_file"].get("device", "auto") == "auto"
        why = " (`auto` keeps to the accelerator that this platform was measured on)" if was_auto else ""
        raise InputError(f"{order.platform_path}: device{why}: {error}") from None
    wanted = replace(wanted, device_uuid=uuid)
    kind, _, first = name.partition(":")
    sensors = {source: list(named) for source, named in wanted.sensors.items()}
    for index in range(int(first) + 1, int(first) + devices) if first and uuid else []:
        try:
            uuid = probe(f"{kind}:{index}")[1]
        except InputError:
            return wanted
        found = discover(replace(wanted, device_uuid=uuid, sensors={}, declared={}))
        release(found)
        for meter in meters_of(found):
            named = sensors.get(meter.source, [])
            if meter.source in BY_DEVICE and meter.sensor not in named:
                sensors[meter.source] = [*named, meter.sensor]
    return replace(wanted, sensors=sensors)


def phase_length_s(measure: Mapping[str, Any], meters: list[Meter]) -> float:
    slowest_s = max((meter.refresh_s or 0 for meter in meters if meter.counted), default=0)
    return float(max(measure["min_phase_s"], min(measure["max_phase_s"], measure["refreshes_per_phase"] * slowest_s)))


def steadiness_of(measure: Mapping[str, Any], meters: list[Meter]) -> Steadiness:
    """`meters` are in the recorder's order."""
    keys = ("warm_until_steady", "settle_until_steady", "settle_s", "steady_tolerance", "steady_limit_s")
    return replace(Steadiness(*(measure[key] for key in keys)), watched=watchable(meters, measure["steady_window_s"]))
