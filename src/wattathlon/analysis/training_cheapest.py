"""Which batch and how many devices cost each system the fewest joules, and is the next as good?"""

import numpy as np
import pandas as pd

from wattathlon.analysis.llm_cells import TIE_MARGIN
from wattathlon.analysis.points import valued
from wattathlon.analysis.table import Findings, Row
from wattathlon.analysis.training_points import JOB, LABELS, MOST_BARS, THROUGHPUT, Trained, best_of_each
from wattathlon.analysis.training_time import REACHED, outcome_of, target_of, to_target
from wattathlon.attribution.tree import MISSING

FEWEST, TIE, MORE, ONLY = "fewest", "tie", "more", "only one"
PER_SAMPLE = "per sample"
ALIKE = ["goal", "scope", "basis"]
NO_CHOICE = "no two batches or device counts have joules with the same boundary and basis"
CAPTION = (
    "Each system's batches and device counts, ranked within one boundary and basis. Error bars are 95% intervals. A "
    "tie is a difference from the fewest that lies within its own interval or, where a point has one run, within "
    f"{TIE_MARGIN:.0%}. A meter's gain cancels in it, so bars that overlap need not tie."
)
CAVEAT = " Joules per sample rank them only at equal accuracy: a larger global batch may need more samples."


def findings(trained: Trained) -> Findings:
    points = trained.points[trained.points.runs > 0]
    found = Findings(notes=dict.fromkeys(points.system, NO_CHOICE))
    costs = [row for point in points.to_dict("records") if (row := _cost(trained, point))["basis"] != MISSING]
    if not costs:
        return found
    frame = pd.DataFrame(row for _, own in pd.DataFrame(costs).groupby([*ALIKE, *JOB]) for row in _ranked(own))
    answered = frame.system[frame.verdict != ONLY]
    if answered.empty:
        return found
    frame["drawn"] = best_of_each(-frame.energy_j, [frame[name] for name in (*ALIKE, *JOB)], MOST_BARS)
    found.notes |= dict.fromkeys(answered, "")
    caption = CAPTION + CAVEAT * bool((frame.goal == PER_SAMPLE).any())
    title = "The batch and device count that train {model} on the fewest joules"
    found.add(trained.table("fewest_joules", frame, title, caption, draw=True), answered)
    return found


def _cost(trained: Trained, point: Row) -> Row:
    """With a target, what counts is the joules to reach it, and a point that did not is no candidate."""
    if not (target := target_of(point)):
        return {**point, "goal": PER_SAMPLE}
    if outcome_of(point) != REACHED:
        return {"basis": MISSING}
    covered, joules = to_target(trained.results, point)
    return {**point, **covered, "cost": joules, "goal": f"to {target}"}


def _ties(row: Row, best: Row) -> bool:
    is_unrepeated = min(row["metered_runs"], best["metered_runs"]) < 2
    is_close = row["cost"].value <= (1 + TIE_MARGIN) * best["cost"].value
    return bool(row["cost"].ties_with(best["cost"]) or (is_unrepeated and is_close))


def _ranked(own: pd.DataFrame) -> list[Row]:
    rows = sorted(own.to_dict("records"), key=lambda row: float(row["cost"].value))
    best = rows[0]["cost"]
    verdicts = [FEWEST if rows[1:] else ONLY, *(TIE if _ties(row, rows[0]) else MORE for row in rows[1:])]
    return [
        {
            **{name: row[name] for name in (*LABELS, *THROUGHPUT, *ALIKE, "metered", "metered_runs")},
            **valued(row["cost"], "energy_j"),
            "rank": rank,
            "verdict": verdict,
            **valued(row["cost"] - best, "excess_j"),
            "runner_up_ties": float(verdicts[1] == TIE) if rows[1:] else np.nan,
        }
        for rank, (row, verdict) in enumerate(zip(rows, verdicts, strict=True), start=1)
    ]
