"""What a workload asks of a device, whoever made it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from wattathlon.workloads.batching import Batching

MOMENTUM = 0.9
WEIGHT_DECAY = 0.01
"""AdamW's. Vendors' defaults differ, so it is always stated."""
OUT_OF_MEMORY_SIGNS = ("out of memory", "memoryerror", "can't allocate memory", "alloc_failed", "invalid buffer size")


@dataclass(frozen=True)
class Optimiser:
    name: Literal["sgd", "adamw"]
    learning_rate: float

    def __call__(self, parameters: Any, library: Any = None, **options: Any) -> Any:
        """Make it from `torch.optim`, or from a vendor's module with the same classes."""
        import torch

        library = library or torch.optim
        if self.name == "sgd":
            return library.SGD(parameters, lr=self.learning_rate, momentum=MOMENTUM, **options)
        return library.AdamW(parameters, lr=self.learning_rate, weight_decay=WEIGHT_DECAY, **options)


class Stepper(ABC):
    """Trains one module. Tensors, on the host or placed, hold this process's share of one combined batch."""

    @abstractmethod
    def step(self, *tensors: Any) -> Any:
        """Make `device_iterations` weight updates, without waiting. Return this share's mean loss in the last one."""

    @abstractmethod
    def evaluate(self, *tensors: Any) -> tuple[Any, Any]:
        """Return the mean loss and accuracy over all replicas, and change nothing. Every process must call it."""

    @abstractmethod
    def weights(self) -> dict[str, Any]:
        """Return a copy of the module's state on the host."""


class Backend(ABC):
    kind: ClassVar[str]

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def count(self) -> int:
        """Count the devices of this kind that the host offers."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Return what identifies the device, under `device`, and the vendor's software."""

    @abstractmethod
    def place(self, module_or_tensor: Any) -> Any: ...

    @abstractmethod
    def compile(self, module: Any) -> Any:
        """Return the module as the device's compiler will run it. The work is done at the first call."""

    @abstractmethod
    def stepper(
        self, module: Any, make_optimiser: Optimiser, batching: Batching, precision: str, compiled: bool
    ) -> Stepper:
        """Take over a module whose `forward(*tensors)` returns its batch's mean loss and accuracy."""

    def synchronise(self) -> None:  # noqa: B027
        """Return once all work that was asked for is done."""

    def is_out_of_memory(self, error: BaseException) -> bool:
        return is_out_of_memory(error)

    def processes(self, batching: Batching) -> int:
        """Count the processes that train, over all nodes."""
        return batching.replicas

    def join(self) -> None:  # noqa: B027
        """Enter the process group that torchrun's variables describe."""

    def leave(self) -> None:  # noqa: B027
        pass


def speaks_of_memory(text: str) -> bool:
    return any(sign in text.lower() for sign in OUT_OF_MEMORY_SIGNS)


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and speaks_of_memory(str(error)))
