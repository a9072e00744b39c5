"""`wattathlon check-meters`."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from wattathlon.analysis.meter_comparison import Overlap, compare
from wattathlon.analysis.meter_pairs import Comparison, pairs_of
from wattathlon.analysis.meter_timing import Timing, check_timing, platform_lines
from wattathlon.analysis.meter_wave import Wave
from wattathlon.attribution.joining import Json
from wattathlon.attribution.kernel import Curve, curve_of
from wattathlon.attribution.summary import as_plain_json, traces_of
from wattathlon.attribution.track import lay_track
from wattathlon.cli.energy import with_telemetry
from wattathlon.cli.tables import print_table
from wattathlon.dataset.trace import Trace
from wattathlon.errors import InputError, about
from wattathlon.readers.layout import PLAIN
from wattathlon.readers.recording import NO_CLOCK, UNCHECKED_CLOCKS
from wattathlon.record.meter import Meter
from wattathlon.study.document import Document
from wattathlon.study.platforms import load_platform


def check_and_tell(
    paths: list[Path], phases: Path | None, zone: str | None, platform_path: Path | None, as_json: bool, file: TextIO
) -> None:
    timings, comparisons, warnings = check_meters(paths, phases, zone, platform_path)
    if as_json:
        print(json.dumps(_as_json(timings, comparisons, warnings), allow_nan=False), file=file)
    else:
        _print(timings, comparisons, warnings, file)


def check_meters(
    paths: list[Path], phases: Path | None, zone: str | None, platform_path: Path | None
) -> tuple[list[Timing], list[Comparison], list[str]]:
    """Check each meter in the input that shows it best, and each pair over all inputs."""
    traces = _read(paths, phases, zone, platform_path)
    best: dict[str, tuple[tuple[int, int], Trace, Meter, Wave]] = {}
    pairs: dict[tuple[str, str], tuple[Meter, Meter, list[Overlap]]] = {}
    for path, trace in traces.items():
        recording, series = trace.recording, trace.series
        if not recording.meters:
            raise InputError(f"{path}: it holds no meter's readings. Name a recording or a power log too.")
        if recording.clock == NO_CLOCK:
            raise InputError(f"{path}: its samples have no times, so it cannot show a meter's timing. Log them too.")
        wave, track = Wave.of(recording.intervals, recording.start_ns), lay_track(recording.intervals)
        for meter in recording.meters:
            rank = (wave.edges, series[meter.name].time_ns.size)
            if meter.basis != "declared" and (meter.name not in best or rank > best[meter.name][0]):
                best[meter.name] = rank, trace, meter, wave
        for pair in pairs_of(recording.meters):
            first, second = (curve_of(meter, series[meter.name]) for meter in pair)
            overlaps = pairs.setdefault((pair[0].name, pair[1].name), (*pair, []))[2]
            overlaps.append(Overlap(first, second, *_span(first, second), track))
    timings = [
        check_timing(meter, trace.series[meter.name], wave, trace.recording.start_ns)
        for _, trace, meter, wave in best.values()
    ]
    said = dict.fromkeys(text for trace in traces.values() for text in trace.recording.warnings)
    warnings = [text for text in said if UNCHECKED_CLOCKS not in text]  # The lag is that check.
    found = {one.meter.name: replace(one.meter, refresh_s=one.refresh.value) for one in timings if one.refresh.known}
    comparisons = [compare(found.get(a.name, a), found.get(b.name, b), overlaps) for a, b, overlaps in pairs.values()]
    return timings, comparisons, warnings


def _span(*curves: Curve) -> tuple[int, int]:
    if not all(curve.time_ns.size for curve in curves):
        return 0, 0
    start_ns = max(int(curve.time_ns[0]) for curve in curves)
    return start_ns, max(start_ns, min(int(curve.time_ns[-1]) for curve in curves))


def _read(paths: list[Path], phases: Path | None, zone: str | None, platform_path: Path | None) -> dict[Path, Trace]:
    platform = load_platform(Document(platform_path)) if platform_path else None
    if not paths and not (platform and platform.telemetry):
        raise InputError("PATH: nothing to read. Name a recording or a power log.")
    paths, fetcher = with_telemetry(paths, platform, platform_path, zone)
    try:
        return traces_of(paths, phases, zone, "trapezoid", PLAIN, platform, fetcher)
    except InputError as error:
        if set(re.findall(r"(?<= )--[a-z-]+", str(error))) <= {"--phases", "--timezone", "--platform"}:
            raise
        remedy = "Here, such options are keys of a `telemetry` entry: list the log in a --platform file."
        raise InputError(f"{error} {remedy}") from None


def _as_json(timings: list[Timing], comparisons: list[Comparison], warnings: list[str]) -> Json:
    found = {
        "meters": [timing.row() for timing in timings],
        "pairs": [comparison.row() for comparison in comparisons],
        "platform_lines": platform_lines(timings),
        "warnings": warnings,
    }
    return dict(as_plain_json(found))


def _print(timings: list[Timing], comparisons: list[Comparison], warnings: list[str], file: TextIO) -> None:
    def block(heading: str, rows: list[list[str]]) -> None:
        print_table([heading], [[f"  {name:<8} {text}"] for name, text in rows], 1, file)
        print(file=file)

    for timing in timings:
        meter = timing.meter
        kind = {"power": "gauge", "energy": "counter"}.get(meter.quantity, meter.quantity)
        reads = f", read every {about(timing.poll_s, 2)} s" if timing.poll_s > 0 else ""
        rows = [[name, one.words("s")] for name, one in timing.findings().items()]
        block(f"{meter.name}: {kind}, {meter.basis}{reads}", rows)
    for one in comparisons:
        rows = [[name, found.words(unit)] for (name, unit), found in one.findings().items()]
        block(f"{one.finding()}.{one.caveat()}", rows if one.ratio.known else [])
    if lines := platform_lines(timings):
        print("For the platform file:", "", *lines, "", sep="\n", file=file)
    if len(timings) > 1 and not comparisons:
        print(
            "No two meters are known to read one load. If two do, give one `same_as` in a --platform file.", file=file
        )
    for warning in warnings:
        print(f"Warning: {warning}", file=file)
