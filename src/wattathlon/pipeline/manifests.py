"""A job's manifest: how each of its runs ended. It stands in for the recordings, which are no rule's output."""

from collections.abc import Sequence
from pathlib import Path

from wattathlon.files import read_json, slug, write_json
from wattathlon.pipeline.request import RESULTS, Work
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import Job


def manifest_of(job: Job, results: Path = RESULTS) -> Path:
    rule = "telemetry" if job.logs else "benchmark"
    return results / "manifests" / rule / slug(job.platform) / f"{slug(job.benchmark)}.json"


def write_manifest(job: Job, ledger: Ledger, path: Path, problems: Sequence[str] = ()) -> None:
    runs = {run.id: vars(outcome) if (outcome := ledger.outcome(run.id)) else None for run in job.runs}
    write_json(path, {"platform": job.platform, "benchmark": job.benchmark, "runs": runs, "problems": problems})


def launch_problems(jobs: list[Job], results: Path) -> list[str]:
    """Say again what kept runs from being measured, since that may have been hours ago."""
    paths = [manifest_of(job, results) for job in jobs]
    return [text for path in paths if path.exists() for text in read_json(path).get("problems", [])]


def write_finished_manifests(work: Work) -> None:
    """A benchmark with nothing to measure, as after a merge, is not worth a job."""
    idle = {manifest_of(job) for job in work.selected} - {manifest_of(job) for job, _ in work.pending}
    for job in work.plan.jobs:
        if (path := manifest_of(job)) in idle and not job.logs:
            listed = list(read_json(path).get("runs", ())) if path.exists() else None
            if listed != [run.id for run in job.runs]:
                write_manifest(job, work.ledger, path)
