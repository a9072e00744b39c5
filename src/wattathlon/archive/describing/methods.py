"""A study's methods as plain paragraphs, from its recordings and its dataset and never from its settings."""

from collections.abc import Iterator

import wattathlon
from wattathlon.archive.describing import meters, platforms
from wattathlon.archive.describing.contents import Contents, bases_of
from wattathlon.archive.describing.wording import counted, listed
from wattathlon.attribution.tree import COVERAGE_SLACK, MISSING
from wattathlon.record.format import COMPLETE

INTEGRATION = {
    meters.GAUGE: "A gauge's power was integrated by the trapezoid rule, interpolated at the phase edges.",
    meters.COUNTER: "A counter's energy is its rise, with wraps undone, spread evenly between reads that differ.",
    meters.WINDOWS: "A reading over a window was spread evenly across it.",
    meters.MODEL: "The model of CPU time is linear in the host's busy time. It is no measurement.",
    meters.STATED: "A constant is a declared power times the time. It is no measurement.",
    meters.TABLED: "A tabulated figure was taken as its table gives it: it has no samples, and its interval is the "
    "meter's accuracy alone.",
}
ATTRIBUTION = (
    "Each joule was given to the innermost phase and the innermost meter, and a total is the sum of the outermost "
    "meters, idle power included. A gap too long to bridge is missing, never zero. Intervals are at 95%, "
    "and combine each meter's gain error with the errors from its resolution, sampling, gaps and clock."
)


def summary(contents: Contents) -> str:
    """Say in a few sentences what the data is, and what kind of numbers it holds."""
    runs = contents.counted
    names = sorted(set(runs.platform.values.tolist()))
    complete = int((runs.status.values == COMPLETE).sum())
    said = f"Time and energy of {counted(runs.sizes['run'], 'run')} ({complete:,} complete) of "
    said += f"{counted(len(set(runs.benchmark.values.tolist())), 'benchmark')} on {counted(len(names), 'platform')}."
    if unsound := contents.grades.unsound(runs.run.values.tolist()):
        said += f" Of the complete runs, {len(unsound):,} did not pass Wattathlon's checks: "
        said += f"{contents.grades.told(unsound)}."
    by_basis: dict[str, list[str]] = {}
    for name in names:
        by_basis.setdefault(listed(bases_of(platforms.runs_of(contents, name))) or MISSING, []).append(name)
    parts = "; ".join(f"{basis} on {listed(own)}" for basis, own in by_basis.items())
    return said + f" Energy is {parts}." * bool(parts)


def paragraphs(contents: Contents) -> list[str]:
    names = sorted(set(contents.counted.platform.values.tolist()))
    found = {name: meters.meters_of(contents, platforms.runs_of(contents, name)) for name in names}
    nouns = {kind.noun for own in found.values() for kind in own if not kind.is_check and kind.basis != MISSING}
    texts = [
        " ".join([summary(contents), *_origins(contents), *_never_attempted(contents)]),
        *(platforms.paragraph(contents, name, found[name]) for name in names),
        " ".join(_analysis(contents, nouns)),
    ]
    return list(filter(None, texts))


def _origins(contents: Contents) -> Iterator[str]:
    if contents.days:
        first, last = contents.days
        real = " that were not simulated" * ("simulated" in bases_of(contents.counted))
        yield f"The runs{real} are from {first if first == last else f'{first} to {last}'} (UTC)."
    releases = sorted({str(header["wattathlon"]) for header in contents.headers.values()})
    if releases:
        yield f"Wattathlon {listed(releases)} stored the recordings, and {wattathlon.__version__} analysed them."
    for credit in contents.credits:
        owed = f" is owed to {credit.credit.rstrip('.')}" if credit.credit else " has no stated credit"
        yield f"The data of {listed(credit.platforms)}{owed}{f' ({credit.licence})' * bool(credit.licence)}."


def _never_attempted(contents: Contents) -> Iterator[str]:
    attempted = set(contents.attempts.run_id.values.tolist())
    for name in [name for name in contents.plan.platforms if name not in contents.plan.unlisted]:
        planned = {run.id for job in contents.plan.jobs if job.platform == name and not job.logs for run in job.runs}
        if left := len(planned - attempted):
            yield f"The study file also plans {counted(left, 'run')} on {name} with no recording."


def _analysis(contents: Contents, nouns: set[str]) -> Iterator[str]:
    yield from (text for noun, text in INTEGRATION.items() if noun in nouns)
    if nouns - {meters.TABLED}:
        yield ATTRIBUTION
    coverage, least = contents.counted.coverage.values, contents.plan.study.analysis.min_coverage
    if ((coverage > 0) & (coverage < 1 - COVERAGE_SLACK)).any():
        yield f"Where readings cover at least {least:.0%} of a phase, analyses scale its joules up to all of it."
    if any("hold_ends_s" in text for one in contents.recordings.values() for text in one.warnings):
        yield "Some logs end just inside their runs, and their outermost readings were held for the rest of the time."
    if (contents.counted.repeat.values[contents.counted.status.values == COMPLETE] > 0).any():
        yield "Where a point was repeated, the interval of its mean also holds the spread over repeats, by Student's t."
    if contents.grades.unsound(contents.counted.run.values.tolist()):
        yield "Doubtful runs count in the means like any other. The table findings has what each check found."
    if contents.has_table("energy_to_train"):
        yield "The tables energy_to_train follow MLPerf Training's own rule instead, which has no interval."
    if contents.has_table("projected_points"):
        fitted = ", fitted to runs where a row says so" * contents.has_table("calibration")
        yield f"Rows with the basis projected come from datasheets and an analytic model{fitted}, and no meter."
