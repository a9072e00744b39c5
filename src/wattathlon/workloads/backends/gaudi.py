"""Intel Gaudi through its PyTorch bridge, in lazy or eager mode."""

from __future__ import annotations

import os
from importlib import import_module, metadata
from pathlib import Path
from typing import Any, ClassVar

from wattathlon.record.meters.sysfs import optional_text
from wattathlon.record.meters.vendor import entries_of, optional
from wattathlon.workloads.backends.base import EAGER, LAZY
from wattathlon.workloads.backends.pytorch import PyTorch

CLASSES = Path("/sys/class")
VISIBLE = "HABANA_VISIBLE_MODULES"


def _bridge(part: str) -> Any:
    return import_module(f"habana_frameworks.torch.{part}")


class Gaudi(PyTorch):
    kind: ClassVar[str] = "hpu"
    title: ClassVar[str] = "a Gaudi card"
    collectives: ClassVar[str | None] = "hccl"
    precisions: ClassVar[tuple[str, ...]] = ("float32", "bfloat16")

    def __init__(self, name: str) -> None:
        super().__init__(name)
        # A process has one card, and calls it this whichever it is.
        self.name = self.kind

    @property
    def execution(self) -> str:
        # Releases differ in what PT_HPU_LAZY_MODE is when it is not set.
        return LAZY if _bridge("utils.internal").is_lazy() else EAGER

    def count(self) -> int:
        cards, modules = int(_bridge("hpu").device_count()), _modules()
        return min(cards, len(modules)) if modules else cards

    def describe(self) -> dict[str, Any]:
        # Asking the bridge for the name would take a card.
        files = [*CLASSES.glob("accel/accel*/device/device_type"), *CLASSES.glob("habanalabs/hl*/device_type")]
        name = next(filter(None, (optional_text(file).strip() for file in sorted(files))), "Gaudi")
        release = optional(metadata.version, "habana-torch-plugin")
        return {"device": name, "habana": release or "unknown", "execution": self.execution}

    def prepare(self) -> None:
        _bridge("core")

    def attach(self) -> None:
        hpu = _bridge("hpu")
        if hpu.is_initialized():
            return
        modules = _modules()
        # For a lone process with none named, the bridge takes any card that is free.
        if modules or self.index or int(os.environ.get("WORLD_SIZE", 1)) > 1:
            os.environ["HLS_MODULE_ID"] = modules[self.index] if modules else str(self.index)
        hpu.init()

    def compile(self, module: Any) -> Any:
        import torch

        return module if self.execution == LAZY else torch.compile(module, backend="hpu_backend")

    def flush(self) -> None:
        if self.execution == LAZY:
            _bridge("core").mark_step()

    def synchronise(self) -> None:
        hpu = _bridge("hpu")
        if hpu.is_initialized():
            self.flush()
            hpu.synchronize()

    def free_bytes(self) -> int | None:
        self.attach()
        return int(_bridge("hpu").mem_get_info()[0])

    def join(self) -> None:
        _bridge("distributed.hccl")
        super().join()


def _modules() -> list[str]:
    return list(filter(None, entries_of(VISIBLE) or []))
