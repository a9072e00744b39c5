"""Measuring another host's clocks against this one's."""

from __future__ import annotations

from typing import Callable, Mapping

from wattathlon.record.markers import now_ns, read_clocks


def measure_offset(ask: Callable[[], Mapping[str, int]], tries: int) -> dict[str, int]:
    """Return how far the clocks that `ask` reads are ahead, from the quickest exchange.

    They were read at some time during it, so half its length bounds the error.
    """
    exchanges = []
    for _ in range(tries):
        own = read_clocks()
        other = ask()
        half_ns = (now_ns() - own["monotonic_ns"] + 1) // 2
        exchanges.append(
            {
                "at_ns": own["monotonic_ns"] + half_ns,
                "offset_ns": other["unix_ns"] - own["unix_ns"] - half_ns,
                "monotonic_offset_ns": other["monotonic_ns"] - own["monotonic_ns"] - half_ns,
                "uncertainty_ns": half_ns,
            }
        )
    return min(exchanges, key=lambda exchange: exchange["uncertainty_ns"])
