"""Which runs of two studies, platforms or environments did the same work."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import pandas as pd

from wattathlon.analysis.environments import NUMBER, changed, facts_of, system_name
from wattathlon.analysis.grades import Grades
from wattathlon.analysis.parameters import show
from wattathlon.analysis.results import Results
from wattathlon.attribution.tree import MISSING
from wattathlon.errors import InputError, suggest
from wattathlon.readers.results_mapping import WORKLOAD as SUMMARY
from wattathlon.record.format import COMPLETE
from wattathlon.workloads.endpoint.parameters import CONNECTION

Work = tuple[str, ...]
WRAPPER = "wrapper"


@dataclass(frozen=True, eq=False)
class Side:
    name: str
    results: Results
    provenance: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By recording: the facts that are stored with it and make no environment."""

    @property
    def platforms(self) -> list[str]:
        return sorted(set(self.results.runs.platform[self.results.runs.counted]))

    @cached_property
    def grades(self) -> Grades:
        return Grades.of(self.results)


@dataclass(frozen=True)
class Group:
    """The repeats of one point, in one environment, on one boundary and basis."""

    side: Side
    system: str
    point: str
    runs: pd.DataFrame

    def first(self, column: str) -> Any:
        return self.runs[column].iloc[0]

    @property
    def facts(self) -> dict[str, Any]:
        return facts_of(self.runs.environment)


Pair = tuple[Group | None, Group | None]


def pairs_of(sides: list[Side], platforms: list[str]) -> list[Pair]:
    """A group that has no partner is paired with None."""
    a, b = sides[0], sides[-1]
    for side, name in zip((a, b), platforms * 2, strict=False):
        if name not in side.platforms:
            raise InputError(f"{side.name}: --platform: it has no runs on {name!r}. {suggest(name, side.platforms)}")
    if a is b and len(set(platforms)) < 2:
        found = [pair for name in platforms[:1] or a.platforms for pair in _of_environments(a, name)]
        if not any(all(pair) for pair in found):
            remedy = "Name a second study, or two platforms: --platform A --platform B"
            raise InputError(f"{a.name}: no point was measured in two environments of one platform. {remedy}")
        return found
    if platforms:
        names = [(platforms[0], platforms[-1])]
    elif len(a.platforms) == len(b.platforms) == 1:
        names = [(a.platforms[0], b.platforms[0])]
    else:
        names = [(name, name) for name in sorted({*a.platforms, *b.platforms})]
    return [pair for one, other in names for pair in _of_platforms(a, one, b, other)]


def _of_environments(side: Side, platform: str) -> Iterator[Pair]:
    """Measuring again in a new environment replaces a run, so attempts that no longer count are needed too."""
    runs = side.results.runs
    own = runs[(runs.platform == platform) & (runs.status == COMPLETE) & runs.run_id.isin(runs.run_id[runs.counted])]
    own = own.sort_values("start").drop_duplicates(["run_id", NUMBER], keep="last")
    for groups in _grouped([(side, own)])[0].values() if own[NUMBER].nunique() > 1 else []:
        alone: Pair = (groups[0], None) if groups[0].first(NUMBER) == own[NUMBER].min() else (None, groups[0])
        yield from [alone] if len(groups) == 1 else pairwise(groups)


def _of_platforms(a: Side, one: str, b: Side, other: str) -> Iterator[Pair]:
    """Where a point has several environments, like is set against like, and else against the newest."""
    counted = [side.results.runs[side.results.runs.counted] for side in (a, b)]
    left, right = _grouped([(a, counted[0][counted[0].platform == one]), (b, counted[1][counted[1].platform == other])])
    for work in left | right:
        mine, theirs = ([g for g in side.get(work, []) if g.first("status") == COMPLETE] for side in (left, right))
        paired = []
        for group in theirs if mine else []:
            paired += [next((own for own in reversed(mine) if not changed(own.facts, group.facts)), mine[-1])]
            yield paired[-1], group
        yield from ((group, None) for group in left.get(work, []) if not any(group is own for own in paired))
        yield from ((None, group) for group in right.get(work, []) if not (mine and group.first("status") == COMPLETE))


def _grouped(chosen: list[tuple[Side, pd.DataFrame]]) -> list[dict[Work, list[Group]]]:
    rows = [(index, row) for index, (_, runs) in enumerate(chosen) for row in runs.to_dict("records")]
    works = _works(rows)
    benchmarks = {work: row["benchmark"] for work, (_, row) in reversed(list(zip(works, rows, strict=True)))}
    labels, found = _labels(benchmarks), []
    for index, (side, runs) in enumerate(chosen):
        own = [work for work, row in zip(works, rows, strict=True) if row[0] == index]
        ranks = {
            work: rank
            for rank, work in enumerate(sorted(set(own), key=lambda w: _in_natural_order((benchmarks[w], *w))))
        }
        ranked = runs.assign(rank=[ranks[work] for work in own]).sort_values(["rank", NUMBER, "start"])
        environments = side.results.runs.groupby("platform")[NUMBER].max()
        groups: dict[Work, list[Group]] = {}
        for work, (_, same) in zip(ranks, ranked.groupby("rank"), strict=True):
            # A run whose meter failed still has its time.
            basis = same.run_basis.where(same.run_basis != MISSING).bfill().ffill().fillna(MISSING)
            for _, repeats in same.groupby([NUMBER, "status", "scope", basis], sort=False):
                platform, number = repeats.platform.iloc[0], repeats[NUMBER].iloc[0]
                system = system_name(platform, number) if environments[platform] > 1 else platform
                groups.setdefault(work, []).append(Group(side, system, labels[work], repeats))
        found.append(groups)
    return found


def _works(rows: list[tuple[int, dict[Any, Any]]]) -> list[Work]:
    """Leave out the device, and how a server is reached unless that varies on one side."""
    reached = {
        (index, name, show(row[name]))
        for index, row in rows
        for name in (f"param_{name}" for name in CONNECTION)
        if row["workload"] == "endpoint" and name in row
    }
    varied = {name for (_, name), count in Counter(one[:2] for one in reached).items() if count > 1}
    works = []
    for _, row in rows:
        skipped = {name for _, name, _ in reached if row["workload"] == "endpoint"} - varied | {"param_device"}
        given = [name for name in row if name.startswith("param_") and pd.notna(row[name]) and row[name] != ""]
        parameters = sorted(f"{name.removeprefix('param_')}={show(row[name])}" for name in set(given) - skipped)
        # A log's or a table's parameters say what was done only together with its benchmark.
        named = row["benchmark"] if row["workload"] in ("imported", SUMMARY) else ""
        works.append((row["workload"], named, *parameters))
    return works


def _labels(benchmarks: dict[Work, str]) -> dict[Work, str]:
    """Name each point by the parameters that not all of its benchmark's points have."""
    common: dict[str, set[str]] = {}
    for work, benchmark in benchmarks.items():
        common[benchmark] = common.get(benchmark, set(work[2:])) & set(work[2:])
    return {work: ", ".join(one for one in work[2:] if one not in common[benchmarks[work]]) for work in benchmarks}


def _in_natural_order(work: Work) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", "\0".join(work)))]
