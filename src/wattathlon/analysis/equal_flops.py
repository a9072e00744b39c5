"""What power and silicon does one device take to match another's peak?"""

from itertools import product

import pandas as pd

from wattathlon.analysis.bases import PROJECTED
from wattathlon.analysis.projected_cells import projection_table
from wattathlon.analysis.table import Table
from wattathlon.projection.devices import Device, projected_devices
from wattathlon.projection.machine import UNSTATED, known, ranked_scope
from wattathlon.projection.settings import Projection


def tables(settings: Projection) -> list[Table]:
    devices = projected_devices(settings)
    if len(devices) < 2:
        return []
    frame = pd.DataFrame([_row(device, reference, settings) for device, reference in product(devices, repeat=2)])
    caption = (
        "As many of the row's device as match the 16-bit peak of one of the column's, set against that one. A part of "
        "a device counts as a part. Power is the TDP, and where two TDPs cover different things, their ratio is no "
        "ranking. Bandwidth and capacity are those of the memory that holds the weights. Basis: projected."
    )
    return [projection_table("equal_flops", frame, "Power and area at equal FLOP/s", caption, "equal_flops")]


def _row(device: Device, reference: Device, settings: Projection) -> dict[str, object]:
    def ratio(fact: str) -> float:
        return known(getattr(device, fact)) / known(getattr(reference, fact))

    count = 1 / ratio("peak_flops")
    (scope, factor), (reference_scope, reference_factor) = (ranked_scope(one, settings) for one in (device, reference))
    needed = {"peak": device.peak_flops, "TDP": device.tdp_w, "die area": device.die_area_mm2}
    return {
        "accelerator": device.id,
        "system": device.name,
        "reference": reference.id,
        "devices": count,
        "power_ratio": count * ratio("tdp_w") * factor / reference_factor,
        "area_ratio": count * ratio("die_area_mm2"),
        "area_efficiency": 1 / (count * ratio("die_area_mm2")),
        "bandwidth_per_capacity_ratio": ratio("memory_bw_bytes_s") / ratio("memory_bytes"),
        "scope": scope,
        "same_scope": device is reference or scope == reference_scope != UNSTATED,
        "conversion": f"{device.power_scope} x {factor:g}" if device.power_scope in settings.system_factors else "",
        "basis": PROJECTED,
        "peaks": settings.peaks,
        "sparse": device.sparse,
        "peak_unverified": not device.sparse and "peak16_dense_flops" in device.unverified_fields,
        "lacks": ", ".join(name for name, value in needed.items() if value is None),
    }
