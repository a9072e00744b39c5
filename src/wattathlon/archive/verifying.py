"""Checking that an archive is whole, and that its numbers follow from its recordings."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wattathlon.archive import layout, versions
from wattathlon.archive.deriving import derive_tables
from wattathlon.archive.differences import Difference, in_netcdf, in_table
from wattathlon.archive.manifest import attempts_table
from wattathlon.archive.planning import sealed_plan
from wattathlon.archive.reading import opened
from wattathlon.errors import InputError
from wattathlon.files import read_json
from wattathlon.pipeline.request import RAW, RESULTS
from wattathlon.pipeline.stages import FIGURES, TABLES, TRACES, Described

HOLDS, ALTERED, OTHER_VERSIONS = "holds", "altered", "other_versions"
MOST_PER_FILE = 5


@dataclass(frozen=True)
class Verification:
    files: int
    tables: int
    versions: list[dict[str, str | None]]
    """Those that can change a number, and are not the archive's."""
    differences: list[Difference] = field(default_factory=list)
    additions: list[Difference] = field(default_factory=list)
    """What only this release derives."""

    @property
    def verdict(self) -> str:
        return HOLDS if not self.differences else OTHER_VERSIONS if self.versions else ALTERED


def verify(path: Path) -> Verification:
    """Raise `Damage` if a file is not as it was written."""
    with opened(path) as folder, tempfile.TemporaryDirectory(prefix="wattathlon-") as scratch:
        manifest, again = read_json(folder / layout.MANIFEST), Path(scratch)
        files, changed = sum(one.is_file() for one in folder.rglob("*")) - 1, versions.differences(manifest)
        try:
            described = derive_tables(sealed_plan(folder), folder / RAW, again / RESULTS)
        except InputError as error:
            raise InputError(f"{error}{_other_release(manifest)}") from None
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            # Recordings are trusted to have our own form elsewhere, but these are someone else's.
            cause = f"its recordings cannot be read ({error!r}). Ask its authors for a new copy."
            raise InputError(f"{path}: {cause}{_other_release(manifest)}") from None
        found = list(_differences(folder, again, described, manifest))
    is_later = not versions.has_same_code(manifest)
    additions = [one for one in found if one.is_addition and is_later]
    return Verification(files, len(described), changed, [one for one in found if one not in additions], additions)


def _other_release(manifest: dict[str, Any]) -> str:
    release = layout.shown(str(manifest["wattathlon"]))
    return (
        ""
        if versions.has_same_code(manifest)
        else f"\nOther code made it: try Wattathlon {release}, as in {layout.MANIFEST}."
    )


def _differences(
    folder: Path, again: Path, described: list[Described], manifest: dict[str, Any]
) -> Iterator[Difference]:
    text_columns = {f"{TABLES}/{one['name']}.csv": one["text_columns"] for one in described}
    text_columns[layout.ATTEMPTS] = attempts_table(again / RESULTS, described).write(again)["text_columns"]
    derived = [*text_columns, str(layout.STUDY_NC), *_files(again, TRACES)]
    stated = manifest.get("tables")
    promised = {f"{TABLES}/{name}.csv" for name in (stated if isinstance(stated, list) else [])}
    for name in derived:
        if not (folder / name).is_file():
            yield Difference(name, "it is missing", is_addition=name.startswith(str(TABLES)) and name not in promised)
        elif name in text_columns:
            yield from _first(name, in_table(name, folder / name, again / name, text_columns[name]))
        else:
            yield from _first(name, in_netcdf(name, folder / name, again / name))
    pictures = [f"{FIGURES}/{one['name']}.{kind}" for one in described if one["figure"] for kind in ("pdf", "png")]
    for name in [*pictures, str(layout.REPORT)]:
        if not (folder / name).is_file():
            yield Difference(name, "it is missing", is_addition=name in pictures)
    for name in sorted(
        {*_files(folder, TABLES), *_files(folder, TRACES), *_files(folder, FIGURES)} - {*derived, *pictures}
    ):
        yield Difference(name, "its recordings give no such file")


def _files(top: Path, part: Path) -> list[str]:
    return sorted(path.relative_to(top).as_posix() for path in (top / part).rglob("*") if path.is_file())


def _first(name: str, found: Iterable[Difference]) -> Iterator[Difference]:
    """Keep a file's first differences, and count the rest. Additions must not crowd them out."""
    count = 0
    for one in found:
        count += not one.is_addition
        if one.is_addition or count <= MOST_PER_FILE:
            yield one
    if count > MOST_PER_FILE:
        yield Difference(name, f"it has {count - MOST_PER_FILE:,} more difference(s)")
