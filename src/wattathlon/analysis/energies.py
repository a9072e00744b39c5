"""Any sum of a run's phases and subsystems, as an estimate that knows which errors it shares with others."""

import math
from collections.abc import Collection
from functools import lru_cache, partial
from typing import Any

import numpy as np
import xarray as xr

from wattathlon.attribution.estimate import Estimate, weighted
from wattathlon.attribution.tree import ABSENT
from wattathlon.attribution.uncertainty import estimate_of

RUNS_KEPT = 2000
Names = tuple[str, ...] | None


class Energies:
    def __init__(self, dataset: xr.Dataset, min_coverage: float = 0.98) -> None:
        self._rows = {run: row for row, run in enumerate(dataset.run.values.tolist())}
        values = {str(name): dataset[name].values for name in dataset.variables}
        # The recipes ask for the same sums of the same runs in turn.
        self._run = lru_cache(maxsize=RUNS_KEPT)(partial(_Run, values, min_coverage))

    def of(
        self, run: str, phases: Collection[str] | None = None, subsystems: Collection[str] | None = None
    ) -> Estimate:
        """Return the joules, each meter's scaled up to all of the time. NaN where one covers too little of it.

        With no `phases` it is the whole run less its waits, and with no `subsystems` the total.
        """
        named = None if phases is None else tuple(phases), None if subsystems is None else tuple(subsystems)
        return self._run(self._rows[run]).of(*named)

    def seconds(self, run: str, phases: Collection[str]) -> float:
        """Return the time in these phases; NaN if the run has none of them."""
        return self._run(self._rows[run]).seconds(phases)


class _Run:
    """One row of the study, in Python's own numbers, which are the faster for a few at a time."""

    def __init__(self, values: dict[str, Any], min_coverage: float, row: int) -> None:
        self._values, self._min_coverage, self._row = values, min_coverage, row
        own = np.flatnonzero(values["total_basis"][row] != ABSENT).tolist()
        self._columns = dict(zip(values["phase"][own].tolist(), own, strict=True))
        described = (values[f"meter_{name}"][row].tolist() for name in ("role", "subsystem", "inside"))
        self._counted = {n: one for n, one in enumerate(zip(*described, strict=True)) if one[0] in ("root", "child")}
        self._sums: dict[tuple[Names, Names], Estimate] = {}
        self._meters: dict[tuple[tuple[int, ...], int], Estimate] = {}

    def of(self, phases: Names, subsystems: Names) -> Estimate:
        if (phases, subsystems) not in self._sums:
            self._sums[phases, subsystems] = self._sum(phases, subsystems) if self._counted else Estimate(np.nan)
        return self._sums[phases, subsystems]

    def seconds(self, phases: Collection[str]) -> float:
        each_s = [self._values["duration"].item(self._row, n) for name, n in self._columns.items() if name in phases]
        return math.fsum(each_s) if each_s else math.nan

    def _sum(self, phases: Names, subsystems: Names) -> Estimate:
        columns = tuple(column for name, column in self._columns.items() if phases is None or name in phases)
        parts = []
        for meter, (role, adds, takes) in self._counted.items():
            if sign := int(role == "root") if subsystems is None else (adds in subsystems) - (takes in subsystems):
                if (columns, meter) not in self._meters:
                    self._meters[columns, meter] = self._meter(columns, meter)
                parts.append((sign, self._meters[columns, meter]))
        summed = weighted(parts)
        return Estimate(np.float64(summed.value), summed.errors, summed.biases)

    def _meter(self, columns: tuple[int, ...], meter: int) -> Estimate:
        values, row = self._values, self._row
        cells = [(n, values["duration"].item(row, n), values["meter_coverage"].item(row, n, meter)) for n in columns]
        duration_s = sum(seconds for _, seconds, _ in cells)
        if sum(coverage * seconds for _, seconds, coverage in cells) < self._min_coverage * duration_s:
            return Estimate(math.nan)
        # A sliver with no reading, such as the moment before a log begins, takes the mean power of the rest.
        read = [cell for cell in cells if cell[2] > 0]
        read_s = sum(seconds for _, seconds, _ in read)
        summed = weighted(
            (
                duration_s / read_s / coverage if read_s else coverage,
                self._estimate(meter, n, values["meter_energy"].item(row, n, meter), values["meter_error"][row, n]),
            )
            for n, _, coverage in read
        )
        if len(columns) == len(self._columns) and len(read) > 1:
            return self._estimate(meter, None, summed.value, values["run_meter_error"][row])
        return summed

    def _estimate(self, meter: int, column: int | None, joules: float, errors: Any) -> Estimate:
        values, row = self._values, self._row
        accuracy, instrument, source = (
            values[name].item(row, meter) for name in ("meter_accuracy", "meter_instrument", "meter_source")
        )
        named = dict(zip(values["error"].tolist(), errors[meter].tolist(), strict=True))
        clock = (values["recording"].item(row), source)
        found = estimate_of(joules, named, accuracy, instrument, clock, (row, column, meter))
        return Estimate(joules, {cause: error for cause, error in found.errors.items() if error}, found.biases)
