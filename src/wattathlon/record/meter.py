"""What a meter is, and what a source of meters offers the recorder."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any, Callable, List, Mapping, Optional, Sequence

from wattathlon.record.units import size_of, split_unit

CONDITIONS = {
    "clock": "MHz",
    "temperature": "degC",
    "memory": "B",
    "utilisation": "%",
    "power_limit": "W",
    "throttling": "bits",
}
"""Quantities that are kept beside power and never integrated, each with its usual unit."""


@dataclass(frozen=True)
class Meter:
    """One channel. Meters on one load share a `group`, and `parent` names the group that encloses it."""

    name: str
    group: str
    source: str
    sensor: str
    quantity: str
    """`power` for a gauge, `energy` for a counter, `window_power` or `window_energy` for the mean or the sum over
    a stated window, `cpu_time` for the input of the CPU model, or one of `CONDITIONS`."""
    unit: str
    """One of `units.UNITS`, after a factor if need be: `0.01 kW`."""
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
    coarse: bool = False
    """True for a counter whose steps are so large that it stands still under load, as a PDU's does."""
    can_be_off: bool = False
    """True where 0 W throughout is a reading, as at an outlet, and not a lack of one."""
    volts: float | None = None
    power_factor: float | None = None
    clock_offset_s: float | None = None
    """How far its clock was ahead of the workload's. Its times have been corrected by this."""
    clock_uncertainty_s: float | None = None

    @property
    def is_condition(self) -> bool:
        return self.quantity in CONDITIONS

    @property
    def own_group(self) -> str:
        """Its group as its own host knows it. Among several hosts' meters, a group is named `host/group`."""
        return self.group[len(self.host) + 1 :] if self.host and self.group.startswith(f"{self.host}/") else self.group

    def regrouped(self, groups: Mapping[str, str]) -> Meter:
        """Follow new names of groups. A parent that has none is gone."""
        group = groups[self.group]
        rest = self.name[len(self.group) :] if self.name.startswith(self.group) else self.name
        return replace(self, name=group + rest, group=group, parent=groups.get(self.parent or ""))

    def on_its_host(self) -> Meter:
        return self.regrouped({group: f"{self.host}/{group}" for group in (self.group, self.parent) if group})

    def unit_size(self, volts: float = math.nan) -> float:
        """Return the watts or joules of one unit, or the volt-amperes where the power factor is unknown.

        `volts` stands in where it reads amperes and states none.
        """
        unit = split_unit(self.unit)[1]
        size = size_of(self.unit) * ((self.volts or volts) if unit in ("A", "mA") else 1)
        return size * ((self.power_factor or 1) if unit.endswith("A") else 1)

    def condition(self, name: str, quantity: str, unit: str | None = None) -> Meter:
        """Describe a clock, temperature or the like of this meter's load."""
        known = (self.group, self.source, self.sensor, quantity, unit or CONDITIONS[quantity], self.subsystem)
        return Meter(f"{self.group}.{name}", *known, self.encloses, self.parent, self.host, counted=False)


@dataclass(frozen=True)
class Channel:
    meter: Meter
    read: Callable[[], float]
    """Return one reading as the sensor gave it. Raise if there is none; never invent a zero."""


ReadAll = Callable[[], Optional[List[int]]]
"""Returns a monotonic time and an integer reading for each channel, in one list, or None if any has no value."""


@dataclass
class Found:
    """The channels of one source, and a message for each sensor that exists but cannot be used."""

    channels: list[Channel] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    max_rate_hz: float | None = None
    poll: Callable[[], None] | None = None
    """Fetches one sample for all channels, which then only look it up. It is stamped midway through this call."""
    close: Callable[[], None] | None = None
    read_together: Callable[[Sequence[Callable[[], float]]], ReadAll | None] | None = None
    """Given its channels' reads, may return a cheaper way to make them all."""

    @property
    def at_edges(self) -> bool:
        """Tell whether it is quick enough to be sampled at phase edges too."""
        return self.max_rate_hz is None or self.max_rate_hz >= 10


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
    declared: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The entries of meters that cannot be found, only connected to. They say where a secret is, never what."""
