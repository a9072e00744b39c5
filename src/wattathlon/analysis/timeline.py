"""What power was drawn when?"""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from wattathlon.analysis.results import Benchmark
from wattathlon.analysis.table import Table
from wattathlon.attribution.kernel import curve_of, trapezoid
from wattathlon.attribution.track import Track, lay_track
from wattathlon.attribution.tree import MISSING, choose_tree, signed_sum, weakest
from wattathlon.dataset.trace import read_recording, read_series, trace_path
from wattathlon.readers.recording import Integers, Recording

MOST_BINS = 1000


def tables(benchmark: Benchmark, traces: Path) -> list[Table]:
    """Make one timeline for each system: that of the recording with the most runs, the newest among equals."""
    found = []
    for system, runs in benchmark.runs.groupby("system"):
        ranked = runs.groupby("recording").agg(runs=("counted", "sum"), start=("start", "min"))
        recording_id = str(ranked.sort_values(["runs", "start"]).index[-1])
        frame, drawn = _power(trace_path(traces, recording_id))
        if frame.empty:
            continue
        scope = runs[runs.recording == recording_id].scope.iloc[0]
        caption = (
            f"Recording {recording_id}, as means over about {(frame.end_s - frame.start_s).median():.2g} s, "
            f"from: {', '.join(drawn)}. Boundary: {scope}. Basis: {', '.join(frame.basis.unique())}."
        )
        name = benchmark.table_name("timeline", str(system))
        found.append(Table(name, frame.assign(scope=scope), f"Power on {system}", caption, "timeline", benchmark.name))
    return found


def _power(path: Path) -> tuple[pd.DataFrame, list[str]]:
    recording = read_recording(path)
    if not recording.meters or recording.end_ns <= recording.start_ns:
        return pd.DataFrame(), []
    track = lay_track(recording.intervals)
    edges_ns = _bins(recording, track)
    power_w, coverage = {}, {}
    for index, meter in enumerate(recording.meters):
        energy_j, covered_ns = trapezoid(curve_of(meter, read_series(path, index)), edges_ns[:-1], edges_ns[1:])
        mostly = covered_ns > np.diff(edges_ns) / 2
        power_w[meter.name] = np.divide(energy_j * 1e9, covered_ns, out=np.full(mostly.size, np.nan), where=mostly)
        coverage[meter.name] = float(mostly.mean())
    # A counter's steps beat against the bins, so a gauge of the same load gives the truer picture.
    tree = choose_tree(sorted(recording.meters, key=lambda meter: meter.quantity != "power"), coverage)
    stretches_ns, owners = track.cut(recording.start_ns, recording.end_ns)
    middle_owners = owners[np.searchsorted(stretches_ns, edges_ns[:-1] + np.diff(edges_ns) // 2, side="right") - 1]
    time_s = (edges_ns - recording.start_ns) / 1e9
    bins = pd.DataFrame({"start_s": time_s[:-1], "end_s": time_s[1:]})
    bins["phase"] = [track.name_of(owner) for owner in middle_owners]
    frames = []
    for subsystem, terms in tree.terms().items():
        watts = signed_sum(terms, power_w)
        basis = np.where(np.isnan(watts), MISSING, weakest(meter.basis for meter, _ in terms))
        frames.append(bins.assign(subsystem=subsystem, power_w=watts, basis=basis))
    return (pd.concat(frames) if frames else pd.DataFrame()), [meter.name for meter in tree.meters]


def _bins(recording: Recording, track: Track) -> Integers:
    """Cut time into near-equal bins that break at the edges of every phase long enough to be seen."""
    slowest_s = max(max(meter.period_s or 0, meter.refresh_s or 0) for meter in recording.meters)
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
