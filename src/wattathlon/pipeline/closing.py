"""The summary that ends a study."""

import sys
from pathlib import Path

from wattathlon.errors import InputError
from wattathlon.launch.tickets import tickets_in
from wattathlon.pipeline.manifests import launch_problems as launch_problems
from wattathlon.pipeline.manifests import manifest_of as manifest_of
from wattathlon.pipeline.manifests import write_manifest as write_manifest
from wattathlon.pipeline.site import SiteStatus, describe_gaps
from wattathlon.record.format import COMPLETE, FAILED, OUTPUT
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import Job, Plan
from wattathlon.study.progress import PENDING, Progress, progress_of

MOST_PROBLEMS = 20


def describe_progress(progress: Progress, results: Path, retrying: bool = False) -> str:
    lines = []
    for problem in progress.problems[:MOST_PROBLEMS]:
        output = results / "raw" / problem["recording"] / OUTPUT
        lines.append(f"{problem['run']}: {problem['status'].replace('_', ' ')}: {problem['reason']}")
        lines += [f"  Its output is in {output}"] if output.exists() else []
    if len(progress.problems) > MOST_PROBLEMS:
        lines.append(f"And {len(progress.problems) - MOST_PROBLEMS} more: see {results / 'tables' / 'runs.csv'}")
    runs = progress.runs
    no_numbers = sum(problem["status"] != FAILED for problem in progress.problems)
    among = f" ({no_numbers} out of memory or unsupported)" if no_numbers else ""
    lines.append(f"Runs: {runs[COMPLETE]} complete{among}, {runs[FAILED]} failed, {runs[PENDING]} pending.")
    if runs[FAILED] and not retrying:
        lines.append("A failed run is tried again only with: wattathlon run --retry-failed")
    return "\n".join(lines)


def describe_launches(jobs: list[Job], results: Path) -> list[str]:
    platforms, elsewhere = {job.platform for job in jobs}, " when it runs a platform of that name"
    return [
        f"{one.benchmark} on {one.platform}: {f'job {one.job}' if one.job else 'a launch'} with {len(one.runs)} run(s) "
        f"has not been collected yet. `wattathlon run` does that{'' if one.platform in platforms else elsewhere}."
        for one in tickets_in(results / "raw")
    ]


def describe_held(plan: Plan, ledger: Ledger) -> list[str]:
    """Someone else's platforms are in no count of what is left to do."""
    lines = []
    for name in plan.held:
        complete = progress_of([job for job in plan.jobs if job.platform == name], ledger).runs[COMPLETE]
        lines.append(
            f"{name!r} came from elsewhere, with {complete} of this study's runs. It runs only with --platform."
        )
    return lines


def close(jobs: list[Job], ledger: Ledger, results: Path, site: SiteStatus | None = None) -> int:
    """Print the summary, and return the exit status."""
    progress, site = progress_of(jobs, ledger), site or SiteStatus()
    print(describe_progress(progress, results), *describe_gaps(site.uncovered), sep="\n", flush=True)
    problems = launch_problems(jobs, results)
    for text in [*problems, *describe_launches(jobs, results)]:
        print(text, flush=True)
    if progress.runs[PENDING]:
        print("The same command measures the pending runs.", flush=True)
    if (results / "report.html").exists():
        print(f"Report: {results / 'report.html'}", flush=True)
    for refusal in site.refusals:
        print(refusal, file=sys.stderr, flush=True)
    return (
        InputError.exit_status
        if site.refusals
        else int(bool(progress.runs[FAILED] or progress.runs[PENDING] or problems))
    )
