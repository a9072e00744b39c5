"""`study.nc` as tidy frames, and the part of them that is one benchmark's."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import pandas as pd
import xarray as xr

from wattathlon.analysis.bases import SIMULATED, weakest_known
from wattathlon.analysis.energies import Energies
from wattathlon.analysis.environments import NUMBER, numbers_of, system_name
from wattathlon.analysis.parameters import BATCH as BATCH
from wattathlon.analysis.parameters import DEGREES as DEGREES
from wattathlon.analysis.parameters import NAMED_FIRST as NAMED_FIRST
from wattathlon.analysis.parameters import batch_word as batch_word
from wattathlon.analysis.parameters import batches_of as batches_of
from wattathlon.analysis.parameters import in_label_order
from wattathlon.analysis.parameters import points_of as points_of
from wattathlon.analysis.parameters import settings_of as settings_of
from wattathlon.analysis.parameters import show as show
from wattathlon.analysis.parameters import with_batch_label as with_batch_label
from wattathlon.attribution.labels import SETUP
from wattathlon.attribution.study import WORK
from wattathlon.attribution.track import OTHER
from wattathlon.attribution.tree import ABSENT, MEASURED, scope, weakest
from wattathlon.files import slug
from wattathlon.record.format import INCOMPLETE
from wattathlon.study.spec import Analysis

PHASE_COLUMNS = {"duration": "duration_s", "total_energy": "energy_j", "total_basis": "basis"}
Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Benchmark:
    name: str
    runs: pd.DataFrame
    """The attempts that count, and their setups. `system` and `setting` label what is never pooled."""
    phases: pd.DataFrame
    energy: pd.DataFrame
    settings: Analysis
    energies: Energies
    meters: pd.DataFrame

    def table_name(self, kind: str, *more: str) -> str:
        return ".".join([kind, slug(self.name), *map(slug, more)])

    def is_idle(self, runs: pd.DataFrame) -> bool:
        """Tell whether these runs do nothing but rest."""
        own = [run for run, status in zip(runs.run.tolist(), runs.status.tolist(), strict=True) if status != SETUP]
        phases = {phase for run in own for phase in self._phase_names.get(run, [])}
        return phases - {OTHER, "settle"} == {self.settings.idle_phase}

    @cached_property
    def _phase_names(self) -> dict[str, list[str]]:
        return by_run(self.phases, self.phases.phase.tolist())


@dataclass(frozen=True)
class Results:
    dataset: xr.Dataset
    runs: pd.DataFrame
    phases: pd.DataFrame
    """A row for each phase that a run has."""
    energy: pd.DataFrame
    settings: Analysis
    energies: Energies
    meters: pd.DataFrame
    """A row for each meter that a run counts, with its `subsystem` and the one that it is `inside`."""

    @classmethod
    def of(cls, dataset: xr.Dataset, settings: Analysis) -> "Results":
        labels = [name for name in dataset.coords if dataset[name].dims == ("run",)]
        runs = pd.DataFrame({name: dataset[name].values for name in labels})
        runs = runs[["run", *(name for name in labels if name != "run")]]
        own_work = [str(name) for name in dataset if str(name).startswith("work_")]
        variables = [*PHASE_COLUMNS, "coverage", "instances", *WORK, *own_work, "total_energy_uncertainty"]
        phases = tidy(dataset, variables).rename(columns={**PHASE_COLUMNS, "total_energy_uncertainty": "uncertainty_j"})
        phases = phases[phases.basis != ABSENT]
        energy = tidy(dataset, ["energy", "energy_uncertainty", "basis"])
        energy = energy[energy.basis != ABSENT].rename(
            columns={"energy": "energy_j", "energy_uncertainty": "uncertainty_j"}
        )
        bases = by_run(phases, phases.basis.tolist())
        runs = runs.assign(run_basis=[weakest_known(bases.get(run, [])) for run in runs.run.tolist()])
        runs["scope"] = [scope(*pair) for pair in zip(runs.boundary, runs.covers, strict=True)]
        runs[NUMBER] = numbers_of(runs)
        simulated = (dataset.meter_basis.values == SIMULATED).any(axis=(1, 2))
        runs["time_basis"] = [SIMULATED if one else MEASURED for one in simulated]
        meters = tidy(dataset, ["meter_role", "meter_subsystem", "meter_inside"])
        meters = meters[meters.meter_role.isin(["root", "child"])].rename(columns=lambda n: n.removeprefix("meter_"))
        return cls(dataset, runs, phases, energy, settings, Energies(dataset, settings.min_coverage), meters)

    def benchmarks(self) -> Iterator[Benchmark]:
        return iter(self._benchmarks)

    @cached_property
    def _benchmarks(self) -> list[Benchmark]:
        return list(self._split())

    def _split(self) -> Iterator[Benchmark]:
        runs = self.runs.assign(benchmark=self.runs.benchmarks.map(json.loads)).explode("benchmark")
        for name, own in runs.groupby("benchmark"):
            counted = own[own.counted & (own.status != INCOMPLETE)]
            if counted.empty:
                continue
            setups = own[(own.status == SETUP) & own.recording.isin(counted.recording)]
            kept = pd.concat([counted.assign(setting=settings_of(counted)), setups.assign(setting="")])
            kept["system"] = _systems(kept)
            kept = kept.sort_values(["system", *in_label_order(kept), "repeat", "run"])
            # A run that stopped before its first reading was no more real than the others.
            kept["time_basis"] = kept.groupby("system").time_basis.transform(weakest)
            labels = kept.drop(columns=["results", "verdict", "warnings"], errors="ignore")
            phases, energy = (labels.merge(frame, on="run") for frame in (self.phases, self.energy))
            meters = self.meters[self.meters.run.isin(kept.run)]
            yield Benchmark(str(name), kept, phases, energy, self.settings, self.energies, meters)


def tidy(dataset: xr.Dataset, names: list[str]) -> pd.DataFrame:
    order = dataset[names[0]].dims
    return dataset[names].reset_coords(drop=True).to_dataframe(dim_order=order).reset_index()


def by_run(frame: pd.DataFrame, values: Iterable[Value]) -> dict[str, list[Value]]:
    """Gather a value for each row of a frame by the row's run."""
    gathered: dict[str, list[Value]] = {}
    for run, value in zip(frame.run.tolist(), values, strict=True):
        gathered.setdefault(run, []).append(value)
    return gathered


def provenance(frame: pd.DataFrame) -> str:
    """Say in a caption what the numbers cover and where they came from."""
    scopes, bases = (", ".join(dict.fromkeys(frame[column])) for column in ("scope", "basis"))
    return f"Boundary: {scopes}. Basis: {bases}."


def _systems(runs: pd.DataFrame) -> list[str]:
    """Name the environment where a platform has more than one among these runs."""
    counts = runs.groupby("platform")[NUMBER].nunique()
    return [
        system_name(platform, number) if counts[platform] > 1 else platform
        for platform, number in zip(runs.platform, runs[NUMBER], strict=True)
    ]
