"""What planning remembers, and the server that jobs are handed to."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from helpers import ROOT, mlperf_run, wait_until, write, write_study
from many_runs import write_many_runs
from stand_ins.grids import PLAN
from wattathlon.files import read_json
from wattathlon.pipeline.closing import manifest_of
from wattathlon.pipeline.invocation import PREPARED, Invocation
from wattathlon.pipeline.request import DEFAULT_STUDY, RAW, Request, Work
from wattathlon.readers import Log
from wattathlon.record.format import EVENTS
from wattathlon.study import checksums
from wattathlon.study.ledger import Ledger
from wattathlon.study.spec import Platform

SERVING = """
    import os, subprocess, sys, time
    from pathlib import Path
    from wattathlon.pipeline import tasks
    from wattathlon.pipeline.job_server import job_server

    def carry_out(order):
        print(order["task"], os.environ["OWN"], file=sys.stderr, flush=True)
        exec(order["arguments"][0])

    tasks.carry_out = carry_out
    with job_server(Path(), Path("jobs")):
        sys.stdin.read()
"""
HANDING_OVER = """
import sys, types
from wattathlon.pipeline.handover import SERVER, perform
config = {"invocation": "", SERVER: {"socket": "jobs", "prefix": sys.prefix}}
perform(types.SimpleNamespace(config=config, log=["log"], threads=1), "fetch", sys.argv[1])
"""


def work_in(folder):
    return Work.of(Request(study=folder / DEFAULT_STUDY), folder)


def test_a_later_ledger_reads_what_has_grown(tmp_path):
    events = shutil.copytree(ROOT / "tests" / "formats" / "recording-1", tmp_path / "one") / EVENTS
    whole, at_once = events.read_text(), Ledger(tmp_path)
    events.write_text(whole[: whole.index('"run_end"')])
    earlier = Ledger(tmp_path)
    assert Ledger(tmp_path, earlier).holds_the_same(earlier)
    events.write_text(whole)
    later = Ledger(tmp_path, earlier)
    assert not later.holds_the_same(earlier)
    assert later._outcomes == at_once._outcomes != earlier._outcomes


def test_a_log_is_hashed_again_only_when_it_has_changed(tmp_path, monkeypatch):
    write_study(tmp_path, "platforms: lab", lab="logs: [{path: ../../log, benchmark: resnet}]")
    log, hashed, checksum = mlperf_run(tmp_path / "log") / "spl.txt", [], Log.checksum
    (tmp_path / checksums.KEPT).parent.mkdir()
    monkeypatch.setattr(Log, "checksum", lambda one: hashed.append(one) or checksum(one))

    def run_id(settled_ns=0):
        monkeypatch.setattr(checksums, "SETTLED_NS", settled_ns)
        return work_in(tmp_path).selected[0].runs[0].id

    first = run_id()
    assert (run_id(), len(hashed)) == (first, 1)
    assert (run_id(settled_ns=10**12), len(hashed)) == (first, 2)
    before, edited = log.stat(), log.read_text().replace("400.", "500.")
    wait_until(lambda: log.write_text(edited) and log.stat().st_ctime_ns != before.st_ctime_ns)
    os.utime(log, ns=(before.st_atime_ns, before.st_mtime_ns))
    second = run_id()
    write(tmp_path / checksums.KEPT, "[torn")
    assert run_id() == second != first


def test_a_plan_is_handed_over_whole_and_a_finished_benchmark_needs_no_job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = write_many_runs(Path("study"), 50)
    shutil.rmtree(next((folder / RAW).glob("*idle*")))
    work = work_in(folder)
    Invocation.prepare(Request(study=tmp_path / folder / DEFAULT_STUDY), work, folder, tmp_path)
    monkeypatch.chdir(folder)
    handed = Invocation.of_job({"invocation": (tmp_path / PREPARED).read_text()})
    assert handed.plan == work_in(Path.cwd()).plan
    manifests = {job.benchmark: manifest_of(job) for job in handed.plan.jobs}
    assert (len(handed.pending), manifests.pop("idle-0").exists()) == (1, False)
    found = [run["status"] for path in manifests.values() for run in read_json(path)["runs"].values()]
    assert found == ["complete"] * 49


def test_the_report_is_written_again_for_a_new_description_of_a_former_platform():
    def wording(description):
        plan = PLAN.model_copy(update={"former_platforms": {"old": Platform(description=description)}})
        return Invocation.model_construct(plan=plan).wording_fingerprint()

    assert wording("A100") != wording("H100")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a job server")
def test_a_handed_over_job_ends_as_its_own_process_would_and_with_its_script(tmp_path):
    def script(code):
        command, variables = [sys.executable, "-c", HANDING_OVER, code], os.environ | {"OWN": "variable"}
        return subprocess.Popen(command, cwd=tmp_path, env=variables, stderr=subprocess.PIPE, text=True)

    def ending(code):
        with script(code) as done:
            return done.communicate(timeout=120)[1], done.returncode

    serving = [sys.executable, write(tmp_path / "serving.py", SERVING)]
    with subprocess.Popen(serving, cwd=tmp_path, stdin=subprocess.PIPE) as command:
        wait_until((tmp_path / "jobs").exists)
        [server] = psutil.Process(command.pid).children()
        assert ending("sys.exit(3)") == ("fetch variable\n", 3)
        said, status = ending("os.kill(os.getpid(), 9)")
        assert ("ended by signal 9" in said, status) == (True, 1)
        with script("subprocess.run(['sleep', '600'])") as killed:
            wait_until(lambda: len(server.children(recursive=True)) == 2)
            killed.kill()
            killed.communicate(timeout=120)  # It ends once neither the job nor its child holds standard error.
        assert ending("pass") == ("fetch variable\n", 0)
    assert not server.is_running()
