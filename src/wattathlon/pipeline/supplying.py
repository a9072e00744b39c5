"""The jobs that write a platform's files before they are imported, and which of those files are still wanted."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from wattathlon.files import expanded, slug, write_json
from wattathlon.pipeline.request import RAW, RESULTS, Request
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import Job, Plan
from wattathlon.study.progress import pending_runs

AT_ONCE = 4


def supply_manifest(plan: Plan, platform: str) -> Path:
    return RESULTS / "manifests" / plan.supplies[platform].rule / f"{slug(platform)}.json"


def wanted_files(plan: Plan, platform: str, jobs: list[Job], ledger: Ledger) -> list[str]:
    """Return the files of the platform's supply that these jobs need and `results/raw` does not hold yet."""
    supply = plan.supplies[platform]
    sources = [job.logs[run.id].source for job in jobs if job.platform == platform for run in pending_runs(job, ledger)]
    sources += [
        source
        for entry in plan.platforms[platform].telemetry.values()
        for source in supply.matching(entry.path or "")
        if ledger.version_of(platform, source) != supply.version_of(source)
    ]
    return sorted({name for source in sources for name in supply.files_of(source)})


def fetch(plan: Plan, request: Request, platform: str, manifest: str) -> None:
    from wattathlon.launch import download

    folder, pins = plan.supplies[platform].folder, plan.datasets[platform].pins()
    wanted = wanted_files(plan, platform, plan.select(request.platforms, request.benchmarks), Ledger(RAW))
    local = local_copy(plan, request, platform)
    if wanted:
        print(f"Getting {len(wanted)} file(s) for {platform}" + (f" from {local}" if local else ""), flush=True)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        # After a failure, `map` cancels what has not begun.
        list(pool.map(lambda name: download.fetch(pins[name], folder / name, local and _copy_of(name, local)), wanted))
    write_json(Path(manifest), {"platform": platform, "files": wanted})


def _copy_of(name: str, local: Path) -> Path:
    """Files that were fetched by hand often lie side by side. The checksum tells whether it is the right one."""
    flat = local / Path(name).name
    return flat if flat.is_file() and not (local / name).exists() else local / name


def simulate(plan: Plan, request: Request, platform: str, manifest: str) -> None:
    from wattathlon.simulation.system import write_system

    settings, folder = plan.platforms[platform].simulation, plan.supplies[platform].folder
    wanted = wanted_files(plan, platform, plan.select(request.platforms, request.benchmarks), Ledger(RAW))
    if settings and wanted:
        folder.mkdir(parents=True, exist_ok=True)
        write_system(settings, folder)
    write_json(Path(manifest), {"platform": platform, "files": wanted})


def local_copy(plan: Plan, request: Request, platform: str) -> Path | None:
    name, own = plan.supplies[platform].folder.name, os.environ.get(plan.datasets[platform].variable or "")
    if own:
        return plan.platform_paths[platform].parent / os.path.expanduser(own)
    if request.data:
        return request.data / name
    stated = plan.study.data_folder
    return plan.path.parent / expanded(stated) / name if stated else None
