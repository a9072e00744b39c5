"""What every rule's script does around its work."""

import atexit
import gc
import sys
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from wattathlon.errors import InputError, WattathlonError
from wattathlon.files import tolerate_any_locale, write_json
from wattathlon.host.lock import host_lock
from wattathlon.pipeline.invocation import Invocation
from wattathlon.pipeline.tethered import SNAKEMAKE_PID, stop_with_snakemake


@contextmanager
def job(config: Mapping[str, Any], log: str, doing: str = "", *, measuring: bool = False) -> Iterator[Invocation]:
    """Keep analysis off a host that is being measured, and tell an error as a message and in the log."""
    stop_with_snakemake(config.get(SNAKEMAKE_PID))
    tolerate_any_locale()
    atexit.register(gc.freeze)  # Else a short job spends a tenth of its time freeing libraries as it exits.
    invocation = Invocation.of_job(config)
    error_file = invocation.request.error_file
    started_s = time.monotonic()
    try:
        with nullcontext() if measuring else host_lock(measuring=False):
            if doing and error_file:
                print(doing, flush=True)
            yield invocation
    except BaseException as error:
        Path(log).write_text(traceback.format_exc(), encoding="utf-8", errors="backslashreplace")
        if not isinstance(error, WattathlonError | OSError):
            raise
        if error_file:
            write_json(error_file, {"message": str(error), "bad_input": isinstance(error, InputError)})
        sys.exit(str(error))
    Path(log).write_text(f"Finished in {time.monotonic() - started_s:.1f} s\n")
