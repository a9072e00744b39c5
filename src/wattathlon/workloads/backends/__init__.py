"""One back end for each kind of device. None imports its vendor's packages until it is used."""

from __future__ import annotations

from wattathlon.workloads.backends.base import Backend
from wattathlon.workloads.backends.gaudi import Gaudi
from wattathlon.workloads.backends.gpus import Cuda, Mps, Rocm, Xpu
from wattathlon.workloads.backends.ipu import Ipu
from wattathlon.workloads.backends.pytorch import PyTorch
from wattathlon.workloads.backends.xla import Xla

BACKENDS: dict[str, type[Backend]] = {
    "cpu": PyTorch,
    "cuda": Cuda,
    "rocm": Rocm,
    "xpu": Xpu,
    "mps": Mps,
    "hpu": Gaudi,
    "xla": Xla,
    "ipu": Ipu,
}
