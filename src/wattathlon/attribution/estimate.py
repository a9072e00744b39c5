"""A value with its errors, each kept by its cause, so that what two values share adds up or cancels as it does."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

COMPONENTS = ("gain", "resolution", "sampling", "gaps", "clock", "repeats")
SHARED = ("gain", "clock")
"""The components whose causes reach beyond one run."""
LEVEL = 0.95
_quantile = NormalDist().inv_cdf
K = _quantile((1 + LEVEL) / 2)

# An interval about a biased value loses `tail` on the far side, and the rest of its 5% on the near side.
_TAILS = np.geomspace((1 - LEVEL) / 2, 1e-12, 200)
_MARGINS = np.array([_quantile(LEVEL + tail) for tail in _TAILS])
_BIASES = (np.array([-_quantile(tail) for tail in _TAILS]) - _MARGINS) / 2

Cause = tuple[str, Hashable]
"""One of `COMPONENTS`, and what tells this error from the others of that component."""


@dataclass(frozen=True)
class Estimate:
    """A number, or an array of them. Arithmetic carries the errors along, to first order."""

    value: Any
    errors: dict[Cause, Any] = field(default_factory=dict)
    """How far one standard deviation of each independent cause moves the value."""
    biases: dict[str, Any] = field(default_factory=dict)
    """By component: how far above the truth the value probably is. It is not corrected, so it widens the interval."""

    @cached_property
    def uncertainty(self) -> Any:
        """Return the half-width of the 95% interval."""
        return _half_width(sum(self.biases.values()), self.errors.values()) + 0 * self.value

    def budget(self) -> dict[str, Any]:
        """Return the half-width that each component would give by itself."""
        errors: dict[str, list[Any]] = {name: [] for name in COMPONENTS}
        for (name, _), error in self.errors.items():
            errors[name].append(error)
        unknown = 0 * self.value
        return {name: _half_width(self.biases.get(name, 0.0), own) + unknown for name, own in errors.items()}

    def ties_with(self, other: "Estimate") -> bool:
        difference = self - other
        return bool(abs(difference.value) <= difference.uncertainty)

    def __getitem__(self, index: Any) -> "Estimate":
        errors = {cause: error[index] for cause, error in self.errors.items()}
        return Estimate(self.value[index], errors, {name: bias[index] for name, bias in self.biases.items()})

    def __add__(self, other: "Estimate | float") -> "Estimate":
        return weighted([(1.0, self), (1.0, _estimate(other))])

    def __sub__(self, other: "Estimate | float") -> "Estimate":
        return weighted([(1.0, self), (-1.0, _estimate(other))])

    def __rsub__(self, other: float) -> "Estimate":
        return _estimate(other) - self

    def __mul__(self, factor: Any) -> "Estimate":
        return weighted([(factor, self)])

    def __truediv__(self, other: "Estimate | float") -> "Estimate":
        """NaN where the divisor is 0."""
        divisor = _estimate(other)
        below = divisor.value
        inverse = 1 / (np.float64(below or np.nan) if isinstance(below, float) else np.where(below == 0, np.nan, below))
        moved = weighted([(inverse, self), (-self.value * inverse**2, divisor)])
        return Estimate(self.value * inverse, moved.errors, moved.biases)

    __radd__ = __add__
    __rmul__ = __mul__


def weighted(parts: Iterable[tuple[Any, Estimate]]) -> Estimate:
    """Return the sum of estimates, each times its weight."""
    value = 0.0
    errors: dict[Cause, Any] = {}
    biases: dict[str, Any] = {}
    for weight, part in parts:
        value = value + weight * part.value
        # Python's own floats multiply several times as fast as NumPy's.
        weight = float(weight) if isinstance(weight, np.generic) else weight
        if errors:
            for cause, error in part.errors.items():
                errors[cause] = errors.get(cause, 0.0) + weight * error
        else:
            errors = {cause: weight * error for cause, error in part.errors.items()}
        for name, bias in part.biases.items():
            biases[name] = biases.get(name, 0.0) + weight * bias
    return Estimate(value, errors, biases)


def condensed(estimates: dict[str, Estimate], name: Hashable) -> dict[str, Estimate]:
    """Restate some numbers' own errors by as few causes as keep all their variances and covariances, by component.

    Gains and clocks stay as they are. The rest, now called by `name`, no longer cancel against other estimates'.
    """
    known = {key: one for key, one in estimates.items() if np.isfinite([one.value, *one.errors.values()]).all()}
    errors = {key: {c: error for c, error in one.errors.items() if c[0] in SHARED} for key, one in known.items()}
    for component in (component for component in COMPONENTS if component not in SHARED):
        causes = dict.fromkeys(cause for one in known.values() for cause in one.errors if cause[0] == component)
        moves = [[one.errors.get(cause, 0.0) for one in known.values()] for cause in causes]
        for number, row in enumerate(np.asarray(np.linalg.qr(moves, mode="r")).tolist() if moves else []):
            for key, error in zip(known, row, strict=True):
                errors[key] |= {(component, (name, number)): error} if error else {}
    return estimates | {key: Estimate(one.value, errors[key], one.biases) for key, one in known.items()}


def _estimate(given: Estimate | float) -> Estimate:
    return given if isinstance(given, Estimate) else Estimate(given)


def _half_width(bias: Any, errors: Iterable[Any]) -> Any:
    variance = sum([error * error for error in errors])
    if isinstance(bias, float | int) and not bias and isinstance(variance, float | int):
        return np.float64(math.sqrt(variance) * _MARGINS[0])
    deviation, bias = np.sqrt(variance), abs(bias)
    return bias + deviation * np.interp(bias / np.maximum(deviation, 1e-100), _BIASES, _MARGINS)
