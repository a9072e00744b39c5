"""The data dictionary: a row for each file of data, and one for each of its variables or columns."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import pandas as pd

from wattathlon.analysis.glossary import Term, explain
from wattathlon.analysis.table import Table
from wattathlon.archive.deriving import TABLES_INDEX
from wattathlon.archive.describing.parts import DICTIONARY, PARTS
from wattathlon.archive.layout import ATTEMPTS, STUDY_NC
from wattathlon.files import read_json
from wattathlon.pipeline.stages import TABLES, TRACES

COLUMNS = ["file", "name", "dimensions", "type", "unit", "meaning"]
OF_A_TRACE = "One file for each recording, as a CF contiguous ragged array: row_size is each meter's stretch of sample"
Row = tuple[str, str, str, str, str, str]


def write_dictionary(folder: Path) -> None:
    study = list(_variables(folder / STUDY_NC, STUDY_NC.as_posix()))
    pattern = f"{TRACES.as_posix()}/*.nc"
    # All traces have the same variables, but each says something else about itself.
    traces = [row for path in sorted((folder / TRACES).glob("*.nc"))[:1] for row in _variables(path, pattern)]
    coordinates = {name: Term(meaning, unit) for _, name, dimensions, _, unit, meaning in study if dimensions == "run"}
    rows = [*study, *traces, *_tables(folder, coordinates)]
    Table(DICTIONARY.stem, pd.DataFrame(rows, columns=COLUMNS), "Data dictionary").write(folder)


def tables_in(folder: Path) -> dict[Path, dict[str, Any]]:
    """Give each table with what its analysis said of it."""
    listed = read_json(folder / TABLES_INDEX)["tables"] if (folder / TABLES_INDEX).exists() else []
    described = {one["name"]: one for one in listed}
    return {path.relative_to(folder): described.get(path.stem, {}) for path in sorted((folder / TABLES).glob("*.csv"))}


def _variables(path: Path, shown: str) -> Iterator[Row]:
    with netCDF4.Dataset(path) as dataset:
        yield shown, "", "", "NetCDF", "", OF_A_TRACE if "featureType" in dataset.ncattrs() else dataset.summary
        for name, variable in dataset.variables.items():
            attributes = {key: variable.getncattr(key) for key in variable.ncattrs()}
            meanings = attributes.get("flag_meanings", "").split()
            flags = ", ".join(map("{} {}".format, attributes.get("flag_values", []), meanings))
            meaning = "; ".join(filter(None, [attributes.get("long_name"), attributes.get("comment"), flags]))
            stored = np.dtype(variable.dtype)
            kind = "text" if stored.kind in "SU" else stored.name
            dimensions = variable.dimensions[:-1] if stored.kind == "S" else variable.dimensions
            yield shown, name, ", ".join(dimensions), kind, attributes.get("units", ""), meaning


def _tables(folder: Path, coordinates: dict[str, Term]) -> Iterator[Row]:
    attempts = {Path(ATTEMPTS): {"title": PARTS[Path(ATTEMPTS)]}} if (folder / ATTEMPTS).exists() else {}
    for path, described in (tables_in(folder) | attempts).items():
        about = ". ".join(filter(None, [described.get("title"), described.get("caption")]))
        yield path.as_posix(), "", "", "CSV", "", about
        with (folder / path).open(encoding="utf-8", newline="") as file:
            columns = next(csv.reader(file), [])
        for column in columns:
            term = explain(path.stem, column, coordinates) or Term("")
            is_text = column in described["text_columns"] if "text_columns" in described else not term.unit
            kind = "text" if is_text else "number"
            yield path.as_posix(), column, "", kind, term.unit, term.meaning
