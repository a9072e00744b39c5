"""Writing the weights to disk as a job would, only to measure it."""

from __future__ import annotations

import os
import shutil
import tempfile
import time
from typing import Iterator

import torch

from wattathlon.record.markers import phase
from wattathlon.workloads.base import RunFailed
from wattathlon.workloads.training.replica import Replica

REMEDY = "Name another checkpoint_folder, or set `checkpoint: off`"


def write_checkpoint(replica: Replica, scratch: str | None, at_least_s: float) -> int:
    """Write it again and again for so long, and return its size. It has no name, so even a kill leaves no file."""
    folder = os.path.expanduser(replica.training.checkpoint_folder) or scratch or tempfile.gettempdir()
    size = sum(tensor.numel() * tensor.element_size() for tensor in replica.loaded.model.state_dict().values())
    try:
        os.makedirs(folder, exist_ok=True)
        # The recording may be on the same disk, and would lose its samples to a full one.
        if shutil.disk_usage(folder).free < 2 * size:
            raise RunFailed(f"{folder} lacks twice the room for a checkpoint of {size:,} bytes. {REMEDY}")
        with tempfile.TemporaryFile(dir=folder) as file, phase("checkpoint") as marked:
            for _ in repeated(at_least_s):
                file.seek(0)
                torch.save(replica.stepper.weights(), file)
                file.flush()
                os.fsync(file.fileno())
                size = file.tell()
                marked.add(bytes=size, checkpoints=1)
    except OSError as error:
        raise RunFailed(f"no checkpoint can be written in {folder}: {error.strerror}. {REMEDY}") from None
    return size


def repeated(at_least_s: float) -> Iterator[None]:
    """Yield once, and then until so much time has passed."""
    end = time.perf_counter() + at_least_s
    yield
    while time.perf_counter() < end:
        yield
