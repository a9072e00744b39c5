"""The device that PyTorch workloads run on."""

from __future__ import annotations

import gc
import json
import os
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from wattathlon.errors import InputError
from wattathlon.record.meters.sysfs import optional_text
from wattathlon.workloads.backends import BACKENDS
from wattathlon.workloads.backends.base import Backend

ACCELERATORS = ("cuda", "xpu", "mps", "rocm", "hpu", "xla", "ipu")
OUT_OF_MEMORY_SIGNS = ("out of memory", "memoryerror", "can't allocate memory", "alloc_failed", "invalid buffer size")


@dataclass(frozen=True)
class Device:
    name: str
    """As PyTorch spells it: `cpu`, `cuda:0`."""

    @property
    def kind(self) -> str:
        return self.name.partition(":")[0]

    @cached_property
    def backend(self) -> Backend:
        return BACKENDS[self.kind](self.name)

    def prepare(self, threads: int | None) -> dict[str, Any]:
        """Set PyTorch up for fair runs, and return what identifies this device and its software."""
        import torch

        # PyTorch would otherwise compute some "float32" work in TF32 on NVIDIA GPUs, and nowhere else.
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
        if threads:
            torch.set_num_threads(threads)
        identity = {"device": self.kind, "torch": str(torch.__version__), "threads": torch.get_num_threads()}
        if self.kind in ("cuda", "xpu"):
            getattr(torch, self.kind).set_device(self.name)
            identity["device"] = getattr(torch, self.kind).get_device_name(self.name)
        return identity

    def synchronise(self) -> None:
        if self.kind != "cpu":
            import torch

            getattr(torch, self.kind).synchronize()

    def release(self) -> None:
        """Give back the memory of tensors that nothing refers to."""
        gc.collect()
        if self.kind != "cpu":
            import torch

            getattr(torch, self.kind).empty_cache()

    def free_bytes(self) -> int:
        """Return how much more memory this process can have on it, at most."""
        if self.kind not in ("cuda", "xpu"):
            return free_host_bytes()
        import torch

        own = getattr(torch, self.kind)
        return int(own.mem_get_info(self.name)[0] + own.memory_reserved(self.name) - own.memory_allocated(self.name))


def free_host_bytes(root: Path = Path("/")) -> int:
    """Return what the host has free, or the limit of a batch job or a container if that is less."""
    lines = map(str.split, optional_text(root / "proc/meminfo").splitlines())
    free = [1024 * int(words[1]) for words in lines if words[0] == "MemAvailable:"]
    bounds = free or [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for line in optional_text(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            top, own = root / "sys/fs/cgroup" / controllers, Path(group.lstrip("/"))
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            limits = (optional_text(top / folder / name).strip() for folder in (own, *own.parents))
            bounds += [int(text) for text in limits if text.isdigit()]
    return min(bounds)


def speaks_of_memory(text: str) -> bool:
    return any(sign in text.lower() for sign in OUT_OF_MEMORY_SIGNS)


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and speaks_of_memory(str(error)))


def is_unsupported(error: BaseException) -> bool:
    worded = isinstance(error, RuntimeError) and "not implemented for" in str(error)
    return worded or isinstance(error, NotImplementedError)


def probe(wanted: str) -> dict[str, str | None]:
    """Resolve a platform's `device` to a name and, for an NVIDIA GPU, its UUID."""
    import torch

    present = [kind for kind in ACCELERATORS if hasattr(torch, kind) and getattr(torch, kind).is_available()]
    kind, _, index = (next(iter(present), "cpu") if wanted == "auto" else wanted).partition(":")
    if kind == "cpu":
        return {"name": kind, "uuid": None}
    count = getattr(torch, kind).device_count() if kind in present else 0
    if int(index or 0) >= count:
        raise InputError(
            f"PyTorch {torch.__version__} finds {count} {kind} device(s), so there is no {wanted!r}. "
            "Use `auto` or `cpu`, or check the driver and PyTorch's build."
        )
    name = f"{kind}:{index or 0}"
    uuid = getattr(torch.cuda.get_device_properties(name), "uuid", None) if kind == "cuda" else None
    return {"name": name, "uuid": f"GPU-{uuid}" if uuid else None}


def main() -> None:
    """Probe in a process of its own, so that the planner never holds the device."""
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    try:
        json.dump(probe(sys.argv[1]), answer)
    except InputError as error:
        json.dump({"error": str(error)}, answer)
    answer.close()
