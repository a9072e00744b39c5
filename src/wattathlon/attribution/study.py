"""Assembling `study.nc`."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from wattathlon.attribution.account import Account, Energy
from wattathlon.attribution.attribute import Entry, attribute_traces
from wattathlon.attribution.labels import run_coordinates
from wattathlon.attribution.track import OTHER
from wattathlon.attribution.tree import ABSENT
from wattathlon.dataset.netcdf import texts, write_netcdf
from wattathlon.files import slug
from wattathlon.study.plan import Plan

FORMAT = "wattathlon-study"
FORMAT_VERSION = 1
WORK = {"samples": "1", "tokens": "1", "flops": "1", "bytes": "byte", "iterations": "1"}
PHASE_ORDER = ("idle", "load", "compile", "warmup", "prefill", "decode", "train", "compute", "inference")
SUBSYSTEM_ORDER = (
    *("accelerator", "cpu", "memory", "node", "management", "worker", "memoryx", "network", "cooling"),
    "unattributed",
)


def write_study(plan: Plan, traces: list[Path], path: Path, workers: int = 1) -> None:
    write_netcdf(assemble(attribute_traces(traces, workers), plan), path, FORMAT, FORMAT_VERSION)


def assemble(entries: list[Entry], plan: Plan) -> xr.Dataset:
    accounts = [entry.account for entry in entries]
    phases = in_order((cell.name for account in accounts for cell in account.cells), PHASE_ORDER)
    subsystems = in_order((name for account in accounts for name in account.subsystems), SUBSYSTEM_ORDER)
    meters = sorted({name for account in accounts for name in account.meters})
    grid = _Grid(accounts, phases)
    energy = grid.by(("subsystem", subsystems), lambda a: a.subsystems, "joules", 0.0, "energy", "J")
    variables = {
        "energy": energy,
        "energy_uncertainty": xr.Variable(
            energy.dims, np.full(energy.shape, np.nan), {"long_name": "not yet estimated", "units": "J"}
        ),
        "basis": grid.by(("subsystem", subsystems), lambda a: a.subsystems, "basis", ABSENT, "origin of energy"),
        "total_energy": grid.of(lambda a: a.total.joules, 0.0, "sum of the meter tree's roots", "J"),
        "total_basis": grid.of(lambda a: a.total.basis, ABSENT, "origin of total_energy"),
        "coverage": grid.of(lambda a: a.total.coverage, np.nan, "least share of the time that a root covers", "1"),
        "duration": grid.of(lambda a: a.duration_s, 0.0, "time in the phase, less nested phases", "s"),
        "instances": grid.of(lambda a: [c.instances for c in a.cells], 0, "times the phase was entered", "1"),
        **_work(grid, accounts),
        "meter_energy": grid.by(("meter", meters), lambda a: a.meters, "joules", np.nan, "energy read", "J"),
        "meter_coverage": grid.by(("meter", meters), lambda a: a.meters, "coverage", np.nan, "time covered", "1"),
        "meter_basis": grid.by(("meter", meters), lambda a: a.meters, "basis", ABSENT, "origin of meter_energy"),
        "meter_role": _roles(accounts, meters),
        **_overlays(entries),
    }
    names = {"phase": texts(phases), "subsystem": texts(subsystems), "meter": texts(meters)}
    return xr.Dataset(variables, {**run_coordinates(entries, plan), **names}, {"title": plan.study.title})


def in_order(names: Iterable[str], known: tuple[str, ...]) -> list[str]:
    """Put the usual names in their usual order, then the user's own as they came, then `other`."""
    rank = {**{name: index for index, name in enumerate(known)}, OTHER: len(known) + 1}
    return sorted(dict.fromkeys(names), key=lambda name: rank.get(name, len(known)))


class _Grid:
    """Spreads each account's values, which are by its own phases, over all the study's phases."""

    def __init__(self, accounts: list[Account], phases: list[str]) -> None:
        self._accounts = accounts
        self._shape = (len(accounts), len(phases))
        position = {name: index for index, name in enumerate(phases)}
        self._columns = [[position[cell.name] for cell in account.cells] for account in accounts]

    def of(self, values: Callable[[Account], Any], absent: Any, long_name: str, units: str = "") -> xr.Variable:
        data = _filled(self._shape, absent)
        for row, (account, columns) in enumerate(zip(self._accounts, self._columns, strict=True)):
            data[row, columns] = values(account)
        return _variable(("run", "phase"), data, long_name, units)

    def by(
        self,
        dimension: tuple[str, list[str]],
        parts: Callable[[Account], dict[str, Energy]],
        field: str,
        absent: Any,
        long_name: str,
        units: str = "",
    ) -> xr.Variable:
        position = {name: index for index, name in enumerate(dimension[1])}
        data = _filled((*self._shape, len(position)), absent)
        for row, (account, columns) in enumerate(zip(self._accounts, self._columns, strict=True)):
            for name, energy in parts(account).items():
                data[row, columns, position[name]] = getattr(energy, field)
        return _variable(("run", "phase", dimension[0]), data, long_name, units)


def _filled(shape: tuple[int, ...], absent: Any) -> Any:
    return np.full(shape, absent, dtype="U16" if isinstance(absent, str) else None)


def _variable(dimensions: tuple[str, ...], data: Any, long_name: str, units: str = "") -> xr.Variable:
    return xr.Variable(dimensions, data, {"long_name": long_name, **({"units": units} if units else {})})


def _work(grid: _Grid, accounts: list[Account]) -> dict[str, xr.Variable]:
    def counts(unit: str) -> Callable[[Account], list[float]]:
        return lambda account: [cell.work.get(unit, np.nan) for cell in account.cells]

    own = sorted({unit for account in accounts for cell in account.cells for unit in cell.work} - WORK.keys())
    names = {
        **{unit: unit for unit in WORK},
        **{unit: f"work_{slug(unit).replace('-', '_')}" for unit in own},
    }
    return {
        name: grid.of(counts(unit), np.nan, f"work done: {unit}", WORK.get(unit, "1")) for unit, name in names.items()
    }


def _roles(accounts: list[Account], meters: list[str]) -> xr.Variable:
    roles = _filled((len(accounts), len(meters)), ABSENT)
    position = {name: index for index, name in enumerate(meters)}
    for row, account in enumerate(accounts):
        for name in account.meters:
            counted = name in account.tree.parents
            roles[row, position[name]] = "check" if not counted else "child" if account.tree.parents[name] else "root"
    return _variable(("run", "meter"), roles, "root, child, check (not counted) or absent")


def _overlays(entries: list[Entry]) -> dict[str, xr.Variable]:
    cells = [(entry, index, cell) for entry in entries for index, cell in enumerate(entry.overlays.cells)]
    columns = {
        "run": (texts(entry.label for entry, _, _ in cells), ""),
        "phase": (texts(cell.name for _, _, cell in cells), ""),
        "stream": (texts(cell.stream for _, _, cell in cells), ""),
        "duration": (np.array([cell.duration_ns / 1e9 for _, _, cell in cells]), "s"),
        "energy": (np.array([entry.overlays.total.joules[index] for entry, index, _ in cells]), "J"),
        "coverage": (np.array([entry.overlays.total.coverage[index] for entry, index, _ in cells]), "1"),
        "basis": (texts(entry.overlays.total.basis[index] for entry, index, _ in cells), ""),
    }
    return {
        f"overlay_{name}": _variable(("overlay",), data, f"{name} of an overlay; never to be summed", units)
        for name, (data, units) in columns.items()
    }
