"""The jobs that add to `results/raw`. Their output is only a manifest of what is there."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
from pathlib import Path
from statistics import mean

from wattathlon.errors import WattathlonError
from wattathlon.files import write_json
from wattathlon.host.leader import Leader
from wattathlon.host.lock import host_lock
from wattathlon.launch import local, logs
from wattathlon.launch.afar import FarSide
from wattathlon.pipeline.invocation import Invocation
from wattathlon.pipeline.manifests import write_manifest
from wattathlon.pipeline.request import CACHE, RAW
from wattathlon.pipeline.site import state_of, stored_for
from wattathlon.pipeline.terminal import progress_bar
from wattathlon.pipeline.watts import current_watts
from wattathlon.record.format import Run, find_recordings
from wattathlon.record.markers import now_ns
from wattathlon.study.again import remember
from wattathlon.study.ledger import Ledger
from wattathlon.study.meters import apply_settings
from wattathlon.study.plan import Job
from wattathlon.study.progress import describer, pending_runs
from wattathlon.study.time_left import expected_s


def benchmark(invocation: Invocation, manifest: str) -> None:
    """What goes wrong leaves its runs pending, and the other benchmarks and the report go on."""
    job = invocation.job(manifest)
    for name, value in invocation.thread_variables.items():
        os.environ.pop(name, None)
        os.environ.update({} if value is None else {name: value})
    remember(invocation.again, RAW)
    problems = []
    if invocation.drivers.get(job.platform) == Path(manifest).as_posix():
        problems = _measure_afar(invocation, job.platform)
    elif job.platform not in invocation.drivers and _left(invocation, job, invocation.ledger()):
        try:
            with host_lock(measuring=True):
                _measure(invocation, job)
        except WattathlonError as error:
            problems = [f"{job.benchmark} on {job.platform}: {error}"]
            print(*problems, flush=True)
    write_manifest(job, invocation.ledger(), Path(manifest), problems)


def telemetry(invocation: Invocation, manifest: str) -> None:
    if manifest in invocation.site_manifests:
        _pull(invocation, invocation.site_manifests[manifest], Path(manifest))
        return
    job = invocation.job(manifest)
    describe = describer(job)
    for run in pending_runs(job, invocation.ledger()):
        logs.import_log(invocation.plan, job, run, RAW)
        print(f"Imported {describe(run)}", flush=True)
    write_manifest(job, invocation.ledger(), Path(manifest))


def _pull(invocation: Invocation, platform: str, manifest: Path) -> None:
    from wattathlon.dataset.telemetry import Shelf
    from wattathlon.site.pulling import Puller, windows_of

    plan, shelf = invocation.plan, Shelf(find_recordings(RAW), CACHE)
    # Taken first, so that a file that grows meanwhile is read again.
    state = state_of(plan, platform, invocation.ledger())
    windows = list(windows_of(plan, platform, RAW))
    pullers = [Puller(plan, platform, name, RAW, shelf) for name in plan.platforms[platform].telemetry]
    gaps = [asdict(gap) for puller in pullers for gap in puller.gaps(windows, invocation.request.pull_again)]
    refusals = [text for puller in pullers for text in dict.fromkeys(puller.refusals)]
    stored = stored_for(platform, invocation.ledger())
    write_json(manifest, {"state": state, "stored": stored, "gaps": gaps, "refusals": refusals})


def _measure(invocation: Invocation, job: Job) -> None:
    runs = _left(invocation, job, invocation.ledger())
    leaders: list[Leader] = []
    describe, settings = describer(job), invocation.plan.platforms[job.platform].meters

    def doing() -> str:
        if not (live := leaders[0].live if leaders else None):
            return "starting"
        watts = current_watts(live.folder, apply_settings(live.meters, settings), now_ns())
        return f"{describe(run) if (run := live.running) else 'between runs'}: {watts}"

    if runs:
        with _progress(invocation, [job], f"{job.benchmark} on {job.platform}", doing) as on_end:
            local.launch(invocation.plan, job, runs, RAW, lambda run, *ended: on_end(run.id, *ended), leaders.append)


def _measure_afar(invocation: Invocation, platform: str) -> list[str]:
    plan = invocation.plan
    jobs = [job for job in plan.jobs if job.platform == platform]

    def left() -> list[tuple[Job, list[Run]]]:
        ledger = invocation.ledger()
        return [(job, _left(invocation, job, ledger)) for job in jobs]

    def each_s(job: Job) -> float:
        return mean(expected_s(plan, job, invocation.ledger()).values())

    @cache
    def tell(text: str) -> None:
        print(f"{platform}: {text}", flush=True)

    # Several platforms print at once, so a bar would be torn.
    with _progress(invocation, jobs, None) as on_end:
        far_side = FarSide(plan, platform, RAW, left, each_s, on_end, tell)
        far_side.measure()
    return [f"{platform}: {problem}" for problem in far_side.problems]


@contextmanager
def _progress(
    invocation: Invocation, jobs: list[Job], title: str | None, doing: Callable[[], str] | None = None
) -> Iterator[Callable[[str, str, str], None]]:
    """Yield `on_end(run_id, status, reason)` for the runs of `jobs`. The count and time left are their platform's."""
    ledger, plan = invocation.ledger(), invocation.plan
    beside = [job for job in plan.jobs if job.platform == jobs[0].platform and not job.logs]
    waiting_s: dict[str, float] = {}
    for job in beside:
        known_s = expected_s(plan, job, ledger)
        waiting_s |= {run.id: known_s[run.id] for run in _left(invocation, job, ledger)}
    total = len({run.id for job in beside for run in job.runs}.intersection(invocation.pending))
    owners = {run.id: (run, job) for job in reversed(jobs) for run in job.runs}
    describers = {job.benchmark: describer(job) for job in jobs}
    ends_s: dict[str, list[float]] = {}
    with progress_bar(title, total - len(waiting_s), total, sum(waiting_s.values()), doing) as advance:

        def on_end(run_id: str, status: str, reason: str) -> None:
            if run_id not in owners:
                return
            run, job = owners[run_id]
            waiting_s.pop(run_id, None)
            (own_s := ends_s.setdefault(job.benchmark, [])).append(time.monotonic())
            if len(own_s) > 1:
                each_s = (own_s[-1] - own_s[0]) / (len(own_s) - 1)
                waiting_s.update({other.id: each_s for other in job.runs if other.id in waiting_s})
            outcome = status.replace("_", " ") + (f": {reason}" if reason else "")
            advance(f"{describers[job.benchmark](run)}: {outcome}", sum(waiting_s.values()))

        yield on_end


def _left(invocation: Invocation, job: Job, ledger: Ledger) -> list[Run]:
    """Return the job's pending runs, less those that have been tried since this invocation began."""
    asked = set() if job.logs else set(invocation.pending)
    return [
        run for run in job.runs if run.id in asked and len(ledger.ended(run.id)) <= invocation.attempts.get(run.id, 0)
    ]
