"""A recording under way: its folder, its recorder process and its event file."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Iterator

from wattathlon.bundle import PACKAGE
from wattathlon.errors import WattathlonError
from wattathlon.files import read_json
from wattathlon.record.format import METERS, Appender, Run, create_live
from wattathlon.record.host_load import CpuUse, other_cpus, read_cpu_use
from wattathlon.record.markers import BELL_VARIABLE, RECORDING_VARIABLE, now_ns
from wattathlon.record.meter import Meter, Wanted
from wattathlon.record.provenance import host_identity, provenance


@dataclass
class LiveRecording:
    folder: Path
    events: Appender
    meters: list[Meter]
    environment: dict[str, str]
    """The variables for a process whose phases are to be recorded."""
    recorder: subprocess.Popen[str]
    running: Run | None = None
    _cpu_use: CpuUse | None = None

    def begin_run(self, run: Run) -> None:
        self.running, self._cpu_use = run, read_cpu_use()
        self.events.event("run_begin", run=asdict(run))

    def end_run(self, run: Run, status: str, reason: str = "", results: dict[str, Any] | None = None) -> None:
        """Close a run. One that outlived its recorder stays open, so that it is measured again."""
        self.running = None
        if self.recorder.poll() is not None:
            raise _recorder_error(self.folder, self.recorder)
        ended = {"t": now_ns(), "unix_ns": time.time_ns()}  # Going through a large host's processes takes a while.
        outcome = {"status": status, "reason": reason, "results": results or {}}
        self.events.event(
            "run_end", **ended, id=run.id, **outcome, other_cpus=other_cpus(self._cpu_use, read_cpu_use())
        )


@contextmanager
def live_recording(
    folder: Path, recording_id: str, platform_name: str, wanted: Wanted, **header: Any
) -> Iterator[LiveRecording]:
    """Record into `folder` for as long as the block runs. The recorder ends with this process."""
    with ExitStack() as stack:
        known = {"environment": host_identity(), "provenance": provenance(wanted)}
        events = create_live(folder, recording_id, platform_name, **known, **header)
        stack.enter_context(closing(events))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wattathlon-")))
        environment = _marker_environment(folder, scratch)
        arguments = [str(folder), environment[BELL_VARIABLE], json.dumps(asdict(wanted))]
        recorder = subprocess.Popen(
            module_command("wattathlon.record.recorder", *arguments),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        stack.enter_context(recorder)
        assert recorder.stdin is not None
        assert recorder.stdout is not None
        stack.callback(recorder.wait)
        stack.callback(recorder.stdin.close)
        said = []
        for line in recorder.stdout:
            if line == "ready\n":
                break
            said += line.split()
        else:
            raise WattathlonError(f"{folder}: the recorder did not start: {' '.join(said)}")
        meters = [Meter(**meter) for meter in read_json(folder / METERS)["meters"]]
        events.event("launch_begin")
        yield LiveRecording(folder, events, meters, environment, recorder)
        events.event("launch_end")
        recorder.stdin.close()
        if recorder.wait() != 0:
            raise _recorder_error(folder, recorder)


def module_command(module: str, *arguments: str) -> list[str]:
    """Return the command that runs a module of this very package, whatever the working folder holds."""
    home = str(PACKAGE.parent)
    # `-m` would put the working folder first, where a user's `select.py` or `torch.py` could shadow a module.
    start = f"import sys; sys.path[:] = [*filter(None, sys.path), {home!r}]; import {module} as m; m.main()"
    return [sys.executable, "-c", start, *arguments]


def _marker_environment(folder: Path, scratch: Path) -> dict[str, str]:
    bell, importable = scratch / "bell", scratch / "python"
    os.mkfifo(bell)
    # With this package alone on its path, the user's own Python can `import wattathlon` without installing it.
    importable.mkdir()
    (importable / "wattathlon").symlink_to(PACKAGE)
    python_path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(importable)]))
    recording = str(folder.resolve())
    return {**os.environ, RECORDING_VARIABLE: recording, BELL_VARIABLE: str(bell), "PYTHONPATH": python_path}


def _recorder_error(folder: Path, recorder: subprocess.Popen[str]) -> WattathlonError:
    said = recorder.stdout.read().strip() if recorder.stdout else ""
    return WattathlonError(f"{folder}: the recorder stopped early: {said or f'status {recorder.returncode}'}")
