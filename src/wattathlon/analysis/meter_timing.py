"""One meter's refresh period, lag and averaging window, and the lines of a platform file that state them."""

import json
import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wattathlon.analysis.meter_refresh import Reads, find_refresh, fresh
from wattathlon.analysis.meter_statistics import Finding
from wattathlon.analysis.meter_wave import MOST_READINGS, Readings, Response, Wave, fit_wave
from wattathlon.attribution.kernel import curve_of, trapezoid
from wattathlon.dataset.series import Quality, Series
from wattathlon.errors import about
from wattathlon.record.meter import Meter

WIDEST_PASTED = 2.0


@dataclass(frozen=True)
class Timing:
    meter: Meter
    poll_s: float
    refresh: Finding
    response: Response

    def findings(self) -> dict[str, Finding]:
        return {"refresh": self.refresh, "lag": self.response.lag, "window": self.response.window}

    def row(self) -> dict[str, Any]:
        meter, found = self.meter, self.findings().items()
        return {
            "meter": meter.name,
            "quantity": meter.quantity,
            "basis": meter.basis,
            "poll_s": self.poll_s,
            **{key: value for name, finding in found for key, value in finding.columns(name, "_s").items()},
            "explained": self.response.explained,
        }


def check_timing(meter: Meter, series: Series, wave: Wave, origin_ns: int) -> Timing:
    answered = (series.quality < Quality.NO_VALUE) | (series.quality == Quality.UNCHANGED)
    answered &= np.isfinite(series.reading)
    is_gauge = meter.quantity == "power"
    reads = Reads(
        (series.time_ns[answered] - origin_ns) / 1e9, (series.power_w if is_gauge else series.reading)[answered]
    )
    poll_s, refresh = reads.poll_s, find_refresh(reads)
    if is_gauge:
        new = fresh(reads, refresh.value) if refresh.known else reads
        readings = Readings(new.time_s, new.value, np.zeros(new.time_s.size))
    else:
        readings = _rises(meter, series, reads, refresh, wave, origin_ns)
    response = fit_wave(wave, readings, is_gauge)
    if response.lag.known:
        response = _allowing_for_reads(response, refresh, poll_s)
    if not is_gauge:
        response = replace(response, window=Finding(note="only a gauge has one"))
    return Timing(meter, poll_s, refresh, response)


def _rises(meter: Meter, series: Series, reads: Reads, refresh: Finding, wave: Wave, origin_ns: int) -> Readings:
    """Return a counter's mean power from each refresh to the next, through the repairs of wraps and resets."""
    curve = curve_of(meter, series)
    moved_s = (curve.time_ns - origin_ns) / 1e9
    if refresh.known:
        time_s = fresh(reads, refresh.value).time_s
        moves = np.searchsorted(moved_s, time_s + refresh.value / 2) - 1
        time_s, moves = time_s[moves >= 0], moves[moves >= 0]
    elif moved_s.size > 1:
        # Two reads that fall close together would make a wild power of a small step.
        least_s = max(2 * reads.poll_s, float((wave.end_s - wave.start_s).sum()) / MOST_READINGS)
        moves = np.unique(moved_s // least_s, return_index=True)[1]
        time_s = moved_s[moves]
    else:
        return Readings(*np.empty((3, 0)))
    edges_ns = curve.time_ns[moves]
    energy_j, covered_ns = trapezoid(curve, edges_ns[:-1], edges_ns[1:])
    over_s = np.diff(time_s)
    return Readings(time_s[1:], energy_j / over_s, over_s)[covered_ns == np.diff(edges_ns)]


def _allowing_for_reads(response: Response, refresh: Finding, poll_s: float) -> Response:
    """Widen the ranges by what the reads cannot tell: when between two of them a value came."""
    lag, window = response.lag, response.window
    if refresh.known:
        lag = replace(lag, low=lag.low - poll_s / 2, high=lag.high + poll_s / 2)
        window = replace(window, low=math.sqrt(max(window.low**2 - poll_s**2, 0)))
    elif math.isfinite(refresh.high):
        # A value that is held makes a meter look both later and smoother than it is.
        lag = replace(lag, low=lag.low - refresh.high, high=lag.high + refresh.high / 2)
        window = replace(window, low=max(window.low - refresh.high, 0))
    else:
        return Response.undetermined(refresh.note)
    if not window.low:
        window = Finding(high=window.high, note=f"it is at most {about(window.high, 2)} s, and may be an instant")
    return replace(response, lag=lag, window=window)


def platform_lines(timings: list[Timing]) -> list[str]:
    """Return YAML for what was found well enough. An entry describes all meters of a load, so it gets the slowest."""
    entries: dict[str, dict[str, float]] = {}
    offsets, meters = [], [timing.meter for timing in timings]
    for timing in timings:
        meter, (refresh, lag, window) = timing.meter, timing.findings().values()
        name = _entry_of(meter, meters)
        entry = entries.setdefault(name, {})
        if refresh.known:
            entry["refresh_s"] = max(entry.get("refresh_s", 0), refresh.value)
        # A lesser gauge's window, such as that of nvidia-smi's average, must not be given to the counted one.
        gauges = [one for one in meters if one.quantity == "power" and _entry_of(one, meters) == name]
        if window.known and window.high < WIDEST_PASTED * window.low and meter is gauges[0]:
            entry["window_s"] = window.value
        if meter.period_s is None and lag.known and not lag.note and lag.low * lag.high > 0:
            offset_s = (meter.clock_offset_s or 0) + lag.value
            offsets.append(f"# In the `telemetry` or `logs` entry of {_key(name)}: clock_offset_s: {offset_s:.3f}")
    lines = [
        f"  {_key(name)}: {{{', '.join(f'{key}: {_plain(value)}' for key, value in entry.items())}}}"
        for name, entry in entries.items()
        if entry
    ]
    return [*(["meters:"] if lines else []), *lines, *dict.fromkeys(offsets)]


def _entry_of(meter: Meter, meters: list[Meter]) -> str:
    """`gpu0.power` is described by the entry `gpu0`, also once `same_as` has put both in another group."""
    load = meter.name.rpartition(".")[0]
    return load if any(one.group == meter.group and load in (one.name, one.group) for one in meters) else meter.name


def _key(name: str) -> str:
    plain = re.fullmatch(r"[A-Za-z][\w.-]*", name) and name.lower() not in ("true", "false", "null")
    return name if plain else json.dumps(name)


def _plain(seconds: float) -> str:
    return np.format_float_positional(seconds, 3, fractional=False, trim="0")
