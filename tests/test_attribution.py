import math
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from helpers import by_name, counter, gauge, interval, ns, recording_of, summary_of, warned
from wattathlon.attribution.study import write_study
from wattathlon.attribution.track import lay_track
from wattathlon.dataset.trace import make_trace, read_recording, read_series, write_trace
from wattathlon.record.format import Attempt, Run
from wattathlon.study.plan import Plan
from wattathlon.study.spec import Platform, Study

END_S = 20
times_s = st.integers(0, 4 * END_S).map(lambda quarters: quarters / 4)
phases = st.lists(
    st.builds(
        lambda name, edges, stream: interval(name, *sorted(edges), stream=stream),
        st.sampled_from(["load", "train", "checkpoint"]),
        st.tuples(times_s, times_s),
        st.sampled_from(["main", "main", "helper"]),
    ),
    max_size=8,
)


@st.composite
def forests(draw):
    """Meters that each read their own load and all below them. Returns readings, and own watts by subsystem."""
    meters, own_w = [], []
    for index in range(draw(st.integers(1, 6))):
        parent = draw(st.sampled_from([None, *(meter.name for meter in meters)]))
        subsystem = draw(st.sampled_from(["accelerator", "cpu", "network", "unattributed"]))
        meters.append(gauge(f"m{index}", subsystem, parent=parent))
        own_w.append(np.array(draw(st.lists(st.integers(1, 500), min_size=END_S + 1, max_size=END_S + 1))))
    read_w = {meter.name: watts.copy() for meter, watts in zip(meters, own_w, strict=True)}
    by_subsystem = {}
    for meter, watts in reversed([*zip(meters, own_w, strict=True)]):
        by_subsystem[meter.subsystem] = by_subsystem.get(meter.subsystem, 0) + watts
        if meter.parent:
            read_w[meter.parent] += read_w[meter.name]
    return {meter: read_w[meter.name] for meter in meters}, by_subsystem


def attempt(name, start_s, end_s, status="complete", **parameters):
    return Attempt(Run(name, "bench", "command", parameters), ns(start_s), ns(end_s), status, "")


def study_of(folder, *recordings, **keys):
    paths = [folder / f"{number}.nc" for number in range(len(recordings))]
    for number, (recording, path) in enumerate(zip(recordings, paths, strict=True)):
        platform = Platform(meters={meter.group: {"parent": meter.parent} for meter in recording.meters})
        write_trace(make_trace(replace(recording, id=f"r{number}", platform="lab"), platform), path)
    plan = Plan(path=folder, study=Study(platforms=["lab"], **keys), platforms={}, platform_paths={}, jobs=[])
    write_study(plan, paths, folder / "study.nc", workers=2)
    return xr.load_dataset(folder / "study.nc")


@settings(max_examples=40)
@given(forests(), phases, st.lists(times_s, min_size=4, max_size=4))
def test_runs_phases_and_subsystems_add_up_to_the_total(tmp_path_factory, forest, intervals, cuts_s):
    readings, own_w = forest
    a, b, c, d = sorted(cuts_s)
    recording = recording_of(readings, intervals, attempts=[attempt("x", a, b), attempt("y", c, d)], has_setup=True)

    study = study_of(tmp_path_factory.mktemp("study"), recording)

    assert study.energy.sum("subsystem", skipna=False).values == approx(study.total_energy.values)
    assert float(study.duration.sum()) == approx(END_S)
    assert study.duration.sum("phase").values[:2] == approx([b - a, d - c])
    for subsystem, watts in own_w.items():
        assert float(study.energy.sel(subsystem=subsystem).sum(skipna=False)) == approx(np.trapezoid(watts))
    assert float(study.total_energy.sum(skipna=False)) == approx(np.trapezoid(sum(own_w.values())))


@given(phases)
def test_each_instant_belongs_to_the_innermost_phase_on_the_track(intervals):
    track = lay_track(intervals)
    assert len(track.intervals) + len(track.overlays) == len(intervals)
    edges_ns, owners = track.cut(ns(0), ns(END_S))
    for instant_ns in range(ns(0.125), ns(END_S), 250_000_000):
        around = [n for n, one in enumerate(track.intervals) if one.start_ns < instant_ns < one.end_ns]
        assert len({track.intervals[n].stream for n in around}) <= 1
        innermost = min(around, key=lambda n: (track.intervals[n].end_ns - track.intervals[n].start_ns, -n), default=-1)
        assert owners[np.searchsorted(edges_ns, instant_ns) - 1] == innermost


def test_a_phase_leaves_out_those_nested_in_it():
    marked = [interval("train", 1, 9, work={"samples": 8}), interval("save", 2, 3), interval("save", 5, 7)]
    summary = summary_of({gauge(): [100] * 11}, marked)
    found = [(phase["name"], phase["instances"], phase["energy_j"]) for phase in summary["phases"]]
    assert found == [("train", 1, approx(500)), ("save", 2, approx(300))]
    assert summary["other"]["energy_j"] == approx(200)


@pytest.mark.parametrize("beside", [{"stream": "saver"}, {"rank": 1}])
def test_what_runs_beside_the_track_is_an_overlay(beside):
    summary = summary_of({gauge(): [100] * 11}, [interval("train", 0, 10), interval("save", 2, 4, **beside)])
    assert [(phase["name"], phase["energy_j"]) for phase in summary["phases"]] == [("train", approx(1000))]
    assert [(phase["name"], phase["energy_j"]) for phase in summary["overlays"]] == [("save", approx(200))]


def test_work_counts_that_miss_part_of_the_energy_are_doubted():
    counted = interval("train", 0, 5, work={"samples": 1})
    assert warned(summary_of({gauge(): [1] * 11}, [counted, interval("train", 5, 10)]), "only some instances")
    assert warned(summary_of({gauge(): [1] * 11}, [counted, replace(counted, rank=1)]), "overlay train")
    assert summary_of({gauge(refresh_s=0.1, period_s=1): [1] * 11}, [counted])["warnings"] == []


def test_processes_that_take_turns_share_the_track():
    summary = summary_of({gauge(): [100] * 5}, [interval("a", 0, 1, stream="1"), interval("b", 1, 4, stream="2")])
    assert [phase["energy_j"] for phase in summary["phases"]] == approx([100, 300])


def test_a_negative_remainder_is_reported_and_not_clipped():
    summary = summary_of({gauge("node", "node"): [100] * 11, gauge("gpu"): [130] * 11}, [interval("train", 0, 10)])
    assert summary["phases"][0]["subsystems"] == approx({"node": -300, "accelerator": 1300})
    assert summary["energy_j"] == approx(1000)
    assert warned(summary, "node is -300 J")


def test_a_missing_root_makes_the_total_unknown_not_smaller():
    summary = summary_of({gauge("gpu"): [100] * 3, gauge("cpu", "cpu"): [math.nan] * 3}, [interval("train", 0, 2)])
    assert math.isnan(summary["energy_j"])
    assert by_name(summary["phases"])["train"]["basis"] == "missing"
    assert by_name(summary["phases"])["train"]["subsystems"]["accelerator"] == approx(200)


def test_the_dataset_tells_absent_from_missing_and_modelled(tmp_path):
    measured = recording_of(
        {gauge("gpu"): {0: 100, 1: 100, 2: 100}, gauge("fan", "cooling", basis="modelled"): [10] * 7},
        [interval("prefill", 0, 1, work={"tokens": 5, "images": 2}), interval("decode", 1, 3), interval("late", 3, 6)],
        attempts=[attempt("x", 0, 6, batch_size=4, precision="float16")],
    )
    other = recording_of({gauge("cpu", "cpu"): [5] * 3}, [interval("idle", 0, 2)], attempts=[attempt("y", 0, 2)])
    study = study_of(tmp_path, measured, other)
    x = study.isel(run=0)

    def cell(phase, subsystem):
        return float(x.energy.loc[phase, subsystem]), str(x.basis.loc[phase, subsystem].item())

    assert cell("prefill", "accelerator") == (approx(100), "measured")
    assert cell("late", "accelerator") == (approx(math.nan, nan_ok=True), "missing")
    assert cell("idle", "accelerator") == cell("prefill", "cpu") == (0, "absent")
    assert x.total_basis.loc[["prefill", "late", "idle"]].values.tolist() == ["modelled", "missing", "absent"]
    assert x.coverage.loc[["prefill", "decode", "late"]].values == approx([1, 0.5, 0])
    assert (x.tokens.loc["prefill"], x.work_images.loc["prefill"]) == (5, 2)
    assert study.param_batch_size.values == approx([4, math.nan], nan_ok=True)
    assert study.param_precision.values.tolist() == ["float16", ""]
    assert study.covers.values.tolist() == ["accelerator + cooling", "cpu"]
    assert (study.energy_uncertainty.isnull() == study.energy.isnull()).all()


def test_the_newest_complete_attempt_counts(tmp_path):
    tries = [attempt("x", 0, 1), attempt("x", 1, 2), attempt("x", 2, 3, "failed"), attempt("x", 3, 4, "incomplete")]
    study = study_of(tmp_path, recording_of({gauge(): [1] * 5}, attempts=tries))
    assert study.counted.values.tolist() == [False, True, False, False]


def test_a_trace_keeps_everything_to_the_nanosecond(tmp_path):
    readings = {
        counter(wrap=1e3, refresh_s=0.1): {1e-9: 1, 1: 2},
        gauge(parent="counter", counted=False): [5, math.nan, 7],
    }
    marked = [interval("tráin $x$", 0.000000123, 1, work={"samples": 3}, complete=False, stream="s", rank=2)]
    trace = make_trace(recording_of(readings, marked, attempts=[attempt("x", 0, 2, size=1)]), Platform())
    write_trace(trace, tmp_path / "trace.nc")

    assert read_recording(tmp_path / "trace.nc") == trace.recording
    np.testing.assert_equal(vars(read_series(tmp_path / "trace.nc", 1)), vars(trace.series["gauge"]))
    with xr.open_dataset(tmp_path / "trace.nc") as plain:
        assert plain.row_size.values.tolist() == [2, 3]
        assert plain.time.values[0] == np.datetime64(ns(1e-9), "ns")


def test_units_of_work_that_differ_by_a_hyphen_are_both_kept(tmp_path):
    marks = [interval("train", 1, 2, work={"a-b": 3, "a_b": 5})]
    study = study_of(tmp_path, recording_of({gauge(): [100] * 4}, marks, attempts=[attempt("r", 0, 3)]))
    done = {study[name].long_name: study[name].sel(phase="train").item() for name in study if name.startswith("work_")}
    assert done == {"work done: a-b": 3, "work done: a_b": 5}
