"""What a workload asks of a device, whoever made it."""

# ruff: noqa: B027
from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Sequence

from wattathlon.record.format import UNSUPPORTED
from wattathlon.workloads.base import Refused
from wattathlon.workloads.batching import Batching

MOMENTUM = 0.9
WEIGHT_DECAY = 0.01
"""AdamW's. Vendors' defaults differ, so it is always stated."""
EAGER, LAZY, WHOLE_MODELS = "eager", "lazy", "whole models"
XLA_SIGNS = ("ran out of memory", "out of memory allocating", "that was not possible. there are")
OUT_OF_MEMORY_SIGNS = (
    *("out of memory", "memoryerror", "can't allocate memory", "alloc_failed", "invalid buffer size"),
    *("allocation failed for size", "workspace allocation of size"),  # Gaudi
    "memory_allocation_error",  # Poplar
    *XLA_SIGNS,
)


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
    """Trains one module. Tensors, on the host or placed, hold this process's share of one combined batch.

    A tensor that is given again must not have been written to since.
    """

    @abstractmethod
    def step(self, *tensors: Any) -> Any:
        """Make `device_iterations` weight updates, without waiting. Return this share's mean loss in the last one."""

    @abstractmethod
    def evaluate(self, *tensors: Any) -> tuple[Any, Any]:
        """Return the mean loss and accuracy over all replicas, and change nothing. Every process must call it."""

    @abstractmethod
    def weights(self) -> dict[str, Any]:
        """Return a copy of the module's state on the host."""

    @abstractmethod
    def restart(self, weights: dict[str, Any]) -> None:
        """Go back to these weights and a new optimiser's state. What was compiled stays so."""


class Backend(ABC):
    """A Gaudi card or a TPU chip serves one process, and the worker may leave it to one that torchrun starts.

    So nothing here takes the device before `attach`, `place` or `join`.
    """

    kind: ClassVar[str]
    title: ClassVar[str]
    """The device in a sentence."""
    precisions: ClassVar[tuple[str, ...]] = ("float32", "bfloat16", "float16")

    def __init__(self, name: str) -> None:
        self.name = name
        self.index = int(name.partition(":")[2] or 0)

    @property
    def execution(self) -> str:
        """Say whether it runs each operation as it comes, only notes it until `flush`, or runs only whole models."""
        return EAGER

    @abstractmethod
    def count(self) -> int:
        """Count the devices of this kind that the host offers. Raise ImportError if the vendor's package is broken."""

    def uuid(self) -> str | None:
        """Return the name by which meters know this device, if they need one."""
        return None

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Return what identifies the device, under `device`, and the vendor's software."""

    def prepare(self) -> None:
        """Set the vendor's software up for fair runs."""

    def attach(self) -> None:
        """Take the device for this process."""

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

    def flush(self) -> None:
        """Start the work that a lazy device has noted. It drops whatever no tensor holds by then."""

    def synchronise(self) -> None:
        """Return once all work that was asked for is done."""

    def release(self) -> None:
        """Give back what the vendor's software keeps for later."""

    def free_bytes(self) -> int | None:
        """Return how much more of the device's own memory this process can have, if it tells."""
        return None

    def is_out_of_memory(self, error: BaseException) -> bool:
        return is_out_of_memory(error)

    def processes(self, batching: Batching) -> int:
        """Count the processes that train, over all nodes."""
        return batching.replicas

    def check(self, batching: Batching, precision: str) -> None:
        """Refuse training that this kind of device cannot do."""
        if precision not in self.precisions:
            raise unsupported(f"{self.title} trains in {' or '.join(self.precisions)}, and not in {precision}")
        if batching.devices_per_replica > 1 and self.execution != WHOLE_MODELS:
            raise unsupported(f"devices_per_replica makes a pipeline of IPUs, and this device is {self.title}")

    def join(self) -> None:
        """Enter the process group that torchrun's variables describe."""

    def leave(self) -> None:
        """Leave the process group, if in one."""


def unsupported(reason: str) -> Refused:
    return Refused(UNSUPPORTED, reason)


def check_share(tensors: Sequence[Any], samples: int) -> None:
    """A device would take some other sizes too, and the counts of work would then be wrong."""
    for tensor in tensors:
        if len(tensor) != samples:
            raise ValueError(f"a step takes {samples} samples in this process, and was given {len(tensor)}")


def speaks_of_memory(text: str) -> bool:
    return any(sign in text.lower() for sign in OUT_OF_MEMORY_SIGNS)


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, ValueError):
        return any(sign in str(error).lower() for sign in XLA_SIGNS)
    # PopTorch's errors derive from Exception alone.
    is_a_devices = isinstance(error, RuntimeError) or type(error).__module__.startswith("poptorch")
    return isinstance(error, MemoryError) or (is_a_devices and speaks_of_memory(str(error)))
