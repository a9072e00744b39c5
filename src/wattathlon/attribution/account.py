"""The energy of a row's phases, by meter, by subsystem and in total."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wattathlon.attribution.sheet import Cell
from wattathlon.attribution.tree import ABSENT, MISSING, Tree, choose_tree, signed_sum, weakest
from wattathlon.readers.recording import Floats
from wattathlon.record.meter import Meter

Integrals = Mapping[str, tuple[Floats, Floats]]


@dataclass(frozen=True)
class Energy:
    """Joules by phase. Where coverage is below 1 they are those of the covered time; where it is 0, NaN."""

    joules: Floats
    basis: list[str]
    coverage: Floats
    mean_w: Floats


@dataclass(frozen=True)
class Account:
    cells: list[Cell]
    tree: Tree
    duration_s: Floats
    meters: dict[str, Energy]
    subsystems: dict[str, Energy]
    total: Energy

    @cached_property
    def own_s(self) -> Floats:
        """Return each phase's duration, with none for a wait."""
        return np.where([cell.waiting for cell in self.cells], 0.0, self.duration_s)

    def overall(self, energy: Energy) -> tuple[float, float]:
        """Return the known joules of all phases together, and the share of the time that they cover."""
        duration_s = self.own_s.sum()
        coverage = float(energy.coverage @ self.own_s / duration_s) if duration_s else 0.0
        return (float(np.nansum(energy.joules)) if coverage else np.nan), coverage


def settle(cells: list[Cell], meters: list[Meter], integrals: Integrals) -> Account:
    if not cells:  # As most rows' overlays are.
        tree = choose_tree(meters, {meter.name: 0.0 for meter in meters})
        nothing = _combine([], {}, 0)
        by_name = {meter.name: nothing for meter in meters}
        return Account(cells, tree, np.zeros(0), by_name, dict.fromkeys(tree.terms(), nothing), nothing)
    indices = np.array([cell.index for cell in cells])
    duration_ns = np.array([0 if cell.waiting else cell.duration_ns for cell in cells], dtype=np.float64)
    by_meter, coverage = {}, {}
    for meter in meters:
        joules, covered_ns = (values[indices] for values in integrals[meter.name])
        known = (covered_ns > 0) | (duration_ns == 0)
        by_meter[meter.name] = Energy(
            joules=np.where(known, joules, np.nan),
            basis=[ABSENT if c.waiting else meter.basis if k else MISSING for c, k in zip(cells, known, strict=True)],
            coverage=np.divide(covered_ns, duration_ns, out=np.ones(len(cells)), where=duration_ns > 0),
            mean_w=np.divide(joules * 1e9, covered_ns, out=np.full(len(cells), np.nan), where=covered_ns > 0),
        )
        coverage[meter.name] = covered_ns.sum() / max(duration_ns.sum(), 1)
    tree = choose_tree(meters, coverage)
    subsystems = {name: _combine(terms, by_meter, len(cells)) for name, terms in tree.terms().items()}
    total = _combine([(root, 1) for root in tree.roots], by_meter, len(cells))
    return Account(cells, tree, np.array([cell.duration_ns / 1e9 for cell in cells]), by_meter, subsystems, total)


def _combine(terms: list[tuple[Meter, int]], by_meter: dict[str, Energy], size: int) -> Energy:
    if not terms:
        return Energy(np.full(size, np.nan), [MISSING] * size, np.zeros(size), np.full(size, np.nan))
    parts = {meter.name: by_meter[meter.name] for meter, _ in terms}
    return Energy(
        joules=signed_sum(terms, {name: part.joules for name, part in parts.items()}),
        basis=[weakest(bases) for bases in zip(*(part.basis for part in parts.values()), strict=True)],
        coverage=np.min([part.coverage for part in parts.values()], axis=0),
        mean_w=signed_sum(terms, {name: part.mean_w for name, part in parts.items()}),
    )
