"""One small full study, taken through its life."""

import json
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import xarray as xr
from pytest import approx

from helpers import TABLES_ONLY, cli, contents, mlperf_run, write, write_study

STUDY = f"""
    title: Small <b>study</b>
    platforms: [here, logged]
    measure: {{warmup_s: 0, min_phase_s: 0.15, refreshes_per_phase: 1}}
    benchmarks:
      llm:
        workload: llm
        grid: {{batch_size: [1, 2], prompt_tokens: 8, output_tokens: 3}}
      training: {{workload: training, grid: {{batch_size: 2}}}}
      mm:
        workload: primitive
        grid: {{batch_size: [1, 1000000000000], sequence_tokens: 16, width: 64}}
      idle: {{workload: idle, grid: {{duration_s: 0.2}}}}
      own:
        workload: command
        command: [{json.dumps(sys.executable)}, job.py, "{{samples}}"]
        grid: {{samples: 7}}
"""
JOB = """
    import os, sys, time, wattathlon
    print("threads:", os.environ.get("OMP_NUM_THREADS"))
    with wattathlon.phase("fit", samples=int(sys.argv[1])):
        time.sleep(0.2)
"""
ODD_NAME = "=<script>$x$ 50%"
LOGGED = f"name: '{ODD_NAME}'\nlogs: [{{path: ../../log, benchmark: resnet}}]\n"


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study") / "my study"
    cli("init", folder)
    write_study(folder, STUDY, here="device: cpu", logged=LOGGED)
    write(folder / "job.py", JOB)
    mlperf_run(folder / "log")
    assert status_of(folder) == {"complete": 0, "failed": 0, "pending": 8}
    done = cli("run", "-d", folder, env={"OMP_NUM_THREADS": "1"})
    assert re.search(r"\[6/7\] .* left", done.stdout)
    assert "8 complete (1 out of memory or unsupported)" in done.stdout
    return folder


@pytest.fixture
def folder(measured, tmp_path):
    return shutil.copytree(measured, tmp_path / "copy")


def status_of(folder):
    return json.loads(cli("status", "-d", folder, "--json").stdout)["runs"]


def derived(folder):
    files = contents(folder / "results")
    return {name: data for name, data in files.items() if not name.startswith(("raw/", "logs/"))}


def changed_at(folder):
    return {path: path.stat().st_mtime_ns for path in (folder / "results").rglob("*.*")}


def snakemake(folder, *arguments):
    command = [sys.executable, "-m", "snakemake", "--cores", "all", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_dataset_keeps_the_contract(measured):
    study = xr.load_dataset(measured / "results" / "study.nc")
    for name in ("energy", "energy_uncertainty", "basis"):
        assert study[name].dims == ("run", "phase", "subsystem")
    for name in ("total_energy", "coverage", "duration", "tokens", "samples", "flops", "bytes"):
        assert study[name].dims == ("run", "phase")
    assert {"run_id", "status", "platform", "benchmark", "boundary", "param_batch_size"} <= set(study.coords)
    assert pd.Series(study.status).value_counts().to_dict() == {"complete": 7, "setup": 5, "out_of_memory": 1}
    assert study.energy.sum("subsystem", skipna=False).values == approx(study.total_energy.values)
    assert study.duration.dtype == float

    llm = study.isel(run=(study.benchmark == "llm") & (study.status == "complete")).sortby("param_batch_size")
    per_iteration = (llm.tokens / llm.iterations).sel(phase=["prefill", "decode"])
    assert per_iteration.values.tolist() == [[8, 2], [16, 4]]
    assert (llm.total_energy.sel(phase=["prefill", "decode"]) > 0).all()
    assert (llm.duration.sel(phase="load") == 0).all()
    assert float(study.samples.sel(phase="fit").max()) == 7


def test_every_recording_has_a_trace_and_every_figure_a_table(measured):
    results = measured / "results"
    assert sorted(path.stem for path in results.glob("traces/*.nc")) == sorted(p.name for p in results.glob("raw/*"))
    figures = {path.stem for path in results.glob("figures/*.png")}
    assert {"batch.llm", "energy_by_phase.llm", "timeline.llm.here", "comparison.resnet"} <= figures
    assert figures == {path.stem for path in results.glob("figures/*.pdf")}
    assert figures < {path.stem for path in results.glob("tables/*.csv")}
    report = (results / "report.html").read_text()
    assert report.count('src="data:image/png') == len(figures)
    assert not re.search(r"https?://", report)
    assert "out of memory" in report
    assert all((results / link).exists() for link in re.findall(r'href="(?!#|data:)([^"]+)"', report))


def test_the_timeline_holds_the_energy_of_its_recording(measured):
    tables = measured / "results" / "tables"
    timeline = pd.read_csv(tables / "timeline.llm.here.csv")
    total_j = pd.read_csv(tables / "runs.csv").query("benchmark == 'llm'").energy_j.sum()
    assert (timeline.power_w * (timeline.end_s - timeline.start_s)).sum() == approx(total_j, rel=0.02)


def test_users_text_stays_text(measured):
    report = (measured / "results" / "report.html").read_text()
    assert "=&lt;script&gt;$x$ 50%" in report
    assert "<script>" not in report
    assert "<b>study" not in report
    assert f"'{ODD_NAME}" in set(pd.read_csv(measured / "results" / "tables" / "runs.csv").platform)


def test_a_command_sees_the_users_thread_count_not_snakemakes(measured):
    (output,) = (measured / "results" / "raw").glob("here-own-*/output.log")
    assert output.read_text() == "threads: 1\n"


def test_a_second_run_does_nothing(measured):
    before = changed_at(measured)
    cli("run", "-d", measured)
    assert "Nothing to be done" in snakemake(measured).stderr
    assert changed_at(measured) == before


def test_plain_snakemake_rebuilds_the_same_bytes_from_raw_alone(measured, folder):
    for path in [*(folder / "results").iterdir(), folder / ".snakemake", folder / "log"]:
        if path.name != "raw":
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    done = snakemake(folder, "--report-after-run", "--report", "jobs.html")
    assert done.returncode == 0, done.stderr
    assert '"results/report.html"' in (folder / "jobs.html").read_text()
    assert contents(folder / "results" / "raw") == contents(measured / "results" / "raw")
    assert derived(folder) == derived(measured)


def test_a_new_batch_size_measures_only_its_runs(measured, folder):
    write_study(folder, STUDY.replace("[1, 2]", "[3, 1, 2]"))
    assert status_of(folder) == {"complete": 8, "failed": 0, "pending": 1}
    cli("run", "-d", folder, *TABLES_ONLY)
    assert contents(measured / "results" / "raw").items() < contents(folder / "results" / "raw").items()
    runs = pd.read_csv(folder / "results" / "tables" / "runs.csv").query("status != 'setup'")
    assert (len(runs), sorted(runs.query("benchmark == 'llm'").param_batch_size)) == (9, [1, 2, 3])
    assert set(pd.read_csv(folder / "results" / "tables" / "batch.llm.csv").batch_size) == {1, 2, 3}
