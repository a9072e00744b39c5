"""What each file of a recording holds. A disk, an editor or someone else's archive may have changed it."""

from __future__ import annotations

from typing import Any

from wattathlon.record.meter import CONDITIONS, Meter
from wattathlon.record.units import quantity_of
from wattathlon.shapes import (
    OBJECT,
    SWITCH,
    TEXT,
    Shape,
    dict_of,
    list_of,
    number,
    of_type,
    one_of,
    or_null,
    where,
    whole,
    with_keys,
)

# Within these, sums and differences of times fit 64 bits.
LAST_UNIX_NS = 7_200_000_000 * 10**9
UNIX_NS, MONOTONIC_NS = whole(0, LAST_UNIX_NS), whole(-(10**18), 10**18)
CLOCKS = {"unix_ns": UNIX_NS, "monotonic_ns": MONOTONIC_NS}
INDEX, AMOUNT = whole(0, 2**31), or_null(number(0, 1e30))
NAME = where(lambda value: type(value) is str and value)
WORK = dict_of(number(0, 1e300))

RUN = with_keys(
    dict.fromkeys(("id", "benchmark", "workload"), TEXT),
    {"parameters": OBJECT, "seed": whole(0, 2**63 - 1), "repeat": INDEX},
    only=True,
)
_PERIOD = where(lambda value: type(value) in (int, float) and (value == 0 or 1e-12 <= value <= 1e8))
_METER = with_keys(
    {
        **dict.fromkeys(("name", "group"), NAME),
        **dict.fromkeys(("source", "sensor", "unit", "subsystem", "encloses"), TEXT),
        "quantity": one_of("power", "energy", "window_power", "window_energy", "cpu_time", *CONDITIONS),
    },
    {
        **dict.fromkeys(("host", "current"), TEXT),
        **dict.fromkeys(("counted", "shared", "coarse", "can_be_off"), SWITCH),
        **dict.fromkeys(("refresh_s", "window_s", "period_s"), or_null(_PERIOD)),
        "clock_uncertainty_s": or_null(number(0, 1e8)),
        **dict.fromkeys(("accuracy", "max_gap_s", "wrap", "max_w", "volts", "power_factor"), AMOUNT),
        **dict.fromkeys(("cpus", "idle_w_per_cpu", "busy_w_per_cpu"), AMOUNT),
        "parent": or_null(TEXT),
        "basis": one_of("measured", "declared", "modelled", "projected", "simulated"),
        "clock_offset_s": or_null(number(-2e9, 2e9)),
    },
    only=True,
)


def _meter(described: Any) -> str | None:
    fault = _METER(described)
    if fault is not None:
        return fault
    meter = Meter(**described)
    if meter.quantity == "cpu_time":
        return ".cpus" if None in (meter.cpus, meter.idle_w_per_cpu, meter.busy_w_per_cpu) else None
    try:
        return None if meter.is_condition or meter.quantity.endswith(quantity_of(meter.unit)) else ".unit"
    except ValueError:
        return ".unit"


def meters(listed: Any) -> str | None:
    """None is inside itself."""
    fault = list_of(_meter)(listed)
    if fault is not None:
        return fault
    enclosing = {one["group"]: one.get("parent") for one in listed}
    for index, one in enumerate(listed):
        around, group = {one["group"]}, one.get("parent")
        while group in enclosing and group not in around:
            around.add(group)
            group = enclosing[group]
        if group in around:
            return f"[{index}].parent"
    return None


METERS = with_keys({"meters": meters, "messages": list_of(TEXT), "environment": OBJECT})


def _header(needed: dict[str, Shape], **optional: Shape) -> Shape:
    shared = {"platform_file": OBJECT, "device": or_null(TEXT), "host": TEXT}
    return with_keys({"id": TEXT, "platform": TEXT, **needed}, {**shared, "credits": list_of(OBJECT), **optional})


def _log(**needed: Shape) -> dict[str, Shape]:
    needed.update(source=TEXT, checksum=TEXT, timezone=or_null(TEXT), files=list_of(NAME))
    return {"reader": TEXT, "unix_ns": UNIX_NS, "log": with_keys(needed, {"layout": OBJECT, "rows": list_of(TEXT)})}


HEADERS = {
    "live": _header({"host": TEXT, **CLOCKS}, environment=OBJECT, measure=OBJECT, slurm_job=or_null(TEXT)),
    "log": _header(_log(run=RUN, status=TEXT, reason=TEXT)),
    "telemetry": _header(
        {**_log(), "entry": TEXT},
        notes=list_of(TEXT),
        retention_s=AMOUNT,
        clock_offset_s=or_null(number(-1e9, 1e9)),
    ),
}


def _event(needed: dict[str, Shape], **optional: Shape) -> Shape:
    return with_keys({"t": MONOTONIC_NS, **needed}, {"unix_ns": UNIX_NS, **optional})


_OFFSET = {
    **dict.fromkeys(("at_ns", "monotonic_offset_ns"), MONOTONIC_NS),
    **{"offset_ns": whole(-LAST_UNIX_NS, LAST_UNIX_NS), "uncertainty_ns": whole(0, 10**17)},
    "node": where(lambda node: type(node) in (int, str)),
}
ANY_EVENT = _event({})
EVENTS = {
    "environment": _event({"environment": OBJECT}),
    "host": _event({"node": INDEX, "host": TEXT, "meters": meters}),
    "clock": _event({"offsets": list_of(with_keys(_OFFSET))}),
    "run_begin": _event({"run": RUN}),
    "run_end": _event(
        dict.fromkeys(("id", "status", "reason"), TEXT), results=OBJECT, other_cpus=or_null(number(-1e9, 1e9))
    ),
    "open": with_keys({"host": TEXT, "rank": INDEX, **CLOCKS}),
    "begin": with_keys({"t": MONOTONIC_NS, "id": of_type(int), "name": TEXT, "thread": of_type(int)}),
    "end": with_keys({"t": MONOTONIC_NS, "id": of_type(int), "work": WORK, "complete": SWITCH}),
}


def is_event(event: Any) -> bool:
    kind = event.get("event") if type(event) is dict else None
    return type(kind) is str and EVENTS.get(kind, ANY_EVENT)(event) is None
