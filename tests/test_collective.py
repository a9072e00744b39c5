"""Ranks, the workload `collective`, and joules per byte on made-up links whose answers are known."""

import os
import pickle
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from stand_ins.grids import PHASE_S, SIMULATED, launch, plotted, row, study_of, tables_of, texts
from stand_ins.rank_part import Part
from wattathlon.analysis import communication
from wattathlon.attribution.estimate import Estimate
from wattathlon.record.command import describe_exit
from wattathlon.workloads import rank
from wattathlon.workloads.base import Bench, Refused, RunFailed
from wattathlon.workloads.collective import Collective, Transfer
from wattathlon.workloads.device import Device, is_out_of_memory, is_unsupported
from wattathlon.workloads.ranks import Ranks, devices_for

CPU = Device("cpu")
BRIEF = Bench(CPU, seed=3, warmup_s=0, phase_s=0.03)


@pytest.fixture(scope="module")
def started():
    """Ranks take seconds to start, so tests share them until one ends them."""
    before, groups = torch.get_num_threads(), []
    torch.set_num_threads(6)
    yield groups
    for ranks in groups:
        ranks.close()
    assert torch.get_num_threads() == 6
    torch.set_num_threads(before)


@pytest.fixture
def three(started):
    if not torch.distributed.is_initialized():
        started.append(Ranks(3, CPU))
    return started[-1]


@pytest.fixture
def marks(marked):
    """Return the work of each phase marked so far."""
    return lambda: {begin["name"]: end["work"] for begin, end in marked()}


def test_ranks_share_the_threads_and_take_exactly_the_steps_that_are_counted(three, marks):
    three.build(Part)
    assert three.call("total") == 1 + 2 + 3
    three.repeat(BRIEF, "work", "step", samples=2)
    steps = marks()["work"]["iterations"]
    assert [state[:3] for state in three.gather("state")] == [(index, steps, 2) for index in range(3)]
    assert marks()["work"]["samples"] == 2 * steps


def test_ranks_listen_on_loopback_only(three):
    three.build(Part)
    for *_, pid in three.gather("state")[1:]:
        assert {one.laddr.ip for one in psutil.Process(pid).net_connections()} <= {"127.0.0.1", "::1"}


@pytest.mark.parametrize(("operation", "messages"), [("point_to_point", 1), ("all_reduce", 4)])
def test_a_transfer_follows_an_idle_phase_and_counts_what_all_ranks_send(three, marks, operation, messages):
    results = Collective(operation, 4000, ranks=3).run(three, BRIEF)
    assert list(marks()) == ["load", "idle", "warmup", "transfer"]
    assert marks()["transfer"]["bytes"] == messages * 4000 * marks()["transfer"]["iterations"]
    assert results["backend"] == "gloo"


@pytest.mark.parametrize(("operation", "wrong_on"), [("point_to_point", 2), ("all_reduce", 0)])
def test_data_that_the_timed_phase_did_not_deliver_fails_the_run(three, monkeypatch, operation, wrong_on):
    monkeypatch.setattr(three, "repeat", lambda *_, **__: None)
    with pytest.raises(RunFailed, match=f"wrong value.* on rank {wrong_on}"):
        Collective(operation, 4000, ranks=3).run(three, replace(BRIEF, phase_s=0))


def test_a_dead_rank_ends_the_others_and_is_named_although_another_complains_first(three, monkeypatch):
    monkeypatch.setattr("wattathlon.workloads.ranks.describe_exit", lambda code: time.sleep(0.1) or describe_exit(code))
    three.build(Part)
    others = [pid for *_, pid in three.gather("state")[1:]]
    with pytest.raises(RunFailed, match="rank 2 exited with status 3"):
        three.call("fail", "death")
    assert not any(map(psutil.pid_exists, others))
    assert not torch.distributed.is_initialized()


def test_another_ranks_lack_of_memory_is_the_runs(started):
    for earlier in started:
        earlier.close()
    ranks = Ranks(2, CPU)
    ranks.build(Part)
    with pytest.raises(MemoryError, match="rank 1"):
        ranks.call("fail", "memory")


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError("CUDA out of memory"), RuntimeError('"sin" not implemented for X'), KeyError(os)]
)
def test_an_error_keeps_its_status_on_the_way_to_rank_0(error):
    passed = pickle.loads(pickle.dumps(rank.portable_error(error, 1)))
    assert (is_out_of_memory(passed), is_unsupported(passed)) == (is_out_of_memory(error), is_unsupported(error))
    assert type(error).__name__ in str(passed)


def test_each_rank_gets_a_device_of_its_own_or_the_run_is_unsupported(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    assert [device.name for device in devices_for(2, Device("cuda:2"))] == ["cuda:2", "cuda:3"]
    for size, device in ((3, "cuda:2"), (2, "mps:0")):
        with pytest.raises(NotImplementedError, match="need a device each"):
            Ranks(size, Device(device))


def test_a_copy_to_the_device_is_checked_and_on_a_cpu_unsupported(tmp_path):
    copy = Collective("host_to_device", 400)
    transfer = Transfer(rank.Rank(0, 1, CPU), copy, seed=0)
    assert transfer.wrong_values() == 100
    transfer.host_to_device()
    assert transfer.wrong_values() == 0
    with pytest.raises(Refused) as refusal:
        copy.load(BRIEF)
    assert refusal.value.status == "unsupported"
    assert "unsupported" in Collective.check([copy], "cpu", tmp_path)[0]
    assert not Collective.check([copy], "cuda", tmp_path)


def sweep(operation, ranks, sizes, j_per_byte, message_j=0.0, idle_w=1000, devices=1):
    """A link of 1 GB/s and 1 ms."""
    runs = []
    for size in sizes:
        moved = Collective(operation, size, ranks).moved_bytes()
        messages = PHASE_S / (1e-3 + moved / 1e9)
        busy_w = idle_w + messages * (message_j + j_per_byte * moved) / PHASE_S
        phases = {"idle": (idle_w, {}), "transfer": (busy_w, {"iterations": messages, "bytes": messages * moved})}
        runs.append(({"operation": operation, "message_bytes": size, "ranks": ranks}, phases, {"devices": devices}))
    return runs


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    sizes, folder = [2**16, 2**20, 2**24], tmp_path_factory.mktemp("communication")
    stopped = [
        ({"operation": "all_reduce", "message_bytes": 2**30, "ranks": 4}, "out_of_memory"),
        ({"operation": "host_to_device", "message_bytes": 2**20, "ranks": 4}, "unsupported"),
    ]
    noisy = [run for j_per_byte in (3e-9, -1e-9) for run in sweep("point_to_point", 2, sizes[1:], j_per_byte)]
    recordings = [
        launch("link", "collective", [*sweep("all_reduce", 4, sizes, 1e-8, 0.004), *stopped]),
        launch("noisy", "collective", noisy),
        launch("half", "collective", sweep("point_to_point", 2, sizes[:1], 1e-8, devices=2), SIMULATED),
    ]
    return tables_of(communication, study_of(folder, recordings), folder)["communication"]


def test_a_small_rise_over_a_large_idle_power_has_only_its_own_share_of_the_gain_error(table):
    one = row(table, system="link", operation="all_reduce", message_bytes=2**20)
    moved, latency_s = 6 * 2**20, 1e-3 + 6 * 2**20 / 1e9
    assert (one.moved_bytes, one.idle_w, one.j_per_byte) == approx((moved, 1000, 1e-8 + 0.004 / moved), rel=1e-6, abs=0)
    assert one.j_per_byte_budget_gain / one.j_per_byte == approx(0.02)
    assert one.transfer_w - one.idle_w < one.transfer_w_uncertainty
    assert one.verdict == "above idle"
    assert (one.algorithm_bytes_per_s, one.bus_bytes_per_s) == approx((2**20 / latency_s, 1.5 * 2**20 / latency_s))


def test_the_fit_parts_the_cost_of_a_byte_from_that_of_a_message(table):
    one = row(table, system="link", message_bytes=2**16)
    assert (one.fit_j_per_byte, one.fit_message_j) == approx((1e-8, 0.004), rel=1e-5, abs=0)
    assert one.fit_j_per_byte_uncertainty >= 0.02e-8
    assert one.fit_verdict == "above idle"


def test_what_is_not_known_is_said(table):
    noisy = row(table, system="noisy", message_bytes=2**20)
    assert (noisy.j_per_byte / 1e-9, noisy.runs) == (approx(1), 2)
    assert noisy.verdict == noisy.fit_verdict == "cannot be told from zero"
    assert "2 of the values cannot be told from zero" in table.caption
    half = row(table, system="half")
    assert half.scope.endswith("(1 metered, 2 used)")
    assert pd.isna([half.fit_j_per_byte, row(table, operation="host_to_device").j_per_byte]).all()


def test_the_figure_keeps_bases_apart_and_draws_only_a_bound_for_what_may_be_zero(table):
    figure = plotted(table)
    titles = [ax.get_title("left").split("\n")[0] for ax in figure.axes]
    assert sorted(titles) == [
        f"{what}, {how}" for what in ("above idle", "transfer") for how in ("measured", "simulated")
    ]
    lines = figure.axes[titles.index("above idle, measured")].lines
    points = {y for line in lines if line.get_linestyle() == "-" for y in line.get_ydata() if y > 0}
    assert points == set(table.frame.j_per_byte[table.frame.system == "link"].dropna())
    legend = "\n".join(texts(*figure.legends))
    for remark in ("nJ per byte; out of memory at 1 GiB", "host_to_device: unsupported", "told from zero"):
        assert remark in legend


def test_a_platform_that_could_move_nothing_still_gets_its_figure(tmp_path):
    bare = launch("bare", "collective", [({"operation": "all_reduce", "message_bytes": 4, "ranks": 2}, "unsupported")])
    figure = plotted(tables_of(communication, study_of(tmp_path, [bare]), tmp_path)["communication"])
    assert texts(*figure.legends) == ["bare · all_reduce · 2 ranks: unsupported"]


@given(st.floats(1e-12, 1e-6), st.floats(0, 1e3), st.sets(st.integers(2, 30), min_size=2, max_size=8))
def test_the_fit_recovers_any_line_and_keeps_its_gain(slope, fixed_bytes, powers):
    moved = 2.0 ** np.array(sorted(powers))
    joules = [Estimate(one, {("gain", "board"): 0.01 * one}) for one in slope * (moved + fixed_bytes)]
    per_byte, _ = communication.fit(moved, joules, 1e-5 + moved / 1e10)
    assert (per_byte.value / slope, per_byte.uncertainty / slope) == approx((1, 0.0196), rel=1e-3)


def test_the_fits_interval_holds_the_truth_when_the_sizes_scatter_for_no_stated_reason():
    random, moved = np.random.default_rng(0), 4.0 ** np.arange(6, 12)
    latency_s = 1e-4 + moved / 1e9
    trials = (2e-8 * moved + 1e-3 + random.normal(size=6) * latency_s for _ in range(400))
    slopes = [communication.fit(moved, list(map(Estimate, joules)), latency_s)[0] for joules in trials]
    assert np.mean([slope.ties_with(Estimate(2e-8)) for slope in slopes]) == approx(0.95, abs=0.03)
