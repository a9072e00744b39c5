"""Checking what a study file and its platform files say of each other."""

from collections.abc import Collection, Mapping

from wattathlon.errors import suggest
from wattathlon.projection import checks
from wattathlon.projection.devices import devices_of
from wattathlon.study.document import Document
from wattathlon.study.grid import Grid
from wattathlon.study.spec import Platform, Study

MOST_RUNS = 1_000_000


def check_pairing(document: Document, study: Study, platforms: Mapping[str, Platform], own: Collection[str]) -> None:
    """`own` are the platforms that must have something to do."""
    launched = [name for name, platform in platforms.items() if not platform.logs]
    for name in [name for name in launched if name in own and not study.benchmarks]:
        raise document.error(["benchmarks"], f"there is nothing to run on {name}. Add a benchmark.")
    for name, benchmark in study.benchmarks.items():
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


def check_size(document: Document, study: Study, platforms: Mapping[str, Platform], grids: Mapping[str, Grid]) -> None:
    launched = [name for name, platform in platforms.items() if not platform.logs]
    runs = {
        name: (one.repeats or study.repeats) * sum(map(grids[name].most_points, one.platforms or launched))
        for name, one in study.benchmarks.items()
    }
    if sum(runs.values()) > MOST_RUNS:
        largest = max(runs, key=runs.__getitem__)
        cause = f"the study has {sum(runs.values()):,} runs before `exclude`, over the limit of {MOST_RUNS:,}"
        remedy = "Use fewer values or repeats, or split the study."
        raise document.error(["benchmarks", largest], f"{cause}, and this benchmark has {runs[largest]:,}. {remedy}")


def check_devices(
    document: Document, study: Study, platforms: Mapping[str, Platform], own: Mapping[str, Document]
) -> None:
    """`own` are the files of the platforms whose device this study must know."""
    projection, reference = study.projection, study.analysis.reference_platform
    if problem := projection and checks.problem(projection):
        raise document.error(["projection", *problem[0]], problem[1])
    if reference and reference not in platforms:
        cause = f"the study has no platform named {reference!r}."
        raise document.error(["analysis", "reference_platform"], f"{cause} {suggest(reference, platforms)}")
    for name in [name for name in study.analysis.idle_watts if name not in platforms]:
        cause = f"the study has no platform named {name!r}."
        raise document.error(["analysis", "idle_watts", name], f"{cause} {suggest(name, platforms)}")
    for name, platform in platforms.items():
        if name in own and platform.accelerator and platform.accelerator not in (known := devices_of(projection)):
            remedy = f"{suggest(platform.accelerator, known)} Or describe it under the study's `projection.devices`."
            raise own[name].error(["accelerator"], f"no device is named {platform.accelerator!r}. {remedy}")
