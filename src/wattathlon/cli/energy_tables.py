"""An energy summary, as `wattathlon energy` and `wattathlon record` print it."""

from typing import TextIO

from wattathlon.attribution.checks import FULL_COVERAGE
from wattathlon.attribution.joining import Json
from wattathlon.attribution.tree import ABSENT, scope
from wattathlon.attribution.verdict import describe_level
from wattathlon.cli.tables import print_table
from wattathlon.errors import about

COLUMNS = ("duration_s", "energy_j", "uncertainty_j", "mean_w")
HEADINGS = ("time (s)", "energy (J)", "+/- (J)", "mean (W)", "coverage")
KILOWATT_HOUR_J = 3.6e6


def print_summary(summary: Json, file: TextIO) -> None:
    def show(header: list[str], rows: list[list[str]], text_columns: int) -> None:
        if rows:
            print_table(header, rows, text_columns, file)
            print(file=file)

    meters = [
        [meter["name"], meter["subsystem"], meter["basis"] if meter["counted"] else "not counted", *_numbers(meter)]
        for meter in summary["meters"]
    ]
    show(["meter", "subsystem", "basis", *HEADINGS], meters, 3)
    phases = [phase for phase in [*summary["phases"], summary["other"]] if phase]
    for heading, own in (("phase", phases), ("overlay", summary["overlays"])):
        show([heading, "basis", *HEADINGS], [[phase["name"], phase["basis"], *_numbers(phase)] for phase in own], 2)
    names = list(dict.fromkeys(name for phase in phases for name in phase["subsystems"]))
    if len(names) > 1 and len(phases) > 1:  # Otherwise it would only repeat the tables above.
        rows = [[phase["name"], *(_number(phase["subsystems"].get(name)) for name in names)] for phase in phases]
        show(["phase", *(f"{name} (J)" for name in names)], rows, 1)
    work = [_work(phase, unit, count) for phase in phases for unit, count in phase["work"].items() if count]
    show(["phase", "work", "count", "a second", "J each"], work, 2)
    print(f"Total: {_total(summary, phases)}.", file=file)
    if verdict := summary["verdict"]:
        print(verdict["summary"], describe_level(verdict["level"], verdict["held_back_by"]), sep="\n", file=file)
    for warning in summary["warnings"]:
        print(f"Warning: {warning}", file=file)


def _work(phase: Json, unit: str, count: float) -> list[str]:
    is_whole = phase["energy_j"] is not None and phase["coverage"] >= FULL_COVERAGE
    rate = about(count / phase["duration_s"], 4) if phase["duration_s"] else "-"
    return [phase["name"], unit, about(count, 15), rate, about(phase["energy_j"] / count, 4) if is_whole else "-"]


def _total(summary: Json, phases: list[Json]) -> str:
    if summary["energy_j"] is None:
        return "unknown"
    total = f"{_number(summary['energy_j'])} J"
    total += f" +/- {_number(summary['uncertainty_j'])} J (95%)" if summary["uncertainty_j"] is not None else ""
    if summary["energy_j"] > KILOWATT_HOUR_J / 10:
        total += f", or {about(summary['energy_j'] / KILOWATT_HOUR_J, 4)} kWh,"
    if summary["duration_s"]:
        waits = {phase["name"]: phase["duration_s"] for phase in phases if phase["basis"] == ABSENT}
        total += f" in {_number(summary['duration_s'] - sum(waits.values()))} s"
        total += f" (without {', '.join(waits)})" if any(waits.values()) else ""
    if summary["coverage"] < FULL_COVERAGE:
        total = f"incomplete, since a meter covers only {summary['coverage']:.1%} of the time: {total}"
    covered = scope(summary["boundary"], summary["covers"]) if summary["boundary"] else "not stated"
    return f"{total}, {summary['basis']}. Boundary: {covered}"


def _numbers(row: Json) -> list[str]:
    return [*(_number(row[column]) for column in COLUMNS), f"{row['coverage']:.1%}"]


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.3f}"
