"""Reading Linux's one-value files."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Callable


def read_start(path: Path) -> bytes:
    """Read a file's first lines. A file object would cost more than the rest of a sample."""
    file = os.open(path, os.O_RDONLY)
    try:
        return os.read(file, 256)
    finally:
        os.close(file)


def read_integer(path: Path) -> int:
    number = int(read_start(path))
    if abs(number) >= 2**64:
        raise ValueError(f"{path.name} holds more than 64 bits")
    return number


def optional_text(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def optional_integer(path: Path) -> int | None:
    text = optional_text(path)
    return int(text) if text.isdecimal() and len(text) <= 20 else None


def scaled(path: Path, size: float) -> Callable[[], float]:
    return lambda: read_integer(path) * size


def pci_devices(sysfs: str, *drivers: str) -> dict[str, Path]:
    """Return the folder of each device that one of the drivers has taken, by PCI address and in PCI order."""
    folders = [path for driver in drivers for path in Path(sysfs, "bus", "pci", "drivers", driver).glob("*:*:*.?")]
    return dict(sorted((folder.name, folder) for folder in folders))
