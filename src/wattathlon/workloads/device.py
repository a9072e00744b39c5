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
from wattathlon.workloads.backends.base import EAGER, LAZY, Backend, unsupported
from wattathlon.workloads.backends.base import is_out_of_memory as is_out_of_memory
from wattathlon.workloads.backends.base import speaks_of_memory as speaks_of_memory

ACCELERATORS = tuple(kind for kind in BACKENDS if kind != "cpu")
"""In the order in which `auto` tries them."""


@dataclass(frozen=True)
class Device:
    name: str
    """As PyTorch spells it: `cpu`, `cuda:0`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", self.name.replace("rocm", "cuda"))

    @property
    def kind(self) -> str:
        return self.name.partition(":")[0]

    @cached_property
    def backend(self) -> Backend:
        return BACKENDS[self.name.partition(":")[0]](self.name)

    def prepare(self, threads: int | None) -> dict[str, Any]:
        """Set PyTorch up for fair runs, and return what identifies this device and its software."""
        import torch

        # PyTorch would otherwise compute some "float32" work in TF32 on NVIDIA GPUs, and nowhere else.
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
        if threads:
            torch.set_num_threads(threads)
        self.backend.prepare()
        return {**self.backend.describe(), "torch": str(torch.__version__), "threads": torch.get_num_threads()}

    def take(self, work: str, may_be_lazy: bool = False) -> str:
        """Take it for work that calls PyTorch's operations one by one, or refuse. Return where tensors go."""
        backend = self.backend
        if backend.execution == LAZY and not may_be_lazy:
            remedy = ". Set PT_HPU_LAZY_MODE=0" if self.kind == "hpu" else ""
            raise unsupported(f"{work} needs operations to run as they come, and {backend.title} defers them{remedy}")
        if backend.execution not in (EAGER, LAZY):
            raise unsupported(f"{work} calls single operations, and {backend.title} runs only whole compiled models")
        backend.attach()
        return backend.name

    def synchronise(self) -> None:
        self.backend.synchronise()

    def release(self) -> None:
        """Give back the memory of tensors that nothing refers to."""
        gc.collect()
        self.backend.release()

    def free_bytes(self) -> int:
        """Return how much more memory this process can have on it, at most."""
        own = self.backend.free_bytes()
        return free_host_bytes() if own is None else own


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


def kills_for_memory() -> int:
    counts = dict(line.split() for line in optional_text(Path("/proc/vmstat")).splitlines())
    return int(counts.get("oom_kill", 0))


def is_unsupported(error: BaseException) -> bool:
    worded = isinstance(error, RuntimeError) and "not implemented for" in str(error)
    return worded or isinstance(error, NotImplementedError)


def probe(wanted: str) -> dict[str, Any]:
    """Resolve a platform's `device` to a `name`, the `uuid` that meters know it by, and the `count` of its kind."""
    import torch

    kind, _, index = (next(filter(_is_present, ACCELERATORS), "cpu") if wanted == "auto" else wanted).partition(":")
    if kind == "cpu":
        return {"name": kind, "uuid": None, "count": 1}
    try:
        count = BACKENDS[kind](kind).count()
    except ImportError as error:
        cause = " ".join(str(error).split())
        remedy = "Give the platform the vendor's Python, and the commands that set it up."
        raise InputError(
            f"{wanted!r} needs a package that {sys.executable} cannot import ({cause}). {remedy}"
        ) from None
    if int(index or 0) >= count:
        raise InputError(
            f"PyTorch {torch.__version__} finds {count} {kind} device(s), so there is no {wanted!r}. "
            "Use `auto` or `cpu`, or check the driver and PyTorch's build."
        )
    device = Device(f"{kind}:{index or 0}")
    return {"name": device.name, "uuid": device.backend.uuid(), "count": count}


def _is_present(kind: str) -> bool:
    try:
        return BACKENDS[kind](kind).count() > 0
    except ImportError:
        return False


def main() -> None:
    """Probe in a process of its own, so that the planner never holds the device."""
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    try:
        json.dump(probe(sys.argv[1]), answer)
    except InputError as error:
        json.dump({"error": str(error)}, answer)
    answer.close()
