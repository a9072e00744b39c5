"""NVIDIA GPUs through the real pynvml and a stand-in library: by `wattathlon record`, then in this process."""

import ctypes
import json
import sys

import pynvml
import pytest
from pytest import approx

from helpers import ROOT, by_name, cli, energy_of, interval, warned, write
from stand_ins.host import conditions, counted, files, find, grace, measure, pci_device, subsystems
from wattathlon.errors import InputError


def record(folder, env, seconds=1.5, options=()):
    cli("record", "-o", folder / "recording", *options, "--", "sleep", seconds, env=env)
    return energy_of(folder / "recording")


def counted_w(summary):
    return {meter["sensor"]: meter["mean_w"] for meter in summary["meters"] if meter["counted"]}


def test_every_phase_is_within_one_percent(tmp_path, nvml):
    def worst_error(folder):
        env = {**nvml, "STAND_IN_CURVE": str(write(folder / "curve", ""))}
        done = cli("record", "-o", folder / "r", "--", sys.executable, ROOT / "tests/stand_ins/load.py", env=env)
        summary = energy_of(folder / "r")
        assert (summary["basis"], summary["boundary"]) == ("measured", "accelerator")
        assert [(m["name"], m["counted"]) for m in summary["meters"]] == [("gpu0", True), ("gpu0.power", False)]
        phases = by_name(summary["phases"])
        return max(abs(phases[name]["energy_j"] / true_j - 1) for name, true_j in json.loads(done.stdout).items())

    # A host that stalls for a few milliseconds at an edge spoils one recording, but not three.
    assert any(worst_error(tmp_path / str(number)) < 0.01 for number in range(3))


@pytest.mark.parametrize(
    ("visible", "expected_w"), [("3,2", {"GPU-dd-0000": 400, "GPU-cc-0000": 300}), ("GPU-cc", {"GPU-cc-0000": 300})]
)
def test_only_visible_gpus_are_recorded_by_uuid(tmp_path, nvml, visible, expected_w):
    summary = record(tmp_path, {**nvml, "STAND_IN_GPUS": "4", "CUDA_VISIBLE_DEVICES": visible})
    assert counted_w(summary) == approx(expected_w, rel=0.02)


def test_an_unknown_gpu_is_refused_before_the_command_runs(tmp_path, nvml):
    env = {**nvml, "STAND_IN_GPUS": "2", "CUDA_VISIBLE_DEVICES": "GPU-zz"}
    done = cli("record", "-o", tmp_path / "r", "--", "touch", tmp_path / "ran", env=env, status=2)
    assert "GPU-aa-0000, GPU-bb-0000" in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_platform_file_names_a_gpu(tmp_path, nvml):
    platform = write(tmp_path / "lab.yaml", "meters:\n  left: {source: nvml, sensor: GPU-bb}\n")
    env = {**nvml, "STAND_IN_GPUS": "2", "CUDA_VISIBLE_DEVICES": ""}
    summary = record(tmp_path, env, options=["--platform", platform, "--rate", 50])
    assert [meter["name"] for meter in summary["meters"]] == ["left", "left.power"]
    assert counted_w(summary) == approx({"GPU-bb-0000": 70}, rel=0.02)


@pytest.mark.parametrize("fault", ["frozen", "no-counter"])
def test_the_gauge_is_counted_where_the_counter_will_not_do(tmp_path, nvml, fault):
    summary = record(tmp_path, {**nvml, "STAND_IN_FAULT": fault})
    assert [meter["name"] for meter in summary["meters"] if meter["counted"]] == ["gpu0.power"]
    assert summary["energy_j"] == approx(60 * summary["duration_s"])


def test_an_old_driver_gives_its_averaged_power(tmp_path, nvml):
    summary = record(tmp_path, {**nvml, "STAND_IN_FAULT": "old-driver"}, 0.3)
    assert by_name(summary["meters"])["gpu0.power"]["mean_w"] == approx(60)


def test_a_refused_gpu_is_named_and_the_others_are_recorded(tmp_path, nvml):
    summary = record(tmp_path, {**nvml, "STAND_IN_FAULT": "refused", "STAND_IN_GPUS": "2"}, 0.3)
    assert list(counted_w(summary)) == ["GPU-bb-0000"]
    assert warned(summary, "refused GPU 0")


def test_a_lost_gpu_shows_in_the_coverage(tmp_path, nvml):
    summary = record(tmp_path, {**nvml, "STAND_IN_FAULT": "lost"}, 2)
    assert summary["meters"][0]["coverage"] < 0.3
    assert warned(summary, "gpu0 gave no value")
    assert warned(summary, "covers", "of other")


@pytest.fixture
def gpus(nvml, monkeypatch):
    """Load the stand-in here. Return what sets it up, which in turn returns what sets its clock."""
    monkeypatch.setattr(pynvml, "nvmlLib", ctypes.CDLL(f"{nvml['LD_LIBRARY_PATH']}/libnvidia-ml.so.1"))
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer_cache", {})

    def set_up(visible=None, **settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"STAND_IN_{name.upper()}", str(value))
        if visible is not None:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        return lambda t: monkeypatch.setenv("STAND_IN_NOW_NS", str(round(t * 1e9)))

    return set_up


@pytest.mark.parametrize("rails", [{"CPU": 130}, {"Module": 600, "Grace": 160, "CPU": 130, "SysIO": 5}])
def test_f9_the_counter_of_a_grace_hopper_is_its_module(tmp_path, gpus, rails):
    grace(tmp_path, 0, **rails)
    summary = measure(tmp_path, gpus(fault="grace", w=420))
    assert subsystems(summary) == approx({"accelerator": 4200, "cpu": 1300, "module": 500})
    assert summary["energy_j"] == counted(summary)["gpu0.module"] == approx(6000)
    assert by_name(summary["meters"])["gpu0.module.power"]["energy_j"] == approx(6000)
    assert summary["warnings"] == []


@pytest.mark.parametrize(
    ("fault", "module"), [("frozen", "gpu0.module.power"), ("no-counter old-driver", "socket0.module")]
)
def test_f9_a_module_without_its_counter_has_its_gauges(tmp_path, gpus, fault, module):
    grace(tmp_path, 0, Module=600, CPU=130)
    summary = measure(tmp_path, gpus(fault=f"grace {fault}", w=420))
    assert counted(summary) == approx({module: 6000, "gpu0.power": 4200, "socket0.cpu": 1300})
    assert summary["energy_j"] == approx(6000)


def test_f9_each_gpu_joins_its_own_socket(tmp_path, gpus):
    grace(tmp_path, 0, Module=600, Grace=160, CPU=130)
    grace(tmp_path, 1, Module=250, Grace=50, CPU=40)
    set_time = gpus("1", fault="grace", gpus=2)
    unplaced = measure(tmp_path, set_time)
    assert unplaced["energy_j"] == approx(2500)
    assert warned(unplaced, "socket1.cpu", "socket of each GPU is unknown")

    pci_device(tmp_path, "nvidia", "0019:01:00.0", numa_node=1)
    summary = measure(tmp_path, set_time)
    assert subsystems(summary) == approx({"accelerator": 700, "cpu": 1700, "module": 1700})
    assert warned(summary, "socket0.module", "no GPU of the job")


def test_two_gpus_of_one_blackwell_module_do_not_count_it_twice(tmp_path, gpus):
    grace(tmp_path, 0, Module=310, CPU=130)
    summary = measure(tmp_path, gpus(fault="grace", gpus=2, architecture=10))
    assert subsystems(summary) == approx({"accelerator": 1300, "cpu": 1300, "module": 500})
    assert warned(summary, "gpu1's counter", "unknown")


@pytest.mark.parametrize(
    ("visible", "wanted", "expected_j"),
    [
        ("3,2", {}, {"gpu3": 4000, "gpu2": 3000}),
        ("GPU-cc", {}, {"gpu2": 3000}),
        ("3,GPU-dd,9,0", {}, {"gpu3": 4000}),
        ("3,2", {"device_uuid": "GPU-cc-0000"}, {"gpu2": 3000}),
    ],
)
def test_f10_the_jobs_gpus_are_counted_in_its_order(tmp_path, gpus, visible, wanted, expected_j):
    summary = measure(tmp_path, gpus(visible, gpus=4), **wanted)
    assert list(counted(summary).items()) == list(expected_j.items())
    assert summary["energy_j"] == sum(expected_j.values())


@pytest.mark.parametrize("visible", ["GPU-zz", "MIG-99"])
def test_f10_an_unknown_device_is_refused_with_the_known_ones(tmp_path, gpus, visible):
    gpus(visible, gpus=2, fault="mig")
    with pytest.raises(InputError, match=rf"{visible}.*GPU-aa-0000, GPU-bb-0000, MIG-11-0000"):
        find(tmp_path)


def test_f10_a_refused_gpu_takes_no_number(tmp_path, gpus):
    assert counted(measure(tmp_path, gpus("0", gpus=3, fault="refused"))) == {"gpu1": 700}


@pytest.mark.parametrize(
    ("visible", "uuid"),
    [
        ("MIG-11-0000,MIG-22-0000,MIG-33", None),
        ("MIG-GPU-aa-0000/1/0", None),
        (None, "MIG-22-0000"),
        (None, "GPU-22-0000"),
    ],
)
def test_f11_mig_instances_count_their_board_once(tmp_path, gpus, visible, uuid):
    summary = measure(tmp_path, gpus(visible, gpus=2, fault="mig", w=210), device_uuid=uuid)
    assert counted(summary) == {"gpu0": 2100}
    assert (summary["meters"][0]["sensor"], summary["meters"][0]["shared"]) == ("GPU-aa-0000", True)
    assert warned(summary, "power per instance is not measured")


@pytest.mark.parametrize(
    ("fault", "expected_j", "is_said"),
    [("", (1000, 100), False), ("no-counter", (1000, 100), False), ("no-counter old-driver", (800, 300), True)],
)
def test_f16_the_one_second_mean_is_the_last_resort(tmp_path, gpus, fault, expected_j, is_said):
    curve = write(tmp_path / "curve", "2000000000 500\n4000000000 100\n")
    set_time = gpus(fault=f"one-second-mean {fault}", w=100, curve=curve, ripple_w=0)
    times = [2, 2.5, 3, 3.5, 3.999, 4, 4.5, 5]
    summary = measure(tmp_path, set_time, times, [interval("busy", 2, 4), interval("after", 4, 5)])
    assert [phase["energy_j"] for phase in summary["phases"]] == approx(expected_j, abs=0.5)
    assert warned(summary, "mean power over the last second") == is_said


@pytest.mark.parametrize(
    ("architecture", "capability", "window_s"), [(5, 70, 0.01), (6, 75, 0.1), (7, 80, 0.025), (7, 86, 1), (9, 90, 1)]
)
def test_f16_the_window_follows_the_architecture(tmp_path, gpus, architecture, capability, window_s):
    gpus(fault="old-driver", architecture=architecture, capability=capability)
    assert [channel.meter.window_s for channel in find(tmp_path)["nvml"].channels[:2]] == [None, window_s]


def test_conditions_are_those_that_the_gpu_gives(tmp_path, gpus):
    gpus()
    given = {"sm_clock": 1755, "memory_clock": 2619, "temperature": 61, "memory_used": 30e9, "power_limit": 700}
    given = {f"gpu0.{name}": value for name, value in {**given, "throttling": 0x4}.items()}
    assert conditions(find(tmp_path)["nvml"]) == {**given, "gpu0.utilisation": 97}
    gpus(fault="mig")
    assert conditions(find(tmp_path)["nvml"]) == given


def test_crays_accelerators_give_way_to_nvml(tmp_path, gpus):
    set_gpu_time = gpus()

    def set_time(t):
        set_gpu_time(t)
        joules = {"energy": 500, "accel0_energy": 66, "cpu_energy": 100}
        files(tmp_path / "cray/pm_counters", {"freshness": t, **{k: f"{w * (t + 1)} J" for k, w in joules.items()}})

    summary = measure(tmp_path, set_time)
    assert subsystems(summary) == approx({"accelerator": 600, "cpu": 1000, "node": 3400})
    assert warned(summary, "cray.accel0", "not counted")


@pytest.mark.parametrize(("name", "total_j"), [("NVIDIA Thor", 620), ("NVIDIA RTX A6000", 1220)])
def test_a_jetsons_own_gpu_is_not_added_to_its_rail(tmp_path, gpus, name, total_j):
    rail = {"in1_label": "VDD_GPU", "in1_input": 20_000, "curr1_input": 3100}
    files(tmp_path / "bus/i2c/drivers/ina3221/2-0040/hwmon/hwmon1", rail)
    assert measure(tmp_path, gpus(name=name))["energy_j"] == approx(total_j)


@pytest.mark.parametrize("fault", ["", "old-driver", "grace"])
def test_reads_together_and_alone_give_what_the_binding_gives(tmp_path, gpus, fault):
    set_time = gpus(gpus=4, fault=fault)
    set_time(1)
    source = find(tmp_path)["nvml"]
    channels = [channel for channel in source.channels if not channel.meter.is_condition]
    read_all = source.read_together([channel.read for channel in channels])
    set_time(10**6)
    assert read_all()[1::2] == [channel.read() for channel in channels]
    handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(4))
    counters = [channel.read() for channel in channels if channel.meter.quantity == "energy"]
    assert counters == list(map(pynvml.nvmlDeviceGetTotalEnergyConsumption, handles))
    assert min(counters) > 2**32


@pytest.mark.parametrize("settings", [{"fault": "no-counter"}, {"fault": "old-driver"}, {"w": 0}])
def test_a_read_that_fails_never_repeats_the_last_value(tmp_path, gpus, settings):
    gpus()
    source = find(tmp_path)["nvml"]
    reads = [channel.read for channel in source.channels[:2]]
    read_all = source.read_together(reads)
    assert read_all()[3] == 60_000
    gpus(**settings)
    assert read_all() is None
    with pytest.raises((pynvml.NVMLError, ValueError)):
        [read() for read in reads]
