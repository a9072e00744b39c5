"""Writing the weights to disk as a job would, only to measure it."""

from __future__ import annotations

import os
import shutil
import tempfile

import torch

from wattathlon.record.markers import phase
from wattathlon.workloads.base import RunFailed
from wattathlon.workloads.training.replica import Replica

REMEDY = "Name another checkpoint_folder, or set `checkpoint: off`"


def write_checkpoint(replica: Replica, scratch: str | None) -> None:
    """The file has no name, so that not even a kill leaves it behind."""
    folder = os.path.expanduser(replica.training.checkpoint_folder) or scratch or tempfile.gettempdir()
    size = sum(tensor.numel() * tensor.element_size() for tensor in replica.loaded.model.state_dict().values())
    try:
        os.makedirs(folder, exist_ok=True)
        # The recording may be on the same disk, and would lose its samples to a full one.
        if shutil.disk_usage(folder).free < 2 * size:
            raise RunFailed(f"{folder} lacks twice the room for a checkpoint of {size:,} bytes. {REMEDY}")
        with tempfile.TemporaryFile(dir=folder) as file, phase("checkpoint") as marked:
            torch.save(replica.stepper.weights(), file)
            file.flush()
            os.fsync(file.fileno())
            marked.add(bytes=file.tell())
    except OSError as error:
        raise RunFailed(f"no checkpoint can be written in {folder}: {error.strerror}. {REMEDY}") from None
