"""How far a study has come."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from wattathlon.record.format import COMPLETE, FAILED, Run
from wattathlon.study.again import Attempts
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import Job

PENDING = "pending"
STATES = (COMPLETE, FAILED, PENDING)


def pending_runs(job: Job, ledger: Ledger, retry_failed: bool = False, again: Attempts | None = None) -> list[Run]:
    def is_pending(run: Run) -> bool:
        outcome = ledger.outcome(run.id)
        if outcome is None or (again and len(ledger.ended(run.id)) <= again.get(run.id, -1)):
            return True
        return retry_failed and not job.logs and outcome.status != COMPLETE

    return list(filter(is_pending, job.runs))


def state_of(run: Run, ledger: Ledger) -> str:
    """Out of memory and unsupported are results, so they are complete."""
    outcome = ledger.outcome(run.id)
    return PENDING if outcome is None else FAILED if outcome.status == FAILED else COMPLETE


def describe(run: Run, job: Job) -> str:
    """Name a run by what tells it from the others of its job."""
    return describer(job)(run)


def describer(job: Job) -> Callable[[Run], str]:
    """Return `describe` for many runs of one job, which goes through the job once for each parameter."""
    repeats = any(run.repeat for run in job.runs)

    @cache
    def varies(name: str) -> bool:
        return any(run.parameters.get(name) != job.runs[0].parameters.get(name) for run in job.runs)

    def described(run: Run) -> str:
        details = [f"{name}={value}" for name, value in run.parameters.items() if varies(name)]
        details += [f"repeat {run.repeat + 1}"] if repeats else []
        return f"{job.benchmark} on {job.platform}" + (f" ({', '.join(details)})" if details else "")

    return described


@dataclass
class Progress:
    runs: dict[str, int]
    jobs: list[dict[str, Any]]
    problems: list[dict[str, str]]
    """The runs that ended any other way than complete."""


def progress_of(jobs: list[Job], ledger: Ledger) -> Progress:
    def tally(runs: list[Run]) -> dict[str, int]:
        # A table of results is one run until it has been read.
        counts = Counter(
            {one: state_of(run, ledger) for run in runs for one in ledger.rows.get(run.id, [run.id])}.values()
        )
        return {state: counts[state] for state in STATES}

    problems = {
        run.id: {
            "run_id": run.id,
            "run": described(run),
            "status": outcome.status,
            "reason": outcome.reason,
            "recording": outcome.recording,
        }
        for job, described in zip(jobs, map(describer, jobs), strict=True)
        for run in job.runs
        if (outcome := ledger.outcome(run.id)) and outcome.status != COMPLETE
    }
    return Progress(
        runs=tally([run for job in jobs for run in job.runs]),
        jobs=[{"platform": job.platform, "benchmark": job.benchmark, **tally(job.runs)} for job in jobs],
        problems=list(problems.values()),
    )
