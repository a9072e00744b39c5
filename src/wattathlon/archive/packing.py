"""From a study folder to one zip, whose bytes depend only on the results and on the versions that derive them."""

import math
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from wattathlon.analysis.grades import Grades
from wattathlon.archive import layout, metadata
from wattathlon.archive.deriving import TABLES_INDEX, derive
from wattathlon.archive.describing.readme import earlier_notes
from wattathlon.archive.manifest import write_manifest
from wattathlon.archive.planning import Recorded
from wattathlon.archive.privacy import make_public
from wattathlon.archive.reading import BLOCK_BYTES, naming
from wattathlon.archive.staging import stage
from wattathlon.errors import InputError
from wattathlon.files import checksum, read_json, replacing
from wattathlon.launch.shipping import named_files
from wattathlon.pipeline.request import RAW
from wattathlon.pipeline.stages import TABLES
from wattathlon.study.plan import Plan, load_plan
from wattathlon.study.progress import PENDING, progress_of

STAMP = (1980, 1, 1, 0, 0, 0)
"""The earliest that a zip can state."""
UNIX = 3
MOST_NAMED = 5


@dataclass(frozen=True)
class Packed:
    recordings: int
    attempts: int
    counted: int
    notes: list[str]
    """What was done to make it public."""
    warnings: list[str]


def write_archive(
    folder: Path,
    study: Path,
    output: Path,
    anonymise: bool = False,
    hide: Sequence[str] = (),
    on_start: Callable[[], None] = lambda: None,
) -> Packed:
    """The study folder is only read."""
    _check_output(folder, output)
    ledger = Recorded(folder / RAW)
    own_plan = load_plan(study, folder, ledger)
    if all(header["kind"] == "telemetry" for header in ledger.headers.values()):
        raise InputError(f"{folder / RAW}: there is no recording to pack. Measure first, with: wattathlon run")
    pending = progress_of([job for job in own_plan.jobs if job.platform not in own_plan.unlisted], ledger).runs[PENDING]
    warnings = [f"{pending} run(s) of the study are pending, and the archive lacks them."] if pending else []
    on_start()
    with tempfile.TemporaryDirectory(prefix="wattathlon-") as scratch:
        staged = Path(scratch).resolve() / "study"
        with naming(staged, folder):
            stage(own_plan, ledger, folder, staged)
            _names_in(staged)
            notes = make_public(staged, own_plan, anonymise, list(hide), earlier_notes(folder))
            plan = derive(staged, figures=True)
            attempts = write_manifest(staged, plan, read_json(staged / TABLES_INDEX)["tables"])
            metadata.write_metadata(staged, plan, notes)
            shutil.rmtree((staged / TABLES_INDEX).parent)
            size = pack(staged, output)
        warnings += _doubts(Grades.read(staged / TABLES), attempts.run[attempts.counted.astype(bool)].tolist())
        warnings += _left_out(own_plan, folder)
        warnings += metadata.lacking(plan)
    if size > layout.size_limit(output.stat().st_size):
        needed = f"{layout.LIMIT_VARIABLE}={math.ceil(size / layout.GB)}"
        warnings.append(f"It unpacks to more than the usual limit, so its readers need to set {needed}.")
    return Packed(len(ledger.headers), len(attempts), int(attempts.counted.sum()), notes, warnings)


def _doubts(grades: Grades, runs: list[str]) -> Iterator[str]:
    if unsound := grades.unsound(runs):
        share = (
            f"{len(unsound):,} of {len(grades.graded(runs)):,} checked run(s) are not sound: {grades.told(unsound)}."
        )
        yield f"{share} The archive's README.md and METHODS.md say so, and the report's Verdicts say what to do."


def _left_out(plan: Plan, folder: Path) -> Iterator[str]:
    names = named_files([run for job in plan.jobs if not job.logs for run in job.runs], folder)
    names += [name for one in plan.platforms.values() for name in one.send or [] if os.path.exists(folder / name)]
    if names := sorted({os.path.normpath(name) for name in names}):
        more = f" and {len(names) - MOST_NAMED:,} more" * (len(names) > MOST_NAMED)
        cause = (
            f"Your own programs and their inputs are not packed: {layout.shown(', '.join(names[:MOST_NAMED]))}{more}."
        )
        yield f"{cause} Publish them beside the archive, or nobody can measure the same again."


def _check_output(folder: Path, output: Path) -> None:
    """Fail now rather than after minutes of work."""
    if output.suffix.lower() != ".zip" or output.is_dir():
        raise InputError(f"{output}: an archive is one file that ends in .zip. Name such a file.")
    if output.resolve().is_relative_to((folder / RAW).resolve()):
        raise InputError(f"{output}: only recordings belong in {folder / RAW}. Name another place.")
    home = next(parent for parent in output.absolute().parents if os.path.exists(parent))
    if not (home.is_dir() and os.access(home, os.W_OK | os.X_OK)):
        raise InputError(f"{output}: cannot write in {home}. Name a folder that you can write to.")


def pack(staged: Path, output: Path) -> int:
    """Write the sums and the zip, and return how many bytes it unpacks to."""
    names = [name for name in _names_in(staged) if name != layout.SUMS]
    sums = "".join(f"{checksum(staged / name)}  {name}\n" for name in names)
    (staged / layout.SUMS).write_text(sums, encoding="utf-8")
    with replacing(output) as partial, ZipFile(partial, "w") as packed:
        for name in sorted([*names, layout.SUMS]):
            member = ZipInfo(name, STAMP)
            member.compress_type, member.create_system = ZIP_DEFLATED, UNIX
            member.external_attr, member.file_size = (stat.S_IFREG | 0o644) << 16, (staged / name).stat().st_size
            with (staged / name).open("rb") as source, packed.open(member, "w") as target:
                shutil.copyfileobj(source, target, BLOCK_BYTES)
        return sum(member.file_size for member in packed.infolist())


def _names_in(staged: Path) -> list[str]:
    """List the files, and refuse what a reader would."""
    names = sorted(path.relative_to(staged).as_posix() for path in staged.rglob("*") if path.is_file())
    if problems := layout.name_problems(names):
        raise InputError(f"{staged}/{problems[0]}, so it cannot go into an archive. Rename it.")
    if len(names) >= layout.MOST_FILES:
        raise InputError(f"{staged}: an archive holds at most {layout.MOST_FILES:,} files. Split the study.")
    return names
