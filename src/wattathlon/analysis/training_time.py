"""C5: how long does the whole training take, and how many joules: measured to a target, or projected?"""

import numpy as np
import pandas as pd

from wattathlon.analysis.bases import PROJECTED as PROJECTED
from wattathlon.analysis.points import mean_of, timed, valued
from wattathlon.analysis.results import Results
from wattathlon.analysis.table import Findings, Row
from wattathlon.analysis.training_points import LABELS, MOST_BARS, Trained, best_of_each, joules_of
from wattathlon.attribution.estimate import Estimate
from wattathlon.attribution.tree import weakest

REACHED, NOT_REACHED, PARTLY, UNSTATED = "reached", "not reached", "not reached in every run", "not known to be reached"
EVALUATION = ["evaluate", "eval"]
UNKNOWN = Estimate(np.nan)
NO_GOAL = "it has no goal. Give `target_loss` or `target_accuracy`, or `epochs` and `dataset_samples`"
CAPTIONS = {
    REACHED: "To a target, time and energy are those of training and evaluation, from the first weights.",
    PROJECTED: (
        "Projected values are epochs times the data set's samples, at the measured throughput and joules per sample, "
        "with no evaluation or checkpoint. Their intervals hold no error of the projection itself."
    ),
    NOT_REACHED: "An open bar is what was spent by runs that are not known to have all reached the target.",
}
CAVEAT = (
    "Compiling is apart. Error bars are 95% intervals. The values compare only at equal accuracy: another global "
    "batch or precision may need more epochs to reach it."
)


def findings(trained: Trained) -> Findings:
    points = trained.points
    found = Findings(notes=dict.fromkeys(points.system[points.runs > 0], NO_GOAL))
    rows = [row for point in points[points.runs > 0].to_dict("records") for row in _rows(trained.results, point)]
    if not rows:
        return found
    frame = pd.DataFrame(rows)
    frame["drawn"] = best_of_each(-frame.time_to_train_s, [frame.goal, frame.system], MOST_BARS)
    answered = frame.system[frame.time_to_train_s.notna()]
    found.notes |= dict(zip(frame.system, "the target is " + frame.outcome, strict=True)) | dict.fromkeys(answered, "")
    outcomes = {one if one in CAPTIONS else NOT_REACHED for one in frame.outcome}
    caption = " ".join([*(text for outcome, text in CAPTIONS.items() if outcome in outcomes), CAVEAT])
    found.add(trained.table("time", frame, "Time and energy to train {model}", caption, draw=True), answered)
    return found


def target_of(point: Row) -> str:
    stated = point["complete"][["target_loss", "target_accuracy"]].head(1).dropna(axis=1).to_dict("records")
    return " and ".join(f"{name.removeprefix('target_')} {value:g}" for one in stated for name, value in one.items())


def outcome_of(point: Row) -> str:
    reached = {one.get("reached") for one in point["complete"].results}
    return UNSTATED if None in reached else PARTLY if len(reached) > 1 else REACHED if reached.pop() else NOT_REACHED


def to_target(results: Results, point: Row) -> tuple[Row, Estimate]:
    return joules_of(results, point["complete"], [*results.settings.training_phases, *EVALUATION])


def _rows(results: Results, point: Row) -> list[Row]:
    if target_of(point):
        return [_with_compile(results, point, _measured(results, point))]
    goals = point["complete"][["epochs", "dataset_samples"]].fillna({"epochs": 1.0}).dropna().drop_duplicates()
    return [_with_compile(results, point, _projected(point, *goal)) for goal in goals.to_numpy().tolist()]


def _with_compile(results: Results, point: Row, own: Row) -> Row:
    runs = point["complete"]
    compile_s = _seconds(results, runs, ["compile"])
    compiled = runs[compile_s.notna()]
    covered, compile_j = joules_of(results, compiled, ["compile"])
    is_alike = (covered["scope"], covered["basis"]) == (own["scope"], own["power_basis"])
    return {
        **{name: point[name] for name in LABELS},
        **own,
        **timed(_mean(compile_s, runs), "compile_s", len(compiled)),
        **valued(compile_j if is_alike else UNKNOWN, "compile_j"),
    }


def _measured(results: Results, point: Row) -> Row:
    """The mean of only those runs that reached the target would flatter a point, so it is given only if all did."""
    runs, outcome = point["complete"], outcome_of(point)
    seconds = _mean(_seconds(results, runs, [*results.settings.training_phases, *EVALUATION]), runs)
    covered, joules = to_target(results, point)
    return {
        "goal": f"to {target_of(point)}",
        "outcome": outcome,
        "reached_runs": np.nan if outcome == UNSTATED else sum(bool(one["reached"]) for one in runs.results),
        "stopped_by": ", ".join(sorted({one.get("stopped_by", "") for one in runs.results} - {""})),
        "samples": runs.samples.mean(),
        **_totals(*((seconds, joules) if outcome == REACHED else (UNKNOWN, UNKNOWN)), len(runs)),
        "spent_s": float(seconds.value),
        "spent_j": float(joules.value),
        **_bases(covered, covered["basis"]),
    }


def _projected(point: Row, epochs: float, size: float) -> Row:
    return {
        "time_basis": weakest([point["time_basis"], PROJECTED]),
        "goal": f"for {epochs:,.12g} epoch{'s' * (epochs != 1)} of {size:,.12g} samples",
        "outcome": PROJECTED,
        "reached_runs": np.nan,
        "stopped_by": "",
        "samples": epochs * size,
        **_totals(Estimate(epochs * size) / point["speed"], point["cost"] * (epochs * size), point["runs"]),
        "spent_s": np.nan,
        "spent_j": np.nan,
        **_bases(point, weakest([point["basis"], PROJECTED])),
    }


def _totals(seconds: Estimate, joules: Estimate, runs: int) -> Row:
    return {**timed(seconds, "time_to_train_s", runs), **valued(joules, "energy_to_train_j")}


def _bases(covered: Row, basis: str) -> Row:
    return {"scope": covered["scope"], "metered": covered["metered"], "basis": basis, "power_basis": covered["basis"]}


def _seconds(results: Results, runs: pd.DataFrame, names: list[str]) -> pd.Series:
    return pd.Series([results.energies.seconds(run, names) for run in runs.run], runs.index, dtype=float)


def _mean(values: pd.Series, runs: pd.DataFrame) -> Estimate:
    return mean_of([Estimate(value) for value in values], runs).estimate
