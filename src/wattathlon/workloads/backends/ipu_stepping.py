"""A training step as PopTorch runs it: one call for a combined batch, with the loops on the IPUs."""

from __future__ import annotations

import copy
from typing import Any, Sequence

import torch

from wattathlon.workloads.backends.base import Optimiser, Stepper, check_share, unsupported
from wattathlon.workloads.backends.ipu import poptorch
from wattathlon.workloads.backends.pipeline import stages
from wattathlon.workloads.batching import Batching


class _Marked(torch.nn.Module):
    """Tells PopTorch which result is the loss."""

    def __init__(self, module: Any) -> None:
        super().__init__()
        self.module = module

    def forward(self, *tensors: Any) -> tuple[Any, Any]:
        loss, accuracy = self.module(*tensors)
        return poptorch().identity_loss(loss, reduction="none"), accuracy


def _halved(layer: Any, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """PopTorch computes in float32 wherever one operand is, so one cast inside a model would undo the precision."""
    return tuple(one.half() if torch.is_tensor(one) and one.is_floating_point() else one for one in inputs)


class IpuSteps(Stepper):
    """Each program is compiled at its first call, which is also when PopTorch finds that it does not fit."""

    def __init__(self, module: Any, make_optimiser: Optimiser, batching: Batching, precision: str) -> None:
        # PopTorch alters the module that it is given, and half precision rounds it.
        self._marked = _Marked(copy.deepcopy(module)).train()
        self._make_optimiser, self._batching, self._dtype = make_optimiser, batching, getattr(torch, precision)
        self._optimiser: Any = None
        self._first_state: Any = None
        self._training: Any = None
        self._inference: Any = None
        self._given: Sequence[Any] = ()
        self._converted: list[Any] = []

    def step(self, *tensors: Any) -> Any:
        inputs = self._inputs(tensors)
        if not self._training.isCompiled():
            self._training.compile(*inputs)
            self._first_state = copy.deepcopy(self._optimiser.state_dict())
        losses, _ = self._training(*inputs)
        return losses.float().reshape(self._batching.device_iterations, -1)[-1].mean()

    def evaluate(self, *tensors: Any) -> tuple[Any, Any]:
        inputs = self._inputs(tensors)
        # The two programs take turns on the IPUs. Leaving brings the weights to the host, and arriving takes them.
        was_training = self._training.isAttachedToDevice()
        if was_training:
            self._training.detachFromDevice()
        if self._inference is None:
            self._compile_inference(inputs)
        losses, accuracies = self._inference(*inputs)
        self._inference.detachFromDevice()
        if was_training:
            self._training.attachToDevice()
        return losses.float().mean(), accuracies.float().mean()

    def weights(self) -> dict[str, Any]:
        if self._training is not None:
            self._training.copyWeightsToHostIfNeeded()
        return {name: tensor.detach().clone() for name, tensor in self._marked.module.state_dict().items()}

    def restart(self, weights: dict[str, Any]) -> None:
        is_compiled = self._training is not None and self._training.isCompiled()
        if is_compiled:
            self._training.copyWeightsToHostIfNeeded()
        self._marked.module.load_state_dict(weights)
        if is_compiled:
            self._training.copyWeightsToDevice()
            self._optimiser.load_state_dict(self._first_state)
            self._training.setOptimizer(self._optimiser)

    def close(self) -> None:
        for program in (self._inference, self._training):
            if program is not None:
                program.destroy()

    def _inputs(self, tensors: Sequence[Any]) -> list[Any]:
        check_share(tensors, self._batching.combined_batch)
        if self._training is None:
            self._build(tensors)
        # A looped batch is converted once, since the IPUs would wait while the host does it.
        if list(map(id, tensors)) != list(map(id, self._given)):
            self._converted = [tensor.to(self._dtype) if tensor.is_floating_point() else tensor for tensor in tensors]
            self._given = tensors
        return self._converted

    def _build(self, tensors: Sequence[Any]) -> None:
        batching, library = self._batching, poptorch()
        if batching.devices_per_replica > 1:
            self._split([tensor[:1] for tensor in tensors])
        self._marked.to(self._dtype)
        options = self._options(batching.device_iterations)
        options.Training.gradientAccumulation(batching.accumulation)
        options.Training.accumulationAndReplicationReductionType(library.ReductionType.Mean)
        if self._dtype == torch.float16:
            # There are no float32 copies of the weights, so small updates survive only by chance rounding.
            options.Precision.enableStochasticRounding(True)
            options.Training.setAutomaticLossScaling(True)
            for layer in self._marked.modules():
                if list(layer.parameters(recurse=False)):
                    layer.register_forward_pre_hook(_halved)
        self._optimiser = self._make_optimiser(self._marked.parameters(), library.optim)
        self._training = library.trainingModel(self._marked, options, self._optimiser)

    def _split(self, sample: Sequence[Any]) -> None:
        batching = self._batching
        starts = stages(self._marked.module, sample, batching.devices_per_replica)
        least = 2 * len(starts) - 1
        if batching.accumulation < least:
            raise unsupported(
                f"this pipeline has {least} stages, forward and backward, and accumulation {batching.accumulation} "
                f"cannot fill it. Raise accumulation to {least}"
            )
        for number, (layer, ipu) in enumerate(starts):
            poptorch().BeginBlock(layer, f"stage {number}", ipu_id=ipu)

    def _compile_inference(self, inputs: Sequence[Any]) -> None:
        # Inference has no accumulation, so it takes the same samples in more iterations.
        options = self._options(self._batching.device_iterations * self._batching.accumulation)
        self._marked.eval()
        try:
            self._inference = poptorch().inferenceModel(self._marked, options)
            self._inference.compile(*inputs)
        finally:
            self._marked.train()

    def _options(self, device_iterations: int) -> Any:
        library = poptorch()
        options = library.Options()
        options.deviceIterations(device_iterations)
        options.replicationFactor(self._batching.replicas)
        options.outputMode(library.OutputMode.All)
        options.randomSeed(torch.initial_seed())
        options.showCompilationProgressBar(False)
        if self._batching.devices_per_replica > 1:
            options.setExecutionStrategy(library.PipelinedExecution(library.AutoStage.AutoIncrement))
        return options
