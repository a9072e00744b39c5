import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from helpers import by_name, counter, gauge, interval, ns, summary_of, warned
from wattathlon.dataset.cleaning import Quality, clean
from wattathlon.readers.recording import Samples


def known(summary):
    return summary["energy_j"], summary["meters"][0]["duration_s"]


def test_a_wrap_is_added_back():
    assert known(summary_of({counter(wrap=1000): [800, 950, 100, 250]})) == approx((450, 3))


def test_a_fall_with_no_known_range_is_missing():
    summary = summary_of({counter(): [800, 950, 100, 250]})
    assert known(summary) == approx((300, 2))
    assert summary["meters"][0]["mean_w"] == approx(150)
    assert warned(summary, "fell", "t = 2.0")


def test_reads_far_enough_apart_to_hide_a_wrap_are_missing():
    meter = counter(wrap=1000, max_w=400)
    assert math.isnan(summary_of({meter: {0: 100, 10: 600}})["energy_j"])
    often = dict(zip(range(0, 11, 2), [100, 600] * 3, strict=True))
    assert summary_of({meter: often})["energy_j"] == approx(2500)


def test_a_reset_is_not_taken_for_a_wrap():
    meter = counter(wrap=262_000, max_w=1500)
    assert known(summary_of({meter: [50000, 50300, 120, 420, 720]})) == approx((900, 3))


def test_one_low_read_is_rejected():
    summary = summary_of({counter(): [50000, 50300, 120, 50900, 51200]})
    assert known(summary) == approx((1200, 4))
    assert warned(summary, "rejected", "t = 2.0")


def test_a_frozen_counter_gives_way_to_its_gauge_or_is_missing():
    frozen = {counter(group="gpu"): [7000] * 11}
    summary = summary_of({**frozen, gauge(group="gpu"): [250] * 11})
    assert summary["energy_j"] == approx(2500)
    assert [meter["counted"] for meter in summary["meters"]] == [False, True]
    assert warned(summary, "did not move for 10 s")
    assert math.isnan(summary_of(frozen)["energy_j"])


def test_a_counter_that_freezes_midway_is_missing_there():
    summary = summary_of({counter(refresh_s=0.1): [0, 100, 200, 200, 200, 200, 300, 400]})
    assert known(summary) == approx((300, 3))


def test_counter_and_gauge_are_compared():
    def with_rise(joules):
        return summary_of({counter(group="g"): np.linspace(0, joules, 11), gauge(group="g"): [65] * 11})

    assert [meter["energy_j"] for meter in with_rise(400)["meters"]] == approx([400, 650])
    assert with_rise(400)["energy_j"] == approx(400)
    assert warned(with_rise(400), "38% below")
    assert with_rise(640)["warnings"] == []


def test_a_missing_read_is_not_zero():
    summary = summary_of({gauge(): [300, 300, math.nan, 300, 300]})
    assert summary["energy_j"] == approx(1200)
    assert warned(summary, "1 read(s) gave no value")


def test_a_sensor_that_only_says_zero_is_missing():
    summary = summary_of({gauge(): [0] * 5})
    assert math.isnan(summary["energy_j"])
    assert summary["basis"] == "missing"


def test_a_long_gap_is_not_bridged_unless_the_platform_allows_it():
    readings = {gauge(): dict.fromkeys([0, 1, 2, 3, 60, 61], 100)}
    assert known(summary_of(readings)) == approx((400, 4))
    assert known(summary_of(readings, meters={"gauge": {"max_gap_s": 100}})) == approx((6100, 61))


def test_phases_between_a_counters_steps_share_its_energy():
    polled = {0: 0, 0.02: 0, 0.06: 0, 0.1: 30, 0.15: 30, 0.2: 60}
    phases = [interval("A", 0, 0.02), interval("B", 0.02, 0.06), interval("C", 0.06, 0.2)]
    summary = summary_of({counter(refresh_s=0.1): polled}, phases)
    assert [phase["energy_j"] for phase in summary["phases"]] == approx([6, 12, 42])
    assert warned(summary, "A lasts", "0.1 s refresh")


def test_the_cpu_model_is_linear_in_busy_time_and_takes_the_platforms_watts():
    model = gauge(
        "cpu-model", "cpu", quantity="cpu_time", unit="s", basis="modelled", cpus=4, idle_w_per_cpu=1, busy_w_per_cpu=5
    )
    arguments = ({model: [10, 10, 14]}, [interval("idle", 0, 1), interval("busy", 1, 2)])
    summary = summary_of(*arguments)
    assert [phase["energy_j"] for phase in summary["phases"]] == approx([4, 20])
    assert summary["basis"] == "modelled"
    assert warned(summary, "1 W idle and 5 W busy", "For real readings")
    changed = summary_of(*arguments, meters={"cpu-model": {"busy_w_per_cpu": 10}})
    assert by_name(changed["phases"])["busy"]["energy_j"] == approx(40)


def test_samples_are_ordered_and_the_raw_readings_stay():
    series = clean(gauge(unit="mW"), Samples(np.array([ns(2), ns(0), ns(2)]), np.array([2000.0, 1000, 3000])))
    assert series.reading.tolist() == [1000, 2000, 3000]
    assert series.power_w[:2].tolist() == [1, 2]
    assert series.quality.tolist() == [Quality.FIRST, Quality.GOOD, Quality.SAME_TIME]


@given(st.integers(0, 999), st.lists(st.integers(1, 400), min_size=1, max_size=40))
def test_a_wrapping_counter_gives_the_sum_of_its_rises(first, rises):
    readings = np.cumsum([first, *rises]) % 1000
    assert summary_of({counter(wrap=1000, max_w=400): readings})["energy_j"] == approx(sum(rises))
