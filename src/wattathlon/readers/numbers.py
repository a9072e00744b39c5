"""Numbers as people write them: either decimal mark, grouped digits, units, and words for no value."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as compute

from wattathlon.readers.column import Column, Kinds, Result, column_of, gathered, index_type
from wattathlon.readers.grid import Grid, Texts, distinct, matches
from wattathlon.readers.layout import Layout, option
from wattathlon.readers.recording import Floats, Integers
from wattathlon.readers.texts import Mask, bytes_of, mask_of, shaped, spans, stretches, with_nulls

NO_VALUE = (
    r"|[-\x{2013}\x{2014}?]+|[-+]?(nan|inf(inity)?)|\\N|#.*|\[.*\]|n/?a\b.*|n\.a\.|null|none|nil|missing|undefined"
    r"|err(or)?!?|unknown( error)?|no ?(data|reading|value)|not (supported|available)|offline|time ?out"
)
GROUPING_MARKS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
GROUPING = f"[{GROUPING_MARKS}]"
NUMBER = rf"[-+]?(?:\d{{1,3}}(?:{GROUPING}\d{{3}})+(?:[.,]\d*)?|[\d.,]*\d\.?)(?:[eE][-+]?\d+)?"
WITH_UNIT = rf"^'?(?P<number>{NUMBER})[\s\x{{a0}}\x{{202f}}]*(?P<unit>[\pL%\x{{b0}}]*)$"
MARKS = {".": (r"\.", ","), ",": (",", r"\.")}
MARKED = r".*[.,].*"
MINUS = "\N{MINUS SIGN}"
TRIED_CELLS = 200


@dataclass(frozen=True)
class Written:
    """A column whose cells are all numbers, or words for no value. Each array has an entry for each of its shapes."""

    cells: Column
    shapes: Kinds
    has_value: Mask
    margins: tuple[Integers, Integers]
    """The bytes before the number and after it."""
    changes: dict[tuple[str, str], Mask]
    """What to replace in a number, and which shapes hold it."""
    units: list[str]
    unit_index: Integers

    def digits(self, number: int, cells: Texts) -> Texts:
        """Return each number of a block with a decimal point and no grouping, or null."""
        if self.shapes.any_in_block(number, self.margins[0] + self.margins[1] > 0):
            offsets, data = bytes_of(cells)
            before, after = (self.shapes.in_block(number, margin) for margin in self.margins)
            cells = stretches(data, offsets[:-1] + before, offsets[1:] - after)
        for (old, new), holds in self.changes.items():
            cells = compute.replace_substring(cells, old, new) if self.shapes.any_in_block(number, holds) else cells
        lacks_values = self.shapes.any_in_block(number, ~self.has_value)
        return with_nulls(cells, self.shapes.in_block(number, self.has_value)) if lacks_values else cells

    def each(self, work: Callable[[Texts], Result]) -> Iterator[Result]:
        """Yield what `work` makes of each block's `digits`."""
        return self.cells.each(lambda number, cells: work(self.digits(number, cells)))

    def blocks(self) -> Iterator[Floats]:
        return self.each(lambda digits: digits.cast("double").to_numpy(zero_copy_only=False))

    def values(self) -> Floats:
        return gathered(self.blocks(), len(self.cells), np.float64)


def is_numeric(grid: Grid, column: str) -> bool:
    """Tell whether most of a column's first values are numbers."""
    tried: list[bool] = []
    for block in column_of(grid.columns[column]).blocks():
        for cells in (block[:TRIED_CELLS], block[TRIED_CELLS:]):
            valued = cells.filter(~matches(cells, NO_VALUE))[: TRIED_CELLS - len(tried)]
            tried += compute.match_substring_regex(valued, WITH_UNIT).to_pylist()
            if len(tried) == TRIED_CELLS:
                return sum(tried) > len(tried) / 2
    return sum(tried) > len(tried) / 2


def numbers(grid: Grid, column: str, layout: Layout) -> tuple[Floats, list[str], Integers]:
    """Return a column's values with NaN for none, the units that its cells state, and each cell's index among them."""
    found = written(grid, column, layout)
    return found.values(), found.units, found.shapes.spread(found.unit_index)


def written(grid: Grid, column: str, layout: Layout) -> Written:
    """Find how a column's numbers are written, or refuse the first cell that is none."""
    cells = column_of(grid.columns[column])
    shapes = cells.kinds(lambda _, block: shaped(block, leading_zeros=True))
    signed = compute.replace_substring(shapes.texts, MINUS, "-")
    parts = compute.extract_regex(signed, WITH_UNIT)
    has_value = mask_of(parts.is_valid())
    if (refused := ~has_value & ~matches(signed, NO_VALUE)).any():
        raise grid.error(shapes.first_row(refused), column, "is not a number. Correct it, or write N/A for no value.")
    number = compute.struct_field(parts, "number").fill_null("0")
    texts = compute.replace_substring_regex(number, rf"{GROUPING}|^\+", "")
    mark = layout.decimal or _decimal_mark(grid, column, shapes, texts)
    if (wrong := ~matches(texts, _written_with(mark))).any():
        cause = f"is not a number with the decimal mark {mark!r}, which the others have."
        remedy = f"Write all alike, or give the mark with {option('decimal')}."
        raise grid.error(shapes.first_row(wrong), column, f"{cause} {remedy}")
    before, length = spans(signed, WITH_UNIT)["number"]
    margins = before, (np.diff(bytes_of(signed)[0]) - before - length) * has_value
    changes = [(MINUS, "-"), *((old, "") for old in f"{GROUPING_MARKS}+{',' if mark == '.' else '.'}"), (",", ".")]
    holding = {
        pair: mask_of(compute.match_substring(shapes.texts if pair[0] == MINUS else number, pair[0]))
        for pair in changes
    }
    units, index = distinct(compute.struct_field(parts, "unit").fill_null(""))
    needed = {pair: holds for pair, holds in holding.items() if holds.any()}
    return Written(cells, shapes, has_value, margins, needed, units, index.astype(index_type(len(units))))


def _written_with(mark: str) -> str:
    decimal, group = MARKS[mark]
    return rf"-?([1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}}|\d*)({decimal}\d*)?(e[-+]?\d+)?"


def _decimal_mark(grid: Grid, column: str, shapes: Kinds, texts: Texts) -> str:
    """Go by the numbers that only one mark explains: in this column, or else in the others."""
    fits = {mark: matches(texts, _written_with(mark)) for mark in MARKS}
    if not all(fit.all() for fit in fits.values()):
        return max(fits, key=lambda mark: shapes.counts[fits[mark]].sum())
    either = np.flatnonzero(matches(texts, MARKED))
    if not either.size:
        return "."
    shown = {mark for cells in grid.columns.values() for mark in MARKS if _proves(cells[:1000], mark)}
    if len(shown) == 1 and not _looks_grouped(texts, either, next(iter(shown))):
        return shown.pop()
    points_only = not matches(texts, ".*,.*").any()
    if points_only and grid.separator != ";" and not _looks_grouped(texts, either, "."):
        return "."
    cause = "may have three decimals or a group of thousands."
    raise grid.error(
        shapes.first_row(matches(texts, MARKED)), column, f"{cause} Give the decimal mark with {option('decimal')}."
    )


def _proves(cells: Texts, mark: str) -> bool:
    other = "," if mark == "." else "."
    return bool((matches(cells, _written_with(mark)) & ~matches(cells, _written_with(other))).any())


def _looks_grouped(texts: Texts, marked: Integers, mark: str) -> bool:
    """Beside 980 and 995, 1.020 is hardly about one."""
    small = matches(texts.take(marked), rf"\d{MARKS[mark][0]}\d{{3}}")
    return bool(matches(texts, r"[1-9]\d\d").any() and small.all())
