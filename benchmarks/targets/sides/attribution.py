"""Write traces, or print the seconds that reading or attributing them takes once the libraries are loaded."""

import json
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import netCDF4

from machine_room import rack
from wattathlon.attribution.attribute import PIECE
from wattathlon.attribution.study import write_study
from wattathlon.dataset.trace import write_trace
from wattathlon.dataset.trace_samples import meter_spans, read_samples
from wattathlon.study.plan import Plan
from wattathlon.study.spec import Study

DAYS = 30
SECONDS = DAYS * 86_400


def write_racks(folder: Path, count: int) -> None:
    """Compressing takes far longer than anything timed here, so the racks are copies under other names."""
    write_trace(rack(meters=10, seconds=SECONDS, runs=DAYS, throttling=False), folder / "0.nc")
    for number in range(1, count):
        with netCDF4.Dataset(shutil.copy(folder / "0.nc", folder / f"{number}.nc"), "a") as copy:
            copy.recording = json.dumps(json.loads(copy.recording) | {"id": f"rack{number}"})


def read(paths: list[Path], threads: int) -> None:
    def size_of(path: Path, span: range) -> int:
        return read_samples(path, span).time_ns.size

    pieces = [(path, span[at : at + PIECE]) for path in paths for span in meter_spans(path) for at in _starts(span)]
    with ThreadPoolExecutor(threads) as pool:
        print(sum(pool.map(size_of, *zip(*pieces, strict=True))))


def _starts(span: range) -> range:
    return range(0, len(span), PIECE)


def timed(how: str, folder: Path, count: int, workers: int) -> None:
    paths, scheduler = [folder / f"{number}.nc" for number in range(count)], how
    plan = Plan(path=folder, study=Study(platforms=["room"]), platforms={}, platform_paths={}, jobs=[])
    write_trace(rack(meters=1, seconds=600_000, runs=1), folder / "warm.nc")
    with ExitStack() as stack:
        if how == "distributed":
            from distributed import LocalCluster

            cluster = LocalCluster(n_workers=workers, threads_per_worker=1, dashboard_address="127.0.0.1:0")
            scheduler = stack.enter_context(cluster).scheduler_address
        if how != "read":
            write_study(plan, [folder / "warm.nc"] * 4, folder / "study.nc", workers, scheduler)
        started_s = time.perf_counter()
        read(paths, workers) if how == "read" else write_study(plan, paths, folder / "study.nc", workers, scheduler)
        print(time.perf_counter() - started_s)


if __name__ == "__main__":
    how, folder, *numbers = sys.argv[1:]
    if how == "write":
        write_racks(Path(folder), int(numbers[0]))
    elif how == "write-long":
        write_trace(rack(meters=1, seconds=SECONDS, runs=DAYS, rate_hz=40, throttling=False), Path(folder) / "0.nc")
    else:
        timed(how, Path(folder), *map(int, numbers))
