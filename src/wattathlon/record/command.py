"""Recording any command."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import signal
import subprocess
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from wattathlon.errors import InputError
from wattathlon.orphans import Keeper
from wattathlon.record.format import COMPLETE, FAILED, Run, new_recording_id
from wattathlon.record.host_load import adopting_orphans, wait_among_orphans
from wattathlon.record.live import live_recording
from wattathlon.record.markers import BELL_VARIABLE
from wattathlon.record.meter import Wanted
from wattathlon.record.output import TimedOutput

FORWARDED_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"


def check_program(program: str, place: str, folder: Path | None = None) -> None:
    """A path is from `folder`."""
    if "/" in program and folder not in (None, Path()):
        program = os.path.join(str(folder), program)
    found = shutil.which(program)
    if found and _names_a_windows_interpreter(found):
        cause = "its first line ends as on Windows, so its interpreter is not found."
        raise InputError(f"{place}: {program!r}: {cause} Save it with Unix line endings.")
    if found is None:
        remedy = "Make it executable, or name its interpreter." if Path(program).is_file() else "Check the PATH."
        if "=" in program:
            remedy = "To set a variable, start the command with `env`."
        raise InputError(f"{place}: {program!r} is not a program that can be run. {remedy}")


def _names_a_windows_interpreter(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return re.match(rb"#! *(\S*/env +)?\S+\r\n", file.readline(256)) is not None
    return False


def record_command(folder: Path, command: list[str], platform: str, wanted: Wanted, **header: Any) -> int:
    """Run `command` under the recorder, as one run, and return its exit status.

    Its output is kept only if the header has `phases` to find in it.
    """
    name = folder.resolve().name
    recording_id = new_recording_id(name)
    run = Run(recording_id, name, "command", {"command": shlex.join(command)})
    with live_recording(folder, recording_id, platform, wanted, standalone=True, **header) as live:
        keeper = Keeper(f"{BELL_VARIABLE}={live.environment[BELL_VARIABLE]}")
        live.begin_run(run)
        try:
            with closing(keeper), adopting_orphans(), ExitStack() as stack:
                if header.get("phases"):
                    output = stack.enter_context(TimedOutput(folder, terminal=True))
                    process = output.start(command, live.environment)
                else:
                    process = subprocess.Popen(command, env=live.environment)
                keeper.include(process.pid)
                status = _wait(process)
        except OSError as error:
            live.end_run(run, FAILED, f"the command did not start: {error.strerror}")
            raise InputError(f"{command[0]}: {error.strerror}. Name its interpreter before it.") from None
        reason = f"the command {describe_exit(status)}" if status else ""
        live.end_run(run, FAILED if status else COMPLETE, reason)
    return status


def _wait(process: subprocess.Popen[bytes]) -> int:
    """Outlive the command, so that its way of ending is recorded. Ctrl-C reaches it from the terminal."""

    def forward(number: int, _: object) -> None:
        # `send_signal` would reap a command that has just ended, and the wait for it would never return.
        with suppress(ProcessLookupError):
            os.kill(process.pid, number)

    before = {n: signal.signal(n, forward) for n in FORWARDED_SIGNALS}
    before[signal.SIGINT] = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        return wait_among_orphans(process)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
