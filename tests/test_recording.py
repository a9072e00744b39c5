import json
import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from pytest import approx

import wattathlon
from helpers import ROOT, WATTATHLON, by_name, cli, contents, energy_json, wait_until, warned, write
from wattathlon.attribution.attribute import attribute_traces
from wattathlon.attribution.summary import summarise
from wattathlon.dataset.trace import make_trace, read_recording, read_series, write_trace
from wattathlon.errors import InputError
from wattathlon.readers import read_path
from wattathlon.study.spec import Platform

FORMATS = ROOT / "tests" / "formats"
VERSION_1 = FORMATS / "recording-1"


def record_script(folder, script, status=0, **options):
    path = write(folder / "job.py", script)
    done = cli("record", "-o", folder / "r", "--", sys.executable, path, status=status, **options)
    return done, energy_json(folder / "r")


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_phase_does_nothing_when_not_recorded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with wattathlon.phase("train", samples="any", sync=lambda: pytest.fail("it synchronised")) as marked:
        marked.add(tokens=1)
    assert list(tmp_path.iterdir()) == []


def test_phases_work_counts_threads_and_forks_are_recorded(tmp_path):
    script = """
        import os, threading, time, wattathlon
        @wattathlon.phase("save")
        def save():
            time.sleep(0.05)
        with wattathlon.phase("train, \\"fast\\"\\n", samples=64, note="text") as train:
            for _ in range(3):
                with wattathlon.phase("step", tokens=2):
                    time.sleep(0.05)
            saver = threading.Thread(target=save)
            saver.start(), saver.join()
            train.add(samples=1)
            child = os.fork()
        if not child:
            os._exit(0)
        os.wait()
        print("its own output")
    """
    done, summary = record_script(tmp_path, script)
    assert done.stdout == "its own output\n"
    assert "note='text' is not a count" in done.stderr
    found = [(phase["name"], phase["instances"], phase["work"]) for phase in summary["phases"]]
    assert found == [('train, "fast"\n', 1, {"samples": 65}), ("step", 3, {"tokens": 6})]
    assert [overlay["name"] for overlay in summary["overlays"]] == ["save"]
    assert sum(row["energy_j"] for row in [*summary["phases"], summary["other"]]) == approx(summary["energy_j"])


def test_a_command_that_fails_keeps_its_recording(tmp_path):
    script = "import wattathlon\nwith wattathlon.phase('train', samples=9):\n    raise SystemExit(3)"
    done, summary = record_script(tmp_path, script, status=1)
    assert "exited with status 3" in done.stderr
    assert (summary["phases"][0]["complete"], summary["phases"][0]["work"]) == (False, {"samples": None})


def test_a_platforms_setup_is_not_stored(tmp_path):
    platform = write(tmp_path / "p.yaml", "setup: export TOKEN=x7Kq2\nrate_hz: 20")
    cli("record", "-o", tmp_path / "r", "--platform", platform, "--", "true")
    assert json.loads((tmp_path / "r" / "recording.json").read_text())["platform_file"] == {"name": "p", "rate_hz": 20}


def test_a_users_files_do_not_shadow_the_recorders_imports(tmp_path):
    write(tmp_path / "pynvml.py", "raise SystemExit('shadowed')")
    subprocess.run([sys.executable, "-P", *WATTATHLON[1:], "record", "-o", "r", "true"], cwd=tmp_path, check=True)
    assert energy_json(tmp_path / "r")["meters"]


def test_an_earlier_recording_is_never_touched(tmp_path):
    shutil.copytree(VERSION_1, tmp_path / "r")
    assert "already holds" in cli("record", "-o", tmp_path / "r", "--", "true", status=2).stderr
    assert contents(tmp_path / "r") == contents(VERSION_1)


@pytest.mark.parametrize(
    ("arguments", "said"), [(["--", "no-such-program"], "not a program"), (["--rate", "0", "--", "true"], "--rate")]
)
def test_bad_arguments_record_nothing(tmp_path, arguments, said):
    assert said in cli("record", "-o", tmp_path / "r", *arguments, status=2).stderr
    assert not (tmp_path / "r").exists()


@pytest.mark.parametrize("victims", ["everything", "the parent"])
def test_a_kill_keeps_what_was_recorded_and_leaves_no_recorder(tmp_path, victims):
    script = (
        "import time, wattathlon\nwith wattathlon.phase('train'):\n time.sleep(1); print(flush=True); time.sleep(60)"
    )
    command = [*WATTATHLON, "record", "-o", tmp_path / "r", "--", sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as parent:
        parent.stdout.readline()
        recorder = next(c for c in psutil.Process(parent.pid).children() if "recorder" in " ".join(c.cmdline()))
        if victims == "everything":
            recorder.kill()
        os.killpg(parent.pid, signal.SIGKILL)
    wait_until(lambda: is_gone(recorder))
    summary = energy_json(tmp_path / "r")
    assert summary["phases"][0]["energy_j"] > 0
    assert not summary["phases"][0]["complete"]
    assert warned(summary, "cut short")


def test_sigterm_reaches_the_command_and_the_recording_is_closed(tmp_path):
    command = [*WATTATHLON, "record", "-o", tmp_path / "r", "--", "sh", "-c", "sleep 0.2; echo; exec sleep 60"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        parent.terminate()
    assert parent.returncode == 1
    assert "signal 15" in read_path(tmp_path / "r").attempts[0].reason


def test_version_1_opens_with_its_values():
    summary = summarise([VERSION_1], None, None, "trapezoid")
    assert {name: phase["energy_j"] for name, phase in by_name(summary["phases"]).items()} == approx(
        {"train": 1000, "save": 200}
    )
    assert summary["energy_j"] == approx(1600)
    assert summary["phases"][0]["subsystems"] == approx({"accelerator": 750, "node": 250})
    assert summary["phases"][0]["work"] == {"samples": 64}
    assert [text for text in summary["warnings"] if "energy of save to 10%" not in text] == []


def test_version_2_opens_with_its_values():
    summary = summarise([FORMATS / "recording-2" / kind for kind in ("live", "telemetry")], None, None, "trapezoid")
    assert summary["other"]["subsystems"] == approx({"accelerator": 612, "unattributed": 1388, "switch": 40})
    assert [(one["name"], one["most"]) for one in summary["conditions"]] == [("amdgpu0.temperature", 64)]
    assert warned(summary, "clock stepped by +2.0 s")


def test_a_trace_of_version_1_opens_with_its_values():
    (entry,) = attribute_traces([FORMATS / "trace-1.nc"])
    assert entry.account.total.joules.sum() == approx(1600)


def test_conditions_are_kept_in_the_trace(tmp_path):
    write_trace(make_trace(read_path(FORMATS / "recording-2" / "live"), Platform()), tmp_path / "trace.nc")
    recording = read_recording(tmp_path / "trace.nc")
    assert [meter.name for meter in (*recording.meters, *recording.conditions)] == ["amdgpu0", "amdgpu0.temperature"]
    assert read_series(tmp_path / "trace.nc", 1).reading.tolist() == [60, 61, 62, 63, 64]


def test_a_recording_cut_at_any_byte_never_gives_a_wrong_watt(tmp_path):
    shutil.copytree(VERSION_1, tmp_path / "r")
    for path in [*(tmp_path / "r").rglob("*.jsonl"), *(tmp_path / "r").rglob("*.csv")]:
        whole = path.read_bytes()
        for length in range(len(whole)):
            path.write_bytes(whole[:length])
            summary = summarise([tmp_path / "r"], None, None, "trapezoid")
            assert [meter["mean_w"] for meter in summary["meters"]] in ([150, 200], [None, 200], [150, None])
        path.write_bytes(whole)


def test_damage_in_the_middle_is_skipped_and_told(tmp_path):
    shutil.copytree(VERSION_1, tmp_path / "r")
    samples = tmp_path / "r" / "samples" / "hwmon.csv"
    samples.write_bytes(samples.read_bytes().replace(b"1,3000000000,2", b"1,30\0\0\0\0"))
    summary = summarise([tmp_path / "r"], None, None, "trapezoid")
    assert summary["energy_j"] == approx(1600)
    assert warned(summary, "hwmon.csv", "line 4")


def test_a_newer_format_names_the_release_that_it_needs(tmp_path):
    write(tmp_path / "recording.json", json.dumps({"format_version": 99, "wattathlon": "7.0"}))
    with pytest.raises(InputError, match=r"version 99 is too new. Install Wattathlon 7.0"):
        read_path(tmp_path)


def test_recorder_and_supervisor_run_on_python_38_with_no_package(tmp_path, python38):
    script = f"""
        import pathlib
        from wattathlon.record.format import Run
        from wattathlon.record.live import live_recording
        from wattathlon.record.meter import Wanted
        from wattathlon.workloads.sweep import Sweep, run_sweep
        with live_recording(pathlib.Path({str(tmp_path / "r")!r}), "r", "old", Wanted()) as live:
            run_sweep(Sweep([Run("x", "idle", "idle", dict(duration_s=0.3))], "cpu", None, 0, 0), live, print)
    """
    subprocess.run(
        [python38, "-B", write(tmp_path / "job.py", script)],
        env={**os.environ, "PYTHONPATH": str(ROOT / "src")},
        check=True,
    )
    assert by_name(energy_json(tmp_path / "r")["phases"])["idle"]["energy_j"] > 0
