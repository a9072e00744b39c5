"""One back end for each kind of device. None imports its vendor's packages until it is used."""

from __future__ import annotations

from wattathlon.workloads.backends.base import Backend
from wattathlon.workloads.backends.gpus import Cuda, Mps, Xpu
from wattathlon.workloads.backends.pytorch import PyTorch

BACKENDS: dict[str, type[Backend]] = {"cpu": PyTorch, "cuda": Cuda, "xpu": Xpu, "mps": Mps}
