"""Writing a merge into a study, whole or not at all."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from wattathlon.archive import layout
from wattathlon.archive.arrivals import Arrival
from wattathlon.archive.merging import Merge
from wattathlon.archive.sources import opened_source
from wattathlon.errors import InputError, WattathlonError
from wattathlon.files import digest, replacing, slug, sync, write_json
from wattathlon.host.lock import locked
from wattathlon.pipeline.request import LOCK, RAW
from wattathlon.record.format import EVENTS, HEADER, LOGS_FOLDER, find_recordings, read_header
from wattathlon.record.origin import ORIGIN
from wattathlon.study.ledger import Ledger
from wattathlon.study.merged import MERGED, Held, held_in, write_held
from wattathlon.study.plan import load_plan

STAGE = ".merging"


def merge(paths: Sequence[Path], study: Path, folder: Path, renames: Mapping[str, str]) -> Merge:
    if not os.path.isfile(study):
        raise InputError(f"{study}: there is no such study file. Name one with --study, or: wattathlon init {folder}")
    with ExitStack() as stack:
        sources = [stack.enter_context(opened_source(path)) for path in paths]
        # Decided before the lock too, so that a merge which is refused or has nothing to add writes nothing.
        before = _state(folder)
        decided = Merge(study, folder).take_all(sources, renames)
        if not decided.recordings:
            return decided
        try:
            (folder / LOCK).parent.mkdir(exist_ok=True)
            with locked(folder / LOCK, exclusive=True, waiting=f"Waiting for another command in {folder}."):
                if _state(folder) != before:
                    decided = Merge(study, folder).take_all(sources, renames)
                _write(decided)
        except OSError as error:
            raise WattathlonError(f"{error.filename or folder}: {error.strerror}. Nothing was merged.") from None
    return decided


def _state(folder: Path) -> object:
    return find_recordings(folder / RAW), held_in(folder)


def _write(decided: Merge) -> None:
    """The recordings arrive in one last rename. Until then a new platform has none, and so is in no plan."""
    folder, stage = decided.folder, decided.folder / RAW / STAGE
    if not decided.recordings:
        return
    shutil.rmtree(stage, ignore_errors=True)
    with ExitStack() as undo:
        _make_folder(stage.parent, undo.callback)
        undo.callback(shutil.rmtree, stage, ignore_errors=True)
        stage.mkdir()
        for arrival in decided.recordings:
            _copy(arrival, _free(stage, slug(arrival.id, 128)))
        batch = _free(stage.parent, f"merged-{digest([arrival.id for arrival in decided.recordings], 8)}")
        if decided.platforms:
            _hold(decided, undo.callback)
        for path, text in [pair for one in decided.platforms.values() for pair in one.files.items()]:
            _make_folder((folder / path).parent, undo.callback)
            if not (folder / path).exists():
                (stage / ".text").write_text(text, encoding="utf-8")
                sync(stage / ".text")
                undo.callback((folder / path).unlink, missing_ok=True)
                shutil.move(stage / ".text", folder / path)
        undo.callback(shutil.rmtree, batch, ignore_errors=True)
        stage.rename(batch)
        load_plan(decided.study, folder, Ledger(folder / RAW), as_recorded=True)
        undo.pop_all()


def _hold(decided: Merge, on_failure: Callable[..., object]) -> None:
    """This comes before the platform files, so that none is ever there unheld."""
    path = decided.folder / MERGED
    _make_folder(path.parent, on_failure)
    if path.exists():
        on_failure(_restore, path, path.read_bytes())
    else:
        on_failure(path.unlink, missing_ok=True)
    added = {name: Held(origin=one.origin, added=True) for name, one in decided.platforms.items()}
    write_held(decided.folder, held_in(decided.folder) | added)


def _restore(path: Path, content: bytes) -> None:
    if path.read_bytes() != content:
        with replacing(path) as partial:
            partial.write_bytes(content)


def _make_folder(path: Path, on_failure: Callable[..., object]) -> None:
    for missing in reversed([one for one in (path, *path.parents) if not one.exists()]):
        missing.mkdir()
        on_failure(_remove_if_empty, missing)


def _remove_if_empty(path: Path) -> None:
    with suppress(OSError):
        path.rmdir()


def _free(parent: Path, name: str) -> Path:
    number, path = 1, parent / name
    while os.path.lexists(path):
        number += 1
        path = parent / f"{name}.{number}"
    return path


def _copy(arrival: Arrival, target: Path) -> None:
    """Events go first: of a recording that is under way, no run is then complete without its samples."""
    others = find_recordings(arrival.folder)[1:]
    files = []
    for place, subfolders, names in os.walk(arrival.folder):
        here = Path(place)
        subfolders[:] = [name for name in subfolders if not name.startswith(".") and here / name not in others]
        (target / here.relative_to(arrival.folder)).mkdir()
        whole = [name for name in names if here.name == LOGS_FOLDER or not name.startswith(".")]
        files += [here / name for name in whole if not layout.is_litter(name)]
    for path in sorted(files, key=lambda path: path.name not in (HEADER, EVENTS)):
        if path != arrival.folder / ORIGIN:
            sync(Path(shutil.copyfile(path, target / path.relative_to(arrival.folder))))
    if arrival.origin:
        write_json(target / ORIGIN, arrival.origin)
    if read_header(target)["platform"] != arrival.platform:
        raise WattathlonError(f"{arrival.folder}: its copy is not read as {arrival.platform!r}. Nothing was merged.")
