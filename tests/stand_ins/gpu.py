"""`torch.cuda`, `torch.xpu` and `torch.mps` as they are where there are GPUs. Work is queued, never dropped."""

from contextlib import contextmanager
from types import SimpleNamespace

import torch

from stand_ins.accelerator import Accelerator, running

HIP_UUID = "35613161-3732-6464-6531-643162663861"
"""PyTorch shows the 16 characters of HIP's UUID as if they were the bytes of one."""


@contextmanager
def gpus(monkeypatch, kind, count=2):
    own_kind = kind.replace("rocm", "cuda")
    device = Accelerator(own_kind, is_taken=kind == "mps")
    device.current, device.scalers = None, []

    def set_device(index):
        assert 0 <= index < count
        device.current, device.is_taken = index, True

    def synchronize(which=None):
        if which in (None, f"{own_kind}:{device.current}"):
            device.wait()

    def scaler(device_type):
        device.scalers.append(device_type)
        return torch.GradScaler("cpu", init_scale=1024.0)

    calls = {"synchronize": lambda: device.wait(), "empty_cache": lambda: None}
    if kind == "mps":
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    else:
        calls |= {
            "is_available": lambda: True,
            "is_bf16_supported": lambda: True,
            "device_count": lambda: count,
            "set_device": set_device,
            "synchronize": synchronize,
            "get_device_name": lambda which: f"Stand-in {kind}",
            "get_device_properties": lambda which: SimpleNamespace(uuid=HIP_UUID if kind == "rocm" else which[-1]),
        }
    for name, call in calls.items():
        monkeypatch.setattr(getattr(torch, own_kind), name, call)
    monkeypatch.setattr(torch.version, "hip", "6.2.41133" if kind == "rocm" else None)
    monkeypatch.setattr(torch.amp, "GradScaler", scaler)
    with running(device, monkeypatch):
        yield device
