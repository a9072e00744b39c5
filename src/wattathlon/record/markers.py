"""Phase markers: each process appends its own to a file in the recording."""

from __future__ import annotations

import _thread
import functools
import itertools
import json
import math
import os
import time
import warnings

TYPE_CHECKING = False  # Importing `typing` would slow every user's `import wattathlon`.
if TYPE_CHECKING:
    from typing import Any, Callable, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])

RECORDING_VARIABLE = "WATTATHLON_RECORDING"
BELL_VARIABLE = "WATTATHLON_BELL"
PHASES_FOLDER = "phases"
RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")
RING_SPACING_NS = 200_000


def now_ns() -> int:
    """Read the monotonic clock that all processes of a host share."""
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC)


def read_clocks() -> dict[str, int]:
    """Read Unix time and the monotonic clock at one instant."""
    return {"unix_ns": time.time_ns(), "monotonic_ns": now_ns()}


class _Stream:
    """One process's marker file, and the pipe that asks the recorder for a sample at each edge."""

    def __init__(self, recording: str) -> None:
        self.recording = recording
        self.file: int | None = None
        self.bell: int | None = None
        self.rung_ns = 0
        name = f"{os.getpid()}-{os.urandom(4).hex()}.jsonl"
        try:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND
            self.file = os.open(os.path.join(recording, PHASES_FOLDER, name), flags, 0o666)
        except OSError as error:
            self._give_up(error)
        ranks = [os.environ.get(variable, "") for variable in RANK_VARIABLES]
        rank = next((int(text) for text in ranks if text.isdigit()), 0)
        self.append({"event": "open", "host": os.uname().nodename, "rank": rank, **read_clocks()})
        try:
            # Open for reading too, so that a write never raises SIGPIPE once the recorder has gone.
            self.bell = os.open(os.environ[BELL_VARIABLE], os.O_RDWR | os.O_NONBLOCK)
        except (KeyError, OSError):
            self.bell = None

    def append(self, event: dict[str, Any]) -> None:
        if self.file is None:
            return
        line = (json.dumps(event) + "\n").encode()
        try:
            if os.write(self.file, line) < len(line):
                raise OSError("the disk is full")
        except OSError as error:
            self._give_up(error)

    def ring(self, at_ns: int) -> None:
        if self.bell is not None and at_ns - self.rung_ns > RING_SPACING_NS:
            self.rung_ns = at_ns
            try:
                os.write(self.bell, b".")
            except OSError:
                self.bell = None

    def _give_up(self, error: OSError) -> None:
        # Writing on after a torn line would corrupt the next one, and raising would end the user's job.
        self.file = None
        warnings.warn(f"wattathlon: {self.recording}: phases are no longer recorded: {error}", stacklevel=2)


_streams: dict[tuple[int, str], _Stream] = {}
_ids = itertools.count()


def _current_stream() -> _Stream | None:
    recording = os.environ.get(RECORDING_VARIABLE)
    if not recording:
        return None
    key = (os.getpid(), recording)
    return _streams.get(key) or _streams.setdefault(key, _Stream(recording))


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
        self._stream = _current_stream()
        if self._stream is not None:
            self._id, self._work = next(_ids), {}
            self.add(**self._declared)
            if self._sync is not None:
                self._sync()
            self._mark(self._stream, "begin", name=self._name, thread=_thread.get_ident())
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        if self._stream is None or self._stream is not _current_stream():
            return
        complete = kind is None or (isinstance(error, SystemExit) and not error.code)
        if complete and self._sync is not None:
            self._sync()
        self._mark(self._stream, "end", complete=complete, work=self._work)

    def __call__(self, function: Function) -> Function:
        """Decorate a function, so that each call is an instance of this phase."""

        @functools.wraps(function)
        def marked(*arguments: Any, **keywords: Any) -> Any:
            with phase(self._name, sync=self._sync, **self._declared):
                return function(*arguments, **keywords)

        return marked  # type: ignore[return-value]

    def _mark(self, stream: _Stream, event: str, **details: object) -> None:
        at_ns = now_ns()
        stream.ring(at_ns)
        stream.append({"event": event, "id": self._id, "t": at_ns, **details})
