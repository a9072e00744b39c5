"""`wattathlon record` through the real pynvml and a stand-in library."""

import json
import sys

import pytest
from pytest import approx

from helpers import ROOT, by_name, cli, energy_json, warned, write


def record(folder, env, seconds=1.5, options=()):
    cli("record", "-o", folder / "recording", *options, "--", "sleep", seconds, env=env)
    return energy_json(folder / "recording")


def counted_w(summary):
    return {meter["sensor"]: meter["mean_w"] for meter in summary["meters"] if meter["counted"]}


def test_every_phase_is_within_one_percent(tmp_path, nvml):
    def worst_error(folder):
        env = {**nvml, "STAND_IN_CURVE": str(write(folder / "curve", ""))}
        done = cli("record", "-o", folder / "r", "--", sys.executable, ROOT / "tests/stand_ins/load.py", env=env)
        summary = energy_json(folder / "r")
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


@pytest.mark.parametrize("fault", ["frozen", "no-counter", "grace"])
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
