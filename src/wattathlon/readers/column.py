"""A column of any length, read block by block, and what can be asked of it.

A column has few shapes: `251.3 W` and `248.9 W` are both `111.1 W`. A rule that treats all digits alike is tried once
on each shape, and not on each cell.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow
import pyarrow.compute as compute
from numpy.typing import NDArray

from wattathlon.readers.recording import Integers
from wattathlon.readers.spool import Kept, Spool
from wattathlon.readers.texts import (
    TEXT,
    Mask,
    Texts,
    arrow_of,
    bytes_of,
    encoded,
    mask_of,
    shaped,
    taken,
    texts_from,
    texts_of,
)
from wattathlon.readers.threads import in_threads

BLOCK_ROWS = 100_000
FEW_CELLS = 200

Block = Callable[[], Texts]
Result = TypeVar("Result")


@dataclass(frozen=True)
class Kinds:
    """A column's different texts or shapes, in the order that they first occur, and which of them each row has."""

    texts: Texts
    counts: Integers
    blocks: list[tuple[Kept, Kept]]
    """The kinds that each block has, and each row's index among those."""

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """Give each row the value of its kind."""
        size = int(self.counts.sum())
        if values.size and (values == values[0]).all():
            return np.full(size, values[0], values.dtype)
        return gathered(self.parts(values), size, values.dtype)

    def parts(self, values: NDArray[Any]) -> Iterator[NDArray[Any]]:
        return (self.in_block(number, values) for number in range(len(self.blocks)))

    def in_block(self, number: int, values: NDArray[Any]) -> NDArray[Any]:
        """Give each row of one block the value of its kind."""
        kinds, index = (fetch() for fetch in self.blocks[number])
        own = values[kinds]
        return np.full(index.size, own[0]) if own.size and (own == own[0]).all() else own.take(index)

    def any_in_block(self, number: int, among: Mask) -> bool:
        return bool(among[self.blocks[number][0]()].any())

    def add(self, values: Integers, to: Integers) -> None:
        """Add to each row the value of its kind."""
        start = 0
        for part in self.parts(values):
            to[start : start + part.size] += part
            start += part.size

    def rows(self) -> list[Integers]:
        """Return the rows of each kind."""
        kind, start = row_type(int(self.counts.sum())), 0
        order, ends = np.empty(self.counts.sum(), kind), np.cumsum(self.counts) - self.counts
        for index in self.parts(np.arange(ends.size, dtype=index_type(ends.size))):
            by_kind, counts = np.argsort(index, kind="stable"), np.bincount(index, minlength=ends.size)
            order[np.repeat(ends - np.cumsum(counts) + counts, counts) + np.arange(index.size)] = start + by_kind
            ends, start = ends + counts, start + index.size
        return np.split(order, ends[:-1])

    def index(self) -> Integers:
        return self.spread(np.arange(len(self.texts), dtype=index_type(len(self.texts))))

    def first_row(self, among: Mask) -> int:
        return int(self.spread(among).argmax())

    def matching(self, pattern: str) -> Mask:
        return _matches(self.texts, pattern)


class Blocks:
    """An Arrow array in parts, each of which is fetched when it is needed."""

    TYPE: Any

    def __init__(self, blocks: list[Block], sizes: Iterable[int], spool: Spool) -> None:
        self._blocks, self.starts, self.spool = blocks, np.cumsum([0, *sizes]), spool
        self._kinds: dict[str, Kinds] = {}

    def __len__(self) -> int:
        return int(self.starts[-1])

    def blocks(self) -> Iterator[Any]:
        return (block() for block in self._blocks)

    def each(self, work: Callable[[int, Any], Result]) -> Iterator[Result]:
        """Yield what `work` makes of each block's number and the block."""
        return in_threads(lambda number: work(number, self._blocks[number]()), range(len(self._blocks)))

    def take(self, rows: Integers) -> Any:
        order = np.argsort(rows, kind="stable")
        ordered = rows[order]
        edges = np.searchsorted(ordered, self.starts)
        parts = (
            taken(self._blocks[number](), ordered[edges[number] : edges[number + 1]] - self.starts[number])
            for number in np.flatnonzero(np.diff(edges))
        )
        return taken(whole(parts, self.TYPE), np.argsort(order, kind="stable"))

    def filter(self, wanted: Any) -> Self:
        """Return the rows where an Arrow array is true."""
        masks = [wanted[start:end] for start, end in pairwise(self.starts)]
        blocks = [
            partial(self._filtered, block, mask) if mask.false_count else block
            for block, mask in zip(self._blocks, masks, strict=True)
        ]
        return type(self)(blocks, [mask.true_count for mask in masks], self.spool)

    @classmethod
    def _filtered(cls, block: Block, mask: Any) -> Any:
        return block().filter(mask) if mask.true_count else whole([], cls.TYPE)

    def _at(self, which: Any) -> Any:
        rows = range(len(self))[which]
        return self.take(np.array([rows]))[0] if isinstance(rows, int) else self.take(np.array(rows, np.int64))


class Numbers(Blocks):
    """Whole numbers that rise, such as each row's line in its file."""

    TYPE = pyarrow.int64()

    @staticmethod
    def kept(numbers: Integers, spool: Spool) -> Block:
        if numbers.size and numbers[-1] - numbers[0] == numbers.size - 1:
            return partial(lambda first, size: arrow_of(first + np.arange(size)), numbers[0], numbers.size)
        return partial(lambda fetch: arrow_of(fetch()), spool.keep(numbers))

    def __getitem__(self, which: Any) -> Any:
        return self.take(which).to_numpy() if np.ndim(which) else self._at(which).as_py()

    def whole(self) -> Integers:
        return gathered((block.to_numpy() for block in self.blocks()), len(self), np.int64)


class Column(Blocks):
    """Stands in for an Arrow array of strings where a table may be too long to hold."""

    TYPE = TEXT

    def __getitem__(self, which: int | slice) -> Any:
        return self._at(which)

    def to_pylist(self) -> list[str]:
        return [text for block in self.blocks() for text in block.to_pylist()]

    def mapped(self, change: Callable[..., Texts], *others: "Column") -> "Column":
        """Return what `change` makes of each block, given with the same rows of other columns."""
        groups = zip(self._blocks, *(other._blocks for other in others), strict=True)
        blocks = [kept(change(*(block() for block in group)), self.spool) for group in groups]
        return Column(blocks, np.diff(self.starts), self.spool)

    def shapes(self) -> Kinds:
        if "shapes" not in self._kinds:
            self._kinds["shapes"] = self.kinds(lambda _, block: shaped(block))
        return self._kinds["shapes"]

    def distinct(self) -> Kinds:
        if "distinct" not in self._kinds:
            self._kinds["distinct"] = self.kinds(lambda _, block: block)
        return self._kinds["distinct"]

    def kinds(self, kind_of: Callable[[int, Texts], Texts]) -> Kinds:
        """Sort the rows by the text that `kind_of` gives each, from a block's number and the block."""

        def of_block(number: int, block: Texts) -> tuple[list[str], Integers, Kept]:
            texts, index = encoded(kind_of(number, block))
            if len(texts) < 2:
                return texts.to_pylist(), np.array([index.size]), partial(np.zeros, index.size, np.int8)
            return texts.to_pylist(), np.bincount(index), self.spool.keep(index.astype(index_type(len(texts))))

        numbers: dict[str, int] = {}
        blocks, counts = [], np.zeros(0, np.int64)
        for texts, own_counts, index in self.each(of_block):
            own = np.array([numbers.setdefault(text, len(numbers)) for text in texts], np.int64)
            counts = np.append(counts, np.zeros(len(numbers) - counts.size, np.int64))
            counts[own] += own_counts
            blocks.append((self.spool.keep(own), index))
        return Kinds(texts_from(list(numbers)), counts, blocks)


Cells = Any
"""`Texts` or a `Column`."""


def column_of(cells: Cells) -> Column:
    if isinstance(cells, Column):
        return cells
    parts = [cells[start : start + BLOCK_ROWS].cast(TEXT) for start in range(0, len(cells), BLOCK_ROWS)]
    return Column([partial(lambda part: part, part) for part in parts], map(len, parts), Spool())


def kept(cells: Texts, spool: Spool) -> Block:
    offsets, data = bytes_of(cells)
    lengths = np.diff(offsets)
    size, longest, kept_data = lengths.size, int(lengths.max(initial=0)), spool.keep(data)
    if longest * size == data.size:
        return lambda: texts_of(np.arange(size + 1) * longest, kept_data())
    kept_lengths = spool.keep(np.append(0, lengths).astype(index_type(longest)))
    return lambda: texts_of(np.cumsum(kept_lengths(), dtype=np.int64), kept_data())


def whole(blocks: Iterable[Texts], kind: Any = TEXT) -> Texts:
    return pyarrow.concat_arrays([pyarrow.nulls(0, kind), *blocks])


def index_type(most: int) -> Any:
    return np.min_scalar_type(-most - 1)


def row_type(size: int) -> Any:
    return np.promote_types(index_type(size), np.int32)


def gathered(parts: Iterable[NDArray[Any]], size: int, kind: Any) -> NDArray[Any]:
    """Join arrays without holding them all."""
    values, start = np.empty(size, kind), 0
    for part in parts:
        values[start : start + part.size] = part
        start += part.size
    return values


def picked(parts: Iterable[NDArray[Any]], selections: list[Integers], kind: Any) -> list[NDArray[Any]]:
    """Return the values in each selection of rows, which must rise, from consecutive parts."""
    found, done, start = [np.empty(rows.size, kind) for rows in selections], [0] * len(selections), 0
    for part in parts:
        for number, (rows, values) in enumerate(zip(selections, found, strict=True)):
            first, end = done[number], int(rows.searchsorted(rows.dtype.type(start + part.size)))
            values[first:end] = part if end - first == part.size else part.take(rows[first:end] - start)
            done[number] = end
        start += part.size
    return found


def matches(cells: Cells, pattern: str) -> Any:
    """Return a mask of the cells that match from start to end, in any letter case."""
    if not isinstance(cells, Column) and len(cells) <= FEW_CELLS:
        return _matches(cells, pattern)
    column = column_of(cells)
    if re.search(r"\d", re.sub(r"\\x\{\w{2,}\}|\{\d+(,\d*)?\}", "", pattern)):
        return gathered((_matches(block, pattern) for block in column.blocks()), len(column), bool)
    return column.shapes().spread(column.shapes().matching(pattern))


def _matches(cells: Texts, pattern: str) -> Mask:
    return mask_of(compute.match_substring_regex(cells, f"^(?:{pattern})$", ignore_case=True))


def distinct(cells: Cells) -> tuple[list[str], Integers]:
    """Return the different texts in the order that they first occur, and each cell's index among them."""
    if isinstance(cells, Column):
        return cells.distinct().texts.to_pylist(), cells.distinct().index()
    found = compute.dictionary_encode(cells)
    return found.dictionary.to_pylist(), found.indices.to_numpy(zero_copy_only=False)


def has_distinct(cells: Cells, least: float, but: str | None = None) -> bool:
    """Tell whether there are more than `least` different texts other than `but`, and hold no more than their hashes."""
    seen, unmerged = [np.empty(0, np.int64)], 0
    for block in column_of(cells).blocks():
        seen.append(np.array([hash(text) for text in encoded(block)[0].to_pylist() if text != but], np.int64))
        unmerged += seen[-1].size
        if seen[0].size + unmerged > least and unmerged > seen[0].size / 4:
            seen, unmerged = [np.unique(np.concatenate(seen), sorted=False)], 0
            if seen[0].size > least:
                return True
    return np.unique(np.concatenate(seen), sorted=False).size > least


def count_changes(cells: Cells) -> int:
    """Count the rows that differ from the one above."""
    count, last = 0, whole([])
    for block in column_of(cells).blocks():
        run = whole([last, block])
        count, last = count + compute.not_equal(run[1:], run[:-1]).true_count, run[-1:]
    return count


def substituted(cells: Cells, pattern: str, replacement: str, shape: str) -> Column:
    """Replace a regular expression, which only cells of this shape can hold."""

    def change(block: Texts) -> Texts:
        may = arrow_of(matches(block, shape))
        changed = compute.replace_substring_regex(block.filter(may), pattern, replacement)
        return compute.replace_with_mask(block, may, changed) if len(changed) else block

    column = column_of(cells)
    return column.mapped(change) if column.shapes().matching(shape).any() else column


def joined(*columns: Cells, by: str = " ") -> Cells:
    if len(columns) == 1:
        return columns[0]
    if any(isinstance(cells, Column) for cells in columns):
        return column_of(columns[0]).mapped(partial(joined, by=by), *map(column_of, columns[1:]))
    return compute.binary_join_element_wise(*(cells.cast(TEXT) for cells in columns), pyarrow.scalar(by, TEXT))
