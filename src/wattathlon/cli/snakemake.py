"""Running Snakemake for `wattathlon run`."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from wattathlon import bundle
from wattathlon.errors import InputError, WattathlonError
from wattathlon.files import read_json
from wattathlon.pipeline.request import REQUEST_VARIABLE, Request

LAST_LINES = 25


def run_snakemake(folder: Path, request: Request, arguments: list[str]) -> None:
    """Jobs talk on standard output. Snakemake's own messages go to a log, unless the user gave it arguments."""
    places = ["--snakefile", bundle.SNAKEFILE, "--workflow-profile", bundle.PROFILE, "--directory", folder.absolute()]
    # Snakemake's own lock would outlive a kill. The caller holds one that does not.
    command = [sys.executable, "-P", "-m", "snakemake", *map(str, places), "--cores", "all", "--nolock", *arguments]
    log = folder / ".snakemake" / "wattathlon.log"
    # A job on another node must be able to write there.
    log.parent.mkdir(parents=True, exist_ok=True)
    scratch = tempfile.TemporaryDirectory(prefix="wattathlon-", dir=log.parent.absolute())
    with ExitStack() as stack:
        error_file = Path(stack.enter_context(scratch)) / "error.json"
        passed = request.model_copy(update={"study": request.study.absolute(), "error_file": error_file})
        messages = None if arguments else stack.enter_context(log.open("wb"))
        environment = {**os.environ, REQUEST_VARIABLE: passed.model_dump_json()}
        status, interrupted = _wait(subprocess.Popen(command, env=environment, stderr=messages))
        if interrupted:
            raise WattathlonError("Interrupted. Finished runs are kept, and the same command goes on from there.")
        if error_file.exists():
            error = read_json(error_file)
            raise (InputError if error["bad_input"] else WattathlonError)(error["message"])
    if status:
        said = [] if arguments else [*log.read_text(errors="replace").splitlines()[-LAST_LINES:], f"(From {log})"]
        message = "\n".join([*said, "Snakemake stopped early. All recordings are kept."])
        raise (InputError if status == 2 else WattathlonError)(message)


def _wait(snakemake: subprocess.Popen[bytes]) -> tuple[int, bool]:
    received = []

    def interrupt(number: int, _frame: object) -> None:
        # Snakemake by itself would let the running job finish, which may take hours.
        received.append(number)
        with suppress(psutil.NoSuchProcess):
            for pid in [snakemake.pid, *(child.pid for child in psutil.Process(snakemake.pid).children(True))]:
                with suppress(ProcessLookupError):
                    if os.getpgid(pid) == os.getpgrp():
                        os.kill(pid, signal.SIGTERM)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    return snakemake.wait(), bool(received)
