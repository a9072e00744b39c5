"""Stopping a small study at a seeded moment, running it again, and checking that nothing is lost or repeated."""

import os
import random
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress

import pandas as pd
import psutil
import xarray as xr
from PIL import Image

from helpers import WATTATHLON, cli, mlperf_run, write_study
from launching import attempts
from wattathlon.files import read_json

STUDY = """
    platforms: [here, logged]
    benchmarks:
      own: {workload: command, command: "sh -c 'echo {step} >>steps; sleep 0.4'", grid: {step: [1, 2, 3]}}
      idle: {workload: idle, grid: {duration_s: 0.4}}
"""


def to_snakemake(pid, number):
    """Raise StopIteration unless the command has a Snakemake running."""
    next(one for one in psutil.Process(pid).children() if "--snakefile" in one.cmdline()).send_signal(number)


WAYS = {
    "SIGKILL to all": (os.killpg, signal.SIGKILL),
    "SIGKILL to the command": (os.kill, signal.SIGKILL),
    "SIGTERM": (os.kill, signal.SIGTERM),
    "Ctrl-C": (os.killpg, signal.SIGINT),
    "closed terminal": (os.killpg, signal.SIGHUP),
    "SIGKILL to Snakemake alone": (to_snakemake, signal.SIGKILL),
}
MARK = "WATTATHLON_HOST_LOCK"
LINGERING_S = 30


def small_study(folder, most_figures=100):
    """Return the variables that set its processes apart from those of any other."""
    study = f"{STUDY}    analysis: {{most_figures: {most_figures}}}\n"
    write_study(folder, study, here="device: cpu", logged="logs: [{path: ../../log, benchmark: resnet}]")
    mlperf_run(folder / "log")
    return {MARK: str(folder / "host.lock")}


def processes_of(variables):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if variables.items() <= process.environ().items() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def stop(folder, variables, way, wait):
    """Start the study, call `wait`, stop it, and see that nothing goes on. Return whether that cut it short."""
    send, number = WAYS[way]
    with (folder / "stopped.log").open("w") as log:
        command = [*WATTATHLON, "run", "-d", folder]
        run = subprocess.Popen(command, env=os.environ | variables, start_new_session=True, stdout=log, stderr=log)
    wait()
    was_running = False
    if run.poll() is None:
        with suppress(StopIteration, psutil.NoSuchProcess):
            send(run.pid, number)
            was_running = True
    was_running &= run.wait(600) != 0
    begun = len(live_attempts(folder))
    deadline_s = time.monotonic() + LINGERING_S
    while (left := processes_of(variables)) and time.monotonic() < deadline_s:
        time.sleep(0.1)
    assert not left, f"still running: {[one.cmdline() for one in left]}"
    assert len(live_attempts(folder)) <= begun + 1, "it went on measuring"
    return was_running


def live_attempts(folder):
    return [one for one in attempts(folder) if one.run.workload != "imported"]


def check_that_a_rerun_finishes(folder, variables):
    """Return how many runs had finished before it."""
    before = live_attempts(folder)
    cli("run", "-d", folder, env=variables)
    after = live_attempts(folder)
    assert after[: len(before)] == before
    assert sorted(Counter(one.run.id for one in after if one.status == "complete").values()) == [1] * 4
    for step, times in Counter((folder / "steps").read_text().split()).items():
        assert times <= sum(one.run.parameters.get("step") == int(step) for one in after)
    _check_results(folder / "results", len(after) + 1)
    return sum(one.status == "complete" for one in before)


def _check_results(results, attempted):
    for path in (results / "tables").glob("*.csv"):
        assert path.read_text().endswith("\n")
        pd.read_csv(path)
    runs = pd.read_csv(results / "tables" / "runs.csv").query("status != 'setup'")
    counted = runs[runs.counted == 1]
    assert (len(runs), list(counted.status)) == (attempted, ["complete"] * 5)
    assert (counted.energy_j > 0).all()
    for path in [results / "study.nc", *(results / "traces").glob("*.nc")]:
        xr.load_dataset(path)
    for path in (results / "figures").glob("*.png"):
        with Image.open(path) as picture:
            picture.load()
    for path in (results / "index").glob("*.json"):
        read_json(path)
    assert (results / "report.html").read_text().rstrip().endswith("</html>")


def trial(folder, seed, measuring_s, whole_s, most_figures=100):
    """Half of the moments fall while it measures, since that is brief.

    Return the way, whether it cut the study short, and how many runs had finished.
    """
    chance = random.Random(seed)
    way, after_s = [*WAYS][seed % len(WAYS)], chance.uniform(0, chance.choice([measuring_s, whole_s]))
    variables = small_study(folder, most_figures)
    was_running = stop(folder, variables, way, lambda: time.sleep(after_s))
    return way, was_running, check_that_a_rerun_finishes(folder, variables)
