"""The bases that analyses name, besides those of `attribution.tree`."""

from collections.abc import Iterable

from wattathlon.attribution.tree import MISSING, weakest

DECLARED, PROJECTED, SIMULATED = "declared", "projected", "simulated"


def weakest_known(bases: Iterable[str]) -> str:
    """A part with no value says nothing of the basis of the rest. The result is missing only if all are."""
    return weakest(set(bases) - {MISSING} or {MISSING})
