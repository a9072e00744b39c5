import json
import os
import signal
import subprocess
from dataclasses import asdict

import kills
import pytest
from pytest import approx

from helpers import EPOCH_NS, WATTATHLON, energy_of, gauge, wait_until, warned, write, write_study
from launching import attempts, measure
from servers import program
from wattathlon.record.format import write_header


def test_killing_only_the_command_stops_its_jobs(tmp_path):
    variables = kills.small_study(tmp_path)
    study = tmp_path / "config" / "config.yaml"
    study.write_text(study.read_text().replace("sleep 0.4", "sleep 600"))
    assert kills.stop(tmp_path, variables, "SIGKILL to the command", lambda: wait_until((tmp_path / "steps").exists))
    assert [one.status for one in kills.live_attempts(tmp_path)] == ["incomplete"]


@pytest.mark.parametrize("seed", [0, 4])
def test_a_study_stopped_at_a_seeded_moment_is_finished_by_the_same_command(tmp_path, seed):
    kills.trial(tmp_path, seed, measuring_s=5, whole_s=10)


def test_a_full_disk_is_named_and_loses_no_finished_run(tmp_path):
    apart = [program("unshare"), *(["-r"] if os.geteuid() else []), "--mount"]
    if subprocess.run([*apart, "true"], capture_output=True).returncode:
        pytest.skip("a small disk needs namespaces")
    folder, disk = tmp_path / "study", tmp_path / "disk"
    variables = kills.small_study(folder)
    disk.mkdir()
    script = 'mount -t tmpfs -o size=96k tmpfs disk && cp -a study/. disk && "$@"; s=$?; cp -a disk/. study; exit $s'
    command = [*apart, "sh", "-c", script, "sh", *WATTATHLON, "run", "-d", disk]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)
    assert (done.returncode, "the disk is full" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert kills.check_that_a_rerun_finishes(folder, variables) >= 1


def test_f21_a_killed_run_keeps_its_whole_rows_and_is_incomplete(tmp_path):
    clocks = {"unix_ns": EPOCH_NS, "monotonic_ns": 0}
    write_header(tmp_path / "r", "killed", "live", "rig", host="rig", **clocks)
    write(tmp_path / "r" / "meters.json", json.dumps({"meters": [asdict(gauge())], "messages": [], "environment": {}}))
    write(tmp_path / "r" / "runs.jsonl", '{"event": "launch_begin", "t": 0}\n')
    write(tmp_path / "r/samples/test.csv", "".join(f"0,{t * 10**9},200\n" for t in range(7)) + "0,7000000000,2")
    opened = {"event": "open", "host": "rig", "rank": 0, **clocks}
    begun = {"event": "begin", "t": 10**9, "id": 0, "name": "train", "thread": 1}
    write(tmp_path / "r" / "phases" / "1.jsonl", f"{json.dumps(opened)}\n{json.dumps(begun)}\n")
    summary = energy_of(tmp_path / "r")
    [train] = summary["phases"]
    assert (train["energy_j"], train["complete"]) == (approx(1000), False)
    assert warned(summary, "cut short")


def test_f22_two_recorders_run_at_once_after_one_was_killed(tmp_path, nvml):
    def start(name, gpu, script):
        command = [*WATTATHLON, "record", "-o", tmp_path / "results" / name, "--", "sh", "-c", script]
        variables = os.environ | nvml | {"STAND_IN_GPUS": "4", "CUDA_VISIBLE_DEVICES": gpu}
        return subprocess.Popen(command, cwd=tmp_path, env=variables, start_new_session=True)

    with start("dead", "1", "touch dead; sleep 600") as dead:
        wait_until((tmp_path / "dead").exists)
        os.killpg(dead.pid, signal.SIGKILL)
    meet = "touch {}; until [ -e a ] && [ -e b ]; do sleep 0.05; done; sleep 1.5"
    both = [start("a", "1", meet.format("a")), start("b", "2", meet.format("b"))]
    assert [one.wait(120) for one in both] == [0, 0]
    for name, watts in ("a", 70), ("b", 300):
        summary = energy_of(tmp_path / "results" / name)
        assert summary["energy_j"] == approx(watts * summary["duration_s"], rel=0.03)
        assert not warned(summary, "damaged")


def test_a_run_that_hangs_fails_at_its_limit_and_the_others_go_on(tmp_path, monkeypatch):
    variables = {kills.MARK: str(tmp_path / "host.lock")}
    monkeypatch.setenv(kills.MARK, variables[kills.MARK])
    benchmark = {"workload": "command", "command": "sh -c 'sleep {s}; true'", "grid": {"s": [0, 600, 0.1]}}
    study = {"platforms": "here", "measure": {"run_limit_s": 4}, "benchmarks": {"own": benchmark}}
    write_study(tmp_path, json.dumps(study))
    assert measure(tmp_path) == []
    found = {one.run.parameters["s"]: one for one in attempts(tmp_path)}
    assert {seconds: one.status for seconds, one in found.items()} == {0: "complete", 600: "failed", 0.1: "complete"}
    assert "`measure.run_limit_s`, 4 s" in found[600].reason
    wait_until(lambda: not kills.processes_of(variables))
