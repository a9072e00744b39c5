"""Passing every text in a file through an edit, whatever its encoding, and leaving its structure and numbers."""

import codecs
import gzip
import html
import io
import json
import re
import shlex
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import openpyxl
import pyarrow
import pyarrow.parquet
from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from wattathlon.archive.substitution import Edit, Keys
from wattathlon.files import parse_json
from wattathlon.readers.excerpt import INDEX
from wattathlon.readers.rows import PARQUET, WORKBOOK
from wattathlon.record.format import HEADER, LINES_FOLDER, LOGS_FOLDER, OUTPUT, SAMPLES_FOLDER
from wattathlon.study.bounded_yaml import MOST_LEVELS
from wattathlon.study.platforms import SUFFIXES

GZIP = b"\x1f\x8b"
PACKED = (WORKBOOK, PARQUET, GZIP, b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"%PDF", b"\x89PNG", b"\x89HDF")
CONTROLS = bytes([*range(7), *range(14, 27), *range(28, 32)])
MOST_CONTROLS = 0.02
NOT_A_SAMPLE = re.compile(r"^(?![-+\d.,e]*\r?$).+$", re.MULTILINE)
UTF16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class Opaque(Exception):
    """The file is not text."""


def rewritten(path: Path, edit: Edit) -> bytes | None:
    """Return the file's new content, or None if the edit changes nothing."""
    data = path.read_bytes()
    plain, label = _unpacked(data)
    text, encoding = _decoded(plain, path)
    edited = _edited(text, path, edit)
    if edited == text and edit(label, ()) == label:
        return None
    content = edited.encode(encoding, "surrogateescape" if encoding == "utf-8" else "surrogatepass")
    return content if plain is data else _gzipped(content)


def texts_in(path: Path) -> Iterator[str]:
    """Yield all that can be read in a file, also in a workbook or a Parquet file."""
    plain, label = _unpacked(path.read_bytes())
    yield label
    if not plain.startswith((WORKBOOK, PARQUET)):
        yield _decoded(plain, path)[0]
        return
    try:
        yield from _in_workbook(plain) if plain.startswith(WORKBOOK) else _in_parquet(plain)
    except Exception:  # A damaged file, or another kind of zip, raises whatever its parser does.
        raise Opaque from None


def _in_workbook(data: bytes) -> Iterator[str]:
    with warnings.catch_warnings(action="ignore"):
        sheets = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
    for sheet in sheets:
        yield "".join("\t".join(map(str, row)) + "\n" for row in sheet.iter_rows(values_only=True))
    with zipfile.ZipFile(io.BytesIO(data)) as book:
        yield from (html.unescape(book.read(name).decode(errors="replace")) for name in book.namelist())


def _in_parquet(data: bytes) -> Iterator[str]:
    table = pyarrow.parquet.read_table(pyarrow.BufferReader(data), use_threads=False)
    yield "\n".join([*table.column_names, str(table.schema.metadata)])
    for name, column in zip(table.column_names, table.columns, strict=True):
        if not pyarrow.types.is_primitive(column.type):
            yield "".join(f"{cell}\t\n" for cell in [name, *sorted(set(map(str, column.to_pylist())))])


def edited_json(content: Any, edit: Edit, keys: Keys = ()) -> Any:
    if isinstance(content, dict):
        return {edit(str(key), ()): edited_json(value, edit, (*keys, str(key))) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [
            edited_json(one, edit, _after(keys, last)) for last, one in zip([None, *content], content, strict=False)
        ]
    if type(content) is int and keys and "serial" in keys[-1].lower():
        return content if (alias := edit(str(content), keys)) == str(content) else alias
    if not isinstance(content, str):
        return content
    # A run's id hashes its command as the plan quotes it.
    with suppress(ValueError):
        if keys[-2:] == ("parameters", "command") and shlex.join(words := shlex.split(content)) == content:
            edit(content, keys)
            return shlex.join(edited_json(words, edit, ("command",)))
    return edit(content, keys)


def _after(keys: Keys, last: Any) -> Keys:
    """In a list of words, an option says what the next one is."""
    return (*keys, last) if isinstance(last, str) and re.fullmatch(r"--?[\w-]+", last) else keys


def _unpacked(data: bytes) -> tuple[bytes, str]:
    """Return the content, and the name that gzip has stored with it."""
    if not data.startswith(GZIP):
        return data, ""
    try:
        plain = gzip.decompress(data)
    except (OSError, EOFError, zlib.error):
        raise Opaque from None
    return plain, data[10:1034].partition(b"\0")[0].decode(errors="replace") if data[3] & gzip.FNAME else ""


def _gzipped(content: bytes) -> bytes:
    packed = io.BytesIO()
    with gzip.GzipFile("", "wb", fileobj=packed, mtime=0) as file:
        file.write(content)
    return packed.getvalue()


def _decoded(data: bytes, path: Path) -> tuple[str, str]:
    """Bytes that are not UTF-8 pass through as they are. A power cut leaves runs of zeros in a text."""
    if encoding := UTF16.get(data[:2]):
        with suppress(UnicodeError):
            return data.decode(encoding, "surrogatepass"), encoding
        raise Opaque
    solid = re.sub(rb"\0{16,}", b"", data) if b"\0" in data else data
    is_binary = len(solid) - len(solid.translate(None, CONTROLS)) > MOST_CONTROLS * len(solid) or data.startswith(
        PACKED
    )
    if is_binary and path.name != OUTPUT and path.parent.name != LINES_FOLDER:
        raise Opaque
    return data.decode(errors="surrogateescape"), "utf-8"


def _edited(text: str, path: Path, edit: Edit) -> str:
    is_imported = path.parent.name == LOGS_FOLDER and path.name != INDEX
    if path.suffix in SUFFIXES and not is_imported:
        with suppress(YAMLError):
            return _edited_yaml(text, edit)
    if path.suffix == ".json" and not is_imported:
        return _edited_line(text, edit, indent=1)
    if path.suffix == ".jsonl" and not is_imported:
        return "\n".join(_edited_line(line, edit, indent=None) for line in text.split("\n"))
    if (path.parent.name == SAMPLES_FOLDER and (path.parent.parent / HEADER).exists()) or path.with_name(
        INDEX
    ).exists():
        return NOT_A_SAMPLE.sub(lambda line: edit(line[0], ()), text)
    return edit(text, ())


def _edited_line(text: str, edit: Edit, indent: int | None) -> str:
    try:
        content = parse_json(text)
    except ValueError:
        return edit(text, ())
    edited = json.dumps(edited_json(content, edit), indent=indent)
    return text if edited == json.dumps(content, indent=indent) else edited + "\n" * text.endswith("\n")


def _edited_yaml(text: str, edit: Edit) -> str:
    """Edit each value in its place, so that comments, anchors and layout stay."""
    mark, body = ("\ufeff", text[1:]) if text.startswith("\ufeff") else ("", text)
    pieces, done = [mark], 0
    for scalar, keys in _scalars(re.sub("[\udc80-\udcff]", "_", body)):
        start, end = scalar.start_mark.index, scalar.end_mark.index
        written, value = body[start:end], edit(scalar.value, keys)
        if scalar.style in ("'", '"') and value != scalar.value and not re.search("[\udc80-\udcff]", written):
            anchor = edit(written[: written.index(scalar.style)], ())
            written = anchor + json.dumps(value, ensure_ascii=False)
        elif scalar.anchor and not scalar.style:
            anchor, _, rest = written.partition(" ")
            written = f"{edit(anchor, ())} {edit(rest, keys)}" if rest else edit(written, ())
        else:
            written = edit(written, keys if value != scalar.value else ())
        pieces += [edit(body[done:start], ()), written]
        done = end
    return "".join([*pieces, edit(body[done:], ())])


def _scalars(text: str) -> Iterator[tuple[Any, Keys]]:
    """Yield each scalar with its keys. One that is a key has none."""
    nests: list[tuple[bool, Keys, list[Any]]] = [(False, (), [None])]
    for event in YAML().parse(text):
        if len(nests) > MOST_LEVELS + 1:
            raise YAMLError("no study reads this, and the library takes quadratic time over it")
        is_mapping, keys, before = nests[-1]
        if isinstance(event, events.CollectionEndEvent):
            nests.pop()
        elif isinstance(event, events.NodeEvent):
            own = (
                _after(keys, before[-1]) if not is_mapping else (*keys, str(before[-1])) if len(before) % 2 == 0 else ()
            )
            before.append(getattr(event, "value", None))
            if isinstance(event, events.ScalarEvent):
                yield event, own
            elif isinstance(event, events.CollectionStartEvent):
                nests.append((isinstance(event, events.MappingStartEvent), own, [None]))
