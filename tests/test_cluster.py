"""Attribution on a real `dask.distributed` scheduler. tests/test_slurm.py has it in Slurm jobs."""

import signal
import sys
from contextlib import ExitStack

import pytest
from distributed import Client, get_task_stream

from helpers import cli, mlperf_run, write, write_study
from machine_room import rack, values_of
from servers import accepts, free_port, running
from wattathlon.attribution import attribute, cluster
from wattathlon.attribution.schedulers import SETTING, chosen_scheduler
from wattathlon.dataset.trace import write_trace
from wattathlon.errors import InputError, WattathlonError
from wattathlon.pipeline.stages import Stages
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import load_plan

DIES_AT_ITS_THIRD_TASK = """
    import itertools, os, signal
    from distributed import WorkerPlugin

    class Dying(WorkerPlugin):
        begun = itertools.count(1)

        def transition(self, key, start, finish, **details):
            if finish == "executing" and next(self.begun) == 3:
                os.kill(os.getpid(), signal.SIGKILL)

    async def dask_setup(worker):
        await worker.plugin_add(Dying(), name="dying")
"""


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    """Its address, and the first of its two workers."""
    folder, port = tmp_path_factory.mktemp("dask"), free_port()
    dask, address = [sys.executable, "-m", "dask"], f"tcp://127.0.0.1:{port}"
    private = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", address, *private, "--no-nanny", "--nthreads", 1]
    commands = [
        [*dask, "scheduler", "--port", port, *private],
        [*worker, "--preload", write(folder / "dying.py", DIES_AT_ITS_THIRD_TASK)],
        worker,
    ]
    with ExitStack() as stack:
        servers = [
            stack.enter_context(running(command, lambda: accepts(port), folder / f"{number}.log", cwd=folder))
            for number, command in enumerate(commands)
        ]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, servers[1]


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("racks") / f"{seconds}.nc" for seconds in (1800, 9000)]
    for path in paths:
        write_trace(rack(meters=4, seconds=int(path.stem), runs=2, name=path.stem), path)
    return paths


def test_killing_one_of_two_workers_in_mid_run_changes_no_result(scheduler, traces, monkeypatch):
    address, dying = scheduler
    monkeypatch.setattr(attribute, "PIECE", 2000)
    found, expected = attribute.attribute_traces(traces, scheduler=address), attribute.attribute_traces(traces, 2)
    assert dying.poll() == -signal.SIGKILL
    assert values_of(found) == values_of(expected)
    assert [(one.label, one.warnings) for one in found] == [(one.label, one.warnings) for one in expected]


def test_a_study_has_the_same_bytes_on_a_scheduler_as_on_threads(scheduler, tmp_path):
    study = write_study(tmp_path, "platforms: [logged]", logged="logs: [{path: ../../log, benchmark: resnet}]")
    mlperf_run(tmp_path / "log")
    results = tmp_path / "results"
    with Client(scheduler[0], set_as_default=False) as client, get_task_stream(client) as stream:
        cli("run", "-d", tmp_path, "--dask", scheduler[0], "--", "--until", "attribute")
    assert stream.data
    plan = load_plan(study, tmp_path, Ledger(results / "raw"))
    Stages(results).attribute(plan, [*results.glob("traces/*.nc")], tmp_path / "here.nc", 2)
    assert (results / "study.nc").read_bytes() == (tmp_path / "here.nc").read_bytes()


@pytest.mark.parametrize(("name", "said"), [("_code", "has another Wattathlon"), ("_stamp", "does not see this file")])
def test_a_worker_with_other_code_or_files_is_refused(scheduler, traces, monkeypatch, name, said):
    monkeypatch.setattr(cluster, name, lambda *_: "another")
    with pytest.raises(WattathlonError, match=said):
        attribute.attribute_traces(traces[:1], scheduler=scheduler[0])


@pytest.mark.parametrize("protocol", ["tcp", "tls"])
def test_an_address_where_nothing_listens_is_an_error(traces, monkeypatch, protocol):
    monkeypatch.setattr(cluster, "CONNECT_S", 0.2)
    with pytest.raises(WattathlonError, match=r"no Dask scheduler answers.*--dask threads"):
        attribute.attribute_traces(traces[:1], scheduler=f"{protocol}://127.0.0.1:{free_port()}")


@pytest.mark.parametrize("given", ["processes", "slurm:0", "slurm:many", "login:8786", "tcp://login"])
def test_what_names_no_scheduler_is_refused(given, monkeypatch):
    monkeypatch.setenv(SETTING, given)
    assert chosen_scheduler("slurm:8") == "slurm:8"
    with pytest.raises(InputError, match=f"{SETTING}: '{given}' names no scheduler"):
        chosen_scheduler()
