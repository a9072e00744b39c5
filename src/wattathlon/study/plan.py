"""From a study file to its runs, grouped into one job for each platform and benchmark."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from wattathlon.errors import InputError, suggest
from wattathlon.files import digest, slug
from wattathlon.projection import checks
from wattathlon.projection.devices import devices_of
from wattathlon.record.format import Run
from wattathlon.simulation.settings import file_names
from wattathlon.study.datasets import Credit, Dataset, find_dataset
from wattathlon.study.devices import probe
from wattathlon.study.document import Document
from wattathlon.study.grid import Grid
from wattathlon.study.ledger import Ledger
from wattathlon.study.logs import PlannedLog as PlannedLog
from wattathlon.study.logs import planned_logs, supplied
from wattathlon.study.platforms import find_platform, load_platform, platform_files
from wattathlon.study.spec import Benchmark, Platform, Study
from wattathlon.study.supply import Supply
from wattathlon.workloads import WORKLOADS

SIMULATED = Path("results/simulated")


class Job(BaseModel):
    platform: str
    benchmark: str
    runs: list[Run]
    """In the order to measure them."""
    device: str | None = None
    logs: dict[str, PlannedLog] = {}
    """By run id, where the platform has logs."""


class Plan(BaseModel):
    path: Path
    study: Study
    platforms: dict[str, Platform]
    platform_paths: dict[str, Path]
    jobs: list[Job]
    former_platforms: dict[str, Platform] = {}
    """Those that have recordings and a file, but are not in this study."""
    supplies: dict[str, Supply] = {}
    """By platform, where a rule writes its logs and telemetry."""
    datasets: dict[str, Dataset] = {}
    """By platform."""
    former_credits: dict[str, list[Credit]] = {}
    """By platform, as stored with the recordings of those that are not in this study."""

    @property
    def known_platforms(self) -> dict[str, Platform]:
        return self.former_platforms | self.platforms

    def credits_of(self, name: str) -> list[Credit]:
        """Return the credit of a platform's dataset, and the one that the platform states itself."""
        platform, dataset = self.platforms[name], self.datasets.get(name)
        found = [Credit(**dataset.model_dump(include=set(Credit.model_fields), exclude_none=True))] if dataset else []
        return found + Credit.stated(name, platform.model_dump(include={"credit", "licence"}))

    def credits(self) -> list[Credit]:
        """Return each credit that the results owe once, with its platforms."""
        found: dict[str, Credit] = {}
        for name, own in ({name: self.credits_of(name) for name in self.platforms} | self.former_credits).items():
            for credit in own:
                found.setdefault(credit.model_dump_json(), credit.model_copy(deep=True)).platforms.append(name)
        return list(found.values())

    def select(self, platforms: list[str], benchmarks: list[str]) -> list[Job]:
        for kind, names in (("platform", platforms), ("benchmark", benchmarks)):
            known = {getattr(job, kind) for job in self.jobs}
            for name in names:
                if name not in known:
                    raise InputError(f"{self.path}: --{kind}: it has no {kind} named {name!r}. {suggest(name, known)}")
        jobs = [job for job in self.jobs if job.platform in (platforms or [job.platform])]
        jobs = [job for job in jobs if job.benchmark in (benchmarks or [job.benchmark])]
        if not jobs:
            raise InputError(f"{self.path}: none of these benchmarks runs on these platforms. Select others.")
        return jobs


def run_id(platform: str, workload: str, parameters: dict[str, Any], seed: int, repeat: int) -> str:
    """Recordings are found by this hash, so a change to it would measure every study again."""
    return digest([platform, workload, parameters, seed, repeat])


def load_plan(path: Path, study_folder: Path, ledger: Ledger, named: Collection[str] = ()) -> Plan:
    """`named` are the platforms that the user has asked for by name."""
    document = Document(path)
    study = document.parse(Study)
    grids = {name: Grid(document, name, benchmark) for name, benchmark in study.benchmarks.items()}
    plan = Plan(path=path, study=study, platforms={}, platform_paths={}, jobs=[], supplies={}, datasets={})
    documents, read_dataset = {}, cache(lambda path: Document(path).parse(Dataset))
    for index, reference in enumerate(study.platforms):
        platform_document = Document(find_platform(document, index, reference, study_folder))
        platform = load_platform(platform_document)
        name = str(platform.name)
        if name in plan.platforms:
            raise document.error(["platforms", index], f"a second platform is named {name!r}. Remove or rename it.")
        plan.platforms[name], plan.platform_paths[name] = platform, platform_document.path
        documents[name] = platform_document
        _add_supply(plan, name, platform_document, study_folder, read_dataset)
    _check_pairing(document, plan)
    _check_devices(document, plan, documents)
    plan.former_platforms = _former_platforms(plan, study_folder, ledger)
    plan.former_credits = _former_credits(plan, ledger)
    listed: dict[str, str] = {}
    for name, platform in plan.platforms.items():
        if platform.logs:
            plan.jobs += _log_jobs(plan, name, documents[name], ledger, listed)
        else:
            plan.jobs += _live_jobs(name, platform, documents[name], study, grids, ledger)
    return plan


def _former_platforms(plan: Plan, study_folder: Path, ledger: Ledger) -> dict[str, Platform]:
    former = {header["platform"] for header in ledger.headers.values()} - plan.platforms.keys()
    found = {}
    for stem, path in platform_files(plan.path, study_folder).items() if former else []:
        try:
            platform = load_platform(Document(path))
        except InputError:
            if stem in former:
                raise
            continue
        if platform.name in former:
            found[str(platform.name)] = platform
    return found


def _former_credits(plan: Plan, ledger: Ledger) -> dict[str, list[Credit]]:
    found = {}
    for header in ledger.headers.values():
        name, stated = header["platform"], header.get("platform_file", {})
        own = [Credit(**credit) for credit in header.get("credits", [])] or Credit.stated(name, stated)
        if own and name not in plan.platforms:
            found[name] = own
    return found


def _check_pairing(document: Document, plan: Plan) -> None:
    launched = [name for name, platform in plan.platforms.items() if not platform.logs]
    if launched and not plan.study.benchmarks:
        raise document.error(["benchmarks"], f"there is nothing to run on {launched[0]}. Add a benchmark.")
    for name, benchmark in plan.study.benchmarks.items():
        if not launched:
            raise document.error(["benchmarks", name], "every platform has logs, so it cannot run. Remove it.")
        for index, platform in enumerate(benchmark.platforms or []):
            if platform not in launched:
                cause = f"the study launches on no platform named {platform!r}."
                raise document.error(["benchmarks", name, "platforms", index], f"{cause} {suggest(platform, launched)}")
        for platform in benchmark.on_platform:
            if platform not in (own := benchmark.platforms or launched):
                cause = f"the benchmark runs on no platform named {platform!r}."
                raise document.error(["benchmarks", name, "on_platform", platform], f"{cause} {suggest(platform, own)}")


def _check_devices(document: Document, plan: Plan, documents: dict[str, Document]) -> None:
    projection, reference = plan.study.projection, plan.study.analysis.reference_platform
    if problem := projection and checks.problem(projection):
        raise document.error(["projection", *problem[0]], problem[1])
    if reference and reference not in plan.platforms:
        cause = f"the study has no platform named {reference!r}."
        raise document.error(["analysis", "reference_platform"], f"{cause} {suggest(reference, plan.platforms)}")
    for name in [name for name in plan.study.analysis.idle_watts if name not in plan.platforms]:
        cause = f"the study has no platform named {name!r}."
        raise document.error(["analysis", "idle_watts", name], f"{cause} {suggest(name, plan.platforms)}")
    for name, platform in plan.platforms.items():
        if platform.accelerator and platform.accelerator not in (known := devices_of(projection)):
            remedy = f"{suggest(platform.accelerator, known)} Or describe it under the study's `projection.devices`."
            raise documents[name].error(["accelerator"], f"no device is named {platform.accelerator!r}. {remedy}")


def _uses_torch(benchmark: Benchmark) -> bool:
    return "torch" in WORKLOADS[benchmark.workload].packages


def _live_jobs(
    name: str,
    platform: Platform,
    document: Document,
    study: Study,
    grids: dict[str, Grid],
    ledger: Ledger,
) -> Iterator[Job]:
    benchmarks = {key: value for key, value in study.benchmarks.items() if name in (value.platforms or [name])}
    # Both kinds are checked, so that a mistake shows on a host that has no accelerator.
    points = {key: {on: grids[key].points(on, name) for on in (False, True)} for key in benchmarks}
    device: str | None = platform.device
    if device == "auto":
        matters = any(_uses_torch(benchmark) or benchmark.on_accelerator for benchmark in benchmarks.values())
        if matters and platform.is_afar:
            cause = "runs are planned without asking the far side, so `auto` cannot tell its device."
            raise document.error(["device"], f"{cause} Name it, as in `device: cuda`. `wattathlon doctor` finds it.")
        # A study begun on a GPU must not turn into a CPU study on the login node.
        device = (ledger.accelerator_of(name) or probe(device)[0]) if matters else None
    kind = (device or "cpu").partition(":")[0]
    for benchmark_name, benchmark in benchmarks.items():
        runs = []
        for point in points[benchmark_name][kind != "cpu"]:
            parameters = {**point, "device": kind} if _uses_torch(benchmark) else point
            for repeat in range(benchmark.repeats or study.repeats):
                identity = (benchmark.workload, parameters, study.seed, repeat)
                runs.append(Run(run_id(name, *identity), benchmark_name, *identity))
        # The id hashes the seed, so this is a seeded shuffle within each repeat.
        runs.sort(key=lambda run: (run.repeat, run.id))
        # A user's command or server may use any device that it sees.
        known = platform.device == "cpu" or benchmark.workload not in ("command", "endpoint")
        yield Job(platform=name, benchmark=benchmark_name, runs=runs, device=device if known else None)


def _add_supply(plan: Plan, name: str, document: Document, study_folder: Path, read: Callable[[Path], Dataset]) -> None:
    platform = plan.platforms[name]
    if platform.dataset:
        path = find_dataset(document, platform.dataset)
        plan.datasets[name] = read(path)
        plan.supplies[name] = plan.datasets[name].supply(path.stem, study_folder)
    if platform.simulation:
        settings = platform.simulation.model_dump(mode="json")
        versions = {file: digest([file, settings]) for file in file_names(platform.simulation)}
        plan.supplies[name] = Supply(
            rule="simulate", folder=(study_folder / SIMULATED / slug(name)).absolute(), versions=versions
        )
    for key, entry in platform.telemetry.items() if name in plan.supplies else []:
        if entry.path:
            supplied(plan.supplies[name], entry.path, document, ("telemetry", key, "path"))


def _log_jobs(plan: Plan, name: str, document: Document, ledger: Ledger, listed: dict[str, str]) -> Iterator[Job]:
    jobs: dict[str, Job] = {}
    for index, entry in enumerate(plan.platforms[name].logs or []):
        key = ("logs", index, "path")
        for log in planned_logs(name, entry, document, key, ledger, plan.supplies.get(name)):
            if log.run_id in listed:
                raise document.error(key, f"the same log is listed at {listed[log.run_id]}. Remove one of them.")
            listed[log.run_id] = document.place(key)
            job = jobs.setdefault(entry.benchmark, Job(platform=name, benchmark=entry.benchmark, runs=[], logs={}))
            run = Run(log.run_id, entry.benchmark, "imported", entry.parameters)
            job.runs.append(replace(run, repeat=sum(other.parameters == run.parameters for other in job.runs)))
            job.logs[run.id] = log
    yield from jobs.values()
