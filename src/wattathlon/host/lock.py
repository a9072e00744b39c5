"""Locks that the kernel drops with their process, so that a crash leaves none behind."""

from __future__ import annotations

import fcntl
import os
from contextlib import contextmanager
from pathlib import Path
from typing import ContextManager, Iterator

from wattathlon.errors import WattathlonError

LOCK_VARIABLE = "WATTATHLON_HOST_LOCK"
# Not TMPDIR, which schedulers set apart for each job.
HOST_LOCK = "/tmp/wattathlon-host.lock"


def host_lock(*, measuring: bool) -> ContextManager[None]:
    """Measuring has the host to itself, across studies and users. Analyses share it with each other."""
    path = Path(os.environ.get(LOCK_VARIABLE, HOST_LOCK))
    return locked(path, exclusive=measuring, waiting=f"Waiting for another study or platform on this host ({path}).")


@contextmanager
def locked(path: Path, *, exclusive: bool, waiting: str) -> Iterator[None]:
    try:
        file = _open(path)
    except OSError as error:
        raise WattathlonError(f"{path}: cannot open this lock: {error.strerror}.") from None
    mode = fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH
    try:
        try:
            fcntl.flock(file, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            print(waiting, flush=True)
            fcntl.flock(file, mode)
        except OSError as error:
            print(f"{path}: this file system has no locks ({error.strerror}); going on.", flush=True)
        yield
    finally:
        os.close(file)


def _open(path: Path) -> int:
    try:
        file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
    except FileExistsError:
        # In /tmp, Linux refuses O_CREAT on another user's file.
        return os.open(path, os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY)
    os.fchmod(file, 0o666)
    return file
