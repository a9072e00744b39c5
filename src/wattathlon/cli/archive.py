"""`wattathlon archive`, `verify` and `unpack`."""

import json
import os
import shlex
import sys
from contextlib import ExitStack, redirect_stdout
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from wattathlon import bundle
from wattathlon.archive.layout import MANIFEST, REQUIREMENTS, shown
from wattathlon.cli.init import SNAKEFILE
from wattathlon.cli.study import request_for
from wattathlon.errors import InputError
from wattathlon.files import checksum
from wattathlon.host.lock import host_lock, locked
from wattathlon.pipeline.request import LOCK

if TYPE_CHECKING:
    from wattathlon.archive.verifying import Verification

MOST_SHOWN = 40


def archive_and_tell(folder: Path, study: Path | None, output: Path, anonymise: bool, hide: list[str]) -> None:
    from wattathlon.archive.packing import write_archive

    path, lock = request_for(folder, study, None, None).study, folder / LOCK
    if not os.path.exists(path):
        raise InputError(
            f"{path}: there is no such study file. Name the study folder with -d, or the file with --study."
        )
    with ExitStack() as stack:
        if lock.exists():
            stack.enter_context(locked(lock, exclusive=False, waiting=f"Waiting for `wattathlon run` in {folder}."))
        stack.enter_context(host_lock(measuring=False))
        tell = partial(print, "Deriving everything again from the recordings", flush=True)
        packed = write_archive(folder, path, output, anonymise, hide, tell)
    for note in packed.notes:
        print(note)
    counts = f"{packed.recordings} recording(s); {packed.counted} of {packed.attempts} attempt(s) count"
    print(f"Wrote {output} ({output.stat().st_size / 1e6:,.1f} MB): {counts}.")
    print(f"SHA-256: {checksum(output)}\nCheck it with: wattathlon verify {shlex.quote(str(output))}", flush=True)
    for warning in packed.warnings:
        print(warning, file=sys.stderr)


def verify_and_tell(path: Path, as_json: bool) -> int:
    from wattathlon.archive import differences
    from wattathlon.archive.reading import Damage
    from wattathlon.archive.verifying import HOLDS, verify

    try:
        with redirect_stdout(sys.stderr), host_lock(measuring=False):
            found = verify(path)
    except InputError as error:
        if as_json:
            verdict, problems = (
                ("damaged", error.problems) if isinstance(error, Damage) else ("unreadable", [str(error)])
            )
            print(json.dumps({"holds": False, "verdict": verdict, "problems": problems}))
        raise
    if as_json:
        tolerance = {
            "relative": differences.RELATIVE,
            "of_largest": differences.OF_LARGEST,
            "time_ns": differences.TIME_NS,
        }
        summary = {"holds": found.verdict == HOLDS, "verdict": found.verdict, "tolerance": tolerance}
        print(json.dumps({**summary, "problems": list(map(str, found.differences)), **asdict(found)}))
    else:
        _print_verification(path, found, differences.RELATIVE)
    return int(found.verdict != HOLDS)


def _print_verification(path: Path, found: "Verification", tolerance: float) -> None:
    print(f"All {found.files} files have their checksums.")
    for one in found.versions:
        print(shown(f"Another version: {one['name']} was {one['archive']}, and is {one['here']} here."))
    if found.additions:
        print(f"This release derives {len(found.additions)} more table(s), column(s), variable(s) or figure(s).")
    if not found.differences:
        compared = f"its {found.tables} tables, study.nc and traces"
        print(f"{path} holds: {compared} follow from its recordings, within {tolerance:g}.")
        return
    lines = [
        f"{path} does not hold, within {tolerance:g}:",
        *(f"  {shown(str(one))}" for one in found.differences[:MOST_SHOWN]),
    ]
    if len(found.differences) > MOST_SHOWN:
        lines.append(f"  and {len(found.differences) - MOST_SHOWN} more, which --json lists")
    if found.versions:
        remedy = f"To tell, verify it with the release in its {MANIFEST} and the packages in its {REQUIREMENTS}."
        lines.append(f"No file is damaged, and the other versions may be the cause. {remedy}")
    else:
        lines.append("The same versions made it, so it was changed afterwards and given new checksums.")
    sys.stdout.flush()
    print(*lines, sep="\n", file=sys.stderr)


def unpack_and_tell(path: Path, folder: Path) -> None:
    from wattathlon.archive.unpacking import unpack

    workflow = {"Snakefile": SNAKEFILE, "profiles/default/config.yaml": (bundle.PROFILE / "config.yaml").read_text()}
    unpacked = unpack(path, folder, workflow)
    print(f"Unpacked {path} into {folder}.")
    if unpacked.left_out:
        print(shown(f"Left out, as no part of an archive: {', '.join(unpacked.left_out)}"))
    print("Its platforms are held. Each runs only when you name it with --platform:")
    _print_commands(unpacked.platforms, "no command of its own")
    if unpacked.benchmarks:
        print("Its benchmarks run on any platform that you add, so read them first:")
        _print_commands(unpacked.benchmarks, "a built-in workload")
    print(f"To add a platform, write its file in {folder / 'config' / 'platforms'} and list it in config.yaml. Then:")
    print(f"  wattathlon run -d {shlex.quote(str(folder))} --platform NAME")


def _print_commands(commands: dict[str, list[str]], otherwise: str) -> None:
    for name, lines in commands.items():
        print(f"  {shown(name)}:" + ("".join(f"\n    {line}" for line in lines) or f" {otherwise}"))
