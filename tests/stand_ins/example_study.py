"""A small finished study with made-up readings. To pack it, in tests/: python -m stand_ins.example_study FILE.zip"""

import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from helpers import gauge, ns, write, write_study
from wattathlon.archive.packing import write_archive
from wattathlon.archive.planning import Recorded
from wattathlon.dataset.telemetry import Shelf
from wattathlon.launch.logs import import_log
from wattathlon.pipeline.request import CACHE, DEFAULT_STUDY, RAW
from wattathlon.record.format import find_recordings, write_header
from wattathlon.site.pulling import Puller, windows_of
from wattathlon.study.plan import load_plan
from wattathlon.study.progress import pending_runs

STUDY = """
    title: Example study
    description: Made-up readings, for testing.
    platforms: [here, lab]
    benchmarks:
      nap:
        workload: command
        command: sleep {seconds}
        grid: {seconds: 10, label: "=1+1"}
        on_accelerator: {seconds: 20}
"""
PUBLICATION = """\
    licence: CC0-1.0
    authors: [{organisation: Example Laboratory}]
"""
HERE = """
    boundary: system
    telemetry:
      rack: {path: rack.csv, columns: {pdu: power_w}}
    meters:
      pdu: {subsystem: node}
      gpu0: {parent: pdu}
"""
LAB = """
    logs:
      - {path: node.csv, benchmark: nap}
"""
GPU_W, RACK_W, LAB_W, RUN_S = 100, 250, 40, 10


def power_log(path, watts, start_s, end_s):
    rows = "".join(f"{ns(t) // 10**9},{watts}\n" for t in range(start_s, end_s + 1))
    return write(path, f"time,power_w\n{rows}")


def record(folder, name, platform, run, start_s, status="complete", reason=""):
    """Write a live recording of one attempt. With no `status` it was cut short."""
    place, end_ns = folder / RAW / name, RUN_S * 10**9
    clocks = {"unix_ns": ns(start_s), "monotonic_ns": 0}
    write_header(place, name, "live", platform, host="node1", device="cpu", environment={}, **clocks)
    meter = gauge("gpu0", host="node1", period_s=1.0)
    write(place / "meters.json", json.dumps({"meters": [asdict(meter)], "messages": [], "environment": {}}))
    write(place / "samples" / "test.csv", "".join(f"0,{t * 10**9},{GPU_W}\n" for t in range(RUN_S + 1)))
    events = [{"event": "launch_begin", "t": 0}, {"event": "run_begin", "t": 0, "run": asdict(run)}]
    if status:
        events += [{"event": "run_end", "t": end_ns, "id": run.id, "status": status, "reason": reason}]
        events += [{"event": "launch_end", "t": end_ns}]
    write(place / "runs.jsonl", "".join(json.dumps(event) + "\n" for event in events))


def import_logs(folder, study=None):
    ledger = Recorded(folder / RAW)
    plan = load_plan(study or folder / DEFAULT_STUDY, folder, ledger)
    for job in [job for job in plan.jobs if job.logs]:
        for run in pending_runs(job, ledger):
            import_log(plan, job, run, folder / RAW)
    return plan


def write_example(folder):
    """One run of `here` was cut short, then failed, then completed twice. `lab` has one log."""
    write_study(folder, STUDY + PUBLICATION, here=HERE, lab=LAB)
    power_log(folder / "config" / "platforms" / "node.csv", LAB_W, 0, RUN_S)
    power_log(folder / "config" / "platforms" / "rack.csv", RACK_W, -20, 100)
    plan = import_logs(folder)
    for number, ending in enumerate([[None], ["failed", "-1 was returned"], [], []]):
        record(folder, f"here-{number}", "here", plan.jobs[0].runs[0], 20 * number, *ending)
    shelf = Shelf(find_recordings(folder / RAW), folder / CACHE)
    Puller(plan, "here", "rack", folder / RAW, shelf).gaps(list(windows_of(plan, "here", folder / RAW)), False)
    return folder


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        example = write_example(Path(scratch))
        write_archive(example, example / DEFAULT_STUDY, Path(sys.argv[1]))
