"""Reducing a piece of a long meter to its running totals at the samples near the windows' edges."""

from collections.abc import Callable

import numpy as np

from wattathlon.attribution.sampling import LEVEL_STEPS, reach_s_of
from wattathlon.attribution.sheet import Windows
from wattathlon.attribution.survey import Survey
from wattathlon.attribution.totals import BRIDGE_STEPS, COUNTS, SUMS, Extent, Totals, is_fresh
from wattathlon.dataset.series import Quality, Series
from wattathlon.readers.recording import Integers

FIRST_LOOK_BACK = 2**8
LONGEST_LOOK_BACK = 2**20
Reader = Callable[[range], Series]


def thinned(series: Series, lead: Series | None, survey: Survey, windows: Windows, clock_ns: int) -> Totals:
    """Return a piece for `totals.joined`. It takes a sample that is used, and `lead` comes from `lead_in`."""
    from wattathlon.attribution.compiled import scan  # Importing numba takes longer than attributing a short trace.

    timing, stepped = survey.timing(), survey.meter.quantity != "power"
    used_ns, near_ns = series.time_ns[series.is_used()], max(round(reach_s_of(timing, stepped) * 1e9), clock_ns)
    keep_from, keep_to = _near_edges(used_ns, windows, near_ns, round(LEVEL_STEPS * timing.step_s * 1e9))
    most = min(used_ns.size, int((keep_to - keep_from + 3).sum()))
    places, counts = np.empty(most, np.int64), np.empty((most, len(COUNTS)), np.int64)
    sums, first_w = np.empty((most, len(SUMS) + 1)), survey.first.power_w
    series = lead + series if lead else series
    rows, valued, *extent = scan(
        series.time_ns,
        series.power_w,
        series.reading,
        series.quality,
        lead.time_ns.size if lead else 0,
        stepped,
        int(survey.first.time_ns[0]),
        float(timing.step_s),
        np.inf if stepped else BRIDGE_STEPS * timing.step_s,
        next(iter(first_w[np.isfinite(first_w)]), 0.0),
        keep_from,
        keep_to,
        places,
        counts,
        sums,
    )
    kept = series[places[:rows]]
    columns = zip([*COUNTS, *SUMS, "last_off_line_w2"], [*counts[:rows].T.copy(), *sums[:rows].T.copy()], strict=True)
    known = kept.quality < Quality.FIRST
    return Totals(kept.time_ns, kept.power_w, known, stepped, **dict(columns), extent=Extent(valued, *extent))


def lead_in(read: Reader, before: range, survey: Survey | None = None) -> Series | None:
    """Return the last samples in use `before` a piece: one or more and, with a survey, at least two fresh ones."""
    lead, size = None, FIRST_LOOK_BACK
    while before:
        earlier = read(before[-size:]).only_used()
        lead, before, size = earlier + lead if lead else earlier, before[:-size], min(4 * size, LONGEST_LOOK_BACK)
        if lead.time_ns.size and (survey is None or _fresh_after_the_first(lead, survey) >= 2):
            break
    return lead


def _fresh_after_the_first(lead: Series, survey: Survey) -> int:
    """Whether the first is fresh depends on the sample before it."""
    return int(is_fresh(lead.time_ns, lead.power_w, survey.first.time_ns[0], survey.timing().step_s)[1:].sum())


def _near_edges(time_ns: Integers, windows: Windows, near_ns: int, beyond_ns: int) -> tuple[Integers, Integers]:
    """Return the first and last sample of each stretch that errors are read from. The last rise strictly.

    A stretch spans `near_ns` either side of an edge, out to the next samples, and then `beyond_ns` from those.
    The piece's own ends count as edges, since what lies beyond them is not known here.
    """
    edges_ns = np.concatenate([time_ns[[0, -1]], windows.start_ns, windows.end_ns])
    edges_ns = np.unique(edges_ns.clip(time_ns[0], time_ns[-1]))

    def around(from_ns: Integers, to_ns: Integers) -> tuple[Integers, Integers]:
        first, last = np.searchsorted(time_ns, from_ns) - 1, np.searchsorted(time_ns, to_ns, side="right")
        return first.clip(0), last.clip(max=time_ns.size - 1)

    first, last = around(edges_ns - near_ns, edges_ns + near_ns)
    first, last = around(time_ns[first] - beyond_ns, time_ns[last] + beyond_ns)
    last, earliest = np.unique(last, return_index=True)
    return first[earliest], last
