"""One seeded recording of one meter, with the true energy of a phase in it: what intervals are tested against."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from wattathlon.readers.recording import Floats, Interval, Recording, Samples
from wattathlon.record.meter import Meter
from wattathlon.simulation.loads import SHAPES, Shape, log_uniform, phased_load
from wattathlon.simulation.sensors import NORMAL_95, Sensor

PHASE = "scored"


@dataclass(frozen=True)
class Kind:
    sensor: Sensor
    period_s: float
    accuracy: float
    peak_w: float
    live: bool = True
    """Read by the recorder, at phase edges too. Otherwise it is another host's log, which drops rows."""
    clock_uncertainty_s: float = 0.0
    window_stated: bool = True


KINDS = {
    "CPU counter, 1 ms": Kind(Sensor(0.001, counter=True, resolution=6.1e-5), 0.1, 0.05, 200),
    "GPU counter, 100 ms": Kind(Sensor(0.1, counter=True, resolution=0.001), 0.1, 0.05, 700),
    "GPU gauge, 25 of 100 ms": Kind(Sensor(0.1, window_s=0.025, noise_w=1, resolution=0.001), 0.095, 0.05, 400),
    "GPU gauge, 1 s mean": Kind(Sensor(0.1, window_s=1, noise_w=0.3, resolution=0.001), 0.095, 0.05, 700),
    "Analyser, 1 s mean": Kind(Sensor(1, window_s=1, noise_w=1, resolution=0.01), 1, 0.01, 5000, False, 0.4),
    "BMC, 1 s, read every 5 s": Kind(Sensor(1, window_s=1, noise_w=5, resolution=12), 5, 0.05, 3000, False, 0.4, False),
    "PDU gauge, 100 W steps, 10 s": Kind(Sensor(1, noise_w=10, resolution=100), 10, 0.01, 8000, False, 0.4, False),
    "PDU counter, 1 Wh steps, 1 s": Kind(Sensor(1, counter=True, resolution=3600), 1, 0.01, 8000, False, 0.4),
}


@dataclass(frozen=True)
class Fault:
    """What is wrong with a meter beyond all that its description says."""

    gain_error: float = 0.0
    offset_share: float = 0.0
    clock_offset_s: float = 0.0
    hidden_window_s: float = 0.0
    shapes: tuple[Shape, ...] = SHAPES


def _in_step(time: Floats, _: Generator) -> Floats:
    return np.where(time % 1 < 0.5, 1.0, 0.4)


NO_FAULT = Fault()
FAULTS = {
    "Reads 10% low": Fault(gain_error=-0.1),
    "Offset of 2% of the peak": Fault(offset_share=0.02),
    "Clock out by 2 s": Fault(clock_offset_s=2),
    "An unstated 10 s mean": Fault(hidden_window_s=10),
    "Load in step with the sensor": Fault(shapes=(_in_step,)),
}


@dataclass(frozen=True)
class Trial:
    recording: Recording
    true_j: float
    refreshes: float
    """The phase's length in refreshes of the sensor, or in reads where those are rarer."""
    windows: float


def trial(kind: Kind, random: Generator, fault: Fault = NO_FAULT) -> Trial:
    """The phase lasts 3 to 1,000 of the meter's steps, and lies between two others."""
    step_s = max(kind.sensor.refresh_s, kind.period_s)
    slowest_s = max(step_s, kind.sensor.window_s)
    lengths_s = slowest_s * np.array(
        [log_uniform(random, 5, 50), log_uniform(random, 3, 1000), log_uniform(random, 5, 50)]
    )
    edges_s = np.append(0.0, np.cumsum(lengths_s))
    load = phased_load(edges_s, step_s, kind.peak_w, random, fault.shapes)
    sensor = replace(
        kind.sensor,
        first_refresh_s=-random.random() * kind.sensor.refresh_s,
        refresh_s=kind.sensor.refresh_s * (1 if fault.shapes != SHAPES else random.uniform(0.99, 1.01)),
        gain=1 + random.normal(fault.gain_error, kind.accuracy / NORMAL_95),
        offset_w=fault.offset_share * kind.peak_w,
        window_s=fault.hidden_window_s or kind.sensor.window_s,
    )
    time_s = _read_times(kind, edges_s, random)
    readings = sensor.read(load, time_s, random)
    stamped_s = time_s + random.normal(fault.clock_offset_s, kind.clock_uncertainty_s / NORMAL_95)
    edges_ns = np.round(edges_s * 1e9).astype(np.int64).tolist()
    recording = Recording("simulation", edges_ns[0], edges_ns[-1], intervals=[Interval(PHASE, *edges_ns[1:3])])
    meter = _meter(kind)
    unit = 3600 if meter.unit == "Wh" else 1
    recording.add(meter, Samples(np.round(stamped_s * 1e9).astype(np.int64), readings / unit))
    windows = lengths_s[1] / kind.sensor.window_s if kind.sensor.window_s else np.inf
    return Trial(recording, load.energy_j(*edges_s[1:3]), lengths_s[1] / step_s, windows)


def _read_times(kind: Kind, edges_s: Floats, random: Generator) -> Floats:
    time_s = np.arange(-(2 + random.random()) * kind.period_s, edges_s[-1] + 2 * kind.period_s, kind.period_s)
    time_s += random.exponential(0.002 * kind.period_s, time_s.size)
    if kind.live:
        return np.sort(np.append(time_s, edges_s + random.exponential(0.0003, edges_s.size)))
    kept = random.random(time_s.size) > 0.01
    for first in np.flatnonzero(random.random(time_s.size) < 0.001):
        kept[first : first + random.integers(2, 30)] = False
    return np.asarray(time_s[kept])


def _meter(kind: Kind) -> Meter:
    """Describe it as a user or a reader would: a log's own refresh is not known."""
    sensor = kind.sensor
    quantity, unit = ("energy", "Wh" if sensor.resolution >= 3600 else "J") if sensor.counter else ("power", "W")
    return Meter(
        *("meter", "meter", "simulation", "meter", quantity, unit, "node", "a simulated load"),
        basis="simulated",
        refresh_s=sensor.refresh_s if kind.live else None,
        period_s=kind.period_s if kind.live else None,
        window_s=sensor.window_s if kind.window_stated and not sensor.counter else None,
        accuracy=kind.accuracy,
        clock_uncertainty_s=kind.clock_uncertainty_s,
    )
