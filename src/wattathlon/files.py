"""Reading text as people save it, and writing files whole or not at all."""

from __future__ import annotations

import codecs
import hashlib
import io
import json
import os
import re
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

from wattathlon.errors import InputError


def decode(data: bytes) -> str:
    """Decode UTF-8, UTF-16 or Windows text, without its byte-order mark and with plain newlines."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", errors="replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252", errors="replace")
    return re.sub(r"\r+\n|\r", "\n", text)


def read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its permissions.") from None


def tolerate_any_locale() -> None:
    """Print a name that the terminal's encoding lacks as an escape, rather than fail in mid-study."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        with partial.open("ab") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def digest(content: Any, length: int = 16) -> str:
    """Hash JSON content, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:length]


def slug(name: str, longest: int = 48) -> str:
    """Return a file name for a user's text. Texts that differ, if only by case, get different names."""
    plain = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-")[:longest]
    return name if plain == name else f"{plain}-{digest(name, 6)}".lstrip("-")
