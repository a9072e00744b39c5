"""From samples to one process's batches. A weight update gets the same samples however many processes share it."""

from __future__ import annotations

import os
import sys
import time
import warnings
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from wattathlon.errors import InputError
from wattathlon.workloads.base import RunFailed
from wattathlon.workloads.device import Device
from wattathlon.workloads.training.data import SYNTHETIC, Samples
from wattathlon.workloads.training.synthetic import generator

if TYPE_CHECKING:
    from wattathlon.workloads.training import Training

MASKED_SHARE = 0.15
MOST_LOADERS = 16


class Batches(Dataset):  # type: ignore[type-arg]
    """Item `n` is one process's share of combined batch `n`. Samples that have an end are shuffled for each epoch."""

    def __init__(
        self, samples: Samples, training: Training, seed: int, place: tuple[int, int], is_held_out: bool = False
    ) -> None:
        """`place` is the process's rank and the number of processes."""
        self.size = len(samples) or (0 if is_held_out else training.dataset_samples)
        self._samples, self._training, self._seed = samples, training, seed
        self._place, self._is_held_out = place, is_held_out
        self._epoch, self._order = -1, torch.empty(0)

    def __getitem__(self, number: int) -> list[Tensor] | str:
        """An error comes back as its text, since a loader's process would bury it in a traceback."""
        batching, (rank, processes) = self._training.batching(), self._place
        share, start = batching.global_batch // processes, number * batching.combined_batch
        updates = range(start + rank * share, start + batching.combined_batch, batching.global_batch)
        try:
            samples = [self._sample(first + offset) for first in updates for offset in range(share)]
        except InputError as error:
            return str(error)
        return [torch.stack(tensors) for tensors in zip(*samples)]

    def read(self, number: int) -> list[Tensor]:
        return _checked(self[number])

    def _sample(self, position: int) -> tuple[Tensor, ...]:
        index = position
        if self.size:
            epoch, within = divmod(position, self.size)
            if epoch != self._epoch:
                self._epoch, self._order = epoch, torch.randperm(self.size, generator=generator(self._seed, epoch))
            index = int(self._order[within])
        seeded = generator(self._seed, self._is_held_out, position)
        tensors = self._samples.sample(index, None if self._is_held_out else seeded)
        is_bert = self._training.architecture == "bert"
        return _masked(tensors[0], self._training.vocabulary, seeded) if is_bert else tensors


class Feed:
    """Batches in order, which other processes read ahead, so that the device need not wait."""

    def __init__(self, batches: Batches, loaders: int, device: Device) -> None:
        self.waited_s = 0.0
        # A new process closes `sys.stdin`, and would wait for ever for the thread that reads it in the worker.
        own_input, sys.stdin = sys.stdin, None
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # That there are more loaders than cores, which the user chose.
                self._batches = iter(
                    DataLoader(
                        batches,
                        batch_size=None,
                        sampler=range(sys.maxsize),
                        num_workers=loaders,
                        pin_memory=device.kind == "cuda",
                        generator=torch.Generator(),
                    )
                )
        finally:
            sys.stdin = own_input
        self._first: list[Tensor] | None = _checked(next(self._batches))

    def take(self) -> list[Tensor]:
        start = time.perf_counter()
        batch, self._first = self._first or _checked(next(self._batches)), None
        self.waited_s += time.perf_counter() - start
        return batch


def loaders_for(training: Training, device: Device, local_processes: int) -> int:
    """A CPU that trains has no core to spare, so there it reads each batch itself."""
    if training.loaders or device.kind == "cpu":
        return training.loaders
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    is_light = training.reads_text and training.data == SYNTHETIC
    return max(1, min(2 if is_light else MOST_LOADERS, cpus // local_processes - 1))


def _masked(tokens: Tensor, vocabulary: int, seeded: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """Mask as BERT does, but equally many in each sequence: shapes stay fixed, and every sample weighs the same."""
    positions = torch.randperm(len(tokens), generator=seeded)[: max(1, round(MASKED_SHARE * len(tokens)))]
    labels, chance = tokens[positions], torch.rand(len(positions), generator=seeded)
    unmasked = torch.where(chance < 0.9, torch.randint(vocabulary, labels.shape, generator=seeded), labels)
    return tokens.scatter(0, positions, unmasked.masked_fill(chance < 0.8, vocabulary - 1)), positions, labels


def _checked(batch: Any) -> list[Tensor]:
    if isinstance(batch, str):
        raise RunFailed(batch)
    return list(batch)
