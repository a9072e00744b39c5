"""`habana_frameworks.torch`, after HabanaAI/gaudi-pytorch-bridge 1.19."""

import os
from contextlib import contextmanager

import torch

from helpers import write
from stand_ins.accelerator import Accelerator, Packages, gloo_as, running
from wattathlon.workloads.backends import gaudi

OUT_OF_MEMORY = (
    RuntimeError("[Rank:0] FATAL ERROR :: MODULE:PT_DEVMEM Allocation failed for size::1073741824 (1024)MB"),
    RuntimeError("[Rank:0] FATAL ERROR :: MODULE:PT_SYNHELPER workspace Allocation of size ::34359738368 failed!"),
)


@contextmanager
def cards(monkeypatch, folder, is_lazy, count=8):
    device = Accelerator("hpu", is_lazy)
    device.module, device.compilers = None, []

    def init():
        if not device.is_taken:
            device.is_taken, device.module = True, os.environ.get("HLS_MODULE_ID", "any")

    def synchronize():
        init()
        device.wait()

    def mark_step(device_str="", sync=False):
        assert is_lazy, "mark_step has no effect in eager mode"
        device.start()

    def mem_get_info(device=None):
        return 90 * 2**30, 94 * 2**30

    def hccl():
        gloo_as("hccl")
        return {}

    def compile(model, *, backend="inductor"):
        assert not is_lazy, "torch.compile needs eager mode"
        device.compilers.append(backend)
        return model

    hpu = {"init": init, "is_initialized": lambda: device.is_taken, "device_count": lambda: count}
    Packages(
        monkeypatch,
        {
            "habana_frameworks.torch.core": lambda: {"mark_step": mark_step},
            "habana_frameworks.torch.hpu": lambda: {**hpu, "synchronize": synchronize, "mem_get_info": mem_get_info},
            "habana_frameworks.torch.utils.internal": lambda: {"is_lazy": lambda: is_lazy},
            "habana_frameworks.torch.distributed.hccl": hccl,
        },
    )
    write(folder / "accel" / "accel0" / "device" / "device_type", "GAUDI2\n")
    monkeypatch.setattr(gaudi, "CLASSES", folder)
    monkeypatch.setattr(torch, "compile", compile)
    with running(device, monkeypatch, autocasts=[torch.bfloat16]):
        yield device
