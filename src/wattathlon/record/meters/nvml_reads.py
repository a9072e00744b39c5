"""The calls of NVML that are made for every sample, straight to the library that the binding has loaded.

The binding builds its arguments anew for each call, which costs more than the rest of a sample. Here they are built
once, so one read must not be shared between threads.
"""

from __future__ import annotations

import ctypes
import itertools
import struct
import sys
from typing import Any, Callable, Sequence

from wattathlon.record.markers import now_ns
from wattathlon.record.meter import ReadAll

FUNCTION_NOT_FOUND = 13
# nvmlFieldValue_t begins with its field and scope. The places count words of 32 bits.
FIELD = struct.Struct("II32x")
STATUS_AT, VALUE_AT = 7, 8


class Reads:
    """Makes the reads of one device."""

    def __init__(self, pynvml: Any, handle: Any) -> None:
        # The older package named `pynvml` keeps its state in a submodule.
        loaded = getattr(sys.modules[pynvml.nvmlInit.__module__], "nvmlLib", None)
        self.library = loaded or ctypes.CDLL("libnvidia-ml.so.1")
        self.handle = ctypes.byref(handle.contents)
        self.error = pynvml.NVMLError

    def number(self, what: str, *arguments: int, bits: int = 32, at: int = 0) -> Read:
        """Read the unsigned number at a place of the result, which has room for three of 64 bits."""
        return Read(self, what, arguments, bytes(24), bits, at)

    def power_field(self, number: int, scope: int) -> Read:
        return Read(self, "FieldValues", (1,), FIELD.pack(number, scope), 32, VALUE_AT, is_field=True)


class Read:
    """A call whose last argument points to `request`, over which it writes its result."""

    def __init__(
        self,
        device: Reads,
        what: str,
        arguments: tuple[int, ...],
        request: bytes,
        bits: int,
        at: int,
        is_field: bool = False,
    ) -> None:
        self.request = request
        self._function = getattr(device.library, f"nvmlDeviceGet{what}", lambda *_: FUNCTION_NOT_FOUND)
        self._leading = (device.handle, *map(ctypes.c_uint.from_param, arguments))
        self._error, self._bits, self._at, self._is_field = device.error, bits, at, is_field
        self._memory = memoryview(bytearray(request))
        self._step = self.step_in(self._memory)

    def step_in(self, memory: memoryview) -> tuple[Callable[..., int], tuple[object, ...], memoryview, int, bool]:
        """Return the function, its arguments, the numbers that it fills in, the place wanted, and if it is a field."""
        given = (*self._leading, ctypes.byref(ctypes.c_char.from_buffer(memory)))
        return self._function, given, memory.cast("Q" if self._bits == 64 else "I"), self._at, self._is_field

    def __call__(self) -> int:
        function, given, result, at, is_field = self._step
        self._memory[:] = self.request
        status = function(*given) or (is_field and result[STATUS_AT])
        if status:
            raise self._error(status)
        if is_field and not result[at]:
            raise ValueError("0 mW stands for no reading")
        return result[at]


def read_together(reads: Sequence[object]) -> ReadAll | None:
    own = [read for read in reads if isinstance(read, Read)]
    if len(own) < len(reads):
        return None
    requests = b"".join(read.request for read in own)
    memory, starts = memoryview(bytearray(requests)), itertools.accumulate([0, *(len(read.request) for read in own)])
    steps = [read.step_in(memory[start:]) for read, start in zip(own, starts)]

    def read_all() -> list[int] | None:
        memory[:] = requests
        fields, before_ns = [], now_ns()
        for function, given, result, at, is_field in steps:
            if function(*given) or (is_field and (result[STATUS_AT] or not result[at])):
                return None
            after_ns = now_ns()
            fields.append((before_ns + after_ns) // 2)
            fields.append(result[at])
            before_ns = after_ns
        return fields

    return read_all
