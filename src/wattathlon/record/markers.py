"""Phase markers: each process appends its own to a file in the recording."""

from __future__ import annotations

import _thread
import functools
import itertools
import json
import math
import os
import sys
import time
import warnings
from json.encoder import encode_basestring_ascii as quoted

TYPE_CHECKING = False  # Importing `typing` would slow every user's `import wattathlon`.
if TYPE_CHECKING:
    from typing import Any, Callable, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])

RECORDING_VARIABLE = "WATTATHLON_RECORDING"
BELL_VARIABLE = "WATTATHLON_BELL"
PHASES_FOLDER = "phases"
RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")
RING_SPACING_NS = 200_000
# `json.dumps` would cost more than all the rest of a phase.
BEGIN = b'{"event": "begin", "id": %d, "t": %d, "name": %s, "thread": %d}\n'
END = b'{"event": "end", "id": %d, "t": %d, "complete": %s, "work": %s}\n'


now_ns: Callable[[], int] = (
    # On Linux the two are one clock, and the first is cheaper to call.
    time.monotonic_ns if sys.platform == "linux" else lambda: time.clock_gettime_ns(time.CLOCK_MONOTONIC)
)
"""Read the monotonic clock that all processes of a host share."""


def read_clocks() -> dict[str, int]:
    """Read Unix time and the monotonic clock at one instant."""
    return {"unix_ns": time.time_ns(), "monotonic_ns": now_ns()}


class _Stream:
    """One process's marker file, and the pipe that asks the recorder for a sample at each edge."""

    def __init__(self, recording: str) -> None:
        self.recording = recording
        self.is_inherited = False
        self.file: int | None = None
        self.bell: int | None = None
        self.quiet_until_ns = 0
        name = f"{os.getpid()}-{os.urandom(4).hex()}.jsonl"
        try:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND
            self.file = os.open(os.path.join(recording, PHASES_FOLDER, name), flags, 0o666)
        except OSError as error:
            self._give_up(error)
        ranks = [os.environ.get(variable, "") for variable in RANK_VARIABLES]
        rank = next((int(text) for text in ranks if text.isdigit()), 0)
        opened = {"event": "open", "host": os.uname().nodename, "rank": rank, **read_clocks()}
        self.mark(0, f"{json.dumps(opened)}\n".encode())
        try:
            # Open for reading too, so that a write never raises SIGPIPE once the recorder has gone.
            self.bell = os.open(os.environ[BELL_VARIABLE], os.O_RDWR | os.O_NONBLOCK)
        except (KeyError, OSError):
            self.bell = None

    def mark(self, at_ns: int, line: bytes) -> None:
        if at_ns > self.quiet_until_ns:
            self.ring(at_ns)
        if self.file is None:
            return
        try:
            if os.write(self.file, line) < len(line):
                raise OSError("the disk is full")
        except OSError as error:
            self._give_up(error)

    def ring(self, at_ns: int) -> None:
        if self.bell is not None:
            self.quiet_until_ns = at_ns + RING_SPACING_NS
            try:
                os.write(self.bell, b".")
            except BlockingIOError:
                pass  # The recorder is behind, and has rings enough.
            except OSError:
                self.bell = None

    def _give_up(self, error: OSError) -> None:
        # Writing on after a torn line would corrupt the next one, and raising would end the user's job.
        self.file = None
        warnings.warn(f"wattathlon: {self.recording}: phases are no longer recorded: {error}", stacklevel=2)


_streams: dict[str, _Stream] = {}
_ids = itertools.count()


def _leave_streams_to_the_parent() -> None:
    for stream in _streams.values():
        stream.is_inherited = True
    _streams.clear()


if hasattr(os, "register_at_fork"):  # Windows records nothing, but a marked script must run there.
    os.register_at_fork(after_in_child=_leave_streams_to_the_parent)


class phase:
    """Mark a phase: `with wattathlon.phase("train", samples=64): ...`. Does nothing unless recorded.

    Keywords are work counts, such as `samples`, `tokens`, `flops` and `bytes`; `add` raises them from inside
    the block. `sync` is called before each edge: pass `torch.cuda.synchronize` for work that runs on a GPU.
    """

    def __init__(self, name: str, *, sync: Callable[[], object] | None = None, **work: float) -> None:
        self._name = str(name)
        self._sync = sync
        self._declared = work
        self._work: dict[str, float] = {}
        self._stream: _Stream | None = None
        self._id = 0

    def add(self, **work: float) -> None:
        """Count work that was not known when the phase began."""
        if self._stream is None:
            return
        for unit, amount in work.items():
            try:
                count = float(amount)
            except (TypeError, ValueError, RuntimeError):
                count = math.nan
            if 0 <= count < math.inf:
                self._work[unit] = self._work.get(unit, 0.0) + count
            else:
                message = f"wattathlon: phase {self._name!r}: {unit}={amount!r} is not a count; left out"
                warnings.warn(message, stacklevel=2)

    def __enter__(self) -> phase:
        recording = os.environ.get(RECORDING_VARIABLE)
        if not recording:
            self._stream = None
            return self
        stream = self._stream = _streams.get(recording) or _streams.setdefault(recording, _Stream(recording))
        self._id, self._work = next(_ids), {}
        if self._declared:
            self.add(**self._declared)
        if self._sync is not None:
            self._sync()
        at_ns = now_ns()
        stream.mark(at_ns, BEGIN % (self._id, at_ns, quoted(self._name).encode(), _thread.get_ident()))
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        stream = self._stream
        if stream is None or stream.is_inherited:
            return
        complete = kind is None or (isinstance(error, SystemExit) and not error.code)
        if complete and self._sync is not None:
            self._sync()
        self._end(stream, now_ns(), complete)

    def __call__(self, function: Function) -> Function:
        """Decorate a function, so that each call is an instance of this phase."""

        @functools.wraps(function)
        def marked(*arguments: Any, **keywords: Any) -> Any:
            with phase(self._name, sync=self._sync, **self._declared):
                return function(*arguments, **keywords)

        return marked  # type: ignore[return-value]

    def _end(self, stream: _Stream, at_ns: int, complete: bool) -> None:
        work = json.dumps(self._work).encode() if self._work else b"{}"
        stream.mark(at_ns, END % (self._id, at_ns, b"true" if complete else b"false", work))
