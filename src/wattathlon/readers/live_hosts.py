"""Putting what the other hosts of a launch recorded on the first host's clock."""

from dataclasses import replace
from typing import Any

import numpy as np

from wattathlon.readers.recording import UNCHECKED_CLOCKS, Integers, Recording, Samples
from wattathlon.record.format import CLOCK_STEP_NS, WORKFLOW, unix_offset_ns
from wattathlon.record.meter import Meter
from wattathlon.record.meters import declarable

Offsets = list[dict[str, Any]]
NOTHING = Samples(np.empty(0, np.int64), np.empty(0))


def name_by_host(recording: Recording, hosts: list[dict[str, Any]]) -> None:
    """Every host has a `gpu0`. A declared meter that only the first host reads, such as a PDU, keeps its name."""
    theirs = {meter["group"].partition(".")[0] for host in hosts for meter in host["meters"]}
    meters, samples = [*recording.meters, *recording.conditions], recording.samples
    recording.meters, recording.conditions, recording.samples = [], [], {}
    for meter in meters:
        is_the_only = meter.source in declarable() and meter.group.partition(".")[0] not in theirs
        _add(recording, meter if is_the_only else meter.on_its_host(), samples[meter.name])


def _add(recording: Recording, meter: Meter, samples: Samples) -> None:
    if meter.name not in recording.samples:
        recording.add(meter, samples)
    elif not meter.is_condition:
        recording.warnings.append(f"two hosts have a meter named {meter.name}, and only the first is in the total")


def add_lost_host(recording: Recording, host: dict[str, Any]) -> None:
    """Its meters keep their place, so that totals are missing and not smaller."""
    for described in host["meters"]:
        _add(recording, Meter(**described).on_its_host(), NOTHING)
    recording.warnings.append(f"what {host['host']} recorded is not there, so its energy is missing")


def add_host(
    recording: Recording, header: dict[str, Any], part: Recording, own: dict[str, Any], node: int, offsets: Offsets
) -> None:
    """`own` is the header of `part`. Between two measurements of its clock, the offset changes evenly."""
    host = own["host"]

    def moved(time_ns: Integers) -> Integers:
        if not offsets:
            return time_ns
        first = offsets[0]
        since_ns = time_ns - unix_offset_ns(own) - first["monotonic_offset_ns"] - first["at_ns"]
        drifts_ns = [one["monotonic_offset_ns"] - first["monotonic_offset_ns"] for one in offsets]
        known_ns = [one["at_ns"] - first["at_ns"] + drift for one, drift in zip(offsets, drifts_ns, strict=True)]
        drift_ns = np.round(np.interp(since_ns, known_ns, drifts_ns)).astype(np.int64)
        result: Integers = since_ns - drift_ns + first["at_ns"] + unix_offset_ns(header)
        return result

    clock: dict[str, Any] = {}
    if offsets:
        uncertainty_ns = max(one["uncertainty_ns"] for one in offsets)
        clock = {"clock_offset_s": offsets[0]["offset_ns"] / 1e9, "clock_uncertainty_s": uncertainty_ns / 1e9}
    else:
        recording.warnings.append(f"{host}: {UNCHECKED_CLOCKS}")
    for meter in [*part.meters, *part.conditions]:
        samples = part.samples[meter.name]
        _add(recording, replace(meter.on_its_host(), **clock), replace(samples, time_ns=moved(samples.time_ns)))
    for interval in part.intervals:
        start_ns, end_ns = moved(np.array([interval.start_ns, interval.end_ns])).tolist()
        placed: dict[str, Any] = {"stream": f"{host}, {interval.stream}", "rank": max(interval.rank, node)}
        recording.intervals.append(replace(interval, start_ns=start_ns, end_ns=end_ns, **placed))
    recording.warnings += [f"{host}: {text}" for text in part.warnings if text not in recording.warnings]
    for key, value in part.environment.items():
        if recording.environment.get(key) != value:
            others = {*recording.environment.get(f"{key} of other nodes", "").split("; "), str(value)} - {""}
            recording.environment[f"{key} of other nodes"] = "; ".join(sorted(others))


def workflow_clock_warnings(clocks: Offsets) -> list[str]:
    """Neither clock is known to be right, so nothing is moved."""
    apart = [one for one in clocks if one["node"] == WORKFLOW]
    if not apart or min(abs(one["offset_ns"]) - one["uncertainty_ns"] for one in apart) < CLOCK_STEP_NS:
        return []
    return [
        f"the host's clock was {-apart[0]['offset_ns'] / 1e9:+.2f} s from that of the workflow's host. Live meters "
        "are not affected, but telemetry on another clock may be out by that much"
    ]
