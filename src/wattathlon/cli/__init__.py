"""The `wattathlon` command. Each command imports what it needs late, so that `--help` is quick."""

import atexit
import gc
import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import wattathlon
from wattathlon.errors import WattathlonError
from wattathlon.files import tolerate_any_locale

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

Folder = Annotated[Path, Option("--directory", "-d", metavar="DIR", help="The study folder.")]
StudyFile = Annotated[
    Path | None,
    Option("--study", metavar="FILE", help="The study file. [default: DIR/config/config.yaml]"),
]
Platforms = Annotated[list[str] | None, Option("--platform", metavar="NAME", help="Only this; may repeat.")]
Benchmarks = Annotated[list[str] | None, Option("--benchmark", metavar="NAME", help="Only this; may repeat.")]
Parameters = Annotated[
    list[str] | None, Option("--parameter", metavar="NAME=VALUE[,VALUE]", help="Only runs with this value; may repeat.")
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
PATTERN = "NAME[.KEY]=REGEX"
PATTERN_HELP = (
    "The line at which a phase starts; may repeat. KEY is end or work, or with =true overlay, waiting or cumulative."
)


class Method(StrEnum):
    trapezoid = "trapezoid"
    mlperf = "mlperf"


def _print_version(asked: bool) -> None:
    if asked:
        print(f"wattathlon {wattathlon.__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """What AI work costs in time and energy, for the whole system and phase by phase."""


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write a study folder with the default study."""
    from wattathlon.cli.init import write_study_folder

    write_study_folder(folder)


@app.command()
def run(
    snakemake_arguments: Annotated[list[str] | None, typer.Argument(metavar="[-- SNAKEMAKE ARGS]")] = None,
    folder: Folder = Path(),
    study: StudyFile = None,
    platforms: Platforms = None,
    benchmarks: Benchmarks = None,
    dry_run: Annotated[bool, Option("--dry-run", "-n", help="Check the study and show what is left.")] = False,
    retry_failed: Annotated[
        bool, Option("--retry-failed", help="Try again the runs that failed or ran out of memory.")
    ] = False,
    pull_again: Annotated[bool, Option("--pull-again", help="Ask the site again for uncovered windows.")] = False,
    parameters: Parameters = None,
    measure_again: Annotated[
        bool, Option("--measure-again", help="Measure the selected runs again. Their old recordings are kept.")
    ] = False,
    dask: Annotated[
        str | None, Option(metavar="WHERE", help="Attribute on threads (the default), tcp://host:port or slurm:JOBS.")
    ] = None,
) -> None:
    """Measure the runs that have no result yet, then bring the dataset, figures and report up to date."""
    from wattathlon.attribution.schedulers import choose_for_jobs
    from wattathlon.cli.study import request_for, run_study

    choose_for_jobs(dask)
    asked = request_for(folder, study, platforms, benchmarks, retry_failed, pull_again, None, parameters, measure_again)
    raise typer.Exit(run_study(folder, asked, dry_run, snakemake_arguments or []))


@app.command()
def prepare(folder: Folder = Path(), study: StudyFile = None) -> None:
    """Fetch the study's models at pinned revisions, so that its jobs need no network."""
    from wattathlon.cli.prepare import prepare_models
    from wattathlon.cli.study import request_for

    prepare_models(folder, request_for(folder, study, None, None))


@app.command()
def status(
    folder: Folder = Path(),
    study: StudyFile = None,
    platforms: Platforms = None,
    benchmarks: Benchmarks = None,
    as_json: AsJson = False,
    parameters: Parameters = None,
) -> None:
    """Count the study's complete, failed and pending runs, and estimate the hardware time left."""
    from wattathlon.cli.study import print_status, request_for

    print_status(folder, request_for(folder, study, platforms, benchmarks, parameters=parameters), as_json)


@app.command(context_settings={"allow_interspersed_args": False})
def record(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The new recording's folder.")],
    platform: Annotated[Path | None, Option(metavar="FILE", help="A platform file for the meters.")] = None,
    rate: Annotated[float | None, Option(metavar="HZ", help="Samples a second. [default: 10]")] = None,
    phase: Annotated[
        list[str] | None, Option(metavar=PATTERN, help=f"For its output: cerebras, mllog, or this. {PATTERN_HELP}")
    ] = None,
) -> None:
    """Record the power drawn while a command runs, and the phases that it marks or prints."""
    from wattathlon.cli.record import record_and_tell

    raise typer.Exit(record_and_tell(output, command, platform, rate, phase))


@app.command()
def energy(
    paths: Annotated[list[Path] | None, typer.Argument(metavar="PATH...", help="Recordings or logs.")] = None,
    phases: Annotated[Path | None, Option(metavar="LOG", help="Take the phases from this log or table.")] = None,
    phase: Annotated[list[str] | None, Option(metavar=PATTERN, help=f"For any text LOG. {PATTERN_HELP}")] = None,
    timezone: Annotated[str | None, Option(metavar="TZ", help="The zone of times that have none.")] = None,
    method: Annotated[Method, Option(help="mlperf is MLPerf's own rule, for its logs.")] = Method.trapezoid,
    as_json: AsJson = False,
    platform: Annotated[Path | None, Option(metavar="FILE", help="Use its meter tree, and join its telemetry.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the timeline, as .png or .pdf.")] = None,
    format_name: Annotated[str | None, Option("--format", metavar="NAME", help="In place of detecting it.")] = None,
    column: Annotated[list[str] | None, Option(metavar="NAME=COLUMN", help="A meter's column; may repeat.")] = None,
    unit: Annotated[list[str] | None, Option(metavar="[NAME=]UNIT", help="Such as W, kWh or '0.01 kW'.")] = None,
    per_row: Annotated[bool | None, Option(help="Each reading covers the time since the row before.")] = None,
    time_column: Annotated[str | None, Option(metavar="COLUMN")] = None,
    time_unit: Annotated[str | None, Option(metavar="UNIT", help="s, ms, us, ns, min, h or days.")] = None,
    date_order: Annotated[str | None, Option(metavar="ORDER", help="dmy, mdy or ymd.")] = None,
    time_format: Annotated[str | None, Option(metavar="FORMAT", help="As for strptime.")] = None,
    start: Annotated[str | None, Option(metavar="TIME", help="When the log's own clock read zero.")] = None,
    interval: Annotated[float | None, Option(metavar="S", help="Seconds between samples that have no times.")] = None,
    clock_offset: Annotated[float | None, Option(metavar="S", help="How far the log's clock is ahead.")] = None,
    device_column: Annotated[list[str] | None, Option(metavar="COLUMN", help="Names each row's meter.")] = None,
    devices: Annotated[int | None, Option(metavar="N", help="So many devices take turns, unnamed.")] = None,
    header: Annotated[str | None, Option(metavar="A,B,...", help="The columns of a file with no header.")] = None,
    decimal: Annotated[str | None, Option(metavar="MARK", help="A point or a comma.")] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="Of a workbook with several.")] = None,
) -> None:
    """Give the energy of recordings or logs, by meter and phase.

    The format is detected. The options from --format on are needed only where an error asks for one.
    """
    from wattathlon.cli.energy import energy_and_plot, layout_of, print_summary
    from wattathlon.cli.patterns import patterns_of

    times = {"time_column": time_column, "time_unit": time_unit, "date_order": date_order, "time_format": time_format}
    clock = {"start": start, "interval_s": interval, "clock_offset_s": clock_offset}
    rows = {"device_column": device_column, "devices": devices, "per_row": per_row, "decimal": decimal, "sheet": sheet}
    layout = layout_of(column or [], unit or [], header, format=format_name, **times, **clock, **rows)
    layout.phases = patterns_of(phase or [])
    summary = energy_and_plot(plot, paths or [], phases, timezone, method.value, layout, platform)
    if as_json:
        print(json.dumps(summary, allow_nan=False))
    else:
        print_summary(summary, sys.stdout)


@app.command()
def check_meters(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Recordings or logs.")],
    phases: Annotated[Path | None, Option(metavar="LOG", help="Take the phases from this log or table.")] = None,
    timezone: Annotated[str | None, Option(metavar="TZ", help="The zone of times that have none.")] = None,
    platform: Annotated[Path | None, Option(metavar="FILE", help="Use its meter tree, and join its telemetry.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find each meter's refresh period, lag and averaging window, and compare meters on one load."""
    from wattathlon.cli.check_meters import check_and_tell

    check_and_tell(paths, phases, timezone, platform, as_json, sys.stdout)


@app.command()
def doctor(
    platform: Annotated[str | None, typer.Argument(help="A platform's name or file, to check its meters too.")] = None,
    folder: Folder = Path(),
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write the draft here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find devices and meters, read each once, say what is missing, and draft a platform file."""
    from wattathlon.cli.doctor import check_and_tell

    raise typer.Exit(check_and_tell(platform, folder, output, as_json))


@app.command()
def request(folder: Folder = Path(), study: StudyFile = None, platforms: Platforms = None) -> None:
    """Write the request for power data to send to a site's administrator."""
    from wattathlon.cli.study import print_request, request_for

    print_request(folder, request_for(folder, study, platforms, None))


@app.command()
def merge(
    sources: Annotated[list[Path], typer.Argument(metavar="SOURCE...", help="Study folders, recordings or archives.")],
    folder: Folder = Path(),
    study: StudyFile = None,
    rename: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="Take a source's platform under another name; may repeat.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Add other folders' or archives' recordings and platform files to a study. Runs none of their commands."""
    from wattathlon.cli.merge import merge_and_tell

    merge_and_tell(sources, folder, study, rename or [], as_json)


@app.command()
def compare(
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="STUDY [STUDY]", help="Two studies or archives, or one with two environments."),
    ],
    platforms: Annotated[
        list[str] | None, Option("--platform", metavar="NAME", help="Only this. Given twice, one against the other.")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write the table as CSV.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show two studies or two environments run by run, and which differences exceed their intervals."""
    from wattathlon.cli.compare import compare_and_tell

    compare_and_tell(sources, platforms or [], output, as_json)


@app.command()
def archive(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.zip", help="The archive to write.")],
    folder: Folder = Path(),
    study: StudyFile = None,
    anonymise: Annotated[
        bool, Option("--anonymise", "--anonymize", help="Replace host and user names, home paths and serial numbers.")
    ] = False,
    hide: Annotated[list[str] | None, Option(metavar="TEXT", help="Replace this text too; may repeat.")] = None,
) -> None:
    """Pack a study for publication."""
    from wattathlon.cli.archive import archive_and_tell

    archive_and_tell(folder, study, output, anonymise, hide or [])


@app.command()
def verify(path: Annotated[Path, typer.Argument(metavar="FILE.zip")], as_json: AsJson = False) -> None:
    """Check an archive's checksums, rederive its tables from its recordings, and compare."""
    from wattathlon.cli.archive import verify_and_tell

    raise typer.Exit(verify_and_tell(path, as_json))


@app.command()
def unpack(
    path: Annotated[Path, typer.Argument(metavar="FILE.zip")], folder: Annotated[Path, typer.Argument(metavar="DIR")]
) -> None:
    """Unpack an archive into a working study."""
    from wattathlon.cli.archive import unpack_and_tell

    unpack_and_tell(path, folder)


def main() -> None:
    atexit.register(gc.freeze)  # Freeing its libraries would only delay the exit.
    tolerate_any_locale()
    try:
        app(prog_name="wattathlon")
    except (WattathlonError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, WattathlonError) else 1)
