"""A timeline's bins keep the peaks that their means hide."""

import numpy as np
from pytest import approx

from helpers import counter, gauge, recording_of
from stand_ins.grids import study_of
from wattathlon.analysis import timeline
from wattathlon.analysis.results import Results
from wattathlon.analysis.traces import traces_in
from wattathlon.record.format import Attempt, Run
from wattathlon.study.spec import Analysis

SECONDS = 20_000


def bins_of(folder, readings):
    recording = recording_of(readings, span_s=(0, SECONDS), id="long", platform="lab")
    recording.attempts.append(
        Attempt(Run("a", "b", "command", {}), recording.start_ns, recording.end_ns, "complete", "")
    )
    (benchmark,) = Results.of(study_of(folder, [recording]), Analysis()).benchmarks()
    (table,) = timeline.findings(benchmark, traces_in(folder)).tables
    return dict(list(table.frame.groupby("subsystem")))


def test_one_reading_in_twenty_thousand_is_kept(tmp_path):
    first, second = np.full((2, SECONDS + 1), 100.0)
    first[7003], second[15_011] = 40, 290
    # The second board is read at other instants than the first.
    shifted = dict(zip(np.arange(SECONDS + 1) + 0.4, second, strict=True))
    cpu_j = np.cumsum(np.where(np.arange(SECONDS + 1) == 9005, 80.0, 30.0))
    bins = bins_of(tmp_path, {gauge("a"): first, gauge("b"): shifted, counter("cpu", "cpu"): cpu_j})
    boards, cpu = bins["accelerator"], bins["cpu"]
    assert (boards.least_w.min(), boards.peak_w.max(), cpu.peak_w.max()) == approx((140, 390, 80))
    assert boards.power_w.max() < 215
    assert boards.start_s[boards.peak_w > 201].tolist() == [15_000]


def test_each_bin_has_the_extremes_of_its_own_readings_and_a_gap_has_none(tmp_path):
    watts = np.random.default_rng(0).uniform(100, 300, SECONDS + 1)
    read = {second: watts[second] for second in range(SECONDS + 1) if not 500 <= second < 600}
    bins = bins_of(tmp_path, {gauge(): read})["accelerator"]
    known = bins.power_w.notna().to_numpy()
    by_bin = watts[:-1].reshape(-1, 20)
    assert bins.peak_w[known].to_numpy()[:-1] == approx(by_bin.max(axis=1)[known][:-1])
    assert bins.least_w[known].to_numpy()[:-1] == approx(by_bin.min(axis=1)[known][:-1])
    assert bins.peak_w[~known].isna().tolist() == [True] * 5
