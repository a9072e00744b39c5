"""RAPL's energy counters for CPU packages and DRAM, from Linux's powercap files."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from wattathlon.record.meter import Channel, Found, Meter, Wanted
from wattathlon.record.meters.sysfs import optional_integer, optional_text, read_integer

MAX_RATE_HZ = 20.0
PART_MAX_W = 1500.0
PLATFORM_MAX_W = 20_000.0
ZONES = {
    "package": ("cpu", "CPU package"),
    "core": ("cpu", "cores, inside the package"),
    "uncore": ("cpu", "uncore, inside the package"),
    "dram": ("memory", "DRAM"),
    "psys": ("node", "CPU packages, DRAM and what else the board routes to RAPL"),
}


def find(wanted: Wanted) -> Found:
    found = Found(max_rate_hz=MAX_RATE_HZ)
    root = Path(wanted.sysfs) / "class" / "powercap"
    # The pattern leaves out intel-rapl-mmio, which is the same energy by another route.
    zones = {zone.name: zone for zone in [*root.glob("intel-rapl:*/intel-rapl:*"), *root.glob("intel-rapl:*")]}
    first_die: dict[str, tuple[str, Path]] = {}
    unreadable: dict[str, list[str]] = {}
    for key, zone in sorted(zones.items()):
        meter = _describe(zone, enclosing=root / key.rsplit(":", 1)[0] if key.count(":") == 2 else None)
        counter = zone / "energy_uj"
        try:
            read_integer(counter)
            socket = re.fullmatch(r"(package-\d+)-die-\d+", meter.name)
            twin, twin_counter = first_die.setdefault(socket[1] if socket else key, (meter.name, counter))
            if twin != meter.name and _mirrors(counter, twin_counter):
                meter = replace(meter, counted=False)
                found.messages.append(f"RAPL's {meter.name} mirrors {twin}, so only {twin} is counted.")
        except (OSError, ValueError) as error:
            unreadable.setdefault(getattr(error, "strerror", None) or "no number", []).append(meter.name)
            continue
        found.channels.append(Channel(meter, partial(read_integer, counter)))
    for cause, names in unreadable.items():
        found.messages.append(
            f"RAPL's {', '.join(names)} cannot be read ({cause}). An administrator can open the counters "
            f"with: chmod a+r {root}/intel-rapl:*/energy_uj"
        )
    return found


def doubt_platform_zone(found: Found, others: list[Meter]) -> None:
    """Leave `psys` out of totals beside a GPU or node meter: whether it includes them depends on the board."""
    if not any(meter.counted for meter in others):
        return
    for index, channel in enumerate(found.channels):
        if channel.meter.subsystem == "node":
            found.channels[index] = replace(channel, meter=replace(channel.meter, counted=False))
            found.messages.append(f"RAPL's {channel.meter.name} is not counted: it may overlap other meters.")


def _describe(zone: Path, enclosing: Path | None) -> Meter:
    own = optional_text(zone / "name") or zone.name
    package = optional_text(enclosing / "name") if enclosing else ""
    name = f"{package}.{own}" if package else own
    kind = own.split("-")[0]
    subsystem, encloses = ZONES.get(kind, ("cpu", "unknown"))
    return Meter(
        name=name,
        group=name,
        source="rapl",
        sensor=name,
        quantity="energy",
        unit="uJ",
        subsystem=subsystem,
        encloses=encloses,
        # DRAM's folder lies in the package's, but its energy does not.
        parent=package if package and kind != "dram" else None,
        counted=kind in ("package", "dram", "psys"),
        refresh_s=0.001,
        wrap=optional_integer(zone / "max_energy_range_uj"),
        max_w=PLATFORM_MAX_W if kind == "psys" else PART_MAX_W,
    )


def _mirrors(counter: Path, twin: Path) -> bool:
    """Tell whether two dies show one socket's counter: then a read of one lies between two of the other."""
    return any(read_integer(twin) <= read_integer(counter) <= read_integer(twin) for _ in range(2))
