"""`wattathlon energy`."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from wattathlon.attribution.joining import Json
from wattathlon.attribution.summary import summarise
from wattathlon.cli.energy_tables import print_summary
from wattathlon.dataset.trace import Trace
from wattathlon.errors import InputError
from wattathlon.files import expanded
from wattathlon.readers.clock import zone_problem
from wattathlon.readers.layout import PLAIN, Layout, option
from wattathlon.readers.naming import UNNAMED, load_name
from wattathlon.site.fetching import Fetcher
from wattathlon.study.document import Document, explain
from wattathlon.study.platforms import load_platform
from wattathlon.study.spec import Platform

__all__ = ["energy_and_plot", "energy_of", "layout_of", "print_summary", "with_telemetry"]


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
    if not paths and layout.clock_offset_s is not None:
        remedy = "For telemetry, give each entry its `clock_offset_s`."
        raise InputError(f"--clock-offset: it is for the clock of a PATH, and there is none. {remedy}")
    logs = platform.logs if platform and platform.logs and not paths else []
    if phases and platform_path and not zone:
        zones = {(platform_path.parent / expanded(log.path)).resolve(): log.timezone for log in logs}
        zone = zones.get(phases.resolve())
    summary = summarise(paths, phases, zone, method, layout, platform, fetcher, kept)
    if logs and not phases:
        summary["warnings"].append(f"this is all of the telemetry. For a job's part, add --phases {logs[0].path}")
    return summary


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
