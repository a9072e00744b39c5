"""What the meters of every vendor need: probing a binding, and choosing among devices."""

from __future__ import annotations

import os
import sys
import threading
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from typing import Any, Callable, Iterator, Mapping, Sequence

from wattathlon.errors import InputError, suggest
from wattathlon.record.meter import Channel, Found, Meter

CONDITION_QUANTITIES = {"sm_clock": "clock", "memory_clock": "clock", "memory_used": "memory"}


def optional(read: Callable[..., Any], *arguments: Any) -> Any:
    """Return None for what this device, driver or binding does not offer."""
    try:
        return read(*arguments)
    except Exception:
        return None


def first_working(*choices: Channel) -> list[Channel]:
    return next(([choice] for choice in choices if optional(choice.read) is not None), [])


def counter_of(name: str, source: str, sensor: str, unit: str, subsystem: str, encloses: str, **details: Any) -> Meter:
    return Meter(name, name, source, sensor, "energy", unit, subsystem, encloses, **details)


def gauge_beside(counter: Meter, unit: str, **details: Any) -> Meter:
    return replace(counter, name=f"{counter.group}.power", quantity="power", unit=unit, **details)


def conditions(meter: Meter, reads: Mapping[str, Callable[[], float]], probe: bool = True) -> list[Channel]:
    """Return those conditions that the device gives. Each read is in its quantity's usual unit."""
    return [
        Channel(meter.condition(name, CONDITION_QUANTITIES.get(name, name)), read)
        for name, read in reads.items()
        if not probe or optional(read) is not None
    ]


def describe(found: Found, device: str, **reads: Callable[[], Any]) -> None:
    """Store those of `model`, `firmware`, `power_limit_w`, `serial` and `uuid` that a recorded device gives."""
    for fact, read in reads.items():
        value = optional(read)
        value = value.decode(errors="replace") if isinstance(value, bytes) else value
        if value and value != "N/A":
            found.environment[f"{device}.{fact}"] = f"{value:g}" if isinstance(value, float) else str(value).strip()


def amend(found: Found, selects: Callable[[Meter], bool], **changes: Any) -> list[str]:
    """Change the selected meters, and return their groups."""
    groups = [channel.meter.group for channel in found.channels if selects(channel.meter)]
    found.channels = [
        replace(channel, meter=replace(channel.meter, **changes)) if selects(channel.meter) else channel
        for channel in found.channels
    ]
    return list(dict.fromkeys(groups))


def leave_out(found: Found, selects: Callable[[Meter], bool], reason: str) -> None:
    """Keep the selected meters out of every total, and say why."""
    groups = amend(found, lambda meter: meter.counted and selects(meter), counted=False)
    if groups:
        found.messages.append(f"{', '.join(groups)}: recorded but not counted, since {reason}.")


def entries_of(variable: str) -> list[str] | None:
    text = os.environ.get(variable)
    return None if text is None else [entry.strip() for entry in text.split(",")]


def visible(variable: str, devices: Sequence[int], by_uuid: Mapping[str, int]) -> list[int]:
    """Return the devices that a variable such as CUDA_VISIBLE_DEVICES lists by position or UUID, in its order."""
    entries = entries_of(variable)
    if entries is None:
        return list(devices)
    listed = []
    for entry in entries:
        if entry.startswith(("GPU-", "MIG-")):
            listed.append(by_prefix(entry, by_uuid, variable))
        elif entry.isdecimal() and int(entry) < len(devices):
            listed.append(devices[int(entry)])
        else:
            break  # The runtimes, too, ignore everything from the first entry that they do not know.
    return list(dict.fromkeys(listed))


def by_prefix(prefix: str, by_name: Mapping[str, int], place: str = "meters: sensor") -> int:
    matches = {index for name, index in by_name.items() if name.lower().startswith(prefix.lower())}
    if len(matches) != 1:
        cause = "several devices match" if matches else "no device matches"
        raise InputError(f"{place}: {cause} {prefix!r}. {suggest(prefix, by_name)}")
    return matches.pop()


class _Muted:
    """Drops what one thread prints. Were all muted, a binding that hangs would silence the recorder for good."""

    def __init__(self) -> None:
        self.thread: threading.Thread | None = threading.current_thread()
        self._stream = sys.stdout

    def write(self, text: str) -> int:
        return len(text) if threading.current_thread() is self.thread else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def muted() -> Iterator[None]:
    """Keep a binding's complaints out of the standard output, which may be JSON."""
    stream: Any = _Muted()
    try:
        with redirect_stdout(stream):
            yield
    finally:
        stream.thread = None
