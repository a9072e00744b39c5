"""What can be merged or compared: a study folder, a results folder, recordings or an archive. None is trusted."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from wattathlon.archive import layout
from wattathlon.archive.layout import shown
from wattathlon.archive.reading import opened
from wattathlon.errors import InputError
from wattathlon.pipeline.request import DEFAULT_STUDY, RAW, RESULTS
from wattathlon.readers import recording_folder
from wattathlon.record.format import EVENTS, HEADER, LOGS_FOLDER, find_recordings, read_header, read_launch
from wattathlon.study.document import Document
from wattathlon.study.ledger import Ledger
from wattathlon.study.platforms import SUFFIXES

RESTORE = "Restore it from a copy, or move its folder out of the source."
MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)


@dataclass(frozen=True)
class Source:
    path: Path
    """As the user named it."""
    raw: Path
    ledger: Ledger
    folder: Path | None
    """The study folder that it is, or that it is the results of."""
    is_study: bool = False

    def inside(self, document: Document, key: list[str | int], reference: str) -> Path | None:
        """Return the file that one of its documents names. A results folder does without one that lies elsewhere."""
        assert self.folder is not None
        path = Path(os.path.normpath(document.path.parent / reference))
        if not reference.startswith("~") and path.is_relative_to(self.folder):
            refuse_links(path, self.folder)
            return path if path.is_file() else None
        if self.is_study:
            remedy = f"Copy it into the source, or name only the source's {RESULTS} folder."
            raise document.error(key, f"{reference!r} is outside the source, so it is not read. {remedy}")
        return None

    def study_document(self) -> Document | None:
        return Document(self.folder / DEFAULT_STUDY) if self.folder and (self.folder / DEFAULT_STUDY).exists() else None

    def platform_document(self, name: str) -> Document | None:
        """Prefer the file that the source's study lists."""
        if self.folder is None:
            return None
        study, listed = self.study_document(), []
        given = study.content.get("platforms") if study else []
        for index, reference in enumerate(map(str, given if isinstance(given, list) else [given])):
            if study and reference.endswith(SUFFIXES):
                listed.append(self.inside(study, ["platforms", index], reference))
            else:
                listed += [path for path in platform_paths(self.folder) if path.stem == reference][:1]
        return document_named(name, [*filter(None, listed), *platform_paths(self.folder)])


def platform_paths(folder: Path) -> list[Path]:
    """List the platform files of all of a folder's studies, the least deep first."""
    found = [path for path in folder.glob("config/**/platforms/**/*") if path.suffix in SUFFIXES and path.is_file()]
    return sorted((path for path in found if not layout.is_litter(path.name)), key=lambda path: (len(path.parts), path))


def document_named(name: str, paths: list[Path]) -> Document | None:
    for path in dict.fromkeys(paths):
        try:
            document = Document(path)
        except InputError:
            if path.stem == name:
                raise
            continue
        if str(document.content.get("name") or path.stem).strip() == name:
            return document
    return None


@contextmanager
def opened_source(path: Path) -> Iterator[Source]:
    if not os.path.exists(path):
        raise InputError(f"{path}: there is no such file or folder. Name a study folder, a recording or an archive.")
    if path.is_file() and path.name != HEADER:
        with opened(path) as folder:
            yield _checked(path, folder / RAW, folder, is_study=True)
        return
    top = (recording_folder(path) or path).resolve()
    if recording_folder(top):
        yield _checked(path, top, None)
    elif os.path.lexists(top / RESULTS) or (top / DEFAULT_STUDY).exists():
        yield _checked(path, top / RAW, top, is_study=True)
    else:
        raw = top / RAW.name if os.path.lexists(top / RAW.name) else top
        refuse_links(raw, top)
        above = raw.parent.parent
        yield _checked(path, raw, above if above / RAW == raw and (above / DEFAULT_STUDY).exists() else None)


def refuse_links(path: Path, top: Path) -> None:
    """Check the way from `top` to `path`."""
    for part in [one for one in (path, *path.parents) if one != top and one.is_relative_to(top)]:
        with suppress(FileNotFoundError, NotADirectoryError):
            _refuse_special(part)


@contextmanager
def naming_damage(recording: Path) -> Iterator[None]:
    """Readers trust what the recorder wrote. Someone else's files may hold anything."""
    try:
        yield
    except MALFORMED as error:
        cause = shown(repr(error)[:200])
        raise InputError(f"{shown(str(recording))}: this recording is damaged ({cause}). {RESTORE}") from None


def _checked(path: Path, raw: Path, folder: Path | None, is_study: bool = False) -> Source:
    for top in [raw, folder / DEFAULT_STUDY.parent] if folder else [raw]:
        refuse_links(top, folder or top)
        _check_tree(top)
    recordings = find_recordings(raw)
    if not recordings:
        raise InputError(f"{path}: it holds no recording. Name a study that has been run, a recording or an archive.")
    for recording in recordings:
        with naming_damage(recording):
            _check_recording(recording)
    with naming_damage(raw):
        return Source(path, raw, Ledger(raw), folder, is_study)


def _check_tree(top: Path) -> None:
    def unreadable(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise InputError(f"{error.filename}: {error.strerror}. Check its permissions.")

    for place, subfolders, names in os.walk(top, onerror=unreadable):
        here = Path(place)
        for name in [*subfolders, *names]:
            with suppress(FileNotFoundError):
                _refuse_special(here / name)
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        is_import = LOGS_FOLDER in subfolders and here.name.startswith(("log-", "telemetry-"))
        if HEADER not in names and (EVENTS in names or is_import):
            raise InputError(f"{shown(str(here / HEADER))}: it is missing. {RESTORE}")


def _refuse_special(path: Path) -> None:
    if stat.S_IFMT(path.lstat().st_mode) not in (stat.S_IFREG, stat.S_IFDIR):
        remedy = "Put a copy in its place, or name what it leads to as a source."
        raise InputError(f"{shown(str(path))}: it is a link or a device, which is never followed. {remedy}")


def _check_recording(folder: Path) -> None:
    header = read_header(folder)
    if not all(isinstance(header[key], str) and header[key].strip() for key in ("id", "platform")):
        raise TypeError("its id or its platform is no name")
    if header["kind"] == "live":
        if not (folder / EVENTS).exists():
            raise InputError(f"{shown(str(folder / EVENTS))}: it is missing. {RESTORE}")
        read_launch(folder, header)
        return
    if any(layout.name_problem(name) for name in header["log"]["files"]):
        raise InputError(f"{shown(str(folder / HEADER))}: it names files that are not inside its recording. {RESTORE}")
    for key in ("source", "checksum", *(("run", "status", "reason") if header["kind"] == "log" else ())):
        header["log"][key]
