"""From `study.nc` and the traces to tables, one module for each question."""

from pathlib import Path

import xarray as xr

from wattathlon.analysis import efficiency, listings, phases, timeline
from wattathlon.analysis.results import Results
from wattathlon.analysis.table import Table
from wattathlon.study.spec import Analysis


def analyse(study_path: Path, traces: Path, settings: Analysis) -> list[Table]:
    results = Results.of(xr.load_dataset(study_path, decode_timedelta=False), settings)
    tables = []
    for benchmark in results.benchmarks():
        tables += efficiency.tables(benchmark)
        tables += phases.tables(benchmark)
        tables += timeline.tables(benchmark, traces)
    return tables + listings.tables(results)
