"""A table of LLM results that someone else measured: each row is a run, and there are no samples."""

import math
import re
import unicodedata
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wattathlon.errors import InputError, suggest
from wattathlon.files import digest
from wattathlon.readers.builder import ALONE, LONGEST_S
from wattathlon.readers.grid import Grid, distinct, matches, words
from wattathlon.readers.layout import Layout
from wattathlon.readers.naming import unit_in
from wattathlon.readers.numbers import is_numeric, numbers
from wattathlon.readers.recording import LOG, NO_CLOCK, Floats, Recording, Samples
from wattathlon.readers.results_checks import doubt_early_ends, refuse_other_count, results_of
from wattathlon.readers.results_mapping import COUNTS, FORMAT, MOST_COUNT, SECONDS, TIMES, WORKLOAD, Summary
from wattathlon.record.format import COMPLETE, FAILED, OUT_OF_MEMORY, UNSUPPORTED, Attempt, Run
from wattathlon.record.meter import Meter
from wattathlon.record.units import quantity_of, size_of, spelled

METER = Meter("power", "power", LOG, "power", "window_power", "W", "node", "what the table's authors metered")
MEASURES = (*TIMES, "tokens_per_s", "mean_w", "energy_j")
STOPPED = {
    OUT_OF_MEMORY: r"(cuda )?(oom|out.of.memory)",
    UNSUPPORTED: r"unsupported|not.supported",
    FAILED: r"fail(ed|ure)?|error|crash(ed)?|time.?out|timed.out",
}
FINISHED = r"|ok|complete(d)?|done|success|pass(ed)?|finished"


def read(paths: dict[str, Path], layout: Layout, summary: Summary) -> Recording:
    """The runs get their ids from `placed`."""
    grid = _selected(paths[ALONE], layout)
    if not len(grid):
        raise InputError(f"{grid.path}: it has no rows. Name a table of results.")
    mapped = summary.columns.model_dump(exclude_none=True) | summary.other_columns
    columns = {name: grid.named(column, "summary") for name, column in mapped.items()}
    given = {name: _parameter(grid, name, columns[name], layout) for name in summary.parameter_columns()}
    statuses = _statuses(grid, columns)
    ran = statuses == COMPLETE
    measured = {name: np.full(len(grid), np.nan) for name in MEASURES}
    for name in (name for name in MEASURES if name in columns and ran.any()):
        measured[name][ran] = _measure(grid.only(ran), name, columns[name], layout, summary)
    attempts = []
    for row, status in enumerate(statuses):
        own = {name: cells[row] for name, cells in given.items() if cells[row] is not None}
        run = Run("", "", WORKLOAD, summary.parameters | own)
        results = results_of(run.parameters, {name: float(cells[row]) for name, cells in measured.items()}, summary)
        if not 1e-9 <= results.get("request_s", 1) <= LONGEST_S:
            cause = f"by its numbers, the run took {results['request_s']:g} s"
            raise InputError(f"{grid.path}: line {grid.lines[row]}: {cause}. Correct them, or their `units`.")
        reason = "the table says so" if status != COMPLETE else "" if "request_s" in results else "it has no time"
        ended = FAILED if reason and status == COMPLETE else status
        results = {"line": int(grid.lines[row]), **({} if reason else results)}
        attempts.append(Attempt(run, 0, round(results.get("request_s", 0) * 1e9), ended, reason, results))
    refuse_other_count(grid.path, attempts, summary)
    doubt_early_ends(attempts)
    recording = Recording(FORMAT, 0, 0, attempts=attempts, warnings=grid.warnings, clock=NO_CLOCK)
    recording.add(METER, Samples(np.empty(0, np.int64), np.empty(0)))
    return recording


def placed(attempts: list[Attempt], platform: str, benchmark: str) -> list[Attempt]:
    """Number the repeats. The same parameters and time in another table are the same run, and get the same id."""
    repeats: Counter[str] = Counter()
    copies: Counter[str] = Counter()
    runs = []
    for attempt in attempts:
        point = digest(attempt.run.parameters)
        same = digest([point, attempt.status, f"{attempt.results.get('request_s', 0):.12g}"])
        run_id = digest([platform, WORKLOAD, same, copies[same]])
        runs.append(replace(attempt, run=replace(attempt.run, id=run_id, benchmark=benchmark, repeat=repeats[point])))
        repeats[point] += 1
        copies[same] += 1
    return runs


def _selected(path: Path, layout: Layout) -> Grid:
    """Such tables are typed and pasted together, and a row must not drop out over a space or a capital."""
    grid = Grid.load(path, layout.model_copy(update={"where": {}}))
    for name, wanted in layout.where.items():
        texts, index = distinct(grid.columns[grid.named(name, "where")])
        spellings = [_spelling(text).casefold() for text in texts]
        for text in (text for text in wanted if _spelling(text).casefold() not in spellings):
            cause = f"`where` asks for {text!r} in the column {name!r}, but no row that it takes has that."
            raise InputError(f"{path}: {cause} {suggest(text, texts)}")
        grid = grid.only(np.isin(spellings, [_spelling(text).casefold() for text in wanted])[index])
    return grid


def _spelling(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split())


def _parameter(grid: Grid, name: str, column: str, layout: Layout) -> list[Any]:
    if name in COUNTS:
        counts, units, index = numbers(grid, column, layout)
        suffixed = np.array([unit.lower() not in ("", "x", "tokens", "gpu", "gpus") for unit in units])[index]
        for row in np.flatnonzero(counts > MOST_COUNT)[:1]:
            raise grid.error(row, column, f"is more than any {name}. Correct it.")
        for row in np.flatnonzero(~(counts >= 1) | (counts != np.floor(counts)) | suffixed)[:1]:
            raise grid.error(row, column, f"is no whole number above 0, which {name} must be. Write it out.")
        return [int(count) for count in counts]
    first: dict[str, str] = {}
    texts = [first.setdefault(text.casefold(), text) for text in map(_spelling, grid.texts(column))]
    if name == "model" and "" in texts:
        raise grid.error(texts.index(""), column, "names no model. Fill it in.")
    if name != "model" and is_numeric(grid, column) and matches(grid.columns[column], r"|0|[1-9]\d{0,14}").all():
        return [int(text) if text else None for text in texts]
    return [text or None for text in texts]


def _statuses(grid: Grid, columns: dict[str, str]) -> Any:
    """People write OOM where the time would be."""
    statuses = np.full(len(grid), COMPLETE, dtype=object)
    timed = [columns[name] for name in ("status", *TIMES, "tokens_per_s") if name in columns]
    for status, pattern in reversed(STOPPED.items()):
        for column in timed:
            statuses[matches(grid.columns[column], pattern)] = status
    if "status" in columns:
        known = matches(grid.columns[columns["status"]], "|".join([FINISHED, *STOPPED.values()]))
        for row in np.flatnonzero(~known)[:1]:
            raise grid.error(row, columns["status"], "is no status. Write complete, OOM, unsupported or failed.")
    return statuses


def _measure(grid: Grid, name: str, column: str, layout: Layout, summary: Summary) -> Floats:
    values, units, index = numbers(grid, column, layout)
    for row in np.flatnonzero((values <= 0) | np.isinf(values))[:1]:
        raise grid.error(row, column, "is not above 0. Correct it, or leave the cell empty for no value.")
    if name == "tokens_per_s":
        for row in np.flatnonzero(np.array([unit not in ("", "tps") for unit in units])[index])[:1]:
            raise grid.error(row, column, "is no plain number of tokens a second. Write it out.")
        return values
    stated = {str(key): unit for key, unit in summary.units.items()}.get(name) or _unit_in(column, name)
    sizes = np.array([_size(unit or stated, name) for unit in units])[index]
    for row in np.flatnonzero(np.isnan(sizes) & ~np.isnan(values))[:1]:
        known = ", ".join(SECONDS) if name in TIMES else "W, mW, kW" if name == "mean_w" else "J, kJ, Wh, kWh"
        unit = units[index[row]] or stated
        cause = f"is in {unit!r}, which is no unit of {name}" if unit else "has no unit"
        raise grid.error(row, column, f"{cause}. Under `summary`, give `units: {{{name}: UNIT}}` with one of {known}.")
    scaled: Floats = values * sizes
    return scaled


def _unit_in(column: str, name: str) -> str:
    if name not in TIMES:
        return unit_in(column)[0] or ""
    # In a name, `min` is as likely the minimum, and `/s` is a rate.
    found = re.search(r"(?<!\bper) (s|sec|secs|seconds|ms|msec|milliseconds|us|\N{MICRO SIGN}s|ns)$", words(column))
    return found[1] if found and not re.search(r"/\s*s", column) else ""


def _size(unit: str, name: str) -> float:
    if name in TIMES:
        short = re.sub(r"sec(ond)?s?$", "s", unit.lower()).replace("milli", "m").replace("\N{MICRO SIGN}", "u")
        return SECONDS.get(short, math.nan)
    known = spelled(unit)
    fits = known and not known.endswith("A") and quantity_of(known) == ("power" if name == "mean_w" else "energy")
    return size_of(known) if known and fits else math.nan
