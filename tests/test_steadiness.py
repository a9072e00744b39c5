"""Warming up and settling until power is steady, against a stand-in whose power drifts and a clock of its own."""

import math
import random

import pytest
from pytest import approx

from helpers import counter, gauge, write_study
from wattathlon.errors import InputError
from wattathlon.launch import local
from wattathlon.readers import read_path
from wattathlon.record import steadiness
from wattathlon.study.ledger import Ledger
from wattathlon.study.measure import Measure
from wattathlon.study.plan import load_plan
from wattathlon.workloads import base
from wattathlon.workloads.device import Device

TAU_S = 20
METERS = {
    "gauge": (gauge(unit="mW"), lambda watts, joules: 1000 * watts),
    "current": (gauge(unit="mA", volts=200, power_factor=1), lambda watts, joules: 5 * watts),
    "counter": (counter(wrap=5000.0), lambda watts, joules: joules % 5000),
    "model": (
        gauge(quantity="cpu_time", unit="s", cpus=100, idle_w_per_cpu=1.0, busy_w_per_cpu=5.0),
        lambda watts, joules: joules / 4,
    ),
}


class Drifting:
    """Appends a sample every 0.1 s of a clock that only `pass_time` moves."""

    def __init__(self, folder, monkeypatch, kind, watts_at, **measure):
        (folder / "samples").mkdir()
        self.path, self.ticks, self.joules = folder / "samples" / "a.csv", 0, 0.0
        self.path.write_text("1,0,7\n")
        self.watts_at, (meter, self.reading), self.noise = watts_at, METERS[kind], random.Random(0)
        self.base_w = 100 if kind == "model" else 0
        settings = local.steadiness_of(Measure(**measure), [gauge("neighbour", counted=False), meter])
        self.bench = base.Bench(Device("cpu"), 0, 0, 0, folder, steadiness=settings)
        for module in (steadiness, base):
            monkeypatch.setattr(module, "now_ns", lambda: self.ticks * 10**8)
        monkeypatch.setattr(base.time, "sleep", self.pass_time)

    def pass_time(self, seconds=0.1):
        with self.path.open("a") as file:
            for _ in range(round(seconds * 10)):
                self.ticks += 1
                watts = self.watts_at(self.ticks / 10) + self.noise.gauss(0, 0.3)
                self.joules += (watts - self.base_w) / 10
                file.write(f"0,{self.ticks}00000000,{self.ticks}\n")
                file.write(f"1,{self.ticks}00000000,{self.reading(watts, self.joules)}\n# a note\n")


@pytest.mark.parametrize("kind", METERS)
def test_warm_up_lasts_until_the_drift_is_within_the_tolerance(tmp_path, monkeypatch, kind):
    load = Drifting(tmp_path, monkeypatch, kind, lambda t: 300 - 100 * math.exp(-t / TAU_S), warm_until_steady=True)
    load.bench.warm_up(load.pass_time)
    # The outer thirds of the 15 s window are centred 12.5 s and 2.5 s ago, and must differ by 2% of about 290 W.
    expected_s = TAU_S * math.log(100 * (math.exp(12.5 / TAU_S) - math.exp(2.5 / TAU_S)) / 5.8)
    assert (load.ticks / 10, load.bench.results) == (approx(expected_s, abs=1.5), {"steady": True})


def test_power_that_never_settles_ends_at_the_limit_and_says_so(tmp_path, monkeypatch):
    measure = {"settle_s": 5, "settle_until_steady": True, "steady_limit_s": 40}
    load = Drifting(tmp_path, monkeypatch, "gauge", lambda t: 300 - 2 * t, **measure)
    load.bench.settle()
    assert (load.ticks / 10, load.bench.results) == (approx(40, abs=0.3), {"steady": False})


def test_nothing_waits_by_default(tmp_path, monkeypatch):
    load = Drifting(tmp_path, monkeypatch, "gauge", lambda t: t)
    load.bench.settle()
    load.bench.warm_up(load.pass_time)
    assert (load.ticks, load.bench.results) == (1, {})


def plan_of(folder, measure, meter):
    study = (
        f"platforms: [here]\nmeasure: {measure}\nbenchmarks: {{rest: {{workload: idle, grid: {{duration_s: 0.1}}}}}}"
    )
    platform = f"device: cpu\nrate_hz: 50\nmeters:\n  all: {{sensor: '*', counted: false}}\n  {meter}"
    return load_plan(write_study(folder, study, here=platform), folder, Ledger(folder / "raw"))


def test_idle_settles_on_the_recorders_live_readings(tmp_path):
    meter = "wall: {source: command, command: echo 80, unit: W, rate_hz: 20, counted: true}"
    plan = plan_of(tmp_path, "{settle_until_steady: true, steady_window_s: 0.6, steady_limit_s: 20}", meter)
    local.launch(plan, plan.jobs[0], plan.jobs[0].runs, tmp_path / "raw", lambda *_: None)
    recording = read_path(*(tmp_path / "raw").iterdir())
    settle, idle = recording.intervals
    assert (settle.name, idle.name, recording.attempts[0].results) == ("settle", "idle", {"steady": True})
    assert settle.end_ns - settle.start_ns >= 0.59e9


def test_a_wait_that_cannot_work_is_told_before_measuring(tmp_path):
    def check(meter):
        plan = plan_of(tmp_path, "{settle_until_steady: true}", meter)
        return local.check(plan, plan.jobs[0], plan.jobs[0].runs, tmp_path)

    assert "nothing to watch. Only `settle_s`" in check("fans: {source: constant, watts: 9, counted: true}")[-1]
    with pytest.raises(InputError, match=r"measure.steady_limit_s: .* window of 540 s"):
        check("wall: {source: command, command: echo 80, unit: W, refresh_s: 60, counted: true}")
