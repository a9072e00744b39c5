"""The jobs that derive results. Each imports its libraries late, since it may be a process of its own."""

import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wattathlon.attribution.schedulers import THREADS, chosen_scheduler
from wattathlon.files import read_json
from wattathlon.pipeline.freshness import INDEXES, raw_signature, write_index
from wattathlon.pipeline.invocation import Invocation
from wattathlon.pipeline.request import CACHE, RAW, RESULTS
from wattathlon.pipeline.terminal import tracked
from wattathlon.pipeline.tethered import stop_with_parent
from wattathlon.study.plan import Plan

if TYPE_CHECKING:
    from wattathlon.analysis.table import Table

TRACES, TABLES, FIGURES, LATEX = (RESULTS / name for name in ("traces", "tables", "figures", "latex"))
FIGURES_PER_WORKER = 3
MOST_DRAWING = 8
Described = dict[str, Any]
"""What `Table.write` returns."""


@dataclass(frozen=True)
class Stages:
    """The one derivation, for the workflow's rules and for archives. It writes only under `results`."""

    results: Path = RESULTS

    def consolidate(self, plan: Plan, raw: Path) -> list[Path]:
        from wattathlon.dataset.consolidate import consolidate_recording, distinct_recordings
        from wattathlon.dataset.telemetry import Shelf

        folders, traces = distinct_recordings(raw), self.results / TRACES.name
        shelf = Shelf(folders, self.results / CACHE.name)
        written = [consolidate_recording(plan, one, traces, shelf) for one in tracked("Recordings", folders)]
        shelf.drop_unused_cache()
        return written

    def attribute(self, plan: Plan, traces: list[Path], study: Path, workers: int, scheduler: str = THREADS) -> None:
        from wattathlon.attribution.study import write_study

        write_study(plan, traces, study, workers, scheduler)

    def analyse(self, plan: Plan, study: Path) -> list[Described]:
        from wattathlon import analysis

        tables = analysis.analyse(study, self.results / TRACES.name, plan.study.analysis, plan.study.projection)
        return [table.write(self.results / TABLES.name) for table in tables]

    def figures(self, described: list[Described], workers: int) -> list[Path]:
        from wattathlon.figures import draw, systems_in
        from wattathlon.pipeline.fonts import embed_no_shaping_tables

        embed_no_shaping_tables()
        tables = self.tables([one for one in described if one["figure"]])
        # A forked process has the libraries loaded already. Elsewhere, forking after they are loaded is not safe.
        workers = min(workers, len(tables) // FIGURES_PER_WORKER, MOST_DRAWING) if sys.platform == "linux" else 1
        forking = partial(ProcessPoolExecutor, workers, get_context("fork"), stop_with_parent)
        with forking() if workers > 1 else nullcontext() as pool:
            draw_one = partial(draw, folder=self.results / FIGURES.name, systems=systems_in(tables))
            drawn = (pool.map if pool else map)(draw_one, tables)
            return [path for _, paths in zip(tracked("Figures", tables), drawn, strict=True) for path in paths]

    def report(self, plan: Plan, described: list[Described], page: Path) -> list[Path]:
        """Write the page, and return the LaTeX tables that it links to."""
        from wattathlon.report import write_report
        from wattathlon.report.latex import write_latex

        tables = self.tables(described)
        write_report(plan, tables, self.results / FIGURES.name, page)
        return write_latex(tables, self.results / LATEX.name)

    def tables(self, described: list[Described]) -> list["Table"]:
        from wattathlon.analysis.table import Table

        return [Table.read(self.results / TABLES.name, **one) for one in described]


def consolidate(invocation: Invocation, index: str) -> None:
    # Taken first, so that a recording that grows meanwhile is read again next time.
    signature = raw_signature()
    write_index(Path(index), TRACES, Stages().consolidate(invocation.plan, RAW), raw=signature)


def attribute(invocation: Invocation, traces_index: str, study: str, workers: int) -> None:
    traces = list(map(Path, read_json(Path(traces_index))["files"]))
    Stages().attribute(invocation.plan, traces, Path(study), workers, chosen_scheduler())


def analyse(invocation: Invocation, study: str, index: str) -> None:
    described = Stages().analyse(invocation.plan, Path(study))
    write_index(Path(index), TABLES, [TABLES / f"{one['name']}.csv" for one in described], tables=described)


def figures(tables_index: str, index: str, workers: int = 1) -> None:
    write_index(Path(index), FIGURES, Stages().figures(read_json(Path(tables_index))["tables"], workers))


def report(invocation: Invocation, tables_index: str, page: str, index: str = str(INDEXES / "latex.json")) -> None:
    written = Stages().report(invocation.plan, read_json(Path(tables_index))["tables"], Path(page))
    write_index(Path(index), LATEX, written)
