"""Reading Linux's one-value files."""

from __future__ import annotations

from pathlib import Path


def read_integer(path: Path) -> int:
    return int(path.read_bytes())


def optional_text(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def optional_integer(path: Path) -> int | None:
    text = optional_text(path)
    return int(text) if text.isdigit() else None
