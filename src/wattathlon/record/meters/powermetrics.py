"""An Apple chip through `powermetrics`, whose means are added up into counters."""

from __future__ import annotations

import os
import re
import subprocess
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from wattathlon.record.meter import Channel, Found, Meter, Wanted
from wattathlon.record.meters import vendor

PROGRAM = Path("/usr/bin/powermetrics")
SOURCE = "powermetrics"
CHIP = "apple"
SHORTEST_S, LONGEST_S = 0.1, 1.0
PATIENCE_S = 10.0
STALE_S = 5.0
NUMBER = r"(\d{1,15}(?:\.\d+)?)(?![\d.])"
HEADER = re.compile(rf"\*\*\* Sampled system activity .*\({NUMBER}ms elapsed\)")
TOTAL = re.compile(rf"(?:Combined Power|Package Power|Intel energy model derived package power)[^:]*: *{NUMBER} ?(m?)W")
PART = re.compile(rf"(CPU|GPU|ANE|DRAM) Power: *{NUMBER} mW")
GPU_STATE = re.compile(rf"GPU (?:HW )?active (frequency|residency): *{NUMBER}")
# These rest at 0 W, where a counter would look frozen, so they stay gauges.
RESTING = {"GPU": ("accelerator", "GPU"), "ANE": ("accelerator", "Neural Engine"), "DRAM": ("memory", "DRAM")}


def find(wanted: Wanted) -> Found:
    if not PROGRAM.exists():
        return Found()
    period_s = min(max(1 / wanted.rate_hz, SHORTEST_S), LONGEST_S)
    command = [str(PROGRAM), "--samplers", "cpu_power,gpu_power", "-i", str(round(1000 * period_s)), "-b", "1"]
    stream = _Stream(command if os.geteuid() == 0 else ["sudo", "-n", *command])
    if not stream.wait_for_samples():
        stream.close()
        remedy = f"It needs root. Allow it with this line in sudoers: <your user> ALL=(root) NOPASSWD: {PROGRAM}"
        return Found(messages=[f"powermetrics gave no power ({stream.last_line or 'no output'}). {remedy}"])

    def describe(part: str, quantity: str, subsystem: str, encloses: str) -> Meter:
        name, is_gauge = f"{CHIP}.{part.lower()}" if part != CHIP else CHIP, quantity == "power"
        return Meter(
            *(name, name, SOURCE, part, quantity, "mW" if is_gauge else "mJ", subsystem, encloses),
            parent=None if part == CHIP else CHIP,
            basis="modelled",
            refresh_s=period_s,
            window_s=period_s if is_gauge else None,
            can_be_off=is_gauge,
        )

    counters = [describe(CHIP, "energy", "module", "the chip's processors"), describe("CPU", "energy", "cpu", "CPU")]
    gauges = [describe(part, "power", *scope) for part, scope in RESTING.items()]
    found = Found(messages=["powermetrics gives Apple's model of the chip, not a measurement."], close=stream.close)
    for meter in [*counters, *gauges]:
        found.channels += vendor.first_working(Channel(meter, partial(stream.read, meter.sensor)))
    states = {"clock": partial(stream.read, "frequency"), "utilisation": partial(stream.read, "residency")}
    found.channels += vendor.conditions(gauges[0], states)
    return found


class _Stream:
    """One long-lived `powermetrics`. Starting one for each sample would miss the time in between."""

    def __init__(self, command: list[str]) -> None:
        self._process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
        )
        self.last_line = ""
        self._latest: dict[str, float] = {}
        self._block_mw: dict[str, float] = {}
        self._elapsed_s: float | None = None
        self._samples = 0
        self._sampled_s = time.monotonic()
        self._has_ended = False
        self._settled = threading.Event()
        self._reader = threading.Thread(target=self._follow, daemon=True)
        self._reader.start()

    def wait_for_samples(self) -> bool:
        return self._settled.wait(PATIENCE_S) and not self._has_ended

    def read(self, key: str) -> float:
        if self._has_ended or time.monotonic() - self._sampled_s > STALE_S:
            raise OSError("powermetrics has stopped")
        return self._latest[key]

    def close(self) -> None:
        """Close the pipe before all else: root's process takes no signal from a user, but ends when it writes."""
        self._has_ended = True
        self._reader.join(2 * LONGEST_S)
        with suppress(PermissionError):
            self._process.kill()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2 * LONGEST_S)

    def _follow(self) -> None:
        assert self._process.stdout is not None
        try:
            with self._process.stdout as lines:
                for line in lines:
                    if self._has_ended:
                        break
                    self.last_line = line.strip() or self.last_line
                    self._take(line)
        finally:
            self._has_ended = True
            self._settled.set()

    def _take(self, line: str) -> None:
        if line.startswith("*** Sampled system activity"):
            header = HEADER.match(line)
            if self._elapsed_s is not None or not header:
                self._add_block({})
            self._block_mw, self._elapsed_s = {}, float(header[1]) / 1000 if header else None
        elif part := PART.match(line):
            self._block_mw[part[1]] = float(part[2])
        elif state := GPU_STATE.match(line):
            self._latest[state[1]] = float(state[2])
        elif (total := TOTAL.match(line)) and self._elapsed_s is not None:
            self._add_block({**self._block_mw, CHIP: float(total[1]) * (1 if total[2] else 1000)})
            self._elapsed_s, self._sampled_s = None, time.monotonic()
            self._samples += 1
            # The GPU's state follows the total, so it is known only by the second block.
            if self._samples > 1:
                self._settled.set()

    def _add_block(self, block_mw: dict[str, float]) -> None:
        """A counter that lacks a block starts again, so that its time counts as missing and not as 0 J."""
        latest = {key: value for key, value in self._latest.items() if key not in RESTING}
        latest.update({part: block_mw[part] for part in RESTING if part in block_mw})
        for part in (CHIP, "CPU"):
            if part in block_mw:
                latest[part] = latest.get(part, 0) + block_mw[part] * (self._elapsed_s or 0)
            elif part in latest:
                latest[part] = 0
        self._latest = latest
