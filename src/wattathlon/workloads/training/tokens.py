"""A user's text, or arrays of its tokens, cut into sequences."""

from __future__ import annotations

import ast
import os
import struct
from array import array
from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import accumulate
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any, Sequence

from wattathlon.errors import InputError
from wattathlon.files import read_text
from wattathlon.workloads.training.folder import HELD_OUT_EVERY, files_in, parts_of

if TYPE_CHECKING:
    from wattathlon.workloads.training import Training

SUFFIXES = (".txt", ".npy")
TOKENIZER = "tokenizer.json"
NPY_MAGIC = b"\x93NUMPY"
NPY_CODES = {"u1": "B", "i1": "b", "u2": "H", "i2": "h", "u4": "I", "i4": "i", "u8": "Q", "i8": "q"}
MOST_CHECKED = 2000


@dataclass(frozen=True)
class _Stored:
    """The integers of a NumPy file, which stay on disk. NumPy itself may be missing from a vendor's container."""

    path: str
    start: int
    order: str
    code: str
    count: int

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, wanted: slice) -> Sequence[int]:
        layout = struct.Struct(f"{self.order}{wanted.stop - wanted.start}{self.code}")
        with open(self.path, "rb") as file:
            file.seek(self.start + wanted.start * struct.calcsize(self.order + self.code))
            return layout.unpack(file.read(layout.size))


@dataclass(frozen=True)
class Sequences:
    """The tokens of all files, one after another, in pieces of one length."""

    paths: list[str]
    tokens: list[Any]
    ends: list[int]
    length: int
    vocabulary: int
    chosen: range

    def __len__(self) -> int:
        return len(self.chosen)

    def check(self) -> None:
        for index in range(0, len(self), -(-len(self) // MOST_CHECKED)):
            self.read(index)

    def read(self, index: int) -> list[int]:
        found: list[int] = []
        while len(found) < self.length:
            at = self.chosen[index] * self.length + len(found)
            number = bisect_right(self.ends, at)
            own = self.tokens[number]
            start = at - (self.ends[number] - len(own))
            piece = own[start : min(len(own), start + self.length - len(found))]
            for wrong in (token for token in (min(piece), max(piece)) if not 0 <= token < self.vocabulary):
                raise InputError(
                    f"{self.paths[number]}: token {start + piece.index(wrong)} is {wrong}, and the model's run from 0 "
                    f"to {self.vocabulary - 1}. {'Remove it' if wrong < 0 else 'Raise `vocabulary`'}."
                )
            found += piece
        return found

    def sample(self, index: int, varied: Any) -> tuple[Any, ...]:
        import torch

        return (torch.tensor(self.read(index)),)


def read_sequences(folder: Path, shape: Training) -> tuple[Sequences, Sequences]:
    """Return the sequences to train on, and those held out."""
    training, held_out = parts_of(folder, SUFFIXES)
    tokenizer = _tokenizer(folder / TOKENIZER) if (folder / TOKENIZER).exists() else None
    whole = _sequences(training, shape, tokenizer, least=1 if held_out else 2)
    if held_out:
        return whole, _sequences(held_out, shape, tokenizer, least=1)
    cut = len(whole) - max(1, len(whole) // HELD_OUT_EVERY)
    return replace(whole, chosen=whole.chosen[:cut]), replace(whole, chosen=whole.chosen[cut:])


def _sequences(top: Path, shape: Training, tokenizer: Any, least: int) -> Sequences:
    paths = files_in(top, SUFFIXES)
    if not paths:
        remedy = "Save text as .txt, or token numbers with numpy.save."
        raise InputError(f"{top}: {shape.model} trains on text, and this holds no .txt or .npy file. {remedy}")
    tokens = [_stored(path) if path.lower().endswith(".npy") else _encoded(path, tokenizer) for path in paths]
    ends, length = list(accumulate(map(len, tokens))), shape.sequence_tokens
    if ends[-1] < least * length:
        cause = f"its {ends[-1]} tokens make fewer than {least} sequence(s) of {length}"
        raise InputError(f"{top}: {cause}. Add more, or lower sequence_tokens.")
    return Sequences(paths, tokens, ends, length, shape.vocabulary, range(ends[-1] // length))


def _encoded(path: str, tokenizer: Any) -> Any:
    text = read_text(Path(path))
    if "\0" in text:
        raise InputError(f"{path}: it holds zero bytes, and so is no plain text. Save it as UTF-8, or remove it.")
    return text.encode() if tokenizer is None else array("I", tokenizer.encode(text).ids)


def _tokenizer(path: Path) -> Any:
    try:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_str(read_text(path))
    except Exception as error:  # The library raises no narrower kind.
        raise InputError(f"{path}: it does not load ({error}). Replace it, or remove it to train on bytes.") from None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def _stored(path: str) -> _Stored:
    remedy = "Write it again with numpy.save."
    try:
        with open(path, "rb") as file:
            magic, version, _ = struct.unpack("6sBB", file.read(8))
            if magic != NPY_MAGIC:
                raise ValueError
            header = ast.literal_eval(file.read(int.from_bytes(file.read(2 if version == 1 else 4), "little")).decode())
            kind, sizes, start = str(header["descr"]), header["shape"], file.tell()
        if not isinstance(sizes, (tuple, list)) or not all(type(size) is int and size >= 0 for size in sizes):
            raise ValueError
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its permissions.") from None
    except (ValueError, SyntaxError, KeyError, TypeError, RecursionError, MemoryError, struct.error):
        raise InputError(f"{path}: it is no NumPy array. {remedy}") from None
    if kind[1:] not in NPY_CODES:
        raise InputError(f"{path}: it holds {kind}, and tokens are integers. Save array.astype('int32').")
    if header.get("fortran_order") and len(sizes) > 1:
        raise InputError(f"{path}: it is stored column by column. Save numpy.ascontiguousarray(array).")
    if os.path.getsize(path) < start + prod(sizes) * int(kind[2:]):
        raise InputError(f"{path}: it is cut short. {remedy}")
    return _Stored(path, start, ">" if kind[0] == ">" else "<", NPY_CODES[kind[1:]], prod(sizes))
