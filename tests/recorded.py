"""Studies with live recordings that are written by hand, so that their time, power and hardware are known."""

import json
from dataclasses import asdict

import numpy as np

from helpers import EPOCH_NS, gauge, write, write_study
from wattathlon.files import write_json
from wattathlon.record.format import Run, write_header
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import load_plan, run_id

BENCHMARKS = "benchmarks: {job: {workload: command, command: 'true {size}', grid: {size: [1, 2]}}}"
HARDWARE = {"cpu": "Example CPU", "cpus": 8, "system": "Linux"}
HOUR_NS = 3600 * 10**9


def study(folder, platform="rig", text="device: cpu", repeats=1, more=""):
    write_study(folder, f"platforms: [{platform}]\nrepeats: {repeats}\n{BENCHMARKS}\n{more}", **{platform: text})
    return folder


def plan_of(folder, *named):
    return load_plan(folder / "config" / "config.yaml", folder, Ledger(folder / "results" / "raw"), named)


def runs_of(platform, sizes=(1, 2), repeats=1):
    points = [({"command": "true '{size}'", "size": size}, repeat) for repeat in range(repeats) for size in sizes]
    return [
        Run(run_id(platform, "command", one, 0, repeat), "job", "command", one, 0, repeat) for one, repeat in points
    ]


def record(folder, platform="rig", runs=None, *, hour=0, watts=100, seconds=2, stated=None, meter=None, **header):
    """Write a launch whose runs each train on 10 samples. `watts` and `seconds` may be lists, with a value for each."""
    runs = runs or runs_of(platform)
    name = header.pop("name", None) or f"{platform}-{hour}-{folder.name}"
    place = folder / "results" / "raw" / name
    clocks = {"unix_ns": EPOCH_NS + hour * HOUR_NS, "monotonic_ns": 0}
    header = {"host": "node-1", "environment": HARDWARE, "platform_file": {"name": platform}, **clocks, **header}
    results = header.pop("results", {})
    write_header(place, name, "live", platform, **header)
    sensor = gauge(**{"name": "gpu0", "host": header["host"], "period_s": 0.1, **(meter or {})})
    write_json(place / "meters.json", {"meters": [asdict(sensor)], "messages": [], "environment": stated or {}})
    events, samples, at = [{"event": "launch_begin", "t": 0}], [], 0
    phases = [{"event": "open", "host": header["host"], "rank": 0, **clocks}]
    for number, run in enumerate(runs):
        power_w, length_s = (given[number] if isinstance(given, list) else given for given in (watts, seconds))
        begin, end = at + 10**9, at + 10**9 + round(length_s * 1e9)
        samples += [f"0,{t},{power_w + 1e-4 * (t // 10**8 % 2)}\n" for t in range(at, end + 10**9, 10**8)]
        events.append({"event": "run_begin", "t": begin, "run": asdict(run)})
        events.append(
            {"event": "run_end", "t": end, "id": run.id, "status": "complete", "reason": "", "results": results}
        )
        phases.append({"event": "begin", "t": begin, "id": number, "name": "train", "thread": 1})
        phases.append({"event": "end", "t": end, "id": number, "work": {"samples": 10}, "complete": True})
        at = end + 10**9
    events.append({"event": "launch_end", "t": at - 10**8})
    write(place / "samples" / "test.csv", "".join(samples))
    for path, lines in ((place / "runs.jsonl", events), (place / "phases" / "1.jsonl", phases)):
        write(path, "".join(json.dumps(line) + "\n" for line in lines))
    return place


def noisy_studies(folder, repeats, equal, changed, seed):
    """Write `a` and `b`, whose time and power vary by 2% from run to run. In b's last points both are 20% higher."""
    random = np.random.default_rng(seed)
    for hour, (name, count) in enumerate(zip("ab", repeats, strict=True)):
        runs = runs_of("rig", range(equal + changed), count)
        factors = np.array([1.2 if hour and run.parameters["size"] >= equal else 1 for run in runs])
        seconds, watts = (factors * random.normal(mean, 0.02 * mean, len(runs)) for mean in (2, 100))
        record(study(folder / name), "rig", runs, hour=hour, seconds=seconds.tolist(), watts=watts.tolist())
    return folder / "a", folder / "b"
