"""Graphcore IPUs through PopTorch. One process drives every replica, and its tensors stay on the host."""

from __future__ import annotations

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar

from wattathlon.workloads.backends.base import WHOLE_MODELS, Backend, Optimiser, Stepper, unsupported
from wattathlon.workloads.batching import Batching

if TYPE_CHECKING:
    from wattathlon.workloads.backends.ipu_stepping import IpuSteps

GROUPS = (64, 32, 16, 8, 4, 2, 1)
"""The numbers of IPUs that one process can take."""


def poptorch() -> Any:
    # Without it, the IPUs' power sensors are silent while this process holds them.
    os.environ.setdefault("GCDA_MONITOR", "1")
    return import_module("poptorch")


class Ipu(Backend):
    kind: ClassVar[str] = "ipu"
    title: ClassVar[str] = "an IPU"
    precisions: ClassVar[tuple[str, ...]] = ("float32", "float16")

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._holder: IpuSteps | None = None

    @property
    def execution(self) -> str:
        return WHOLE_MODELS

    def count(self) -> int:
        return next(filter(poptorch().ipuHardwareIsAvailable, GROUPS), 0)

    def describe(self) -> dict[str, Any]:
        return {"device": f"Graphcore ipu{poptorch().ipuHardwareVersion()}", "poptorch": str(poptorch().__version__)}

    def place(self, module_or_tensor: Any) -> Any:
        return module_or_tensor

    def compile(self, module: Any) -> Any:
        return poptorch().inferenceModel(module)

    def stepper(
        self, module: Any, make_optimiser: Optimiser, batching: Batching, precision: str, compiled: bool
    ) -> Stepper:
        from wattathlon.workloads.backends.ipu_stepping import IpuSteps

        self.release()
        self.check(batching, precision)
        self._holder = IpuSteps(module, make_optimiser, batching, precision)
        return self._holder

    def release(self) -> None:
        if self._holder is not None:
            self._holder.close()
            self._holder = None

    def processes(self, batching: Batching) -> int:
        return 1

    def check(self, batching: Batching, precision: str) -> None:
        super().check(batching, precision)
        need = f"{batching.replicas} replica(s) of {batching.devices_per_replica} IPU(s) are {batching.devices}"
        if batching.devices not in GROUPS:
            raise unsupported(f"{need}, and PopTorch takes a power of two up to {GROUPS[0]}")
        if not poptorch().ipuHardwareIsAvailable(batching.devices):
            raise unsupported(f"{need}, and this host offers {self.count()}")
