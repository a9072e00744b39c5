"""The energy of MLPerf Training runs: by the trapezoid, or by MLPerf's own rule for the energy to train."""

import json
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from wattathlon.attribution.estimate import Estimate
from wattathlon.attribution.joining import Json, add_up
from wattathlon.errors import InputError
from wattathlon.files import read_text
from wattathlon.readers.mlperf_rule import mean_w
from wattathlon.readers.mlperf_training import SCALING, TrainingRun, files, read_runs, recording_of
from wattathlon.readers.mlperf_training_logs import Result
from wattathlon.readers.recording import Recording
from wattathlon.record.format import COMPLETE, INCOMPLETE

RUNS_WANTED = {
    3: ("gpt3", "llama31_405b"),
    5: ("dlrm", "maskrcnn", "resnet", "retinanet", "ssd"),
    10: ("bert", "dlrm_dcnv2", "flux1", "gnn", "llama2_70b_lora", "llama31_8b", "rgat", "rnnt", "stable_diffusion"),
    40: ("unet3d",),
}
DROPPED_AT_EACH_END = {"unet3d": 4}
MOST_WARNINGS = 10


def dropped_at_each_end(benchmark: str) -> int:
    return DROPPED_AT_EACH_END.get(benchmark, 1)


def kept_by_rule(benchmark: str, runs: int, converged: int) -> slice | None:
    """Choose among the converged runs, ordered by time and not by energy. None if there are too few.

    The fastest and the slowest are dropped, and a run that did not converge is the slowest.
    """
    dropped = dropped_at_each_end(benchmark)
    return None if runs - converged > dropped or runs <= 2 * dropped else slice(dropped, runs - dropped)


def runs_wanted(benchmark: str) -> int | None:
    return next((wanted for wanted, benchmarks in RUNS_WANTED.items() if benchmark in benchmarks), None)


def summarise(path: Path, method: str, by_trapezoid: Callable[[Recording], Json]) -> Json:
    paths = files(path) or {"result.txt": path}  # It was known by `format`, or by events far from its top.
    runs = read_runs(paths)
    is_system = path.is_dir() and any(run.result and run.result.path.parent == path for run in runs)
    if method == "mlperf":
        return _energy_to_train(path, runs, paths, by_trapezoid) if is_system else _by_rule(runs, 1.0, by_trapezoid)
    if not is_system:
        summary = by_trapezoid(recording_of(runs))
    else:
        if any(run.nodes for run in runs):
            _require_power(runs)
        summary = add_up({Path(run.name): by_trapezoid(_within_run(run)) for run in runs})
        said = f"this is the sum of {len(runs)} runs, each from run_start to run_stop"
        shown, rest = summary["warnings"][:MOST_WARNINGS], summary["warnings"][MOST_WARNINGS:]
        more = [f"and {len(rest)} more. Name one result_X.txt to see all of its own"] if rest else []
        summary["warnings"] = [f"{said}. For the energy to train, use --method mlperf", *shown, *more]
    for efficiency in {log.efficiency for run in runs for log in run.nodes.values()} - {1.0}:
        summary["warnings"].append(f"these are the joules as read. --method mlperf multiplies them by {efficiency:g}")
    return summary


def _result(run: TrainingRun) -> Result:
    if run.result is None:
        log = next(iter(run.nodes.values())).path
        raise InputError(f"{log}: --method mlperf needs the run's time. Name its result_X.txt, beside `power`.")
    return run.result


def _within_run(run: TrainingRun) -> Recording:
    return replace(recording_of([run]), start_ns=_result(run).attempt.start_ns, end_ns=_result(run).end_ns)


def _require_power(runs: list[TrainingRun]) -> None:
    """A lost log would make its run cheaper, and the mean with it."""
    fullest = max(runs, key=lambda run: (len(run.nodes), len(run.switches)))
    for run in runs:
        folder = _result(run).path.parent / "power" / run.name
        if not run.nodes:
            raise InputError(f"{folder}: there is no node_*.txt. Put the run's power logs there.")
        if (len(run.nodes), len(run.switches)) != (len(fullest.nodes), len(fullest.switches)):
            raise InputError(
                f"{folder}: it has {len(run.nodes)} node and {len(run.switches)} switch log(s), but {fullest.name} has "
                f"{len(fullest.nodes)} and {len(fullest.switches)}. Add the missing ones."
            )


def _energy_to_train(
    folder: Path, runs: list[TrainingRun], paths: dict[str, Path], by_trapezoid: Callable[[Recording], Json]
) -> Json:
    benchmark, *others = sorted({_result(run).benchmark for run in runs} - {""}) or [""]
    if others:
        raise InputError(f"{folder}: it mixes runs of {benchmark} and {others[0]}. Give each benchmark a folder.")
    converged = sorted((r for r in runs if _result(r).attempt.status == COMPLETE), key=lambda r: _result(r).duration_s)
    kept = kept_by_rule(benchmark, len(runs), len(converged))
    if kept is None:
        dropped = dropped_at_each_end(benchmark)
        raise InputError(
            f"{folder}: {len(converged)} of {len(runs)} run(s) converged. MLPerf's rule drops {dropped} at each end, "
            f"and at most {dropped} may fail. Add runs, or name one result_X.txt for its own energy."
        )
    _require_power(converged)
    summary = _by_rule(converged[kept], _scaling(paths.get(SCALING)), by_trapezoid)
    summary["warnings"] += [text for run in runs if _result(run).attempt.status != COMPLETE for text in run.warnings]
    if (wanted := runs_wanted(benchmark)) not in (None, len(runs)):
        summary["warnings"].append(f"MLPerf wants {wanted} runs of {benchmark}, and there are {len(runs)}")
    return summary


def _scaling(path: Path | None) -> float:
    try:
        factor = json.loads(read_text(path))["scaling_factor"] if path else 1.0
        if type(factor) in (int, float) and 0 < float(factor) < math.inf:
            return float(factor)
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        pass
    raise InputError(f'{path}: it gives no positive scaling_factor. Write it as {{"scaling_factor": 1.03}}.')


def _by_rule(runs: list[TrainingRun], scaling: float, by_trapezoid: Callable[[Recording], Json]) -> Json:
    """The runs' mean, scaled. The trapezoid's summaries only lend it their shape and their meters' descriptions."""
    _require_power(runs)
    share, duration_s = scaling / len(runs), 0.0
    warnings = [text for run in runs for text in run.warnings]
    meters: dict[str, Json] = {}
    for run in runs:
        result = _result(run)
        if result.attempt.status == INCOMPLETE:
            raise InputError(f"{result.path}: there is no run_stop, which MLPerf's rule needs. Leave --method out.")
        shape = by_trapezoid(replace(_within_run(run), intervals=[]))
        watts = {name: mean_w(log, result, warnings) for name, log in run.nodes.items()}
        watts |= {name: switch.watts * switch.efficiency for name, switch in run.switches.items()}
        duration_s += share * result.duration_s
        for meter in shape["meters"]:
            basis = "measured" if meter["name"] in run.nodes else "declared"
            row = meters.setdefault(meter["name"], {**meter, "basis": basis, "samples": 0, "energy_j": 0.0})
            row["samples"] += meter["samples"]
            row["energy_j"] += share * result.duration_s * watts[meter["name"]]

    def held(joules: float) -> Json:
        # The rule defines a score, and says nothing of how far that is from the energy drawn.
        return {
            "estimate": Estimate(math.nan),
            "energy_j": joules,
            "duration_s": duration_s,
            "mean_w": joules / duration_s,
            "coverage": 1.0,
        }

    subsystems: dict[str, float] = {}
    for row in meters.values():
        row |= held(row["energy_j"])
        subsystems[row["subsystem"]] = subsystems.get(row["subsystem"], 0.0) + row["energy_j"]
    total = held(sum(subsystems.values())) | {"basis": "declared" if runs[0].switches else "measured"}
    return {
        **shape,
        **{key: value for key, value in total.items() if key in shape},
        "meters": list(meters.values()),
        "phases": [
            {
                **shape["other"],
                **total,
                "name": "run",
                "instances": len(runs),
                "subsystems": subsystems,
                "estimates": {},
            }
        ],
        "other": None,
        "warnings": list(dict.fromkeys(warnings)),
        "method": "mlperf",
    }
