"""A training step written out in PyTorch: accumulation, mixed precision and averaging over replicas."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any, ContextManager, Sequence

import torch

from wattathlon.workloads.backends.base import Optimiser, Stepper
from wattathlon.workloads.backends.pytorch import PyTorch
from wattathlon.workloads.batching import Batching


class Eager(Stepper):
    def __init__(
        self,
        backend: PyTorch,
        module: Any,
        make_optimiser: Optimiser,
        batching: Batching,
        precision: str,
        compiled: bool,
    ) -> None:
        self._backend, self._batching, self._dtype = backend, batching, getattr(torch, precision)
        self._module = backend.place(module).train()
        self._shared = torch.nn.parallel.DistributedDataParallel(self._module) if batching.replicas > 1 else None
        self._forward = self._module if self._shared is None else self._shared
        if compiled:
            self._forward = backend.compile(self._forward)
        self._optimiser = make_optimiser(self._module.parameters())
        self._scaler = backend.scaler() if precision == "float16" else None

    def step(self, *tensors: Any) -> Any:
        batches, passes = self._micro_batches(tensors), self._batching.accumulation
        for first in range(0, len(batches), passes):
            self._optimiser.zero_grad(set_to_none=True)
            losses = [self._pass(batches[first + index], index == passes - 1) for index in range(passes)]
            loss = sum(losses[1:], losses[0])
            self._update()
        return loss

    def evaluate(self, *tensors: Any) -> tuple[Any, Any]:
        self._module.eval()
        with torch.no_grad(), self._precision():
            scores = [torch.stack([one.float() for one in self._module(*b)]) for b in self._micro_batches(tensors)]
        self._module.train()
        means = torch.stack(scores).mean(0)
        loss, accuracy = self._backend.averaged(means) if self._batching.replicas > 1 else means
        return loss, accuracy

    def weights(self) -> dict[str, Any]:
        return {name: tensor.to("cpu", copy=True) for name, tensor in self._module.state_dict().items()}

    def _micro_batches(self, tensors: Sequence[Any]) -> list[Sequence[Any]]:
        placed = [self._backend.place(tensor) for tensor in tensors]
        return list(zip(*(tensor.split(self._batching.micro_batch) for tensor in placed)))

    def _pass(self, batch: Sequence[Any], is_last: bool) -> Any:
        with nullcontext() if is_last or self._shared is None else self._shared.no_sync():
            with self._precision():
                loss = self._forward(*batch)[0]
            if self._batching.accumulation > 1:
                loss = loss.float() / self._batching.accumulation
            (loss if self._scaler is None else self._scaler.scale(loss)).backward()
        return loss.detach()

    def _update(self) -> None:
        if self._scaler is None:
            self._optimiser.step()
        else:
            self._scaler.step(self._optimiser)
            self._scaler.update()

    def _precision(self) -> ContextManager[Any]:
        return nullcontext() if self._dtype == torch.float32 else self._backend.autocast(self._dtype)
