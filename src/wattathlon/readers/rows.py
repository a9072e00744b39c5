"""The rows of a CSV, TSV, xlsx or Parquet file, as text, and which of them is the header."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, time, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any

from wattathlon.errors import InputError, suggest
from wattathlon.files import read_bytes, read_head
from wattathlon.readers.layout import Layout, option
from wattathlon.record.units import spelled

Row = tuple[int, list[str]]
"""A row's line in the file, and its cells."""

SEPARATORS = ("\t", ";", "|", ",")
SPACES = " "
SNIFFED_ROWS = 200
WORKBOOK, OLD_WORKBOOK, PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
VALUE = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?\d|.*\d:\d\d|\[?n/a\]?$", re.IGNORECASE)
TIME_NAME = re.compile(r"\W*(time|date)", re.IGNORECASE)
OTHER_UNIT = re.compile(r"[mun]?s|sec(onds)?|min|h|v|%|.?c|mhz|utc|-|", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    names: list[str]
    line: int
    """The last line before the data."""
    separator: str | None = None
    """None where the file has cells of its own."""
    sheet: str | None = None


def find_header(path: Path, layout: Layout) -> Header | None:
    """Find the row that names the columns, below any titles. None if the file is no table."""
    magic = b"" if path.is_dir() else read_bytes(path, 4)
    if magic == PARQUET:
        return Header(list(parquet_table(path).column_names), 0)
    if magic == OLD_WORKBOOK:
        raise InputError(f"{path}: this is Excel's old format, or a locked workbook. Save it as plain .xlsx or CSV.")
    if magic == WORKBOOK:
        return _sheet_header(path, layout)
    head = read_head(path)
    if head.count("\0") > len(head) / 100 + 1:
        return None
    scored = [_header_in(_sniffed(head, separator), layout, separator) for separator in (*SEPARATORS, SPACES)]
    # Spaces occur inside names and times, so they separate only where nothing else does.
    rivals = scored[:-1] if max(width for width, _ in scored[:-1]) > 1 or not _aligned(head, scored[-1][1]) else scored
    return max(rivals, key=lambda pair: (pair[0], pair[0] == 1 and pair[1] and pair[1].separator == ","))[1]


def sheet_rows(path: Path, header: Header) -> Iterator[Row]:
    return _sheet_rows(_workbook(path)[header.sheet], path)


def text_rows(texts: Iterable[str], separator: str, path: Path | None = None) -> Iterator[Row]:
    """Return the rows of blocks of whole lines."""
    lines = chain.from_iterable(map(io.StringIO, texts))
    return enumerate(map(_split_at_spaces, lines), start=1) if separator == SPACES else csv_rows(lines, separator, path)


def csv_rows(lines: Iterable[str], separator: str, path: Path | None, first_line: int = 1) -> Iterator[Row]:
    """With no `path` to name in an error, the rows just end."""
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=False), first_line
    try:
        for cells in reader:
            yield line, cells
            line = first_line + reader.line_num
    except csv.Error:
        if path:
            raise InputError(f"{path}: line {line}: a quote is never closed. Close or delete it.") from None


def parquet_table(path: Path) -> Any:
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.read_table(pyarrow.BufferReader(read_bytes(path)))
        return table.rename_columns(table.column_names)  # Arrow decodes the names only when asked.
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError):
        raise InputError(f"{path}: the Parquet file is cut short or damaged. Copy it again.") from None


def _split_at_spaces(line: str) -> list[str]:
    """Keep a time with its date, and a unit with its name or number."""
    return re.findall(r'"[^"]*"|\S+(?:(?<=\d) \d\d?:\d\d\S*| [(\[][^)\]]*[)\]]|(?<=\d) [mk]?(?:Wh?|J)\b)?', line)


def _sniffed(head: str, separator: str) -> list[Row]:
    return list(islice(text_rows([head], separator), SNIFFED_ROWS))


def _aligned(head: str, header: Header | None) -> bool:
    rows = [cells for line, cells in _sniffed(head, SPACES) if header and line > header.line and _is_data(cells)]
    return bool(header and rows and len(rows[0]) == len(header.names))


def filled(cells: Iterable[str]) -> list[str]:
    """Return the cells without their padding, up to the last that holds something."""
    kept = [cell.strip().strip('"') for cell in cells]
    while kept and not kept[-1]:
        kept.pop()
    return kept


def _is_data(cells: list[str]) -> bool:
    """A header may number its columns after naming the time."""
    return any(map(VALUE.match, cells)) and not TIME_NAME.match(cells[0]) and not cells[0].startswith("#")


def _header_in(rows: list[Row], layout: Layout, separator: str | None) -> tuple[int, Header | None]:
    """Return the header, and how many columns it shares with the data."""
    rows = [(line, kept) for line, cells in rows if (kept := filled(cells))]
    widths = sorted(len(cells) for _, cells in rows if _is_data(cells))
    if not widths:
        return 0, None
    usual = widths[len(widths) // 2]
    if layout.header:
        first = next(line for line, cells in rows if _is_data(cells) and len(cells) >= usual)
        return min(usual, len(layout.header)), Header(list(layout.header), first - 1, separator)
    # The first of the widest rows that data follows: a title is narrower, and a repeated header comes later.
    last_data = max(line for line, cells in rows if _is_data(cells))
    worded = [index for index, (line, cells) in enumerate(rows) if line < last_data and not _is_data(cells)]
    if not worded:
        return 0, None
    named = {index: min(sum(map(bool, rows[index][1])), widths[-1]) for index in worded}
    widest = max(worded, key=lambda index: (named[index], _precedes_data(rows, index), -index))
    line, names = rows[widest]
    if sum(_is_data(cells) and len(cells) >= len(names) for _, cells in rows[:widest]) > len(widths) / 2:
        return 0, None
    names = [names[0].lstrip("# "), *names[1:]]
    if names[0] == "" and separator == SPACES:
        names = names[1:]
    if _is_units(rows[widest + 1][1]):
        line, units = rows[widest + 1]
        units = [unit.strip("()[] ") for unit in units] + [""] * len(names)
        names = [f"{name} [{unit}]" if unit else name for name, unit in zip(names, units, strict=False)]
    return min(len(names), widths[-1] if usual > 1 else 1), Header(names, line, separator)


def _precedes_data(rows: list[Row], index: int) -> bool:
    below = rows[index + 1][1]
    return not _is_units(rows[index][1]) and (_is_data(below) or _is_units(below))


def _is_units(cells: list[str]) -> bool:
    bare = [cell.strip("()[] ") for cell in cells]
    return any(map(spelled, bare)) and all(spelled(unit) or OTHER_UNIT.fullmatch(unit) for unit in bare)


def _workbook(path: Path) -> Any:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):
            return openpyxl.load_workbook(io.BytesIO(read_bytes(path)), read_only=True, data_only=True)
    except Exception:  # A damaged archive or part raises whatever its parser does.
        raise InputError(f"{path}: not a readable .xlsx workbook. Unpack it, or save it again as .xlsx.") from None


def _sheet_header(path: Path, layout: Layout) -> Header | None:
    sheets = {sheet.title: sheet for sheet in _workbook(path).worksheets}
    if layout.sheet and layout.sheet not in sheets:
        raise InputError(f"{path}: no sheet is named {layout.sheet!r}. {suggest(layout.sheet, sheets)}")
    tables = []
    for title in [layout.sheet] if layout.sheet else sheets:
        width, header = _header_in(list(islice(_sheet_rows(sheets[title], path), SNIFFED_ROWS)), layout, None)
        tables += [Header(header.names, header.line, None, title)] if header and width > 1 else []
    if len(tables) > 1:
        titles = ", ".join(str(header.sheet) for header in tables)
        raise InputError(f"{path}: several sheets hold a table: {titles}. Name one with {option('sheet')}.")
    return tables[0] if tables else None


def _sheet_rows(sheet: Any, path: Path) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs state too small a range.
    try:
        for line, values in enumerate(sheet.iter_rows(values_only=True), start=1):
            yield line, [_cell_text(value) for value in values]
    except Exception:
        raise InputError(f"{path}: the sheet {sheet.title!r} is damaged. Save the workbook again.") from None


def _cell_text(value: Any) -> str:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, float):
        # Three decimals alone could be taken for a group of thousands.
        return re.sub(r"(\.\d{3})$", r"\g<1>0", repr(value))
    return "" if value is None else str(value.total_seconds() if isinstance(value, timedelta) else value)
