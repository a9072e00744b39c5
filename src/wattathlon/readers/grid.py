"""A table as columns of text, whose errors name the file, the line and the column."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute as compute

from wattathlon.errors import InputError, suggest
from wattathlon.files import log_blocks
from wattathlon.readers.column import Cells, Column, Numbers, column_of, distinct, joined, kept, matches, whole
from wattathlon.readers.layout import Layout, option
from wattathlon.readers.recording import Integers
from wattathlon.readers.rows import (
    SPACES,
    VALUE,
    Header,
    Row,
    filled,
    find_header,
    parquet_table,
    sheet_rows,
    text_rows,
)
from wattathlon.readers.splitting import PADDING, Judge, Part, part_of, split
from wattathlon.readers.spool import Spool
from wattathlon.readers.texts import Texts, arrow_of

__all__ = ["PADDING", "Grid", "Texts", "distinct", "integers", "joined", "matches", "words"]

CHUNK_ROWS = 50_000


@dataclass(frozen=True)
class Grid:
    path: Path
    columns: dict[str, Cells]
    lines: Integers | Numbers
    separator: str | None = None
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def load(cls, path: Path, layout: Layout) -> "Grid":
        """Read a table into Arrow arrays."""
        return cls.open(path, layout)._in_memory()

    @classmethod
    def open(cls, path: Path, layout: Layout) -> "Grid":
        """Read a table of any length. Each of its columns is a `Column`."""
        grid = cls._whole(path, layout)
        for column, wanted in layout.where.items():
            grid = grid._where(grid.named(column, "where"), wanted)
        return grid

    @classmethod
    def _whole(cls, path: Path, layout: Layout) -> "Grid":
        header = find_header(path, layout)
        if header is None:
            remedy = f"Add a row that names the columns, or name them with {option('header')}."
            raise InputError(f"{path}: no header with rows of values below it was found. {remedy}")
        if header.separator is None and header.sheet is None:
            table = parquet_table(path)
            cells = (column_of(_as_texts(column)) for column in table.columns)
            return cls(path, dict(zip(_distinct(header.names), cells, strict=True)), np.arange(1, table.num_rows + 1))
        if header.separator is None:
            return cls._of_parts(path, header.names, _judged(sheet_rows(path, header), header, path))
        last = ""
        texts = (last := text for text in log_blocks(path))
        try:
            grid = cls._of_parts(path, header.names, _text_parts(texts, header, path))
        except InputError:
            deque(texts, maxlen=0)  # Damage to the file is told before any fault of a row.
            raise
        grid = replace(grid, separator=header.separator)
        return grid if last.endswith("\n") else grid._without_torn_row()

    @classmethod
    def of_rows(cls, path: Path, names: list[str], rows: Iterable[Row]) -> "Grid":
        """Gather rows, of which none may be longer than `names`. A short one lacks its last cells."""
        return cls._of_parts(path, names, _in_parts(iter(rows), len(names)))._in_memory()

    @classmethod
    def _of_parts(cls, path: Path, names: list[str], parts: Iterable[Part]) -> "Grid":
        spool, lines, sizes = Spool(), [], []
        blocks: list[list[Callable[[], Texts]]] = [[] for _ in names]
        for numbers, columns in parts:
            lines.append(Numbers.kept(numbers, spool))
            sizes.append(numbers.size)
            for own, cells in zip(blocks, columns, strict=True):
                own.append(kept(cells, spool))
        named = {name: Column(own, sizes, spool) for name, own in zip(_distinct(names), blocks, strict=True)}
        return cls(path, named, Numbers(lines, sizes, spool))

    def _in_memory(self) -> "Grid":
        columns = {name: whole(cells.blocks()) for name, cells in self.columns.items()}
        return replace(
            self, columns=columns, lines=self.lines.whole() if isinstance(self.lines, Numbers) else self.lines
        )

    def __len__(self) -> int:
        return len(self.lines)

    def only(self, rows: Any) -> "Grid":
        """Return the rows with these indices, or those where a mask is true."""
        if rows.dtype != bool:
            taken = {name: cells.take(rows) for name, cells in self.columns.items()}
            return replace(self, columns=taken, lines=self.lines[rows])
        wanted = arrow_of(rows)
        columns = {name: cells.filter(wanted) for name, cells in self.columns.items()}
        lines = self.lines.filter(wanted) if isinstance(self.lines, Numbers) else self.lines[rows]
        return replace(self, columns=columns, lines=lines)

    def find(self, *patterns: str) -> str | None:
        """Return the column whose `words` match the earliest of these regular expressions."""
        found = (name for pattern in patterns for name in self.columns if re.fullmatch(pattern, words(name)))
        return next(found, None)

    def named(self, wanted: str, key: str) -> str:
        """Return the column that a user has named with the option `key`."""
        alike = [name for name in self.columns if words(name) == words(wanted)]
        if wanted not in self.columns and len(alike) != 1:
            cause = f"{option(key)} names {wanted!r}, but no column has that name."
            raise InputError(f"{self.path}: {cause} {suggest(wanted, self.columns)}")
        return wanted if wanted in self.columns else alike[0]

    def texts(self, column: str) -> list[str]:
        texts: list[str] = self.columns[column].to_pylist()
        return texts

    def error(self, row: int, column: str, message: str) -> InputError:
        cell = self.columns[column][int(row)].as_py()
        return InputError(f"{self.path}: line {self.lines[row]}, column {column!r}: {cell[:60]!r} {message}")

    def _where(self, column: str, wanted: list[str]) -> "Grid":
        texts, index = distinct(self.columns[column])
        for text in (text for text in wanted if text not in texts):
            near = ", ".join(map(repr, get_close_matches(text, texts, n=5, cutoff=0)))
            cause = f"{option('where')} asks for {text!r} in the column {column!r}, but no row that it takes has that."
            raise InputError(f"{self.path}: {cause} The nearest are {near}. Write it as the table does, in quotes.")
        return self.only(np.array([text in wanted for text in texts])[index])

    def _without_torn_row(self) -> "Grid":
        """A writer that is killed leaves part of a row, whose 200 W may read as 2."""
        if len(self) < 3:
            return self
        *earlier, last = zip(*(cells[-20:].to_pylist() for cells in self.columns.values()), strict=True)
        end = len(filled(last)) - 1
        above = [row[end] for row in earlier if row[end]]
        forms = {re.sub(r"\d", "0", cell).lstrip("0") for cell in above}
        cut_cell = above and (
            (above[-1].startswith(last[end]) and all(len(cell) > len(last[end]) for cell in above))
            or (len(above) > 4 and len(forms) == 1 and _starts(forms.pop(), re.sub(r"\d", "0", last[end]).lstrip("0")))
        )
        if not cut_cell and end + 1 >= min(len(filled(row)) for row in earlier):
            return self
        self.warnings.append(f"{self.path.name}: line {self.lines[-1]} looks cut short and was left out")
        return self.only(np.append(np.ones(len(self) - 1, bool), False))


def words(name: str) -> str:
    """Spell a name in lower case with single spaces: `GPU_Power (W)` and `gpuPower[W]` give `gpu power w`."""
    parted = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+|%", parted.lower()))


def integers(parts: Any, name: str) -> Integers:
    """Return a group of digits from `extract_regex` as numbers, with 0 where it is empty."""
    return np.asarray(compute.utf8_lpad(parts.field(name), 1, "0").cast("int64"), dtype=np.int64)


def _starts(whole: str, part: str) -> bool:
    return whole != part and whole.startswith(part)


def _text_parts(texts: Iterable[str], header: Header, path: Path) -> Iterator[Part]:
    if header.separator == SPACES:
        return _judged(text_rows(texts, SPACES), header, path)
    return split(texts, header, _judge(header, path), path)


def _judged(rows: Iterator[Row], header: Header, path: Path) -> Iterator[Part]:
    return _in_parts(filter(_judge(header, path), (row for row in rows if row[0] > header.line)), len(header.names))


def _in_parts(rows: Iterator[Row], width: int) -> Iterator[Part]:
    while chunk := list(islice(rows, CHUNK_ROWS)):
        yield part_of(chunk, width)


def _judge(header: Header, path: Path) -> Judge:
    width = len(header.names)
    # A unit from a row of its own has been added to its name.
    bare = [re.sub(r" \[[^\]]*\]$", "", name).strip(PADDING) for name in header.names]
    known = {*bare, *header.names} - {""}

    def is_data(row: Row) -> bool:
        line, cells = row
        first = cells[0].strip(PADDING) if cells else ""
        if first.startswith("#") or not (first or "".join(cells).strip(PADDING)):
            return False
        if not first[:1].isdigit() and known.intersection(held := filled(cells)) and not any(map(VALUE.match, held)):
            if held not in (filled(bare), filled(header.names)) and len(held) > 1:
                cause = "this is a second header, and not like the first."
                raise InputError(f"{path}: line {line}: {cause} Give the rows from here on a file of their own.")
            return False
        if len(cells) > width and len(filled(cells)) > width:
            raise InputError(
                f"{path}: line {line}: it has {len(filled(cells))} cells, but the header names {width}. "
                "Name every column, and put quotes around numbers and texts that hold the separator."
            )
        if header.separator and cells[-1].count("\n") > 1 and len(cells) <= width and header.separator in cells[-1]:
            _refuse_swallowed_rows(cells[-1], header, f"{path}: line {line}")
        return True

    return is_data


def _refuse_swallowed_rows(cell: str, header: Header, place: str) -> None:
    if cell.split("\n")[1].count(str(header.separator)) == len(header.names) - 1:
        raise InputError(f"{place}: a quote is never closed. Close or delete it.")


def _distinct(names: list[str]) -> list[str]:
    cleaned = [" ".join(name.strip(PADDING).split()) or f"#{number}" for number, name in enumerate(names, start=1)]
    return [
        f"{name} #{cleaned[:index].count(name) + 1}" if name in cleaned[:index] else name
        for index, name in enumerate(cleaned)
    ]


def _as_texts(column: Any) -> Texts:
    if pyarrow.types.is_duration(column.type):
        column = compute.divide(column.cast(pyarrow.duration("ns")).cast(pyarrow.int64()).cast("double", False), 1e9)
    try:
        texts = column.cast(pyarrow.large_string()).combine_chunks()
    except pyarrow.ArrowException:
        return pyarrow.array([""] * len(column), pyarrow.large_string())
    if pyarrow.types.is_floating(column.type):
        texts = compute.replace_substring_regex(texts, r"(\.\d{3})$", r"\1e0")  # Not a group of thousands.
    return compute.utf8_trim(texts.fill_null(""), PADDING)
