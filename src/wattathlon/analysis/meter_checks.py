"""Can the meters be trusted? A benchmark's tables of their timing under a square wave, and of pairs on one load."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from wattathlon.analysis.meter_comparison import Overlap, compare
from wattathlon.analysis.meter_pairs import Comparison, pairs_of
from wattathlon.analysis.meter_timing import Timing, check_timing, platform_lines
from wattathlon.analysis.meter_wave import LEAST_EDGES, Wave
from wattathlon.analysis.results import Benchmark
from wattathlon.analysis.table import Table
from wattathlon.analysis.traces import Traces, traces_in
from wattathlon.attribution.tree import weakest
from wattathlon.dataset.trace import read_series, trace_path
from wattathlon.errors import about
from wattathlon.readers.recording import Recording
from wattathlon.record.meter import Meter

MOST_PANELS = 4
MOST_POINTS = 400
SHOWN_EDGES = 24
JOINED_NS = 60 * 10**9

Spans = dict[Path, list[tuple[int, int]]]


def tables(benchmark: Benchmark, traces: Path, powers: Traces | None = None) -> list[Table]:
    """`powers` has the recordings that other recipes have read already."""
    read = powers or traces_in(traces)
    found: list[Table] = []
    timing_rows, pair_rows = [], []
    for system, runs in benchmark.runs[benchmark.runs.counted].groupby("system"):
        by_age = runs[["recording", "run_id", "start"]].sort_values("start").groupby("recording")
        ids = {trace_path(traces, str(name)): (str(name), set(own.run_id)) for name, own in by_age}
        recordings = {path: read(name).recording for path, (name, _) in ids.items()}
        spans = {path: _spans(recordings[path], run_ids) for path, (_, run_ids) in ids.items()}
        wave, timings = _timings(recordings, spans)
        comparisons = list(_comparisons(recordings, spans, read))
        timing_rows += [{"system": system, **timing.row()} for timing in timings]
        pair_rows += [{"system": system, **comparison.row()} for comparison in comparisons]
        found += _wave_figure(benchmark, str(system), wave, timings)
        found += _pair_figure(benchmark, str(system), comparisons)
    for kind, rows, title in (
        ("meter_timing", timing_rows, "Each meter's refresh period, lag and averaging window"),
        ("meter_pairs", pair_rows, "Meters on one load, compared"),
    ):
        if rows:
            title = f"{title}, in {benchmark.name}"
            found.append(Table(benchmark.table_name(kind), pd.DataFrame(rows), title, benchmark=benchmark.name))
    return found


def _spans(recording: Recording, run_ids: set[str]) -> list[tuple[int, int]]:
    """Runs that follow each other closely are one span, since each may be too short for a slow meter."""
    spans: list[tuple[int, int]] = []
    for attempt in sorted(recording.attempts, key=lambda attempt: attempt.start_ns):
        if attempt.run.id in run_ids and attempt.end_ns is not None:
            start_ns = spans.pop()[0] if spans and attempt.start_ns - spans[-1][1] < JOINED_NS else attempt.start_ns
            spans.append((start_ns, attempt.end_ns))
    return spans


def _timings(recordings: dict[Path, Recording], spans: Spans) -> tuple[Wave, list[Timing]]:
    """Check the meters of the recording whose wave has the most edges."""
    waves = {
        path: Wave.of(
            (one for one in recording.intervals if any(start <= one.start_ns < end for start, end in spans[path])),
            recording.start_ns,
        )
        for path, recording in recordings.items()
    }
    path = max(waves, key=lambda path: (waves[path].edges, recordings[path].start_ns))
    wave, recording = waves[path], recordings[path]
    return wave, [
        check_timing(meter, read_series(path, index), wave, recording.start_ns)
        for index, meter in enumerate(recording.meters)
        if wave.edges >= LEAST_EDGES and meter.basis != "declared"
    ]


def _comparisons(recordings: dict[Path, Recording], spans: Spans, read: Traces) -> Iterator[Comparison]:
    """Pool each pair over the recordings that have it."""
    places: dict[tuple[str, str], list[tuple[Path, Meter, Meter]]] = defaultdict(list)
    for path, recording in recordings.items():
        for reference, other in pairs_of(recording.meters) if spans[path] else []:
            places[reference.name, other.name].append((path, reference, other))
    for found in places.values():
        overlaps = []
        for path, *pair in found:
            power = read(recordings[path].id)
            first, second = map(power.curve, pair)
            overlaps += [Overlap(first, second, *span, power.track) for span in spans[path]]
        yield compare(*found[-1][1:], overlaps)


def _wave_figure(benchmark: Benchmark, system: str, wave: Wave, timings: list[Timing]) -> list[Table]:
    if not timings:
        return []
    shown = [one for one in timings if one.response.lag.known][:MOST_PANELS] or timings[:1]
    frames = []
    for timing in shown:
        readings, fitted_w = timing.response.readings, timing.response.fitted_w
        first_s = readings.time_s[0] if readings.time_s.size else wave.start_s[0]
        first = max(int(np.searchsorted(wave.start_s, first_s)) - 1, 0)
        start_s, end_s, high = (column[first : first + SHOWN_EDGES] for column in vars(wave).values())
        seen = np.flatnonzero(readings.time_s <= end_s[-1])
        seen = seen[:: max(1, -(-seen.size // MOST_POINTS))]
        parts = [
            pd.DataFrame({"kind": "high", "time_s": start_s[high > 0], "end_s": end_s[high > 0]}),
            pd.DataFrame({"kind": "reading", "time_s": readings.time_s[seen], "power_w": readings.power_w[seen]}),
        ]
        parts[1]["fitted_w"] = fitted_w[seen]
        labels = {"meter": timing.meter.name, "basis": timing.meter.basis, "finding": _briefly(timing)}
        frames.append(pd.concat(parts).assign(**labels))
    told = " ".join(
        f"{timing.meter.name}: "
        + "; ".join(f"{name} {one.words('s')}" for name, one in timing.findings().items() if _applies(name, timing))
        + "."
        for timing in shown
    )
    entries = [line.strip() for line in platform_lines(timings) if line != "meters:"]
    caption = (
        f"Part of the wave, with a delayed mean of it fitted to all new readings. {told} "
        + (f"For `meters` in the platform file: {'; '.join(entries)}. " if entries else "")
        + f"Every meter is in {benchmark.table_name('meter_timing')}.csv. "
        f"Basis: {', '.join(dict.fromkeys(timing.meter.basis for timing in shown))}."
    )
    name, title = benchmark.table_name("meter_wave", system), f"How the meters of {system} follow a square wave"
    return [Table(name, pd.concat(frames), title, caption, "meter_wave", benchmark.name)]


def _applies(name: str, timing: Timing) -> bool:
    return name != "window" or timing.meter.quantity == "power"


def _briefly(timing: Timing) -> str:
    def brief(value: float, bound: float) -> str:
        return f"{value:z.3f} s" if np.isfinite(value) else f"≤ {about(bound, 2)} s" if bound > 0 else "not determined"

    found = timing.findings().items()
    return ", ".join(f"{name} {brief(one.value, one.high)}" for name, one in found if _applies(name, timing))


def _pair_figure(benchmark: Benchmark, system: str, comparisons: list[Comparison]) -> list[Table]:
    differing = sorted((one for one in comparisons if one.differs), key=lambda one: -abs(one.ratio.value - 1))
    shown = differing[:MOST_PANELS]
    if not shown:
        return []
    frames, sentences = [], []
    for one in shown:
        reference_w, other_w = one.means_w[:, :: -(-one.means_w.shape[1] // MOST_POINTS)]
        labels = {"meter": one.other.name, "reference": one.reference.name, "finding": one.finding()}
        line = {"ratio": one.ratio.value, "gain": one.gain.value, "offset_w": one.offset.value}
        basis = weakest([one.reference.basis, one.other.basis])
        frames.append(pd.DataFrame({**labels, "reference_w": reference_w, "meter_w": other_w, **line, "basis": basis}))
        numbers = "; ".join(f"{name} {found.words(unit)}" for (name, unit), found in one.findings().items())
        sentences.append(f"{one.finding()}, over {one.common_s:,.0f} s: {numbers}.{one.caveat()}")
    frame = pd.concat(frames)
    caption = (
        f"{' '.join(sentences)} Each point is a pair of means over the same time, once the lag is removed. Ranges are "
        f"at 95%. Every pair is in {benchmark.table_name('meter_pairs')}.csv. Basis: {', '.join(frame.basis.unique())}."
    )
    more = f", and {len(differing) - 1} more pair(s) differ" if len(differing) > 1 else ""
    title = f"On {system}, {shown[0].finding()}{more}"
    return [Table(benchmark.table_name("meter_pair", system), frame, title, caption, "meter_pair", benchmark.name)]
