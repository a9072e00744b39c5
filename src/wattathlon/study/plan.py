"""From a study file to its platforms and their jobs."""

from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from wattathlon.errors import InputError, suggest
from wattathlon.files import digest, slug
from wattathlon.record.origin import run_id as run_id
from wattathlon.simulation.settings import file_names
from wattathlon.study.checksums import Checksums
from wattathlon.study.datasets import Credit, Dataset, find_dataset
from wattathlon.study.document import Document
from wattathlon.study.grid import Grid
from wattathlon.study.jobs import Job as Job
from wattathlon.study.jobs import LogJobs, live_jobs
from wattathlon.study.ledger import Ledger
from wattathlon.study.logs import PlannedLog as PlannedLog
from wattathlon.study.logs import supplied
from wattathlon.study.merged import held_in
from wattathlon.study.plan_checks import check_devices, check_pairing, check_size
from wattathlon.study.platforms import find_platform, load_platform, platform_files
from wattathlon.study.spec import Platform, Study
from wattathlon.study.supply import Supply

SIMULATED = Path("results/simulated")


class Plan(BaseModel):
    path: Path
    study: Study
    platforms: dict[str, Platform]
    platform_paths: dict[str, Path]
    """The files of `known_platforms`."""
    jobs: list[Job]
    former_platforms: dict[str, Platform] = {}
    """Those that have recordings and a file, but are not in this study."""
    supplies: dict[str, Supply] = {}
    """By platform, where a rule writes its logs and telemetry."""
    datasets: dict[str, Dataset] = {}
    """By platform."""
    former_credits: dict[str, list[Credit]] = {}
    """By platform, as stored with the recordings of those that are not in this study, or whose dataset is not here."""
    held: dict[str, str] = {}
    """The platforms that are someone else's and were not asked for, each with its origin.

    Their jobs only label what has been recorded: `select` leaves them out.
    """
    unlisted: list[str] = []
    """Those of `platforms` that a merge added, and that the study file does not list."""

    @property
    def known_platforms(self) -> dict[str, Platform]:
        return self.former_platforms | self.platforms

    def with_absolute_paths(self) -> "Plan":
        """Return the plan for a process with another working folder."""

        def moved(job: Job) -> Job:
            logs = {key: log.model_copy(update={"path": log.path.absolute()}) for key, log in job.logs.items()}
            return job.model_copy(update={"logs": logs}) if logs else job

        paths = {name: path.absolute() for name, path in self.platform_paths.items()}
        jobs = list(map(moved, self.jobs))
        return self.model_copy(update={"path": self.path.absolute(), "platform_paths": paths, "jobs": jobs})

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
        own = [job for job in jobs if job.platform in platforms or job.platform not in self.held]
        if not own and (platforms or benchmarks):
            if jobs:
                cause = f"{jobs[0].platform} came from elsewhere, and runs only when it is named."
                raise InputError(f"{self.path}: --benchmark: {cause} Add: --platform {jobs[0].platform}")
            raise InputError(f"{self.path}: none of these benchmarks runs on these platforms. Select others.")
        return own


def load_plan(
    path: Path, study_folder: Path, ledger: Ledger, named: Collection[str] = (), *, as_recorded: bool = False
) -> Plan:
    """`named` are the platforms that the user has asked for by name.

    `as_recorded` holds every platform, so that no device is probed and no log is looked for.
    """
    document = Document(path)
    study = document.parse(Study)
    grids = {name: Grid(document, name, benchmark) for name, benchmark in study.benchmarks.items()}
    marked, files = held_in(study_folder), _listed(document, study, study_folder)
    recorded = {header["platform"] for header in ledger.headers.values()}
    others = unlisted_platforms(path, study_folder, (recorded | marked.keys()) - files.keys())
    asked = {name for name, one in marked.items() if (one.added and name in recorded) or name in named}
    added = sorted(others.keys() & asked)
    files |= {name: others.pop(name) for name in added}
    held = {name: marked[name].origin for name in files if name in marked and name not in named}
    plan = Plan(
        path=path,
        study=study,
        platforms={name: platform for name, (platform, _) in files.items()},
        platform_paths={name: file.path for name, (_, file) in (files | others).items()},
        jobs=[],
        former_platforms={name: platform for name, (platform, _) in others.items() if name in recorded},
        supplies={},
        datasets={},
        held=(dict.fromkeys(files, "") if as_recorded else {}) | held,
        unlisted=added,
    )
    read_dataset = cache(lambda path: Document(path).parse(Dataset))
    for name, (_, file) in files.items():
        try:
            _add_supply(plan, name, file, study_folder, read_dataset)
        except InputError:
            if name not in plan.held:
                raise
    own = {name: file for name, (_, file) in files.items() if name not in added}
    check_pairing(document, study, plan.platforms, [*own, *named])
    check_size(document, study, plan.platforms, grids)
    check_devices(document, study, plan.platforms, own)
    plan.former_credits = _former_credits(plan, ledger)
    checksums = Checksums(study_folder)
    logs = LogJobs(ledger, checksums)
    for name, (platform, file) in files.items():
        if platform.logs:
            plan.jobs += logs.of(platform, file, plan.supplies.get(name), name in plan.held)
        else:
            plan.jobs += live_jobs(platform, file, study, grids, ledger, name in plan.held)
    checksums.keep()
    return plan


def unlisted_platforms(path: Path, study_folder: Path, names: set[str]) -> dict[str, tuple[Platform, Document]]:
    """Find the files of those `names` that have one where the study file's platforms are looked for."""
    found = {}
    for stem, file in sorted(platform_files(path, study_folder).items()) if names else []:
        try:
            document = Document(file)
            platform = load_platform(document)
        except InputError:
            if stem in names:
                raise
            continue
        if platform.name in names:
            found[str(platform.name)] = (platform, document)
    return found


def _listed(document: Document, study: Study, study_folder: Path) -> dict[str, tuple[Platform, Document]]:
    found = {}
    for index, reference in enumerate(study.platforms):
        file = Document(find_platform(document, index, reference, study_folder))
        platform = load_platform(file)
        name = str(platform.name)
        if name in found:
            raise document.error(["platforms", index], f"a second platform is named {name!r}. Remove or rename it.")
        found[name] = (platform, file)
    return found


def _former_credits(plan: Plan, ledger: Ledger) -> dict[str, list[Credit]]:
    found = {}
    for header in ledger.headers.values():
        name, stated = header["platform"], header.get("platform_file", {})
        own = [Credit(**credit) for credit in header.get("credits", [])] or Credit.stated(name, stated)
        lacks_dataset = name in plan.held and plan.platforms[name].dataset and name not in plan.datasets
        if own and (name not in plan.platforms or lacks_dataset):
            found[name] = own
    return found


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
