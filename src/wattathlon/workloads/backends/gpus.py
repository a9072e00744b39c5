"""The GPUs that PyTorch drives itself."""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec
from typing import Any, ClassVar

from wattathlon.workloads.backends.base import unsupported
from wattathlon.workloads.backends.pytorch import PyTorch
from wattathlon.workloads.batching import Batching

INTEL_EXTENSION = "intel_extension_for_pytorch"


class Gpu(PyTorch):
    @property
    def _own(self) -> Any:
        import torch

        return getattr(torch, self.kind, None)

    def count(self) -> int:
        return int(self._own.device_count()) if self._own and self._own.is_available() else 0

    def describe(self) -> dict[str, Any]:
        return {"device": self._own.get_device_name(self.name)}

    def prepare(self) -> None:
        self._own.set_device(self.index)

    def join(self) -> None:
        # NCCL works on the current device, which is the first in every process until it is set.
        self.prepare()
        super().join()

    def synchronise(self) -> None:
        self._own.synchronize(self.name)

    def release(self) -> None:
        self._own.empty_cache()

    def free_bytes(self) -> int | None:
        own = self._own
        return int(own.mem_get_info(self.name)[0] + own.memory_reserved(self.name) - own.memory_allocated(self.name))


class Cuda(Gpu):
    """AMD's GPUs too, which a ROCm build of PyTorch calls `cuda`."""

    kind: ClassVar[str] = "cuda"
    title: ClassVar[str] = "a GPU"
    collectives: ClassVar[str | None] = "nccl"

    def uuid(self) -> str | None:
        uuid = getattr(self._own.get_device_properties(self.name), "uuid", None)
        return f"GPU-{uuid}" if uuid else None

    def check(self, batching: Batching, precision: str) -> None:
        super().check(batching, precision)
        if precision == "bfloat16" and not self._own.is_bf16_supported():
            raise unsupported("this GPU has no bfloat16")

    def scaler(self) -> Any:
        import torch

        return super().scaler() if hasattr(torch.amp, "GradScaler") else self._own.amp.GradScaler()


class Rocm(Cuda):
    """Finds no NVIDIA GPU, so that a platform never measures one under an AMD GPU's name."""

    def count(self) -> int:
        import torch

        return super().count() if torch.version.hip else 0


class Xpu(Gpu):
    kind: ClassVar[str] = "xpu"
    title: ClassVar[str] = "an Intel GPU"
    collectives: ClassVar[str | None] = "xccl"

    def count(self) -> int:
        self._extend()
        return super().count()

    def prepare(self) -> None:
        self._extend()
        super().prepare()

    def join(self) -> None:
        import torch.distributed as distributed

        if not getattr(distributed, "is_xccl_available", lambda: False)():
            raise unsupported("several Intel GPUs need a build of PyTorch with the xccl back end")
        super().join()

    def _extend(self) -> None:
        """In Intel's older containers, it is their extension that gives PyTorch the device."""
        if not super().count() and find_spec(INTEL_EXTENSION):
            import_module(INTEL_EXTENSION)


class Mps(PyTorch):
    kind: ClassVar[str] = "mps"
    title: ClassVar[str] = "an Apple GPU"
    collectives: ClassVar[str | None] = None

    def count(self) -> int:
        import torch

        return int(torch.backends.mps.is_available())

    def synchronise(self) -> None:
        import torch.mps

        torch.mps.synchronize()

    def release(self) -> None:
        import torch.mps

        torch.mps.empty_cache()
