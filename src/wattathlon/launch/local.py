"""Launching a benchmark on this host, in this Python."""

from collections.abc import Callable
from pathlib import Path

from wattathlon.errors import InputError, how_to_add
from wattathlon.files import slug
from wattathlon.host import metering
from wattathlon.host.checking import WindowTooLong, check_meters, check_workload, find_meters
from wattathlon.host.leader import Leader
from wattathlon.host.metering import BY_DEVICE as BY_DEVICE
from wattathlon.launch.models import Models, wanted_by
from wattathlon.launch.orders import order_of
from wattathlon.record.format import Run
from wattathlon.record.meter import Meter
from wattathlon.record.steadiness import Steadiness
from wattathlon.study.document import Document
from wattathlon.study.plan import Job, Plan
from wattathlon.study.spec import Measure

INSTALL = how_to_add("workloads")
Found = dict[tuple[str, str | None], tuple[list[Meter], list[str]]]
"""By platform and device, the meters and the messages about those that cannot be read."""


def check(plan: Plan, job: Job, runs: list[Run], study_folder: Path, found: Found | None = None) -> list[str]:
    """Raise if this host cannot measure these runs. Return what the user should know about its meters.

    `found` keeps the meters for the next call, since a BMC may take seconds to answer.
    """
    order = order_of(plan, job, runs)
    notes = check_workload(order, study_folder, INSTALL)
    try:
        notes += [f"{job.benchmark} on {job.platform}: {n}" for n in Models(plan, study_folder).check(wanted_by(runs))]
    except InputError as error:
        raise InputError(f"{plan.path}: benchmarks.{job.benchmark}: {error}") from None
    found, key = {} if found is None else found, (job.platform, job.device)
    found[key] = found.get(key) or find_meters(order, 0)
    try:
        return notes + check_meters(order, *found[key])
    except WindowTooLong as error:
        raise Document(plan.path).error(["measure", "steady_limit_s"], str(error)) from None


def launch(
    plan: Plan,
    job: Job,
    runs: list[Run],
    raw: Path,
    on_end: Callable[[Run, str, str], None],
    on_start: Callable[[Leader], object] = lambda _: None,
) -> None:
    """Measure `runs` into a new recording, or several if their devices differ. The caller holds the host's lock."""
    models, found = Models(plan, raw.absolute().parent.parent), {}
    for one in wanted_by(runs):
        located = models.fetch(one)
        found[one.key] = {"folder": str(located.folder), "commit": located.commit}
    kept = raw.absolute().parent / "cache" / "compiled" / slug(job.platform)
    on_start(leader := Leader(order_of(plan, job, runs)))
    leader.measure(raw, on_end, found, kept)


def phase_length_s(measure: Measure, meters: list[Meter]) -> float:
    return metering.phase_length_s(measure.model_dump(), meters)


def steadiness_of(measure: Measure, meters: list[Meter]) -> Steadiness:
    return metering.steadiness_of(measure.model_dump(), meters)
