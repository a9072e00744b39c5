"""Several recordings and logs, on one clock and one meter tree."""

from dataclasses import replace

import pytest
from pytest import approx

from helpers import by_name, counter, energy_of, gauge, interval, ns, recording_of, summary_of, warned, write
from wattathlon.attribution.summary import summarise_trace
from wattathlon.dataset.join import join
from wattathlon.dataset.trace import make_trace
from wattathlon.errors import InputError
from wattathlon.readers.layout import Layout
from wattathlon.record.format import Attempt, Run
from wattathlon.study.spec import Platform


def run_of(readings, intervals=(), **details):
    recording = recording_of(readings, intervals, **details)
    recording.attempts = [Attempt(Run("r", "b", "command"), recording.start_ns, recording.end_ns, "complete", "")]
    return replace(recording, format="wattathlon")


def joined(*parts, **platform):
    recording = join({f"part{number}": part for number, part in enumerate(parts)})
    return summarise_trace(make_trace(recording, Platform(**platform)))


def power_log(path, watts, header="time,power_w", seconds=range(11), stamp="2025-03-14T10:00:{:02}Z"):
    return write(path, "".join([header, "\n", *(f"{stamp.format(t)},{watts}\n" for t in seconds)]))


def test_f12_each_node_counts_once_however_many_ranks_sample_it():
    def rank(host, watts, late_s):
        times_s = [0, *(t + late_s for t in range(10)), 10]
        return run_of({counter("node", "node", host=host, period_s=1): {t: watts * t for t in times_s}})

    summary = joined(*(rank(host, watts, n / 5) for n in range(4) for host, watts in (("a", 1000), ("b", 1200))))
    assert summary["energy_j"] == approx(22000)
    assert {meter["name"]: meter["energy_j"] for meter in summary["meters"]} == approx({"node": 10000, "b/node": 12000})


@pytest.mark.parametrize(("meters", "joules"), [({"n1": {}, "n2": {"same_as": "n1"}}, 6000), ({}, 12000)])
def test_f13_nodes_in_one_chassis_count_once(meters, joules):
    readings = {gauge("n2", "node", host="two"): [600] * 11, gauge("n1", "node", host="one"): [600] * 11}
    summary = summary_of(readings, meters=meters)
    assert summary["energy_j"] == approx(joules)
    assert by_name(summary["meters"])["n1"]["counted"]


def test_f20_a_meters_clock_is_corrected_or_said_to_be_unchecked(tmp_path):
    log = write(tmp_path / "log.csv", "time,energy_j\n10,1000\n12,1200\n20,5200\n22,6200\n")
    phases = write(tmp_path / "phases.csv", "phase,start,end\nwork,10,20\n")
    corrected = energy_of(log, phases=phases, layout=Layout(clock_offset_s=2))
    assert (corrected["phases"][0]["energy_j"], corrected["meters"][0]["clock_offset_s"]) == (approx(5000), 2)
    assert not warned(corrected, "clocks")
    assert warned(energy_of(log, phases=phases), "clocks were not checked", "--clock-offset")


@pytest.mark.parametrize(
    ("offset_s", "said"), [(0, "it passed every check"), (None, "no check failed, but its clocks were not checked")]
)
def test_a_sound_verdict_does_not_hide_unchecked_clocks(tmp_path, offset_s, said):
    log = write(tmp_path / "log.csv", "time,power_w\n" + "".join(f"{second},500\n" for second in range(101)))
    phases = write(tmp_path / "phases.csv", "phase,start,end\nwork,0,100\n")
    summary = energy_of(log, phases=phases, layout=Layout(clock_offset_s=offset_s))
    assert summary["verdict"]["summary"] == f"Sound: {said}."


def test_a_gpu_log_goes_inside_a_pdu_log_once_their_zones_are_known(tmp_path):
    pdu = power_log(tmp_path / "pdu.csv", 1000)
    gpu = power_log(tmp_path / "smi.csv", 300, "timestamp, power.draw [W]", stamp="2025/03/14 11:00:{:02}.000")
    with pytest.raises(InputError, match=r"smi.csv: .*time zone needed.*--timezone"):
        energy_of(pdu, gpu)
    summary = energy_of(pdu, gpu, zone="UTC+1")
    assert summary["other"]["subsystems"] == approx({"unattributed": 7000, "accelerator": 3000})
    assert (summary["energy_j"], summary["format"]) == (approx(10000), "table + nvidia-smi")
    assert warned(summary, "pdu is taken to include gpu0")


def test_a_log_with_its_own_clock_needs_its_start(tmp_path):
    log = power_log(tmp_path / "log.csv", 100, stamp="{}")
    phases = write(tmp_path / "phases.csv", "phase,start,end\nwork,2025-03-14T10:00:08Z,2025-03-14T10:00:12Z\n")
    with pytest.raises(InputError, match=r"log.csv: .*--start"):
        energy_of(log, phases=phases)
    work = energy_of(log, phases=phases, layout=Layout(start="2025-03-14T11:00:00+01:00"))["phases"][0]
    assert (work["energy_j"], work["coverage"]) == approx((200, 0.5))


def test_logs_that_may_be_one_meter_or_two_are_refused_until_their_hosts_are_given(tmp_path):
    logs = [power_log(tmp_path / f"{name}.csv", 300, "timestamp, power.draw [W]") for name in "ab"]
    with pytest.raises(InputError, match=r"count the same joules twice.*`host`"):
        energy_of(*logs)
    site = write(tmp_path / "site.yaml", "telemetry:\n  a: {path: a.csv, host: a}\n  b: {path: b.csv, host: b}\n")
    assert energy_of(platform_path=site)["energy_j"] == approx(6000)
    assert energy_of(*logs, platform_path=site)["energy_j"] == approx(6000)


def test_two_feeds_of_one_host_are_added_though_their_columns_have_one_name(tmp_path):
    for name in "ab":
        power_log(tmp_path / f"{name}.csv", 300)
    site = write(tmp_path / "site.yaml", "telemetry:\n  a: {path: a.csv, host: n1}\n  b: {path: b.csv, host: n1}\n")
    assert energy_of(platform_path=site)["energy_j"] == approx(6000)


def test_one_gpu_seen_by_two_tools_counts_once():
    live = run_of({counter("gpu0", sensor="GPU-aa", host="n1", period_s=1): range(0, 3300, 300)})
    by_uuid = recording_of({gauge("gpu3", source="site", sensor="GPU-aa", host="n1.site"): [310] * 11})
    summed = replace(recording_of({gauge("gpus", source="kepler"): [305] * 11}), format="other")
    summary = joined(live, by_uuid, summed)
    assert [(m["energy_j"], m["counted"]) for m in summary["meters"]] == [(3000, True), (3100, False), (3050, False)]
    assert warned(summary, "gpus", "may overlap gpu0")


def test_two_sources_of_one_node_check_each_other_unless_one_is_another_hosts():
    readings = {
        gauge(name, "node", source=name, host="n1"): [watts] * 11 for name, watts in (("bmc", 500), ("acpi", 490))
    }
    assert summary_of(readings)["energy_j"] == approx(5000)
    assert summary_of(readings, meters={"acpi": {"host": "n2"}})["energy_j"] == approx(9900)


def test_parts_go_under_their_own_hosts_node_only():
    placed = [("node", "node", "a", 500), ("gpu", "accelerator", "a", 300), ("far", "accelerator", "b", 200)]
    summary = summary_of({gauge(name, kind, host=host): [watts] * 2 for name, kind, host, watts in placed})
    assert summary["energy_j"] == approx(700)


def test_a_long_log_is_cut_to_the_run_and_is_not_stretched_over_a_hole():
    def with_run_at(start_s):
        run = run_of({gauge("gpu"): {start_s: 300, start_s + 10: 300}}, span_s=(start_s, start_s + 10))
        times_s = [*range(0, 100), *range(1000, 1100)]
        return joined(run, recording_of({counter("pdu", "unattributed"): {t: 1000 * t for t in times_s}}))

    assert (with_run_at(50)["energy_j"], with_run_at(50)["duration_s"]) == approx((10000, 10))
    assert with_run_at(500)["basis"] == "missing"


def test_a_constant_is_declared_and_is_added_to_the_total():
    switch = {"source": "constant", "watts": 150, "subsystem": "network"}
    summary = summary_of({gauge("node", "node"): [500] * 11}, [interval("train", 2, 6)], meters={"switch": switch})
    assert summary["phases"][0]["subsystems"] == approx({"node": 2000, "network": 600})
    assert (summary["energy_j"], summary["basis"]) == (approx(6500), "declared")


def test_one_sum_for_a_whole_job_is_not_passed_off_as_measured_phases():
    job = recording_of({gauge("job", "node", quantity="window_energy", unit="J"): {20: 20000}})
    job.samples["job"] = replace(job.samples["job"], since_ns=job.samples["job"].time_ns * 0 + ns(0))
    summary = joined(run_of({gauge("gpu"): [300] * 11}), job)
    assert (summary["energy_j"], summary["basis"]) == (approx(10000), "modelled")
