"""`poptorch`, after graphcore/poptorch 3.4. A program has weights of its own, which move only when PopTorch's do."""

import copy
import enum
import itertools
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace

import torch

from stand_ins.accelerator import Packages

Error = type("Error", (Exception,), {"__module__": "poptorch.poptorch_core"})
OutputMode = enum.Enum("OutputMode", "Final All")
ReductionType = enum.Enum("ReductionType", "Sum Mean")
AutoStage = enum.Enum("AutoStage", "SameAsIpu AutoIncrement")
OUT_OF_MEMORY = Error(
    "'poplar_graph_memory_allocation_error': "
    "Out of memory on tile 0: 826928 bytes used but tiles only have 638976 bytes of memory"
)


@dataclass
class Host:
    ipus: int
    largest_micro_batch: int = 64
    held: int = 0
    programs: list = field(default_factory=list)
    compiles: int = 0


@dataclass
class PipelinedExecution:
    auto_stage: AutoStage = AutoStage.SameAsIpu


class Options:
    def __init__(self):
        self.values = {"iterations": 1, "replicas": 1, "accumulation": 1, "strategy": PipelinedExecution()}
        self.deviceIterations = self._setter("iterations", int)
        self.replicationFactor = self._setter("replicas", int)
        self.outputMode = self._setter("output", OutputMode)
        self.randomSeed = self._setter("seed", int)
        self.showCompilationProgressBar = self._setter("bar", bool)
        self.setExecutionStrategy = self._setter("strategy", PipelinedExecution)
        self.Precision = SimpleNamespace(enableStochasticRounding=self._setter("stochastic", bool))
        self.Training = SimpleNamespace(
            gradientAccumulation=self._setter("accumulation", int),
            accumulationAndReplicationReductionType=self._setter("reduction", ReductionType),
            setAutomaticLossScaling=self._setter("scaling", bool),
        )

    def _setter(self, name, kind):
        def set_to(value):
            assert isinstance(value, kind)
            self.values[name] = value

        return set_to


class _Optimizer:
    """Its state is on the IPUs. It is read from there when asked for, and written back if it was loaded."""

    def __init__(self, params, **settings):
        self.weights, self.settings, self.program, self.loaded = list(params), settings, None, None

    def state_dict(self):
        return {"ipu_state": self.program.optimiser.state_dict(), "ipu_param": {}}

    def load_state_dict(self, state):
        self.loaded = copy.deepcopy(state["ipu_state"])


class SGD(_Optimizer):
    def __init__(self, params, lr, momentum=0.0):
        super().__init__(params, lr=lr, momentum=momentum)


class AdamW(_Optimizer):
    def __init__(self, params, lr=0.001, weight_decay=0.01):
        super().__init__(params, lr=lr, weight_decay=weight_decay)


def identity_loss(x, reduction):
    assert reduction in ("sum", "mean", "none")
    x.is_the_loss = True
    return x


def BeginBlock(layer_to_call, user_id=None, ipu_id=None):
    if hasattr(layer_to_call, "block_ipu"):
        raise Error("module has already been assigned to a block.")
    layer_to_call.block_ipu = ipu_id
    return layer_to_call


class PoplarExecutor:
    def __init__(self, host, model, options, optimizer=None):
        self.host, self.model, self.optimizer = host, model, optimizer
        self.options = SimpleNamespace(
            **{"output": OutputMode.Final if optimizer else OutputMode.All, **options.values}
        )
        if not optimizer and self.options.accumulation != 1:
            raise Error("You must set poptorch.Options().Training.gradientAccumulation to 1")
        self.on_ipus, self.attached, self.dirty, self.shapes = None, False, False, None
        host.programs.append(self)

    def isCompiled(self):
        return self.on_ipus is not None

    def isAttachedToDevice(self):
        return self.attached

    def compile(self, *args):
        options = self.options
        passes = options.iterations * options.replicas * options.accumulation
        assert len(args[0]) % passes == 0, "Invalid batch dimension"
        self.micro_batch, self.shapes = len(args[0]) // passes, [(one.shape, one.dtype) for one in args]
        if self.micro_batch > self.host.largest_micro_batch:
            raise OUT_OF_MEMORY
        self.stages = self._trace([one[: self.micro_batch] for one in args])
        self.ipus = options.replicas * len(set(self.stages))
        if self.ipus & (self.ipus - 1):
            raise Error("PopTorch must reserve a power of 2 or maximum of 64 IPUs per process.")
        if self.optimizer and options.accumulation < 2 * len(self.stages) - 1:
            raise Error("gradientAccumulation must be greater than or equal to the number of pipeline stages")
        if not self.optimizer and options.iterations < len(self.stages):
            raise Error("deviceIterations must be greater than or equal to the number of pipeline stages")
        self.on_ipus = copy.deepcopy(self.model)
        if self.optimizer:
            assert {*map(id, self.optimizer.weights)} == {*map(id, self.model.parameters())}
            make = getattr(torch.optim, type(self.optimizer).__name__)
            self.in_float32 = {one: torch.zeros(one.shape, requires_grad=True) for one in self.on_ipus.parameters()}
            self.optimiser, self.optimizer.program = make(self.in_float32.values(), **self.optimizer.settings), self
        self.host.compiles += 1
        self.attachToDevice()

    def _trace(self, batch):
        model, stages, homes = copy.deepcopy(self.model), [], {}
        is_annotated = any(hasattr(module, "block_ipu") for module in model.modules())

        def enter(module, _):
            stages.extend([module.block_ipu] if hasattr(module, "block_ipu") else [])
            for weight in module.parameters() if is_annotated and not list(module.children()) else ():
                assert stages, "No active Block, all the ops must belong to a Block"
                assert homes.setdefault(weight, stages[-1]) == stages[-1], "a weight is on two IPUs"

        for module in model.modules():
            module.register_forward_pre_hook(enter)
        marked = getattr(model(*batch)[0], "is_the_loss", False)
        assert marked or not self.optimizer, "Couldn't find a loss in graph!"
        assert stages == sorted(stages) or self.options.strategy.auto_stage == AutoStage.AutoIncrement
        return [ipu for ipu, _ in itertools.groupby(stages)] or [0]

    def __call__(self, *args):
        if not self.isCompiled():
            self.compile(*args)
        if not self.attached:
            self.attachToDevice()
        assert self.shapes == [(one.shape, one.dtype) for one in args], "the inputs are not those compiled for"
        batches, outputs = zip(*(one.split(self.micro_batch) for one in args), strict=True), []
        passes = self.options.accumulation * self.options.replicas
        for _ in range(self.options.iterations):
            with torch.set_grad_enabled(bool(self.optimizer)):
                outputs += [self.on_ipus(*next(batches)) for _ in range(passes)]
            if self.optimizer:
                losses = torch.stack([loss for loss, _ in outputs[-passes:]])
                self.on_ipus.zero_grad()
                (losses.sum() if vars(self.options).get("reduction") == ReductionType.Sum else losses.mean()).backward()
                self._update()
        kept = outputs if self.options.output == OutputMode.All else outputs[-1:]
        return tuple(torch.stack(column).detach() for column in zip(*kept, strict=True))

    @torch.no_grad()
    def _update(self):
        """The optimiser's state is in float32, whatever the weights are in."""
        for weight, wide in self.in_float32.items():
            wide.copy_(weight)
            wide.grad = weight.grad.float()
        self.optimiser.step()
        for weight, wide in self.in_float32.items():
            weight.copy_(wide)
        self.dirty = True

    def setOptimizer(self, optimizer):
        if self.attached and optimizer.loaded is not None:
            self.optimiser.load_state_dict(optimizer.loaded)

    def copyWeightsToHostIfNeeded(self):
        if self.dirty:
            self.model.load_state_dict(self.on_ipus.state_dict())
        self.dirty = False

    def copyWeightsToDevice(self):
        self.on_ipus.load_state_dict(self.model.state_dict())
        self.dirty = False

    def attachToDevice(self):
        if self.attached:
            raise Error("Device is already attached")
        if self.host.held + self.ipus > self.host.ipus:
            raise Error(f"Failed to acquire {self.ipus} IPU(s)")
        self.attached, self.host.held = True, self.host.held + self.ipus
        self.copyWeightsToDevice()

    def detachFromDevice(self):
        if not self.attached:
            raise Error("Device is not attached")
        self.copyWeightsToHostIfNeeded()
        self.attached, self.host.held = False, self.host.held - self.ipus

    def destroy(self):
        if self.attached:
            self.detachFromDevice()
        self.on_ipus = None


@contextmanager
def ipus(monkeypatch, count=4):
    host = Host(count)

    def trainingModel(model, options=None, optimizer=None):
        assert isinstance(optimizer, _Optimizer), "only PopTorch's optimisers have their state kept"
        return PoplarExecutor(host, model, options or Options(), optimizer)

    def inferenceModel(model, options=None):
        return PoplarExecutor(host, model, options or Options())

    offered = (Options, OutputMode, ReductionType, AutoStage, PipelinedExecution, BeginBlock, identity_loss)
    package = {
        **{one.__name__: one for one in (*offered, trainingModel, inferenceModel)},
        "__version__": "3.4.0-stand-in",
        "optim": SimpleNamespace(SGD=SGD, AdamW=AdamW),
        "ipuHardwareIsAvailable": lambda num_ipus=1: num_ipus <= count,
        "ipuHardwareVersion": lambda: 2,
    }
    Packages(monkeypatch, {"poptorch": package.copy})
    yield host
