"""A curve with the running totals that its energy and errors are read from. This is the plain way to make them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wattathlon.attribution.kernel import Curve
from wattathlon.dataset.series import Booleans
from wattathlon.readers.recording import Floats, Integers

BRIDGE_STEPS = 2.5
COUNTS = ("samples", "covered_ns", "changes", "fresh")
SUMS = ("energy_j", "bridged_s2", "centred_w", "centred_w2", "off_line_w2")


@dataclass(frozen=True)
class Extent:
    """Of the powers that are known."""

    count: int
    sum_w: float
    lowest_w: float
    highest_w: float


@dataclass(frozen=True)
class Totals(Curve):
    """Each total runs up to and including its sample. Samples far from every window's edges may be left out."""

    samples: Integers
    covered_ns: Integers
    changes: Integers
    """Readings that differ from the one before."""
    fresh: Integers
    """Of a sensor that is asked more often than it changes, one reading a step is fresh."""
    energy_j: Floats
    bridged_s2: Floats
    """The squared times for which a gauge was interpolated across a short gap."""
    centred_w: Floats
    """Fresh powers, less one constant that keeps their squares small."""
    centred_w2: Floats
    off_line_w2: Floats
    """For each three fresh powers in a row, how far the middle one lies from the others' line, squared."""
    last_off_line_w2: Floats
    """No total: what this sample added to the one above, or NaN."""
    extent: Extent

    def running(self) -> tuple[Floats, Integers]:
        return self.energy_j, self.covered_ns

    def step_at(self, edge_ns: Integers) -> Integers:
        step = super().step_at(edge_ns)
        if self.samples.size < self.samples[-1] and (self.samples[step + 1] - self.samples[step] != 1).any():
            raise AssertionError("a sample that was left out is needed")
        return step


def totals_of(curve: Curve, readings: Floats, step_s: float) -> Totals:
    """The curve has two samples or more."""
    fresh = is_fresh(curve.time_ns, curve.power_w, curve.time_ns[0], step_s)
    places, time_ns, power_w = np.flatnonzero(fresh), curve.time_ns[fresh], curve.power_w[fresh]
    centred_w = np.where(fresh, curve.power_w - (power_w.mean() if power_w.size else 0), 0.0)
    later = (time_ns[1:-1] - time_ns[:-2]) / (time_ns[2:] - time_ns[:-2])
    off_w = power_w[1:-1] - (1 - later) * power_w[:-2] - later * power_w[2:]
    off_line_w2 = np.full(fresh.size, np.nan)
    off_line_w2[places[2:]] = off_w**2 / (1 + later**2 + (1 - later) ** 2)
    lengths_s = np.diff(curve.time_ns) / 1e9
    bridged_s = np.where(curve.known & (lengths_s > BRIDGE_STEPS * step_s) & (not curve.stepped), lengths_s, 0.0)
    energy_j, covered_ns = curve.running()
    known_w = curve.power_w[np.isfinite(curve.power_w)]
    return Totals(
        **vars(curve),
        samples=np.arange(1, fresh.size + 1),
        covered_ns=covered_ns,
        changes=np.append(0, np.cumsum(np.diff(readings) != 0)),
        fresh=np.cumsum(fresh),
        energy_j=energy_j,
        bridged_s2=np.append(0.0, np.cumsum(bridged_s**2)),
        centred_w=np.cumsum(centred_w),
        centred_w2=np.cumsum(centred_w**2),
        off_line_w2=np.nancumsum(off_line_w2),
        last_off_line_w2=off_line_w2,
        extent=Extent(known_w.size, known_w.sum(), known_w.min(initial=np.inf), known_w.max(initial=-np.inf)),
    )


def is_fresh(time_ns: Integers, power_w: Floats, origin_ns: int, step_s: float) -> Booleans:
    steps = np.floor((time_ns - origin_ns) / 1e9 / step_s + 0.5)
    fresh: Booleans = (np.diff(steps, prepend=-1) > 0) & np.isfinite(power_w)
    return fresh


def joined(pieces: Sequence[Totals]) -> Totals:
    """Each piece's totals begin at zero, and its `known` has one more entry in front, for the step that leads to it."""

    def chained(name: str) -> Floats | Integers:
        parts = [getattr(piece, name) for piece in pieces]
        before = np.cumsum([0, *(part[-1] for part in parts[:-1])])
        return np.concatenate([offset + part for offset, part in zip(before, parts, strict=True)])

    def in_line(name: str) -> Floats | Integers | Booleans:
        return np.concatenate([getattr(piece, name) for piece in pieces])

    counts, sums_w, lowest_w, highest_w = zip(*(vars(piece.extent).values() for piece in pieces), strict=True)
    columns = {name: chained(name) for name in (*COUNTS, *SUMS)}
    plain = {name: in_line(name) for name in ("time_ns", "power_w", "last_off_line_w2")}
    extent = Extent(sum(counts), sum(sums_w), min(lowest_w), max(highest_w))
    return Totals(**columns, **plain, known=in_line("known")[1:], stepped=pieces[0].stepped, extent=extent)  # type: ignore[arg-type]
