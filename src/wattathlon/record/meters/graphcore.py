"""Graphcore IPUs through gcipuinfo: a power gauge for each board, keyed by serial number."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from functools import partial
from typing import Any

from wattathlon.record.meter import Channel, Found, Meter, Wanted
from wattathlon.record.meters import vendor

MAX_RATE_HZ = 10.0
SERIAL = "board serial number"
FACTS = {"model": "board type", "serial": SERIAL}
SIGNS = ("IPUOF_CONFIG_PATH", "IPUOF_VIPU_API_PARTITION_ID")
CONDITIONS = {
    "clock": ("clock", "MHz"),
    "temperature": ("average die temp", "C"),
    "utilisation": ("ipu utilisation", "%"),
}


def find(wanted: Wanted) -> Found:
    has_ipus = os.path.exists("/dev/ipu0") or any(name in os.environ for name in SIGNS)
    try:
        import gcipuinfo

        inventory = _Inventory(gcipuinfo.gcipuinfo())
        inventory.poll()
    except Exception as error:
        remedy = "Source the Poplar SDK's enable script, and check that gc-monitor works."
        return Found(messages=[f"IPUs are not read ({error}). {remedy}"] if has_ipus else [])
    boards: dict[str, list[str]] = {}
    for number, ipu in inventory.ipus.items():
        boards.setdefault(ipu[SERIAL], []).append(number)
    found = Found(max_rate_hz=MAX_RATE_HZ, poll=inventory.poll)
    for serial, numbers in boards.items():
        found.channels += _board(inventory, serial, numbers)
        first = inventory.ipus[numbers[0]]
        vendor.describe(found, f"ipu{numbers[0]}", **{fact: partial(first.get, key) for fact, key in FACTS.items()})
    if boards and os.environ.get("GCDA_MONITOR") != "1":
        found.messages.append("IPUs give no power while a program holds them, unless it starts with GCDA_MONITOR=1.")
    return found


def _board(inventory: _Inventory, serial: str, numbers: list[str]) -> list[Channel]:
    first, name = inventory.ipus[numbers[0]], f"ipu{numbers[0]}"
    encloses = f"{first.get('board type', 'Graphcore')} board with IPU {', '.join(numbers)}"
    # An IPU-Machine has its own supply, so the host's node meter does not enclose it.
    host = f"ipu-machine-{serial.rpartition('.')[2]}" if first.get("target") == "Fabric" else ""
    board = Meter(name, name, "graphcore", serial, "power", "W", "accelerator", encloses, host=host)
    chips = replace(board, name=f"{name}.chips", encloses=f"IPU {', '.join(numbers)} without their board")
    gauges = [
        Channel(board, partial(inventory.board_w, numbers)),
        Channel(chips, lambda: sum(inventory.number(number, "ipu power", "W") for number in numbers)),
    ]
    reads = {name: partial(inventory.number, numbers[0], *place) for name, place in CONDITIONS.items()}
    # Sensors may stay empty until the workload attaches, so silence now proves nothing.
    return (vendor.first_working(*gauges) or gauges) + vendor.conditions(board, reads, probe=False)


class _Inventory:
    def __init__(self, library: Any) -> None:
        self._library = library
        self.ipus: dict[str, dict[str, str]] = {}

    def poll(self) -> None:
        # Without this call, the library repeats what it read when it was made.
        if self._library.updateData() is False:
            raise OSError("gcipuinfo could not update its data")
        devices = map(dict, self._library.getDevices())
        # A device that stands for several IPUs belongs to no board.
        self.ipus = {device["id"]: device for device in devices if SERIAL in device}

    def number(self, ipu: str, key: str, unit: str) -> float:
        text = self.ipus.get(ipu, {}).get(key, "N/A")
        parts = re.fullmatch(rf"([\d.]{{1,30}}) ?{unit}", text.strip())
        if not parts:
            raise ValueError(f"{key} is {text}")
        return float(parts[1])

    def board_w(self, ipus: list[str]) -> float:
        """Every IPU of a board may repeat the board's power."""
        readings = (vendor.optional(self.number, ipu, "total board power", "W") for ipu in ipus)
        watts: float | None = next((reading for reading in readings if reading is not None), None)
        if watts is None:
            raise ValueError("total board power is N/A")
        return watts
