"""A table, what it is about, and its CSV file."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from wattathlon.files import replacing

# A spreadsheet would run a cell that starts with one of these. The apostrophe makes the escape reversible.
FORMULA_START = r"^(?=[=+\-@\t\r'])"
Row = dict[Any, Any]


@dataclass(frozen=True)
class Table:
    name: str
    frame: pd.DataFrame
    title: str
    caption: str = ""
    figure: str | None = None
    """The kind of figure that is drawn from it."""
    benchmark: str | None = None

    def write(self, folder: Path) -> dict[str, Any]:
        """Write the CSV file, and return what `read` needs besides it."""
        text = [name for name in self.frame if not pd.api.types.is_numeric_dtype(self.frame[name])]
        columns = [_cells(self.frame[name], name in text) for name in self.frame]
        with replacing(folder / f"{self.name}.csv") as partial, partial.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(chain([list(self.frame)], zip(*columns, strict=True)))
        return {**{key: value for key, value in vars(self).items() if key != "frame"}, "text_columns": text}

    @classmethod
    def read(cls, folder: Path, text_columns: list[str], **described: Any) -> "Table":
        path = folder / f"{described['name']}.csv"
        frame = pd.read_csv(path, dtype=str, keep_default_na=False)
        for name in frame:
            cells = frame[name]
            frame[name] = cells.str.removeprefix("'") if name in text_columns else pd.to_numeric(cells).astype(float)
        return cls(frame=frame, **described)


def _cells(column: pd.Series, is_text: bool) -> list[str]:
    """Format each distinct number once. pandas formats every cell, and most of them repeat."""
    if is_text:
        return column.astype(str).str.replace(FORMULA_START, "'", regex=True).fillna("").tolist()
    codes, values = column.factorize()
    numbers: list[Any] = values.tolist()
    written = [f"{value:z.12g}" if column.dtype.kind == "f" else str(int(value)) for value in numbers]
    return list(map([*written, ""].__getitem__, codes.tolist()))


@dataclass
class Findings:
    """What one recipe made of one benchmark."""

    tables: list[Table] = field(default_factory=list)
    made: dict[str, tuple[str, str]] = field(default_factory=dict)
    """By system: the name of the table that answers, and of its figure if it has one."""
    notes: dict[str, str] = field(default_factory=dict)
    """By system: why there is no answer, or what it lacks."""

    def add(self, table: Table, answered: Iterable[str]) -> None:
        self.tables.append(table)
        self.made |= dict.fromkeys(answered, (table.name, table.name if table.figure else ""))
