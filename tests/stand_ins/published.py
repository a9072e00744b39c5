"""A small derived study with every origin of numbers: live, modelled, simulated, imported and tabulated."""

import json
from dataclasses import asdict
from functools import cache

from helpers import counter, gauge, ns, write, write_study
from wattathlon.archive.deriving import derive
from wattathlon.launch.logs import import_log
from wattathlon.pipeline.request import RAW
from wattathlon.record.format import write_header
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import load_plan

TITLE = "Watts <b>per</b> *token*: é | #1"
STUDY = f"""
    title: "{TITLE}"
    description: "=1+1 [link](javascript:x) <script>\\n\\n- no"
    authors:
      - {{given: Given, family: "no", affiliation: Example University, orcid: 0000-0002-1825-0097}}
      - Whole Name
      - organisation: Example Laboratory
    licence: CC-BY-4.0
    keywords: [energy, "1:30"]
    version: 1.10
    doi: 10.1234/example.1
    paper: https://doi.org/10.1234/paper
    repeats: 2
    platforms: [gpu, laptop, wafer, theirs]
    benchmarks:
      nap:
        workload: command
        command: sleep {{size}}
        grid: {{size: [1, 2]}}
"""
PLATFORMS = {
    # The recordings contradict this rate.
    "gpu": "device: cpu\nrate_hz: 500\nmeters: {fans: {source: constant, watts: 20, subsystem: cooling}}",
    "laptop": "device: cpu",
    "wafer": "logs: [{path: log.csv, benchmark: nap}]\nmeters: {all: {source: log, basis: simulated}}",
    "theirs": """
        credit: Their *lab*
        licence: CC-BY-SA-4.0
        boundary: accelerator
        logs:
          - path: results.csv
            benchmark: chat
            summary:
              columns: {model: m, batch_size: b, prompt_tokens: i, output_tokens: o, request_s: s, mean_w: w}
              units: {request_s: s, mean_w: W}
    """,
}
BOARD = counter("board", source="nvml", accuracy=0.02, period_s=0.002)
CHECK = gauge("board.power", group="board", source="nvml")
MODEL = gauge(
    "model", "cpu", quantity="cpu_time", unit="s", basis="modelled", cpus=2, idle_w_per_cpu=1, busy_w_per_cpu=4
)
RUN_S, STEP_S = 10, 0.5
ODD_NS = 123_456_789
"""A float cannot hold a time that ends in this."""
DAY_S = 86_400


def record(folder, name, platform, rates, attempts, start_s=0, **environment):
    """Write a live recording. `rates` are watts or busy CPUs by meter, and an attempt is (run, status, results)."""
    place, length_s = folder / RAW / name, RUN_S * len(attempts)
    clocks = {"unix_ns": ns(start_s) + ODD_NS, "monotonic_ns": 0}
    write_header(place, name, "live", platform, host="node1", device="cpu", environment=environment, **clocks)
    write(place / "meters.json", json.dumps({"meters": list(map(asdict, rates)), "messages": [], "environment": {}}))
    samples = [
        f"{index},{round(step * STEP_S * 1e9)},{rate * (1 if meter.quantity == 'power' else step * STEP_S)}\n"
        for step in range(round(length_s / STEP_S) + 1)
        for index, (meter, rate) in enumerate(rates.items())
    ]
    write(place / "samples" / "test.csv", "".join(samples))
    events = [{"event": "launch_begin", "t": 0}]
    for number, (run, status, results) in enumerate(attempts):
        ending = {"id": run.id, "status": status, "reason": "", "results": results}
        events += [{"event": "run_begin", "t": number * RUN_S * 10**9, "run": asdict(run)}]
        events += [{"event": "run_end", "t": (number + 1) * RUN_S * 10**9, **ending}]
    events += [{"event": "launch_end", "t": length_s * 10**9}]
    write(place / "runs.jsonl", "".join(json.dumps(event) + "\n" for event in events))


@cache
def _derived(base):
    folder = base / "published"
    study = write_study(folder, STUDY, **PLATFORMS)
    rows = "".join(f"{ns(400 * DAY_S + t) // 10**9},900\n" for t in range(0, 60, 5))
    write(folder / "config/platforms/log.csv", f"time,power_w\n{rows}")
    write(folder / "config/platforms/results.csv", "m,b,i,o,s,w\n=model,2,100,50,3.0,250\n")
    plan = load_plan(study, folder, Ledger(folder / RAW))
    jobs = {job.platform: job for job in plan.jobs}
    for job in (jobs["wafer"], jobs["theirs"]):
        import_log(plan, job, job.runs[0], folder / RAW)
    for header in (folder / RAW).glob("log-*/recording.json"):
        header.write_text(json.dumps(json.loads(header.read_text()) | {"unix_ns": ns(3 * DAY_S)}))
    runs, devices = sorted(jobs["gpu"].runs, key=lambda run: run.parameters["size"]), {"devices_used": 2}
    attempts = [(run, "complete", devices | {"devices_allocated": 4}) for run in runs[:3]]
    record(folder, "gpu-1", "gpu", {BOARD: 100, CHECK: 100}, [(runs[0], "failed", {})], nvidia_driver="550")
    attempts += [(runs[3], "out_of_memory", {})]
    record(folder, "gpu-2", "gpu", {BOARD: 100, CHECK: 100}, attempts, DAY_S, nvidia_driver="560")
    record(folder, "laptop 50%", "laptop", {MODEL: 1}, [(jobs["laptop"].runs[0], "complete", {})], cpu="A CPU")
    return folder, derive(folder, figures=False)


def derived(tmp_path_factory):
    """Return the folder, which must not be changed, and its plan."""
    return _derived(tmp_path_factory.getbasetemp())
