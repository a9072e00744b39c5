"""From `study.nc` and the traces to tables, one module for each question."""

from pathlib import Path

import xarray as xr

from wattathlon.analysis import (
    above_idle,
    boundaries,
    communication,
    comparing,
    compile_time,
    cost,
    coupling,
    duty_cycle,
    efficiency,
    energy_to_train,
    listings,
    meter_checks,
    overhead,
    phase_power,
    phases,
    primitives,
    projected,
    recipes,
    run_time,
    serving,
    timeline,
    training_recipes,
    verdicts,
)
from wattathlon.analysis.drawing import with_bounded_figures
from wattathlon.analysis.idle_power import IdlePowers
from wattathlon.analysis.results import Results
from wattathlon.analysis.table import Table
from wattathlon.analysis.traces import traces_in
from wattathlon.analysis.training_runs import training_runs
from wattathlon.dataset.netcdf import refuse_newer
from wattathlon.projection.devices import devices_of
from wattathlon.projection.settings import Projection
from wattathlon.study.spec import Analysis


def analyse(study_path: Path, traces: Path, settings: Analysis, projection: Projection | None = None) -> list[Table]:
    refuse_newer(study_path)
    results = Results.of(xr.load_dataset(study_path, decode_timedelta=False), settings)
    powers, traced = traces_in(traces), comparing.traced(results)
    idle, tables, made = IdlePowers(traced, powers), [], []
    devices, training = devices_of(projection), training_runs(traced)
    for benchmark in traced.benchmarks():
        per_unit = training_recipes.with_batches_apart(efficiency.tables(benchmark), training)
        found = {
            "A1": phases.findings(benchmark),
            "A2": overhead.findings(benchmark),
            "A3": above_idle.findings(benchmark, idle),
            "A4": timeline.findings(benchmark, powers),
            "A5": coupling.findings(benchmark, powers),
            "A6": boundaries.findings(benchmark, per_unit),
        }
        tables += [*per_unit, *(table for one in found.values() for table in one.tables)]
        tables += [*energy_to_train.tables(benchmark), *meter_checks.tables(benchmark, traces, powers)]
        tables += [*phase_power.tables(benchmark, idle, devices), *duty_cycle.tables(benchmark, idle)]
        tables += [*primitives.tables(benchmark), *communication.tables(benchmark), *serving.tables(benchmark)]
        tables += run_time.tables(benchmark)
        made += recipes.rows(benchmark, found)
    tables += [table for benchmark in results.benchmarks() for table in comparing.tables(benchmark)]
    trained, listed = training_recipes.tables(traced, training)
    tables += [*trained, *compile_time.tables(traced), *projected.tables(results, projection)]
    tables += cost.tables(traced, tables)
    tables += [recipes.table(made + listed), *verdicts.tables(traced), *listings.tables(results)]
    return with_bounded_figures(tables, settings.most_figures)
