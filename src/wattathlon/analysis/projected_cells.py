"""Every layout of one device that holds one model and request, with what each costs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from wattathlon.analysis.bases import PROJECTED
from wattathlon.analysis.table import Table
from wattathlon.projection.layouts import chosen, fits, layouts
from wattathlon.projection.machine import Machine, ranked_scope
from wattathlon.projection.model import Costs, Layout, Numbers, Request, costs, least_devices, model_of
from wattathlon.projection.settings import Projection
from wattathlon.projection.shapes import shapes_of
from wattathlon.record.format import OUT_OF_MEMORY

PROJECTION = "projection"
UNKNOWN = "unknown"
GRID = ["model", *Request._fields]


@dataclass(frozen=True)
class Cell:
    machine: Machine
    request: Request
    labels: dict[str, Any]
    least_devices: float
    layouts: Layout
    """Fewest devices first."""
    hidden: Costs
    exposed: Costs
    factor: float
    """From the device's own joules to those in the scope where it is ranked."""

    @property
    def why_none(self) -> str:
        """Give the status of a cell in which no layout has a time."""
        return OUT_OF_MEMORY if not len(self.layouts.devices) and self.least_devices > 0 else UNKNOWN

    def degrees(self, index: Numbers) -> dict[str, Any]:
        layout = chosen(self.layouts, index)
        names = ["tensor_parallel", "pipeline_parallel", "micro_batches", "devices"]
        return dict(zip(names, [*layout, layout.devices], strict=True))


def cells(machines: list[Machine], settings: Projection) -> Iterator[Cell]:
    shapes = shapes_of(settings)
    described = [(machine, labels_of(machine, settings)) for machine in machines]
    sizes = [sorted(set(one)) for one in (settings.batch_size, settings.prompt_tokens, settings.output_tokens)]
    for name, batch_size, prompt_tokens, output_tokens in product(dict.fromkeys(settings.models), *sizes):
        shape, request = shapes[name], Request(batch_size, prompt_tokens, output_tokens)
        model, every = model_of(shape, settings), layouts(shape.heads, shape.layers, batch_size, settings.max_devices)
        for machine, labels in described:
            fitting = chosen(every, fits(machine, model, request, every))
            yield Cell(
                machine,
                request,
                {"model": name, **request._asdict(), **labels},
                least_devices(machine, model, request),
                fitting,
                costs(machine, model, request, fitting, exposed=False),
                costs(machine, model, request, fitting, exposed=True),
                ranked_scope(machine.device, settings)[1],
            )


def labels_of(machine: Machine, settings: Projection) -> dict[str, Any]:
    """Say in every row what kind of number it holds, since a figure has only its table."""
    device = machine.device
    scope, factor = ranked_scope(device, settings)
    return {
        "accelerator": device.id,
        "system": machine.label,
        "basis": PROJECTED,
        "scope": scope,
        "conversion": f"{device.power_scope} x {factor:g}" if device.power_scope in settings.system_factors else "",
        "peaks": settings.peaks,
        "accounting": settings.accounting,
        "calibrated": bool(machine.calibration),
        "fitted_to": machine.calibration,
        "loose_bound": machine.loose,
        "lacks": ", ".join(machine.lacks()),
        "at_full_power": ", ".join(machine.at_full_power()),
    }


def settled(values: Numbers) -> Numbers:
    """Round to about ten digits, so that layouts which cost the same on paper tie."""
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.round(mantissa * 2**33) / 2**33, exponent)


def least(first: Numbers, then: Numbers) -> int | None:
    """Find the layout with the least of one cost. Ties go to the least of another, then to the fewest devices."""
    if np.isnan(first).all():
        return None
    return int(np.lexsort((settled(then), settled(first)))[0])


def projection_table(name: str, frame: pd.DataFrame, title: str, caption: str, figure: str | None = None) -> Table:
    return Table(name, frame, title, caption, figure, PROJECTION)
