"""How often does a meter take a new value? Found from when its reading changes."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import bdtr

from wattathlon.analysis.meter_statistics import Finding
from wattathlon.errors import about
from wattathlon.readers.recording import Floats

LEAST_CHANGES = 10
READS_PER_REFRESH = 3
FITTING_SHARE = 0.9
BY_CHANCE = 1e-5
JITTER = 0.02
LONGEST_MULTIPLE = 20
MOST_GAPS = 400
CANDIDATES = 600
NEIGHBOURS = 15


@dataclass(frozen=True)
class Reads:
    """Every answer that a meter gave, at rising times."""

    time_s: Floats
    value: Floats

    @property
    def poll_s(self) -> float:
        """The usual time between reads. It is weighted by time, so that extra reads at phase edges do not count."""
        steps_s = np.sort(np.diff(self.time_s))
        if not steps_s.size:
            return np.nan
        steps_s = steps_s[steps_s <= 10 * np.quantile(steps_s, 0.9)]
        return float(steps_s[np.searchsorted(np.cumsum(steps_s), steps_s.sum() / 2)])

    def changes(self) -> tuple[Floats, Floats]:
        """Return when the value changed, as the middle and the width of the time between the two reads."""
        before = np.flatnonzero(np.diff(self.value))
        width_s = self.time_s[before + 1] - self.time_s[before]
        return self.time_s[before] + width_s / 2, width_s


def find_refresh(reads: Reads) -> Finding:
    """Find the longest period of which the times between changes are whole multiples, more often than by chance."""
    at_s, width_s = reads.changes()
    if at_s.size < LEAST_CHANGES:
        how = f"changed only {at_s.size} time(s)" if at_s.size else "never changed"
        return Finding(note=f"its reading {how}. Record for longer, under a load that varies")
    gaps_s, slack_s, poll_s = np.diff(at_s), (width_s[1:] + width_s[:-1]) / 2, reads.poll_s
    at_most_s = float(np.quantile(gaps_s + slack_s, 0.2))
    period_s = _longest_period_s(gaps_s, slack_s, poll_s, at_most_s)
    if period_s is None:
        if at_most_s < 1.8 * READS_PER_REFRESH * poll_s:
            why = f"reads {about(poll_s, 2)} s apart are too slow to see it. Read faster (`rate_hz`)"
        else:
            why = "its changes keep no beat that these reads can show. Record for longer, under a load that varies"
        return Finding(high=at_most_s, note=f"it is at most {about(at_most_s, 2)} s, and {why}")
    if _steps_alike(reads.value):
        why = "its reading always moves by the same amount, so the beat may be the load's or its last digit's"
        return Finding(high=at_most_s, note=f"it is at most {about(at_most_s, 2)} s, but {why}")
    multiples = np.round(gaps_s / period_s)
    used = (multiples >= 1) & (multiples <= LONGEST_MULTIPLE) & (slack_s < period_s / 2)
    used &= np.abs(gaps_s - multiples * period_s) <= np.minimum(2 * slack_s + JITTER * period_s, period_s / 2)
    period_s = float(gaps_s[used].sum() / multiples[used].sum())
    # Along an unbroken chain of gaps, only the errors of its two ends remain.
    chains = np.count_nonzero(np.diff(used, prepend=False) & used)
    end_s = max(poll_s, 2 * float(np.std(gaps_s[used] - multiples[used] * period_s)))
    reach_s = float(2 * np.sqrt(chains) * end_s / multiples[used].sum())
    return Finding(period_s, period_s - reach_s, period_s + reach_s)


def _longest_period_s(gaps_s: Floats, slack_s: Floats, poll_s: float, most_s: float) -> float | None:
    least_s = READS_PER_REFRESH * poll_s
    if most_s <= least_s:
        return None
    short = np.flatnonzero(gaps_s <= LONGEST_MULTIPLE * most_s)
    short = short[:: -(-short.size // MOST_GAPS)]
    gaps_s, slack_s = gaps_s[short], slack_s[short]
    periods_s = np.geomspace(least_s, most_s, CANDIDATES)[:, None]
    multiples = np.maximum(np.round(gaps_s / periods_s), 1)
    allowed_s = slack_s + JITTER * periods_s
    misses = np.count_nonzero(np.abs(gaps_s - multiples * periods_s) > allowed_s, axis=1)
    # Gaps come in whole reads, so a period of a few reads fits more of them by chance than its slack suggests.
    chance = bdtr(misses, gaps_s.size, 1 - np.minimum((2 * allowed_s + poll_s) / periods_s, 1).mean(axis=1))
    fitting = np.flatnonzero((misses <= (1 - FITTING_SHARE) * gaps_s.size) & (chance < BY_CHANCE))
    if not fitting.size:
        return None
    near = fitting[periods_s[fitting, 0] > 0.6 * periods_s[fitting[-1], 0]]
    errors = (np.minimum(np.abs(gaps_s - multiples[near] * periods_s[near]) / allowed_s[near], 1) ** 2).sum(axis=1)
    counted = multiples[near[errors.argmin()]]
    period_s = float(gaps_s.sum() / counted.sum())
    return period_s if period_s >= least_s else None


def _steps_alike(values: Floats) -> bool:
    steps = np.abs(np.diff(values))
    steps = steps[steps > 0]
    return bool(np.isclose(steps, np.median(steps), rtol=1e-3).mean() > 0.8)


def fresh(reads: Reads, refresh_s: float) -> Reads:
    """Return one value for each refresh, at the time when it first showed, also where it equals the one before."""
    at_s, width_s = reads.changes()
    sharp = width_s < max(refresh_s / 2, 1.5 * reads.poll_s)
    at_s, width_s = at_s[sharp], width_s[sharp]
    number = np.append(0, np.cumsum(np.round(np.diff(at_s) / refresh_s)))
    # The sensor's beat is steadier than the reads that saw it, though it may drift.
    steady_s = number * refresh_s + uniform_filter1d(at_s - number * refresh_s, NEIGHBOURS)
    at_s = np.clip(steady_s, at_s - width_s / 2, at_s + width_s / 2)
    held = np.unique(np.round(np.interp(reads.time_s, at_s, number) - 0.5))
    shown_s = np.interp(held, number, at_s)
    midway_s = shown_s + refresh_s / 2
    nearest = np.round(np.interp(midway_s, reads.time_s, np.arange(reads.time_s.size))).astype(int)
    seen = (np.abs(reads.time_s[nearest] - midway_s) < 0.4 * refresh_s) & (held >= 0)
    return Reads(shown_s[seen], reads.value[nearest[seen]])
