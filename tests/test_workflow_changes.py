"""What the workflow does about failures, kills and edits. These studies load no PyTorch."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading

import pandas as pd
import psutil
import pytest
from pytest import approx

from helpers import ROOT, TABLES_ONLY, WATTATHLON, cli, contents, mlperf_run, wait_until, write, write_study
from wattathlon import bundle
from wattathlon.launch.lock import host_lock
from wattathlon.pipeline.freshness import code_fingerprint

SHELL_STUDY = """
    platforms: [here]
    benchmarks:
      own: {workload: command, command: "sh job.sh {step}", grid: {step: [1, 2, 3]}}
"""


def runs_of(folder):
    return pd.read_csv(folder / "results" / "tables" / "runs.csv").query("status != 'setup'")


def steps_run(folder):
    return (folder / "steps").read_text().split()


def test_a_failure_is_a_result_until_a_retry_is_asked_for(tmp_path):
    write_study(tmp_path, SHELL_STUDY)
    write(tmp_path / "job.sh", "echo $1 >> steps; test $1 != 2 -o -e fixed")
    done = cli("run", "-d", tmp_path, status=1)
    assert "own on here (step=2): failed: the command exited with status 1" in done.stdout
    assert "exited with status 1" in (tmp_path / "results" / "report.html").read_text()
    assert json.loads(cli("status", "-d", tmp_path, "--json").stdout)["runs"] == {
        "complete": 2,
        "failed": 1,
        "pending": 0,
    }
    (tmp_path / "fixed").touch()
    cli("run", "-d", tmp_path, status=1)
    assert len(steps_run(tmp_path)) == 3
    cli("run", "-d", tmp_path, "--retry-failed", *TABLES_ONLY)
    assert steps_run(tmp_path)[3:] == ["2"]
    tries = runs_of(tmp_path).query("param_step == 2")
    assert dict(zip(tries.status, tries.counted, strict=True)) == {"failed": 0, "complete": 1}


def test_plain_snakemake_sets_the_same_exit_statuses(tmp_path):
    def snakemake(*arguments):
        command = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", "--cores", "all", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    write_study(tmp_path, "platforms: here\nbenchmarks: {own: {workload: command, command: 'false'}}")
    refused = snakemake("--config", "benchmark=onw")
    assert (refused.returncode, "Did you mean 'own'" in refused.stderr, "Traceback" in refused.stderr) == (
        2,
        True,
        False,
    )
    failed = snakemake()
    assert (failed.returncode, "Traceback" in failed.stderr) == (1, False)
    assert "Runs: 1 failed" in " ".join((tmp_path / "results" / "report.html").read_text().split())


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_study_resumes_at_the_run_that_was_cut_short(tmp_path, how):
    write_study(tmp_path, SHELL_STUDY)
    write(tmp_path / "job.sh", "echo $1 >> steps; if [ $(wc -l < steps) = 2 ]; then touch hung; sleep 600; fi")
    with subprocess.Popen([*WATTATHLON, "run", "-d", tmp_path], start_new_session=True, stderr=subprocess.PIPE) as run:
        wait_until((tmp_path / "hung").exists)
        below = psutil.Process(run.pid).children(recursive=True)
        (os.kill if how == signal.SIGTERM else os.killpg)(run.pid, how)
        assert b"Traceback" not in run.stderr.read()
    wait_until(lambda: not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in below))
    cli("run", "-d", tmp_path, *TABLES_ONLY)
    first, cut_short, again, last = steps_run(tmp_path)
    assert (again, sorted([first, again, last])) == (cut_short, ["1", "2", "3"])
    assert runs_of(tmp_path).status.value_counts().to_dict() == {"complete": 3, "incomplete": 1}


def test_edits_and_new_recordings_rederive_and_measure_nothing(tmp_path):
    platform = "logs: [{path: ../../log, benchmark: resnet}]\n"
    write_study(tmp_path, "platforms: lab", lab=platform)
    mlperf_run(tmp_path / "log")
    cli("run", "-d", tmp_path)
    results, raw = tmp_path / "results", contents(tmp_path / "results" / "raw")

    write_study(
        tmp_path, "platforms: lab", lab=platform.replace("resnet", "vision") + "meters: {wall: {subsystem: rack}}"
    )
    cli("run", "-d", tmp_path)
    assert contents(results / "raw") == raw
    assert pd.read_csv(results / "tables" / "energy.csv")[["benchmark", "subsystem"]].values.tolist() == [
        ["vision", "rack"]
    ]
    assert not list(results.glob("*/*resnet*.*"))

    (results / "figures" / "comparison.vision.png").unlink()
    cli("run", "-d", tmp_path)
    assert (results / "figures" / "comparison.vision.png").exists()

    for copy in ("theirs", "theirs-again"):
        shutil.copytree(ROOT / "tests" / "formats" / "recording-1", results / "raw" / copy)
    cli("run", "-d", tmp_path, *TABLES_ONLY)
    assert runs_of(tmp_path).energy_j.tolist() == approx([1600, 862.5])

    mlperf_run(tmp_path / "log", watts=[100] * 7)
    cli("run", "-d", tmp_path, *TABLES_ONLY)
    assert sorted(runs_of(tmp_path).query("counted == 1").energy_j) == approx([300, 1600])
    assert raw.items() < contents(results / "raw").items()

    write(results / "raw" / next(name for name in raw if name.endswith("spl.txt")), "edited")
    assert "not the files that were imported" in cli("run", "-d", tmp_path, status=2).stderr


def test_runs_that_left_the_study_keep_their_meters_and_follow_a_new_name(tmp_path):
    study = "platforms: [here, there]\nbenchmarks: {old: {workload: idle, grid: {duration_s: 0.1}}}"
    write_study(tmp_path, study, here="device: cpu", there="device: cpu")
    cli("run", "-d", tmp_path, *TABLES_ONLY)
    write_study(tmp_path, study.replace(", there", "").replace("old", "new"), there="boundary: system")
    cli("run", "-d", tmp_path, *TABLES_ONLY)
    runs = runs_of(tmp_path).set_index("platform")
    assert (runs.boundary["there"], set(runs.benchmark)) == ("system", {"new"})


def test_a_subset_runs_alone(tmp_path):
    write_study(tmp_path, SHELL_STUDY + "      nap: {workload: idle, grid: {duration_s: 0.1}}\n")
    cli("run", "-d", tmp_path, "--platform", "here", "--benchmark", "nap", "--", "--quiet", "rules")
    assert runs_of(tmp_path).benchmark.tolist() == ["nap"]
    assert "3 more not measured yet" in (tmp_path / "results" / "report.html").read_text()


def test_an_edit_to_the_library_changes_its_stages_fingerprint(tmp_path, monkeypatch):
    monkeypatch.setattr(bundle, "PACKAGE", shutil.copytree(bundle.PACKAGE, tmp_path / "package"))
    before = code_fingerprint("analysis"), code_fingerprint("figures")
    write(tmp_path / "package" / "figures" / "theme.py", "edited")
    assert (code_fingerprint("analysis") == before[0], code_fingerprint("figures") == before[1]) == (True, False)


@pytest.mark.parametrize("measuring", [True, False])
def test_nothing_starts_while_the_host_is_measured(capsys, measuring):
    order = []

    def other():
        with host_lock(measuring=measuring):
            order.append("other")

    with host_lock(measuring=True):
        thread = threading.Thread(target=other)
        thread.start()
        wait_until(lambda: order or "Waiting" in capsys.readouterr().out)
        order.append("first")
    thread.join()
    assert order == ["first", "other"]
