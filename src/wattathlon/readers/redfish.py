"""Saved Redfish replies: one resource, a mock-up's folder, or a series as a JSON array or JSON lines."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from wattathlon.errors import InputError, about
from wattathlon.files import read_head, read_text
from wattathlon.readers.builder import evenly_spaced
from wattathlon.readers.grid import Grid
from wattathlon.readers.layout import Layout, option
from wattathlon.readers.recording import NO_CLOCK, OWN_CLOCK, Integers, Recording, Samples
from wattathlon.readers.redfish_tree import Origin, arrange
from wattathlon.readers.times import read_times
from wattathlon.record.meters.redfish_schema import Property, Resource, disagree, link, properties
from wattathlon.record.units import size_of

FORMAT = "redfish"
SIGNS = re.compile(r'"(@odata\.(id|type)|PowerConsumedWatts|ReadingUnits|ReadingType)"\s*:|"PowerWatts"\s*:\s*\{')
ENTRANCES = ("*.json*", "*/index.json*", "Chassis/*/index.json*", "PowerEquipment/*/*/index.json*")
ROOTS = ("", "v1/", "redfish/v1/")
FILES_TRIED = 5
TIME_KEYS = ("timestamp", "@timestamp", "time", "ts", "datetime", "date")
HOST_KEYS = ("host", "hostname", "bmc", "node")
DEEPEST = 8


@dataclass
class _Series:
    first: Property
    values: list[float] = field(default_factory=list)
    times: list[tuple[int, str]] = field(default_factory=list)
    """The line and the text of each time."""


def files(path: Path) -> dict[str, Path]:
    if not path.is_dir():
        return {"replies.json": path} if _is_redfish(path) else {}
    entrances = (sorted(path.glob(root + entrance))[:FILES_TRIED] for root in ROOTS for entrance in ENTRANCES)
    if not any(_is_redfish(file) for some in entrances for file in some):
        return {}
    found = [file for file in sorted(path.rglob("*.json*")) if file.name == "index.json" or _is_redfish(file)]
    return {quote(file.relative_to(path).as_posix(), safe=""): file for file in found}


def read(paths: dict[str, Path], zone: str | None, layout: Layout) -> Recording:
    place = next(iter(paths.values())) if len(paths) == 1 else _common_folder(paths)
    recording = Recording(FORMAT, 0, 0, clock=NO_CLOCK)
    series: dict[Origin, _Series] = {}
    for name, path in paths.items():
        for line, reply in _replies(path, recording.warnings):
            for resource, around in _resources(reply, {}):
                _gather(series, resource, around, line, unquote(name), layout)
    if not series:
        cause = recording.warnings[0] if recording.warnings else f"{place}: this Redfish reply holds no power or energy"
        raise InputError(f"{cause}. Save a chassis's Power or EnvironmentMetrics, an outlet, or a power sensor.")
    is_snapshot = all(len(one.values) == 1 for one in series.values())
    for origin, meter in arrange({origin: one.first for origin, one in series.items()}, recording.warnings).items():
        one = series[origin]
        time_ns = np.zeros(1, np.int64) if is_snapshot else _times(one, recording, place, zone, layout)
        recording.add(meter, Samples(time_ns, np.array(one.values)))
    if not is_snapshot and len({bool(one.times) for one in series.values()}) > 1:
        raise InputError(f"{place}: only some of its resources have times. Save each reply with a `timestamp`.")
    recording.warnings += _disagreements(recording)
    return recording.spanning()


def _is_redfish(path: Path) -> bool:
    head = read_head(path)
    return head.lstrip().startswith(("{", "[")) and bool(SIGNS.search(head))


def _common_folder(paths: dict[str, Path]) -> Path:
    first, *others = paths.values()
    return next(folder for folder in first.parents if all(other.is_relative_to(folder) for other in others))


def _replies(path: Path, warnings: list[str]) -> Iterator[tuple[int, Any]]:
    """Yield each JSON text with its line. One that is broken costs only itself, and none of its parts is used."""
    text, decoder = read_text(path), json.JSONDecoder()
    start_of_any, start_of_line = re.compile(r"\S"), re.compile(r"^[\[{]", re.MULTILINE)
    start, line, counted_to, broken = start_of_any.search(text), 1, 0, []
    while start:
        line, counted_to = line + text.count("\n", counted_to, start.start()), start.start()
        try:
            reply, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            broken.append(line)
            start = start_of_line.search(text, start.end())
        else:
            yield line, reply
            start = start_of_any.search(text, end)
    if broken:
        warnings.append(f"{path}: {len(broken)} reply(s) are cut short or not JSON, the first at line {broken[0]}")


def _resources(content: Any, around: Resource, depth: int = 0) -> Iterator[tuple[Resource, Resource]]:
    """Find resources in whatever wraps them, each with its own fields and those of its wrappers."""
    if depth > DEEPEST or not isinstance(content, dict | list):
        return
    if isinstance(content, dict):
        around = around | {key.lower(): value for key, value in content.items() if isinstance(value, str | int | float)}
        if properties(content):
            yield content, around
            return
    for inner in content.values() if isinstance(content, dict) else content:
        yield from _resources(inner, around, depth + 1)


def _gather(
    series: dict[Origin, _Series], resource: Resource, around: Resource, line: int, file: str, layout: Layout
) -> None:
    # The collector's time comes first: a BMC's clock is often wrong, and its ReadingTime may stand still.
    time_keys = [layout.time_column.lower()] if layout.time_column else [*TIME_KEYS, "readingtime"]
    time = next((str(around[key]) for key in time_keys if key in around), None)
    host_keys = [key.lower() for key in layout.device_column or HOST_KEYS]
    host = "/".join(str(around[key]) for key in host_keys if key in around)
    place = link(resource) or (f"/{file.rpartition('/')[0]}" if file.endswith("/index.json") else "")
    for one in properties(resource):
        found = series.setdefault(Origin(host, place, one.name), _Series(one))
        scale = 1 if one.unit == found.first.unit else size_of(one.unit) / size_of(found.first.unit)
        found.values.append(np.nan if one.value is None else one.value * scale)
        if time is not None:
            found.times.append((line, time))


def _times(series: _Series, recording: Recording, place: Path, zone: str | None, layout: Layout) -> Integers:
    if not series.times and not layout.time_column:
        recording.clock = OWN_CLOCK if layout.interval_s else NO_CLOCK
        return evenly_spaced(len(series.values), layout, place)
    if len(series.times) < len(series.values):
        cause = f"{len(series.values) - len(series.times)} reading(s) of {series.first.name} have no time"
        raise InputError(f"{place}: {cause}. Remove them, or name the field with {option('time_column')}.")
    grid = Grid.of_rows(place, ["time"], [(line, [text]) for line, text in series.times])
    stamps = read_times(grid, "time", zone, layout)
    recording.clock = stamps.clock
    recording.zone_known &= zone is not None or not stamps.local
    return stamps.placed(zone, place)


def _disagreements(recording: Recording) -> Iterator[str]:
    gauges: dict[str, dict[str, float]] = {}
    for meter in recording.meters:
        readings = recording.samples[meter.name].reading
        if meter.quantity == "power" and np.isfinite(readings).any():
            gauges.setdefault(meter.group, {})[meter.name] = float(np.nanmean(readings)) * size_of(meter.unit)
    for group, means_w in gauges.items():
        if disagree(list(means_w.values())):
            listed = ", ".join(f"{name} {about(watts, 4)} W" for name, watts in means_w.items())
            yield f"{group}: its readings disagree: {listed}. All are kept, and the first is counted unless it has gaps"
