"""The workflow inside another."""

import subprocess
import sys

import pytest

from helpers import mlperf_run, write, write_study

OUTER = """
    from wattathlon.bundle import SNAKEFILE

    configfile: "{configfile}"

    module wattathlon:
        snakefile: str(SNAKEFILE)
        {settings}

    use rule * from wattathlon as wattathlon_*

    onsuccess:
        wattathlon.onsuccess()

    rule paper:
        default_target: True
        input: rules.wattathlon_consolidate.output
        output: "traces.txt"
        shell: "ls results/traces >{{output}}"
"""


@pytest.fixture
def snakemake(tmp_path):
    write_study(tmp_path, "platforms: [logged]", logged="logs: [{path: ../../log, benchmark: resnet}]")
    write(tmp_path / "own.yaml", "journal: any\nwattathlon: {platform: logged}")
    mlperf_run(tmp_path / "log")

    def run(configfile, settings, *arguments):
        write(tmp_path / "Snakefile", OUTER.format(configfile=configfile, settings=settings))
        command = [sys.executable, "-m", "snakemake", "--cores", "1", "--scheduler", "greedy", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_another_workflow_with_a_config_of_its_own_runs_its_rules(snakemake, tmp_path):
    done = snakemake("own.yaml", 'config: config["wattathlon"]', "traces.txt", "--configfile", "own.yaml")
    assert done.returncode == 0, done.stderr
    assert "Runs: 1 complete" in done.stdout
    assert (tmp_path / "traces.txt").read_text().strip().endswith(".nc")


def test_the_study_may_be_the_other_workflows_config_as_the_catalog_deploys_it(snakemake, tmp_path):
    (tmp_path / "config" / "config.yaml").rename(tmp_path / "config" / "other.yaml")
    done = snakemake("config/other.yaml", "config: config", "--dry-run")
    assert done.returncode == 0, done.stderr
    assert "logged/resnet" in done.stdout


def test_a_prefix_is_refused(snakemake):
    assert "takes no `prefix`" in snakemake("own.yaml", 'prefix: "energy"').stderr
