"""`wattathlon energy`."""

from pathlib import Path
from typing import Any, TextIO

from pydantic import ValidationError

from wattathlon.attribution.checks import FULL_COVERAGE
from wattathlon.attribution.joining import Json
from wattathlon.attribution.summary import summarise
from wattathlon.attribution.tree import scope
from wattathlon.attribution.verdict import describe_level
from wattathlon.cli.tables import print_table
from wattathlon.dataset.trace import Trace
from wattathlon.errors import InputError
from wattathlon.readers.clock import zone_problem
from wattathlon.readers.layout import PLAIN, Layout, option
from wattathlon.readers.naming import UNNAMED, load_name
from wattathlon.site.fetching import Fetcher
from wattathlon.study.document import Document, explain
from wattathlon.study.platforms import load_platform
from wattathlon.study.spec import Platform

COLUMNS = ("duration_s", "energy_j", "uncertainty_j", "mean_w")
HEADINGS = ("time (s)", "energy (J)", "+/- (J)", "mean (W)", "coverage")


def energy_of(
    paths: list[Path],
    phases: Path | None,
    zone: str | None,
    method: str,
    layout: Layout = PLAIN,
    platform_path: Path | None = None,
    kept: dict[Path, Trace] | None = None,
) -> Json:
    platform = load_platform(Document(platform_path)) if platform_path else None
    if not paths and not phases and not (platform and platform.telemetry):
        raise InputError("PATH: nothing to read. Name a recording or a log, or give --phases LOG.")
    paths, fetcher = with_telemetry(paths, platform, platform_path, zone)
    return summarise(paths, phases, zone, method, layout, platform, fetcher, kept)


def with_telemetry(
    paths: list[Path], platform: Platform | None, platform_path: Path | None, zone: str | None
) -> tuple[list[Path], Fetcher | None]:
    """Return what gets a platform's telemetry, and the paths less its files, which would otherwise count twice."""
    if problem := zone is not None and zone_problem(zone):
        raise InputError(f"--timezone: {problem}")
    if not (platform and platform_path and platform.telemetry):
        return paths, None
    fetcher = Fetcher(platform, platform_path, zone)
    return [path for path in paths if path.resolve() not in fetcher.files], fetcher


def energy_and_plot(plot: Path | None, *given: Any) -> Json:
    """`given` is what `energy_of` takes."""
    if plot is None:
        return energy_of(*given)
    from wattathlon.cli.plot import check_plot, plot_traces

    check_plot(plot)
    traces: dict[Path, Trace] = {}
    summary = energy_of(*given, kept=traces)  # type: ignore[misc]
    plot_traces(traces, plot)
    return summary


def layout_of(columns: list[str], units: list[str], header: str | None, **given: Any) -> Layout:
    """Turn the options about a table into the keys that a platform file would have."""
    for text in columns:
        if "=" not in text:
            given.setdefault("columns", {})[load_name(text) or UNNAMED] = text
        else:
            given.setdefault("columns", {}).update([text.split("=", 1)])
    if len(given.get("columns", {})) < len(columns):
        raise InputError("--column: two columns have one meter's name. Name each: --column NAME=COLUMN")
    given["unit"] = next((text for text in units if "=" not in text), None)
    given["units"] = dict(text.rsplit("=", 1) for text in units if "=" in text)
    given["header"] = header and header.split(",")
    try:
        return Layout(**{key: value for key, value in given.items() if value not in (None, [])})
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{option(str(problem['loc'][0])).split()[0]}: {explain(problem)}") from None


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
    _print_subsystems([phase for phase in [*summary["phases"], summary["other"]] if phase], file)
    if summary["energy_j"] is None:
        print("Total: unknown.", file=file)
    else:
        covered = scope(summary["boundary"], summary["covers"]) if summary["boundary"] else "not stated"
        total = f"{_number(summary['energy_j'])} J"
        total += f" +/- {_number(summary['uncertainty_j'])} J (95%)" if summary["uncertainty_j"] is not None else ""
        total += f" in {_number(summary['duration_s'])} s" if summary["duration_s"] else ""
        if summary["coverage"] < FULL_COVERAGE:
            total = f"incomplete, since a meter covers only {summary['coverage']:.1%} of the time: {total}"
        print(f"Total: {total}, {summary['basis']}. Boundary: {covered}.", file=file)
    if verdict := summary["verdict"]:
        print(verdict["summary"], describe_level(verdict["level"], verdict["held_back_by"]), sep="\n", file=file)
    for warning in summary["warnings"]:
        print(f"Warning: {warning}", file=file)


def _print_subsystems(phases: list[Json], file: TextIO) -> None:
    """One phase or one subsystem would only repeat the tables above."""
    names = list(dict.fromkeys(name for phase in phases for name in phase["subsystems"]))
    if len(names) > 1 and len(phases) > 1:
        rows = [[phase["name"], *(_number(phase["subsystems"].get(name)) for name in names)] for phase in phases]
        print_table(["phase", *(f"{name} (J)" for name in names)], rows, 1, file)
        print(file=file)


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.3f}"
