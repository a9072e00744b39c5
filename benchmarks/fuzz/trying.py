"""Running one input under the caps, and saying what was wrong."""

import os
import resource
import signal
import sys
import traceback
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from benchmarks.fuzz.cases import Case, Nonsense, NotAnInput, Target, emptied
from wattathlon.errors import WattathlonError

MOST_CPU_S = 3
MOST_BYTES = 10**9
"""On top of what the loaded libraries take."""
FORBIDDEN = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "socket.connect", "socket.getaddrinfo")


class Hang(BaseException):
    pass


class Trespass(BaseException):
    pass


@dataclass(frozen=True)
class Finding:
    place: str
    details: str


def confine(folder: Path) -> None:
    """From now on this process has its caps, starts nothing, connects nowhere and writes only in `folder`."""

    def hang(*_: object) -> None:
        raise Hang

    def audit(event: str, details: Any) -> None:
        writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR) and not isinstance(details[0], int)
        if event in FORBIDDEN or (writes and not os.path.abspath(details[0]).startswith(f"{folder}/")):
            raise Trespass(event, details)

    sys.dont_write_bytecode = True
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + MOST_BYTES,) * 2)
    signal.signal(signal.SIGPROF, hang)
    sys.addaudithook(audit)


def tried(target: Target, case: Case, folder: Path, most_cpu_s: float = MOST_CPU_S) -> Finding | None:
    """An overflow that NumPy only warns of is a finding too: it would reach the terminal, and the joules."""
    emptied(folder)
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            signal.setitimer(signal.ITIMER_PROF, most_cpu_s)
            try:
                target.run(case, folder)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
    except (WattathlonError, NotAnInput):
        pass
    except Nonsense as error:
        return Finding(f"nonsense: {error}", "")
    except (Exception, Hang, Trespass) as error:
        frames = traceback.extract_tb(error.__traceback__)
        ours = [frame for frame in frames if "/wattathlon/" in frame.filename] or frames
        line = "" if isinstance(error, Hang | RecursionError) else f":{ours[-1].lineno}"
        place = f"{type(error).__name__} at {ours[-1].filename.rpartition('/wattathlon/')[2]}{line} in {ours[-1].name}"
        return Finding(place, "".join(traceback.format_list(ours[-3:])) + repr(error)[:300])
    return None
