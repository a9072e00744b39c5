"""The platform, study and job files in config/."""

import os
import re
import runpy
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from helpers import ROOT, gauge, write
from wattathlon.cli.study import run_study
from wattathlon.host.devices import ANSWERS_VARIABLE
from wattathlon.launch.shipping import start_script
from wattathlon.pipeline.request import Request
from wattathlon.readers.matching import Line, phases_in
from wattathlon.record.meter import Wanted
from wattathlon.record.meters import cpu_model, meters_of
from wattathlon.study.document import Document
from wattathlon.study.ledger import Ledger
from wattathlon.study.meters import apply_settings
from wattathlon.study.plan import load_plan
from wattathlon.study.platforms import load_platform
from wattathlon.workloads.command import arguments

CONFIG = ROOT / "config"
STUDIES = [CONFIG / "config.yaml", *sorted(CONFIG.glob("studies/*.yaml"))]
SOURCES = {
    "a100": "nvml",
    "h100": "nvml",
    "mi300x": "amdsmi",
    "gaudi": "hlml",
    "tpu-v5e": None,
    "ipu": "graphcore",
    "cs-2": "wafer",
    "cs-3": "pdus",
    "sambanova": "pdus",
    "groq": "pdus",
}


def platform_of(name):
    return load_platform(Document(CONFIG / "platforms" / f"{name}.yaml"))


def program_in(folder, name, script):
    write(folder / name, f"#!/bin/sh\n{script}\n").chmod(0o755)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A study folder, which is the working folder, and whose `bin` leads the PATH."""
    shutil.copytree(CONFIG, tmp_path / "config")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return tmp_path


def planned(folder, study, benchmark, **parameters):
    """Return the words of a point's command, and its benchmark's phases."""
    plan = load_plan(folder / "config" / "studies" / f"{study}.yaml", folder, Ledger(folder / "raw"))
    runs = (run for run in plan.select([], [benchmark])[0].runs if parameters.items() <= run.parameters.items())
    run = next(runs)
    words = arguments(run.parameters["command"], {"seed": run.seed, **run.parameters})
    return words, plan.study.benchmarks[benchmark].phases


def phases_of(printed, patterns):
    """Take each line to come a nanosecond after the last."""
    lines, warnings = [Line(number, number, text) for number, text in enumerate(printed.splitlines())], []
    found = phases_in(lines, patterns, len(lines), True, warnings)
    assert not warnings
    return found


@pytest.mark.parametrize("path", sorted(CONFIG.glob("platforms/**/*.yaml")), ids=lambda path: path.stem)
def test_a_platform_validates(path):
    assert load_platform(Document(path)).description


@pytest.mark.parametrize("study", STUDIES, ids=lambda path: path.stem)
def test_a_study_plans_and_contacts_no_host(study, folder, monkeypatch, capsys):
    reached = []

    def refuse(*arguments):
        reached.append(arguments)
        raise OSError("no network")

    for owner, name in (socket, "getaddrinfo"), (socket.socket, "connect"), (socket.socket, "sendto"):
        monkeypatch.setattr(owner, name, refuse)
    for name in ("ssh", "sbatch", "srun", "squeue", "cszoo", "llama-server"):
        program_in(folder / "bin", name, f"touch '{folder}/started'; exit 1")
    # PyTorch would take seconds to give this answer.
    monkeypatch.setenv(ANSWERS_VARIABLE, '{"auto": {"name": "cpu", "uuid": null}}')
    assert run_study(folder, Request(study=folder / study.relative_to(ROOT)), True, []) == 0
    assert re.search(r"To measure or import: [1-9]", capsys.readouterr().out)
    assert not reached
    assert not (folder / "started").exists()


def test_the_two_studies_give_every_system_work(folder):
    plans = [
        load_plan(CONFIG / "studies" / f"{name}.yaml", folder, Ledger(folder / "raw"))
        for name in ("training", "systems")
    ]
    assert {job.platform for plan in plans for job in plan.jobs if job.runs} >= SOURCES.keys()


@pytest.mark.parametrize("name", SOURCES)
def test_a_system_names_only_placeholder_hosts(name):
    ssh = platform_of(name).ssh
    assert all(host.endswith(".example") for host in [*ssh.hosts, *ssh.options.values()])


@pytest.mark.parametrize(("name", "source"), SOURCES.items())
def test_a_host_never_passes_for_its_system(name, source):
    host = [*meters_of({"": cpu_model.find(Wanted(10))}), gauge("package-0", "cpu", source="rapl")]
    own = [gauge(f"device{number}", source=source) for number in range(2 if source else 0)]
    arranged = apply_settings([*host, *own], platform_of(name).meters)
    assert [meter.name for meter in arranged if meter.counted] == [meter.name for meter in own]


@pytest.mark.parametrize("name", SOURCES)
def test_set_up_is_valid_shell(name):
    assert subprocess.run(["bash", "-n"], input=start_script(platform_of(name)), text=True).returncode == 0


@pytest.mark.parametrize(
    ("name", "wrapper"), [("h100", "apptainer"), ("gaudi", "docker"), ("sambanova", "singularity")]
)
def test_a_container_gets_the_far_folder(name, wrapper, folder):
    program_in(folder / "bin", wrapper, 'printf "%s\\n" "$@"')
    (folder / "far side" / "launch" / "work").mkdir(parents=True)
    script = write(folder / "start.sh", start_script(platform_of(name)))
    words = subprocess.check_output(["bash", script, folder / "far side" / "launch", "mode", "0"], text=True)
    far = str(folder / "far side")
    assert (f"{far}:{far}" if wrapper == "docker" else far) in words.splitlines()


@pytest.mark.parametrize(
    ("study", "benchmark", "params"),
    [("training", "batch-cerebras", r"llama-2-7b-\d+\.yaml"), ("systems", "pretrain", r"llama-2-7b\.yaml")],
)
def test_each_cerebras_repeat_gets_an_empty_model_folder(study, benchmark, params, folder):
    program_in(folder / "bin", "cszoo", 'echo "$@"; ls "$4"; touch "$4/checkpoint_0.mdl"')
    words, _ = planned(folder, study, benchmark)
    for _ in range(2):
        assert re.fullmatch(rf"fit {params} --model_dir .*\n", subprocess.check_output(words, text=True))


def test_sambanova_counts_the_steps_that_it_times(folder):
    words, patterns = planned(folder, "training", "batch-sambanova", batch_size=8)
    assert [words[1]] == platform_of("sambanova").send
    app = ROOT / "tests" / "stand_ins" / "rdu_train_llm.py"
    found = phases_of(subprocess.check_output([sys.executable, *words[1:], "--app", app], text=True), patterns)
    assert [one.name for one in found] == ["load", "compile", "load", "warmup", "train", "checkpoint"]
    assert (found[3].work, found[4].work) == ({}, {"samples": 99 * 8, "tokens": 99 * 8 * 4096})
    assert [path.name for path in folder.iterdir()] == ["config"]


@pytest.mark.parametrize(("app", "cause"), [("raise SystemExit(3)", "status 3"), ("", "named no compiled file")])
def test_sambanova_fails_where_its_app_does(app, cause, folder):
    words, _ = planned(folder, "training", "batch-sambanova")
    command = [sys.executable, *words[1:], "--app", write(folder / "app.py", app)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert cause in done.stderr


@pytest.mark.parametrize(("operation", "flops_per_token"), [("mm", 2 * 64 * 64), ("rsqrt", 64)])
def test_groq_counts_the_calls_that_it_times(operation, flops_per_token, folder, monkeypatch, capsys):
    calls = []

    def groqit(model, inputs, build_name, cache_dir, monitor, num_chips):
        """As in GroqFlow 4.3.1, a call leaves its converted inputs in a file."""

        def built(**given):
            assert model(**given).isfinite().all()
            np.save(state.execution_inputs_file, [{name: one.numpy().astype("float16") for name, one in given.items()}])

        built.state = state = SimpleNamespace(
            execution_inputs_file=Path(cache_dir, "inputs.npy"), compile_dir=Path(cache_dir, build_name, "compile")
        )
        return built

    tsp = SimpleNamespace(create_tsp_runner=lambda path: lambda x: calls.append((x.shape, x.dtype.name)))
    for name, module in {"groqflow": {"groqit": groqit}, "groq": {}, "groq.runner": {"tsp": tsp}}.items():
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(**module))
    words, patterns = planned(folder, "systems", "primitives-groq", operation=operation, sequence_tokens=128)
    assert [words[1]] == platform_of("groq").send
    monkeypatch.setattr(sys, "argv", [*words[1:], "--width", "64", "--seconds", "0.02"])
    runpy.run_path(words[1], run_name="__main__")
    found, timed = phases_of(capsys.readouterr().out, patterns), len(calls) - 1
    assert [one.name for one in found] == ["compile", "warmup", "compute"]
    assert set(calls) == {((128, 64), "float16")}
    assert found[2].work == {"iterations": timed, "tokens": timed * 128, "flops": timed * 128 * flops_per_token}
