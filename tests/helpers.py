import json
import os
import subprocess
import sys
import textwrap
import time
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from wattathlon.attribution.summary import summarise_trace
from wattathlon.cli.energy import energy_of as energy_by_command
from wattathlon.dataset.trace import make_trace
from wattathlon.readers.recording import Interval, Recording, Samples
from wattathlon.record.meter import Meter
from wattathlon.study.spec import Platform

ROOT = Path(__file__).parents[1]
WATTATHLON = [sys.executable, "-m", "wattathlon"]
TABLES_ONLY = ("--", "--until", "analyse")
EPOCH_NS = 1_700_000_000 * 10**9


def cli(*arguments, env=None, cwd=None, status=0):
    command = [*WATTATHLON, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), cwd=cwd, timeout=600)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def energy_json(*arguments):
    return json.loads(cli("energy", *arguments, "--json").stdout)


def energy_of(*paths, phases=None, zone=None, method="trapezoid", **options):
    """Return what `wattathlon energy --json` would print."""
    return energy_by_command(list(paths), phases, zone, method, **options)


def by_name(rows):
    return {row["name"]: row for row in rows}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text))
    return path


def write_study(folder, study, **platforms):
    for name, text in (platforms or {"here": "device: cpu"}).items():
        write(folder / "config" / "platforms" / f"{name}.yaml", text)
    return write(folder / "config" / "config.yaml", study)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def wait_until(condition):
    for _ in range(2400):
        if condition():
            return
        time.sleep(0.05)
    raise AssertionError("it never happened")


def ns(seconds):
    return EPOCH_NS + round(seconds * 1e9)


def gauge(name="gauge", subsystem="accelerator", **details):
    return Meter(
        **{
            "group": name,
            "source": "test",
            "sensor": name,
            "encloses": "",
            "quantity": "power",
            "unit": "W",
            **details,
        },
        name=name,
        subsystem=subsystem,
    )


def counter(name="counter", subsystem="accelerator", **details):
    return gauge(name, subsystem, **{"quantity": "energy", "unit": "J", **details})


def interval(name, start_s, end_s, **details):
    return Interval(name, ns(start_s), ns(end_s), **details)


def recording_of(readings, intervals=(), span_s=None, **details):
    """`readings` maps a meter to its values at t = 0, 1, 2..., or to a dict of values by time."""
    timed = {meter: v if isinstance(v, dict) else dict(enumerate(v)) for meter, v in readings.items()}
    samples = {
        meter.name: Samples(np.array([ns(t) for t in values], dtype=np.int64), np.array([*values.values()], float))
        for meter, values in timed.items()
    }
    start_s, end_s = span_s or (0, max(t for values in timed.values() for t in values))
    return Recording(
        "test", ns(start_s), ns(end_s), meters=[*readings], samples=samples, intervals=[*intervals], **details
    )


def summary_of(readings, intervals=(), span_s=None, **platform):
    return summarise_trace(make_trace(recording_of(readings, intervals, span_s), Platform(**platform)))


def warned(summary, *words):
    return any(all(word in warning for word in words) for warning in summary["warnings"])


def mlperf_run(folder, watts=(100, 100, 200, 400, 300, 100, 100), start=datetime(2024, 3, 4, 12), **values):
    """Write a run with a sample a second, whose window runs from 1.5 s to 4.5 s."""

    def stamp(seconds):
        return (start + timedelta(seconds=seconds)).strftime("%m-%d-%Y %H:%M:%S.%f")[:-3]

    lines = [
        f"Time,{stamp(t)},Watts,{w:.6f},Volts,230.0,Amps,1.0,PF,0.9,Mark,x,Ch1,Watts,7.0" for t, w in enumerate(watts)
    ]
    write(folder / "spl.txt", "\n".join(lines) + "\n")
    usual = {"loadgen_version": "4.1", "effective_scenario": "Offline", "result_samples_per_second": 50}
    values = {**usual, "power_begin": stamp(1.5), "power_end": stamp(4.5), "result_validity": "VALID", **values}
    entries = [json.dumps({"key": key, "value": value}) for key, value in values.items() if value is not None]
    write(folder / "mlperf_log_detail.txt", "".join(f":::MLLOG {entry}\n" for entry in entries))
    return folder
