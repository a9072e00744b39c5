"""A side that is started once and keeps running, with all its processes. Needs Linux."""

import signal
import struct
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

WATTATHLON = Path(sys.executable).with_name("wattathlon")
SIDES = Path(__file__).with_name("sides")
RECORDING = "recording"
TALLY = struct.Struct("q")


def recorded(*command: str | Path, rate_hz: float | None = None) -> list[str | Path]:
    return [WATTATHLON, "record", "-o", RECORDING, *(["--rate", str(rate_hz)] if rate_hz else []), "--", *command]


class Standing:
    """Runs a command in a new folder until it prints `ready`, and kills it with SIGKILL at the end of the block."""

    def __init__(self, command: Sequence[str | Path], variables: Mapping[str, str], folder: Path) -> None:
        folder.mkdir()
        self.folder, self._tally, self._errors = folder, folder / "tally", folder / "errors"
        self._tally.write_bytes(bytes(TALLY.size))
        own = {**variables, "TMPDIR": str(folder), "STAND_IN_TALLY": str(self._tally)}
        with self._errors.open("w") as errors:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
            self._child = subprocess.Popen(command, env=own, cwd=folder, text=True, bufsize=1, **pipes)

    def __enter__(self) -> Self:
        if "ready\n" not in self._child.stdout:
            raise RuntimeError(f"{self._child.args} did not start:\n{self._errors.read_text()}")
        return self

    def __exit__(self, *raised: object) -> None:
        self.send(signal.SIGKILL)
        self._child.communicate()

    def processes(self) -> list[psutil.Process]:
        root = psutil.Process(self._child.pid)
        return [root, *root.children(recursive=True)]

    def recorder(self) -> psutil.Process:
        return next(one for one in self.processes() if "wattathlon.record.recorder" in " ".join(one.cmdline()))

    def send(self, number: int) -> None:
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def ask(self, question: object) -> float:
        print(question, file=self._child.stdin)
        return float(self._child.stdout.readline())

    def cpu_s(self) -> float:
        """Sum the CPU clocks, as clock_getcpuclockid(3) names them. /proc counts in ticks of 10 ms."""
        return sum(time.clock_gettime(~process.pid << 3 | 2) for process in self.processes())

    def reads(self) -> int:
        """Return how often the stand-in library was asked for GPU 0's power or energy."""
        return TALLY.unpack(self._tally.read_bytes())[0]
