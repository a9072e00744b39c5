"""The GPUs that PyTorch drives itself."""

from __future__ import annotations

from typing import Any, ClassVar

from wattathlon.workloads.backends.pytorch import PyTorch


class Gpu(PyTorch):
    @property
    def own(self) -> Any:
        import torch

        return getattr(torch, self.kind)

    def count(self) -> int:
        return int(self.own.device_count())

    def synchronise(self) -> None:
        self.own.synchronize()


class Cuda(Gpu):
    kind: ClassVar[str] = "cuda"
    collectives: ClassVar[str | None] = "nccl"


class Xpu(Gpu):
    kind: ClassVar[str] = "xpu"
    collectives: ClassVar[str | None] = "xccl"


class Mps(Gpu):
    kind: ClassVar[str] = "mps"
    collectives: ClassVar[str | None] = None
