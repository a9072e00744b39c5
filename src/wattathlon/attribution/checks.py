"""Reasons to doubt an account's joules, each with its remedy."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wattathlon.attribution.account import Account
from wattathlon.attribution.intervals import Estimates
from wattathlon.attribution.track import OTHER
from wattathlon.attribution.tree import rank_in_group
from wattathlon.errors import about
from wattathlon.record.meter import Meter

FULL_COVERAGE = 0.999
LEAST_REFRESHES = 10
DISAGREEMENT = 0.1
SMALL_SHARE = 0.01
MINOR_PHASE = 0.05
MOST_NAMED = 3
# Nobody quotes these, so their being short is no news.
UNQUOTED = (OTHER, "load", "warmup", "settle", "high", "low")


@dataclass(frozen=True)
class Finding:
    check: str
    text: str
    remedy: str = ""
    serious: bool = True
    """False for what is worth knowing, and casts no doubt on the run."""

    def __str__(self) -> str:
        return ". ".join(filter(None, [self.text, self.remedy]))


def check_account(account: Account, overlays: Account, meters: list[Meter], estimates: Estimates) -> list[Finding]:
    return [
        *_overlays(overlays),
        *_choice(account, meters),
        *_coverage(account),
        *_phases(account),
        *(blurred := [*_short_phases(account), *_averaging(account)]),
        *_guessed(account, estimates, blurred),
        *_groups(account, meters, estimates),
        *_remainders(account, estimates),
    ]


def listed(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED + 1} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[: MOST_NAMED - 1] if more else names) + more


def _matters(account: Account, index: int) -> bool:
    return bool(account.cells[index].work or account.own_s[index] > MINOR_PHASE * account.own_s.sum())


def _overlays(overlays: Account) -> Iterator[Finding]:
    for name in dict.fromkeys(cell.name for cell in overlays.cells if cell.work):
        text = f"joules per unit leave out the work of the overlay {name}, but not its energy"
        yield Finding("work", text, "Count all ranks' work in the first rank's phases")


def _choice(account: Account, meters: list[Meter]) -> Iterator[Finding]:
    if meters and not account.tree.meters:
        yield Finding("coverage", "every meter has `counted: false`, so there is no total", "Count one")
    for meter in account.tree.meters:
        first = min((other for other in meters if other.group == meter.group and other.counted), key=rank_in_group)
        if first is not meter:
            text = f"{meter.name} is counted in place of {first.name}, which covers less of the time"
            yield Finding("coverage", text, serious=False)


def _coverage(account: Account) -> Iterator[Finding]:
    remedy = "Get readings for all of the run, raise the meter's `max_gap_s` if its load was steady, or measure again"
    for meter in account.tree.meters:
        for index, (cell, share) in enumerate(zip(account.cells, account.meters[meter.name].coverage, strict=True)):
            if share == 0:
                text = f"{meter.name} has no reading in {cell.name}, so that energy is missing"
            elif share < FULL_COVERAGE:
                text = f"{meter.name} covers {share:.1%} of {cell.name}, and its joules are those of that part"
            else:
                continue
            serious = bool(_matters(account, index) and share < 1 - SMALL_SHARE)
            yield Finding("coverage", text, remedy if serious else "", serious)


def _phases(account: Account) -> Iterator[Finding]:
    for cell in account.cells:
        if cell.waiting and account.tree.meters:
            text = f"what was drawn during {cell.name} may be someone else's, and is in no total: see the overlays"
            yield Finding("queue", text, serious=False)
        if not cell.complete:
            yield Finding(
                "unfinished",
                f"{cell.name} did not finish",
                "See why in the run's output. If a log was cut short, use all of it",
            )
        elif cell.partly_counted:
            text = f"only some instances of {cell.name} count their work, but all add to its joules per unit"
            yield Finding("work", text, "Give each its count")
        if cell.work and cell.duration_ns < cell.spanned_ns / 2:
            text = f"{cell.name} is mostly spent in nested phases, which its joules per unit of work leave out"
            yield Finding("work", text, "Count the work in the innermost phase")


def _short_phases(account: Account) -> Iterator[Finding]:
    slowest = max(account.tree.meters, key=lambda meter: meter.refresh_s or 0, default=None)
    for index, cell in enumerate(account.cells if slowest else []):
        each_s = cell.spanned_ns / max(cell.instances, 1) / 1e9
        if (
            slowest
            and cell.name not in UNQUOTED
            and not cell.waiting
            and each_s < LEAST_REFRESHES * (slowest.refresh_s or 0)
        ):
            text = (
                f"{cell.name} lasts under {LEAST_REFRESHES} of {slowest.name}'s {slowest.refresh_s:g} s refreshes, "
                "so its energy blurs with its neighbours'"
            )
            remedy = "Mark a longer phase, such as a loop of these, or use a faster meter"
            yield Finding("short_phase", text, remedy, _matters(account, index))


def _averaging(account: Account) -> Iterator[Finding]:
    """A trailing mean lags by half its window, which moves energy across each edge where the power changes."""
    leaking: dict[tuple[int, float], list[str]] = {}
    for meter in account.tree.meters:
        energy = account.meters[meter.name]
        known_w = energy.mean_w[np.isfinite(energy.mean_w)]
        if meter.quantity != "power" or not meter.window_s or known_w.size < 2:
            continue
        moved_j = np.ptp(known_w) * meter.window_s / 2
        for index, (cell, joules) in enumerate(zip(account.cells, energy.joules, strict=True)):
            if cell.name not in UNQUOTED and not cell.waiting and moved_j * cell.instances > SMALL_SHARE * joules:
                leaking.setdefault((index, meter.window_s), []).append(meter.name)
    for (index, window_s), names in leaking.items():
        phase = account.cells[index].name
        text = f"{listed(names)} may be a mean over {window_s:g} s, so energy of {phase} leaks into the next phase"
        remedy = "Record a counter or an instant reading, or mark longer phases"
        yield Finding("short_phase", text, remedy, _matters(account, index))


def _guessed(account: Account, estimates: Estimates, blurred: list[Finding]) -> Iterator[Finding]:
    """Readings can cover all of a phase and still say little about it, as a counter's do across a gap."""
    budget, total = estimates.total.budget(), account.total
    for index, cell in enumerate(account.cells):
        vague = {name for name in ("gaps", "sampling") if budget[name][index] > DISAGREEMENT * total.joules[index]}
        if not _matters(account, index) or total.coverage[index] < FULL_COVERAGE or cell.name in UNQUOTED:
            continue
        if "gaps" in vague:
            text = f"much of {cell.name} lies in a gap between readings, so its energy is partly a guess"
            yield Finding("coverage", text, "Get the readings of that time, or measure again")
        elif vague and not any(finding.serious for finding in blurred):
            text = f"the readings are too few or too coarse to give the energy of {cell.name} to {DISAGREEMENT:.0%}"
            yield Finding("short_phase", text, "Read the meter more often, or mark a longer phase")


def _groups(account: Account, meters: list[Meter], estimates: Estimates) -> Iterator[Finding]:
    for counted in account.tree.meters:
        if account.duration_s.sum() < LEAST_REFRESHES * (counted.refresh_s or 0):
            continue
        for other in meters:
            if other.group != counted.group or other is counted:
                continue
            own, checking = (estimates.meters[meter.name][-1] for meter in (counted, other))
            covered = min(account.overall(account.meters[meter.name])[1] for meter in (counted, other))
            if covered < FULL_COVERAGE or checking.value <= 0:
                continue
            difference = own.value / checking.value - 1
            if abs(difference) > DISAGREEMENT or not own.ties_with(checking):
                text = (
                    f"{counted.name} ({about(own.value, 4)} J, counted) is {abs(difference):.0%} "
                    f"{'above' if difference > 0 else 'below'} {other.name} "
                    f"({about(checking.value, 4)} J) on the same load"
                )
                remedy = "Find the better one with `wattathlon check-meters`, and give each its true `accuracy`"
                yield Finding("meters_disagree", text, remedy)


def _remainders(account: Account, estimates: Estimates) -> Iterator[Finding]:
    for subsystem, remainder in estimates.subsystems.items():
        rows = zip(account.cells, remainder.value, remainder.uncertainty, account.total.joules, strict=False)
        for cell, joules, uncertainty_j, total_j in rows:
            beyond = bool(joules < -uncertainty_j)
            if (beyond or joules < -SMALL_SHARE * total_j) and cell.duration_ns > 1e9:
                text = (
                    f"{subsystem} is {about(joules, 4)} J in {cell.name}: the meters inside it read more than it does"
                )
                remedy = "Check each meter's `parent`, unit and clock" if beyond else "That is within their errors"
                yield Finding("children_above_parent", text, remedy, beyond)
