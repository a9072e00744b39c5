"""What an excerpt must hold. It comes in someone else's archive. Each check raises ValueError."""

from typing import Any

from wattathlon.readers.recording import NO_CLOCK, OWN_CLOCK, WALL_CLOCK, Recording
from wattathlon.record.stored_shapes import INDEX, LAST_UNIX_NS, RUN, meters
from wattathlon.shapes import OBJECT, SWITCH, TEXT, check, dict_of, list_of, of_type, one_of, or_null, whole, with_keys

FIRST_NS = -2 * 10**18
SPAN = dict.fromkeys(("start_ns", "end_ns"), whole(FIRST_NS, LAST_UNIX_NS))
INTERVAL = {
    **dict.fromkeys(("complete", "overlay", "waiting"), SWITCH),
    **{"work": dict_of(of_type(float)), "stream": TEXT, "rank": INDEX},
}
PART = {
    **SPAN,
    **dict.fromkeys(("entry", "samples", "format"), TEXT),
    **dict.fromkeys(("timezone", "boundary"), or_null(TEXT)),
    **dict.fromkeys(("zone_known", "has_setup"), SWITCH),
    "clock": one_of(WALL_CLOCK, OWN_CLOCK, NO_CLOCK),
    "environment": OBJECT,
    "warnings": list_of(TEXT),
    "meters": meters,
    "intervals": list_of(with_keys({"name": TEXT, **SPAN}, INTERVAL)),
    "attempts": list_of(with_keys({"run": RUN, **SPAN}, {"status": TEXT, "reason": TEXT, "results": OBJECT})),
}


def check_index(index: Any) -> None:
    check(index, with_keys({"parts": list_of(with_keys(PART))}))


def check_recording(recording: Recording) -> None:
    if len(recording.samples) < len(recording.meters) + len(recording.conditions):
        raise ValueError("two meters have one name")
    spans: list[Any] = [recording, *recording.intervals, *recording.attempts]
    if any(one.end_ns < one.start_ns for one in spans):
        raise ValueError("something ends before it begins")
    for meter in [*recording.meters, *recording.conditions]:
        samples = recording.samples[meter.name]
        if samples.since_ns is not None and not meter.quantity.startswith("window_"):
            raise ValueError(f"{meter.name} has windows, but is no meter of windows")
        for times_ns in (samples.time_ns, samples.time_ns if samples.since_ns is None else samples.since_ns):
            if times_ns.size and (times_ns.min() < FIRST_NS or times_ns.max() > LAST_UNIX_NS):
                raise ValueError(f"a time of {meter.name} is out of range")
