"""How much hardware time runs will take."""

from dataclasses import dataclass
from datetime import timedelta
from statistics import mean

from wattathlon.files import digest
from wattathlon.record.format import COMPLETE, Run
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import Job, Plan


def measured_s(job: Job, ledger: Ledger) -> dict[str, float]:
    """Give each run the time of its point's finished repeats, or else of the job's. Empty before any has finished."""
    by_point: dict[str, list[float]] = {}
    is_begun = any(ledger.ended(run.id) for run in job.runs)
    points = {run.id: digest(run.parameters) for run in job.runs if is_begun}
    for run in job.runs:
        if (outcome := ledger.outcome(run.id)) and outcome.status == COMPLETE:
            by_point.setdefault(points[run.id], []).append(outcome.duration_s)
    means_s = {point: mean(durations_s) for point, durations_s in by_point.items()}
    usual_s = mean(means_s.values()) if means_s else 0.0
    return {run_id: means_s.get(point, usual_s) for run_id, point in points.items() if means_s}


def guessed_s(plan: Plan, job: Job, run: Run) -> float:
    """Before any run has finished, only the settings say anything."""
    slurm, measure = plan.platforms[job.platform].slurm, plan.study.measure
    if run.workload == "idle":
        return float(run.parameters["duration_s"] + measure.settle_s)
    return slurm.run_s if slurm and slurm.run_s else measure.warmup_s + 1.5 * measure.min_phase_s


def expected_s(plan: Plan, job: Job, ledger: Ledger) -> dict[str, float]:
    return measured_s(job, ledger) or {run.id: guessed_s(plan, job, run) for run in job.runs}


@dataclass
class TimeLeft:
    """On one platform. Loading and waiting in a queue come on top."""

    seconds: float = 0.0
    runs: int = 0
    guessed: int = 0
    """The runs whose benchmark has no finished run to go by. Their share is only what the settings ask for."""

    def __str__(self) -> str:
        length = timedelta(seconds=round(self.seconds))
        if not self.guessed:
            return f"about {length} for {self.runs} run(s), going by the finished ones"
        return f"{length} or more for {self.runs} run(s); {self.guessed} have no finished run to go by"


def time_left(plan: Plan, pending: list[tuple[Job, list[Run]]], ledger: Ledger) -> dict[str, TimeLeft]:
    whole = {(job.platform, job.benchmark): job for job in plan.jobs}
    left: dict[str, TimeLeft] = {}
    seen: set[str] = set()
    for job, runs in [(job, runs) for job, runs in pending if not job.logs]:
        known_s = measured_s(whole[job.platform, job.benchmark], ledger)
        for run in [run for run in runs if run.id not in seen]:
            own = left.setdefault(job.platform, TimeLeft())
            own.seconds += known_s[run.id] if known_s else guessed_s(plan, job, run)
            own.runs, own.guessed = own.runs + 1, own.guessed + (not known_s and run.workload != "idle")
            seen.add(run.id)
    return left
