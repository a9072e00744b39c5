"""Where an archive's table or NetCDF file differs from the one derived again."""

import csv
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
from numpy.typing import NDArray

RELATIVE = 1e-6
OF_LARGEST = 1e-12
"""A remainder near zero has the rounding error of what it was taken from."""
TIME_NS = 1000
LONGEST_CELL = 1 << 28
BLOCK_VALUES = 1 << 20
MEANING = ("units", "scale_factor", "add_offset")
WHOLE = re.compile(r"-?\d{1,11}")
UNROUNDED = re.compile(r"(?<![\w.:])(-?\d+\.\d+(?:e[-+]?\d+)?)(?![\w.])")
UNROUNDED_LENGTH = 12


@dataclass(frozen=True)
class Difference:
    file: str
    cause: str
    row: int | str | None = None
    """In a table, as a spreadsheet counts: the header is row 1. In NetCDF, the place along each dimension."""
    column: str | None = None
    """Or the variable."""
    is_addition: bool = False
    """True for what is derived here and the archive lacks, which a later release may add."""

    def __str__(self) -> str:
        kind = "column" if self.file.endswith(".csv") else "variable"
        row = f"row {self.row}" if isinstance(self.row, int) else self.row
        place = ", ".join(filter(None, [row, self.column and f"{kind} {self.column}"]))
        return ": ".join(filter(None, [self.file, place, self.cause]))


def is_close(stated: float, derived: float, largest: float = 0.0) -> bool:
    both_missing = math.isnan(stated) and math.isnan(derived)
    return both_missing or math.isclose(stated, derived, rel_tol=RELATIVE, abs_tol=OF_LARGEST * largest)


def is_same_text(stated: str, derived: str) -> bool:
    """Text must be equal, with its escape for spreadsheets, but for unrounded numbers such as JSON holds."""
    if stated == derived:
        return True
    own, other = UNROUNDED.split(stated), UNROUNDED.split(derived)
    return (own[::2], len(own)) == (other[::2], len(other)) and all(
        a == b or (max(len(a), len(b)) >= UNROUNDED_LENGTH and is_close(float(a), float(b)))
        for a, b in zip(own[1::2], other[1::2], strict=True)
    )


def _is_same_number(stated: str, derived: str, largest: float) -> bool:
    if stated == derived or (WHOLE.fullmatch(stated) and WHOLE.fullmatch(derived)):
        return stated == derived
    try:
        return is_close(float(stated), float(derived), largest)
    except ValueError:
        return False


def _cause(stated: object, derived: object) -> str:
    own, other = str(stated), str(derived)
    start = max(next((n for n, (a, b) in enumerate(zip_longest(own, other)) if a != b), 0) - 40, 0)
    own, other = (
        f"{'...' * bool(start)}{text[start : start + 80]}{'...' * (len(text) > start + 80)}" for text in (own, other)
    )
    return f"the archive has {own!r}, but its recordings give {other!r}"


def _rows(path: Path) -> Iterator[list[str]]:
    csv.field_size_limit(LONGEST_CELL)
    with path.open(encoding="utf-8", errors="backslashreplace", newline="") as file:
        yield from csv.reader(file)


def _largest(path: Path, text_columns: Collection[str]) -> dict[str, float]:
    rows = _rows(path)
    header = next(rows, [])
    largest = {name: 0.0 for name in header if name not in text_columns}
    for row in rows:
        for name, cell in zip(header, row, strict=False):
            if cell and name in largest and math.isfinite(value := abs(float(cell))):
                largest[name] = max(largest[name], value)
    return largest


def in_table(name: str, stated: Path, derived: Path, text_columns: Collection[str]) -> Iterator[Difference]:
    largest, own_rows, other_rows = _largest(derived, text_columns), _rows(stated), _rows(derived)
    try:
        own_header, header = next(own_rows, []), next(other_rows, [])
        for place, column in enumerate(own_header):
            if column not in header or own_header.index(column) != place:
                yield Difference(name, "its recordings give no such column", 1, column)
        yield from (Difference(name, "it is missing", 1, one, True) for one in header if one not in own_header)
        shared = [(one, own_header.index(one), place) for place, one in enumerate(header) if one in own_header]
        for number, (own, other) in enumerate(zip_longest(own_rows, other_rows), start=2):
            if own is None or other is None:
                yield Difference(name, "it is missing" if own is None else "its recordings give no such row", number)
            elif len(own) != len(own_header):
                yield Difference(name, f"it has {len(own)} cells under a header of {len(own_header)}", number)
            else:
                for column, a, b in ((column, own[i], other[j]) for column, i, j in shared):
                    if not (_is_same_number(a, b, largest[column]) if column in largest else is_same_text(a, b)):
                        yield Difference(name, _cause(a, b), number, column)
    except csv.Error as error:
        yield Difference(name, f"it is no readable table ({error})")


def in_netcdf(name: str, stated: Path, derived: Path) -> Iterator[Difference]:
    """Compare values and what gives them meaning. Other attributes name the release, and so may differ."""
    try:
        with netCDF4.Dataset(stated) as own, netCDF4.Dataset(derived) as other:
            for dataset in (own, other):
                dataset.set_auto_maskandscale(False)
            for key in sorted(own.variables.keys() - other.variables.keys()):
                yield Difference(name, "its recordings give no such variable", column=key)
            for key, variable in other.variables.items():
                if key not in own.variables:
                    yield Difference(name, "it is missing", column=key, is_addition=True)
                elif _form(own[key]) != _form(variable):
                    yield Difference(name, _cause(_form(own[key]), _form(variable)), column=key)
                else:
                    yield from _in_variable(name, own[key], variable, other)
    except (OSError, RuntimeError, ValueError, TypeError, IndexError):
        yield Difference(name, "it is no readable NetCDF file")


def _form(variable: Any) -> str:
    sizes = ", ".join(f"{name}={size}" for name, size in zip(variable.dimensions, variable.shape, strict=True))
    stated = [f"{key}={variable.getncattr(key)}" for key in MEANING if key in variable.ncattrs()]
    return " ".join([np.dtype(variable.dtype).name, f"({sizes})", *stated])


def _blocks(variable: Any) -> Iterator[tuple[int, NDArray[Any]]]:
    if not variable.shape:
        yield 0, np.atleast_1d(variable[...])
    step = max(BLOCK_VALUES // max(math.prod(variable.shape[1:]), 1), 1)
    for start in range(0, variable.shape[0] if variable.shape and variable.size else 0, step):
        yield start, np.asarray(variable[start : start + step])


def _in_variable(name: str, stated: Any, derived: Any, dataset: Any) -> Iterator[Difference]:
    """Give the first difference alone, since a shifted variable has millions."""
    is_time = "nanoseconds" in str(getattr(derived, "units", ""))
    for (start, own), (_, other) in zip(_blocks(stated), _blocks(derived), strict=True):
        if other.dtype.kind == "f":
            largest = np.abs(other[np.isfinite(other)]).max(initial=0)
            same = np.isclose(own, other, RELATIVE, OF_LARGEST * largest, equal_nan=True)
        elif other.dtype.kind in "OU":
            same = own == other
            same[~same] = [is_same_text(a, b) for a, b in zip(own[~same], other[~same], strict=True)]
        else:
            same = (own >= other - TIME_NS) & (own <= other + TIME_NS) | (own == other) if is_time else own == other
        if not same.all():
            at = np.unravel_index(np.argmin(same), same.shape)
            places = zip(derived.dimensions, (start + at[0], *at[1:]), strict=False)
            row = ", ".join(f"{key}={dataset[key][n] if key in dataset.variables else n}" for key, n in places)
            yield Difference(name, _cause(own[at], other[at]), row or None, derived.name)
            return
