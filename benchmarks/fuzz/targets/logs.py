"""Logs, tables and recordings, each taken as far as `wattathlon energy` takes it."""

import io
import json
import math
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
from pydantic import ValidationError

from benchmarks.fuzz.cases import (
    ARCHIVE,
    FORMATS,
    OPTIONS,
    Case,
    NotAnInput,
    Target,
    case_in,
    case_of,
    members,
    options_of,
    require,
    written,
    zipped,
)
from wattathlon.attribution.summary import as_plain_json
from wattathlon.attribution.trace_summary import summarise_trace
from wattathlon.cli.energy import energy_of
from wattathlon.dataset.trace import make_trace
from wattathlon.errors import InputError
from wattathlon.readers import excerpt, formats, place_rows, read_path
from wattathlon.readers.layout import PLAIN, Layout
from wattathlon.study.ledger import Ledger
from wattathlon.study.spec import Platform

NO_OPTIONS = case_of({OPTIONS: {"zone": None, "layout": {}}})


def judge(summary: dict[str, Any]) -> None:
    json.dumps(summary, allow_nan=False)
    names = [meter["name"] for meter in summary["meters"]]
    require(len(set(names)) == len(names), "two meters have one name")
    for row in filter(None, [summary, *summary["meters"], *summary["phases"], *summary["overlays"], summary["other"]]):
        for key in ("energy_j", "duration_s", "mean_w", "uncertainty_j"):
            require((row.get(key) or 0) > -1e-6, f"{key} is negative")
        require(row["coverage"] is not None and 0 <= row["coverage"] < 1.001, "coverage is no fraction")
        require(all((count or 0) >= 0 for count in row.get("work", {}).values()), "work is negative")
    for meter in summary["meters"]:
        # The summary shows infinity as unknown.
        require(meter["energy_j"] is not None or not meter["duration_s"], "a meter's time has no finite energy")


def _given(case: Case) -> tuple[str | None, Layout]:
    options = options_of(case)
    try:
        zone, layout = options.get("zone"), Layout.model_validate(options.get("layout", {}))
    except ValidationError:
        raise NotAnInput from None
    if not isinstance(zone, str | None) or (layout.summary and layout.summary.problem()):
        raise NotAnInput
    return zone, layout


def log(case: Case, folder: Path) -> None:
    (zone, layout), paths = _given(case), written(case, folder)
    path = paths[0] if len(paths) == 1 else folder
    if layout.phases:
        judge(energy_of([], path, zone, "trapezoid", layout))
        return
    summary = energy_of([path], None, zone, "trapezoid", layout)
    judge(summary)
    if summary["format"].startswith("mlperf"):
        judge(energy_of([path], None, zone, "mlperf", layout))


def results(case: Case, folder: Path) -> None:
    table = read_path(written(case, folder)[0], None, _given(case)[1])
    place_rows(table, "platform", "benchmark")
    for attempt in table.attempts:
        numbers = [value for value in attempt.results.values() if not isinstance(value, str)]
        require(all(0 < value < math.inf for value in numbers), "a result is not a positive number")
        require(0 <= attempt.end_ns < 2**63, "a run's time cannot be stored")


def recording(case: Case, folder: Path) -> None:
    written(case, folder)
    with suppress(InputError):
        ledger = Ledger(folder)
        for header in ledger.headers.values():
            ledger.accelerator_of(header["platform"])
    judge(energy_of([folder], None, None, "trapezoid"))


def cut_out(case: Case, folder: Path) -> None:
    read = excerpt.read({path.name: path for path in written(case, folder)}, None, PLAIN)
    judge(as_plain_json(summarise_trace(make_trace(read, Platform()))))


def workbook(case: Case, folder: Path) -> None:
    """The parts are changed, and zipped afterwards."""
    parts = {name: content for name, content in case.items() if name != OPTIONS}
    log({**case} if "log.xlsx" in case else {"log.xlsx": zipped(parts), OPTIONS: case.get(OPTIONS, b"{}")}, folder)


def _frames() -> list[pd.DataFrame]:
    seconds = range(5)
    times = [[datetime(2024, 3, 1) + timedelta(seconds=n) for n in seconds], [timedelta(seconds=n) for n in seconds]]
    return [pd.DataFrame({"time": own, "gpu": "a", "power (W)": 100.5}) for own in [*times, list(seconds)]]


def _workbooks() -> list[Case]:
    seeds = []
    for frame in _frames():
        book, data = openpyxl.Workbook(), io.BytesIO()
        for row in [list(frame), *frame.astype(object).values.tolist()]:
            book.active.append(row)
        book.save(data)
        parts = {name: part for name, part in members(data).items() if not name.startswith(("docProps", "xl/theme"))}
        seeds += [parts | NO_OPTIONS, {"log.xlsx": zipped(parts)} | NO_OPTIONS]
    return seeds


def _parquets() -> list[Case]:
    files = [frame.to_parquet(compression=None, store_schema=False) for frame in _frames()]
    return [{"log.parquet": file} | NO_OPTIONS for file in [*files, _frames()[1].to_parquet()]]


def _recordings() -> list[Case]:
    folders = ("recording-1", "recording-2/live", "recording-2/telemetry", "recording-3")
    archived = [members(ARCHIVE, f"results/raw/{name}/") for name in ("here-1", "log-fc995eb69b77f9b6")]
    return [*(case_in(FORMATS / name) for name in folders), *archived]


def _outputs() -> list[Case]:
    """A recording whose command ran from 1 s to 9 s, and printed a line each second."""
    cerebras = ["Effective batch size is 2.", "Beginning appliance run", "| Train Device=CSX, Step=1, GlobalRate=2.0"]
    cerebras += ["Initiating a new compile wsjob", "Poll ingress success", "Training completed successfully!"]
    keys = ("init_start", "init_stop", "run_start", "block_start", "run_stop")
    events = [{"time_ms": 1_700_000_002_000 + 1000 * n, "key": key, "value": None} for n, key in enumerate(keys)]
    patterns = {"load": {"start": "loading"}, "train": {"start": "train", "end": "done", "work": r"(?P<samples>\d+)"}}
    printed = [
        ("cerebras", [f"2023-11-14 22:13:2{n},000 INFO:   {text}" for n, text in enumerate(cerebras, start=2)]),
        ("cerebras", [f"INFO:   {text}" for text in cerebras]),
        ("mllog", [f":::MLLOG {json.dumps(event)}" for event in events]),
        (patterns, ["\x1b[1mloading", "train", "seen 10", "seen 20", "done"]),
    ]
    base, seeds = case_in(FORMATS / "recording-3"), []
    for phases, lines in printed:
        timed = "".join(f"{n * 10**9} {text}\n" for n, text in enumerate(lines, start=2))
        files = {
            "recording.json": json.loads(base["recording.json"]) | {"phases": phases},
            "lines/1000000000.txt": f'# {{"terminal": true, "utc_offset_s": 0}}\n{timed}# {{"ended": true}}\n',
        }
        seeds.append({"runs.jsonl": base["runs.jsonl"]} | case_of(files))
    return seeds


def _excerpts() -> list[Case]:
    return [members(ARCHIVE, "results/raw/telemetry-06834ea16a5a5de3/logs/")]


TARGETS = {
    **{name: Target(log) for name in formats.READERS | formats.ANY_TABLE},
    "xlsx": Target(workbook, _workbooks),
    "parquet": Target(log, _parquets),
    "results": Target(results),
    "excerpt": Target(cut_out, _excerpts),
    "recording": Target(recording, _recordings),
    "command-output": Target(recording, _outputs),
}
