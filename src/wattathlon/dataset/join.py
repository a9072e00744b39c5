"""Joining recordings of one time into one, on one clock, with each sensor once."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from wattathlon.dataset.clock_steps import steadied
from wattathlon.dataset.series import longest_gap_s
from wattathlon.errors import InputError
from wattathlon.host.nesting import INSIDE_A_NODE
from wattathlon.readers.clock import ZONE_OPTION
from wattathlon.readers.layout import option
from wattathlon.readers.naming import UNKNOWN, UNNAMED, subsystem_of
from wattathlon.readers.recording import NO_CLOCK, OWN_CLOCK, UNCHECKED_CLOCKS, Recording, Samples
from wattathlon.record.meter import Meter
from wattathlon.record.units import size_of

LIVE = "wattathlon"
COARSEST_SHARE = 0.1


def join(parts: Mapping[str, Recording]) -> Recording:
    """The parts that hold runs say which time is wanted. The labels name the parts in messages."""
    leads = [part for part in parts.values() if part.attempts] or list(parts.values())
    joined = replace(
        leads[0],
        format=" + ".join(dict.fromkeys(part.format for part in parts.values() if part.format)),
        start_ns=min(part.start_ns for part in leads),
        end_ns=max(part.end_ns for part in leads),
        meters=[],
        conditions=[],
        samples={},
        intervals=[interval for part in leads for interval in part.intervals],
        boundary=next((part.boundary for part in parts.values() if part.boundary == "system"), leads[0].boundary),
        warnings=[],
    )
    taken: dict[str, list[Meter]] = {}
    for label, part in sorted(parts.items(), key=lambda item: not item[1].attempts):
        part = steadied(part)
        joined.warnings += (
            part.warnings if len(leads) == 1 and part.attempts else [f"{label}: {t}" for t in part.warnings]
        )
        on_one_host = part.format == LIVE and {m.host for m in part.meters} <= {m.host for m in joined.meters}
        if (joined.meters or (joined.attempts and not part.attempts)) and not on_one_host:
            joined.warnings += unchecked_clocks(label, part)
        others = [meter for tool, meters in taken.items() if tool != part.format for meter in meters]
        before = len(joined.meters)
        _take_in(joined, label, part if part.attempts else cropped(part, joined.start_ns, joined.end_ns), others)
        taken.setdefault(part.format, []).extend(joined.meters[before:])
    return joined


def check_clocks(parts: Mapping[str, Recording]) -> None:
    """Raise unless all parts can be put on one clock."""
    clocks = {part.clock for part in parts.values()}
    for label, part in parts.items() if len(parts) > 1 else []:
        if part.clock == NO_CLOCK:
            raise InputError(f"{label}: it has no times to join it by. Give {option('interval_s')} and --start.")
        if part.clock == OWN_CLOCK and len(clocks) > 1:
            remedy = f"Give {option('start')}: when its clock read zero, or the day of its first row."
            raise InputError(f"{label}: its times have no date, but the others' have. {remedy}")
        if not part.zone_known and any(other.zone_known for other in parts.values() if other.clock == part.clock):
            raise InputError(f"{label}: its times have no zone: time zone needed. Add {ZONE_OPTION}.")


def unchecked_clocks(label: str, part: Recording) -> list[str]:
    if all(meter.clock_offset_s is not None or not part.samples[meter.name].time_ns.size for meter in part.meters):
        return []
    return [f"{label}: {UNCHECKED_CLOCKS}. Give their offset with {option('clock_offset_s')}"]


def renamed(recording: Recording, groups: Mapping[str, str]) -> Recording:
    def moved(meter: Meter) -> Meter:
        group = groups.get(meter.group, meter.group)
        parent = groups.get(meter.parent or "", meter.parent)
        return replace(meter, name=group + meter.name.removeprefix(meter.group), group=group, parent=parent)

    result = replace(recording, meters=[], conditions=[], samples={})
    for meter in [*recording.meters, *recording.conditions]:
        result.add(moved(meter), recording.samples[meter.name])
    return result


def named(recording: Recording, name: str) -> Recording:
    """Among other logs, a meter that its table only calls `power` takes the name of its file or entry."""
    kind = subsystem_of(name)
    described: dict[str, Any] = {"subsystem": kind, "encloses": f"{name}, by its name"} if kind else {}
    meters = [
        replace(meter, **described) if (meter.group, meter.encloses) == (UNNAMED, UNKNOWN) else meter
        for meter in recording.meters
    ]
    return renamed(replace(recording, meters=meters), {UNNAMED: name})


def cropped(recording: Recording, start_ns: int, end_ns: int) -> Recording:
    """Keep a window's samples, and those near enough on both sides to interpolate from."""
    samples = {}
    for meter in [*recording.meters, *recording.conditions]:
        own = in_time_order(recording.samples[meter.name])
        if own.since_ns is None:
            first, last = np.searchsorted(own.time_ns, [start_ns, end_ns]).tolist()
            near = own[max(first - 20, 0) : last + 20]
            reach_ns = round(longest_gap_s(meter, np.diff(near.time_ns) / 1e9) * 1e9)
            own = near[(near.time_ns >= start_ns - reach_ns) & (near.time_ns <= end_ns + reach_ns)]
        else:
            own = own[(own.time_ns > start_ns) & (own.since_ns < end_ns)]
        samples[meter.name] = own
    return replace(recording, samples=samples)


def in_time_order(samples: Samples) -> Samples:
    ordered = not (samples.time_ns[1:] < samples.time_ns[:-1]).any()
    return samples if ordered else samples[np.argsort(samples.time_ns, kind="stable")]


def merged(meter: Meter, samples: Samples, other: Meter, more: Samples) -> Samples:
    """Put more samples of one sensor with the first, in the first's unit. At one time, the first's value stays."""
    if not meter.is_condition and other.unit != meter.unit:
        more = replace(more, reading=more.reading * (size_of(other.unit) / size_of(meter.unit)))
    more = more[~np.isin(more.time_ns, samples.time_ns[np.isfinite(samples.reading)])]
    both = [samples[~np.isin(samples.time_ns, more.time_ns)], more]
    since_ns = [one.since_ns for one in both if one.since_ns is not None]
    time_ns, reading = (np.concatenate([getattr(one, name) for one in both]) for name in ("time_ns", "reading"))
    return in_time_order(Samples(time_ns, reading, np.concatenate(since_ns) if since_ns else None))


def _take_in(joined: Recording, label: str, part: Recording, of_other_tools: list[Meter]) -> None:
    groups = {meter.group: meter for meter in reversed(part.meters)}
    part = renamed(part, {group: _group_for(meter, part, joined, label) for group, meter in groups.items()})
    for meter in [*part.meters, *part.conditions]:
        samples = part.samples[meter.name]
        twin = next((other for other in [*joined.meters, *joined.conditions] if other.name == meter.name), None)
        if twin and (twin.source, twin.quantity) == (meter.source, meter.quantity):
            joined.samples[twin.name] = merged(twin, joined.samples[twin.name], meter, samples)
            continue
        first = next((other for other in joined.meters if other.group == meter.group), meter)
        meter = replace(meter, name=f"{meter.name}.{label}" if twin else meter.name, parent=first.parent)
        if not part.attempts and _is_coarser_than_its_phases(samples, joined):
            meter = replace(meter, basis="modelled")
            joined.warnings.append(f"{meter.name} has one reading for a long time, which is spread evenly across it")
        rival = next((other for other in of_other_tools if _may_be_one_part(meter, other)), None)
        if rival and not any(other.group == meter.group for other in of_other_tools):
            meter = replace(meter, counted=False)
            remedy = "If it does not, give it `counted: true`, or its `host`"
            joined.warnings.append(f"{meter.group} of {label} is not counted: it may overlap {rival.group}. {remedy}")
        joined.add(meter, samples)


def _may_be_one_part(meter: Meter, other: Meter) -> bool:
    """Two tools name one host's GPUs or CPUs in their own ways, and one may give their sum."""
    alike = meter.subsystem == other.subsystem and meter.subsystem in INSIDE_A_NODE
    return alike and meter.counted and other.counted and other.basis == "measured" and not _known_apart(meter, other)


def _known_apart(meter: Meter, other: Meter) -> bool:
    uuids = all(one.sensor.startswith("GPU-") for one in (meter, other))
    return uuids or bool(meter.host and other.host and _short(meter.host) != _short(other.host))


def _is_coarser_than_its_phases(samples: Samples, joined: Recording) -> bool:
    if samples.since_ns is None or not samples.time_ns.size or not joined.attempts:
        return False
    return bool((samples.time_ns - samples.since_ns).max() > COARSEST_SHARE * (joined.end_ns - joined.start_ns))


def _group_for(meter: Meter, part: Recording, joined: Recording, label: str) -> str:
    """Return the group of the load that a meter reads: one that is there already, or a new one."""
    for other in joined.meters:
        by_uuid = meter.sensor.startswith("GPU-")
        if other.sensor == meter.sensor and (
            by_uuid or (meter.host and (other.host, other.source) == (meter.host, meter.source))
        ):
            return other.group
    namesake = next((other for other in joined.meters if other.group == meter.group), None)
    if namesake is None:
        return meter.group
    if _known_apart(meter, namesake):
        return f"{meter.host if meter.host and meter.host != namesake.host else label}/{meter.group}"
    own_ns, other_ns = part.samples[meter.name].time_ns, joined.samples[namesake.name].time_ns
    overlap = own_ns.size and other_ns.size and max(own_ns.min(), other_ns.min()) < min(own_ns.max(), other_ns.max())
    if overlap and namesake.period_s is None and not (meter.host and namesake.host):
        raise InputError(
            f"{label}: it overlaps another log of {meter.group!r} in time, so their sum might count the same joules "
            "twice. If they are two machines', list them under `telemetry` in a platform file, each with its `host`."
        )
    if overlap:
        joined.warnings.append(
            f"{meter.group} in {label} is taken for the load already named so. If not, rename it in `columns`"
        )
    return meter.group


def _short(host: str) -> str:
    return host.lower() if host[0].isdigit() else host.lower().partition(".")[0]
