"""What a meter is, and what a source of meters offers the recorder."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Callable


@dataclass(frozen=True)
class Meter:
    """One channel. Meters on one load share a `group`, and `parent` names the group that encloses it."""

    name: str
    group: str
    source: str
    sensor: str
    quantity: str
    """`power` for a gauge, `energy` for a counter, `cpu_time` for the input of the CPU model."""
    unit: str
    subsystem: str
    encloses: str
    parent: str | None = None
    host: str = ""
    current: str = "DC"
    basis: str = "measured"
    counted: bool = True
    """False for a meter that is kept, but stays out of every total."""
    shared: bool = False
    """True where other work may be drawing from it."""
    refresh_s: float | None = None
    window_s: float | None = None
    accuracy: float | None = None
    period_s: float | None = None
    """How often it was asked."""
    max_gap_s: float | None = None
    wrap: float | None = None
    """The reading, in `unit`, at which a counter starts again."""
    max_w: float | None = None
    cpus: int | None = None
    idle_w_per_cpu: float | None = None
    busy_w_per_cpu: float | None = None


@dataclass(frozen=True)
class Channel:
    meter: Meter
    read: Callable[[], float]
    """Return one reading as the sensor gave it. Raise if there is none; never invent a zero."""


@dataclass
class Found:
    """The channels of one source, and a message for each sensor that exists but cannot be used."""

    channels: list[Channel] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    max_rate_hz: float | None = None


@dataclass(frozen=True)
class Wanted:
    """What to record."""

    rate_hz: float = 10.0
    device: str | None = None
    """The kind of device that the workload runs on, where that is known."""
    device_uuid: str | None = None
    sensors: dict[str, list[str]] = field(default_factory=dict)
    """The sources that the platform file names, each with the sensors that it names."""
    exclusive: bool = True
    """Whether the host's lock is held."""
    sysfs: str = "/sys"
