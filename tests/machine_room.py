"""Long traces of a rack's meters, with seeded noise."""

import numpy as np

from helpers import EPOCH_NS, counter, gauge, interval, ns
from wattathlon.dataset.trace import make_trace
from wattathlon.readers.recording import Recording, Samples
from wattathlon.record.format import Attempt, Run
from wattathlon.study.spec import Platform

PHASE_S = 600
PHASE_W = {"load": 150, "train": 600, "evaluate": 400, "checkpoint": 200}


def rack(meters, seconds, runs, rate_hz=1, name="rack", throttling=True):
    """Every fourth meter is a counter. Times jitter by milliseconds, and one read in 10,000 has no value."""
    chance, size, found, samples = np.random.default_rng(0), seconds * rate_hz, [], {}
    levels_w = np.array([*PHASE_W.values()])[np.arange(size) // (PHASE_S * rate_hz) % len(PHASE_W)]
    for number in range(meters):
        time_ns = EPOCH_NS + np.arange(size) * (10**9 // rate_hz) + chance.integers(0, 10, size) * 10**6
        readings = (levels_w + chance.normal(0, 5, size)).round(1)
        found.append((counter if number % 4 == 3 else gauge)(f"outlet{number}", "node", basis="simulated"))
        readings = np.cumsum(readings / rate_hz).round() if found[-1].quantity == "energy" else readings
        readings[chance.integers(0, size, size // 10_000)] = np.nan
        samples[found[-1].name] = Samples(time_ns, readings)
    conditions = [gauge("limits", "node", group="outlet0", quantity="throttling", unit="bits")] if throttling else []
    samples |= {one.name: Samples(time_ns, 4.0 * (levels_w > 500)) for one in conditions}
    names, edges_s = [*PHASE_W], np.linspace(0, seconds, runs + 1) // PHASE_S * PHASE_S
    intervals = [
        interval(names[number % len(names)], number * PHASE_S, (number + 1) * PHASE_S)
        for number in range(seconds // PHASE_S)
    ]
    attempts = [
        Attempt(Run(f"{name}-{number}", "jobs", "command", {}), ns(edges_s[number]), ns(end_s), "complete", "")
        for number, end_s in enumerate(edges_s[1:])
    ]
    parts = {"meters": found, "conditions": conditions, "samples": samples, "intervals": intervals}
    recording = Recording("test", ns(0), ns(seconds), id=name, platform="room", attempts=attempts, **parts)
    return make_trace(recording, Platform())


def values_of(entries):
    """Return every meter's joules and errors in every row."""
    parts = [
        values
        for entry in entries
        for name, estimate in entry.estimates.meters.items()
        for values in (estimate.value, estimate.uncertainty, *entry.estimates.errors[name].values())
    ]
    return np.concatenate(parts).tolist()
