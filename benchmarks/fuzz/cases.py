"""An input is a few named files. `OPTIONS` holds what the user would say beside them."""

import io
import json
import shutil
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
FORMATS = ROOT / "tests" / "formats"
ARCHIVE = FORMATS / "archive-1.zip"
OPTIONS = "options.json"
Case = dict[str, bytes]


class NotAnInput(Exception):
    """The mutation broke the harness's own part of a case, or made options that are refused earlier."""


class Nonsense(Exception):
    """A result that cannot be true."""


@dataclass(frozen=True)
class Target:
    run: Callable[[Case, Path], object]
    """Gets a case and an empty folder."""
    seeds: Callable[[], list[Case]] = list
    """Beside those that the tests give."""


def require(holds: object, what: str) -> None:
    if not holds:
        raise Nonsense(what)


def packed(case: Case) -> bytes:
    return json.dumps({name: content.decode("latin-1") for name, content in case.items()}).encode()


def unpacked(data: bytes) -> Case:
    try:
        return {name: content.encode("latin-1") for name, content in json.loads(data).items()}
    except ValueError:
        return {}


def case_of(files: dict[str, Any]) -> Case:
    """Take each file as bytes, text or JSON."""
    texts = {name: one if isinstance(one, str | bytes) else json.dumps(one) for name, one in files.items()}
    return {name: one.encode() if isinstance(one, str) else one for name, one in texts.items()}


def case_in(folder: Path) -> Case:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def options_of(case: Case) -> dict[str, Any]:
    try:
        return dict(json.loads(case.get(OPTIONS, b"{}")))
    except (ValueError, TypeError, RecursionError):
        raise NotAnInput from None


def written(case: Case, folder: Path) -> list[Path]:
    files = {folder / name: content for name, content in case.items() if name != OPTIONS}
    if not files:
        raise NotAnInput
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return list(files)


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def zipped(case: Case) -> bytes:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as file:
        for name, content in case.items():
            file.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def members(data: Any, prefix: str = "") -> Case:
    with zipfile.ZipFile(data) as file:
        return {name.removeprefix(prefix): file.read(name) for name in file.namelist() if name.startswith(prefix)}
