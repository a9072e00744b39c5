"""Interpreting raw readings, live or imported: units, markers for no value, repeats and gaps."""

from collections.abc import Iterator

import numpy as np

from wattathlon.dataset.counters import clean_counter, coarse_digit_j, wrap_time_s
from wattathlon.dataset.series import Booleans, Quality, Series, longest_gap_s
from wattathlon.dataset.windows import series_of_windows
from wattathlon.errors import about
from wattathlon.readers.recording import Floats, Samples
from wattathlon.record.meter import Meter

__all__ = ["Booleans", "Quality", "Series", "clean", "repairs"]

# DCGM's blanks for 32 bits and for floats, and the highest values of 32 bits. From the last upward, none is a reading.
MARKERS = (0x7FFFFFF0, 2**47, 0xFFFFFFF0)
FIRST_64_BIT_MARKER = float(0x7FFFFFFFFFFFFFF0)
REPORTED = {
    Quality.NO_VALUE: "{count} read(s) gave no value, the first at {at}",
    Quality.SAME_TIME: "{count} sample(s) repeat a time and were left out, the first at {at}",
    Quality.OVERLAP: "{count} window(s) overlap another and were left out, the first ending at {at}",
    Quality.DIP: "{count} read(s) fell below both neighbours and were rejected, the first at {at}",
    Quality.SPIKE: "{count} read(s) rose above both neighbours and were rejected, the first at {at}",
    Quality.WRAPPED: "the counter wrapped {count} time(s) and its range was added back, first just before {at}",
    Quality.AFTER_GAP: "{count} gap(s) are too long to bridge and count as missing, the first ending at {at}",
    Quality.AFTER_RESET: "the counter fell {count} time(s) with no wrap to explain it, first between {before} and {at}",
    Quality.AFTER_FREEZE: "the counter froze {count} time(s), the first ending at {at}",
}


def clean(meter: Meter, samples: Samples) -> Series:
    if samples.since_ns is not None:
        values = np.where(_no_value(meter, samples.reading), np.nan, samples.reading) * meter.unit_size()
        lengths_s = (samples.time_ns - samples.since_ns) / 1e9 if meter.quantity == "window_power" else 1
        series = series_of_windows(samples, values * lengths_s)
    else:
        series = _in_order(meter, samples)
        if series.used().size and not meter.is_condition:
            {"energy": clean_counter, "cpu_time": _model_cpu}.get(meter.quantity, _clean_gauge)(meter, series)
    if _reads_only_zero(meter, series) or _lacks_power_factor(meter):
        series.quality[series.used()], series.power_w[:] = Quality.NO_VALUE, np.nan
    series.quality[series.used()[:1]] = Quality.FIRST
    return series


def repairs(meter: Meter, series: Series, origin_ns: int) -> list[str]:
    """Say what was wrong with a meter's readings, with times from `origin_ns`."""
    if _reads_only_zero(meter, series):
        found = ["it read 0 throughout, which no running system draws, so it counts as missing. See `can_be_off`"]
    elif _lacks_power_factor(meter):
        found = [_apparent_bound(meter, series)]
    else:
        found = [*_counts(series, origin_ns), *(_counter_remarks(meter, series) if meter.quantity == "energy" else [])]
    return [f"{meter.name}: {text}" for text in found]


def _counts(series: Series, origin_ns: int) -> Iterator[str]:
    def when(index: int) -> str:
        return f"t = {(series.time_ns[index] - origin_ns) / 1e9:.1f} s"

    used = series.used()
    for quality, wording in REPORTED.items():
        found = np.flatnonzero(series.quality == quality)
        if quality == Quality.AFTER_GAP:
            found = found[np.isfinite(series.reading[found])]  # The pause before a window is no fault.
        if found.size:
            before = used[max(np.searchsorted(used, found[0]) - 1, 0)] if used.size else 0
            negative = series.reading[found][series.reading[found] < 0]
            remark = f"; {negative.size} of them negative, such as {negative[0]:.7g}" if negative.size else ""
            yield wording.format(count=found.size, at=when(found[0]), before=when(before)) + remark


def _counter_remarks(meter: Meter, series: Series) -> Iterator[str]:
    read = np.flatnonzero((series.quality < Quality.NO_VALUE) | (series.quality == Quality.UNCHANGED))
    steps_s = series.steps_s(read)
    if series.used().size == 1 and read.size > 1 and not meter.coarse:
        yield f"the counter did not move for {about(steps_s.sum(), 3)} s"
    if not meter.coarse and (digit_j := coarse_digit_j(meter, series.reading[read])):
        yield f"its last digit is worth {digit_j:,.0f} J, which is much beside its rise. A gauge would be finer"
    if (series.quality == Quality.AFTER_RESET).any():
        yield "that is a reset" + ("" if meter.wrap else ", or a wrap with its range unknown: if so, give `wrap`")
    if (steps_s >= wrap_time_s(meter)).any():
        yield f"reads must be under {about(wrap_time_s(meter), 3)} s apart, or wraps go unseen"
    bridged_s = steps_s[(steps_s > longest_gap_s(meter, steps_s)) & (series.quality[read[1:]] < Quality.FIRST)]
    if bridged_s.size:
        longest = about(bridged_s.max(), 3)
        yield f"its rise over {bridged_s.size} gap(s) of up to {longest} s is spread evenly across them"


def _in_order(meter: Meter, samples: Samples) -> Series:
    samples = samples[np.argsort(samples.time_ns, kind="stable")]
    size = samples.time_ns.size
    series = Series(samples.time_ns, samples.reading, np.full(size, np.nan), np.zeros(size, dtype=np.int8))
    series.quality[_no_value(meter, series.reading)] = Quality.NO_VALUE
    used = series.used()
    series.quality[used[1:][np.diff(series.time_ns[used]) == 0]] = Quality.SAME_TIME
    return series


def _no_value(meter: Meter, reading: Floats) -> Booleans:
    marked = ~((reading >= 0) & (reading < FIRST_64_BIT_MARKER))
    for marker in () if meter.is_condition else MARKERS:
        for scale in (1, 1000) if meter.unit == "W" else (1,):  # A tool may have scaled its mW.
            marked |= (reading >= marker / scale) & (reading < (marker + 16) / scale)
    if meter.unit == "W":
        marked |= reading == 0xFFFF
    return marked


def _lacks_power_factor(meter: Meter) -> bool:
    return meter.unit.endswith("A") and not (meter.power_factor and np.isfinite(meter.unit_size()))


def _apparent_bound(meter: Meter, series: Series) -> str:
    if not np.isfinite(meter.unit_size()):
        return "it reads amperes, which are no energy. Give its `volts` and `power_factor` under `meters`"
    valued = ~_no_value(meter, series.reading)
    bound_j = np.trapezoid(series.reading[valued], series.time_ns[valued]) / 1e9 * meter.unit_size()
    return f"volt-amperes give only an upper bound, {bound_j:.6g} J. Give its `power_factor` under `meters`"


def _reads_only_zero(meter: Meter, series: Series) -> bool:
    if meter.can_be_off or meter.is_condition or meter.quantity in ("energy", "cpu_time"):
        return False
    values = series.reading[~_no_value(meter, series.reading)]
    return bool(values.size and not values.any())


def _clean_gauge(meter: Meter, series: Series) -> None:
    used = series.used()
    steps_s = series.steps_s(used)
    series.power_w[used] = series.reading[used] * meter.unit_size()
    series.quality[used[1:][steps_s > longest_gap_s(meter, steps_s)]] = Quality.AFTER_GAP
    if meter.quantity != "power":
        # Each reading is about the time since the row before, so a row with no value leaves a hole.
        holes = np.flatnonzero((series.quality == Quality.NO_VALUE) & (np.diff(series.time_ns, prepend=0) > 0))
        series.quality[np.intersect1d(holes + 1, used)] = Quality.AFTER_GAP
        series.power_w[used[1:]] /= steps_s if meter.quantity == "window_energy" else 1
        series.power_w[used[0]] = np.nan


def _model_cpu(meter: Meter, series: Series) -> None:
    assert meter.cpus is not None
    assert meter.idle_w_per_cpu is not None
    assert meter.busy_w_per_cpu is not None
    used = series.used()
    busy_cpus = np.diff(series.reading[used]) / series.steps_s(used)
    power_w = meter.cpus * meter.idle_w_per_cpu + busy_cpus * (meter.busy_w_per_cpu - meter.idle_w_per_cpu)
    series.power_w[used[1:]] = np.where(busy_cpus < 0, np.nan, power_w)
    series.quality[used[1:][busy_cpus < 0]] = Quality.AFTER_RESET
