"""Copies of an operation's buffers that take turns, so that each has left the cache when its turn comes."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import Any

from wattathlon.record.meters.sysfs import optional_text
from wattathlon.workloads.device import Device

CPUS = Path("/sys/devices/system/cpu")
ASSUMED_CACHE_BYTES = 256 * 2**20
"""That of an MI300X."""
CACHE_MULTIPLE = 4
"""STREAM's rule. A cache keeps part of a loop that is only a little larger than itself."""
MOST_BYTES = 2 * 2**30
MOST_BUFFERS = 16_384
ALIGNMENT = 256
"""In elements. Libraries choose slower kernels for buffers that are not aligned."""
PERIOD = 1_048_573
"""Values repeat after this many, so that a large shape needs little of the host. As a prime, it fits no row."""
UNITS = {"K": 2**10, "M": 2**20}


def plan(call_bytes: int, device: Device, stated_bytes: int = 0) -> dict[str, Any]:
    """Say how many sets of buffers take turns, and whether together they exceed the cache."""
    found_bytes = stated_bytes or cache_bytes(device)
    size = found_bytes or ASSUMED_CACHE_BYTES
    buffers = max(1, min(-(-CACHE_MULTIPLE * size // call_bytes), MOST_BYTES // call_bytes, MOST_BUFFERS))
    return {
        "buffers": buffers,
        "rotated_bytes": buffers * call_bytes,
        "cache_bytes": size,
        "cache_source": "stated" if stated_bytes else "device" if found_bytes else "assumed",
        "exceeds_cache": buffers * call_bytes > size,
    }


def cache_bytes(device: Device) -> int:
    """Return the size of the last-level cache, or 0 if the device does not tell."""
    import torch

    if device.kind == "cpu":
        return _cpu_cache_bytes()
    # AMD's GPUs report their L2, behind which lies a larger cache.
    if device.kind not in ("cuda", "xpu") or torch.version.hip:
        return 0
    properties = getattr(torch, device.kind).get_device_properties(device.name)
    return int(getattr(properties, "L2_cache_size" if device.kind == "cuda" else "last_level_cache_size", 0))


def filled(copies: int, shape: tuple[int, ...], values: Any) -> list[Any]:
    """Return equal tensors, each in memory of its own, that hold `values` over and over."""
    size = math.prod(shape)
    slab = values.new_empty((copies, -(-size // ALIGNMENT) * ALIGNMENT))[:, :size]
    for piece in slab.split(len(values), dim=1):
        piece.copy_(values[: piece.shape[1]])
    return list(slab.unflatten(1, shape).unbind())


def sent(copies: int, shape: tuple[int, ...], values: Any, device: str) -> list[Any]:
    """As `filled`, from values on the host. To a lazy device, a part of a slab would be one more operation."""
    (whole,) = filled(1, shape, values)
    return [whole.to(device, copy=True) for _ in range(copies)]


def _cpu_cache_bytes() -> int:
    """Add up the highest level's caches over the CPUs that this process may use."""
    cpus = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    sizes: dict[tuple[int, str], int] = {}
    for cache in (cache for cpu in cpus for cache in CPUS.glob(f"cpu{cpu}/cache/index*")):
        level, size, sharers = (optional_text(cache / name).strip() for name in ("level", "size", "shared_cpu_list"))
        if level.isdigit() and size[:-1].isdigit() and size[-1] in UNITS:
            sizes[int(level), sharers] = int(size[:-1]) * UNITS[size[-1]]
    last = max((level for level, _ in sizes), default=0)
    return sum(size for (level, _), size in sizes.items() if level == last)
