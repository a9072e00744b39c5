"""Running Snakemake for `wattathlon run`."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from wattathlon import bundle
from wattathlon.errors import InputError, WattathlonError
from wattathlon.files import read_json
from wattathlon.pipeline import tethered
from wattathlon.pipeline.invocation import Invocation, socket_in
from wattathlon.pipeline.job_server import job_server
from wattathlon.pipeline.request import REQUEST_VARIABLE, Request, Work

LAST_LINES = 25
LEAST_FREE_BYTES = 1_000_000


def run_snakemake(folder: Path, request: Request, arguments: list[str], work: Work | None = None) -> None:
    """Jobs talk on standard output. Snakemake's own messages go to a log, unless the user gave it arguments.

    With no `work`, the Snakefile plans the study itself.
    """
    try:
        _run(folder, request, arguments, work)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise _full_disk(folder) from None


def _run(folder: Path, request: Request, arguments: list[str], work: Work | None) -> None:
    places = ["--snakefile", bundle.SNAKEFILE, "--workflow-profile", bundle.PROFILE, "--directory", folder.absolute()]
    # Snakemake's own lock would outlive a kill. The caller holds one that does not.
    options = [*map(str, places), "--cores", "all", "--nolock", *arguments]
    log = folder / ".snakemake" / "wattathlon.log"
    # A job on another node must be able to write there.
    log.parent.mkdir(parents=True, exist_ok=True)
    scratch = tempfile.TemporaryDirectory(prefix="wattathlon-", dir=log.parent.absolute())
    with ExitStack() as stack:
        error_file = Path(stack.enter_context(scratch)) / "error.json"
        passed = request.model_copy(update={"study": request.study.absolute(), "error_file": error_file})
        if work:
            Invocation.prepare(passed, work, folder, error_file.parent)
            # Forked before the pipe is made, so that it does not hold that open.
            stack.enter_context(job_server(folder, socket_in(error_file.parent)))
        messages = None if arguments else stack.enter_context(log.open("wb"))
        environment = {**os.environ, REQUEST_VARIABLE: passed.model_dump_json()}
        watched, held = os.pipe()
        for end in watched, held:
            stack.callback(os.close, end)
        command = [sys.executable, "-P", "-m", tethered.__name__, str(watched), *options]
        status, interrupted = _wait(subprocess.Popen(command, env=environment, stderr=messages, pass_fds=[watched]))
        if interrupted:
            raise WattathlonError("Interrupted. Finished runs are kept, and the same command goes on from there.")
        if status and _is_full(folder, None if arguments else log):
            raise _full_disk(folder)
        if error_file.exists():
            error = read_json(error_file)
            raise (InputError if error["bad_input"] else WattathlonError)(error["message"])
    if status:
        said = [] if arguments else [*log.read_text(errors="replace").splitlines()[-LAST_LINES:], f"(From {log})"]
        message = "\n".join([*said, "Snakemake stopped early. All recordings are kept."])
        raise (InputError if status == 2 else WattathlonError)(message)


def _full_disk(folder: Path) -> WattathlonError:
    remedy = "Finished runs are kept. Make room, and the same command goes on from there."
    return WattathlonError(f"{folder}: the disk is full, or your quota is used up. {remedy}")


def _is_full(folder: Path, log: Path | None) -> bool:
    """The messages that say so may not have fitted."""
    said = log.read_text(errors="replace") if log else ""
    is_said = os.strerror(errno.EDQUOT) in said
    room = shutil.disk_usage(folder)
    return is_said or (room.total > 0 and room.free < LEAST_FREE_BYTES)


def _wait(snakemake: subprocess.Popen[bytes]) -> tuple[int, bool]:
    received = []

    def interrupt(number: int, _frame: object) -> None:
        received.append(number)
        tethered.terminate_with_jobs(snakemake.pid)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    return snakemake.wait(), bool(received)
