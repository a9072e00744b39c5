"""Arrow's arrays of strings as bytes, for work that would be slow cell by cell."""

from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute as compute
from numpy.typing import NDArray

from wattathlon.readers.recording import Integers

Texts = Any
"""An Arrow array of strings."""
Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]

TEXT = pyarrow.large_string()
ZERO, ONE = np.uint8(ord("0")), np.uint8(ord("1"))


def texts_of(offsets: Integers, data: Bytes) -> Texts:
    buffers = [None, pyarrow.py_buffer(offsets.astype(np.int64, copy=False)), pyarrow.py_buffer(data)]
    return pyarrow.Array.from_buffers(TEXT, offsets.size - 1, buffers)


def texts_from(strings: list[str]) -> Texts:
    coded = [text.encode() for text in strings]
    return texts_of(np.cumsum([0, *map(len, coded)]), np.frombuffer(b"".join(coded), np.uint8))


def bytes_of(cells: Texts) -> tuple[Integers, Bytes]:
    """Return where each cell begins and the last one ends, and their bytes."""
    if not len(cells):
        return np.zeros(1, np.int64), np.empty(0, np.uint8)
    _, starts, data = cells.cast(TEXT).buffers() if cells.type != TEXT else cells.buffers()
    offsets = np.frombuffer(starts, np.int64, cells.offset + len(cells) + 1)[cells.offset :]
    return offsets - offsets[0] if offsets[0] else offsets, np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]]


def stretches(data: Bytes, starts: Integers, ends: Integers) -> Texts:
    """Return these stretches of the bytes, which must be in order."""
    edges = np.zeros(2 * starts.size + 1, np.int64)
    edges[:-1:2], edges[1::2], edges[-1] = starts, ends, data.size
    return taken(texts_of(edges, data), np.arange(0, 2 * starts.size, 2))


def taken(cells: Texts, rows: Integers) -> Texts:
    return cells.take(arrow_of(rows))


def arrow_of(values: NDArray[Any]) -> Any:
    """Wrap numbers with no copy, or pack a mask."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    return pyarrow.Array.from_buffers(
        pyarrow.from_numpy_dtype(values.dtype), values.size, [None, pyarrow.py_buffer(data)]
    )


def with_nulls(cells: Texts, valid: Mask) -> Texts:
    buffers = [arrow_of(valid).buffers()[1], *map(pyarrow.py_buffer, bytes_of(cells))]
    return pyarrow.Array.from_buffers(TEXT, len(cells), buffers)


def mask_of(flags: Any) -> Mask:
    return np.asarray(flags.to_numpy(zero_copy_only=False), dtype=bool)


def is_digit(data: Bytes) -> Mask:
    return data - ZERO < 10


def shaped(cells: Texts, leading_zeros: bool = False) -> Texts:
    """Write each digit as 1, but for a 0 that begins a run of digits if `leading_zeros`."""
    offsets, data = bytes_of(cells)
    digits = is_digit(data)
    if leading_zeros:
        leading = data == ZERO
        firsts = offsets[: np.searchsorted(offsets, data.size)]
        at_start = leading[firsts]
        leading[1:] &= ~digits[:-1]
        leading[firsts] = at_start
        digits &= ~leading
    shapes = data - ONE
    shapes *= digits.view(np.uint8)
    return texts_of(offsets, np.subtract(data, shapes, out=shapes))


def encoded(cells: Texts) -> tuple[Texts, NDArray[np.int32]]:
    """Return the different cells in the order that they first occur, and each cell's index among them."""
    offsets, data = bytes_of(cells)
    size = int(offsets[1]) if len(cells) else 0
    is_even = size * len(cells) == data.size and np.array_equal(data[size:], data[: data.size - size])
    if is_even and (np.diff(offsets) == size).all():
        return cells[:1], np.zeros(len(cells), np.int32)
    found = compute.dictionary_encode(cells)
    return found.dictionary, found.indices.to_numpy()


def spans(cells: Texts, pattern: str) -> dict[str, tuple[Integers, Integers]]:
    """Return the byte at which each named group begins in each cell, and its length: 0 where it is not found."""
    found, groups = compute.extract_regex_span(cells, pattern), {}
    for group, pairs in zip(found.type, found.flatten(), strict=True):
        places = np.zeros((len(cells), 2), np.int64)
        places[mask_of(pairs.is_valid())] = pairs.drop_null().flatten().to_numpy().reshape(-1, 2)
        groups[group.name] = places[:, 0].copy(), places[:, 1].copy()
    return groups


def digits_at(data: Bytes, starts: Integers, lengths: Integers, places: int = 0) -> Integers:
    """Read runs of digits as whole numbers, or as fractions in units of this decimal place."""
    shortest, longest = int(lengths.min(initial=2**31)), int(lengths.max(initial=0))
    values = np.zeros(starts.size, np.int64)
    for place in range(longest):
        digit = data.take(starts + place, mode="clip") - ZERO
        if place < shortest:
            values *= 10
            values += digit
        else:
            values = np.where(place < lengths, values * 10 + digit, values * 10 if places else values)
    return values * 10 ** (places - longest) if places else values
