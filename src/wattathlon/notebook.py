"""A study's results for a notebook or a script: its dataset, its tables and its figures."""

import os
import tempfile
import warnings
from contextlib import chdir
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from wattathlon.analysis.glossary import Term, explain
from wattathlon.analysis.table import Table
from wattathlon.archive.deriving import TABLES_INDEX, derive_tables
from wattathlon.archive.layout import STUDY_NC
from wattathlon.archive.planning import sealed_plan
from wattathlon.archive.reading import opened
from wattathlon.dataset.netcdf import refuse_newer
from wattathlon.errors import InputError, suggest
from wattathlon.figures import PLOTS, systems_in
from wattathlon.figures.systems import among
from wattathlon.figures.theme import save, theme
from wattathlon.files import read_json
from wattathlon.pipeline.freshness import INDEXES, raw_signature
from wattathlon.pipeline.request import DEFAULT_STUDY, RAW, RESULTS
from wattathlon.pipeline.stages import Described, Stages
from wattathlon.report.latex import latex_of
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import Plan, load_plan

__all__ = ["OpenStudy", "open_study", "save_figure"]


@dataclass(frozen=True)
class OpenStudy:
    """All of it is in memory, and nothing here writes to the study."""

    path: Path
    dataset: xr.Dataset = field(repr=False)
    """`study.nc`."""
    _tables: dict[str, Table] = field(repr=False)

    @property
    def contents(self) -> pd.DataFrame:
        """List the tables by name, each with whether it has a figure."""
        rows = [
            (one.name, one.benchmark or "", len(one.frame), bool(one.figure), one.title, one.caption)
            for one in self._tables.values()
        ]
        columns = ["name", "benchmark", "rows", "has_figure", "title", "caption"]
        return pd.DataFrame(rows, columns=columns).set_index("name")

    def table(self, name: str) -> pd.DataFrame:
        """Return a copy of a table. A missing number is NaN, and a column of yes or no is boolean."""
        frame = self._named(name).frame
        flags = frame.columns[self.columns(name).meaning.str.startswith("1 if") & frame.notna().all()]
        return frame.astype(dict.fromkeys(flags, bool)).copy()

    def columns(self, name: str) -> pd.DataFrame:
        """Give the unit and the meaning of each of a table's columns."""
        names = self._named(name).frame.columns
        of_runs = {
            str(key): Term(one.attrs.get("long_name", ""), one.attrs.get("units", ""))
            for key, one in self.dataset.coords.items()
            if one.dims == ("run",)
        }
        return pd.DataFrame([explain(name, column, of_runs) or Term("") for column in names], names, list(Term._fields))

    def figure(self, name: str, rows: pd.DataFrame | None = None) -> Figure:
        """Draw a table's figure, or that of some of its `rows`."""
        table = self._named(name, rows)
        if not table.figure:
            drawn = [one.name for one in self._tables.values() if one.figure]
            raise InputError(f"{self.path}: the table {name!r} has no figure. {suggest(name, drawn)}")
        with theme(), among(systems_in(self._tables.values())):
            figure = PLOTS[table.figure](table.frame)
            # Tick labels are made when they are first drawn, and outside the theme `$x$` would be read as a formula.
            figure.draw_without_rendering()
        return figure

    def latex(self, name: str, rows: pd.DataFrame | None = None) -> str:
        """Write a table, or some of its `rows`, in LaTeX."""
        return latex_of(self._named(name, rows))

    def _named(self, name: str, rows: pd.DataFrame | None = None) -> Table:
        if name not in self._tables:
            raise InputError(f"{self.path}: it has no table named {name!r}. {suggest(name, self._tables)}")
        table = self._tables[name]
        if rows is None:
            return table
        if lacking := [str(column) for column in table.frame if column not in rows]:
            raise InputError(f"{name}: the rows lack {', '.join(lacking)}. Choose rows of the table, not columns.")
        if rows.empty:
            raise InputError(f"{name}: no row was chosen. Give at least one row of the table.")
        return replace(table, frame=rows.astype(table.frame.dtypes.to_dict()).reset_index(drop=True))


def open_study(path: str | os.PathLike[str], *, derive: bool = False) -> OpenStudy:
    """Open a study folder or an archive.

    A folder gives the results that `wattathlon run` left in it. An archive, a folder that has no tables, or any folder
    with `derive`, is derived from its recordings by this release, in a temporary place. Nothing is measured.
    """
    place = Path(path).expanduser()
    if not place.exists():
        raise InputError(f"{place}: there is no such file or folder. Name a study folder or an archive.")
    if not place.is_dir():
        with opened(place) as folder:
            return _derived(place, folder, sealed_plan(folder))
    if not derive and (place / TABLES_INDEX).is_file():
        _warn_if_stale(place)
        return _loaded(place, place / RESULTS, read_json(place / TABLES_INDEX)["tables"])
    if not (place / DEFAULT_STUDY).is_file():
        remedy = "Name the folder that holds `results`, or run the study first: wattathlon run"
        raise InputError(f"{place}: there is no {DEFAULT_STUDY} to derive its tables by. {remedy}")
    return _derived(place, place, load_plan(place / DEFAULT_STUDY, place, Ledger(place / RAW), as_recorded=True))


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> list[Path]:
    """Write a figure as the workflow does: as a PDF with its fonts embedded, and as a PNG beside it."""
    place = Path(path).expanduser()
    with theme():
        return save(figure, place.parent, place.stem if place.suffix.lower() in (".pdf", ".png") else place.name)


def _derived(name: Path, folder: Path, plan: Plan) -> OpenStudy:
    with tempfile.TemporaryDirectory(prefix="wattathlon-") as scratch:
        return _loaded(name, Path(scratch), derive_tables(plan, folder / RAW, Path(scratch)))


def _loaded(name: Path, results: Path, described: list[Described]) -> OpenStudy:
    try:
        tables = Stages(results).tables(described)
        refuse_newer(results / STUDY_NC.name)
        dataset = xr.load_dataset(results / STUDY_NC.name, decode_timedelta=False)
    except FileNotFoundError as error:
        remedy = f"Pass derive=True, or make it again: wattathlon run -d {name}"
        raise InputError(f"{error.filename}: it is missing. {remedy}") from None
    return OpenStudy(name, dataset, {table.name: table for table in tables})


def _warn_if_stale(folder: Path) -> None:
    traces = folder / INDEXES / "traces.json"
    with chdir(folder):
        signature = raw_signature()
    if not traces.is_file() or read_json(traces).get("raw") != signature:
        remedy = f"Pass derive=True, or bring them up to date: wattathlon run -d {folder}"
        warnings.warn(f"{folder}: its recordings have changed since its tables were made. {remedy}", stacklevel=3)
