"""Cutting separated text into columns, a block of lines at a time.

Arrow cuts the lines. The `csv` module reads only those with unusual quotes or too many cells, and the caller judges
only those that may be no data.
"""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute as compute
import pyarrow.csv

from wattathlon.errors import InputError
from wattathlon.readers.column import joined, whole
from wattathlon.readers.recording import Integers
from wattathlon.readers.rows import Header, Row, csv_rows
from wattathlon.readers.texts import (
    TEXT,
    Bytes,
    Mask,
    Texts,
    arrow_of,
    bytes_of,
    encoded,
    is_digit,
    mask_of,
    taken,
    texts_from,
    texts_of,
    with_nulls,
)
from wattathlon.readers.threads import in_threads

BLOCK_CHARACTERS = 1_500_000
MOST_CELLS = 5_000_000
ASCII_PADDING = ' \t"\0'
PADDING = ASCII_PADDING + "\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"
NEWLINE, QUOTE, REMARK = b'\n"#'

Part = tuple[Integers, list[Texts]]
"""Some rows' lines, and their cells by column, without padding."""
Judge = Callable[[Row], bool]
"""Tells whether a row is data, or refuses it. It must pass one that fits, is no remark, and has a number."""


def part_of(rows: list[Row], width: int) -> Part:
    """A short row lacks its last cells."""
    by_column = zip_longest(range(width), *(cells[:width] for _, cells in rows), fillvalue="")
    columns = [compute.utf8_trim(_array_of(cells[1:]), PADDING) for cells in by_column]
    return np.array([line for line, _ in rows], dtype=np.int64), columns


def _array_of(cells: Sequence[Any]) -> Texts:
    try:
        return pyarrow.array(cells, TEXT)
    except UnicodeEncodeError:  # JSON can spell half a character.
        return pyarrow.array([cell.encode(errors="replace") for cell in cells], TEXT)


def split(texts: Iterable[str], header: Header, is_data: Judge, path: Path) -> Iterator[Part]:
    """Yield the rows of data below the header. Each text but the last must end a line."""
    line, rest = 1, ""
    bounded = (part for text in _gathered(texts) for part in _halved(text, len(header.names)))
    for block in in_threads(lambda text: _Block(text, header, path), bounded):
        block = _Block(rest + block.text, header, path) if rest else block
        yield block.part(line, is_data, is_last=False)
        line, rest = block.next_line, block.rest
    if rest:
        yield _Block(rest, header, path).part(line, is_data, is_last=True)


def _gathered(texts: Iterable[str]) -> Iterator[str]:
    waiting: list[str] = []
    for text in texts:
        waiting.append(text)
        if sum(map(len, waiting)) >= BLOCK_CHARACTERS:
            yield "".join(waiting)
            waiting = []
    yield from filter(None, ["".join(waiting)])


def _halved(text: str, width: int) -> list[str]:
    """Short lines below a wide header become many cells."""
    if len(text) * width <= 4 * MOST_CELLS or text.count("\n") * width <= MOST_CELLS:
        return [text]
    middle = text.rfind("\n", 0, len(text) // 2) + 1 or text.find("\n") + 1
    return [text] if middle == len(text) else [*_halved(text[:middle], width), *_halved(text[middle:], width)]


class _Block:
    """Lines that have been cut as if each were a row of data. `part` puts right those that are not."""

    def __init__(self, text: str, header: Header, path: Path) -> None:
        self.text, self._header, self._path, self._separator = text, header, path, str(header.separator)
        self._data, self._width = text.encode(), len(header.names)
        self._columns, self._unusual = self._cut()
        self._plain = _has_number(self._columns)
        self._ran_out, self._read_to, self._first_line, self.next_line = False, 0, 0, 0
        self.rest = ""
        """The start of a row that goes on in the next block."""

    def part(self, first_line: int, is_data: Judge, is_last: bool) -> Part:
        self._first_line, self.next_line = first_line, first_line + self._plain.size
        numbers = np.arange(first_line, self.next_line)
        wanted = numbers > self._header.line
        apart, refusal = self._read_apart(wanted, is_last)
        doubtful = np.flatnonzero(wanted & ~self._plain)
        if wanted.all() and not doubtful.size:
            return numbers, self._columns
        # A header that is repeated at each poll is judged once.
        texts, index = encoded(taken(self._lines, doubtful))
        examples = numbers[doubtful[np.unique(index, return_index=True)[1]]].tolist()
        alike = [next(self._rows([text], line)) for text, line in zip(texts.to_pylist(), examples, strict=True)]
        passed = {row[0] for row in sorted([*apart, *alike]) if is_data(row)}
        if refusal:
            raise refusal
        wanted[doubtful] = np.array([line in passed for line in examples], bool)[index]
        columns = [cells.filter(arrow_of(wanted)) for cells in self._columns]
        return _merged((numbers[wanted], columns), [row for row in apart if row[0] in passed])

    @cached_property
    def _lines(self) -> Texts:
        data = np.frombuffer(self._data, np.uint8)
        return texts_of(np.concatenate([[0], np.flatnonzero(data[:-1] == NEWLINE) + 1, [data.size]]), data)

    def _cut(self) -> tuple[list[Texts], Mask]:
        """Return the columns, and which lines are unusual. Those have been left empty."""
        if '"' not in self.text and not _may_have_long_line(self._data):
            with suppress(pyarrow.ArrowInvalid):
                columns = self._columns_of(self._data)
                return columns, np.zeros(len(columns[0]), bool)
        # Each line is given as many cells as the header.
        lines = compute.ascii_rtrim(self._lines, f"\n {self._separator}")
        unusual = np.diff(bytes_of(self._lines)[0]) > csv.field_size_limit()
        if '"' in self.text:
            mark = re.escape(self._separator)
            cell = rf'(?: *"(?: *[^" ]|"")*" *|[^"{mark}]*)'
            unusual |= ~mask_of(compute.match_substring_regex(lines, rf"^{cell}(?:{mark}{cell})*$"))
            lines = compute.replace_substring_regex(lines, ' +"', '"') if ' "' in self.text else lines
        lacking = self._width - 1 - self._count_separators(lines, unusual)
        unusual |= lacking < 0
        if unusual.any():
            lines, lacking[unusual] = with_nulls(lines, ~unusual).fill_null(""), self._width - 1
        counts, index = np.unique(lacking, return_inverse=True) if np.ptp(lacking) else (lacking[:1], lacking * 0)
        ends = taken(texts_from([self._separator * count + "\n" for count in counts]), index)
        return self._columns_of(bytes_of(joined(lines, ends, by=""))[1]), unusual

    def _count_separators(self, lines: Texts, unusual: Mask) -> Integers:
        """Count those of each line that are in no quotes."""
        offsets, data = bytes_of(lines)
        places = np.flatnonzero(data == ord(self._separator))
        if '"' in self.text:
            quotes = (data == QUOTE) & np.repeat(~unusual, np.diff(offsets))
            places = places[~np.logical_xor.accumulate(quotes)[places]]
        return np.diff(np.searchsorted(places, offsets))

    def _columns_of(self, data: bytes | Bytes) -> list[Texts]:
        names = [str(place) for place in range(self._width)]
        # A thread of Arrow's that let go of Python's memory while Python exits would abort it.
        copy = pyarrow.allocate_buffer(len(data))
        np.frombuffer(copy, np.uint8)[:] = np.frombuffer(data, np.uint8)
        table = pyarrow.csv.read_csv(
            pyarrow.BufferReader(copy),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator, quote_char='"' in self.text and '"', ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, TEXT)),
        )
        columns = [cells.chunk(0) if cells.num_chunks == 1 else whole(cells.chunks) for cells in table.columns]
        if not any(mark in self.text for mark in PADDING if mark != self._separator):
            return columns
        trim, padding = (compute.ascii_trim, ASCII_PADDING) if self.text.isascii() else (compute.utf8_trim, PADDING)
        return [trim(cells, padding) for cells in columns]

    def _read_apart(self, wanted: Mask, is_last: bool) -> tuple[list[Row], InputError | None]:
        """Read the rows that begin in unusual lines, and take all their lines out of `wanted`."""
        rows: list[Row] = []
        for first in np.flatnonzero(self._unusual).tolist():
            if first < self._read_to:
                continue
            try:
                row = next(self._rows(self._lines_from(first), self._first_line + first))
            except InputError as refusal:
                wanted[first:] = False
                return rows, refusal
            is_cut = self._ran_out and not is_last
            rows += [row] if wanted[first] and not is_cut else []
            wanted[first : self._read_to] = False
            if is_cut:
                self.rest, self.next_line = "".join(self._lines[first:].to_pylist()), row[0]
        return rows, None

    def _lines_from(self, first: int) -> Iterator[str]:
        for number in range(first, len(self._lines)):
            self._read_to = number + 1
            yield self._lines[number].as_py()
        self._ran_out = True

    def _rows(self, lines: Iterable[str], first_line: int) -> Iterator[Row]:
        return csv_rows(lines, self._separator, self._path, first_line)


def _may_have_long_line(data: bytes) -> bool:
    """The `csv` module refuses a cell beyond its limit, and takes it for a quote that was never closed."""
    half = csv.field_size_limit() // 2
    return any(data.find(b"\n", start, start + half) < 0 for start in range(0, len(data) - half + 1, half))


def _has_number(columns: list[Texts]) -> Mask:
    """Tell which lines are no remark, and have a cell that begins with a digit."""
    first = _initials(columns[0])
    found = is_digit(first)
    for cells in [] if found.all() else columns[1:]:
        found |= is_digit(_initials(cells))
    return np.asarray(found & (first != REMARK))


def _initials(cells: Texts) -> Bytes:
    """Return each cell's first byte, or 0."""
    offsets, data = bytes_of(cells)
    starts = offsets[:-1]
    return data.take(starts, mode="clip") * (starts < offsets[1:]) if data.size else np.zeros(starts.size, np.uint8)


def _merged(part: Part, rows: list[Row]) -> Part:
    if not rows:
        return part
    lines, columns = part_of(rows, len(part[1]))
    lines = np.append(part[0], lines)
    order = np.argsort(lines, kind="stable")
    return lines[order], [taken(whole(pair), order) for pair in zip(part[1], columns, strict=True)]
