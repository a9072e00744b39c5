"""The level of the EE HPC WG's power measurement method that a total could claim: the lowest of any aspect."""

from dataclasses import dataclass
from math import sqrt

from wattathlon.attribution.account import Account
from wattathlon.attribution.checks import FULL_COVERAGE, listed
from wattathlon.attribution.track import OTHER
from wattathlon.attribution.tree import MEASURED
from wattathlon.errors import about
from wattathlon.record.meter import Meter

BEST = 3
ACCURACY = {3: 0.01, 2: 0.02, 1: 0.05}
POOLED_ACCURACY = 0.03
SLOWEST_S = 1.05
LEAST_CORE_S = 60
QUOTED_WORK = {"samples", "tokens", "flops", "bytes"}
CONVERSION = "conversion"

Aspect = tuple[int, str]
"""The level that it allows, and what keeps it from the next."""


@dataclass(frozen=True)
class Site:
    """What a level depends on beyond one run's readings."""

    boundary: str | None = None
    idle_measured: bool = False
    system_nodes: int | None = None


@dataclass(frozen=True)
class Level:
    number: int
    """0 for none."""
    held_back_by: list[str]


def level_of(account: Account, site: Site) -> Level:
    roots = account.tree.roots
    # A part that is only estimated is judged among the subsystems.
    read = [root for root in roots if root.basis == MEASURED]
    unmeasured = sorted({root.basis for root in roots} - {MEASURED, "declared"})
    if unmeasured or not read:
        return Level(0, [f"its joules are {' or '.join(unmeasured) or 'not read from a meter'}, and must be measured"])
    aspects = [
        _accuracy(read),
        _sampling(read),
        _span(account, site),
        _share(account, site),
        _subsystems(account, site),
        _conversion(roots, read),
    ]
    lowest = min(number for number, _ in aspects)
    return Level(lowest, [reason for number, reason in aspects if number == lowest < BEST])


def _accuracy(meters: list[Meter]) -> Aspect:
    unstated = [meter.name for meter in meters if meter.accuracy is None]
    if unstated:
        return 0, f"no `accuracy` is stated for {listed(unstated)}"
    worst = max(meter.accuracy or 0 for meter in meters)
    pooled = worst / sqrt(len(meters)) if worst <= POOLED_ACCURACY else worst
    number = next((number for number, limit in ACCURACY.items() if pooled <= limit), 0)
    return number, f"a meter's accuracy is {100 * worst:g}%, and must be {ACCURACY.get(number + 1, 0):.0%}"


def _sampling(meters: list[Meter]) -> Aspect:
    gauges = {m.name: max(m.period_s or 0, m.refresh_s or 0) for m in meters if not m.quantity.endswith("energy")}
    slow = [name for name, step_s in gauges.items() if step_s > SLOWEST_S]
    if slow:
        return 0, f"{listed(slow)} gave a reading every {about(max(gauges.values()), 2)} s, and must give one a second"
    return (2 if gauges else BEST), f"the power of {listed(list(gauges))} is sampled, and its energy must be integrated"


def _span(account: Account, site: Site) -> Aspect:
    """The core phase is the longest that counts its work, or else the longest that was marked."""
    ranks = [
        (bool(c.work.keys() & QUOTED_WORK), c.name not in (OTHER, "idle"), own_s)
        for c, own_s in zip(account.cells, account.own_s, strict=True)
    ]
    core = max(range(len(ranks)), key=ranks.__getitem__, default=None)
    if core is None or account.own_s[core] < LEAST_CORE_S:
        return 0, f"its core phase lasts under {LEAST_CORE_S} s"
    if account.total.coverage[core] < FULL_COVERAGE or not account.cells[core].complete:
        return 0, f"the readings do not cover all of {account.cells[core].name}"
    if account.overall(account.total)[1] < FULL_COVERAGE:
        return 1, "the readings do not cover all of the run"
    return (BEST if site.idle_measured else 1), "idle power was not measured"


def _nodes(account: Account) -> int:
    meters = account.tree.meters
    return max(sum(meter.subsystem == "node" for meter in meters), len({meter.host for meter in meters} - {""}), 1)


def _share(account: Account, site: Site) -> Aspect:
    nodes, whole = _nodes(account), site.system_nodes or 0
    watts = account.overall(account.total)[0] / max(account.own_s.sum(), 1e-9)
    metered = f"{nodes} of {whole} nodes are metered, at {about(watts / 1000, 3)} kW"
    if nodes >= whole:
        return BEST, ""
    if nodes >= max(whole / 8, 15) and watts >= 10e3:
        return 2, f"{metered}, and all must be"
    if watts >= 40e3 or (nodes >= max(whole / 10, 15) and watts >= 2e3):
        return 1, f"{metered}, which must be an eighth of them, 15 nodes and 10 kW"
    return 0, f"{metered}, which must be 40 kW, or a tenth of them, 15 nodes and 2 kW"


def _subsystems(account: Account, site: Site) -> Aspect:
    tree = account.tree
    estimated = sorted({root.subsystem for root in tree.roots if root.basis != MEASURED} - {CONVERSION})
    if {"node", "accelerator", "cpu", "memory"} & set(estimated):
        return 0, "part of the compute nodes' power is declared, and must be measured"
    if site.boundary == "system":
        return (2 if estimated else BEST), f"{listed(estimated)} is estimated, and must be measured"
    if not {"node", "unattributed"} & {root.subsystem for root in tree.roots}:
        return 0, f"it covers only {tree.covers()}, and must cover whole nodes"
    if _nodes(account) > 1 and not {"network", "unattributed"} & {meter.subsystem for meter in tree.meters}:
        return 0, "the interconnect is left out: meter it, or declare a constant of the subsystem `network`"
    return 1, "storage, cooling and the like may be left out: include them, and state `boundary: system`"


def _conversion(roots: list[Meter], read: list[Meter]) -> Aspect:
    after = [meter.name for meter in read if meter.current != "AC"]
    if not after:
        return BEST, ""
    if any(root.subsystem == CONVERSION for root in roots):
        return 1, "the loss in the power supplies is declared, and must be measured"
    remedy = f"state `current: AC`, or declare the loss as a constant of the subsystem `{CONVERSION}`"
    return 0, f"{listed(after)} may leave out the power supplies' loss: {remedy}"
