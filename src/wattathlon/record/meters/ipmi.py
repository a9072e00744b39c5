"""A BMC's power through ipmitool: the DCMI reading or a named sensor, of this host or over the network."""

from __future__ import annotations

import os
import re
import tempfile
from typing import Any

from wattathlon.errors import InputError, WattathlonError, suggest
from wattathlon.record.meter import Found, Meter
from wattathlon.record.meters import polled
from wattathlon.record.meters.access import LoginGuard, host_and_port
from wattathlon.record.meters.child import Child, Output, quoted
from wattathlon.record.secrets import secret
from wattathlon.record.units import spelled

LOGIN_KEYS = ("user", "password_env", "password_file", "cipher_suite")
KEYS = (*polled.KEYS, "address", *LOGIN_KEYS, "sensor", "unit")
NEEDS = ()
PORT = 623
TIMEOUT_S = 10.0
LISTING_TIMEOUTS = 6
"""Listing a BMC's sensors takes hundreds of requests."""
NO_DCMI_READING = 0xFFFF

_REFUSAL = re.compile(r"HMAC is invalid|unauthorized \w+|invalid integrity check value|Set Session Privilege.*failed")
_REMEDIES = {
    "Could not open device": "Load ipmi_si and ipmi_devintf and get access to /dev/ipmi0, or give `address`.",
    "open session response": "Set `cipher_suite` to one that the BMC offers, usually 3 or 17.",
    "Unable to establish": "Check `address`, and that IPMI over LAN is switched on.",
    "Insufficient privilege": "Use an account with a higher role.",
    "DCMI request failed": "Name a power `sensor` from `ipmitool sdr list`.",
}


def connect(name: str, entry: dict[str, Any]) -> Found:
    sensor = entry.get("sensor")
    if "unit" in entry and not sensor:
        raise InputError("unit: DCMI always reads watts. Remove it, or name a `sensor`.")
    meter = Meter(name, name, "ipmi", sensor or "DCMI", "power", "W", "node", "all in the chassis")
    meter = polled.in_unit(meter, entry.get("unit", "W"))
    bmc = _Bmc(entry)
    return polled.polled(entry, [meter], lambda: [_sensor(bmc, meter) if sensor else _dcmi(bmc, meter)], bmc.close)


class _Bmc:
    def __init__(self, entry: dict[str, Any]) -> None:
        self._place = entry.get("address", "this host's BMC")
        self._timeout_s = entry.get("timeout_s", TIMEOUT_S)
        self._guard = LoginGuard(self._place)
        environment = {key: value for key, value in os.environ.items() if key != "IPMITOOL_PASSWORD"}  # It would win.
        self._options = ["-I", "open"]
        self._roles: list[str] = []
        """The least one that may do comes first. Some BMCs keep DCMI from mere users."""
        if "address" in entry:
            environment["IPMI_PASSWORD"] = secret(entry, "password") or ""
            if not environment["IPMI_PASSWORD"] or "user" not in entry:
                raise InputError("address: a remote BMC needs a login. Add `user` and `password_env`.")
            self._options, self._roles = _lan_options(entry, self._timeout_s), ["USER", "OPERATOR", "ADMINISTRATOR"]
        elif any(key in entry for key in LOGIN_KEYS):
            raise InputError(
                "address: it is missing, and this host's own BMC takes no login. Add it, or drop the login."
            )
        self._child = Child("Install the package ipmitool.", environment)
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._has_records = False

    def ask(self, *request: str, options: tuple[str, ...] = (), timeouts: int = 1) -> str:
        self._guard.check()
        role = ["-L", self._roles[0]] if self._roles else []
        # Only -v tells a wrong password from a BMC that is away.
        command = ["ipmitool", "-v", *self._options, *role, *options, "--", *request]
        output = self._child.run(command, timeouts * self._timeout_s)
        if output.status == 0:
            self._guard.accepted()
            return output.printed
        if "Insufficient privilege" in output.last_complaint and len(self._roles) > 1:
            del self._roles[0]
            return self.ask(*request, options=options, timeouts=timeouts)
        raise self._failure(output)

    def sensor_row(self, sensor: str) -> list[str] | None:
        """Return a sensor's value, unit and state. The BMC's records are kept, since each search would fetch them."""
        self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="wattathlon-")
        records = os.path.join(self._scratch.name, "sdr")
        if not self._has_records:
            self.ask("sdr", "dump", records, timeouts=LISTING_TIMEOUTS)
        self._has_records = True
        lines = self.ask("sdr", "get", sensor, options=("-c", "-S", records)).splitlines()
        rows = [line[len(sensor) + 1 :].split(",") for line in lines if line.startswith(f"{sensor},")]
        self._has_records = bool(rows)
        return [*rows[0], "", ""][:3] if rows else None

    def close(self) -> None:
        self._child.kill()
        if self._scratch:
            self._scratch.cleanup()

    def _failure(self, output: Output) -> WattathlonError:
        refusal = _REFUSAL.search(output.complaints)
        if refusal:
            return self._guard.refused(refusal[0])
        # Earlier lines complain of optional features even when all is well.
        ending = " ".join(output.complaints.strip().splitlines()[-1 if "DCMI" in output.last_complaint else -3 :])
        remedy = next((remedy for sign, remedy in _REMEDIES.items() if sign in ending), "Try ipmitool by itself.")
        said = f"says {output.last_complaint}" if output.complaints.strip() else f"ended with status {output.status}"
        return WattathlonError(f"{self._place}: ipmitool {said}. {remedy}")


def _lan_options(entry: dict[str, Any], timeout_s: float) -> list[str]:
    host, port = host_and_port(entry["address"], PORT)
    suite = ["-C", str(entry["cipher_suite"])] if "cipher_suite" in entry else []
    patience = ["-N", str(max(1, int(timeout_s / 5))), "-R", "1"]
    return ["-I", "lanplus", "-H", host, "-p", str(port), "-U", entry["user"], "-E", *suite, *patience]


def _dcmi(bmc: _Bmc, meter: Meter) -> polled.Reading:
    printed = bmc.ask("dcmi", "power", "reading")
    watts = re.search(r"Instantaneous power reading: *(\d{1,9}) Watts", printed)
    state = re.search(r"Power reading state is: *(\w+)", printed)
    if not watts or not state:
        return polled.Reading(meter, "the DCMI reply is empty or cut short. Try `ipmitool dcmi power reading`.")
    if state[1] != "activated" or int(watts[1]) == NO_DCMI_READING:
        return polled.Reading(meter, "DCMI power reading is not activated. Have it switched on, or name a `sensor`.")
    return polled.Reading(meter, float(watts[1]))


def _sensor(bmc: _Bmc, meter: Meter) -> polled.Reading:
    row = bmc.sensor_row(meter.sensor)
    if row is None:
        rows = [
            line.split(",") for line in bmc.ask("sdr", "list", options=("-c",), timeouts=LISTING_TIMEOUTS).split("\n")
        ]
        if not any(len(row) > 2 and row[0] != meter.sensor for row in rows) or meter.sensor in (row[0] for row in rows):
            return polled.Reading(meter, "the BMC's list of sensors is empty or cut short. Try `ipmitool sdr list`.")
        in_watts = [row[0] for row in rows if len(row) > 2 and spelled(row[2])]
        raise InputError(f"sensor: the BMC has none named {meter.sensor!r}. {suggest(meter.sensor, in_watts)}")
    value, stated, state = row
    if state == "ns" or not re.fullmatch(r"-?\d{1,20}(\.\d+)?", value):
        return polled.Reading(meter, f"the BMC has no reading of {meter.sensor}. See `ipmitool sdr list` for others.")
    unit = spelled(stated)
    if not unit:
        raise InputError(f"sensor: {meter.sensor} reads in {quoted(stated)}. Name one that reads power or energy.")
    return polled.Reading(polled.in_unit(meter, unit), float(value))
