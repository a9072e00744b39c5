"""`torch_xla` on a host with TPU v5e chips, after pytorch/xla 2.3 to 2.9."""

import os
from contextlib import contextmanager
from importlib import import_module
from types import SimpleNamespace

import torch
import torch.distributed as distributed

from helpers import write
from stand_ins.accelerator import Accelerator, Packages, gloo_as, running
from wattathlon.workloads.backends import xla

COMPILING = (
    "XLA:TPU compile permanent error. Ran out of memory in memory space hbm. Used 16.29G of 15.75G hbm. "
    "Exceeded hbm capacity by 558.95M."
)
OUT_OF_MEMORY = (
    ValueError(COMPILING),
    RuntimeError(f"Bad StatusOr access: RESOURCE_EXHAUSTED: {COMPILING}"),
    RuntimeError(
        "Bad StatusOr access: RESOURCE_EXHAUSTED: Error allocating device buffer: Attempting to allocate 196.00M. "
        "That was not possible. There are 134.44M free.; (1x0x0_HBM0)"
    ),
)


class Runtime(Accelerator):
    precision = "default"
    chips = None
    exchanges = 0
    seed = 101

    def take(self):
        if not self.is_taken:
            assert os.environ.get("PJRT_DEVICE"), "torch_xla would have fallen back on the CPU"
            self.is_taken, self.chips = True, os.environ.get("TPU_VISIBLE_CHIPS", "all")

    def sync(self, wait=False, reset_scope=True):
        self.take()
        self.start()

    def wait_device_ops(self, devices=()):
        self.take()
        self.wait()

    def all_reduce(self, reduce_type, inputs, scale=1.0, groups=None, pin_layout=True):
        assert reduce_type == "sum"
        total = inputs.clone()
        distributed.all_reduce(total)
        return total * scale

    def optimizer_step(self, optimizer, barrier=False, optimizer_args=None, groups=None, pin_layout=True):
        if distributed.is_initialized():
            self.exchanges += 1
            for weight in optimizer.param_groups[0]["params"]:
                weight.grad = self.all_reduce("sum", weight.grad, 1 / distributed.get_world_size())
        optimizer.step()

    def broadcast_master_param(self, model):
        for tensor in (*model.parameters(), *model.buffers()):
            distributed.broadcast(tensor.detach(), 0)

    def set_rng_state(self, seed, device=None):
        self.seed = seed

    def register(self):
        def meet(url, **options):
            assert not self.is_taken, "the runtime started before it knew of the other processes"
            self.take()
            return distributed.rendezvous("env://")

        gloo_as("xla")
        distributed.register_rendezvous_handler("xla", meet)
        return {}


@contextmanager
def chips(monkeypatch, folder, count=4, release="2.9.0"):
    device = Runtime("xla", is_lazy=True)
    native = SimpleNamespace(_xla_runtime_is_initialized=lambda: device.is_taken)
    top = {"__version__": release, "_XLAC": native, "device": lambda index=None: device.take()}
    calls = ("wait_device_ops", "all_reduce", "optimizer_step", "broadcast_master_param", "set_rng_state")
    model = {"REDUCE_SUM": "sum", **{name: getattr(device, name) for name in calls}}
    if release == "2.3.0":
        native._xla_set_use_full_mat_mul_precision = lambda full: setattr(device, "precision", full and "highest")
        model["mark_step"] = device.sync
    else:
        native._xla_set_mat_mul_precision = lambda precision: setattr(device, "precision", precision)
        top["sync"] = device.sync
    parts = {"": top.copy, ".core.xla_model": model.copy, ".distributed.xla_backend": device.register}
    Packages(monkeypatch, {f"torch_xla{name}": make for name, make in parts.items()})
    network_card = "0x0042"
    for number, model_id in enumerate([network_card, *["0x0063"] * count]):
        write(folder / f"0000:00:0{number}.0" / "vendor", "0x1ae0\n")
        write(folder / f"0000:00:0{number}.0" / "device", f"{model_id}\n")
    monkeypatch.setattr(xla, "PCI_DEVICES", folder)
    monkeypatch.setattr(import_module("torch.optim.adam"), "_get_capturable_supported_devices", lambda **_: ["cpu"])
    # As under XLA, a module that moves gets new parameters, which parts those that were shared.
    monkeypatch.setattr(torch.__future__, "_overwrite_module_params_on_conversion", True)
    with running(device, monkeypatch, autocasts=[torch.bfloat16]):
        yield device
