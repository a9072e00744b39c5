"""Power gauges and energy counters from Linux's hwmon files."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from wattathlon.record.meter import Channel, Found, Meter, Wanted
from wattathlon.record.meters.sysfs import optional_integer, optional_text, read_integer

READING = re.compile(r"(power|energy)(\d+)_(input|average)")
MAX_RATE_HZ = 20.0


def find(wanted: Wanted) -> Found:
    found = Found(max_rate_hz=MAX_RATE_HZ)
    for chip in sorted((Path(wanted.sysfs) / "class" / "hwmon").glob("hwmon*"), key=_identity):
        files = {path.name: path for path in [*chip.glob("device/*_*"), *chip.glob("*_*")]}
        # A counter sorts before the gauges of its load, and the first meter of a group is the one counted.
        for _, path in sorted(files.items(), key=lambda item: (item[0][0], item[0].endswith("average"), item[0])):
            if not READING.fullmatch(path.name):
                continue
            meter = _describe(chip, path)
            try:
                read_integer(path)
            except (OSError, ValueError) as error:
                found.messages.append(f"hwmon's {meter.sensor} cannot be read: {error}")
                continue
            if any(channel.meter.group == meter.group for channel in found.channels):
                meter = replace(meter, name=f"{meter.group}.{path.name}")
            found.channels.append(Channel(meter, partial(read_integer, path)))
    unknown = sorted({channel.meter.group for channel in found.channels if not channel.meter.counted})
    if unknown:
        found.messages.append(
            f"hwmon's {', '.join(unknown)}: recorded but not counted, since what they enclose is unknown. "
            "To count one, give it a subsystem and `counted: true` under `meters` in the platform file."
        )
    return found


def _driver(chip: Path) -> str:
    return optional_text(chip / "name") or optional_text(chip / "device" / "name") or "hwmon"


def _identity(chip: Path) -> str:
    """Name a chip by its driver and device, since hwmon's own numbers change at boot."""
    device = chip / "device"
    return f"{_driver(chip)}@{device.resolve().name if device.is_symlink() else chip.name}"


def _describe(chip: Path, path: Path) -> Meter:
    stem, _, kind = path.name.partition("_")
    quantity = stem.rstrip("0123456789")
    number = stem[len(quantity) :]
    driver = _driver(chip)
    label = optional_text(path.with_name(f"{stem}_label")) or optional_text(path.with_name(f"{stem}_oem_info"))
    subsystem, encloses = "unattributed", label or "unknown"
    # Grace has a power_meter for each socket and rail. An amdgpu with `in1` is inside the CPU package.
    if driver == "power_meter" and "Socket" not in label:
        subsystem, encloses = "node", "the node, as its firmware reports it"
    elif driver in ("i915", "xe") or (driver == "amdgpu" and not (chip / "in1_label").exists()):
        subsystem, encloses = "accelerator", "GPU card"
    # A chip of unknown kind may number its counters and gauges apart, so they are not taken for one load.
    known = subsystem != "unattributed" and number == "1"
    group = _identity(chip) if known else f"{_identity(chip)}.{stem}"
    window_ms = optional_integer(path.with_name(f"{stem}_average_interval")) if kind == "average" else None
    refresh_ms = optional_integer(chip / "update_interval") or window_ms
    return Meter(
        name=group,
        group=group,
        source="hwmon",
        sensor=group,
        quantity=quantity,
        unit="uW" if quantity == "power" else "uJ",
        subsystem=subsystem,
        encloses=encloses,
        current="unknown" if subsystem != "accelerator" else "DC",
        counted=known,
        refresh_s=refresh_ms / 1000 if refresh_ms else None,
        window_s=window_ms / 1000 if window_ms else None,
    )
