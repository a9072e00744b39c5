"""Choosing runs by their parameters."""

import dataclasses
from contextlib import suppress
from typing import Any

from wattathlon.errors import InputError, suggest
from wattathlon.record.format import Run
from wattathlon.study.plan import Job
from wattathlon.workloads import WORKLOADS

SWITCHES = {"true": "on", "false": "off"}


def with_parameters(jobs: list[Job], conditions: list[str]) -> list[Job]:
    """Keep the runs that have one of the given values for each name. A condition is `NAME=VALUE[,VALUE...]`."""
    wanted: dict[str, list[str]] = {}
    for condition in conditions:
        name, _, text = condition.partition("=")
        if not (name.strip() and text.strip()):
            raise InputError(f"--parameter {condition}: expected NAME=VALUE, such as batch_size=8 or batch_size=8,16.")
        wanted.setdefault(name.strip(), []).append(text)
    points = [_values(run) for job in jobs for run in job.runs] if wanted else []
    for name, texts in wanted.items():
        known = {point[name] for point in points if name in point}
        if not known:
            names = {key for point in points for key in point}
            raise InputError(f"--parameter {name}: no selected benchmark has it. {suggest(name, names)}")
        # A value may hold a comma itself.
        texts[:] = [part for text in texts for part in ([text] if text in known else map(str.strip, text.split(",")))]
        for text in texts:
            if not any(_is(value, text) for value in known):
                raise InputError(f"--parameter {name}={text}: no run has that value. {suggest(text, map(str, known))}")

    def matches(run: Run) -> bool:
        values = _values(run) if wanted else {}
        return all(name in values and any(_is(values[name], one) for one in texts) for name, texts in wanted.items())

    chosen = [job.model_copy(update={"runs": runs}) for job in jobs if (runs := list(filter(matches, job.runs)))]
    if wanted and not chosen:
        raise InputError(f"--parameter: no run has all of {', '.join(conditions)}. Leave one out.")
    return chosen


def _values(run: Run) -> dict[str, Any]:
    """A parameter that is left out of a run's id at its default can be asked for all the same."""
    kind: Any = WORKLOADS.get(run.workload)
    implied = {one.name: one.default for one in dataclasses.fields(kind) if one.metadata.get("added")} if kind else {}
    return implied | run.parameters


def _is(value: Any, text: str) -> bool:
    if isinstance(value, bool):
        return text.lower() == str(value).lower()
    if isinstance(value, str):
        return value in (text, SWITCHES.get(text.lower())) or (value in SWITCHES and value == text.lower())
    with suppress(ValueError):
        return bool(value == float(text))
    return False
