"""Readings that were taken out of another log, in plain form: what an archive holds of a site's telemetry."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
from pyarrow import csv

import wattathlon
from wattathlon.errors import InputError
from wattathlon.files import read_json, replacing, write_json
from wattathlon.readers.excerpt_checks import check_index, check_recording
from wattathlon.readers.layout import Layout
from wattathlon.readers.recording import NO_CLOCK, Interval, Recording, Samples, without_excess
from wattathlon.record.format import Attempt, Run
from wattathlon.record.meter import Meter

FORMAT = "wattathlon-excerpt"
FORMAT_VERSION = 1
INDEX = "excerpt.json"
COLUMNS = {"meter": pyarrow.int64(), "since_ns": pyarrow.int64(), "time_ns": pyarrow.int64(), "reading": "float64"}
STATED = ("format", "start_ns", "end_ns", "boundary", "zone_known", "clock", "has_setup", "environment", "warnings")
FIXED = "only an excerpt of its log is here, so a change to its zone or its options about tables has no effect"


class NotCutFor(InputError):
    """The excerpt holds nothing for an entry."""


@dataclass(frozen=True)
class Part:
    """A log as one entry of a platform file read it."""

    entry: str
    zone: str | None
    layout: Layout
    recording: Recording


def write(folder: Path, parts: list[Part]) -> dict[str, Path]:
    """Write an excerpt into a new folder, and return its files by name."""
    files, described = {INDEX: folder / INDEX}, []
    for number, part in enumerate(parts, start=1):
        name, recording = f"samples-{number}.csv", part.recording
        meters = [*recording.meters, *recording.conditions]
        series = [recording.samples[meter.name] for meter in meters]
        files[name] = folder / name
        _write_samples(files[name], series)
        described.append(
            {
                "entry": part.entry,
                "timezone": part.zone,
                "layout": part.layout.model_dump(mode="json", exclude_defaults=True),
                "samples": name,
                **{key: getattr(recording, key) for key in STATED},
                "meters": [asdict(meter) for meter in meters],
                "windowed": [index for index, samples in enumerate(series) if samples.since_ns is not None],
                "intervals": [asdict(interval) for interval in recording.intervals],
                "attempts": [asdict(attempt) for attempt in recording.attempts],
            }
        )
    version = {"format": FORMAT, "format_version": FORMAT_VERSION, "wattathlon": wattathlon.__version__}
    write_json(files[INDEX], {**version, "parts": described})
    return files


def read(paths: dict[str, Path], zone: str | None, layout: Layout, entry: str | None = None) -> Recording:
    """Return the part of this entry, or else one that was read in the same way. With no entry, any will do."""
    try:
        index = read_json(paths[INDEX])
        if index["format_version"] > FORMAT_VERSION:
            cause = f"format version {index['format_version']} is too new."
            raise InputError(f"{paths[INDEX]}: {cause} Install Wattathlon {index['wattathlon']} or later.")
        check_index(index)
        parts = [_part(paths, described) for described in index["parts"]]
        alike = [part for part in parts if _is_read_so(part, zone, layout)]
        found = [part for part in parts if part.entry == entry] or alike or (parts if entry is None else [])
        if not found:
            raise NotCutFor(f"{paths[INDEX]}: it has no readings for {entry}. Get the log that it was cut from.")
    except (OSError, ValueError, LookupError, TypeError) as error:
        place = next(iter(paths.values())).parent
        raise InputError(f"{place}: not a readable excerpt ({error!r}). Restore it from a copy.") from None
    recording = _on_clock(found[0], layout.clock_offset_s)
    recording.warnings += [] if _is_read_so(found[0], zone, layout) else [FIXED]
    return recording


def _is_read_so(part: Part, zone: str | None, layout: Layout) -> bool:
    then, now = (one.model_dump(exclude={"clock_offset_s"}) for one in (part.layout, layout))
    return then == now and part.zone == zone


def _on_clock(part: Part, offset_s: float | None) -> Recording:
    """Its times have had the offset of its own layout taken off. Only a change to that is applied."""
    then_s = part.layout.clock_offset_s
    if offset_s == then_s or part.recording.clock == NO_CLOCK:
        return part.recording
    applied_s = next((meter.clock_offset_s for meter in part.recording.meters), then_s)
    recording = part.recording.shifted(round((applied_s or 0) * 1e9) - round((offset_s or 0) * 1e9))
    return replace(recording, meters=[replace(meter, clock_offset_s=offset_s) for meter in recording.meters])


def _write_samples(path: Path, series: list[Samples]) -> None:
    schema = pyarrow.schema(COLUMNS)
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(f"{','.join(COLUMNS)}\n".encode())
        for index, samples in enumerate(series):
            size = samples.time_ns.size
            since_ns = pyarrow.nulls(size, pyarrow.int64()) if samples.since_ns is None else samples.since_ns
            reading = pyarrow.array(samples.reading, mask=np.isnan(samples.reading))
            table = pyarrow.table([np.full(size, index), since_ns, samples.time_ns, reading], schema=schema)
            csv.write_csv(table, file, csv.WriteOptions(include_header=False))


def _part(paths: dict[str, Path], described: dict[str, Any]) -> Part:
    recording = Recording(**{key: described[key] for key in STATED})
    recording.intervals = [Interval(**interval) for interval in described["intervals"]]
    recording.attempts = [Attempt(**{**one, "run": Run(**one["run"])}) for one in described["attempts"]]
    options = csv.ConvertOptions(column_types=pyarrow.schema(COLUMNS))
    table = csv.read_csv(paths[described["samples"]], csv.ReadOptions(use_threads=False), convert_options=options)
    if table["meter"].null_count or table["time_ns"].null_count:
        raise ValueError(f"a row of {described['samples']} has no meter or no time")
    table = table.sort_by("meter")
    every = Samples(
        table["time_ns"].to_numpy(),
        without_excess(table["reading"].to_numpy()),
        table["since_ns"].fill_null(0).to_numpy(),
    )
    edges = np.searchsorted(table["meter"].to_numpy(), range(len(described["meters"]) + 1))
    for index, meter in enumerate(described["meters"]):
        samples = every[np.arange(edges[index], edges[index + 1])]
        recording.add(Meter(**meter), samples if index in described["windowed"] else replace(samples, since_ns=None))
    check_recording(recording)
    return Part(described["entry"], described["timezone"], Layout(**described["layout"]), recording)
