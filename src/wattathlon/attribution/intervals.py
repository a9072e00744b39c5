"""An account's energies as estimates, with their 95% intervals."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from wattathlon.attribution.account import Account
from wattathlon.attribution.estimate import Estimate, weighted
from wattathlon.attribution.sheet import Cell
from wattathlon.attribution.uncertainty import Errors, accuracy_of, estimate_of, instrument_of
from wattathlon.readers.recording import Recording
from wattathlon.record.meter import Meter


@dataclass(frozen=True)
class Estimates:
    """Arrays over an account's phases, with one more place at the end for all of them together."""

    errors: Mapping[str, Errors]
    meters: dict[str, Estimate]
    subsystems: dict[str, Estimate]
    total: Estimate


def estimates_of(account: Account, whole: Cell, recording: Recording, by_meter: Mapping[str, Errors]) -> Estimates:
    indices = [cell.index for cell in [*account.cells, whole]]
    errors = {m.name: {name: values[indices] for name, values in by_meter[m.name].items()} for m in recording.meters}
    unknown = Estimate(np.full(len(indices), np.nan))
    if not account.cells:  # As most rows' overlays are.
        return Estimates(errors, dict.fromkeys(errors, unknown), dict.fromkeys(account.subsystems, unknown), unknown)
    meters = {}
    for meter in recording.meters:
        energy = account.meters[meter.name]
        overall_j, overall_coverage = account.overall(energy)
        joules, coverage = np.append(energy.joules, overall_j), np.append(energy.coverage, overall_coverage)
        keys = (instrument_of(meter, recording), (recording.start_ns, meter.source), (recording.start_ns, meter.name))
        known = estimate_of(joules, errors[meter.name], accuracy_of(meter), *keys)
        # The joules are those of the covered time, and the interval must still reach the whole phase's.
        lacking_j = joules * (1 / np.where(coverage > 0, coverage, np.nan) - 1)
        meters[meter.name] = replace(known, biases={**known.biases, "gaps": -lacking_j})

    def combined(terms: list[tuple[Meter, int]]) -> Estimate:
        return weighted((sign, meters[meter.name]) for meter, sign in terms) if terms else unknown

    subsystems = {name: combined(terms) for name, terms in account.tree.terms().items()}
    return Estimates(errors, meters, subsystems, combined([(root, 1) for root in account.tree.roots]))
