"""A training step written out in PyTorch: accumulation, mixed precision and averaging over replicas."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any, ContextManager, Sequence

import torch
import torch.distributed as distributed

from wattathlon.workloads.backends.base import LAZY, Optimiser, Stepper, check_share, unsupported
from wattathlon.workloads.backends.pytorch import PyTorch
from wattathlon.workloads.batching import Batching


class Steps(Stepper):
    def __init__(
        self,
        backend: PyTorch,
        module: Any,
        make_optimiser: Optimiser,
        batching: Batching,
        precision: str,
        compiled: bool,
    ) -> None:
        backend.check(batching, precision)
        self._backend, self._batching, self._dtype = backend, batching, getattr(torch, precision)
        self._check_precision(precision)
        self._scaler = backend.scaler() if precision == "float16" else None
        self._module = backend.place(module).train()
        self._replicated = self._replicate() if batching.replicas > 1 else self._module
        self._forward = backend.compile(self._replicated) if compiled else self._replicated
        self._optimiser = self._optimiser_from(make_optimiser)
        backend.flush()

    def step(self, *tensors: Any) -> Any:
        batches, passes = iter(self._micro_batches(tensors)), self._batching.accumulation
        for _ in range(self._batching.device_iterations):
            self._optimiser.zero_grad(set_to_none=True)
            loss = None
            for left in reversed(range(passes)):
                loss = self._pass(next(batches), loss, is_last=not left)
                # One graph of all passes would take as much longer to compile.
                if left:
                    self._backend.flush()
            self._update()
            self._backend.flush()
        return loss

    def evaluate(self, *tensors: Any) -> tuple[Any, Any]:
        batches, scores = self._micro_batches(tensors), []
        self._module.eval()
        try:
            for batch in batches:
                with torch.no_grad(), self._precision():
                    scores.append(torch.stack([score.float() for score in self._module(*batch)]))
                self._backend.flush()
        finally:
            self._module.train()
        means = torch.stack(scores).mean(0)
        loss, accuracy = self._summed(means) / self._batching.replicas if self._batching.replicas > 1 else means
        self._backend.flush()
        return loss, accuracy

    def weights(self) -> dict[str, Any]:
        return {name: tensor.to("cpu", copy=True) for name, tensor in self._module.state_dict().items()}

    def restart(self, weights: dict[str, Any]) -> None:
        self._module.load_state_dict(weights)
        # Zeros are what a new optimiser starts from. With no state at all, a lazy device would need another graph.
        for state in self._optimiser.state.values():
            for value in state.values():
                value.copy_(torch.zeros_like(value, device="cpu"))
        self._scaler = self._scaler and self._backend.scaler()
        self._backend.flush()

    def _replicate(self) -> Any:
        return torch.nn.parallel.DistributedDataParallel(self._module)

    def _optimiser_from(self, make_optimiser: Optimiser) -> Any:
        return make_optimiser(self._module.parameters())

    def _micro_batches(self, tensors: Sequence[Any]) -> list[Sequence[Any]]:
        batching = self._batching
        check_share(tensors, batching.combined_batch // batching.replicas)
        placed = [self._backend.place(tensor) for tensor in tensors]
        if len(placed[0]) == batching.micro_batch:
            return [placed]
        pieces = [tensor.split(batching.micro_batch) for tensor in placed]
        if self._backend.execution == LAZY:
            # A slice's place is part of the graph that reads it, so each pass would be compiled anew.
            pieces = [[piece.clone() for piece in own] for own in pieces]
            self._backend.flush()
        return list(zip(*pieces))

    def _pass(self, batch: Sequence[Any], so_far: Any, is_last: bool) -> Any:
        """Add a micro-batch's part to the gradients and the loss. Replicas exchange gradients only after the last."""
        with nullcontext() if is_last or self._replicated is self._module else self._replicated.no_sync():
            with self._precision():
                loss = self._forward(*batch)[0]
            if self._batching.accumulation > 1:
                loss = loss.float() / self._batching.accumulation
            (loss if self._scaler is None else self._scaler.scale(loss)).backward()
        return loss.detach() if so_far is None else so_far + loss.detach()

    def _update(self) -> None:
        # Gaudi's lazy mode wants the backward pass and the update in graphs of their own.
        self._backend.flush()
        if self._scaler is None:
            self._optimiser.step()
        else:
            self._scaler.step(self._optimiser)
            self._scaler.update()

    def _summed(self, tensor: Any) -> Any:
        distributed.all_reduce(tensor)
        return tensor

    def _precision(self) -> ContextManager[Any]:
        return nullcontext() if self._dtype == torch.float32 else torch.autocast(self._backend.kind, self._dtype)

    def _check_precision(self, precision: str) -> None:
        """Where autocast lacks a type it only warns, and float32 would be measured under the other's name."""
        if self._dtype == torch.float32:
            return
        ones = self._backend.place(torch.ones(1, 1))
        reason = f"PyTorch {torch.__version__} has no mixed precision with {precision} on {self._backend.title}"
        try:
            with self._precision():
                pass
        except RuntimeError as error:
            raise unsupported(reason) from error
        with self._precision():
            if torch.mm(ones, ones).dtype != self._dtype:
                raise unsupported(reason)
