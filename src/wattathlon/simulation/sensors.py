"""True power, and what a gauge or a counter makes of it. Times are seconds."""

from dataclasses import dataclass

import numpy as np

from wattathlon.readers.recording import Floats

NORMAL_95 = 1.959964


@dataclass(frozen=True)
class Load:
    """Power that is constant between edges. The first and the last value hold beyond them."""

    edges_s: Floats
    watts: Floats

    def at(self, time_s: Floats) -> Floats:
        return self.watts[np.clip(np.searchsorted(self.edges_s, time_s, side="right") - 1, 0, self.watts.size - 1)]

    def until(self, time_s: Floats) -> Floats:
        """Return the joules since the first edge."""
        inside_s = np.clip(time_s, self.edges_s[0], self.edges_s[-1])
        cumulative_j = np.append(0.0, np.cumsum(self.watts * np.diff(self.edges_s)))
        return np.asarray(np.interp(inside_s, self.edges_s, cumulative_j) + (time_s - inside_s) * self.at(time_s))

    def energy_j(self, start_s: float, end_s: float) -> float:
        return float(np.diff(self.until(np.array([start_s, end_s])))[0])


@dataclass(frozen=True)
class Sensor:
    """It takes a new value every `refresh_s`, and holds it for whoever asks."""

    refresh_s: float
    counter: bool = False
    """True for joules since the start; false for watts."""
    window_s: float = 0.0
    """A gauge gives the mean over so long before it refreshes. 0 is an instant."""
    first_refresh_s: float = 0.0
    delay_s: float = 0.0
    """How old a value is when it first shows."""
    gain: float = 1.0
    offset_w: float = 0.0
    noise_w: float = 0.0
    resolution: float = 0.0
    """In watts or joules."""

    def read(self, load: Load, time_s: Floats, random: np.random.Generator) -> Floats:
        refreshes, held = np.unique(np.floor((time_s - self.first_refresh_s) / self.refresh_s), return_inverse=True)
        taken_s = self.first_refresh_s + refreshes * self.refresh_s - self.delay_s
        if self.counter:
            values = self.gain * (load.until(taken_s) - load.until(taken_s[:1])) + self.offset_w * (
                taken_s - taken_s[0]
            )
            values += self.resolution * random.random()
        else:
            values = self.gain * self._mean_w(load, taken_s) + random.normal(self.offset_w, self.noise_w, taken_s.size)
        values = np.round(values / self.resolution) * self.resolution if self.resolution else values
        return np.asarray(values).clip(0)[held]

    def _mean_w(self, load: Load, end_s: Floats) -> Floats:
        if not self.window_s:
            return load.at(end_s)
        return (load.until(end_s) - load.until(end_s - self.window_s)) / self.window_s
