"""`wattathlon energy`."""

from pathlib import Path
from typing import TextIO

from wattathlon.attribution.checks import FULL_COVERAGE
from wattathlon.attribution.joining import Json
from wattathlon.attribution.summary import summarise
from wattathlon.attribution.tree import scope
from wattathlon.cli.tables import print_table
from wattathlon.errors import InputError
from wattathlon.readers.clock import zone_problem

COLUMNS = ("duration_s", "energy_j", "mean_w")
HEADINGS = ("time (s)", "energy (J)", "mean (W)", "coverage")


def energy_of(paths: list[Path], phases: Path | None, zone: str | None, method: str) -> Json:
    if not paths and not phases:
        raise InputError("PATH: nothing to read. Name a recording or a log, or give --phases LOG.")
    problem = zone is not None and zone_problem(zone)
    if problem:
        raise InputError(f"--timezone: {problem}")
    return summarise(paths, phases, zone, method)


def print_summary(summary: Json, file: TextIO) -> None:
    def numbers(row: Json) -> list[str]:
        return [*(_number(row[column]) for column in COLUMNS), f"{row['coverage']:.1%}"]

    if summary["meters"]:
        rows = [
            [m["name"], m["subsystem"], m["basis"] if m["counted"] else "not counted", *numbers(m)]
            for m in summary["meters"]
        ]
        print_table(["meter", "subsystem", "basis", *HEADINGS], rows, 3, file)
        print(file=file)
    for heading, phases in (
        ("phase", [*summary["phases"], summary["other"]]),
        ("overlay", summary["overlays"]),
    ):
        rows = [[phase["name"], phase["basis"], *numbers(phase)] for phase in phases if phase]
        if rows:
            print_table([heading, "basis", *HEADINGS], rows, 2, file)
            print(file=file)
    if summary["energy_j"] is None:
        print("Total: unknown.", file=file)
    else:
        covered = scope(summary["boundary"], summary["covers"])
        total = f"{_number(summary['energy_j'])} J in {_number(summary['duration_s'])} s"
        if summary["coverage"] < FULL_COVERAGE:
            total = f"incomplete, since a meter covers only {summary['coverage']:.1%} of the time: {total}"
        print(f"Total: {total}, {summary['basis']}. Boundary: {covered}.", file=file)
    for warning in summary["warnings"]:
        print(f"Warning: {warning}", file=file)


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.3f}"
