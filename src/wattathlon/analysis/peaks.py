"""How high and how low did the power go within a bin, whose mean hides both?"""

import numpy as np

from wattathlon.analysis.traces import Power, Terms
from wattathlon.attribution.kernel import Curve
from wattathlon.readers.recording import Floats, Integers
from wattathlon.study.spec import CONSTANT

MOST_WINDOWS = 2_000_000


def extremes_w(power: Power, terms: Terms, edges_ns: Integers, mean_w: Floats) -> dict[str, Floats]:
    """Return the columns `least_w` and `peak_w`. A bin with no mean has neither."""
    are_readings = all(sign > 0 and (meter.quantity == "power" or meter.source == CONSTANT) for meter, sign in terms)
    time_ns, watts = _readings(power, terms) if are_readings else _finest_means(power, terms, edges_ns)
    starts = np.searchsorted(time_ns, edges_ns)
    starts[-1] = np.searchsorted(time_ns, edges_ns[-1], side="right")
    padded, has_some = np.append(watts, np.nan), np.diff(starts) > 0
    return {
        name: np.where(has_some & ~np.isnan(mean_w), pick(pick.reduceat(padded, starts)[:-1], mean_w), mean_w)
        for name, pick in (("least_w", np.fmin), ("peak_w", np.fmax))
    }


def _readings(power: Power, terms: Terms) -> tuple[Integers, Floats]:
    """Add gauges up at the times of the one that was read most. Interpolating the others would blunt their peaks."""
    time_ns = max((power.curve(meter).time_ns for meter, _ in terms), key=len, default=np.zeros(0, dtype=np.int64))
    return time_ns, sum((_nearest_w(power.curve(meter), time_ns) for meter, _ in terms), np.zeros(time_ns.size))


def _nearest_w(curve: Curve, time_ns: Integers) -> Floats:
    if not curve.time_ns.size:
        return np.full(time_ns.size, np.nan)
    if curve.time_ns is time_ns:
        return curve.power_w
    return curve.power_w[np.searchsorted(curve.time_ns[:-1] + np.diff(curve.time_ns) // 2, time_ns)]


def _finest_means(power: Power, terms: Terms, edges_ns: Integers) -> tuple[Integers, Floats]:
    """A counter, or a meter less those inside it, says nothing of a time shorter than the slowest one's period."""
    step_ns = max(round(power.period_s(terms) * 1e9), int(edges_ns[-1] - edges_ns[0]) // MOST_WINDOWS, 1)
    fine_ns = np.arange(edges_ns[0], edges_ns[-1] + 1, step_ns)
    return fine_ns[:-1] + step_ns // 2, power.mean_w(terms, fine_ns[:-1], fine_ns[1:])
