"""Reading text as people save it, and writing files whole or not at all."""

from __future__ import annotations

import codecs
import gzip
import hashlib
import io
import json
import os
import re
import sys
import zlib
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, Iterable, Iterator, cast

from wattathlon.errors import InputError

HEAD_BYTES = 65536
BLOCK_BYTES = 1 << 21
LONGEST_LINE_BYTES = 16_000_000
DEEPEST_JSON = 100


def decode(data: bytes | bytearray) -> str:
    """Decode UTF-8, UTF-16 or Windows text, without its byte-order mark and with plain newlines."""
    return _with_plain_newlines(data.decode(_encoding([data]), errors="replace"))


def _encoding(blocks: Iterable[bytes | bytearray]) -> str:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for number, block in enumerate(blocks):
            if not number and block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                return "utf-16"
            decoder.decode(block)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8-sig"


def _with_plain_newlines(text: str) -> str:
    if "\r" not in text:
        return text
    plain = text.replace("\r\n", "\n")
    return re.sub(r"(?<!\r)\r+\n", "\n", text).replace("\r", "\n") if "\r" in plain else plain


@contextmanager
def _unpacked(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as file:
            yield cast("IO[bytes]", gzip.GzipFile(fileobj=file)) if file.peek(2)[:2] == b"\x1f\x8b" else file
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path}: the gzip file is cut short or damaged. Copy it again, or unpack it.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its permissions.") from None


def read_bytes(path: Path, most: int = -1) -> bytes:
    """Read a file or its first `most` bytes, unpacked if it is gzipped."""
    with _unpacked(path) as file:
        return file.read(most)


def read_text(path: Path) -> str:
    return decode(read_bytes(path))


def read_log(path: Path) -> str:
    """Read text that is made of lines, and stop at one that is too long."""
    return "".join(log_blocks(path))


def log_blocks(path: Path) -> Iterator[str]:
    """Yield the text of `read_log` in blocks of whole lines, none of them empty."""
    begun: list[str] = []
    returns = ""
    for text in _decoded_blocks(path):
        # Only what follows carriage returns tells how many lines they end.
        before = text.rstrip("\r")
        if not before:
            returns += text
            continue
        lines, end, rest = _with_plain_newlines(returns + before).rpartition("\n")
        if end:
            yield "".join([*begun, lines, end])
            begun = []
        begun.append(rest)
        returns = text[len(before) :]
    yield from filter(None, ["".join(begun) + "\n" * len(returns)])


def log_lines(path: Path) -> Iterator[str]:
    """Yield the lines of `read_log` without their ends, and without holding them all."""
    return (line for text in log_blocks(path) for line in text.split("\n")[: -1 if text.endswith("\n") else None])


def _decoded_blocks(path: Path) -> Iterator[str]:
    """Text that is not all ASCII is read twice, since its last byte may show that it is not UTF-8."""
    decoder = None
    for number, block in enumerate(_raw_blocks(path)):
        if decoder is None and not block.isascii():
            encoding = _encoding(_raw_blocks(path))
            encoding = "utf-8" if number and encoding == "utf-8-sig" else encoding
            decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
        yield decoder.decode(block) if decoder else block.decode()
    yield decoder.decode(b"", final=True) if decoder else ""


def _raw_blocks(path: Path) -> Iterator[bytes]:
    line_bytes = 0
    with _unpacked(path) as file:
        for number, block in enumerate(iter(lambda: file.read(min(BLOCK_BYTES, LONGEST_LINE_BYTES)), b"")):
            ends = [end for mark in b"\n\r" for end in (block.find(mark), block.rfind(mark)) if end >= 0]
            # A crash or a rotated log leaves a hole of zeros, which is no text.
            line_bytes += len(block[: min(ends, default=None)].replace(b"\0", b""))
            if line_bytes > LONGEST_LINE_BYTES:
                counts = [(one.count(b"\n"), one.count(b"\r")) for one in islice(_raw_blocks(path), number)]
                line = (sum(count for count, _ in counts) or sum(count for _, count in counts)) + 1
                cause = f"it is longer than the limit of {LONGEST_LINE_BYTES // 10**6} MB."
                raise InputError(f"{path}: line {line}: {cause} Check that this is a log, or delete that line.")
            line_bytes = len(block[max(ends) + 1 :].replace(b"\0", b"")) if ends else line_bytes
            yield block


def read_head(path: Path) -> str:
    """Return enough of a file's text to tell its format by, or nothing for a folder."""
    head = b"" if path.is_dir() else read_bytes(path, HEAD_BYTES)
    # The cut may fall inside a character, which would make all of it read as Windows text.
    return decode(head.rstrip(bytes(range(128, 256))) if len(head) == HEAD_BYTES else head)


def expanded(path: str | Path) -> str:
    """Fill in `~` and `${VARIABLE}`. One that is not set stays as it is."""
    return os.path.expandvars(os.path.expanduser(path))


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


def sync(path: Path) -> None:
    """Return once a file, or a folder's list of names, is on the disk."""
    file = os.open(path, os.O_RDONLY)
    try:
        os.fsync(file)
    finally:
        os.close(file)


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return parse_json(path.read_text(encoding="utf-8"))


def parse_json(text: str | bytes) -> Any:
    """Raise ValueError also for nesting so deep that walking through it would exhaust the stack."""
    try:
        content = json.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if len(text) > 2 * DEEPEST_JSON and is_too_deep(content):
        raise ValueError("it is nested too deeply")
    return content


def is_too_deep(content: Any) -> bool:
    level = [content]
    for _ in range(DEEPEST_JSON):
        nests = [one.values() if type(one) is dict else one for one in level if type(one) in (dict, list)]
        if not nests:
            return False
        level = [inner for nest in nests for inner in nest]
    return True


def checksum(path: Path) -> str:
    hashed = hashlib.sha256()
    with path.open("rb") as file:
        for block in iter(lambda: file.read(1 << 20), b""):
            hashed.update(block)
    return hashed.hexdigest()


def digest(content: Any, length: int = 16) -> str:
    """Hash JSON content, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:length]


def slug(name: str, longest: int = 48) -> str:
    """Return a file name for a user's text. Texts that differ, if only by case, get different names."""
    plain = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-")[:longest]
    return name if plain == name else f"{plain}-{digest(name, 6)}".lstrip("-")
