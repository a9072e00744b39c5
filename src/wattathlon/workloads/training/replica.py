"""What each process that trains holds and does. It marks no phase."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, NamedTuple

import torch

from wattathlon.errors import InputError
from wattathlon.workloads.backends.base import Optimiser, Stepper
from wattathlon.workloads.base import RunFailed
from wattathlon.workloads.device import Device
from wattathlon.workloads.training.curve import Curve
from wattathlon.workloads.training.data import SYNTHETIC, Data, open_data
from wattathlon.workloads.training.feed import Batches, Feed, loaders_for
from wattathlon.workloads.training.models import build

if TYPE_CHECKING:
    from wattathlon.workloads.training import Training

EVAL_SAMPLES, EVAL_SAMPLES_FOR_TARGET = 32, 512


class Loaded(NamedTuple):
    """What runs share."""

    model: torch.nn.Module
    """On the host, with its first weights. Each run trains a copy."""
    data: Data


def load(training: Training, seed: int) -> Loaded:
    try:
        data = open_data(training, seed)
    except InputError as error:
        raise RunFailed(str(error)) from None
    return Loaded(build(training, seed), data)


class Replica:
    stepper: Stepper

    def __init__(self, training: Training, loaded: Loaded, device: Device, seed: int, rank: int = 0) -> None:
        self.training, self.loaded = training, loaded
        self._device, self._seed, self._rank = device, seed, rank
        self._batching = training.batching()
        processes = device.backend.processes(self._batching)
        self._batches = Batches(loaded.data.training, training, seed, (rank, processes))
        self._held_out = Batches(loaded.data.held_out, training, seed, (rank, processes), is_held_out=True)
        self._loaders = loaders_for(training, device, max(1, processes // training.nodes))
        self._feed: Feed | None = None
        self.updates, self._losses = 0, Curve()
        self.dataset_samples = self._batches.size
        wanted = training.eval_samples or (EVAL_SAMPLES_FOR_TARGET if training.has_target else EVAL_SAMPLES)
        wanted = min(wanted, self._held_out.size or wanted)
        self.eval_batches = -(-wanted // self._batching.combined_batch)

    def prepare(self) -> None:
        self._evaluated = [self._held_out.read(number) for number in range(self.eval_batches)]
        if self.training.has_target or self.training.data != SYNTHETIC:
            self._feed = Feed(self._batches, self._loaders, self._device)
        training, backend = self.training, self._device.backend
        compiled = training.compile == "on"
        if compiled and hasattr(torch, "_dynamo"):
            # After an earlier run's graphs it would compile for any batch size, and after eight not at all.
            torch._dynamo.reset()
        optimiser = Optimiser(training.optimiser, training.learning_rate)
        model = copy.deepcopy(self.loaded.model)
        self.stepper = backend.stepper(model, optimiser, self._batching, training.precision, compiled)
        self._placed = [backend.place(tensor) for tensor in self._batches.read(0)]
        self._reseed()

    def restart(self) -> None:
        self.stepper.restart(self.loaded.model.state_dict())
        self._reseed()

    def step(self, times: int = 1) -> None:
        for _ in range(times):
            loss = self.stepper.step(*(self._feed.take() if self._feed else self._placed))
            self.updates += self._batching.device_iterations
            self._losses.add(self.updates, loss)

    def rehearse(self, times: int = 1) -> None:
        """Train without using up any samples."""
        for _ in range(times):
            self.stepper.step(*self._placed)

    def compile_evaluation(self) -> None:
        self.stepper.evaluate(*self._evaluated[0])

    def evaluate(self) -> list[float]:
        """Return the loss and the accuracy on the held-out samples."""
        scores = [self.stepper.evaluate(*batch) for batch in self._evaluated]
        return [sum(map(float, values)) / len(scores) for values in zip(*scores)]

    def waited_s(self) -> float:
        return self._feed.waited_s if self._feed else 0.0

    def losses(self) -> list[tuple[int, float]]:
        return [(updates, float(loss)) for updates, loss in self._losses.points()]

    def close(self) -> None:
        """End the loaders, which would go on reading into the next run."""
        self._feed = None

    def synchronise(self) -> None:
        self._device.synchronise()

    def _reseed(self) -> None:
        # Replicas that dropped out the same units would be less random than one.
        torch.manual_seed((self._seed + self._rank) % 2**63)
