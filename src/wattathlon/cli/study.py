"""`wattathlon run`, `status` and `request`."""

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

from wattathlon.cli.snakemake import run_snakemake
from wattathlon.cli.tables import print_table
from wattathlon.errors import InputError, WattathlonError
from wattathlon.launch.download import LOCAL_WAY
from wattathlon.launch.tickets import tickets_in
from wattathlon.pipeline.closing import close, describe_held, describe_launches, describe_progress
from wattathlon.pipeline.request import DEFAULT_STUDY, RAW, RESULTS, Request, Work, data_folder, folder_lock
from wattathlon.pipeline.site import SiteStatus, describe_gaps, site_manifest
from wattathlon.pipeline.supplying import local_copy, wanted_files
from wattathlon.readers.recording import WALL_CLOCK
from wattathlon.study.ledger import Ledger
from wattathlon.study.progress import STATES, progress_of
from wattathlon.study.time_left import time_left

SNAKEMAKE_DRY_RUN = {"-n", "--dry-run", "--dryrun"}


def request_for(
    folder: Path,
    study: Path | None,
    platforms: list[str] | None,
    benchmarks: list[str] | None,
    retry: bool = False,
    pull_again: bool = False,
    data: Path | None = None,
    parameters: list[str] | None = None,
    measure_again: bool = False,
) -> Request:
    """`--study` is looked for from the working folder, then from the study folder."""
    path = study if study and os.path.exists(study) else folder / (study or DEFAULT_STUDY)
    return Request(
        study=path,
        platforms=platforms or [],
        benchmarks=benchmarks or [],
        parameters=parameters or [],
        retry_failed=retry,
        measure_again=measure_again,
        pull_again=pull_again,
        data=data_folder(data),
    )


def print_status(folder: Path, request: Request, as_json: bool) -> None:
    work = Work.of(request, folder)
    if as_json:
        site = SiteStatus.of(work.plan, work.selected, folder / RESULTS)
        left = {name: asdict(one) for name, one in time_left(work.plan, work.pending, work.ledger).items()}
        launches = [
            one.model_dump(include={"platform", "benchmark", "job", "runs"}) for one in tickets_in(folder / RAW)
        ]
        progress = asdict(progress_of(work.selected, work.ledger))
        print(
            json.dumps({**progress, **asdict(site), "time_left": left, "launches": launches, "held": [*work.plan.held]})
        )
    else:
        _print_progress(folder, work)


def print_request(folder: Path, request: Request) -> None:
    """Ask for the windows that are uncovered or, where a platform has no telemetry yet, for all of them."""
    from wattathlon.site.letter import letter
    from wattathlon.site.pulling import windows_of

    work, letters = Work.of(request, folder), []
    uncovered = {gap["recording"] for gap in SiteStatus.of(work.plan, work.selected, folder / RESULTS).uncovered}
    for name in dict.fromkeys(job.platform for job in work.selected):
        platform, found = work.plan.platforms[name], list(windows_of(work.plan, name, folder / RAW))
        if not all(run.zone_known and run.clock == WALL_CLOCK for _, run in found):
            raise InputError(f"{work.plan.platform_paths[name]}: logs: UTC windows need true times. Give `timezone`.")
        pulled = platform.telemetry and site_manifest(folder / RESULTS, name).exists()
        windows = [window for window, _ in found if not pulled or window.recording in uncovered]
        letters += [letter(name, platform, windows)] if windows else []
    print("\n\n".join(letters) or "There is nothing to ask for: no recording lacks its telemetry.")


def run_study(folder: Path, request: Request, dry_run: bool, snakemake_arguments: list[str]) -> int:
    work = Work.of(request, folder)
    for message in work.check(folder):
        print(message, file=sys.stderr)
    if done := sum(len(work.ledger.ended(run_id)) > count for run_id, count in work.again.items()):
        print(f"Going on with an earlier --measure-again, which has done {done} of these runs.", flush=True)
    if dry_run or SNAKEMAKE_DRY_RUN.intersection(snakemake_arguments):
        _print_progress(folder, work, request.retry_failed)
        print(
            f"To measure or import: {len({run.id for _, runs in work.pending for run in runs})} run(s).",
            flush=True,
        )
        _print_downloads(request, work)
        if snakemake_arguments:
            run_snakemake(folder, request, [*snakemake_arguments, "--dry-run"])
        return 0
    with folder_lock(folder):
        if not Ledger(folder / RAW, work.ledger).holds_the_same(work.ledger):  # Another command had the lock first.
            work = Work.of(request, folder)
        try:
            run_snakemake(folder, request, snakemake_arguments, work)
        except WattathlonError:
            progress = progress_of(work.selected, Ledger(folder / RAW, work.ledger))
            print(describe_progress(progress, folder / RESULTS), flush=True)
            raise
    ledger = Ledger(folder / RAW, work.ledger)
    for text in describe_held(work.plan, ledger):
        print(text)
    return close(work.selected, ledger, folder / RESULTS, SiteStatus.of(work.plan, work.selected, folder / RESULTS))


def _print_downloads(request: Request, work: Work) -> None:
    for name in dict.fromkeys(job.platform for job in work.selected if job.platform in work.plan.datasets):
        if wanted_files(work.plan, name, work.selected, work.ledger) and not local_copy(work.plan, request, name):
            print(f"Their files will be downloaded. To use no network, {LOCAL_WAY}.", flush=True)
            return


def _print_progress(folder: Path, work: Work, retrying: bool = False) -> None:
    """A study whose platforms are all held, as an unpacked one's are, has only their runs to show."""
    progress = progress_of(work.selected or work.plan.jobs, work.ledger)
    columns = ["platform", "benchmark", *STATES]
    print_table(columns, [[job[column] for column in columns] for job in progress.jobs], 2, sys.stdout)
    site = SiteStatus.of(work.plan, work.selected, folder / RESULTS)
    print(
        describe_progress(progress, folder / RESULTS, retrying),
        *describe_gaps(site.uncovered),
        *site.refusals,
        sep="\n",
    )
    for text in [*describe_held(work.plan, work.ledger), *describe_launches(work.selected, folder / RESULTS)]:
        print(text)
    for name, left in time_left(work.plan, work.pending, work.ledger).items():
        print(f"Hardware time left on {name}: {left}.")
