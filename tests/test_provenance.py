"""What a recording says of its host, and which of those facts show runs apart."""

import json
import os
import subprocess
import sys
from importlib.metadata import version

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from recorded import record, runs_of, study

from helpers import ROOT, contents, write
from wattathlon.analysis import environments
from wattathlon.archive.comparing import side_of
from wattathlon.archive.deriving import derive
from wattathlon.dataset.identity import changes, environment_of
from wattathlon.files import read_json
from wattathlon.record import provenance as module
from wattathlon.record.format import Attempt, Run
from wattathlon.record.live import live_recording
from wattathlon.record.meter import Wanted
from wattathlon.record.provenance import commit, packages, provenance

STORED = {"cpu": {"governor": "performance"}, "system": {"kernel": "6.1"}, "packages": {"triton": "3", "rich": "13"}}
GPU = {"torch": "2.4", "nvidia_driver": "550", "gpu0.power_limit_w": "400", "gpu0.firmware": "96", "gpu0.serial": "1"}


def test_a_live_recording_has_its_provenance_and_no_variables_value(tmp_path, monkeypatch, nvml):
    for name, value in {**nvml, "A_SECRET": "planted-secret"}.items():
        monkeypatch.setenv(name, value)
    with live_recording(tmp_path, "id", "here", Wanted(rate_hz=7)):
        pass
    stored = read_json(tmp_path / "recording.json")["provenance"]
    assert (stored["packages"]["pytest"], stored["settings"]["rate_hz"]) == (version("pytest"), 7)
    assert (stored["system"]["kernel"], stored["home"]) == (os.uname().release, os.path.expanduser("~"))
    assert not any(b"planted-secret" in content for content in contents(tmp_path).values())
    facts = {"gpu0.model": "Stand-in", "gpu0.uuid": "GPU-aa-0000", "gpu0.power_limit_w": "700", "nvidia_driver": "0.0"}
    assert facts.items() <= read_json(tmp_path / "meters.json")["environment"].items()


def test_the_cpus_that_a_job_may_use_are_part_of_its_environment(monkeypatch):
    found = []
    for cpus in ({0, 1}, {0}, {1}):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, cpus=cpus: cpus, raising=False)
        found.append(module.host_identity())
    assert (changes(*found[:2]), changes(*found[1:])) == ({"usable_cpus": (2, 1)}, {})
    monkeypatch.delattr(os, "sched_getaffinity")
    assert "usable_cpus" not in module.host_identity()


def test_firmware_limits_and_devices_are_read_from_the_host(tmp_path):
    cpu, zone, card = "sys/devices/system/cpu", "sys/class/powercap/intel-rapl:0", "sys/bus/pci/devices/0000:c1:00.0"
    files = {
        "proc/cpuinfo": "model name\t: Example: 9\nmicrocode\t: 0x2b\n\nmodel name\t: Second\n",
        "var/lib/nvpmodel/status": "pmode:0002 fmode:quiet",
        **{"sys/class/dmi/id/bios_version": "2.1", "sys/class/dmi/id/product_serial": "S1"},
        **{f"{cpu}/cpufreq/policy{n}/scaling_governor": name for n, name in enumerate(["powersave", "performance"])},
        f"{cpu}/intel_pstate/no_turbo": "1",
        **{f"{zone}/name": "package-0", f"{zone}/constraint_0_name": "long_term"},
        f"{zone}/constraint_0_power_limit_uw": "205000000",
        **{f"{card}/class": "0x038000", f"{card}/vendor": "0x1002", f"{card}/device": "0x740c"},
        "sys/bus/pci/devices/0000:00:01.0/class": "0x020000",
    }
    for name, text in files.items():
        write(tmp_path / name, text + "\n")
    found = provenance(Wanted(sysfs=str(tmp_path / "sys")), tmp_path)
    assert (found["machine"], found["power_limits_w"]) == (
        {"bios": "2.1", "serial": "S1"},
        {"package-0 long_term": 205},
    )
    assert found["devices"] == [{"pci_address": "0000:c1:00.0", "pci_id": "1002:740c"}]
    write(tmp_path / "recording.json", json.dumps({"provenance": found}))
    expected = {"bios": "2.1", "cpu_microcode": "0x2b", "cpu_governor": "performance, powersave", "cpu_boost": "off"}
    expected |= {"cpu_long_term_limit_w": "205", "power_mode": "pmode:0002"}
    assert expected.items() <= environment_of(tmp_path, {}, []).items()


def test_a_fact_that_cannot_be_read_is_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(module.pwd, "getpwuid", {}.__getitem__)
    found = provenance(Wanted(sysfs=str(tmp_path)), tmp_path)
    assert "packages" in found
    assert not {"user", "machine", "devices"} & found.keys()


def test_the_first_installed_version_counts(tmp_path):
    for name in ("a/torch-2.1.0+cu118.dist-info", "b/torch-1.0.dist-info", "b/Old_Tool-0.3-py3.8.egg-info", "b/x"):
        (tmp_path / name).mkdir(parents=True)
    assert packages(["", *(str(tmp_path / name) for name in "abc")]) == {"old-tool": "0.3", "torch": "2.1.0+cu118"}


def test_the_commit_is_that_of_the_clone_or_of_the_shipped_copy(tmp_path):
    def git(*words):
        named = ["git", "-C", tmp_path, "-c", "user.name=x", "-c", "user.email=x@example.org", *words]
        return subprocess.run(named, check=True, capture_output=True, text=True).stdout.strip()

    package, uncached = write(tmp_path / "src" / "wattathlon" / "__init__.py", "").parent, commit.__wrapped__
    assert uncached(package) is None
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "x"]):
        git(*words)
    assert uncached(package) == git("rev-parse", "HEAD")
    write(package / "__init__.py", "edited")
    assert uncached(package) == git("rev-parse", "HEAD") + "-dirty"
    write(package / "COMMIT", "abc123\n")
    assert uncached(package) == "abc123"


def test_it_is_gathered_on_python_3_8(python38):
    script = "from wattathlon.record.provenance import *; print(provenance(Wanted())['python']['version'])"
    env = {**os.environ, "PYTHONPATH": str(ROOT / "src")}
    assert subprocess.run([python38, "-B", "-c", script], env=env, capture_output=True).stdout.startswith(b"3.8.")


@pytest.mark.parametrize(
    ("second", "change"),
    [
        ({"stated": GPU | {"nvidia_driver": "560"}}, "nvidia_driver: 550 to 560"),
        ({"stated": GPU | {"gpu0.power_limit_w": "250"}}, "device_power_limit_w: 400 to 250"),
        ({"stated": GPU | {"gpu0.firmware": "97", "torch": "2.5"}}, "device_firmware: 96 to 97; torch: 2.4 to 2.5"),
        ({"provenance": {"cpu": {"governor": "powersave"}}}, "cpu_governor: performance to powersave"),
        ({"provenance": {"packages": {"triton": "4"}}}, "triton: 3 to 4"),
        ({"results": {"model_revision": "bbb"}}, "revision of None@main: aaa to bbb"),
        ({"provenance": {"packages": {"rich": "14"}, "system": {"kernel": "6.2"}}, "host": "node-2"}, None),
        ({"stated": {key.replace("gpu0", "gpu3"): value for key, value in GPU.items()} | {"gpu3.serial": "2"}}, None),
        ({"stated": {"nvidia_driver": "550"}, "provenance": {}, "results": {}, "hour": -1}, None),
    ],
)
def test_only_a_change_that_matters_shows_runs_apart(tmp_path, second, change):
    first = {"stated": GPU, "provenance": STORED, "results": {"model_revision": "aaa"}}
    record(study(tmp_path), runs=runs_of("rig", [1]), **first)
    record(tmp_path, runs=runs_of("rig", [2]), **{**first, "hour": 1, **second})
    results = side_of(tmp_path).results
    (benchmark,) = results.benchmarks()
    assert set(benchmark.runs.system) == ({"rig (environment 1)", "rig (environment 2)"} if change else {"rig"})
    assert environments.table(results.runs).frame.changed.tolist() == (["", change] if change else [""])


def test_a_commands_framework_counts_only_if_it_runs_python(tmp_path):
    write(tmp_path / "recording.json", json.dumps({"provenance": {"packages": {"jax": "0.4", "rich": "13"}}}))
    write(tmp_path / "hosts" / "1" / "recording.json", json.dumps({"provenance": {"packages": {"jax": "0.5"}}}))
    for command, expected in ((f"{sys.executable} train", {"jax": "0.4, 0.5"}), ("./solver", {})):
        assert environment_of(tmp_path, {}, [Attempt(Run("", "", "command", {"command": command}), 0)]) == expected


@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.integers(0, 1)), min_size=1, max_size=6))
def test_runs_that_contradict_each_other_are_never_pooled_and_no_others_are_split(facts):
    texts = [json.dumps(one, sort_keys=True) for one in facts]
    order = range(len(facts))
    runs = pd.DataFrame({"environment": texts, "start": order, "run": order, "platform": "p", "status": "complete"})
    numbers = environments.numbers_of(runs)
    conflicts = [(i, j) for i in order for j in order if changes(facts[i], facts[j])]
    assert all(numbers[i] != numbers[j] for i, j in conflicts)
    assert conflicts or set(numbers) == {1}


def blank_figure(table, folder, systems):
    path = write(folder / f"{table.name}.png", "")
    Image.new("RGB", (2, 2)).save(path)
    return [path]


def test_the_report_says_what_changed_as_text(tmp_path, monkeypatch):
    wrapped = "{device: cpu, wrapper: /bin/env TOKEN=planted}"
    record(study(tmp_path, text=wrapped), stated={"nvidia_driver": "550"})
    record(tmp_path, runs=runs_of("rig", [2]), hour=30, stated={"nvidia_driver": "<b>560"})
    monkeypatch.setattr("wattathlon.figures.draw", blank_figure)
    monkeypatch.setattr("wattathlon.archive.deriving.MOST_WORKERS", 1)
    derive(tmp_path, figures=True)
    page = (tmp_path / "results" / "report.html").read_text()
    assert "From environment 1: <b>nvidia_driver: 550 to &lt;b&gt;560</b>" in page
    assert ("Its file has a wrapper: env<" in page, "planted" in page) == (True, False)
    table = pd.read_csv(tmp_path / "results" / "tables" / "environments.csv")
    assert table[["attempts", "counted", "first_day"]].to_numpy().tolist() == [
        [2, 1, "2023-11-14"],
        [1, 1, "2023-11-16"],
    ]
