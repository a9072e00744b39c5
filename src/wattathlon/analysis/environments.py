"""A platform's environments, numbered from the oldest, and what changed from one to another."""

import json
from collections.abc import Iterable
from typing import Any

import pandas as pd

from wattathlon.analysis.table import Table
from wattathlon.attribution.labels import SETUP
from wattathlon.dataset.identity import changes, describe_changes
from wattathlon.record.format import INCOMPLETE

NUMBER = "environment_number"
# Lacking one of these says something: a log has no `system`, and only a table of results has an `origin`.
TELLING = dict.fromkeys(("metered", "system", "origin"), "none")
COLUMNS = ["platform", NUMBER, "changed_from", "changed", "attempts", "counted", "first_day", "last_day"]
COLUMNS += ["benchmarks", "recordings", "environment"]


def numbers_of(runs: pd.DataFrame) -> list[int]:
    """Put each row in the first of its platform's environments that it does not contradict."""
    ordered = runs.assign(unfinished=runs.status.isin([SETUP, INCOMPLETE])).sort_values(["unfinished", "start", "run"])
    known: dict[str, list[dict[str, Any]]] = {}
    numbers = {}
    for platform, text in dict.fromkeys(zip(ordered.platform, ordered.environment, strict=True)):
        facts, own = TELLING | json.loads(text), known.setdefault(platform, [])
        index = next((index for index, other in enumerate(own) if not changes(other, facts)), len(own))
        if index == len(own):
            own.append({})
        own[index] |= facts
        numbers[platform, text] = index + 1
    return [numbers[pair] for pair in zip(runs.platform, runs.environment, strict=True)]


def system_name(platform: str, number: int) -> str:
    return f"{platform} (environment {number})"


def facts_of(texts: Iterable[str]) -> dict[str, Any]:
    """Gather what the rows of one environment state."""
    facts = {key: value for text in dict.fromkeys(texts) for key, value in json.loads(text).items()}
    return {key: facts[key] for key in sorted(facts)}


def changed(before: dict[str, Any], after: dict[str, Any]) -> str:
    return describe_changes(TELLING | before, TELLING | after)


def table(runs: pd.DataFrame) -> Table:
    rows = []
    for platform, own in runs[~runs.status.isin([SETUP, INCOMPLETE])].groupby("platform"):
        earlier: dict[Any, dict[str, Any]] = {}
        for number, same in own.groupby(NUMBER):
            facts, days = facts_of(same.environment), pd.to_datetime(same.start).dropna().dt.strftime("%Y-%m-%d")
            nearest = min(reversed(earlier), key=lambda other: len(changes(earlier[other], facts)), default=None)
            difference = (nearest, changed(earlier[nearest], facts)) if nearest else (float("nan"), "")
            span = (min(days, default=""), max(days, default=""))
            benchmarks = sorted({name for listed in same.benchmarks.unique() for name in json.loads(listed)})
            stored = (", ".join(benchmarks), " ".join(sorted(same.recording.unique())), json.dumps(facts))
            rows.append((platform, number, *difference, len(same), int(same.counted.sum()), *span, *stored))
            earlier[number] = facts
    title = "Each platform's environments, with what changed from the most similar one before"
    return Table("environments", pd.DataFrame(rows, columns=COLUMNS), title)
