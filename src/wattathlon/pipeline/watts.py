"""The power that a recording under way reads just now, for the terminal. No result comes from here."""

import os
from pathlib import Path

import numpy as np

from wattathlon.attribution.kernel import curve_of, trapezoid
from wattathlon.attribution.tree import choose_tree, scope, weakest
from wattathlon.dataset.cleaning import clean
from wattathlon.readers.live import SAMPLE
from wattathlon.readers.recording import Samples
from wattathlon.record.format import SAMPLES_FOLDER
from wattathlon.record.meter import Meter

TAIL_BYTES = 2**14
MEAN_S = 2.0
STALE_PERIODS = 3
NO_READING = "no reading"


def current_watts(folder: Path, meters: list[Meter], now_ns: int) -> str:
    """`meters` are in the recorder's order, and arranged in their tree."""
    latest = _latest_samples(folder)
    wanted = [(number, meter) for number, meter in enumerate(meters) if meter.counted and not meter.is_condition]
    watts = {meter.name: _mean_w(meter, latest.get(number, []), now_ns) for number, meter in wanted}
    read = {name: float(not np.isnan(own)) for name, own in watts.items()}
    tree = choose_tree([meter for meter in meters if not meter.is_condition], read)
    total_w = sum(watts[root.name] for root in tree.roots)
    if not tree.roots or np.isnan(total_w):
        return NO_READING
    basis = weakest(root.basis for root in tree.roots)
    return f"{total_w:,.{int(total_w < 100)}f} W {basis}, {scope(tree.boundary(), tree.covers())}"


def _latest_samples(folder: Path) -> dict[int, list[tuple[int, float]]]:
    found: dict[int, list[tuple[int, float]]] = {}
    for path in (folder / SAMPLES_FOLDER).glob("*.csv"):
        with path.open("rb") as file:
            is_cut = file.seek(max(os.fstat(file.fileno()).st_size - TAIL_BYTES, 0)) > 0
            lines = file.read().split(b"\n")[is_cut:-1]
        for sample in filter(None, map(SAMPLE.fullmatch, lines)):
            found.setdefault(int(sample[1]), []).append((int(sample[2]), float(sample[3] or "nan")))
    return found


def _mean_w(meter: Meter, samples: list[tuple[int, float]], now_ns: int) -> float:
    time_ns, readings = np.array([one[0] for one in samples], np.int64), np.array([one[1] for one in samples])
    curve = curve_of(meter, clean(meter, Samples(time_ns, readings)))
    recent_s = max(MEAN_S, STALE_PERIODS * max(meter.period_s or 0, meter.refresh_s or 0))
    joules, covered_ns = trapezoid(curve, np.array([now_ns - round(recent_s * 1e9)]), np.array([now_ns]))
    return float(joules[0] * 1e9 / covered_ns[0]) if covered_ns[0] else np.nan
