"""A study's life, by the commands that its authors, a reviewer and a later reader type."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pandas as pd

from helpers import cli, contents, write, write_study

STUDY = """
    title: Naps
    authors: [{organisation: Example Laboratory}]
    licence: CC-BY-4.0
    platforms: [first]
    measure: {warmup_s: 0.05, min_phase_s: 0.2, max_phase_s: 0.2}
    benchmarks:
      products: {workload: primitive, grid: {model: llama-tiny, operation: mul}}
"""
PYTORCH = ("torch", "functorch", "transformers", "triton", "safetensors")


def python_without_pytorch(folder):
    venv.create(folder, symlinks=True)
    [packages] = folder.glob("lib/*/site-packages")
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if not path.name.startswith(PYTORCH):
            (packages / path.name).symlink_to(path)
    python = folder / "bin" / "python"
    assert b"No module named 'torch'" in subprocess.run([python, "-c", "import torch"], capture_output=True).stderr
    return python


def compared(study):
    assert (study / "results" / "figures" / "comparison.products.png").exists()
    return sorted(pd.read_csv(study / "results" / "tables" / "comparison.products.csv").system)


def test_run_archive_verify_unpack_add_a_platform_and_merge_back(tmp_path):
    ours, theirs, deposit = tmp_path / "ours", tmp_path / "their place", tmp_path / "deposit.zip"
    write_study(ours, STUDY, first="device: cpu")
    cli("run", "-d", ours)
    recorded = contents(ours / "results" / "raw")
    cli("archive", "-d", ours, "-o", deposit)

    reviewer = python_without_pytorch(tmp_path / "reviewer")
    assert reviewer != Path(sys.executable)
    assert json.loads(subprocess.check_output([reviewer, "-m", "wattathlon", "verify", deposit, "--json"]))["holds"]

    cli("unpack", deposit, theirs)
    deposited = contents(theirs / "results" / "raw")
    write(theirs / "config" / "platforms" / "next.yaml", "{device: cpu, threads: 1}")
    study = theirs / "config" / "config.yaml"
    study.write_text(study.read_text().replace("[first]", "[first, next]"))
    told = cli("run", "-d", theirs, "--platform", "next").stdout
    assert "Runs: 1 complete" in told
    assert "'first' came from elsewhere, with 1 of this study's runs" in told
    assert compared(theirs) == ["first", "next"]
    assert deposited.items() <= contents(theirs / "results" / "raw").items()

    assert len(json.loads(cli("merge", theirs, "-d", ours, "--json").stdout)["added"]) == 1
    shutil.rmtree(theirs)
    cli("run", "-d", ours)
    assert compared(ours) == ["first", "next"]
    assert recorded.items() <= contents(ours / "results" / "raw").items()
    assert len(pd.read_csv(ours / "results" / "tables" / "runs.csv").query("status == 'complete'")) == 2
