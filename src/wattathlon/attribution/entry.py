"""One row's energies with their intervals and findings, from what each meter read in each cell of a sheet."""

from collections.abc import Mapping
from dataclasses import dataclass

from wattathlon.attribution.account import Account, settle
from wattathlon.attribution.checks import Finding, check_account
from wattathlon.attribution.conditions import check_conditions
from wattathlon.attribution.integral import Integral, Integrator
from wattathlon.attribution.intervals import Estimates, estimates_of
from wattathlon.attribution.kernel import Kernel, curve_of, trapezoid
from wattathlon.attribution.level import Site, level_of
from wattathlon.attribution.sheet import Row, Sheet
from wattathlon.attribution.tree import MEASURED
from wattathlon.attribution.verdict import CLOCKS, Verdict, verdict_of
from wattathlon.dataset.series import Series
from wattathlon.readers.recording import UNCHECKED_CLOCKS, Floats, Recording
from wattathlon.record.format import COMPLETE, Attempt
from wattathlon.record.meter import Meter
from wattathlon.workloads.endpoint.parameters import SERVICE, location_of

ALONE_COMPILED_FROM = 2**21
"""For fewer samples of one meter, loading the compiled kernel takes longer than it saves."""


@dataclass(frozen=True)
class Entry:
    """One row of the study."""

    label: str
    recording: Recording
    row: Row
    account: Account
    overlays: Account
    findings: list[Finding]
    estimates: Estimates
    overlay_estimates: Estimates

    @property
    def warnings(self) -> list[str]:
        return [*self.recording.warnings, *map(str, self.findings)]

    def measures_idle(self, phase: str = "idle") -> bool:
        cells = zip(self.account.cells, self.account.total.basis, strict=True)
        return any(cell.name == phase and basis in (MEASURED, "declared") for cell, basis in cells)

    def verdict(self, site: Site) -> Verdict:
        findings = [*self.findings, *_unfinished(self.row.attempt), *_unchecked_clocks(self.recording)]
        coverage = 1.0 if _is_hosted(self.recording, self.row) else self.account.overall(self.account.total)[1]
        return verdict_of(findings, coverage, level_of(self.account, site))


def integrate(meter: Meter, series: Series, recording: Recording, sheet: Sheet, kernel: Kernel = trapezoid) -> Integral:
    windows = sheet.windows()
    integral = Integrator.of(meter, recording, windows).whole(
        series, compiled=series.time_ns.size >= ALONE_COMPILED_FROM
    )
    if kernel is trapezoid:
        return integral
    return Integral(*windows.integrate(curve_of(meter, series), kernel), integral.errors)


def throttling_of(recording: Recording) -> list[Meter]:
    counted = {meter.group for meter in recording.meters if meter.counted}
    return [one for one in recording.conditions if one.quantity == "throttling" and one.group in counted]


def enter(
    label: str, recording: Recording, row: Row, integrals: Mapping[str, Integral], throttled: Mapping[str, Floats]
) -> Entry:
    meters = recording.meters
    sums = {name: (integral.joules, integral.covered_ns) for name, integral in integrals.items()}
    errors = {name: integral.errors for name, integral in integrals.items()}
    account, overlays = settle(row.cells, meters, sums), settle(row.overlays, meters, sums)
    estimates, overlay_estimates = (estimates_of(one, row.whole, recording, errors) for one in (account, overlays))
    findings = [
        *check_account(account, overlays, meters, estimates),
        *check_conditions(account, row.attempt, throttled),
    ]
    if _is_hosted(recording, row):
        findings = [one for one in findings if one.check != "coverage"]
    return Entry(label, recording, row, account, overlays, findings, estimates, overlay_estimates)


def _is_hosted(recording: Recording, row: Row) -> bool:
    """A hosted service is judged on its latency alone."""
    runs = [attempt.run for attempt in ([row.attempt] if row.attempt else recording.attempts)]
    return any(run.workload == "endpoint" and location_of(run.parameters) == SERVICE for run in runs)


def _unfinished(attempt: Attempt | None) -> list[Finding]:
    if attempt is None or attempt.status == COMPLETE:
        return []
    text = f"its status is {attempt.status.replace('_', ' ')}: {attempt.reason}"
    return [Finding("unfinished", text, "Do not quote its total as that of a whole run")]


def _unchecked_clocks(recording: Recording) -> list[Finding]:
    if not any(UNCHECKED_CLOCKS in text for text in recording.warnings):
        return []
    text = f"{UNCHECKED_CLOCKS}, so joules may lie in the wrong phase"
    return [Finding(CLOCKS, text, "See that power steps where phases do, and give `clock_offset_s`", serious=False)]
