"""Where a long table's cells wait to be read, so that its text is never in memory as a whole."""

import mmap
import os
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from io import FileIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattathlon.errors import WattathlonError

MEMORY_BYTES = 16 << 20

Kept = Callable[[], NDArray[Any]]


class Spool:
    """Keeps arrays in memory up to a limit, and the rest in a file that has no name and goes with the last of them."""

    def __init__(self) -> None:
        self._room_bytes: float = MEMORY_BYTES
        self._file: FileIO | None = None
        self._lock = threading.Lock()

    def keep(self, array: NDArray[Any]) -> Kept:
        """Return a function that gives the array back."""
        with self._lock:
            self._room_bytes -= array.nbytes
            if self._room_bytes < 0:
                try:
                    return self._written(np.ascontiguousarray(array))
                except OSError:  # A disk that is full or read-only costs memory, not the log.
                    self._room_bytes = np.inf
        return lambda: array

    def _written(self, array: NDArray[Any]) -> Kept:
        if self._file is None:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        start = self._file.seek(0, os.SEEK_END)
        if self._file.write(array.data) != array.nbytes:
            raise OSError("the disk is full")
        return partial(self._read, self._file, start, array.size, array.dtype)

    def _read(self, file: FileIO, start: int, size: int, kind: Any) -> NDArray[Any]:
        array = np.empty(size, kind)
        if os.preadv(file.fileno(), [array.data], start) != array.nbytes:
            raise WattathlonError(
                f"a temporary file in {tempfile.gettempdir()} was cut short. Set TMPDIR to another folder."
            )
        return array


def mapped(array: NDArray[Any]) -> tuple[NDArray[Any], Callable[[], None]]:
    """Return a large array as a view of a temporary file, and a function that frees what has been read of it."""
    if array.nbytes > MEMORY_BYTES // 4:
        with suppress(OSError), tempfile.TemporaryFile() as file:
            file.write(array.data)
            file.flush()
            pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            return np.frombuffer(pages, array.dtype), partial(pages.madvise, mmap.MADV_DONTNEED)
    return array, lambda: None
