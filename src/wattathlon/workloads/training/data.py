"""Where a run's samples come from."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from wattathlon.errors import InputError
from wattathlon.workloads.training.folder import locate
from wattathlon.workloads.training.images import Images, read_images
from wattathlon.workloads.training.tokens import Sequences, read_sequences

if TYPE_CHECKING:
    from wattathlon.workloads.training import Training

SYNTHETIC = "synthetic"


class Samples(Protocol):
    def __len__(self) -> int:
        """Count them, or return 0 if they have no end."""

    def sample(self, index: int, varied: Any) -> tuple[Any, ...]:
        """Return its tensors. `varied` is a seeded generator for training, and None for evaluation."""


class Data(NamedTuple):
    training: Samples
    held_out: Samples


def open_data(training: Training, seed: int) -> Data:
    if training.data != SYNTHETIC:
        return Data(*_read(training, Path()))
    from wattathlon.workloads.training.synthetic import Synthetic

    return Data(Synthetic(training, seed, "training"), Synthetic(training, seed, "held out"))


def check_folders(points: list[Training], study_folder: Path) -> list[str]:
    """Raise InputError if a run could not read its data or write its checkpoint. Return what else to know."""
    for name in dict.fromkeys(point.checkpoint_folder for point in points if point.checkpoint_folder):
        folder = study_folder / os.path.expanduser(name)
        if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
            raise InputError(f"checkpoint_folder: {folder} is no folder that you can write to. Make it first.")
    notes = []
    own = [point for point in points if point.data != SYNTHETIC]
    distinct = {(one.data, one.classes, one.vocabulary, one.sequence_tokens): one for one in own}
    for point in distinct.values():
        try:
            kept, held_out = _read(point, study_folder)
            kept.check()
            held_out.check()
        except InputError as error:
            raise InputError(f"data: {error}") from None
        notes.append(f"{point.data} has {len(kept):,} samples to train on, and {len(held_out):,} held out.")
    return notes


def _read(training: Training, study_folder: Path) -> tuple[Images, Images] | tuple[Sequences, Sequences]:
    folder = locate(training.data, study_folder)
    return read_sequences(folder, training) if training.reads_text else read_images(folder, training)
