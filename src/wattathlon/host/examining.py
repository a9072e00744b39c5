"""What `wattathlon doctor` finds out on a host: its Python, its devices and its meters."""

from __future__ import annotations

import math
import os
import platform
import sys
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from typing import Any

from wattathlon.errors import InputError, WattathlonError
from wattathlon.host.arranging import CONSTANT, arrange, check_entries, constant_meters
from wattathlon.host.devices import probe
from wattathlon.host.metering import own_declared
from wattathlon.host.order import Order
from wattathlon.record.meter import Found, Meter
from wattathlon.record.meters import PATIENCE_S, cpu_model, discover, messages_of, meters_of, release, side_by_side

NO_OUTER_METER = (
    "No meter sees the whole node, so totals leave out fans, supplies and the rest. Declare its BMC or PDU under "
    "`meters`, or the site's database or export under `telemetry`. `wattathlon request` writes what to ask for."
)


@dataclass
class Findings:
    host: str
    device: str = "unknown"
    meters: list[dict[str, Any]] = field(default_factory=list)
    telemetry: dict[str, str] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    """What could be better, and how to get it."""
    problems: list[str] = field(default_factory=list)
    """What the platform file asks for and does not work."""
    python: str = ""
    launcher: list[str] = field(default_factory=list)
    """What was tried of the way there, and worked."""


def examine_order(order: Order, node: int = 0, install: str = "") -> Findings:
    """The order has no runs, and its `device` is the platform's. `install` says how to get PyTorch."""
    findings = Findings(os.uname().nodename, python=f"{sys.executable} ({platform.python_version()})")
    if find_spec("torch") is None:
        remedy = install or "Name a `python` that has it, or load it under `setup`."
        findings.missing.append(f"The built-in workloads need PyTorch. {remedy}")
    elif node < order.nodes:
        try:
            findings.device = probe(str(order.device))[0]
        except WattathlonError as error:
            findings.problems.append(f"device: {error}")
    kind = None if findings.device == "unknown" else findings.device.partition(":")[0]
    try:
        found = discover(replace(own_declared(order.wanted, leads=node == 0), device=kind))
    except InputError as error:
        raise InputError(f"{order.platform_path}: {error}" if order.platform_path else str(error)) from None
    readings: dict[str, float | str] = {}
    side_by_side([partial(_read_once, source, readings) for source in found.values()], PATIENCE_S)
    release(found)
    own = [*meters_of(found), *(constant_meters(order.entries) if node == 0 else [])]
    try:
        check_entries(meters_of(found), {} if node else order.entries, order.platform_path, order.telemetry)
    except InputError as error:
        findings.problems.append(str(error))
    assumed: list[str] = []
    arranged = own
    with suppress(InputError):
        arranged = arrange(own, order.entries, assumed)
    for meter, as_found in zip(arranged, own):
        stated = order.entries[meter.name].watts if meter.source == CONSTANT else None
        reading = readings.get(as_found.name, f"no answer in {PATIENCE_S:g} s" if stated is None else stated)
        findings.meters.append(_row(meter, reading))
        if isinstance(reading, str) and meter.counted and not meter.is_condition:
            findings.problems.append(f"{meter.name} gave no value: {reading}")
    findings.missing += [*messages_of(found), *assumed, *cpu_model.assumptions(arranged)]
    if not (node or order.telemetry or any(m.counted and m.subsystem in ("node", "unattributed") for m in arranged)):
        findings.missing.append(NO_OUTER_METER)
    return findings


def _read_once(source: Found, readings: dict[str, float | str]) -> None:
    try:
        if source.poll:
            source.poll()
    except Exception as error:  # Whatever a vendor's binding raises is a finding.
        readings.update({channel.meter.name: str(error) for channel in source.channels})
        return
    for channel in source.channels:
        try:
            reading = float(channel.read())
            readings[channel.meter.name] = reading if math.isfinite(reading) else f"it read {reading}"
        except Exception as error:
            readings[channel.meter.name] = str(error)


def _row(meter: Meter, reading: float | str) -> dict[str, Any]:
    keys = ("name", "group", "source", "sensor", "quantity", "unit", "subsystem", "parent", "encloses", "basis")
    return {
        **{key: getattr(meter, key) for key in keys},
        "counted": meter.counted and not meter.is_condition,
        "reading": None if isinstance(reading, str) else reading,
    }
