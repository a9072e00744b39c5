"""One meter's errors in each cell of a sheet, and its energy as an estimate that carries them."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from wattathlon.attribution.estimate import Cause, Estimate, K
from wattathlon.attribution.kernel import Curve, trapezoid
from wattathlon.attribution.sampling import sampling_doubt
from wattathlon.attribution.sheet import Windows
from wattathlon.attribution.survey import Survey, Timing
from wattathlon.attribution.totals import Totals
from wattathlon.readers.recording import Floats, Integers, Recording
from wattathlon.record.meter import Meter
from wattathlon.record.units import size_of
from wattathlon.study.spec import CONSTANT

ASSUMED_ACCURACY = {"measured": 0.05, "simulated": 0.05, "declared": 0.25, "modelled": 0.5, "projected": 0.5}
UNCHECKED_CLOCK_S = 0.4
"""What MLPerf allows between a meter's host and the system under test."""
CHECKED_CLOCK_S = 0.05

ERRORS = ("resolution", "sampling", "sampling_bias", "gaps", "clock_early", "clock_late")
"""In joules: three standard deviations, a bias, and what the energy gains if the clock is out by one of its own."""
Errors = Mapping[str, Any]


def accuracy_of(meter: Meter) -> float:
    return meter.accuracy or ASSUMED_ACCURACY[meter.basis]


def clock_uncertainty_s(meter: Meter, recording: Recording) -> float:
    if meter.clock_uncertainty_s is not None:
        return meter.clock_uncertainty_s
    own_windows = meter.quantity.startswith("window_") or not (recording.intervals or recording.attempts)
    if meter.period_s or meter.source == CONSTANT or own_windows:
        return 0.0
    return UNCHECKED_CLOCK_S if meter.clock_offset_s is None else CHECKED_CLOCK_S


def instrument_of(meter: Meter, recording: Recording) -> str:
    """Name the physical meter, whose gain is the same in every run that it reads. Two sites may use one host name."""
    return "/".join([recording.platform, meter.host, meter.sensor, meter.name])


def errors_of(survey: Survey, curve: Totals, windows: Windows, clock_ns: int) -> Errors:
    """Return each of `ERRORS`, by cell index."""
    meter, extent, start_ns, end_ns = survey.meter, curve.extent, windows.start_ns, windows.end_ns
    if meter.basis == "declared" and extent.count == survey.used and extent.lowest_w == extent.highest_w:
        return dict.fromkeys(ERRORS, np.zeros(windows.cell_count))

    def independent(deviations: Floats) -> Floats:
        return np.sqrt(windows.by_cell(deviations**2))

    timing = survey.timing()
    doubt = sampling_doubt(curve, timing, start_ns, end_ns)
    early_j, late_j = _gained_j(curve, start_ns, end_ns, clock_ns)
    if meter.quantity == "power":
        resolution = windows.by_cell(_gauge_resolution_j(survey, curve, timing, start_ns, end_ns))
    else:
        resolution = independent(_counter_resolution_j(survey, curve, start_ns, end_ns))
    return {
        "resolution": resolution,
        "sampling": np.hypot(independent(doubt.random), windows.by_cell(doubt.systematic)),
        "sampling_bias": windows.by_cell(doubt.bias),
        "gaps": independent(doubt.gaps),
        "clock_early": windows.by_cell(early_j),
        "clock_late": windows.by_cell(late_j),
    }


def estimate_of(
    joules: Any, errors: Errors, accuracy: float, instrument: str, clock: Hashable, own: Hashable
) -> Estimate:
    """Estimates with one `instrument` share its gain, and those with one `clock` its offset."""
    causes: dict[Cause, Any] = {
        ("gain", instrument): joules * accuracy / K,
        **{(name, own): errors[name] for name in ("resolution", "sampling", "gaps")},
        # A busy phase loses energy whichever way the clock is out, so the two ways are kept apart.
        **{("clock", (clock, way)): errors[way] / 2**0.5 for way in ("clock_early", "clock_late")},
    }
    return Estimate(joules, causes, {"sampling": errors["sampling_bias"]})


def _gained_j(curve: Curve, start_ns: Integers, end_ns: Integers, by_ns: int) -> list[Floats]:
    """Beyond the readings, the window's own mean power stands in. Wholly beyond them, nothing is known."""
    joules, covered_ns = trapezoid(curve, start_ns, end_ns)
    moved = (trapezoid(curve, start_ns + shift_ns, end_ns + shift_ns) for shift_ns in (-by_ns, by_ns))
    return [np.where(ns > 0, j * (covered_ns / np.maximum(ns, 1)) - joules, -joules) for j, ns in moved]


def _gauge_resolution_j(survey: Survey, curve: Totals, timing: Timing, start_ns: Integers, end_ns: Integers) -> Floats:
    """Rounding averages away where the reading moves, and not where it stands still."""
    step_w = survey.grid() * (curve.extent.highest_w / survey.top_reading if survey.top_reading else 0.0)
    first, last = (np.searchsorted(curve.time_ns[:-1], edge_ns) for edge_ns in (start_ns, end_ns))
    covered_s = trapezoid(curve, start_ns, end_ns)[1] / 1e9
    moving_s = (curve.changes[last] - curve.changes[first]) * timing.step_s
    still = (1 - moving_s / np.maximum(covered_s, 1e-9)).clip(0, 1)
    rounding: Floats = step_w / 12**0.5 * covered_s * still**4
    return rounding


def _counter_resolution_j(survey: Survey, curve: Curve, start_ns: Integers, end_ns: Integers) -> Floats:
    """Each of two edges is rounded. A coarse counter is read as it steps, which tells more than its digit."""
    digit_j = survey.digit() * size_of(survey.meter.unit) if survey.meter.quantity == "energy" else 0.0
    joules, covered_ns = trapezoid(curve, start_ns, end_ns)
    per_read_j = joules * 1e9 / np.maximum(covered_ns, 1) * survey.steps["all"].median_s()
    rounding: Floats = np.minimum(digit_j, np.minimum(per_read_j, joules)) / 6**0.5
    return rounding
