"""A recording with its readings interpreted, and its NetCDF file: a CF contiguous ragged array."""

import json
import math
import threading
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr

from wattathlon.dataset import netcdf, trace_variables
from wattathlon.dataset.cleaning import Quality, Series, clean, repairs
from wattathlon.dataset.clock_steps import steadied
from wattathlon.dataset.counters import coarse_digit_j
from wattathlon.dataset.netcdf import TIME as TIME
from wattathlon.dataset.netcdf import open_netcdf, texts, write_netcdf
from wattathlon.dataset.trace_samples import CHUNK, meter_spans, read_samples
from wattathlon.files import slug
from wattathlon.readers.recording import Interval, Recording, Samples
from wattathlon.record.format import Attempt, Run
from wattathlon.record.meter import Meter
from wattathlon.record.meters import declarable
from wattathlon.record.meters.cpu_model import assumptions
from wattathlon.study.discovery import trace_attributes
from wattathlon.study.meters import apply_settings, constant_meters
from wattathlon.study.plan import Plan
from wattathlon.study.spec import CONSTANT, Platform
from wattathlon.workloads.endpoint.parameters import HERE, SERVICE, location_of

FORMAT = netcdf.TRACE
FORMAT_VERSION = netcdf.VERSIONS[FORMAT]
# HDF5 may be built without thread safety, and xarray's own lock does not cover opening and closing.
_HDF5 = threading.Lock()


@dataclass
class Trace:
    recording: Recording
    """Its `samples` are empty: they have become `series`."""
    series: dict[str, Series]


def make_trace(recording: Recording, platform: Platform) -> Trace:
    recording = steadied(recording)
    found, samples = [*recording.meters, *recording.conditions], dict(recording.samples)
    for meter in constant_meters(platform.meters):
        watts = np.full(2, platform.meters[meter.name].watts)
        found, samples[meter.name] = [*found, meter], Samples(np.array([recording.start_ns, recording.end_ns]), watts)
    assumed: list[str] = []
    arranged = apply_settings(found, platform.meters, assumed)
    arranged = _without_the_client(arranged, recording, platform, assumed)
    gauged = {meter.group for meter in arranged if meter.quantity == "power"}
    arranged = [
        replace(meter, coarse=True)
        if meter.group in gauged and coarse_digit_j(meter, samples[own.name].reading)
        else meter
        for meter, own in zip(arranged, found, strict=True)
    ]
    series = {meter.name: clean(meter, samples[own.name]) for meter, own in zip(arranged, found, strict=True)}
    meters = [_with_refresh(meter, series[meter.name]) for meter in arranged if not meter.is_condition]
    warnings = [
        *recording.warnings,
        *assumed,
        *assumptions(meters),
        *(text for meter in meters for text in repairs(meter, series[meter.name], recording.start_ns)),
    ]
    described = replace(recording, meters=meters, samples={}, boundary=platform.boundary or recording.boundary)
    described.conditions = [meter for meter in arranged if meter.is_condition]
    described.warnings = list(dict.fromkeys(warnings))
    return Trace(described, series)


def _without_the_client(meters: list[Meter], recording: Recording, platform: Platform, said: list[str]) -> list[Meter]:
    """The host that sends requests to a server elsewhere does none of the work, whatever its platform counts."""
    runs = [attempt.run for attempt in recording.attempts if attempt.run.workload == "endpoint"]
    locations = {location_of(run.parameters) for run in runs} - {HERE}
    if not locations:
        return meters
    if SERVICE in locations:
        said.append("a hosted service has no energy that can be read, so no meter is counted")
        return [replace(meter, counted=False) for meter in meters]
    said.append("the server ran on another host, so the client's own meters are not counted")
    own_bmcs = {name for name, entry in platform.meters.items() if entry.source == "ipmi" and not entry.address}
    remote = {*platform.telemetry, *declarable(), CONSTANT}
    return [
        meter if meter.source in remote and meter.group not in own_bmcs else replace(meter, counted=False)
        for meter in meters
    ]


def _with_refresh(meter: Meter, series: Series) -> Meter:
    """A log resolves nothing finer than its samples."""
    steps_s = series.steps_s(series.used())
    if meter.period_s or meter.source == CONSTANT or meter.quantity not in ("power", "energy") or not steps_s.size:
        return meter
    usual_s = float(f"{np.median(steps_s):.2g}")
    return replace(meter, refresh_s=usual_s) if usual_s > 2 * (meter.refresh_s or 0) else meter


def trace_path(traces: Path, recording_id: str) -> Path:
    return traces / f"{slug(recording_id, longest=200)}.nc"


def write_trace(trace: Trace, path: Path, plan: Plan | None = None) -> None:
    """The plan gives it authors, a licence and credit."""
    recording = trace.recording
    meters = [*recording.meters, *recording.conditions]
    series = [trace.series[meter.name] for meter in meters]

    def joined(name: str, dtype: Any, **attributes: Any) -> xr.Variable:
        values = np.concatenate([np.empty(0, dtype), *(getattr(one, name) for one in series)])
        chunks = {"chunksizes": (CHUNK,)} if values.size > CHUNK else {}
        return xr.Variable("sample", values, attributes, {"zlib": True, "complevel": 1, **chunks})

    sizes = np.array([one.time_ns.size for one in series], dtype=np.int64)
    flags = {
        "flag_values": np.array(Quality, np.int8),
        "flag_meanings": " ".join(q.name.lower() for q in Quality),
    }
    units = texts(map(trace_variables.reading_units, meters))
    power_comment = "For a counter, a window or the CPU model, the mean since the last sample that was used"
    dataset = xr.Dataset(
        {
            "row_size": ("meter", sizes, {"long_name": "samples of each meter", "sample_dimension": "sample"}),
            "reading": joined("reading", np.float64, long_name="reading as it came, in its meter's reading_units"),
            "reading_units": ("meter", units, {"long_name": "unit of the meter's readings, in UDUNITS"}),
            "power": joined("power_w", np.float64, long_name="power drawn", units="W", comment=power_comment),
            "quality": joined("quality", np.int8, long_name="how the sample was interpreted", **flags),
            **_table("meter", [asdict(meter) for meter in meters], Meter),
            **_table("phase", [asdict(interval) for interval in recording.intervals], Interval),
            **_table("attempt", [asdict(attempt) for attempt in recording.attempts], Attempt),
        },
        coords={"time": joined("time_ns", np.int64, standard_name="time", long_name="when it was read", **TIME)},
        attrs={
            **trace_variables.described(recording, [one.time_ns for one in series]),
            **(trace_attributes(plan, recording.platform) if plan else {}),
            "recording": json.dumps({name: getattr(recording, name) for name in _HEADER_FIELDS}),
        },
    ).set_coords("meter_name")
    dataset["meter_name"].attrs["cf_role"] = "timeseries_id"
    dataset["power"].attrs["ancillary_variables"] = "quality"
    netcdf.classify(dataset, ["reading", "power"], ["quality"], (meter.basis for meter in recording.meters))
    write_netcdf(dataset, path, FORMAT, FORMAT_VERSION)


def read_recording(path: Path) -> Recording:
    """Read all of a trace but its samples."""
    with _HDF5, open_netcdf(path, FORMAT_VERSION) as dataset:
        meters = [Meter(**row) for row in _rows(dataset, "meter", Meter)]
        return Recording(
            **json.loads(dataset.getncattr("recording")),
            meters=[meter for meter in meters if not meter.is_condition],
            conditions=[meter for meter in meters if meter.is_condition],
            intervals=[Interval(**row) for row in _rows(dataset, "phase", Interval)],
            attempts=[Attempt(Run(**row.pop("run")), **row) for row in _rows(dataset, "attempt", Attempt)],
        )


def read_series(path: Path, meter_index: int) -> Series:
    """The caller has had its version checked by `read_recording`."""
    return read_samples(path, meter_spans(path)[meter_index])


_HEADER_FIELDS = [
    f.name for f in fields(Recording) if f.name not in ("meters", "conditions", "samples", "intervals", "attempts")
]


def _columns(dimension: str, kind: Any) -> list[tuple[str, str, str]]:
    """List a dataclass's fields as (name, variable, how it is stored)."""
    columns = []
    for field in fields(kind):
        declared = field.type.__name__ if isinstance(field.type, type) else str(field.type)
        stored = declared.partition(" |")[0]
        stored = "time" if field.name.endswith("_ns") else "float" if declared == "int | None" else stored
        stored = stored if stored in ("time", "str", "int", "float", "bool") else "json"
        columns.append((field.name, f"{dimension}_{field.name.removesuffix('_ns')}", stored))
    return columns


def _table(dimension: str, rows: list[dict[str, Any]], kind: Any) -> dict[str, xr.Variable]:
    variables = {}
    for name, variable, stored in _columns(dimension, kind):
        values = [row[name] for row in rows]
        if stored in ("str", "json"):
            data = texts(json.dumps(value) if stored == "json" else value or "" for value in values)
        else:
            data = np.array(values, dtype={"float": np.float64, "bool": np.int8}.get(stored, np.int64))
        variables[variable] = xr.Variable(dimension, data, trace_variables.attributes(variable, stored))
    return variables


def _decoded(values: list[Any], stored: str) -> list[Any]:
    if stored == "json":
        return list(json.loads(f"[{','.join(values)}]"))
    if stored == "float":
        return [None if math.isnan(value) else value for value in values]
    return list(map(bool, values)) if stored == "bool" else values


def _rows(dataset: netCDF4.Dataset, dimension: str, kind: Any) -> list[dict[str, Any]]:
    columns = {
        name: _decoded(dataset[variable][:].tolist(), stored)
        for name, variable, stored in _columns(dimension, kind)
        if variable in dataset.variables  # An older file lacks the fields that were added since.
    }
    if "parent" in columns:
        columns["parent"] = [parent or None for parent in columns["parent"]]
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
