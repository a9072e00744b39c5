"""The mean of a point's repeats, with their spread in its interval."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from wattathlon.attribution.estimate import LEVEL, Estimate, K, weighted

LEVELS = {"repeats": "run", "launches": "recording", "nodes": "hosts"}
"""From the innermost to the outermost, each with the column that tells its members apart."""
Place = tuple[str, ...]
"""A run's value of each of `LEVELS`, from the outermost."""


@dataclass(frozen=True)
class Repeated:
    estimate: Estimate
    runs: int
    launches: int
    nodes: int
    """How many different hosts, or sets of hosts, were metered. 1 where none is named."""
    spreads: dict[str, float]
    """The standard deviation that each of `LEVELS` adds. NaN where nothing was repeated at that level."""

    def counts(self) -> dict[str, int]:
        return {"runs": self.runs, "launches": self.launches, "nodes": self.nodes}

    def columns(self) -> dict[str, float]:
        return {**self.counts(), **{f"spread_between_{level}": spread for level, spread in self.spreads.items()}}


def places_of(runs: pd.DataFrame) -> list[Place]:
    return list(zip(*(runs[column].tolist() for column in reversed(LEVELS.values())), strict=True))


def over_repeats(estimates: list[Estimate], runs: pd.DataFrame | list[Place]) -> Repeated:
    """Average within launches, then within nodes, then over them. The outermost level that repeats gives the error.

    Ten repeats in one launch say nothing of the next launch, so they count as one beside it.
    """
    keys = runs if isinstance(runs, list) else places_of(runs)
    hosts, recordings, names = zip(*keys, strict=True)
    members = {key: (one, 0.0) for key, one in zip(keys, estimates, strict=True)}
    spreads, outermost = {}, estimates
    for level in LEVELS:
        groups: dict[tuple[str, ...], list[tuple[Estimate, float]]] = {}
        for key, member in members.items():
            groups.setdefault(key[:-1], []).append(member)
        spreads[level] = _spread(list(groups.values()))
        if len(members) > 1:
            outermost = [one for one, _ in members.values()]
        members = {key: _mean(group, spreads[level]) for key, group in groups.items()}
    ((mean, _),) = members.values()
    mean = _with_spread(mean, outermost, names)
    return Repeated(mean, len(names), len(set(recordings)), len(set(hosts)), spreads)


@cache
def student_factor(freedom: int) -> float:
    """Return how much wider an interval is where its deviation was estimated from few values."""
    return float(stdtrit(freedom, (1 + LEVEL) / 2) / K)


def interval_columns(estimate: Estimate, name: str) -> dict[str, float]:
    budget = {f"{name}_budget_{component}": float(width) for component, width in estimate.budget().items()}
    return {f"{name}_uncertainty": float(estimate.uncertainty), **budget}


def _spread(groups: list[list[tuple[Estimate, float]]]) -> float:
    """Pool the variance within the groups, and take off what their members have from the levels below."""
    repeated = [group for group in groups if len(group) > 1]
    if not repeated:
        return np.nan
    excess = sum(
        (len(group) - 1) * (_variance([one for one, _ in group]) - sum(inner for _, inner in group) / len(group))
        for group in repeated
    )
    return math.sqrt(max(excess / sum(len(group) - 1 for group in repeated), 0))


def _variance(estimates: list[Estimate]) -> float:
    """For a handful of values, NumPy takes ten times as long."""
    values = [float(one.value) for one in estimates]
    mean = sum(values) / len(values)
    return sum([(value - mean) * (value - mean) for value in values]) / (len(values) - 1)


def _mean(group: list[tuple[Estimate, float]], spread: float) -> tuple[Estimate, float]:
    """Return a group's mean, and the variance that this has from the spreads so far."""
    count = len(group)
    variance = (0.0 if math.isnan(spread) else spread * spread) + sum(inner for _, inner in group) / count
    return weighted((1 / count, one) for one, _ in group) if count > 1 else group[0][0], variance / count


def _with_spread(mean: Estimate, members: list[Estimate], runs: tuple[str, ...]) -> Estimate:
    """The errors in which the members differ are in their spread already, and must not count twice."""
    count = len(members)
    if count < 2:
        return mean
    observed = _variance(members) / count * student_factor(count - 1) ** 2
    squares = sum([error * error for one in members for error in one.errors.values()])
    explained = (squares - count * sum([error * error for error in mean.errors.values()])) / count / (count - 1)
    rest = math.sqrt(max(observed - explained, 0))
    return Estimate(mean.value, {**mean.errors, ("repeats", (runs, float(mean.value))): rest}, mean.biases)
