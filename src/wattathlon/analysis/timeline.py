"""What power was drawn when?"""

from itertools import pairwise

import numpy as np
import pandas as pd

from wattathlon.analysis.peaks import extremes_w
from wattathlon.analysis.results import Benchmark
from wattathlon.analysis.table import Findings, Table
from wattathlon.analysis.traces import Power, Traces, fullest_recording
from wattathlon.attribution.study import SUBSYSTEM_ORDER, in_order
from wattathlon.attribution.track import Track
from wattathlon.attribution.tree import MISSING, weakest
from wattathlon.errors import about
from wattathlon.readers.recording import Integers, Recording
from wattathlon.record.meter import Meter

MOST_BINS = 1000


def findings(benchmark: Benchmark, traces: Traces) -> Findings:
    """Make one timeline for each system."""
    found = Findings()
    for system, runs in benchmark.runs.groupby("system"):
        recording_id = fullest_recording(runs)
        frame, drawn = power_in_bins(traces(recording_id), benchmark.settings.accelerator_subsystems)
        if frame.empty:
            found.notes[str(system)] = "no meter has readings against time"
            continue
        scope = runs[runs.recording == recording_id].scope.iloc[0]
        caption = (
            f"Recording {recording_id}, as means over about {about((frame.end_s - frame.start_s).median(), 3)} s, "
            f"from: {', '.join(drawn)}. Boundary: {scope}. Basis: {', '.join(frame.basis.unique())}."
        )
        if len(traces(recording_id).track.intervals) > MOST_BINS:
            caption += " Its phases are too many to show each: a mean is shaded as the phase at its middle."
        if (frame.filter(regex="_w$") < 0).any(axis=None):
            caption += " The rest of a meter is what its parts leave, and dips below zero where it lags behind them."
        if frame.waiting.any():
            caption += " What is drawn while the job queues may be someone else's, and is in no total."
        name = benchmark.table_name("timeline", str(system))
        frame.insert(frame.columns.tolist().index("waiting"), "scope", scope)
        found.add(Table(name, frame, f"Power on {system}", caption, "timeline", benchmark.name), [str(system)])
    return found


def power_in_bins(power: Power, accelerators: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """Return the timeline's table, and the meters that it is from."""
    recording = power.recording
    if not recording.meters or recording.end_ns <= recording.start_ns:
        return pd.DataFrame(), []
    tree = power.tree_over(_bins(recording, power.track, recording.meters))
    edges_ns = _bins(recording, power.track, tree.meters or recording.meters)
    time_s = (edges_ns - recording.start_ns) / 1e9
    phases, waiting = power.phases_at(edges_ns[:-1] + np.diff(edges_ns) // 2)
    bins = pd.DataFrame({"start_s": time_s[:-1], "end_s": time_s[1:], "phase": phases})
    overlays = _overlays(power.track, edges_ns)
    terms, frames = tree.terms(), []
    for subsystem in sorted(in_order(terms, SUBSYSTEM_ORDER), key=lambda name: name not in accelerators):
        watts = power.mean_w(terms[subsystem], edges_ns[:-1], edges_ns[1:])
        basis = np.where(np.isnan(watts), MISSING, weakest(meter.basis for meter, _ in terms[subsystem]))
        own = bins.assign(subsystem=subsystem, power_w=watts, basis=basis, waiting=waiting, overlay=overlays)
        frames.append(own.assign(**extremes_w(power, terms[subsystem], edges_ns, watts)))
    return (pd.concat(frames) if frames else pd.DataFrame()), [meter.name for meter in tree.meters]


def _overlays(track: Track, edges_ns: Integers) -> list[str]:
    """Name the shortest overlay that touches each bin."""
    names = np.full(edges_ns.size - 1, "", dtype=object)
    for overlay in sorted(track.overlays, key=lambda one: one.start_ns - one.end_ns):
        first = max(int(np.searchsorted(edges_ns, overlay.start_ns, side="right")) - 1, 0)
        names[first : np.searchsorted(edges_ns, overlay.end_ns)] = overlay.name
    return list(names)


def _bins(recording: Recording, track: Track, meters: list[Meter]) -> Integers:
    """Cut time into near-equal bins that break at the edges of every phase long enough to be seen."""
    slowest_s = max(max(meter.period_s or 0, meter.refresh_s or 0) for meter in meters)
    width_ns = max((recording.end_ns - recording.start_ns) / MOST_BINS, slowest_s * 1e9, 1e6)
    edges_ns, _ = track.cut(recording.start_ns, recording.end_ns)
    kept = [recording.start_ns]
    for edge_ns in edges_ns[1:-1].tolist():
        if min(edge_ns - kept[-1], recording.end_ns - edge_ns) >= width_ns / 2:
            kept.append(edge_ns)
    bins = [recording.start_ns]
    for start_ns, end_ns in pairwise([*kept, recording.end_ns]):
        count = max(1, round((end_ns - start_ns) / width_ns))
        bins += [start_ns + (end_ns - start_ns) * step // count for step in range(1, count + 1)]
    return np.array(bins, dtype=np.int64)
