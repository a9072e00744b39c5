"""An HPE Cray node and its parts, from the files of `pm_counters`."""

from __future__ import annotations

import re
import time
from functools import partial
from pathlib import Path

from wattathlon.record.meter import Channel, Found, Wanted
from wattathlon.record.meters import vendor
from wattathlon.record.meters.sysfs import optional_integer, optional_text
from wattathlon.record.meters.vendor import first_working, optional

NODE = "cray"
PART = re.compile(r"(cpu|memory|accel)(\d*)_energy")
SUBSYSTEMS = {"cpu": "cpu", "memory": "memory", "accel": "accelerator"}
USUAL_SCAN_HZ = 10
MAX_RATE_HZ = 20.0
ATTEMPTS = 5
STALE_SCANS = 10


def find(wanted: Wanted) -> Found:
    folder = Path(wanted.sysfs, "cray", "pm_counters")
    if not folder.is_dir():
        return Found()
    refresh_s = 1 / (optional_integer(folder / "raw_scan_hz") or USUAL_SCAN_HZ)
    scan = _Scan(folder, STALE_SCANS * refresh_s)
    try:
        scan.poll()
        scan.number("energy", "J")
    except (OSError, ValueError) as error:
        return Found(messages=[f"Cray's pm_counters cannot be read ({error}). Ask for read access to {folder}."])
    found = Found(max_rate_hz=MAX_RATE_HZ, poll=scan.poll)

    def add(prefix: str, name: str, subsystem: str, encloses: str, parent: str | None) -> None:
        counter = vendor.counter_of(
            name, "cray", f"{prefix}energy", "J", subsystem, encloses, parent=parent, refresh_s=refresh_s
        )
        found.channels.append(Channel(counter, partial(scan.number, counter.sensor, "J")))
        gauge = Channel(vendor.gauge_beside(counter, "W"), partial(scan.number, f"{prefix}power", "W"))
        temperature = f"{prefix}temp" if f"{prefix}temp" in scan.texts else f"{prefix[:-1]}0_temp"
        reads = {
            "temperature": partial(scan.number, temperature, "C"),
            "power_limit": partial(scan.cap_w, f"{prefix}power_cap"),
        }
        found.channels += first_working(gauge) + vendor.conditions(counter, reads)

    add("", NODE, "node", "the node with its accelerators, without supplies and cooling", None)
    # A part that the node lacks has files all the same, which stay at 0.
    parts = [part for part in map(PART.fullmatch, scan.texts) if part and optional(scan.number, part[0], "J")]
    wholes = {part[1] for part in parts if not part[2]}
    for kind, number in (part.groups() for part in parts):
        parent = f"{NODE}.{kind}" if number and kind in wholes else NODE
        add(f"{kind}{number}_", f"{NODE}.{kind}{number}", SUBSYSTEMS[kind], f"the node's {kind}{number} domain", parent)
    return found


class _Scan:
    """The files as one update of the node's controller left them."""

    def __init__(self, folder: Path, stale_s: float) -> None:
        self._folder, self._stale_s = folder, stale_s
        self._files = sorted(path for path in folder.iterdir() if path.name != "freshness")
        self._freshness, self._moved_s = "", time.monotonic()
        self.texts: dict[str, str] = {}

    def poll(self) -> None:
        startup = self.texts.get("startup")
        freshness, self.texts = self._consistent()
        if freshness != self._freshness:
            self._freshness, self._moved_s = freshness, time.monotonic()
        elif time.monotonic() - self._moved_s > self._stale_s:
            raise OSError("`freshness` stands still, so the readings are stale")
        if startup is not None and startup != self.texts["startup"]:
            raise OSError("the counters restarted")

    def number(self, file: str, unit: str) -> int:
        """Read a line such as `123456 J 1700000000123456 us`."""
        words = self.texts[file].split() if file in self.texts else []
        if words[1:2] != [unit] or len(words[0]) > 20:
            raise ValueError(f"{file} holds no number of {unit}")
        return int(words[0])

    def cap_w(self, file: str) -> int:
        watts = self.number(file, "W")
        if watts == 0:
            raise ValueError("there is no cap")
        return watts

    def _consistent(self) -> tuple[str, dict[str, str]]:
        freshness = self._folder / "freshness"
        for _ in range(ATTEMPTS):
            before = freshness.read_text()
            texts = {path.name: optional_text(path) for path in self._files}
            if freshness.read_text() == before:
                return before, texts
        raise OSError(f"the files changed while they were read, {ATTEMPTS} times over")
