"""C3: the time of a weight update as t0 + c * b, which gives the most throughput and the batch that reaches half."""

import numpy as np
import pandas as pd

from wattathlon.analysis.points import valued
from wattathlon.analysis.repeats import student_factor
from wattathlon.analysis.table import Findings, Row
from wattathlon.analysis.training_curves import with_drawn
from wattathlon.analysis.training_points import Trained
from wattathlon.analysis.training_sweep import ACCUMULATION, COLUMNS, MICRO_BATCH, SHARE, sweeps
from wattathlon.attribution.estimate import Estimate
from wattathlon.readers.recording import Floats

FITTED, SATURATED, NOT_IDENTIFIED, FITS_BADLY = "fitted", "already saturated", "not identified", "fits badly"
LEAST_BATCHES = 3
MOST_MISFIT = 0.1
LEAST_PART = 0.05
"""A term that is less of the time than this, where it is largest, cannot be told from a slight bend."""
WIDEST = 0.5
VALUES = ["t0_s", "c_s_per_sample", "max_samples_per_s", "half_micro_batch", "half_global_batch"]
VALUES += ["micro_batch_at_90", "global_batch_at_90"]
NO_FIT = "a fit needs three batches that ran, with the accumulation or the micro-batch held fixed"
CAPTION = (
    "The time of one weight update is fitted as t0 + c * b, for a global batch of b. The most throughput is 1/c, and "
    "half of it is reached at b = t0/c, where the star is. Intervals are at 95%. A curve that the line "
    "does not describe, or does not pin down, has no line and no numbers."
)


def findings(trained: Trained) -> Findings:
    found = Findings(notes=dict.fromkeys(trained.points.system, NO_FIT))
    ran = [own[own.runs > 0] for own in sweeps(trained.points) if own.swept.iloc[0] in (MICRO_BATCH, ACCUMULATION)]
    fitted = [_with_fit(own) for own in ran if len(own) >= LEAST_BATCHES]
    if not fitted:
        return found
    frame = with_drawn(fitted)
    found.notes |= dict(zip(frame.system, (frame.verdict + ": " + frame.note).mask(frame.note == "", ""), strict=True))
    table = trained.table("saturation", frame, "Saturation of {model}", CAPTION, draw=True)
    found.add(table, frame.system[frame.max_samples_per_s.notna()])
    return found


def _with_fit(own: pd.DataFrame) -> pd.DataFrame:
    update_s = own.global_batch / own.samples_per_s
    width_s = update_s * own.samples_per_s_uncertainty / own.samples_per_s
    runs = pd.concat(list(own.complete))
    base, slope = fit_line(runs.global_batch.to_numpy(), (runs.global_batch * runs.train_s / runs.samples).to_numpy())
    misfit = (base.value + slope.value * own.global_batch) / update_s - 1
    # A point may lie off the line by its own scatter.
    is_off = misfit.abs() > np.fmax(MOST_MISFIT, width_s / update_s)
    verdict, note = _judge(own.global_batch, base, slope, misfit.abs()[is_off].max())
    known = _numbers(own, base, slope) if verdict in (FITTED, SATURATED) else {}
    kept = VALUES if verdict == FITTED else VALUES[1:3]
    numbers: Row = {}
    for name in VALUES:
        numbers |= valued(known.get(name, Estimate(np.nan)) if name in kept else Estimate(np.nan), name)
    if numbers["global_batch_at_90"] > own.global_batch.max():
        note = "no batch that ran reaches 90% of the most throughput, which is extrapolated"
    times = {"update_s": update_s, "update_s_uncertainty": width_s, "misfit": misfit}
    return own[COLUMNS].assign(**times, verdict=verdict, **numbers, note=note)


def fit_line(batches: Floats, update_s: Floats) -> tuple[Estimate, Estimate]:
    """Fit every run by least squares of its relative error, or the largest batch alone would decide t0."""
    scales = np.array([update_s[batches == batch].mean() for batch in batches])
    times, design = update_s / scales, np.column_stack([1 / scales, batches / scales])
    solver, freedom = np.linalg.pinv(design), len(batches) - 2
    scatter = np.sqrt(np.square(times - design @ solver @ times).sum() / freedom) * student_factor(freedom)
    base, slope = (
        Estimate(float(row @ times), {("repeats", n): weight * scatter for n, weight in enumerate(row)})
        for row in solver
    )
    return base, slope


def _judge(batches: pd.Series, base: Estimate, slope: Estimate, worst_misfit: float) -> tuple[str, str]:
    least_s, most_s = (base.value + slope.value * batch for batch in (batches.min(), batches.max()))
    if worst_misfit > 0:
        return FITS_BADLY, f"a batch lies {worst_misfit:.0%} off the line"
    if base.value + base.uncertainty < -LEAST_PART * least_s:
        return FITS_BADLY, "throughput falls as the batch grows"
    if slope.value * batches.max() < LEAST_PART * most_s:
        return NOT_IDENTIFIED, "an update takes no longer as the batch grows. Add larger batches"
    if slope.uncertainty > WIDEST * slope.value:
        return NOT_IDENTIFIED, "the runs scatter too much for these batches. Add repeats, or larger batches"
    if base.value <= max(base.uncertainty, LEAST_PART * least_s):
        return SATURATED, "t0 cannot be told from zero, so the half point is not known. Add repeats, or smaller batches"
    return FITTED, ""


def _numbers(own: pd.DataFrame, base: Estimate, slope: Estimate) -> dict[str, Estimate]:
    half, first = base / slope, own.iloc[0]
    # Where the accumulation is what grows, no micro-batch stands for a point of the line.
    micro_share = first.micro_batch / first.global_batch if first.swept == MICRO_BATCH else np.nan
    at_90 = half * (SHARE / (1 - SHARE))
    values = (base, slope, Estimate(1.0) / slope, half * micro_share, half, at_90 * micro_share, at_90)
    return dict(zip(VALUES, values, strict=True))
