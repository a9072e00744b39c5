import fcntl
import json
import os
import signal
import subprocess
import sys
from dataclasses import asdict

import kills
import psutil
import pytest
from pytest import approx

from helpers import EPOCH_NS, ROOT, WATTATHLON, energy_of, gauge, wait_until, warned, write, write_study
from launching import attempts, measure, statuses
from servers import program
from wattathlon.pipeline.request import LOCK
from wattathlon.record.format import write_header

# It hangs the first time, in a session of its own, where no signal to a process group reaches it.
HANGING = "import os, time; os.setsid(); os.path.exists('hung') or (open('hung', 'w'), time.sleep(600))"


def hanging_study(folder):
    benchmarks = {"own": {"workload": "command", "command": [sys.executable, "-c", HANGING]}}
    write_study(folder, json.dumps({"platforms": "here", "benchmarks": benchmarks}))
    return {kills.MARK: str(folder / "host.lock")}


def test_killing_only_the_command_stops_its_jobs(tmp_path):
    variables = hanging_study(tmp_path)
    assert kills.stop(tmp_path, variables, "SIGKILL to the command", lambda: wait_until((tmp_path / "hung").exists))
    assert statuses(tmp_path) == ["incomplete"]


def test_a_killed_plain_snakemake_leaves_no_job_and_no_lock(tmp_path):
    variables = hanging_study(tmp_path)
    command = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", "--cores", "1", "--until", "benchmark"]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | variables) as snakemake:
        wait_until((tmp_path / "hung").exists)
        with (tmp_path / LOCK).open() as lock, pytest.raises(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        snakemake.kill()
        wait_until(lambda: not kills.processes_of(variables))
    subprocess.run(command, cwd=tmp_path, env=os.environ | variables, check=True)
    assert statuses(tmp_path) == ["incomplete", "complete"]


@pytest.mark.parametrize("seed", [0, 5])
def test_a_study_stopped_at_a_seeded_moment_is_finished_by_the_same_command(tmp_path, seed):
    kills.trial(tmp_path, seed, measuring_s=5, whole_s=10, most_figures=1)


def test_a_full_disk_is_named_and_loses_no_finished_run(tmp_path):
    apart = [program("unshare"), *(["-r"] if os.geteuid() else []), "--mount"]
    if subprocess.run([*apart, "true"], capture_output=True).returncode:
        pytest.skip("a small disk needs namespaces")
    folder, disk = tmp_path / "study", tmp_path / "disk"
    variables = kills.small_study(folder, most_figures=1)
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


@pytest.mark.parametrize("keeper_signal", [signal.SIGCONT, signal.SIGTERM])
def test_a_recorded_command_does_not_outlive_a_killed_record(tmp_path, keeper_signal):
    variables = {kills.MARK: str(tmp_path / "host.lock")}
    command = [*WATTATHLON, "record", "-o", "r", "--", "sh", "-c", '("$@" &); sleep 600; true', "sh"]
    with subprocess.Popen(
        [*command, sys.executable, "-c", HANGING], cwd=tmp_path, env=os.environ | variables
    ) as record:
        wait_until((tmp_path / "hung").exists)
        [keeper] = [one for one in psutil.Process(record.pid).children() if "keeper" in one.cmdline()]
        keeper.send_signal(keeper_signal)
        record.kill()
    wait_until(lambda: not kills.processes_of(variables))


def test_a_run_that_hangs_fails_at_its_limit_and_the_others_go_on(tmp_path, monkeypatch):
    variables = {kills.MARK: str(tmp_path / "host.lock")}
    monkeypatch.setenv(kills.MARK, variables[kills.MARK])
    command = [sys.executable, "-c", "import os, time; os.setsid(); time.sleep({s})"]
    benchmark = {"workload": "command", "command": command, "grid": {"s": [0, 600, 0.1]}}
    study = {"platforms": "here", "measure": {"run_limit_s": 4}, "benchmarks": {"own": benchmark}}
    write_study(tmp_path, json.dumps(study))
    assert measure(tmp_path) == []
    found = {one.run.parameters["s"]: one for one in attempts(tmp_path)}
    assert {seconds: one.status for seconds, one in found.items()} == {0: "complete", 600: "failed", 0.1: "complete"}
    assert "`measure.run_limit_s`, 4 s" in found[600].reason
    wait_until(lambda: not kills.processes_of(variables))
