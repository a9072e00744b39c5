"""Recordings of several hosts, and what Slurm granted."""

import json
import shutil

import pytest
from pytest import approx

from helpers import ROOT, by_name, energy_of, warned, write, write_study
from wattathlon.dataset.former_meters import with_former_entries
from wattathlon.host import allocation
from wattathlon.host.devices import ANSWERS_VARIABLE
from wattathlon.host.leader import Leader
from wattathlon.launch.orders import order_of
from wattathlon.readers import read_path
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import load_plan
from wattathlon.study.spec import Platform

VERSION_3 = ROOT / "tests" / "formats" / "recording-3"
JOB = (
    "JobId=7 Account=a Partition=gpu RunTime=00:00:02 TimeLimit=1-00:00:00 NodeList=n[1-2] NumCPUs=128 OverSubscribe=NO"
)


def test_a_recording_of_version_3_opens_with_both_hosts_on_one_clock():
    """Beta's clock is 2 s ahead and gains 1%, and its power is 100 W plus 100 W for each of alpha's seconds."""
    summary = energy_of(VERSION_3)
    train = by_name(summary["phases"])["train"]
    assert (train["duration_s"], train["energy_j"]) == (approx(4), approx(4 * 1000 + 4 * 500))
    assert by_name(summary["meters"])["beta/bmc"]["clock_offset_s"] == 2
    assert not warned(summary, "clock")


def test_a_host_whose_clock_was_not_measured_says_so(tmp_path):
    events = shutil.copytree(VERSION_3, tmp_path / "r") / "runs.jsonl"
    events.write_text("".join(line for line in events.read_text().splitlines(True) if '"clock"' not in line))
    assert warned(energy_of(tmp_path / "r"), "beta: clocks were not checked")


def test_each_hosts_meter_follows_its_entry_to_a_new_name():
    entry = {"source": "command", "command": "read-bmc", "each_host": True}
    recording, _ = with_former_entries(
        read_path(VERSION_3), Platform(meters={"bmc": entry}), Platform(meters={"node": entry})
    )
    assert [meter.group for meter in recording.meters] == ["alpha/node", "beta/node"]


def granted(folder, job=JOB, neighbours="7", partition="OverSubscribe=NO"):
    write(folder / allocation.BEGUN, "1000 7")
    write(folder / allocation.JOB, f"{job} TRES=cpu=128,gres/gpu=8 Comment=x NumCPUs=1")
    write(folder / allocation.NODES, "NodeName=n1 CPUTot=64\nNodeName=n2 CPUEfctv=64 CPUTot=66\n")
    write(folder / allocation.NEIGHBOURS, neighbours)
    write(folder / allocation.PARTITION, partition)
    return allocation.read_allocation(folder)


def test_what_was_granted_is_read_from_slurms_own_words(tmp_path):
    assert granted(tmp_path) == allocation.Allocation("7", "n[1-2]", "gpu", "a", 128, 8, True, 1000 + 86_400 - 2)


@pytest.mark.parametrize(
    "doubt",
    [
        {"job": JOB.replace("128", "64")},
        {"job": JOB.replace("=NO", "=YES")},
        {"job": ""},
        {"neighbours": "7 8"},
        {"partition": "OverSubscribe=FORCE:4"},
    ],
)
def test_nodes_are_exclusive_only_where_that_is_seen(tmp_path, doubt):
    assert not granted(tmp_path, **doubt).exclusive


def test_devices_used_are_told_from_devices_allocated(tmp_path, monkeypatch):
    monkeypatch.setenv(ANSWERS_VARIABLE, json.dumps({"cuda": {"name": "cuda:0", "uuid": "GPU-0", "count": 4}}))
    study = "platforms: here\nbenchmarks: {train: {workload: training, grid: {replicas: 2}}}"
    plan = load_plan(write_study(tmp_path, study, here="device: cuda"), tmp_path, Ledger(tmp_path / "none"))
    [job] = plan.jobs
    for given, allocated in ((None, 4), (granted(tmp_path), 8)):
        answer = {"status": "complete"}
        Leader(order_of(plan, job, job.runs), allocation=given).close_run(job.runs[0], answer)
        assert answer["results"] == {"devices_used": 2, "devices_allocated": allocated}
