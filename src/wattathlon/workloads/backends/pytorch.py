"""PyTorch's own way, as it is on a CPU. Other back ends change the parts that differ."""

from __future__ import annotations

from typing import Any, ClassVar

from wattathlon.workloads.backends.base import Backend, Optimiser, Stepper, unsupported
from wattathlon.workloads.batching import Batching


class PyTorch(Backend):
    kind: ClassVar[str] = "cpu"
    title: ClassVar[str] = "a CPU"
    collectives: ClassVar[str | None] = "gloo"

    def count(self) -> int:
        return 1

    def describe(self) -> dict[str, Any]:
        return {"device": self.kind}

    def place(self, module_or_tensor: Any) -> Any:
        import torch

        self.attach()
        if isinstance(module_or_tensor, torch.Tensor):
            return module_or_tensor.to(self.name)
        # Moving to some devices gives each user of a shared weight a copy of its own.
        users: dict[Any, list[tuple[Any, str]]] = {}
        for layer in module_or_tensor.modules():
            for name, weight in layer.named_parameters(recurse=False):
                users.setdefault(weight, []).append((layer, name))
        placed = module_or_tensor.to(self.name)
        for first, *others in users.values():
            for layer, name in others:
                setattr(layer, name, getattr(*first))
        return placed

    def compile(self, module: Any) -> Any:
        import torch

        return torch.compile(module)

    def stepper(
        self, module: Any, make_optimiser: Optimiser, batching: Batching, precision: str, compiled: bool
    ) -> Stepper:
        from wattathlon.workloads.backends.stepping import Steps

        return Steps(self, module, make_optimiser, batching, precision, compiled)

    def join(self) -> None:
        import torch.distributed as distributed

        if self.collectives is None or not distributed.is_available():
            raise unsupported(f"this PyTorch cannot join several processes on {self.title}")
        self.attach()
        distributed.init_process_group(self.collectives)

    def leave(self) -> None:
        import torch.distributed as distributed

        if distributed.is_available() and distributed.is_initialized():
            distributed.destroy_process_group()

    def scaler(self) -> Any:
        """Return what scales a float16 loss, so that small gradients do not vanish."""
        import torch

        if not hasattr(torch.amp, "GradScaler"):
            raise unsupported(f"training in float16 on {self.title} needs PyTorch 2.3")
        return torch.amp.GradScaler(self.kind)
