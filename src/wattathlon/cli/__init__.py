"""The `wattathlon` command. Each command imports what it needs late, so that `--help` is quick."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import wattathlon
from wattathlon.errors import WattathlonError
from wattathlon.files import tolerate_any_locale

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

Folder = Annotated[Path, typer.Option("--directory", "-d", metavar="DIR", help="The study folder.")]
StudyFile = Annotated[
    Path | None,
    typer.Option("--study", metavar="FILE", help="The study file. [default: DIR/config/config.yaml]"),
]
Platforms = Annotated[list[str] | None, typer.Option("--platform", metavar="NAME", help="Only this; may repeat.")]
Benchmarks = Annotated[list[str] | None, typer.Option("--benchmark", metavar="NAME", help="Only this; may repeat.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]


class Method(StrEnum):
    trapezoid = "trapezoid"
    mlperf = "mlperf"


def _print_version(asked: bool) -> None:
    if asked:
        print(f"wattathlon {wattathlon.__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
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
    dry_run: Annotated[bool, typer.Option("--dry-run", "-n", help="Check the study and show what is left.")] = False,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Try again the runs that failed or ran out of memory.")
    ] = False,
) -> None:
    """Measure the runs that have no result yet, then bring the dataset, figures and report up to date."""
    from wattathlon.cli.study import request_for, run_study

    request = request_for(folder, study, platforms, benchmarks, retry_failed)
    raise typer.Exit(run_study(folder, request, dry_run, snakemake_arguments or []))


@app.command()
def status(
    folder: Folder = Path(),
    study: StudyFile = None,
    platforms: Platforms = None,
    benchmarks: Benchmarks = None,
    as_json: AsJson = False,
) -> None:
    """Count the study's complete, failed and pending runs."""
    from wattathlon.cli.study import print_status, request_for

    print_status(folder, request_for(folder, study, platforms, benchmarks), as_json)


@app.command(context_settings={"allow_interspersed_args": False})
def record(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The new recording's folder.")],
    platform: Annotated[Path | None, typer.Option(metavar="FILE", help="A platform file for the meters.")] = None,
    rate: Annotated[float | None, typer.Option(metavar="HZ", help="Samples a second. [default: 10]")] = None,
) -> None:
    """Record the power drawn while a command runs, and the phases that it marks."""
    from wattathlon.cli.record import record_and_tell

    raise typer.Exit(record_and_tell(output, command, platform, rate))


@app.command()
def energy(
    paths: Annotated[list[Path] | None, typer.Argument(metavar="PATH...", help="Recordings or logs.")] = None,
    phases: Annotated[Path | None, typer.Option(metavar="LOG", help="Take the phases from this log.")] = None,
    timezone: Annotated[str | None, typer.Option(metavar="TZ", help="The zone of times that have none.")] = None,
    method: Annotated[Method, typer.Option(help="mlperf is MLPerf's own rule, for its logs.")] = Method.trapezoid,
    as_json: AsJson = False,
) -> None:
    """Give the energy of recordings or logs, by meter and phase. The format is detected."""
    from wattathlon.cli.energy import energy_of, print_summary

    summary = energy_of(paths or [], phases, timezone, method.value)
    if as_json:
        print(json.dumps(summary, allow_nan=False))
    else:
        print_summary(summary, sys.stdout)


def main() -> None:
    tolerate_any_locale()
    try:
        app(prog_name="wattathlon")
    except (WattathlonError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, WattathlonError) else 1)
