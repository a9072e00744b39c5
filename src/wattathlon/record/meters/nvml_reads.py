"""The calls of NVML that are made for every sample, straight to the library that the binding has loaded.

The binding builds its arguments anew for each call, which costs more than the rest of a sample. Here they are built
once, so one read must not be shared between threads.
"""

from __future__ import annotations

import ctypes
import sys
from typing import Any, Callable

FUNCTION_NOT_FOUND = 13
# nvmlFieldValue_t, in words of 32 bits.
FIELD_WORDS, STATUS_WORD, VALUE_WORD = 10, 7, 8


class Reads:
    """Makes the reads of one device."""

    def __init__(self, pynvml: Any, handle: Any) -> None:
        # The older package named `pynvml` keeps its state in a submodule.
        loaded = getattr(sys.modules[pynvml.nvmlInit.__module__], "nvmlLib", None)
        self._library = loaded or ctypes.CDLL("libnvidia-ml.so.1")
        self._handle = ctypes.byref(handle.contents)
        self._error = pynvml.NVMLError

    def number(self, what: str, *arguments: int, bits: int = 32, at: int = 0, of: int = 1) -> Callable[[], int]:
        """Read through a function that fills in `of` unsigned numbers, of which the one `at` is wanted."""
        function, given, result = self._prepared(what, arguments, bits, of)

        def read() -> int:
            status = function(*given)
            if status:
                raise self._error(status)
            return result[at]

        return read

    def power_field(self, number: int, scope: int) -> Callable[[], int]:
        function, given, words = self._prepared("FieldValues", (1,), 32, FIELD_WORDS)

        def read() -> int:
            words[0], words[1], words[VALUE_WORD] = number, scope, 0
            status = function(*given) or words[STATUS_WORD]
            if status:
                raise self._error(status)
            milliwatts = words[VALUE_WORD]
            if not milliwatts:
                raise ValueError("0 mW stands for no reading")
            return milliwatts

        return read

    def _prepared(
        self, what: str, arguments: tuple[int, ...], bits: int, count: int
    ) -> tuple[Callable[..., int], tuple[object, ...], memoryview]:
        """Return a function, its arguments, and the numbers that it fills in."""
        function = getattr(self._library, f"nvmlDeviceGet{what}", lambda *_: FUNCTION_NOT_FOUND)
        result = ctypes.create_string_buffer(count * bits // 8)
        given = (self._handle, *map(ctypes.c_uint.from_param, arguments), ctypes.byref(result))
        return function, given, memoryview(result).cast("B").cast("Q" if bits == 64 else "I")
