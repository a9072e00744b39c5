"""Reading any stretch of a trace's samples, from many threads at once."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from wattathlon.dataset.series import Series
from wattathlon.errors import InputError

VARIABLES = ("time", "reading", "power", "quality")
CHUNK = 2**15
"""Samples that are compressed together. A read unpacks whole chunks."""


def meter_spans(path: Path) -> list[range]:
    """Return where each meter's samples lie."""
    with _opened(path) as file:
        sizes = file["row_size"][:]
    return [range(end - size, end) for size, end in zip(sizes.tolist(), np.cumsum(sizes).tolist(), strict=True)]


def read_samples(path: Path, span: range) -> Series:
    with _opened(path) as file:
        return Series(*(_read(file[name], span) for name in VARIABLES))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        # A trace is replaced and never edited, and many parallel file systems have no locks.
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except (OSError, zlib.error) as error:
        remedy = "Delete it, and `wattathlon run` derives it again."
        raise InputError(f"{path}: its samples cannot be read: {error}. {remedy}") from None


def _read(variable: Any, span: range) -> NDArray[Any]:
    """HDF5 lets one thread in at a time, and unpacking is most of a read. So chunks are unpacked outside it."""
    filters = variable.id.get_create_plist()
    found = [filters.get_filter(number)[0] for number in range(filters.get_nfilters())]
    if found != [h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE] or not variable.dtype.isnative:
        return np.asarray(variable[span.start : span.stop], variable.dtype.newbyteorder("="))
    values, (chunk,) = np.empty(len(span), variable.dtype), variable.chunks
    by_byte = values.view(np.uint8).reshape(-1, values.itemsize)
    for first in range(span.start - span.start % chunk, span.stop, chunk) if span else ():
        start, stop = max(first, span.start), min(first + chunk, span.stop)
        place = slice(start - span.start, stop - span.start)
        skipped_filters, packed = variable.id.read_direct_chunk((first,))
        if skipped_filters:
            values[place] = variable[start:stop]
            continue
        planes = np.frombuffer(zlib.decompress(packed, bufsize=chunk * values.itemsize), np.uint8).reshape(-1, chunk)
        for number, plane in enumerate(planes):
            by_byte[place, number] = plane[start - first : stop - first]
    return values
