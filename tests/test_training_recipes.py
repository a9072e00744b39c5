"""The training recipes, on made-up systems whose answers can be worked out by hand."""

from dataclasses import replace
from math import nan

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from stand_ins.grids import BOARD, PHASE_S, launch, plotted, row, study_of, texts
from wattathlon.analysis import efficiency, recipes, training_recipes, training_saturation
from wattathlon.analysis.results import Results
from wattathlon.analysis.table import Table
from wattathlon.analysis.training_points import best_of_each
from wattathlon.analysis.training_runs import training_runs
from wattathlon.study.spec import Analysis

OOM = "out_of_memory"


def run(rate, watts=100, results=None, phases=None, **parameters):
    """It trains `rate` samples a second, or else `rate` is its status."""
    parameters = {"model": "net", "batch_size": 32, **parameters}
    parameters = {name: value for name, value in parameters.items() if value is not None}
    if isinstance(rate, str):
        return parameters, rate
    return parameters, {**(phases or {}), "train": (watts, {"samples": rate * PHASE_S})}, results or {}


def on(platform, runs, workload="training", boards=1, meter=BOARD, **environment):
    """A launch. Each of its boards draws the runs' watts."""
    recording = launch(platform, workload, runs, meter)
    recording.meters = [replace(meter, name=f"board{n}", group=f"board{n}", sensor=str(n)) for n in range(boards)]
    recording.samples = {one.name: recording.samples[meter.name] for one in recording.meters}
    for attempt in recording.attempts:
        attempt.run = replace(attempt.run, benchmark=workload)
    return replace(recording, environment=environment)


def results_of(folder, *recordings):
    for number, recording in enumerate(recordings):
        recording.id = f"launch-{number:02}"
        for attempt in recording.attempts:
            attempt.run = replace(attempt.run, id=f"{number}-{attempt.run.id}")
    return Results.of(study_of(folder, recordings), Analysis())


def tables_of(folder, *recordings):
    results = results_of(folder, *recordings)
    made, listed = training_recipes.tables(results, training_runs(results))
    read = (Table.read(folder, **table.write(folder)) for table in [*made, recipes.table(listed)])
    return {table.name.removeprefix("training_").removesuffix(".net"): table for table in read}


def line(micro_batch, t0_s=0.01, c_s=0.0005, accumulation=1, replicas=1):
    """Each pass takes t0 + c * b."""
    rate = replicas * micro_batch / (t0_s + c_s * micro_batch)
    return run(rate, batch_size=micro_batch, accumulation=accumulation, replicas=replicas)


def column(table, name, **labels):
    frame = table.frame
    return frame[name][(frame[list(labels)] == list(labels.values())).all(axis=1)].tolist()


def legend(figure):
    return [" ".join(text.get_text().split()) for text in figure.legends[0].get_texts()]


def titles(figure):
    return [" ".join(ax.get_title("left").split()) for ax in figure.axes]


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    ipu = {"batch_size": 1, "replicas": 4, "devices_per_replica": 4, "device_iterations": 8}
    return tables_of(
        tmp_path_factory.mktemp("swept"),
        on("gpu", [*map(line, [4, 20, 90, 180, 720]), run(OOM, batch_size=1024), run(OOM, batch_size=2048)]),
        on("accumulating", [line(size, accumulation=4, replicas=2) for size in (4, 20, 180)]),
        on("ipu", [run(4 * n / (1 + 4 * n / 4000), accumulation=n, **ipu) for n in (128, 512, 2048)]),
        on("flat", [run(1000, batch_size=size) for size in (8, 16, 32)]),
        on("starved", [run(100 * size, batch_size=size) for size in (8, 16, 32)]),
        on("cliff", [run(rate, batch_size=size) for size, rate in {8: 500, 16: 900, 32: 1300, 64: 400}.items()]),
        on("split", [run(1000 - 100 * n, global_batch=64, accumulation=n) for n in (1, 2, 4)]),
        on("wafer", [run(9000, batch_size=None, global_batch=512), run(OOM, model="huge")], "command"),
        on("unnamed", [run(1, model=None, batch_size=None)], "command"),
        on("inferring", [({"model": "net", "batch_size": 8}, {"decode": (100, {"samples": 10})})], "command"),
    )


def test_the_fit_recovers_the_papers_fixture(swept):
    fit = row(swept["saturation"], system="gpu", micro_batch=20)
    assert (fit.t0_s, fit.c_s_per_sample, fit.max_samples_per_s) == approx((0.01, 0.0005, 2000))
    assert (fit.verdict, fit.half_micro_batch, fit.micro_batch_at_90) == ("fitted", approx(20), approx(180))
    assert "gpu at most 2k samples/s half at global batch 20" in legend(plotted(swept["saturation"]))


def test_accumulation_and_replicas_move_the_global_batch_and_not_the_micro_batch(swept):
    fit = row(swept["saturation"], system="accumulating", micro_batch=20)
    assert (fit.max_samples_per_s, fit.half_micro_batch, fit.half_global_batch) == approx((4000, 20, 160))


def test_an_ipu_is_swept_by_its_accumulation(swept):
    fit = row(swept["saturation"], system="ipu", accumulation=2048)
    assert (fit.devices, fit.micro_batch, fit.global_batch, fit.swept) == (16, 1, 8192, "accumulation")
    assert (fit.max_samples_per_s, fit.half_global_batch, fit.half_micro_batch) == approx(
        (4000, 4000, nan), nan_ok=True
    )
    assert "extrapolated" in fit.note


@pytest.mark.parametrize(
    ("system", "verdict", "most"),
    [("flat", "already saturated", 1000), ("starved", "not identified", nan), ("cliff", "fits badly", nan)],
)
def test_a_fit_gives_only_the_numbers_that_the_data_hold(swept, system, verdict, most):
    fit = row(swept["saturation"], system=system, micro_batch=8)
    assert (fit.verdict, fit.max_samples_per_s) == (verdict, approx(most, nan_ok=True))
    assert np.isnan([fit.t0_s, fit.half_global_batch, fit.micro_batch_at_90]).all()
    listed = row(swept["recipes"], system=system, recipe="C3")
    assert (listed.made, listed.reason.partition(":")[0]) == (most == 1000, verdict)


def test_a_global_batch_that_is_split_in_other_ways_is_swept_and_not_fitted(swept):
    assert column(swept["sweep"], "micro_batch", system="split", global_batch=64) == [16, 32, 64]
    assert row(swept["sweep"], system="split", micro_batch=64).micro_batch_90 == 64
    assert "split" not in set(swept["saturation"].frame.system)


def test_the_fits_intervals_hold_the_truth_95_times_in_100():
    random, batches, held = np.random.default_rng(0), np.repeat([8.0, 32.0, 128.0], 3), []
    for _ in range(1000):
        update_s = (0.01 + 0.0005 * batches) * random.normal(1, 0.04, 9)
        base, slope = training_saturation.fit_line(batches, update_s)
        held.append([abs(one.value - true) <= one.uncertainty for one, true in ((slope, 0.0005), (base / slope, 20))])
    assert np.mean(held, axis=0) == approx([0.95, 0.95], abs=0.02)


def test_the_sweep_finds_its_90_percent_point_and_the_edge_of_memory(swept):
    gpu = row(swept["sweep"], system="gpu", micro_batch=4)
    assert (gpu.micro_batch_90, gpu.largest_micro_batch_run, gpu.out_of_memory_micro_batch) == (180, 720, 1024)
    assert (gpu.note, gpu.micro_batch_90_least) == ("", approx(nan, nan_ok=True))
    rising = row(swept["sweep"], system="accumulating", micro_batch=4)
    assert (rising.micro_batch_90, rising.global_batch_90, "largest batch" in rising.note) == (180, 1440, True)


def test_the_sweep_is_drawn_against_both_batches(swept):
    def places(ax, marker):
        return {x for one in ax.lines if one.get_marker() == marker for x in one.get_xdata()}

    micro, whole = plotted(swept["sweep"]).axes
    assert (micro.get_xlabel(), whole.get_xlabel()) == ("Micro-batch (log scale)", "Global batch (log scale)")
    assert places(micro, "x") == {1024, 2048}
    assert (1440 in places(micro, "o"), 1440 in places(whole, "o")) == (False, True)


def test_a_vendors_command_stands_beside_the_others_if_it_trains_and_names_its_work(swept):
    assert row(swept["sweep"], system="wafer").global_batch == 512
    assert {"wafer", "unnamed", "inferring"} & set(swept["throughput"].frame.system) == {"wafer"}
    reasons = column(swept["recipes"], "reason", system="wafer", recipe="C2", made=0)
    assert [reason.partition(".")[0] for reason in reasons] == [
        "no run of huge is complete",
        "it ran at one batch only",
    ]


def test_no_figure_is_drawn_that_the_data_cannot_answer(swept, tmp_path):
    assert {"scaling", "time"}.isdisjoint(swept)
    assert (swept["throughput.huge"].figure, row(swept["throughput.huge"], system="wafer").status) == (None, OOM)
    tables = tables_of(tmp_path, on("lab", [run(100), run(OOM, replicas=2)]))
    assert {name: table.figure for name, table in tables.items()} == {
        "throughput": "training_throughput",
        "scaling": None,
        "recipes": None,
    }


def test_throughput_has_its_median_and_spread_in_all_and_per_device(tmp_path):
    held = {"devices_used": 2, "devices_allocated": 8}
    slow = {"compile": (50, {}), "warmup": (100, {"samples": 1}), "evaluate": (100, {"samples": 10**6})}
    runs = [run(rate, results=held, phases=slow, replicas=2) for rate in (100, 110, 180)]
    tables = tables_of(tmp_path, on("lab", [*runs, *(run(rate, batch_size=64, replicas=2) for rate in (200, 201))]))
    point = row(tables["throughput"], micro_batch=32)
    assert (point.median_samples_per_s, point.least_samples_per_s, point.most_samples_per_s) == approx((110, 100, 180))
    assert (point.median_samples_per_s_per_device, point.global_batch, point.samples_per_s) == approx((55, 64, 130))
    assert point.samples_per_s_uncertainty == approx(4.3027 * np.std([100, 110, 180], ddof=1) / 3**0.5, rel=1e-3)
    assert (point.devices_used, point.devices_allocated) == (2, 8)
    total, each = plotted(tables["throughput"]).axes
    assert [bar.get_width() for bar in (*total.patches, *each.patches)] == approx([110, 200.5, 55, 100.25])
    assert "2 devices (8 allocated)" in " ".join(total.get_yticklabels()[0].get_text().split())
    sweep = row(tables["sweep"], micro_batch=32)
    assert (sweep.micro_batch_90_least, sweep.micro_batch_90, sweep.micro_batch_90_most) == (32, 64, 64)


@pytest.fixture(scope="module")
def scaled(tmp_path_factory):
    return tables_of(
        tmp_path_factory.mktemp("scaled"),
        on("lab", [run(100), run(OOM, global_batch=128)], driver="1"),
        on("lab", [run(180, replicas=2), run(250, global_batch=128, replicas=2)], boards=2, driver="1"),
        on("lab", [run(300, replicas=4), run(240, replicas=4, nodes=2)], boards=4, driver="1"),
        on("lab", [run(OOM, replicas=8)], boards=8),
        on("upgraded", [run(100)], driver="1"),
        on("upgraded", [run(300, replicas=2)], boards=2, driver="2"),
        on("mixed", [run(100), run(300, replicas=2, precision="float16")]),
    )


def test_weak_scaling_joins_launches_that_differ_only_in_what_they_meter(scaled):
    weak = {"system": "lab", "scaling": "weak"}
    assert column(scaled["scaling"], "global_batch", **weak) == [32, 64, 128, 128, 256]
    assert column(scaled["scaling"], "speed_up", **weak) == approx([1, 1.8, 3, 2.4, nan], nan_ok=True)
    assert column(scaled["scaling"], "efficiency", **weak) == approx([1, 0.9, 0.75, 0.6, nan], nan_ok=True)
    assert column(scaled["scaling"], "energy_ratio", **weak)[1] == approx(2 / 1.8)


def test_strong_scaling_starts_from_the_fewest_devices_that_ran(scaled):
    strong = {"system": "lab", "scaling": "strong", "nodes": 1}
    assert column(scaled["scaling"], "micro_batch", **strong) == [128, 64, 32]
    point = row(scaled["scaling"], devices=4, **strong)
    assert (point.base_devices, point.ideal_speed_up, point.speed_up, point.efficiency) == approx((2, 2, 1.2, 0.6))
    figure = plotted(scaled["scaling"])
    assert titles(figure)[::2] == ["weak: micro-batch fixed", "strong: global batch fixed"]
    assert figure.axes[2].lines[-1].get_xydata().tolist() == [[2, 1], [4, 2]]
    assert texts(figure.axes[0]) == ["2 nodes"]


def test_other_software_and_other_work_make_no_curve(scaled):
    assert set(scaled["scaling"].frame.system) == {"lab"}
    assert column(scaled["throughput"], "devices", system="upgraded (environment 2)") == [2]
    assert column(scaled["throughput"], "setting", system="mixed") == ["", "float16"]


def test_the_fewest_joules_are_sought_over_batches_and_device_counts(scaled):
    best = row(scaled["fewest_joules"], system="lab", verdict="fewest")
    assert (best.micro_batch, best.devices, best.energy_j, best.runner_up_ties) == approx((64, 2, 0.8, 0))


def test_a_runner_up_within_the_interval_is_a_tie_and_unlike_joules_are_not_ranked(tmp_path):
    watts = {8: (100, 104, 108), 16: (102, 106, 110), 32: (200, 201, 202)}
    tables = tables_of(
        tmp_path,
        on("lab", [run(100, one, batch_size=size) for size, repeats in watts.items() for one in repeats]),
        on("lab", [run(100, 1, batch_size=64, replicas=2)], meter=replace(BOARD, basis="modelled")),
        on("lab", [run(100, 1, batch_size=128)], meter=replace(BOARD, subsystem="node")),
        on("lab", [run(100, 1, batch_size=256)], boards=0),
        on("rewired", [run(100, batch_size=8)]),
        on("rewired", [run(100, batch_size=16)], boards=2),
    )
    table = tables["fewest_joules"]
    assert table.frame.set_index(["system", "micro_batch"]).verdict.to_dict() == {
        **{("lab", 8): "fewest", ("lab", 16): "tie", ("lab", 32): "more"},
        **dict.fromkeys([("lab", 64), ("lab", 128), ("rewired", 8), ("rewired", 16)], "only one"),
    }
    figure = plotted(table)
    assert texts(figure.axes[0]) == ["1.04 J, its fewest (a tie)", "1.06 J, a tie", "2.01 J"]
    assert titles(figure)[:2] == ["measured; boundary: accelerator", "modelled; boundary: accelerator"]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    def aimed(size, reached, watts=100):
        phases = {"compile": (50, {}), "evaluate": (30, {"samples": 5}), "checkpoint": (70, {})}
        return run(100, watts, {"reached": reached}, phases, batch_size=size, target_loss=0.5)

    sized = {"epochs": 90, "dataset_samples": 1000}
    outcomes = [aimed(8, True), aimed(16, True, 200), aimed(32, False, 1), aimed(64, True, 1), aimed(64, False, 1)]
    return tables_of(
        tmp_path_factory.mktemp("whole"),
        on("aimed", outcomes),
        on("vendor", [run(100, target_loss=0.5)], "command"),
        on("gpu", [run(500, phases={"compile": (50, {})}, **sized), run(500)]),
        on("own-data", [run(10, results={"dataset_samples": 70}, data="images")]),
        on("laptop", [run(50, **sized)], meter=replace(BOARD, basis="modelled")),
        on("simulated", [run(50, **sized)], "imported", meter=replace(BOARD, basis="simulated")),
        on("unmetered", [run(50, **sized)], boards=0),
    )


def test_time_to_a_target_is_training_and_evaluation_with_compiling_apart(whole):
    point = row(whole["time"], system="aimed", micro_batch=8)
    assert (point.time_to_train_s, point.energy_to_train_j) == approx((40, 2600))
    assert (point.compile_s, point.compile_j, point.basis, point.time_basis) == (20, approx(1000), *["measured"] * 2)


def test_a_target_that_was_missed_gives_no_time_and_wins_nothing(whole):
    missed = whole["time"].frame.query("time_to_train_s.isna()")
    assert missed.outcome.tolist() == ["not reached", "not reached in every run", "not known to be reached"]
    assert (missed.spent_s.tolist(), missed.energy_to_train_j.isna().all()) == ([40, 40, 20], True)
    assert column(whole["fewest_joules"], "energy_j", system="aimed", goal="to loss 0.5") == approx([2600, 4600])
    assert "not reached" in texts(*plotted(whole["time"]).axes)


def test_a_projection_says_so_and_what_it_rests_on(whole):
    point = row(whole["time"], system="gpu")
    assert (point.time_to_train_s, point.energy_to_train_j, point.compile_s, point.runs) == approx((180, 18_000, 20, 2))
    assert point.energy_to_train_j_uncertainty == approx(0.02 * 18_000, rel=0.05)
    bases = whole["time"].frame.query("outcome == 'projected'").set_index("system")
    assert bases.basis.to_dict() == {
        **dict.fromkeys(["gpu", "laptop", "own-data"], "projected"),
        **{"simulated": "simulated", "unmetered": "missing"},
    }
    assert (bases.goal["own-data"], bases.time_to_train_s["own-data"]) == ("for 1 epoch of 70 samples", approx(7))
    energy_titles = titles(plotted(whole["time"]))[1::2]
    assert {f"projected from {basis} boundary: accelerator" for basis in ("measured", "modelled")} < {*energy_titles}


def test_a_users_own_parameters_are_neither_pooled_nor_guessed(tmp_path):
    runs = [run(10, batch_size=size, command="a") for size in ("auto", "large", 8)]
    runs += [run(20, batch_size=8, command="b"), run(30, batch_size=8, global_batch=64, devices=2, command="b")]
    frame = tables_of(tmp_path, on("lab", runs, "command"))["throughput"].frame.set_index("setting")
    assert frame.micro_batch[["batch_size=auto, command=1", "batch_size=large, command=1"]].isna().all()
    assert frame.loc["command=2"][["devices", "micro_batch", "accumulation"]].to_numpy().tolist() == [
        [1, 8, 1],
        [2, 8, 4],
    ]


def test_the_tables_for_any_workload_name_the_batches_apart(tmp_path):
    runs = [run(100, batch_size=size, replicas=2) for size in (8, 16)] + [run(100, global_batch=8, replicas=2)]
    results = results_of(tmp_path, on("a", runs), on("b", runs))
    generic = efficiency.tables(next(results.benchmarks()))
    table, ranking = training_recipes.with_batches_apart(generic, training_runs(results))
    for frame in (table.frame, ranking.frame):
        assert set(zip(frame.batch_size, frame.micro_batch, frame.global_batch, strict=True)) == {
            (size, size, 2 * size) for size in (4, 8, 16)
        }
    assert "against micro-batch" in table.title
    assert {ax.get_xlabel() for ax in plotted(table).axes} == {"Micro-batch (log scale)"}


def test_single_runs_tie_within_a_margin_and_unmetered_devices_are_pointed_out(tmp_path):
    tables = tables_of(tmp_path, on("lab", [run(100), run(106, replicas=2), run(110, replicas=4)], "command"))
    assert column(tables["fewest_joules"], "verdict", system="lab") == ["fewest", "tie", "more"]
    assert "metered no more accelerators" in tables["fewest_joules"].caption


@pytest.mark.parametrize("seed", [1, 2])
def test_any_grid_keeps_every_run_and_can_be_drawn(tmp_path, seed):
    random = np.random.default_rng(seed)

    def drawn_at_random():
        outcome = [100.0, 300.0, 900.0, OOM, "failed"][random.integers(5)]
        counts = {name: int(2 ** random.integers(3)) for name in ("batch_size", "accumulation", "replicas")}
        goal = [{}, {"dataset_samples": 10}, {"target_loss": 1}][random.integers(3) * (seed == 2)]
        return run(outcome, results={"reached": bool(random.integers(2))}, **counts, **goal)

    launches = [on(name, [drawn_at_random() for _ in range(9)], boards=n) for n, name in enumerate("ab")]
    tables = tables_of(tmp_path, *launches)
    points = tables["throughput"].frame
    assert (points.runs + points.failed_runs).sum() == 18
    assert (points.global_batch == points.micro_batch * points.accumulation * points.replicas).all()
    for kind, along in (("sweep", ["micro_batch", "global_batch"]), ("scaling", ["devices"])):
        assert not tables[kind].frame.duplicated(["system", "setting", "curve", *along]).any()
    assert all(plotted(table).axes for table in tables.values() if table.figure)


@pytest.mark.parametrize(
    ("runs", "workload", "figures"),
    [
        ([run(10, batch_size=None)], "imported", []),
        ([run(10, batch_size=None, model=model, dataset_samples=5) for model in ("net", "b")], "command", ["time"] * 2),
        ([run(OOM, batch_size=size, replicas=n) for size in (8, 16) for n in (1, 2)], "training", []),
    ],
    ids=["only a model", "no batch", "nothing ran"],
)
def test_runs_that_say_little_still_have_a_table(tmp_path, runs, workload, figures):
    tables = tables_of(tmp_path, on("lab", runs, workload))
    assert set(tables["throughput"].frame.system) == {"lab"}
    drawn = [table for table in tables.values() if table.figure and plotted(table).axes]
    assert [table.figure.removeprefix("training_") for table in drawn] == figures


def test_a_crowded_figure_keeps_each_systems_best():
    scores, systems = pd.Series([1, 2, 3, nan, 5, 4, nan]), pd.Series(list("aaaabbc"))
    assert best_of_each(scores, [systems], 5).tolist() == [False, True, True, False, True, True, True]
    assert best_of_each(scores, [systems], 2).tolist() == [False, False, True, False, True, False, True]
