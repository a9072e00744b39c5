"""A model of CPU power from utilisation, for a host with no readable sensor.

Only the busy time is recorded. The watts are applied afterwards, so they can change without measuring again.
"""

from __future__ import annotations

import os
from pathlib import Path

from wattathlon.record.meter import Channel, Found, Meter, Wanted
from wattathlon.record.meters.sysfs import read_start

SOURCE = "cpu_model"
PROC_STAT = Path("/proc/stat")
TICKS_PER_S = os.sysconf("SC_CLK_TCK")
# Cloud Carbon Footprint's averages for one virtual CPU of an AWS server.
IDLE_W_PER_CPU = 0.74
BUSY_W_PER_CPU = 3.5


def find(wanted: Wanted) -> Found:
    meter = Meter(
        name="cpu-model",
        group="cpu-model",
        source=SOURCE,
        sensor="utilisation",
        quantity="cpu_time",
        unit="s",
        subsystem="cpu",
        encloses="all CPUs of the host",
        basis="modelled",
        refresh_s=0.01,
        cpus=os.cpu_count() or 1,
        idle_w_per_cpu=IDLE_W_PER_CPU,
        busy_w_per_cpu=BUSY_W_PER_CPU,
    )
    return Found([Channel(meter, _proc_busy_s if PROC_STAT.exists() else _psutil_busy_s)])


def assumptions(meters: list[Meter]) -> list[str]:
    """State the model, if it is among the counted meters."""
    return [
        f"{meter.name} is modelled, not measured: each of {meter.cpus} logical CPUs is taken to draw "
        f"{meter.idle_w_per_cpu:g} W idle and {meter.busy_w_per_cpu:g} W busy, linearly in between. It leaves "
        "out memory, fans, supplies and clock changes. For real readings, use a host with an NVIDIA driver or "
        "an hwmon power sensor, or have an administrator make /sys/class/powercap/intel-rapl:*/energy_uj "
        "readable. Virtual machines usually have neither."
        for meter in meters
        if meter.quantity == "cpu_time" and meter.counted
    ]


def _proc_busy_s() -> float:
    _, user, nice, system, _idle, _iowait, irq, softirq, _ = read_start(PROC_STAT).split(None, 8)
    return (int(user) + int(nice) + int(system) + int(irq) + int(softirq)) / TICKS_PER_S


def _psutil_busy_s() -> float:
    import psutil

    times = psutil.cpu_times()
    return times.user + times.nice + times.system
