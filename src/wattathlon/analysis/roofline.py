"""How near to a device's roof does measured work come?"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from wattathlon.analysis.bases import PROJECTED
from wattathlon.analysis.parameters import devices_implied
from wattathlon.analysis.points import Point, points, timed
from wattathlon.analysis.projected_cells import PROJECTION
from wattathlon.analysis.results import Benchmark, Results
from wattathlon.analysis.table import Row, Table
from wattathlon.attribution.estimate import Estimate
from wattathlon.projection.devices import Device, devices_of, projected_devices
from wattathlon.projection.machine import known
from wattathlon.projection.settings import Projection

TEXT = ["kind", "system", "accelerator", "basis", "peaks", "lacks", "benchmark", "phase", "operation", "point"]
NUMBERS = [
    *("peak_flops_s", "bandwidth_bytes_s", "ridge_flops_per_byte"),
    *("flops_per_byte", "flops_s", "flops_s_uncertainty", "bytes_s", "share_of_roof", "runs"),
]


def tables(results: Results, settings: Projection | None) -> list[Table]:
    devices = devices_of(settings)
    measured = [row for benchmark in results.benchmarks() for row in _measured(benchmark, devices)]
    roofed = [device.id for device in projected_devices(settings)] if settings else []
    roofed += [row["accelerator"] for row in measured if row["accelerator"] in devices]
    peaks = (settings or Projection()).peaks
    rows = [*({**_roof(devices[key]), "peaks": peaks} for key in dict.fromkeys(roofed)), *measured]
    frame = pd.DataFrame([dict.fromkeys(TEXT, "") | row for row in rows], columns=[*TEXT, *NUMBERS])
    if frame[["peak_flops_s", "bandwidth_bytes_s", "flops_s"]].isna().all(axis=None):
        return []
    caption = (
        "A roof is the lesser of the 16-bit peak and what the memory that holds the weights can feed. Its basis is "
        "projected. A point is a phase's own count of FLOPs and bytes over its mean time, per iteration and device. "
        "Error bars are 95% intervals of the mean over repeats. A platform has a roof if its file names its "
        "`accelerator`."
    )
    section = PROJECTION if settings else measured[0]["benchmark"]
    return [Table("roofline", frame.astype(dict.fromkeys(NUMBERS, float)), "Roofline", caption, "roofline", section)]


def _roof(device: Device) -> dict[str, Any]:
    peak, bandwidth = known(device.peak_flops), known(device.memory_bw_bytes_s)
    return {
        "kind": "roof",
        "system": device.name,
        "accelerator": device.id,
        "basis": PROJECTED,
        "lacks": ", ".join(name for name, one in (("peak", peak), ("memory bandwidth", bandwidth)) if np.isnan(one)),
        "peak_flops_s": peak,
        "bandwidth_bytes_s": bandwidth,
        "ridge_flops_per_byte": peak / bandwidth,
    }


def _measured(benchmark: Benchmark, devices: dict[str, Device]) -> Iterator[dict[str, Any]]:
    phases = benchmark.phases
    if not ((phases.flops > 0) & (phases.bytes > 0)).any():
        return
    names = ["run", "accelerator", "time_basis", "param_operation"]
    described = benchmark.runs.filter(names).assign(devices=devices_implied(benchmark.runs))
    runs = {row["run"]: row for row in described.to_dict("records")}
    for point in points(benchmark):
        counted = [row for row in point.phase_rows if all(row[name] > 0 for name in ("flops", "bytes", "duration_s"))]
        for phase in sorted({row["phase"] for row in counted} - {"warmup"}):
            own = {row["run"]: row for row in counted if row["phase"] == phase}
            row = _point(point, phase, own, runs[next(iter(own))])
            if device := devices.get(row["accelerator"]):
                fed = row["flops_per_byte"] * known(device.memory_bw_bytes_s)
                row["share_of_roof"] = row["flops_s"] / np.minimum(known(device.peak_flops), fed)
            yield row


def _point(point: Point, phase: str, own: dict[str, Row], first: Row) -> dict[str, Any]:
    # Each run counts for one iteration, as in `primitives`. A fast run loops more often, and would weigh more.
    loops = {run: row["iterations"] if row["iterations"] > 0 else 1 for run, row in own.items()}
    flops, seconds = (
        [own[run][name] / loops[run] if run in own else np.nan for run in point.names]
        for name in ("flops", "duration_s")
    )
    rate = point.ratio([Estimate(one / first["devices"]) for one in flops], seconds)
    intensity = sum(row["flops"] for row in own.values()) / sum(row["bytes"] for row in own.values())
    return {
        "kind": "point",
        "system": point.system,
        "accelerator": first.get("accelerator", ""),
        "basis": first["time_basis"],
        "benchmark": point.benchmark.name,
        "phase": phase,
        "operation": first.get("param_operation") or phase,
        "point": point.labels["point"],
        "flops_per_byte": intensity,
        **timed(rate.estimate, "flops_s", rate.runs),
        "bytes_s": float(rate.estimate.value) / intensity,
        "runs": rate.runs,
    }
