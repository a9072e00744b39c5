"""What share of its rated power does a device draw at rest, and in each phase?"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from wattathlon.analysis.bases import DECLARED
from wattathlon.analysis.idle_power import IdlePowers, resting_w
from wattathlon.analysis.parameters import devices_implied
from wattathlon.analysis.points import Point, Span, points, support, valued
from wattathlon.analysis.results import Benchmark, provenance
from wattathlon.analysis.table import Table
from wattathlon.attribution.checks import UNQUOTED
from wattathlon.attribution.estimate import Estimate
from wattathlon.attribution.tree import scope, weakest
from wattathlon.projection.devices import Device


def tables(benchmark: Benchmark, idle: IdlePowers, devices: Mapping[str, Device]) -> list[Table]:
    rows = [
        row
        for point in points(benchmark)
        if point.subsystems and ("decode" in point.looped or (point.accelerators and point.runs.accelerator.iloc[0]))
        for row in _rows(point, idle, devices.get(point.runs.accelerator.iloc[0]))
    ]
    frame = pd.DataFrame(rows)
    if not rows or frame.power_w.isna().all() or (frame.phase == benchmark.settings.idle_phase).all():
        return []
    notes = " ".join(f"On {system}, {note}." for system, note in frame.groupby("system").note.first().items() if note)
    caption = f"Mean power, and the rating as a datasheet has it. {notes} {provenance(frame)} {support(frame)}"
    title = "Power by phase" + (", as a share of the rating" if frame.rated_w.notna().any() else "")
    return [Table(benchmark.table_name("phase_power"), frame, title, caption, "phase_power", benchmark.name)]


def _rows(point: Point, idle: IdlePowers, device: Device | None) -> list[dict[str, Any]]:
    subsystems, idle_phase = point.accelerators or point.subsystems, point.benchmark.settings.idle_phase
    rated_w, note = _rating(point, device)
    powers = {idle_phase: point.mean(resting_w(point, idle, subsystems)[0])}
    for name in point.looped or [span.name for span in point.spans()[:-1] if span.name not in (*UNQUOTED, idle_phase)]:
        span = Span(name, (name,))
        powers[name] = point.ratio(point.joules(span, subsystems), point.amounts(span))
    bases = {name: point.basis(power.estimate, subsystems) for name, power in powers.items()}
    bases[idle_phase] = _idle_basis(point, idle, subsystems, powers[idle_phase].estimate)
    return [
        {
            **point.labels,
            **({"scope": scope("accelerator", "")} if point.accelerators else {}),
            "phase": name,
            "basis": bases[name],
            **valued(power.estimate, "power_w"),
            "rated_w": rated_w,
            **valued(power.estimate / rated_w, "share_of_rating"),
            **power.columns(),
            "note": note,
        }
        for name, power in powers.items()
    ]


def _idle_basis(point: Point, idle: IdlePowers, subsystems: list[str], watts: Estimate) -> str:
    """A subsystem whose idle power is declared owes nothing to its meter."""
    read = [name for name in subsystems if not resting_w(point, idle, [name])[1]]
    return weakest([point.basis(watts, read), *[DECLARED] * (read != subsystems)])


def _rating(point: Point, device: Device | None) -> tuple[float, str]:
    """Return the rated watts of all that is metered, and what to know about them."""
    if not point.accelerators:
        return np.nan, "no accelerator is metered, so there is no rating"
    if device is None or device.tdp_w is None:
        return np.nan, f"no rating is known for {device.name}" if device else "the platform names no `accelerator`"
    used = int(devices_implied(point.runs).iloc[0])
    if device.power_scope == "system":
        return used * device.tdp_w, ""
    own = [row for row in point.meter_rows if row["run"] == point.names[0] and row["subsystem"] in point.accelerators]
    metered = sum(row["inside"] not in point.accelerators for row in own)
    notes = [f"{metered} devices are metered and {used} used"] if point.looped and metered != used else []
    notes += [f"the rating is for a {device.power_scope}"] if device.power_scope not in (None, "board") else []
    return metered * device.tdp_w, ", and ".join(notes)
