"""Noticing what Snakemake cannot: edits to this package, and files that are no rule's output.

Recordings are no output, since Snakemake deletes outputs before a rerun. Traces, tables and figures are none,
since their names depend on the data. So a stage's output is an index of the files that it wrote.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from wattathlon import bundle
from wattathlon.files import checksum, digest, read_json, write_json
from wattathlon.pipeline.request import RAW, RESULTS
from wattathlon.record.format import find_recordings

INDEXES = RESULTS / "index"
CODE = ("py", "jinja", "js", "css", "yaml")
SUFFIXES = (".nc", ".csv", ".pdf", ".png", ".tex", ".partial")


def code_fingerprint(*packages: str) -> str:
    shared = [*bundle.PACKAGE.glob("*.py"), bundle.PACKAGE / "pipeline" / "stages.py"]
    own = [path for name in packages for kind in CODE for path in (bundle.PACKAGE / name).rglob(f"*.{kind}")]
    facts = bundle.MODELS.parent.glob("*.yaml") if "projection" in packages else []
    return digest([checksum(path) for path in sorted([*shared, *own, *facts])])


def raw_signature() -> str:
    """Recordings only grow, so the sizes of their files tell whether anything is new."""
    files = [path for folder in find_recordings(RAW) for path in sorted(folder.rglob("*")) if path.is_file()]
    return digest([(path.as_posix(), path.stat().st_size) for path in files])


def write_index(index: Path, folder: Path, written: Iterable[Path], **details: Any) -> None:
    """List a stage's files, and remove those of earlier runs that it no longer makes."""
    # Snakemake passes over an input whose content is the same, so the index must change when a file does.
    files = {path.as_posix(): checksum(path) for path in written}
    folder.mkdir(parents=True, exist_ok=True)
    for path in folder.iterdir():
        if path.suffix in SUFFIXES and path.as_posix() not in files:
            path.unlink()
    write_json(index, {"files": files, **details})


def drop_stale_indexes() -> None:
    for index in INDEXES.glob("*.json"):
        try:
            listed = read_json(index)
            fresh = all(map(Path.exists, map(Path, listed["files"])))
            fresh = fresh and ("raw" not in listed or listed["raw"] == raw_signature())
        except (ValueError, KeyError):
            fresh = False
        if not fresh:
            index.unlink()
