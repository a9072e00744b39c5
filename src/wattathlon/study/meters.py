"""A platform file's `meters`: what to record, and its entries as `host.arranging` takes them."""

from collections.abc import Collection, Mapping

from wattathlon.host import arranging
from wattathlon.host.arranging import Entry
from wattathlon.host.arranging import find_cycle as find_cycle
from wattathlon.record.meter import Meter, Wanted
from wattathlon.record.meters import declarable
from wattathlon.study.spec import Description, MeterSettings, Platform

Settings = Mapping[str, MeterSettings]


def wanted_for(platform: Platform, device: str | None = None, uuid: str | None = None) -> Wanted:
    sensors: dict[str, list[str]] = {}
    declared = {}
    for name, entry in platform.meters.items():
        source = entry.source or ("nvml" if (entry.sensor or "").startswith("GPU-") else None)
        if source in declarable():
            declared[name] = entry.model_dump(exclude_none=True)
        elif source or name == "cpu-model":
            exact = [entry.sensor] if entry.sensor and "*" not in entry.sensor else []
            sensors.setdefault(source or "cpu_model", []).extend(exact)
    return Wanted(platform.rate_hz, device and device.partition(":")[0], uuid, sensors, declared=declared)


def entries_of(settings: Settings) -> dict[str, Entry]:
    return {
        name: Entry(
            **one.model_dump(include={"source", "sensor", "parent", "same_as", "unit", "watts"}),
            places="parent" in one.model_fields_set,
            changes=one.model_dump(exclude_none=True, include=set(Description.model_fields)),
        )
        for name, one in settings.items()
    }


def constant_meters(settings: Settings) -> list[Meter]:
    return arranging.constant_meters(entries_of(settings))


def unmatched(meters: list[Meter], settings: Settings) -> list[str]:
    return arranging.unmatched(meters, entries_of(settings))


def unmatched_warnings(meters: list[Meter], platform: Platform) -> list[str]:
    """Name the entries whose meter a total may lack. One that describes a GPU which a run did not use is no news."""
    return [
        f"meters.{name} of the platform file matches no meter, so it is in no total"
        for name in unmatched(meters, platform.meters)
        if platform.telemetry or platform.meters[name].source in declarable()
    ]


def check_settings(meters: list[Meter], settings: Settings, path: object, later: Collection[str] = ()) -> list[Meter]:
    return arranging.check_entries(meters, entries_of(settings), path, later)


def apply_settings(meters: list[Meter], settings: Settings, assumed: list[str] | None = None) -> list[Meter]:
    return arranging.arrange(meters, entries_of(settings), assumed)
