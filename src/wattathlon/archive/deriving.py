"""Deriving a staged or unpacked study in this process, from its own folder alone."""

import shutil
from pathlib import Path

import psutil

from wattathlon.archive.layout import REPORT, STUDY_NC
from wattathlon.archive.planning import sealed_plan
from wattathlon.files import write_json
from wattathlon.pipeline.freshness import INDEXES
from wattathlon.pipeline.request import CACHE, RAW, RESULTS
from wattathlon.pipeline.stages import FIGURES, LATEX, TABLES, TRACES, Described, Stages
from wattathlon.study.plan import Plan

TABLES_INDEX = INDEXES / "tables.json"
MOST_WORKERS = 8


def derive(folder: Path, *, figures: bool) -> Plan:
    """Write the folder's traces, `study.nc` and tables anew and, if asked, its figures and report."""
    plan, stages = sealed_plan(folder), Stages(folder / RESULTS)
    for derived in (TRACES, TABLES, CACHE, *([FIGURES, LATEX] if figures else [])):
        shutil.rmtree(folder / derived, ignore_errors=True)
    described = derive_tables(plan, folder / RAW, folder / RESULTS)
    write_json(folder / TABLES_INDEX, {"tables": described})
    if figures:
        stages.figures(described, _workers())
        stages.report(plan, described, folder / REPORT)
    return plan


def derive_tables(plan: Plan, raw: Path, results: Path) -> list[Described]:
    """Write traces, `study.nc` and tables under `results`, which must have no cache from elsewhere."""
    stages, study = Stages(results), results / STUDY_NC.name
    traces = stages.consolidate(plan, raw)
    shutil.rmtree(results / CACHE.name, ignore_errors=True)
    stages.attribute(plan, traces, study, _workers())
    return stages.analyse(plan, study)


def _workers() -> int:
    return min(psutil.cpu_count() or 1, MOST_WORKERS)
