"""Setting up one invocation, when Snakemake reads the Snakefile."""

import json
import os
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, chdir
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, PrivateAttr

from wattathlon.errors import WattathlonError
from wattathlon.files import digest, replacing, tolerate_any_locale
from wattathlon.launch.tickets import tickets_in
from wattathlon.pipeline.closing import close
from wattathlon.pipeline.freshness import drop_stale_indexes
from wattathlon.pipeline.handover import SERVER
from wattathlon.pipeline.manifests import launch_problems, write_finished_manifests
from wattathlon.pipeline.manifests import manifest_of as manifest_of
from wattathlon.pipeline.request import RAW, RESULTS, Request, Work, folder_lock
from wattathlon.pipeline.site import MANIFEST, SiteStatus, is_settled, site_manifest, with_telemetry
from wattathlon.pipeline.supplying import supply_manifest, wanted_files
from wattathlon.pipeline.tethered import SNAKEMAKE_PID
from wattathlon.study.again import Attempts
from wattathlon.study.discovery import study_attributes, trace_attributes
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import Job, Plan

STARTED = Path(".snakemake/wattathlon-invocation.json")
PREPARED, SOCKET = "invocation.json", "jobs"
"""What `wattathlon run` puts beside the request's `error_file`."""
# Snakemake sets these to a job's threads, which would make a workload's speed depend on --cores.
THREAD_VARIABLES = (
    *("OMP_NUM_THREADS", "GOTO_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"),
    *("VECLIB_MAXIMUM_THREADS", "NUMEXPR_NUM_THREADS"),
)


def socket_in(scratch: Path) -> Path:
    """Return the job server's address, from the study folder."""
    return STARTED.parent / scratch.name / SOCKET


class Invocation(BaseModel):
    """All that the jobs need, fixed at the start so that editing the study meanwhile changes nothing."""

    request: Request
    plan: Plan
    manifests: list[str]
    site_manifests: dict[str, str] = {}
    """The manifest of each platform's site telemetry, with the platform's name."""
    supply_manifests: dict[str, str] = {}
    """The same for each platform whose files a rule writes."""
    pending: list[str]
    attempts: Attempts = {}
    """For a pending run, how many attempts had ended at the start. Another host's clock cannot tell what is new."""
    again: Attempts = {}
    drivers: dict[str, str] = {}
    """For each platform that is launched afar, the manifest whose job measures all its benchmarks."""
    started_ns: int
    thread_variables: dict[str, str | None]
    _text: str = PrivateAttr("")
    _ledger: Ledger | None = PrivateAttr(None)
    _held: ExitStack = PrivateAttr(default_factory=ExitStack)

    @classmethod
    def start(cls, config: Mapping[str, Any], config_files: Sequence[Any], is_job: bool = False) -> "Invocation":
        """An executor's job reads the Snakefile again on its own node, and must find the same and change nothing."""
        if is_job:
            return cls._of_text(STARTED.read_text())
        tolerate_any_locale()
        try:
            request = Request.of_snakemake(config, config_files)
            if request.error_file and (prepared := request.error_file.with_name(PREPARED)).exists():
                started = cls._of_text(prepared.read_text())
                prepared.replace(STARTED)
                return started
            work = Work.of(request, Path())
            for message in [] if request.error_file else work.check(Path()):
                print(message, file=sys.stderr)
        except WattathlonError as error:
            print(error, file=sys.stderr, flush=True)
            # Snakemake turns any exception, SystemExit included, into a traceback and status 1.
            os._exit(error.exit_status)
        started = cls._begin(request, work)
        with replacing(STARTED) as partial:
            partial.write_text(started._as_text())
        return started

    @classmethod
    def prepare(cls, request: Request, work: Work, folder: Path, scratch: Path) -> None:
        """Leave the invocation for the Snakefile, so that the study is planned once. `request` has absolute paths."""
        work = replace(work, plan=work.plan.with_absolute_paths())
        with chdir(folder):
            (scratch / PREPARED).write_text(cls._begin(request, work)._as_text())

    @classmethod
    def _begin(cls, request: Request, work: Work) -> "Invocation":
        """Delete the manifests and indexes whose jobs have something to do."""
        troubled = [job for job in work.selected if launch_problems([job], RESULTS)]
        for job in [*troubled, *(job for job, _ in work.pending)]:
            manifest_of(job).unlink(missing_ok=True)
        write_finished_manifests(work)
        far = [job for job in reversed(work.selected) if work.plan.platforms[job.platform].is_afar]
        drivers = {job.platform: manifest_of(job) for job in far}
        for name, path in drivers.items():
            if tickets_in(RAW, name) or any(job.platform == name for job, _ in work.pending):
                path.unlink(missing_ok=True)
        sites = {site_manifest(RESULTS, name): name for name in with_telemetry(work.plan, work.selected)}
        for path, name in sites.items():
            if not is_settled(path, work.plan, name, work.ledger, request.pull_again):
                path.unlink(missing_ok=True)
        supplied = [job.platform for job in work.selected if job.platform in work.plan.supplies]
        supplies = {supply_manifest(work.plan, name): name for name in supplied}
        for path, name in supplies.items():
            if wanted_files(work.plan, name, work.selected, work.ledger):
                path.unlink(missing_ok=True)
        drop_stale_indexes()
        return cls(
            request=request,
            plan=work.plan,
            manifests=[manifest_of(job).as_posix() for job in work.selected],
            site_manifests={path.as_posix(): name for path, name in sites.items()},
            supply_manifests={path.as_posix(): name for path, name in supplies.items()},
            pending=[run.id for _, runs in work.pending for run in runs],
            attempts={run.id: n for _, runs in work.pending for run in runs if (n := len(work.ledger.ended(run.id)))},
            again=work.again,
            drivers={name: path.as_posix() for name, path in drivers.items()},
            started_ns=time.time_ns(),
            thread_variables={name: os.environ.get(name) for name in THREAD_VARIABLES},
        )

    @classmethod
    def of_job(cls, config: Mapping[str, Any]) -> "Invocation":
        given = config["invocation"]
        return cls._of_text(given) if isinstance(given, str) else cls.model_validate(given)

    @classmethod
    def _of_text(cls, text: str) -> "Invocation":
        read = cls.model_validate(json.loads(text))
        read._text = text
        return read

    def _as_text(self) -> str:
        self._text = self._text or json.dumps(self.for_jobs(), separators=(",", ":"))
        return self._text

    def for_jobs(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)

    def for_scripts(self, is_job: bool) -> dict[str, Any]:
        """Return what to add to Snakemake's `config`. An executor's job stays within what it was allocated."""
        added: dict[str, Any] = {"invocation": self._as_text(), SNAKEMAKE_PID: os.getpid()}
        if self.request.error_file and not is_job:
            added[SERVER] = {"socket": str(socket_in(self.request.error_file.parent)), "prefix": sys.prefix}
        return added

    def lock_folder(self) -> None:
        """For plain `snakemake`, until it exits. `wattathlon run` holds the lock itself."""
        if self.request.error_file is None:
            self._held.enter_context(folder_lock(Path()))

    def ledger(self) -> Ledger:
        """Return what is recorded by now."""
        self._ledger = Ledger(RAW, self._ledger)
        return self._ledger

    def job(self, manifest: str) -> Job:
        return self._jobs[Path(manifest)]

    @cached_property
    def _jobs(self) -> dict[Path, Job]:
        return {manifest_of(job): job for job in self.plan.jobs}

    def runs_fingerprint(self, wildcards: Any, output: Sequence[str]) -> str:
        return "" if output[0] in self.site_manifests else digest([run.id for run in self.job(output[0]).runs])

    def before_benchmark(self, wildcards: Any) -> list[str]:
        driver = self._driver(wildcards)
        return [driver] if driver and Path(driver).stem != wildcards.benchmark else []

    def benchmark_threads(self, wildcards: Any, cores: int) -> int:
        """A local benchmark has the host to itself. Waiting for a far side takes no core, so platforms overlap."""
        return 0 if self._driver(wildcards) and not self.before_benchmark(wildcards) else cores

    def _driver(self, wildcards: Any) -> str | None:
        return next((path for path in self.drivers.values() if Path(path).parent.name == wildcards.platform), None)

    def before_telemetry(self, wildcards: Any) -> list[str]:
        """A platform's files are supplied first, and its site telemetry is pulled after its runs."""
        supplies = [manifest for manifest in self.supply_manifests if Path(manifest).stem == wildcards.platform]
        runs = [manifest for manifest in self.manifests if Path(manifest).parent.name == wildcards.platform]
        return supplies + runs if f"{wildcards.benchmark}.json" == MANIFEST else supplies

    def meters_fingerprint(self) -> str:
        """Change when a trace would: with the meters' settings, or the labels of a log."""
        described = {"meters", "boundary", "telemetry"}
        known = self.plan.known_platforms
        platforms = {name: one.model_dump(include=described, exclude_unset=True) for name, one in known.items()}
        logs = [job.model_dump(exclude={"logs": {"__all__": {"path"}}}) for job in self.plan.jobs if job.logs]
        marked = {name: one.model_dump(include={"phases"}) for name, one in self.plan.study.benchmarks.items()}
        patterns = {name: phases for name, phases in marked.items() if phases["phases"]}
        return digest([platforms, logs, patterns, [trace_attributes(self.plan, name) for name in known]])

    def labels_fingerprint(self) -> str:
        jobs = [(job.platform, job.benchmark, [run.id for run in job.runs]) for job in self.plan.jobs]
        return digest(
            [
                study_attributes(self.plan, [*self.plan.known_platforms, *self.plan.former_credits]),
                jobs,
                [(one.system_nodes, one.accelerator) for one in self.plan.known_platforms.values()],
                self.plan.study.analysis.idle_phase,
            ]
        )

    def wording_fingerprint(self) -> str:
        descriptions = [one.description for one in self.plan.known_platforms.values()]
        return digest([self.plan.study.description, descriptions, [one.model_dump() for one in self.plan.credits()]])

    def finish(self) -> None:
        """Sum up for plain `snakemake`, and exit with 1 if a run failed."""
        if self.request.error_file is None:
            jobs = self.request.select(self.plan)
            status = close(jobs, self.ledger(), RESULTS, SiteStatus.of(self.plan, jobs, RESULTS))
            if status:
                sys.exit(status)
