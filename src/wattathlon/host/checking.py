"""Finding out, before anything is measured, whether a node can carry out an order."""

from __future__ import annotations

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Mapping

from wattathlon.errors import InputError
from wattathlon.host.arranging import CONSTANT, check_entries
from wattathlon.host.metering import wanted_on
from wattathlon.host.order import Order
from wattathlon.record.meter import Meter
from wattathlon.record.meters import cpu_model, discover, messages_of, meters_of, release
from wattathlon.record.steadiness import watchable
from wattathlon.workloads import WORKLOADS, workload_of


class WindowTooLong(InputError):
    """`measure.steady_limit_s` is too short. The message lacks the place."""


def check_workload(order: Order, folder: Path, install: str = "") -> list[str]:
    """Raise if the runs cannot start here. Return what the user should know. `install` is the remedy."""
    place, name = f"{order.study_path}: benchmarks.{order.benchmark}", order.runs[0].workload
    missing = [package for package in WORKLOADS[name].packages if find_spec(package) is None]
    if missing:
        remedy = install or f"{sys.executable} lacks it. Name another `python`, or load it under `setup`."
        raise InputError(f"{place}.workload: {name} needs {' and '.join(missing)}. {remedy}")
    try:
        notes = WORKLOADS[name].check(list(map(workload_of, order.runs)), order.device or "cpu", folder)
    except InputError as error:
        raise InputError(f"{place}{'.' if name == 'command' else ': '}{error}") from None
    return [f"{order.benchmark} on {order.platform}: {note}" for note in notes]


def find_meters(order: Order, node: int) -> tuple[list[Meter], list[str]]:
    """Return a node's meters, and the messages about those that cannot be read."""
    wanted = wanted_on(order, node)
    try:
        found = discover(wanted)
    except InputError as error:
        raise InputError(f"{order.platform_path}: {error}") from None
    release(found)
    return meters_of(found), messages_of(found)


def check_meters(order: Order, found: list[Meter], messages: list[str]) -> list[str]:
    """Raise if the platform's entries do not fit the meters of all nodes. Return what the user should know."""
    try:
        meters = check_entries(found, order.entries, order.platform_path, order.telemetry)
    except InputError as error:
        raise InputError("\n".join([str(error), *messages])) from None
    return messages + cpu_model.assumptions(meters) + _check_steadiness(order, order.measure, meters)


def _check_steadiness(order: Order, measure: Mapping[str, Any], meters: list[Meter]) -> list[str]:
    workload = order.runs[0].workload
    key, fixed = ("settle_until_steady", "settle_s") if workload == "idle" else ("warm_until_steady", "warmup_s")
    if not measure[key] or workload == "command":
        return []
    watched = watchable([meter for meter in meters if meter.source != CONSTANT], measure["steady_window_s"])
    if not watched:
        return [f"{order.platform} counts no live meter, so `{key}` has nothing to watch. Only `{fixed}` applies."]
    window_s = max(one.window_s for one in watched)
    if window_s >= measure["steady_limit_s"]:
        cause = f"it ends before the window of {window_s:g} s that {order.platform}'s meters need is full."
        raise WindowTooLong(f"{cause} Raise it.")
    return []
