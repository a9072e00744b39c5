"""Time the cutting of a month of telemetry, and the anonymising of a long output."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from wattathlon.archive.privacy import make_public
from wattathlon.dataset.telemetry import Shelf
from wattathlon.launch.logs import import_log
from wattathlon.pipeline.request import DEFAULT_STUDY, RAW
from wattathlon.site.pulling import Puller, windows_of
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import load_plan

START_S, DAY_S = 1_735_689_600, 86_400
PLATFORM = """
logs: [{path: job.log, benchmark: train, phases: {train: {start: begin, end: finish}}}]
telemetry: {room: {path: month.csv, columns: {rack: rack0_w}}}
"""


def size_mb(folder: Path, pattern: str) -> float:
    return sum(path.stat().st_size for path in folder.glob(pattern)) / 1e6


with tempfile.TemporaryDirectory() as scratch:
    folder, random = Path(scratch), np.random.default_rng(0)
    home, raw = folder / "config" / "platforms", folder / RAW
    home.mkdir(parents=True)
    (folder / DEFAULT_STUDY).write_text("platforms: [site]")
    (home / "site.yaml").write_text(PLATFORM)
    times_s = np.arange(START_S, START_S + 30 * DAY_S, 10)
    watts = {f"rack{number}_w": random.uniform(200, 900, times_s.size).round(1) for number in range(16)}
    pd.DataFrame({"time": times_s, **watts}).to_csv(home / "month.csv", index=False)
    stamps = np.datetime_as_string(np.datetime64(START_S + DAY_S, "s") + np.arange(3601), timezone="UTC")
    steps = (f"{stamps[n // 60]} n{n % 64:04}.hpc.example step {n} loss 0.25, 5120 tokens/s\n" for n in range(200_000))
    (home / "job.log").write_text(f"{stamps[0]} begin host=n0000\n{''.join(steps)}{stamps[-1]} finish\n")
    plan = load_plan(folder / DEFAULT_STUDY, folder, Ledger(raw))
    import_log(plan, plan.jobs[0], plan.jobs[0].runs[0], raw)
    Puller(plan, "site", "room", raw, Shelf([], folder / "cache")).gaps(list(windows_of(plan, "site", raw)), False)
    for name in ("month.csv", "job.log"):
        (home / name).unlink()
    print(f"telemetry: {size_mb(raw, 'telemetry-*/logs/*'):.1f} MB, log: {size_mb(raw, 'log-*/logs/*'):.1f} MB")
    for what, anonymise in (("cut and searched for secrets", False), ("then anonymised", True)):
        started_s = time.process_time()
        make_public(folder, plan, anonymise, [])
        print(f"{what}: {time.process_time() - started_s:.1f} s of CPU")
    print(f"excerpt: {size_mb(raw, 'telemetry-*/logs/*'):.3f} MB")
