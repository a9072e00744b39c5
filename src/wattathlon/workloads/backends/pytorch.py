"""PyTorch's own way, as it is on a CPU. Other back ends change the parts that differ."""

from __future__ import annotations

from typing import Any, ClassVar, ContextManager

from wattathlon.workloads.backends.base import Backend, Optimiser, Stepper
from wattathlon.workloads.batching import Batching


class PyTorch(Backend):
    kind: ClassVar[str] = "cpu"
    collectives: ClassVar[str | None] = "gloo"

    def count(self) -> int:
        return 1

    def describe(self) -> dict[str, Any]:
        return {"device": self.kind}

    def place(self, module_or_tensor: Any) -> Any:
        return module_or_tensor.to(self.name)

    def compile(self, module: Any) -> Any:
        import torch

        return torch.compile(module)

    def stepper(
        self, module: Any, make_optimiser: Optimiser, batching: Batching, precision: str, compiled: bool
    ) -> Stepper:
        from wattathlon.workloads.backends.stepping import Eager

        return Eager(self, module, make_optimiser, batching, precision, compiled)

    def join(self) -> None:
        import torch.distributed as distributed

        distributed.init_process_group(self.collectives)

    def leave(self) -> None:
        import torch.distributed as distributed

        if distributed.is_available() and distributed.is_initialized():
            distributed.destroy_process_group()

    def averaged(self, tensor: Any) -> Any:
        import torch.distributed as distributed

        distributed.all_reduce(tensor)
        return tensor / distributed.get_world_size()

    def autocast(self, dtype: Any) -> ContextManager[Any]:
        import torch

        return torch.autocast(self.kind, dtype)

    def scaler(self) -> Any:
        import torch

        return torch.GradScaler(self.kind)
