"""`wattathlon compare`."""

import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import pandas as pd

from wattathlon.analysis import differences
from wattathlon.analysis.differences import EXCEEDS, NO_PARTNER, NOT_COMPARED, UNREPEATED, WITHIN
from wattathlon.analysis.pairing import Group, Pair, pairs_of
from wattathlon.analysis.table import Table
from wattathlon.archive.comparing import side_of
from wattathlon.archive.layout import shown
from wattathlon.cli.tables import print_table
from wattathlon.errors import InputError
from wattathlon.files import replacing
from wattathlon.host.lock import host_lock

VERDICTS = (EXCEEDS, WITHIN, UNREPEATED, NOT_COMPARED, NO_PARTNER)
MOST_CHANGES = 12
HEADER = ["benchmark", "point", "phase", "unit", "basis", "verdict", "runs", "A", "B", "B - A", "at 95%", "change"]


def compare_and_tell(sources: list[Path], platforms: list[str], output: Path | None, as_json: bool) -> None:
    if len(sources) > 2:
        raise InputError(f"{sources[2]}: only two studies can be compared at a time. Leave it out.")
    if len(platforms) > 2:
        raise InputError("--platform: it is given more than twice. Name one to select it, or two to compare them.")
    if output and (output.is_dir() or output.suffix.lower() != ".csv"):
        raise InputError(f"--output: {output} is no CSV file's name. Give one that ends in .csv.")
    with redirect_stdout(sys.stderr), host_lock(measuring=False):
        sides = [side_of(path) for path in sources]
        pairs = pairs_of(sides, platforms)
        table = differences.table(pairs)
    if output:
        _write(table, output)
    frame, names = table.frame, {"a": sides[0].name, "b": sides[-1].name}
    counts = {verdict: int((frame.verdict == verdict).sum()) for verdict in VERDICTS}
    if as_json:
        records = frame.astype(object).where(frame.notna(), None).to_dict("records")
        print(json.dumps({**names, "verdicts": counts, "differences": records}, allow_nan=False))
        return
    paired = frame.system_a.notna() & frame.system_b.notna()
    for _, rows in frame[paired].groupby(["system_a", "system_b"], sort=False):
        _print_pair(rows, names)
    _print_alone(frame[~paired])
    print(*_summary(frame, counts), *_doubts(pairs), sep="\n")


def _write(table: Table, output: Path) -> None:
    try:
        with tempfile.TemporaryDirectory(prefix="wattathlon-") as scratch, replacing(output) as partial:
            table.write(Path(scratch))
            shutil.copyfile(Path(scratch, f"{table.name}.csv"), partial)
    except OSError as error:
        raise InputError(f"--output: {output}: {error.strerror}. Name a file that you can write to.") from None


def _print_pair(rows: pd.DataFrame, names: dict[str, str]) -> None:
    for letter, name in names.items():
        scopes = "; ".join(filter(None, rows[f"scope_{letter}"].dropna().unique()))
        print(shown(f"{letter.upper()}: {rows[f'system_{letter}'].iloc[0]} in {name}. Boundary: {scopes or 'none'}"))
    changes, more = (
        list(dict.fromkeys(filter(None, "; ".join(rows[column].unique()).split("; "))))
        for column in ("changed", "also_changed")
    )
    more = [one for one in more if one not in changes]
    print("What changed in the environment:" if changes else "The environment is the same, as far as it was recorded.")
    for change in changes:
        print(f"  {shown(change)}")
    if more:
        rest = f"; and {len(more) - MOST_CHANGES} more" if len(more) > MOST_CHANGES else ""
        print(shown(f"Also different: {'; '.join(more[:MOST_CHANGES])}{rest}"))
    print_table(HEADER, map(_cells, rows.to_dict("records")), 6, sys.stdout)
    print()


def _cells(row: dict[Any, Any]) -> list[str]:
    def number(key: str, form: str, before: str = "") -> str:
        return before + format(row[key], form) if pd.notna(row[key]) else ""

    bases = "/".join(dict.fromkeys(row[key] for key in ("basis_a", "basis_b") if pd.notna(row[key])))
    verdict = ": ".join(filter(None, [row["verdict"], row["reason"]]))
    labels = [
        row["benchmark"],
        row["point"],
        row["phase"],
        row["unit"] if pd.notna(row["unit"]) else "",
        bases,
        verdict,
    ]
    values = [
        number("a", "#.4g"),
        number("b", "#.4g"),
        number("difference", "+.3g"),
        number("uncertainty", ".2g", "± "),
    ]
    return [*labels, number("runs_a", "g") + number("runs_b", "g", ", "), *values, number("relative", "+z.1%")]


def _print_alone(rows: pd.DataFrame) -> None:
    cells = [
        [row["system_a" if in_a else "system_b"], "A" if in_a else "B", row["benchmark"], row["point"], row["reason"]]
        for row, in_a in zip(rows.to_dict("records"), rows.system_a.notna(), strict=True)
    ]
    if cells:
        print("With no partner:")
        print_table(["platform", "in", "benchmark", "point", "status"], cells, 5, sys.stdout)
        print()


def _summary(frame: pd.DataFrame, counts: dict[str, int]) -> list[str]:
    judged = counts[EXCEEDS] + counts[WITHIN]
    exceed = f"{counts[EXCEEDS]} of {judged} difference(s) exceed their 95% interval. By chance, about 1 in 20 would."
    lines = [exceed] if judged else []
    if counts[NO_PARTNER] == len(frame):
        lines = ["No point is on both sides. To set one platform against another: --platform A --platform B"]
    if counts[UNREPEATED]:
        lines.append(f"{counts[UNREPEATED]} cannot be judged, since neither side has repeats. Raise `repeats`.")
    if counts[NOT_COMPARED]:
        lines.append(f"{counts[NOT_COMPARED]} are not compared: a value is missing, or boundaries or bases differ.")
    exceeding = frame[frame.verdict == EXCEEDS]
    if ((exceeding.launches_a == 1) & (exceeding.launches_b == 1)).any():
        lines.append("Where each side is one launch, the spread from launch to launch is not in the interval.")
    return lines


def _doubts(pairs: list[Pair]) -> Iterator[str]:
    compared: dict[tuple[str, str], list[Group]] = {}
    for a, b in pairs:
        for letter, group in (("A", a), ("B", b)) if a and b else ():
            compared.setdefault((letter, group.system), []).append(group)
    for (letter, system), groups in sorted(compared.items()):
        grades, runs = groups[0].side.grades, [run for group in groups for run in group.runs.run]
        if unsound := grades.unsound(runs):
            share = f"{len(unsound)} of the {len(set(runs))} run(s) of {letter}, {system}, are not sound"
            yield shown(f"Take care: {share}: {grades.told(unsound)}.")
