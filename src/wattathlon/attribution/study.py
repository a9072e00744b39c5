"""Assembling `study.nc`."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from wattathlon.attribution import summaries
from wattathlon.attribution.account import Account
from wattathlon.attribution.attribute import attribute_traces
from wattathlon.attribution.entry import Entry
from wattathlon.attribution.estimate import COMPONENTS, Estimate
from wattathlon.attribution.grid import Grid, variable
from wattathlon.attribution.intervals import Estimates
from wattathlon.attribution.labels import run_coordinates
from wattathlon.attribution.schedulers import THREADS
from wattathlon.attribution.track import OTHER
from wattathlon.attribution.tree import ABSENT
from wattathlon.attribution.uncertainty import ERRORS, accuracy_of, instrument_of
from wattathlon.dataset import netcdf
from wattathlon.dataset.netcdf import texts, write_netcdf
from wattathlon.files import digest, slug
from wattathlon.readers.recording import WALL_CLOCK, Recording
from wattathlon.record.meter import Meter
from wattathlon.study.discovery import study_attributes
from wattathlon.study.plan import Plan

FORMAT = netcdf.STUDY
FORMAT_VERSION = netcdf.VERSIONS[FORMAT]
WORK = {"samples": "1", "tokens": "1", "flops": "1", "bytes": "byte", "iterations": "1"}
PHASE_ORDER = (
    *("settle", "idle", "setup", "load", "image_build", "queue", "compile", "weights", "programming", "priming"),
    *("warmup", "prefill", "decode", "train", "block", "checkpoint", "evaluate", "eval", "compute", "inference"),
)
SUBSYSTEM_ORDER = (
    *("accelerator", "cpu", "memory", "node", "management", "worker", "memoryx", "network", "cooling"),
    "unattributed",
)
AXES = {
    "phase": "name of a phase, for all its instances; other is the time outside every phase",
    "subsystem": "what a meter powers",
    "meter": "name of a meter",
    "component": "cause of uncertainty",
    "error": "one of a meter's errors: three standard deviations, a bias, and the effect of its clock either way",
}
ANCILLARY = {
    "energy": "basis energy_uncertainty energy_budget",
    "total_energy": "total_basis coverage total_energy_uncertainty total_energy_budget",
    "meter_energy": "meter_basis meter_coverage meter_energy_uncertainty",
    "run_energy": "run_energy_uncertainty",
    "overlay_energy": "overlay_basis overlay_coverage overlay_uncertainty",
}
"""Each energy, with the variables that qualify it."""
SUMMARY = "Time, work and energy of every attempt at a run, by phase, subsystem and meter, with 95% intervals."
Variables = dict[str, xr.Variable]


def write_study(plan: Plan, traces: list[Path], path: Path, workers: int = 1, scheduler: str = THREADS) -> None:
    tables: list[Recording] = []
    entries = attribute_traces(traces, workers, tables, scheduler)
    write_netcdf(assemble(entries, plan, tables), path, FORMAT, FORMAT_VERSION)


def assemble(entries: list[Entry], plan: Plan, tables: Sequence[Recording] = ()) -> xr.Dataset:
    accounts = [entry.account for entry in entries]
    tabled, stated = summaries.rows_of(list(tables)), [table.meters[0] for table in tables]
    phases = [cell.name for account in accounts for cell in account.cells] + [summaries.PHASE for _ in tables]
    subsystems = [name for account in accounts for name in account.subsystems] + [one.subsystem for one in stated]
    names = {
        "phase": in_order(phases, PHASE_ORDER),
        "subsystem": in_order(subsystems, SUBSYSTEM_ORDER),
        "meter": sorted({name for account in accounts for name in account.meters} | {one.name for one in stated}),
        "component": list(COMPONENTS),
        "error": list(ERRORS),
    }
    grid = Grid(entries, len(tabled), **names)
    variables = {**_energies(grid), **_work(grid), **_meters(grid), **_intervals(grid), **_overlays(entries)}
    summaries.fill(variables, tabled, names)
    axes = {key: variable((key,), texts(own), AXES[key]) for key, own in names.items()}
    dataset = xr.Dataset(variables, {**run_coordinates(entries, plan, tabled), **axes})
    _describe(dataset, entries, plan)
    return dataset


def _describe(dataset: xr.Dataset, entries: list[Entry], plan: Plan) -> None:
    stated = study_attributes(plan, set(dataset.platform.values.tolist()))
    recordings = [entry.recording for entry in entries]
    dataset.attrs = {
        **stated,
        "summary": f"{stated['summary'].strip()} {SUMMARY}".strip(),
        "history": f"Attributed from the traces of {len(set(dataset.recording.values))} recording(s)",
        "processing_level": "Energy integrated over phases and divided along the meter tree",
        **netcdf.time_coverage((one.start_ns, one.end_ns) for one in recordings if one.clock == WALL_CLOCK),
    }
    for name, qualifying in ANCILLARY.items():
        dataset[name].attrs["ancillary_variables"] = qualifying
    quality = [*" ".join(ANCILLARY.values()).split(), "meter_accuracy", "meter_error", "run_meter_error"]
    netcdf.classify(dataset, ANCILLARY, quality, set(dataset.meter_basis.values.ravel().tolist()))


def in_order(names: Iterable[str], known: tuple[str, ...]) -> list[str]:
    """Put the usual names in their usual order, then the user's own as they came, then `other`."""
    rank = {**{name: index for index, name in enumerate(known)}, OTHER: len(known) + 1}
    return sorted(dict.fromkeys(names), key=lambda name: rank.get(name, len(known)))


def _each(parts: str, field: str) -> Callable[[Entry], dict[str, Any]]:
    return lambda entry: {name: getattr(energy, field) for name, energy in getattr(entry.account, parts).items()}


def _energies(grid: Grid) -> Variables:
    def of(values: Callable[[Account], Any], *described: Any) -> xr.Variable:
        return grid.spread("phase", lambda entry: values(entry.account), *described)

    return {
        "energy": grid.spread("phase subsystem", _each("subsystems", "joules"), 0.0, "energy of a subsystem", "J"),
        "basis": grid.spread("phase subsystem", _each("subsystems", "basis"), ABSENT, "origin of energy"),
        "total_energy": of(lambda a: a.total.joules, 0.0, "sum of the meter tree's roots", "J"),
        "total_basis": of(lambda a: a.total.basis, ABSENT, "origin of total_energy"),
        "coverage": of(lambda a: a.total.coverage, np.nan, "least share of the time that a root covers", "1"),
        "duration": of(lambda a: a.duration_s, 0.0, "time in the phase, less nested phases", "s"),
        "instances": of(lambda a: [c.instances for c in a.cells], 0, "times the phase was entered", "1"),
        "complete": of(lambda a: [c.complete for c in a.cells], True, "false if an instance did not finish"),
    }


def _work(grid: Grid) -> Variables:
    def counts(unit: str) -> Callable[[Entry], list[float]]:
        return lambda entry: [cell.work.get(unit, np.nan) for cell in entry.account.cells]

    own = sorted({unit for entry in grid.entries for cell in entry.account.cells for unit in cell.work} - WORK.keys())
    names = {unit: unit for unit in WORK}
    for unit in sorted(own, key=lambda unit: "-" in unit):
        name = f"work_{slug(unit).replace('-', '_')}"
        names[unit] = f"{name}_{digest(unit, 6)}" if name in names.values() else name
    names = {unit: names[unit] for unit in [*WORK, *own]}
    return {
        name: grid.spread("phase", counts(unit), np.nan, f"work done: {unit}", WORK.get(unit, "1"))
        for unit, name in names.items()
    }


def _meters(grid: Grid) -> Variables:
    def each(value: Callable[[Meter, Entry], Any], *described: Any) -> xr.Variable:
        return grid.spread("meter", lambda e: {meter.name: value(meter, e) for meter in e.recording.meters}, *described)

    def role(meter: Meter, entry: Entry) -> str:
        parents = entry.account.tree.parents
        return "check" if meter.name not in parents else "child" if parents[meter.name] else "root"

    def inside(meter: Meter, entry: Entry) -> str:
        parent = entry.account.tree.parents.get(meter.name)
        return parent.subsystem if parent else ""

    return {
        "meter_energy": grid.spread("phase meter", _each("meters", "joules"), np.nan, "energy read", "J"),
        "meter_coverage": grid.spread("phase meter", _each("meters", "coverage"), np.nan, "time covered", "1"),
        "meter_basis": grid.spread("phase meter", _each("meters", "basis"), ABSENT, "origin of meter_energy"),
        "meter_role": each(role, ABSENT, "root, child, check (not counted) or absent"),
        "meter_subsystem": each(lambda meter, _: meter.subsystem, "", "the subsystem that it adds to"),
        "meter_inside": each(inside, "", "the subsystem of its counted parent, which it is taken from"),
        "meter_accuracy": each(
            lambda meter, _: accuracy_of(meter), np.nan, "gain error at 95%, stated or assumed", "1"
        ),
        "meter_instrument": each(
            lambda m, e: instrument_of(m, e.recording), "", "equal where the gain error is shared"
        ),
        "meter_source": each(lambda meter, _: meter.source, "", "in one recording, equal where the clock is shared"),
    }


def _intervals(grid: Grid) -> Variables:
    def joules(dimensions: str, values: Callable[[Estimates], Any], absent: float, long_name: str) -> xr.Variable:
        place = slice(-1) if "phase" in dimensions else -1

        def cut(given: Any) -> Any:
            return {key: cut(inner) for key, inner in given.items()} if isinstance(given, dict) else given[place]

        return grid.spread(dimensions, lambda entry: cut(values(entry.estimates)), absent, long_name, "J")

    def widths(parts: dict[str, Estimate]) -> dict[str, Any]:
        return {name: part.uncertainty for name, part in parts.items()}

    def budgets(estimates: Estimates) -> dict[str, Any]:
        return {name: part.budget() for name, part in estimates.subsystems.items()}

    width, budget = "half-width of the 95% interval of", "half-width from each component alone, of"
    errors = "what intervals of sums and ratios are made from"
    return {
        "energy_uncertainty": joules("phase subsystem", lambda e: widths(e.subsystems), 0.0, f"{width} energy"),
        "energy_budget": joules("phase subsystem component", budgets, 0.0, f"{budget} energy"),
        "total_energy_uncertainty": joules("phase", lambda e: e.total.uncertainty, 0.0, f"{width} total_energy"),
        "total_energy_budget": joules("phase component", lambda e: e.total.budget(), 0.0, f"{budget} total_energy"),
        "meter_energy_uncertainty": joules("phase meter", lambda e: widths(e.meters), np.nan, f"{width} meter_energy"),
        "run_energy": grid.spread(
            "", lambda e: e.account.total.joules.sum(), np.nan, "total_energy of all phases", "J"
        ),
        "run_energy_uncertainty": grid.spread("", _run_uncertainty, np.nan, f"{width} run_energy", "J"),
        "meter_error": joules("phase meter error", lambda e: e.errors, np.nan, errors),
        "run_meter_error": joules("meter error", lambda e: e.errors, np.nan, f"{errors}, for all phases together"),
    }


def _run_uncertainty(entry: Entry) -> float:
    return np.nan if np.isnan(entry.account.total.joules).any() else float(entry.estimates.total.uncertainty[-1])


def _overlays(entries: list[Entry]) -> Variables:
    cells = [(entry, index, cell) for entry in entries for index, cell in enumerate(entry.overlays.cells)]
    columns = {
        "run": (texts(entry.label for entry, _, _ in cells), ""),
        "phase": (texts(cell.name for _, _, cell in cells), ""),
        "stream": (texts(cell.stream for _, _, cell in cells), ""),
        "duration": (np.array([cell.duration_ns / 1e9 for _, _, cell in cells]), "s"),
        "energy": (np.array([entry.overlays.total.joules[index] for entry, index, _ in cells]), "J"),
        "uncertainty": (np.array([entry.overlay_estimates.total.uncertainty[index] for entry, index, _ in cells]), "J"),
        "coverage": (np.array([entry.overlays.total.coverage[index] for entry, index, _ in cells]), "1"),
        "basis": (texts(entry.overlays.total.basis[index] for entry, index, _ in cells), ""),
    }
    return {
        f"overlay_{name}": variable(("overlay",), data, f"{name} of an overlay; never to be summed", units)
        for name, (data, units) in columns.items()
    }
