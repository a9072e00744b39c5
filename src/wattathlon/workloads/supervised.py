"""A node's worker as its supervisor sees it: started, asked and ended."""

from __future__ import annotations

import json
import os
import select
import signal
import subprocess
from contextlib import suppress
from typing import Any

from wattathlon.orphans import Keeper
from wattathlon.record.command import describe_exit
from wattathlon.record.format import COMPLETE, FAILED, INCOMPLETE, OUT_OF_MEMORY, OUTPUT
from wattathlon.record.live import LiveRecording, module_command
from wattathlon.record.markers import BELL_VARIABLE
from wattathlon.record.output import without_escapes
from wattathlon.workloads.device import kills_for_memory, speaks_of_memory

STOPPED_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class SupervisedWorker:
    """`start` makes a new process. Every answer has a `status` and a `reason`."""

    def __init__(self, live: LiveRecording, limit_s: float | None = None) -> None:
        self._live, self._limit_s = live, limit_s
        self._output = live.folder / OUTPUT
        self._process: subprocess.Popen[str] | None = None
        self._keeper: Keeper | None = None

    def ask(self, do: str, **arguments: Any) -> dict[str, Any]:
        if do == "start":
            self._spawn()
        printed = self._output.stat().st_size
        try:
            answer = self._exchange({"do": do, **arguments})
        except BaseException:
            self._kill_all()
            raise
        if do == "start" and answer["status"] == COMPLETE:
            self._live.events.event("environment", environment=answer["results"])
        if do != "run" or arguments["run"]["workload"] != "command" or answer["status"] != FAILED:
            return answer
        last_line = self._last_line(printed)
        reason = ": ".join(filter(None, [answer["reason"], last_line[:300]]))
        return {"status": OUT_OF_MEMORY if speaks_of_memory(last_line) else FAILED, "reason": reason}

    def stop(self) -> None:
        """End it and all that it started. Safe while another thread waits in `ask`."""
        if self._process and self._process.returncode is None:
            self._kill_all()

    def close(self) -> None:
        if self._process:
            self._kill()
            with suppress(BrokenPipeError), self._process:
                self._process = None
        if self._keeper:
            self._keeper.close()
            self._keeper = None

    def _kill_all(self) -> None:
        """For a run that is cut short. What a finished one has set apart, such as a server, may stay."""
        if keeper := self._keeper:
            keeper.kill_all()
        self._kill()

    def _kill(self) -> None:
        assert self._process is not None
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def _spawn(self) -> None:
        self.close()
        # The worker ends its group by itself, but not what has left it, and not while a library holds up its threads.
        self._keeper = Keeper(f"{BELL_VARIABLE}={self._live.environment[BELL_VARIABLE]}")
        with self._output.open("ab") as output:
            self._process = subprocess.Popen(
                module_command("wattathlon.workloads.worker"),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                text=True,
                env=self._live.environment,
                start_new_session=True,
            )
        self._keeper.include(self._process.pid)

    def _exchange(self, request: dict[str, Any]) -> dict[str, Any]:
        process = self._process
        assert process is not None
        assert process.stdout is not None
        kills_before = kills_for_memory()
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=process.stdin, flush=True)
        if not select.select([process.stdout], [], [], self._limit_s)[0]:
            self._kill_all()
            return {"status": FAILED, "reason": f"it was ended after `measure.run_limit_s`, {self._limit_s:g} s"}
        line = process.stdout.readline()
        if line:
            answer: dict[str, Any] = json.loads(line)
        else:
            status = process.wait()
            answer = {"status": FAILED, "reason": f"the workload {describe_exit(status)}", "signal": -status}
        ended_by = answer.pop("signal", None)
        if ended_by == signal.SIGKILL and kills_for_memory() > kills_before:
            return {"status": OUT_OF_MEMORY, "reason": "the kernel ended the workload for lack of memory"}
        # Whoever stops a whole job with SIGKILL stops the worker too, so a command that alone got it has failed.
        stopped = ended_by in STOPPED_FROM_OUTSIDE and not (line and ended_by == signal.SIGKILL)
        return {**answer, "status": INCOMPLETE} if stopped else answer

    def _last_line(self, after: int) -> str:
        with self._output.open("rb") as file:
            file.seek(max(after, self._output.stat().st_size - 4096))
            return without_escapes(file.read().decode(errors="replace")).strip().rpartition("\n")[2].strip()
