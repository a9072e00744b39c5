"""A value against the weight updates so far, in few enough points for a run's results."""

from __future__ import annotations

from typing import Any

MOST_POINTS = 200


class Curve:
    """Keeps the first point, the last, and evenly spaced ones between. It reads no value, so waits for no device."""

    def __init__(self) -> None:
        self._kept: list[tuple[int, Any]] = []
        self._last: list[tuple[int, Any]] = []
        self._added, self._stride = 0, 1

    def add(self, updates: int, value: Any) -> None:
        self._last = [(updates, value)]
        if self._added % self._stride == 0:
            self._kept += self._last
        if len(self._kept) == MOST_POINTS:
            self._kept, self._stride = self._kept[::2], 2 * self._stride
        self._added += 1

    def points(self) -> list[tuple[int, Any]]:
        return self._kept + [point for point in self._last if point[0] != self._kept[-1][0]]
