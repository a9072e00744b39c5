"""Sources of live meters. Each module has `find(wanted) -> Found`."""

from __future__ import annotations

import os
from dataclasses import replace

from wattathlon.record.meter import Found, Meter, Wanted
from wattathlon.record.meters import cpu_model, hwmon, nvml, rapl

SENSORS = {"nvml": nvml.find, "rapl": rapl.find, "hwmon": hwmon.find}


def discover(wanted: Wanted) -> dict[str, Found]:
    """Find this host's meters, by source. The CPU model stands in where nothing sees the workload."""
    found = {source: find(wanted) for source, find in SENSORS.items()}
    rapl.doubt_platform_zone(found["rapl"], others=meters_of({"nvml": found["nvml"], "hwmon": found["hwmon"]}))
    metered = {meter.subsystem for meter in meters_of(found) if meter.counted}
    unseen = not metered or (wanted.device == "cpu" and not metered & {"cpu", "node"})
    if unseen or cpu_model.SOURCE in wanted.sensors:
        found[cpu_model.SOURCE] = cpu_model.find(wanted)
    if wanted.device not in (None, "cpu") and not metered & {"accelerator", "node"}:
        found["nvml"].messages.append(f"No meter sees the {wanted.device} device: its energy is in no total.")
    for source in found.values():
        period_s = 1 / min(wanted.rate_hz, source.max_rate_hz or wanted.rate_hz)
        source.channels = [
            replace(channel, meter=_placed(channel.meter, period_s, wanted)) for channel in source.channels
        ]
    return found


def meters_of(found: dict[str, Found]) -> list[Meter]:
    return [channel.meter for source in found.values() for channel in source.channels]


def messages_of(found: dict[str, Found]) -> list[str]:
    return [message for source in found.values() for message in source.messages]


def _placed(meter: Meter, period_s: float, wanted: Wanted) -> Meter:
    shared = meter.shared or (not wanted.exclusive and meter.subsystem != "accelerator")
    return replace(meter, host=os.uname().nodename, period_s=period_s, shared=shared)
