import json
import os
import shutil
import subprocess

import dask
import pytest
import xarray as xr
from pytest import approx

from far_side import slurm, sshd
from helpers import cli, energy_of, wait_until, warned
from launching import IMPORTABLE, MEASURING, attempts, command, meanwhile, measure, over_ssh, statuses, study
from machine_room import rack, values_of
from wattathlon.attribution.attribute import attribute_traces
from wattathlon.cli.doctor import check_and_tell
from wattathlon.dataset.trace import write_trace
from wattathlon.errors import WattathlonError
from wattathlon.host import allocation
from wattathlon.launch.tickets import tickets_in
from wattathlon.record.format import find_recordings, read_header


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with slurm(tmp_path_factory.mktemp("slurm"), nodes=2) as started, pytest.MonkeyPatch.context() as patch:
        for name, value in started.environment.items():
            patch.setenv(name, value)
        patch.setattr("wattathlon.launch.afar.POLL_S", (0.2, 0.2))
        yield started


@pytest.fixture(scope="module")
def login(tmp_path_factory, cluster):
    with sshd(tmp_path_factory.mktemp("login"), environment=cluster.environment) as server:
        yield server


@pytest.fixture
def queued(tmp_path, cluster, python38):
    def platform(**asked):
        place = {"folder": str(tmp_path / "far side"), "lead_address": "127.0.0.1"}
        return {"device": "cpu", "python": python38, "slurm": asked, **place}

    return platform


def recordings(folder):
    return find_recordings(folder / "results" / "raw")


def jobs_of(folder):
    return {read_header(one)["slurm_job"] for one in recordings(folder)}


def held_at_the_second(folder):
    """Return a benchmark of three runs whose second waits the first time, and what tells that it has begun."""
    count = folder / "count"
    script = f'echo {{n}} >>{count}; if [ "$(wc -l <{count})" = 2 ]; then sleep 500; fi'
    benchmarks = {"mine": command(["sh", "-c", script], grid={"n": [1, 2, 3]})}
    return benchmarks, lambda: wait_until(lambda: count.exists() and len(count.read_text().split()) == 2)


def job_of(folder):
    [ticket] = tickets_in(folder / "results" / "raw")
    return ticket.job


def test_one_study_runs_here_over_ssh_and_on_slurm(tmp_path, login, queued, python38):
    lacks = "import importlib.util as u; print([n for n in ('snakemake', 'xarray', 'wattathlon') if u.find_spec(n)])"
    assert login.run(f'{python38} -c "{lacks}"').strip() == "[]"
    benchmarks = {"idle": {"workload": "idle", "grid": {"duration_s": 0.5}}, "mine": command("sleep 0.5")}
    platforms = {"here": {"device": "cpu"}, "box": over_ssh(login, python=python38), "cluster": queued()}
    study(tmp_path, benchmarks, **platforms, away=over_ssh(login, python="/no/python"))
    done = cli("run", "-d", tmp_path, status=1)
    assert "Runs: 6 complete, 0 failed, 2 pending." in done.stdout
    assert done.stdout.count("/no/python was not found") == 2
    with xr.open_dataset(tmp_path / "results" / "study.nc") as dataset:
        runs = dataset.isel(run=dataset.counted)
        assert sorted(runs.platform.values) == sorted([*platforms] * 2)
        assert (runs.run_energy > 0).all()
    assert all(name in (tmp_path / "results" / "report.html").read_text() for name in platforms)


@pytest.fixture
def jobqueue(tmp_path, cluster, monkeypatch):
    monkeypatch.setattr("wattathlon.attribution.cluster.POLL_S", 0.2)
    write_trace(rack(meters=4, seconds=3600, runs=2), tmp_path / "rack.nc")
    import dask_jobqueue  # noqa: F401  Importing it sets its defaults.

    def attribute(**stated):
        stated |= {"shared-temp-directory": str(tmp_path / "keys"), "scheduler-options": {"host": "127.0.0.1"}}
        with dask.config.set({f"jobqueue.slurm.{key}": value for key, value in stated.items()}):
            return attribute_traces([tmp_path / "rack.nc"], scheduler="slurm:1")

    return attribute


def test_dask_workers_in_slurm_jobs_give_what_threads_give(tmp_path, cluster, jobqueue):
    found = jobqueue(**{"worker-extra-args": ["--host=127.0.0.1", "--no-dashboard", "--no-nanny"]})
    assert values_of(found) == values_of(attribute_traces([tmp_path / "rack.nc"]))
    wait_until(lambda: not cluster.run("squeue", "--noheader").strip() and not cluster.strays())
    assert not list((tmp_path / "keys").iterdir())


@pytest.mark.parametrize(
    ("stated", "said"),
    [({"queue": "nowhere"}, "no job was accepted.*nowhere"), ({"python": "/no/python"}, "jobs ended.*/no/python")],
)
def test_dask_workers_that_slurm_cannot_start_are_an_error(jobqueue, stated, said):
    with pytest.raises(WattathlonError, match=f"(?s){said}.*--dask threads"):
        jobqueue(**stated)


def test_a_job_records_each_node_and_what_was_granted(tmp_path, login, queued):
    where = command(["sh", "-c", f"uname -n >>{tmp_path}/hosts-{{nodes}}; sleep 0.3"], each_node=True)
    meters = {"bmc": {"source": "command", "command": "echo 300 W", "each_host": True, "subsystem": "node"}}
    platform = over_ssh(login) | queued(nodes=2) | {"meters": meters}
    study(tmp_path, {"where": where | {"grid": {"nodes": [1, 2]}}}, cluster=platform)
    assert measure(tmp_path) == []
    assert sorted((tmp_path / "hosts-2").read_text().split()) == ["node1", "node2"]
    assert len((tmp_path / "hosts-1").read_text().split()) == 1
    found = {}
    for recording in recordings(tmp_path):
        granted, summary = read_header(recording)["allocation"], energy_of(recording)
        assert granted["exclusive"]
        assert not warned(summary, "other work")
        found[granted["cpus"]] = summary["energy_j"] / summary["duration_s"]
    assert found == {2: approx(300), 4: approx(600)}


@pytest.mark.parametrize("asked", [{"partition": "shared", "support_nodes": 1}, {"exclusive": False}])
def test_meters_are_shared_unless_whole_nodes_are_granted(tmp_path, queued, asked):
    study(tmp_path, {"mine": command("sleep 0.2")}, cluster=queued(**asked))
    assert measure(tmp_path) == []
    [recording] = recordings(tmp_path)
    assert not read_header(recording)["allocation"]["exclusive"]
    assert [meter["shared"] for meter in energy_of(recording)["meters"]] == [True] * (1 + asked.get("support_nodes", 0))


def test_a_split_sweep_outlives_the_terminal_and_is_collected(tmp_path, cluster, queued):
    blocker = cluster.run("sbatch", "--parsable", "-N2", "--exclusive", "--wrap=exec sleep 500").strip()
    benchmarks = {"mine": command(["sh", "-c", f"echo {{n}} >>{tmp_path}/count"], grid={"n": [1, 2, 3]})}
    study(tmp_path, benchmarks, cluster=queued(time_limit_min=10, run_s=200))
    with subprocess.Popen(
        [*MEASURING, tmp_path], env=os.environ | IMPORTABLE, stdout=subprocess.PIPE, text=True
    ) as user:
        assert any("waits in the queue" in line for line in user.stdout)
        user.kill()
    launches = json.loads(cli("status", "-d", tmp_path, "--json").stdout)["launches"]
    assert [len(launch["runs"]) for launch in launches] == [2, 1]
    cluster.run("scancel", blocker)
    wait_until(lambda: (tmp_path / "count").exists())
    assert measure(tmp_path) == []
    assert sorted((tmp_path / "count").read_text().split()) == ["1", "2", "3"]
    assert jobs_of(tmp_path) == {launch["job"] for launch in launches}


def test_scancel_keeps_finished_runs_and_leaves_nothing_running(tmp_path, cluster, queued):
    benchmarks, until_held = held_at_the_second(tmp_path)
    study(tmp_path, benchmarks, cluster=queued(support_nodes=1))
    meanwhile(lambda: (until_held(), cluster.run("scancel", job_of(tmp_path))))
    [problem] = measure(tmp_path)
    assert "was cancelled" in problem
    assert statuses(tmp_path) == ["complete", "incomplete"]
    wait_until(lambda: not cluster.strays())
    assert measure(tmp_path) == []
    assert statuses(tmp_path) == ["complete", "incomplete", "complete", "complete"]


@pytest.mark.parametrize(("partition", "jobs"), [("main", 2), ("requeue", 1)])
def test_a_pre_empted_job_goes_on(tmp_path, cluster, queued, partition, jobs):
    benchmarks, until_held = held_at_the_second(tmp_path)
    study(tmp_path, benchmarks, cluster=queued(partition=partition))

    def pre_empt():
        until_held()
        job = job_of(tmp_path)
        cluster.run("srun", "--partition=urgent", "-N2", "--exclusive", "true")
        if partition == "requeue":
            # A node refuses a job that starts again within the second in which it was stopped.
            cluster.run("scontrol", "update", f"JobId={job}", "StartTime=now+2")

    meanwhile(pre_empt)
    assert measure(tmp_path) == []
    assert statuses(tmp_path) == ["complete", "incomplete", "complete", "complete"]
    assert len({one.run.id for one in attempts(tmp_path) if one.status == "complete"}) == 3
    assert len(jobs_of(tmp_path)) == jobs


def test_a_job_stops_short_of_its_time_limit_and_the_rest_is_queued_again(tmp_path, queued):
    # The job is told that it began 55 s ago, since Slurm's limits are whole minutes.
    late = f'echo "$(($(date +%s) - 55)) $SLURM_JOB_ID" >../{allocation.BEGUN}'
    platform = queued(time_limit_min=1, run_s=1) | {"setup": late}
    study(tmp_path, {"mine": command("true {n}", grid={"n": [1, 2]})}, cluster=platform)
    assert measure(tmp_path) == []
    assert statuses(tmp_path) == ["complete"] * 2
    assert len(jobs_of(tmp_path)) == 2


def test_a_refused_job_and_a_missing_python_give_their_causes(tmp_path, queued):
    platforms = {"refused": queued(partition="no such"), "lacking": queued() | {"python": "/no/python"}}
    study(tmp_path, {"mine": command("true")}, **platforms)
    refused, lacking = measure(tmp_path)
    assert "sbatch refused" in refused
    assert "invalid partition specified: no such" in refused
    assert "ended as FAILED.\n  | /no/python was not found" in lacking
    assert not tickets_in(tmp_path / "results" / "raw")


def test_doctor_looks_at_a_compute_node(tmp_path, queued, capsys):
    study(tmp_path, {}, good=queued(), large=queued(nodes=3))
    assert check_and_tell("good", tmp_path, None, True) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["host"] in ("node1", "node2")
    assert found["meters"]
    assert check_and_tell("large", tmp_path, None, False) == 1
    assert "sbatch would refuse" in capsys.readouterr().out


def test_a_queued_job_is_found_after_edits_a_new_name_and_a_move(tmp_path, cluster, login, queued):
    blocker = cluster.run("sbatch", "--parsable", "-N2", "--exclusive", "--wrap=exec sleep 500").strip()
    folder, benchmarks = tmp_path / "old", {"mine": command("true")}
    ssh = {"ssh": {"hosts": login.url, "config_file": "ssh_config"}}
    study(folder, benchmarks, cluster=queued() | ssh)
    shutil.copy(login.config_file, folder / "config" / "platforms" / "ssh_config")
    with subprocess.Popen([*MEASURING, folder], env=os.environ | IMPORTABLE, stdout=subprocess.PIPE, text=True) as user:
        assert any("waits in the queue" in line for line in user.stdout)
        user.kill()
    folder = folder.rename(tmp_path / "new")
    job = job_of(folder)
    study(folder, benchmarks, renamed=queued() | ssh)
    assert f"mine on cluster: job {job} with 1 run(s) has not been" in cli("status", "-d", folder).stdout
    study(folder, benchmarks, cluster=queued(time_limit_min=5) | ssh)
    with subprocess.Popen([*MEASURING, folder], env=os.environ | IMPORTABLE, stdout=subprocess.PIPE, text=True) as user:
        assert f"To use the new ones: scancel {job}" in user.stdout.readline()
        cluster.run("scancel", blocker)
        user.communicate()
    assert (statuses(folder), jobs_of(folder)) == (["complete"], {job})
