"""Logs that are a tool's screen output or JSON, poll after poll, perhaps with times that a shell loop added."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wattathlon.errors import InputError
from wattathlon.files import read_head, read_log, read_text
from wattathlon.readers.grid import Grid
from wattathlon.readers.layout import Layout
from wattathlon.readers.rows import SEPARATORS

ADDED_TIME = "time"
CLOCK = r"\d\d:\d\d:\d\d(?:\.\d+|,\d{9})?"
STAMP = (
    rf"\[?(?P<time>\d{{10}}(?:\d{{3}}){{0,3}}(?:\.\d+)?|(?:\d{{4}}[-/]\d\d[-/]\d\d[T _])?{CLOCK}(?:Z| ?[-+]\d\d:?\d\d)?"
    rf"|[A-Z][a-z]{{2}},? [\w ]{{5,11}} {CLOCK}(?: [AP]M)?(?: [A-Z]{{3,5}}| [-+]\d+)?(?: \d{{4}})?)\]?(?:[ \t,;:]|$)"
)
"""What `date` prints, on a line of its own or before each line of the tool's."""
STAMPED = re.compile(STAMP)
SPACED_CELL = re.compile(
    r"# Entity|^ *[A-Za-z][\w-]* \d+(?!\S)|\[.*?\]"
    r"|\S+(?:(?<=/) +\S+)?(?: (?:[mk]?W|\S?C|%|MHz|[MG]B|Mb/s|\(\w+\))(?!\S))?"
)


@dataclass(frozen=True)
class Line:
    number: int
    time: str
    text: str


@dataclass(frozen=True)
class Table:
    header: Line
    lines: list[Line] = field(default_factory=list)
    """All that follows, up to the next header."""
    above: str = ""
    """The line before the header."""


Record = tuple[Line, dict[str, str]]


def has_line(path: Path, pattern: str) -> bool:
    """Tell whether a line near the top starts like this, after any added time."""
    return re.search(rf"^(?:{STAMP})?[ \t]*+(?:{pattern})", read_head(path), re.MULTILINE) is not None


class Polls:
    def __init__(self, path: Path) -> None:
        may_be_json = read_head(path).lstrip().startswith(("{", "["))
        self.path, self._text = path, (read_text if may_be_json else read_log)(path).lstrip("\0")
        self.warnings: list[str] = []

    def lines(self, stamped: bool = True) -> Iterator[Line]:
        """Give each line the latest time. Unless they are `stamped`, a time that starts a line is the tool's own."""
        *whole, torn = self._text.split("\n")
        time = ""
        for number, text in enumerate(whole, start=1):
            stamp = STAMPED.match(text)
            if stamp and (stamped or not text[stamp.end() :].strip()):
                time, text = stamp["time"], text[stamp.end() :]
            if text.strip():
                yield Line(number, time, text.rstrip())
        if torn.strip():
            self._cut_short(len(whole) + 1)

    def tables(self, header: str) -> list[Table]:
        """Split at the lines that start like `header`."""
        first = re.search(rf"^(?:{STAMP})?[ \t]*(?:{header})", self._text, re.MULTILINE)
        starts, above = re.compile(rf"\s*(?:{header})"), ""
        tables: list[Table] = []
        for line in self.lines(stamped=bool(first and first["time"])):
            if starts.match(line.text):
                tables.append(Table(line, above=above))
            elif tables:
                tables[-1].lines.append(line)
            above = line.text
        return tables

    def documents(self) -> Iterator[tuple[Line, Any]]:
        """Yield each JSON document. Banners and times may stand between them."""
        text, start, number, time = self._text, 0, 1, ""
        opening, any_whole = re.compile(r"\s*(\{|\[\s*[\[\]{])"), False
        while start < len(text):
            end = text.find("\n", start) + 1 or len(text)
            if stamp := STAMPED.match(text[start:end]):
                time, start = stamp["time"], start + stamp.end()
            if text[start:end].strip() and (opened := opening.match(text, start)):
                try:
                    document, end = json.JSONDecoder().raw_decode(text, opened.start(1))
                except (ValueError, RecursionError) as error:
                    stop = getattr(error, "pos", start)
                    if any_whole and "\n" not in text[stop:].strip():
                        return self._cut_short(number)
                    place = f"{self.path}: line {text.count(chr(10), 0, stop) + 1}"
                    raise InputError(f"{place}: the JSON is cut short or damaged. Delete that poll.") from None
                any_whole = True
                yield Line(number, time, ""), document
            start, number = end, number + text.count("\n", start, end)

    def spaced(self, table: Table, row: str) -> Iterator[Record]:
        """Read the lines that start like `row`, in a table that is laid out with spaces."""
        heads = list(SPACED_CELL.finditer(table.header.text))
        names, starts = [head[0].strip() for head in heads], [0, *(head.start() for head in heads[1:])]
        for line in table.lines:
            if re.match(rf"\s*(?:{row})", line.text):
                yield self.record(line, names, _aligned(line.text, starts) or SPACED_CELL.findall(line.text))

    def comma_separated(self, header: str, layout: Layout) -> Grid:
        """Each poll may bring a header with other columns. With one header and no added times, it is a plain table."""
        tables = self.tables(header)
        if len(tables) < 2 and len({line.time for table in tables for line in table.lines}) < 2:
            return Grid.load(self.path, layout)
        return self.grid(
            self.record(line, cells_of(table.header, table.header), cells_of(line, table.header))
            for table in tables
            for line in table.lines
            if "," in line.text and re.match(r"\S*\d", line.text)
        )

    def record(self, line: Line, names: list[str], cells: list[str]) -> Record:
        if len(cells) != len(names):
            cause = f"it has {len(cells)} cells, but its header names {len(names)}."
            raise InputError(f"{self.path}: line {line.number}: {cause} Correct or delete the line.")
        return line, {name: cell.strip() for name, cell in zip(names, cells, strict=True)}

    def grid(self, records: Iterable[Record], remedy: str = "Name the tool's output, as it was written.") -> Grid:
        records = list(records)
        if not records:
            raise InputError(f"{self.path}: it holds no row of readings. {remedy}")
        # One time above them all says only when the tool was started.
        if len({line.time for line, _ in records}) > 1:
            records = [(line, {ADDED_TIME: line.time, **cells}) for line, cells in records]
        names = list(dict.fromkeys(name for _, cells in records for name in cells))
        rows = ((line.number, [cells.get(name, "") for name in names]) for line, cells in records)
        grid = Grid.of_rows(self.path, names, rows)
        grid.warnings.extend(self.warnings)
        return grid

    def _cut_short(self, number: int) -> None:
        self.warnings.append(f"{self.path.name}: what starts at line {number} looks cut short and was left out")


def cells_of(line: Line, header: Line) -> list[str]:
    """Split a line as its header is split: at tabs, at what a spreadsheet put there, or else at spaces."""
    separator = next((mark for mark in SEPARATORS if mark in header.text.strip()), None)
    try:
        cells = (
            next(csv.reader([line.text], delimiter=separator, skipinitialspace=True))
            if separator
            else line.text.split()
        )
    except csv.Error:
        cells = [line.text]
    return [cell.strip().strip('"') for cell in cells]


def _aligned(text: str, starts: list[int]) -> list[str]:
    """Cut a line where its header's names start, if its cells start there too. Some may be blank, or hold spaces."""
    cells = [text[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]
    flush = all(
        not cell.strip() or (cell[0] != " " and text[at - 1] == " ")
        for at, cell in zip(starts[1:], cells[1:], strict=True)
    )
    return cells if flush and len(SPACED_CELL.findall(cells[0])) == 1 else []
