"""The files that a site would have of a simulated system: its jobs' logs, an idle window and its telemetry."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from wattathlon.files import replacing
from wattathlon.readers.recording import Floats
from wattathlon.simulation.job import Line
from wattathlon.simulation.sensors import NORMAL_95, Load, Sensor
from wattathlon.simulation.settings import IDLE_FILE, Simulation, telemetry_name
from wattathlon.simulation.truth import Truth, random_for, simulate

METRIC = "ipmi_dcmi_power_consumption_watts"

Readings = dict[str, tuple[Floats, Floats]]
"""Each meter's times, by its own clock, and its watts. A lost reading is NaN."""


def write_system(settings: Simulation, folder: Path) -> Truth:
    """Write the files that `file_names` lists. Equal settings give equal bytes."""
    truth = simulate(settings)
    (idle,) = truth.spans[IDLE_FILE]
    texts = {IDLE_FILE: f"phase,start,end\nidle,{_iso(settings, idle.start_s)},{_iso(settings, idle.end_s)}\n"}
    texts |= {name: _log(settings, lines) for name, lines in truth.lines.items()}
    for name, subsystem in settings.subsystems.items():
        export = _csv if subsystem.sensor.format == "csv" else _prometheus
        texts[telemetry_name(name, subsystem)] = export(settings, read_meters(settings, truth, name))
    for name, text in texts.items():
        with replacing(folder / name) as partial:
            partial.write_bytes(text.encode())
    return truth


def read_meters(settings: Simulation, truth: Truth, name: str) -> Readings:
    subsystem = settings.subsystems[name]
    metering, readings = subsystem.sensor, {}
    for node, load in enumerate(truth.nodes[name], start=1):
        for feed in range(1, subsystem.feeds + 1):
            random = random_for(settings, "meter", name, node, feed)
            gain = random.normal(1, metering.gain_error / NORMAL_95)
            # Prometheus scrapes each target at an offset of its own; a table has one time for each row.
            first_s = truth.first_s + random.uniform(0, metering.period_s) * (metering.format == "prometheus")
            time_s = np.arange(first_s, truth.last_s, metering.period_s)
            sensor = Sensor(
                metering.period_s,
                window_s=metering.window_s,
                first_refresh_s=first_s,
                gain=gain,
                resolution=metering.resolution_w,
            )
            # Asked at the very instant of a refresh, rounding could give the value before it.
            watts = sensor.read(
                Load(load.edges_s, load.watts / subsystem.feeds), time_s + metering.period_s / 2, random
            )
            watts[random.random(time_s.size) < metering.dropouts] = np.nan
            meter = f"{name}{node}" + (f"-feed{feed}" if subsystem.feeds > 1 else "")
            readings[meter] = (time_s + metering.clock_offset_s, watts)
    return readings


def _moment(settings: Simulation, time_s: float) -> datetime:
    return settings.start.astimezone(UTC) + timedelta(milliseconds=round(time_s * 1000))


def _iso(settings: Simulation, time_s: float) -> str:
    return _moment(settings, time_s).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _log(settings: Simulation, lines: list[Line]) -> str:
    zone = ZoneInfo(settings.timezone)
    stamps = (f"{_moment(settings, line.time_s).astimezone(zone):%Y-%m-%d %H:%M:%S,%f}"[:-3] for line in lines)
    return "".join(f"{stamp} {line.level}:   {line.message}\n" for stamp, line in zip(stamps, lines, strict=True))


def _csv(settings: Simulation, readings: Readings) -> str:
    times_s = next(iter(readings.values()))[0].tolist()
    columns = [["" if np.isnan(value) else f"{value:.7g}" for value in watts] for _, watts in readings.values()]
    rows = zip((_iso(settings, time_s) for time_s in times_s), *columns, strict=True)
    return "".join(",".join(row) + "\n" for row in [("time", *(f"{meter} (W)" for meter in readings)), *rows])


def _prometheus(settings: Simulation, readings: Readings) -> str:
    """The reply to a query for `metric[span]`, which holds the stored samples."""
    result = []
    for meter, (time_s, watts) in readings.items():
        kept = np.isfinite(watts)
        unix_s = np.round(settings.start.timestamp() + time_s[kept], 3).tolist()
        values = [[at, f"{value:.7g}"] for at, value in zip(unix_s, watts[kept].tolist(), strict=True)]
        result.append({"metric": {"__name__": METRIC, "instance": meter, "job": "simulated"}, "values": values})
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}}, separators=(",", ":"))
