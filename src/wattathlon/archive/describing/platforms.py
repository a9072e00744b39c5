"""What was run on one platform, and how it went, in words."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from wattathlon.archive.describing import meters
from wattathlon.archive.describing.contents import Contents, bases_of, is_simulated
from wattathlon.archive.describing.wording import counted, listed, spanned
from wattathlon.archive.wrappers import NO_WRAPPER, wrapper_of
from wattathlon.attribution.tree import COVERAGE_SLACK, MISSING, scope
from wattathlon.readers import results_mapping
from wattathlon.record.format import COMPLETE, FAILED, INCOMPLETE, OUT_OF_MEMORY, UNSUPPORTED

ENDINGS = {
    COMPLETE: "completed",
    FAILED: "failed",
    OUT_OF_MEMORY: "ran out of memory",
    UNSUPPORTED: "met an unsupported operation",
    INCOMPLETE: "did not finish",
}
NOT_LOOPED = ("command", "imported", results_mapping.WORKLOAD)
ALWAYS_NAMED = ("command", "model", "operation", "precision")
MOST_VALUES = 6


def paragraph(contents: Contents, platform: str, found: dict[meters.Kind, meters.Used]) -> str:
    runs = runs_of(contents, platform)
    said = [_origin(contents, platform, runs), *_environments(runs), *_wrappers(contents, runs)]
    said += [*meters.sentences(found), *_totals(runs), *_waits(contents, runs)]
    said += [
        _benchmark(name, runs.isel(run=runs.benchmark.values == name)) for name in sorted(set(_all(runs.benchmark)))
    ]
    return " ".join([*said, *_loops(runs), _outcomes(contents, platform, runs), *_verdicts(contents, runs)])


def runs_of(contents: Contents, platform: str) -> xr.Dataset:
    return contents.counted.isel(run=contents.counted.platform.values == platform)


def _all(values: xr.DataArray) -> list[Any]:
    return list(values.values.tolist())


def _origin(contents: Contents, platform: str, runs: xr.Dataset) -> str:
    kinds = {header["id"]: header["kind"] for header in contents.headers.values()}
    origins: Counter[str] = Counter()
    for name in sorted(set(_all(runs.recording))):
        recording = contents.recordings[name]
        if kinds.get(name) == "live":
            origins["live recording"] += 1
        elif recording.format == results_mapping.FORMAT:
            origins["imported results table"] += 1
        else:
            origins[f"{'simulated' if is_simulated(recording) else 'imported'} {recording.format} log"] += 1
    parts = listed(counted(count, noun) for noun, count in origins.items())
    devices = listed(sorted(set(_all(runs.accelerator)) - {""}))
    said = f"The runs of {platform}{f' (whose file names the device {devices})' * bool(devices)} come from {parts}."
    return said + " Simulated values are no evidence about any real system." * ("simulated" in bases_of(runs))


def _environments(runs: xr.Dataset) -> Iterator[str]:
    """Say once what all recordings agree on, then each value of what changed."""
    found: dict[str, dict[str, None]] = {}
    for text in dict.fromkeys(_all(runs.sortby("start").environment)):
        for key, value in _flat(json.loads(text)):
            if key not in ("metered", "origin"):
                found.setdefault(key, {})[value] = None
    if same := [f"{key} {next(iter(values))}" for key, values in found.items() if len(values) == 1]:
        yield f"Its recordings state: {'; '.join(same)}."
    if changed := [f"{key} ({listed(values)})" for key, values in found.items() if len(values) > 1]:
        yield f"They differ in {listed(changed)}."
    for name, words in (("devices_used", "used"), ("devices_allocated", "was allocated")):
        if known := [one for one in _all(runs[name]) if not np.isnan(one)]:
            yield f"A run {words} {spanned(known, 9)} device{'s' * (max(known) != 1)}."


def _wrappers(contents: Contents, runs: xr.Dataset) -> Iterator[str]:
    own = set(_all(runs.recording))
    found = {wrapper_of(header) for header in contents.headers.values() if header["id"] in own}
    if wrappers := sorted(one for one in found if one and one != NO_WRAPPER):
        who = "Its runs" if len(found) == len(wrappers) else "Some of its runs"
        yield f"{who} were launched inside the wrapper {listed((f'“{one}”' for one in wrappers), 'or')}."


def _flat(environment: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in environment.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key} ")
        elif value not in (None, "", []):
            yield f"{prefix}{key}", ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _totals(runs: xr.Dataset) -> Iterator[str]:
    known = runs.isel(run=~np.isnan(runs.total_energy.values).all(axis=1))
    if not (bases := bases_of(runs)):
        yield "No run has an energy."
        return
    scopes = sorted({scope(*pair) for pair in zip(_all(known.boundary), _all(known.covers), strict=True)})
    yield f"The boundary is {listed(scopes, 'or')}, and the basis {listed(bases)}."
    partial = (runs.coverage.values < 1 - COVERAGE_SLACK) | (runs.total_basis.values == MISSING)
    if count := int((partial & (runs.duration.values > 0)).any(axis=1).sum()):
        yield f"In {counted(count, 'run')}, readings do not cover all of the time."


def _waits(contents: Contents, runs: xr.Dataset) -> Iterator[str]:
    recordings = [contents.recordings[name] for name in set(_all(runs.recording))]
    if names := sorted({one.name for recording in recordings for one in recording.intervals if one.waiting}):
        phases = f"the phase{'s' * (len(names) > 1)} {listed(names)}"
        yield f"Waiting ({phases}) is in no total of time or energy, since the power may then be someone else's."


def _verdicts(contents: Contents, runs: xr.Dataset) -> Iterator[str]:
    if told := contents.grades.told(_all(runs.run)):
        yield f"Wattathlon's verdicts on the complete runs: {told}."


def _benchmark(name: str, runs: xr.Dataset) -> str:
    parameters = {str(key)[6:]: _shown(runs[key]) for key in runs.coords if str(key).startswith("param_")}
    points = list(zip(_all(runs.seed), *parameters.values(), strict=True))
    done = Counter(point for point, status in zip(points, _all(runs.status), strict=True) if status == COMPLETE)
    named = []
    for key, values in parameters.items():
        given = list(dict.fromkeys(filter(None, values)))
        if len(given) > 1 or (given and key in ALWAYS_NAMED):
            named.append(f"{key} {_values(given)}")
    said = f"The benchmark {name} (workload {listed(sorted(set(_all(runs.workload))))}) had "
    said += counted(len(set(points)), "point") + f" ({'; '.join(named)})" * bool(named)
    if not done:
        return f"{said}, and no complete run."
    repeats, each = [done[point] for point in points], " of each" * (len(set(points)) > 1)
    return f"{said}, with {spanned(repeats, 9)} complete run{'s' * (max(repeats) != 1)}{each}."


def _shown(values: xr.DataArray) -> list[str]:
    return [one if isinstance(one, str) else "" if np.isnan(one) else f"{one:.15g}" for one in _all(values)]


def _values(given: list[str]) -> str:
    try:
        ordered = sorted(given, key=float)
    except ValueError:
        return listed(sorted(given)) if len(given) <= MOST_VALUES else f"in {len(given)} values"
    return (
        listed(ordered) if len(given) <= MOST_VALUES else f"in {len(given)} values from {ordered[0]} to {ordered[-1]}"
    )


def _loops(runs: xr.Dataset) -> Iterator[str]:
    own = runs.isel(run=(runs.status.values == COMPLETE) & ~np.isin(runs.workload.values, NOT_LOOPED))
    is_warmup, seconds = own.phase.values == "warmup", own.duration.values
    if (looped_s := seconds[(own.iterations.values > 0) & ~is_warmup]).size:
        yield f"Phases that repeat their work lasted {spanned(looped_s, 2)} s."
    if (warm_s := seconds[(seconds > 0) & is_warmup]).size:
        yield f"Warm-up, which is kept apart, lasted {spanned(warm_s, 2)} s in {counted(warm_s.size, 'run')}."


def _outcomes(contents: Contents, platform: str, runs: xr.Dataset) -> str:
    statuses = Counter(_all(runs.status))
    order = sorted(statuses, key=lambda status: (status != COMPLETE, status))
    said = f"Of {counted(runs.sizes['run'], 'run')}, "
    said += listed(f"{statuses[status]:,} {ENDINGS.get(status, status)}" for status in order) + "."
    if others := int((contents.attempts.platform.values == platform).sum()) - runs.sizes["run"]:
        said += f" The recordings also keep {counted(others, 'superseded or withdrawn attempt')}, in no result."
    return said
