"""TPUs through torch_xla, with one process for each chip."""

from __future__ import annotations

import os
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

from wattathlon.record.meters.sysfs import optional_text
from wattathlon.record.meters.vendor import entries_of
from wattathlon.workloads.backends.base import LAZY, Optimiser, Stepper, unsupported
from wattathlon.workloads.backends.pytorch import PyTorch
from wattathlon.workloads.batching import Batching

PCI_DEVICES = Path("/sys/bus/pci/devices")
GOOGLE = "0x1ae0"
CHIPS = {"0x0027": "v2 or v3", "0x005e": "v4", "0x0063": "v5e", "0x0062": "v5p", "0x006f": "v6e", "0x0076": "7x"}
RUNTIME, VISIBLE, BOUNDS = "PJRT_DEVICE", "TPU_VISIBLE_CHIPS", "TPU_PROCESS_BOUNDS"


def package(part: str = "") -> Any:
    # Left to itself, it falls back on the CPU when it cannot reach a TPU.
    os.environ.setdefault(RUNTIME, "TPU")
    return import_module(f"torch_xla.{part}" if part else "torch_xla")


class Xla(PyTorch):
    kind: ClassVar[str] = "xla"
    title: ClassVar[str] = "an XLA device"
    collectives: ClassVar[str | None] = "xla"
    precisions: ClassVar[tuple[str, ...]] = ("float32", "bfloat16")

    def __init__(self, name: str) -> None:
        super().__init__(name)
        # A process has one chip, and calls it this whichever it is.
        self.name = "xla:0"

    @property
    def execution(self) -> str:
        return LAZY

    def count(self) -> int:
        if find_spec("torch_xla") is None:
            raise ImportError("No module named 'torch_xla'")
        return len(_visible()) if _is_tpu() else 1

    def describe(self) -> dict[str, Any]:
        # Asking the runtime for the name would take the chips.
        name = " ".join(["TPU", *_chips()[:1]]) if _is_tpu() else f"XLA {os.environ[RUNTIME]}"
        return {"device": name, "torch_xla": str(package().__version__)}

    def prepare(self) -> None:
        # A TPU would otherwise round "float32" operands to bfloat16. The setting has had two names.
        native = package()._XLAC
        if hasattr(native, "_xla_set_mat_mul_precision"):
            native._xla_set_mat_mul_precision("highest")
        else:
            native._xla_set_use_full_mat_mul_precision(True)

    def attach(self) -> None:
        if _has_started():
            return
        if _is_tpu():
            # A lone process would otherwise take every chip, and wait for the other hosts of a slice.
            os.environ.update({BOUNDS: "1,1,1", "TPU_CHIPS_PER_PROCESS_BOUNDS": "1,1,1"})
            os.environ[VISIBLE] = _visible()[self.index]
        package().device()

    def compile(self, module: Any) -> Any:
        return module

    def stepper(
        self, module: Any, make_optimiser: Optimiser, batching: Batching, precision: str, compiled: bool
    ) -> Stepper:
        from wattathlon.workloads.backends.xla_stepping import XlaSteps

        return XlaSteps(self, module, make_optimiser, batching, precision, compiled)

    def flush(self) -> None:
        (getattr(package(), "sync", None) or package("core.xla_model").mark_step)()

    def synchronise(self) -> None:
        if _has_started():
            self.flush()
            package("core.xla_model").wait_device_ops()

    def join(self) -> None:
        import torch.distributed as distributed

        here, wanted = int(os.environ["LOCAL_WORLD_SIZE"]), int(os.environ["WORLD_SIZE"])
        if _is_tpu() and here > 1:
            if here != len(_chips()) and BOUNDS not in os.environ:
                raise unsupported(
                    f"a TPU host works with one of its {len(_chips())} chips or all, "
                    f"unless {BOUNDS} says how {here} of them lie"
                )
            os.environ[VISIBLE] = _visible()[self.index]
        package("distributed.xla_backend")
        distributed.init_process_group("xla", init_method="xla://")
        if distributed.get_world_size() != wanted:
            raise unsupported(f"XLA joined {distributed.get_world_size()} device(s), and the run needs {wanted}")


def _is_tpu() -> bool:
    return os.environ.get(RUNTIME, "TPU").startswith("TPU")


def _has_started() -> bool:
    return bool(package()._XLAC._xla_runtime_is_initialized())


def _chips() -> list[str]:
    """Return each chip's generation. Google's network cards have the same vendor."""
    folders = [one for one in sorted(PCI_DEVICES.glob("*")) if optional_text(one / "vendor").strip() == GOOGLE]
    return [CHIPS[model] for model in (optional_text(one / "device").strip() for one in folders) if model in CHIPS]


def _visible() -> list[str]:
    numbers = [str(number) for number in range(len(_chips()))]
    return [entry for entry in entries_of(VISIBLE) or numbers if entry in numbers]
