"""A table's readings and times, device by device, so that no column is held both whole and in parts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattathlon.readers.clock import Stamps
from wattathlon.readers.column import index_type, picked
from wattathlon.readers.numbers import Written
from wattathlon.readers.recording import Floats, Integers, without_excess
from wattathlon.readers.spool import Kept, Spool, mapped

EMPTY = -1
BLOCKS_HELD = 16


@dataclass(frozen=True)
class Readings:
    values: Floats
    units: list[str]
    unit_index: Integers
    """Each value's index in `units`, or `EMPTY` for a cell with nothing in it."""

    def __getitem__(self, rows: Integers) -> "Readings":
        return Readings(self.values[rows], self.units, self.unit_index[rows])


class DeviceRows:
    """Each device's rows, which in a long table are in memory only while they are used."""

    def __init__(self, rows: list[Integers]) -> None:
        every, self._free = mapped(np.concatenate([np.empty(0, np.int32), *rows]))
        self.rows = np.split(every, np.cumsum([own.size for own in rows]))[:-1]

    def picked(self, blocks: Iterable[NDArray[Any]], kind: Any) -> list[NDArray[Any]]:
        """Return each device's values out of a column's blocks."""
        return picked(self._freeing(blocks), self.rows, kind)

    def _freeing(self, blocks: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
        for number, block in enumerate(blocks):
            if number % BLOCKS_HELD == 0:
                self._free()
            yield block


def readings_of(column: Written, devices: DeviceRows) -> list[Readings]:
    """Read a column once for all devices."""
    kind = index_type(len(column.units))
    codes = np.where(column.shapes.matching(""), EMPTY, column.unit_index).astype(kind)
    if (codes == codes[0]).all():
        indices = [np.broadcast_to(codes[0], rows.size) for rows in devices.rows]
    else:
        indices = devices.picked(column.shapes.parts(codes), kind)
    values = devices.picked(map(without_excess, column.blocks()), np.float64)
    return [Readings(own, column.units, index) for own, index in zip(values, indices, strict=True)]


class Times:
    """A table's times. The meters of a device share one array of them."""

    def __init__(self, stamps: Stamps, zone: str | None, path: Path) -> None:
        self._zone, self._path, self._spool = zone, path, Spool()
        self._whole, self._kind = self._spool.keep(stamps.ns), replace(stamps, ns=np.empty(0, np.int64))
        self._parts: list[Kept] = []
        self._placed: dict[int, Integers] = {}

    def stamps(self) -> Stamps:
        return replace(self._kind, ns=self._whole())

    def divide(self, devices: list[Integers]) -> None:
        ns, self._placed = self._whole(), {}
        self._parts = [self._whole if rows.size == ns.size else self._spool.keep(ns[rows]) for rows in devices]

    def of_device(self, number: int, among: Integers | None = None) -> Integers:
        """Return Unix time for all of a device's rows, or for some of them."""
        if among is not None:
            return replace(self._kind, ns=self._parts[number]()).placed(self._zone, self._path, among)
        if number not in self._placed:
            self._placed[number] = replace(self._kind, ns=self._parts[number]()).placed(self._zone, self._path)
        return self._placed[number]
