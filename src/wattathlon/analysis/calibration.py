"""How far is the projection from measured LLM runs: as a bound, and once it is fitted to other runs?"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wattathlon.analysis.bases import PROJECTED
from wattathlon.analysis.calibration_choice import Calibration, why_not_applied
from wattathlon.analysis.calibration_points import (
    DEGREES,
    ENERGIES,
    TIMES,
    as_batches,
    at_precision,
    folds,
    observed,
    why_unused,
    with_shapes,
)
from wattathlon.analysis.projected_cells import GRID, projection_table
from wattathlon.analysis.table import Table
from wattathlon.projection.devices import devices_of
from wattathlon.projection.fitting import DELAYS, Observed, fit, predict
from wattathlon.projection.machine import Machine, known, machine_of
from wattathlon.projection.settings import Projection
from wattathlon.record.format import COMPLETE

APART = ["system", "accelerator", "engine", "precision", "setting"]
LEAST_POINTS = 4


def calibrations(points: pd.DataFrame, settings: Projection) -> list[Calibration]:
    """Take rows in the form of `llm_points`."""
    if points.empty or not settings.calibrate:
        return []
    points = points.reset_index(drop=True)
    finished = (points.status == COMPLETE) | (points.doubt != "")
    points = points[finished & points.accelerator.isin(devices_of(settings))]
    groups = with_shapes(as_batches(points), settings).groupby(APART)
    return [_calibrate(dict(zip(APART, map(str, key), strict=True)), own, settings) for key, own in groups]


def applied(found: list[Calibration], settings: Projection) -> dict[str, Machine]:
    """Give the fits that replace a bound, by device."""
    judged = zip(found, why_not_applied(found, settings), strict=True)
    return {one.machine.device.id: one.machine for one, reason in judged if one.machine and not reason}


def tables(found: list[Calibration], settings: Projection) -> list[Table]:
    if not found:
        return []
    fits = pd.DataFrame(map(_described, found, why_not_applied(found, settings)))
    made = [projection_table("calibration_fits", fits, "The projection's fits to measured runs, and their errors", "")]
    if errors := [one.errors for one in found if one.errors is not None]:
        caption = (
            "Projected over measured, with communication exposed. A mark is the median over the points, and its line "
            "holds the middle 80% of them. Each calibrated value comes from a fit that left out all runs of that "
            "model, or of that batch size or prompt length where there is only one model. Basis: projected."
        )
        frame = pd.concat(errors, ignore_index=True)
        made.append(projection_table("calibration", frame, "Error against measured runs", caption, "calibration"))
    return made


def _calibrate(labels: dict[str, str], points: pd.DataFrame, settings: Projection) -> Calibration:
    settings = at_precision(settings, labels["precision"])
    bound = machine_of(devices_of(settings)[labels["accelerator"]], settings)
    reasons = why_unused(points, bound, settings)
    unused, points = reasons[reasons != ""].value_counts().sort_index(), points[reasons == ""]
    if points.empty:
        return Calibration(labels, unused)
    given, (left_out, turns) = observed(points, bound.device, settings), folds(points)
    held_out, machine = np.full((len(TIMES + ENERGIES), len(points)), np.nan), None
    if left_out and len(points) >= LEAST_POINTS:
        for turn in turns.unique():
            out = (turns == turn).to_numpy()
            fitted = fit(bound, given[~out])
            seconds, joules = predict(fitted, given[out])
            held_out[:, out] = np.concatenate([seconds, joules])
        machine = replace(
            fit(bound, given), calibration=_reach(labels["setting"], bound, given), engine=labels["engine"]
        )
    errors = pd.concat(_errors(points, given, bound, held_out)).assign(left_out=left_out if machine else "")
    return Calibration(labels, unused, len(points), errors, machine, left_out, settings.weight_bytes, given)


def _reach(setting: str, bound: Machine, given: Observed) -> str:
    batch_size, prompt_tokens, output_tokens = given.request
    devices = given.layout.devices.max()
    most = f"up to {devices:g} device{'s' * int(devices > 1)}, batch {batch_size.max():g}"
    weights = (given.model.stored_bytes / given.model.weight_bytes).max()
    sizes = f"{(prompt_tokens + output_tokens).max():g} tokens, {weights / 1e9:.3g}B weights"
    parts = "" if np.isfinite(given.cost.seconds[:2]).any() else "prefill not timed apart"
    link = "link speed unknown" if devices > 1 and np.isnan(bound.link_bytes_s) else ""
    return ", ".join(filter(None, [setting, most, sizes, parts, link]))


def _errors(points: pd.DataFrame, given: Observed, bound: Machine, held_out: Any) -> Iterator[pd.DataFrame]:
    columns = zip(np.concatenate(given.cost), np.concatenate(predict(bound, given)), held_out, strict=True)
    for quantity, (measured, unfitted, fitted) in zip(TIMES + ENERGIES, columns, strict=True):
        yield points[[*APART, *GRID, "shape", *DEGREES]].assign(
            quantity=quantity, measured=measured, bound=unfitted, calibrated=fitted, basis=PROJECTED
        )[~np.isnan(measured)]


def _described(one: Calibration, not_applied: str) -> dict[str, Any]:
    row: dict[str, Any] = {
        **one.labels,
        "points": one.points,
        "unused": "; ".join(f"{count} {reason}" for reason, count in one.unused.items()),
        "left_out": one.left_out if one.machine else "",
        "applied": not not_applied,
        "not_applied": not_applied,
        "not_fitted": "" if one.machine else f"a fit takes {LEAST_POINTS} points that differ in model, batch or prompt",
        "basis": PROJECTED,
    }
    if one.errors is not None:
        timed = one.errors[one.errors.quantity.isin(TIMES)]
        row["faster_than_bound"] = int((timed.measured < timed.bound).sum())
        for name, quantities in (("time", TIMES), ("energy", ENERGIES)):
            row |= _summary(name, one.errors[one.errors.quantity.isin(quantities)])
    return row | (_fitted(one.machine) if one.machine else {})


def _summary(name: str, errors: pd.DataFrame) -> dict[str, float]:
    summary: dict[str, Any] = {f"{name}_values": float(len(errors))}
    for kind in ("bound", "calibrated"):
        ratios = (errors[kind] / errors.measured).dropna()
        summary[f"{name}_{kind}_ratio"] = ratios.median()
        summary[f"{name}_{kind}_error"] = (ratios - 1).abs().median()
        summary[f"{name}_{kind}_error_p90"] = (ratios - 1).abs().quantile(0.9)
    return summary


def _fitted(machine: Machine) -> dict[str, float]:
    device = machine.device
    watts = {phase: getattr(machine, f"{phase}_w") for phase in machine.power_fitted}
    return {
        "flops_s": machine.flops_s,
        "bytes_s": machine.bytes_s,
        "compute_efficiency": machine.flops_s / known(device.peak_flops),
        "memory_efficiency": machine.bytes_s / known(device.memory_bw_bytes_s),
        **{name: getattr(machine, name) for name in DELAYS},
        **{f"{phase}_w": one for phase, one in watts.items()},
        **{f"{phase}_fraction": one / known(device.tdp_w) for phase, one in watts.items()},
    }
