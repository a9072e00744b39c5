"""What live meters parse. A case stands in for the program, the BMC, the library or the kernel."""

import io
import json
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPMessage
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from pydantic import ValidationError

from benchmarks.fuzz.cases import OPTIONS, Case, NotAnInput, Target, case_of, options_of, require, written
from wattathlon.files import decode
from wattathlon.record import web
from wattathlon.record.meter import Found, Wanted
from wattathlon.record.meters import (
    command,
    cray,
    graphcore,
    hwmon,
    ipmi,
    jetson,
    polled,
    powermetrics,
    rapl,
    redfish,
    snmp,
    snmp_agent,
)
from wattathlon.record.meters.child import Child, Output
from wattathlon.study.spec import MeterSettings

NOWHERE = "http://nowhere.invalid"


@contextmanager
def serving(case: Case) -> Iterator[None]:
    """Answer each request with the file that is named like the end of its path."""

    def send(_: object, path: str, *__: object) -> web.Response:
        name = max((name for name in case if path.rstrip("/").endswith(name)), key=len, default=None)
        return web.Response(200 if name else 404, HTTPMessage(), case[name] if name else b"")

    with patch.object(web.Server, "_send", send):
        yield


def _connect(source: Any, case: Case, **fixed: Any) -> list[float | str]:
    """Take two samples, in this thread and without the net that keeps a recorder going."""

    values: list[float | str] = []

    def sample(_: object, __: object, fetch: Any, close: Any) -> Found:
        try:
            values.extend(reading.value for reading in [*fetch(), *fetch()])
        finally:
            close()
        return Found()

    try:
        entry = MeterSettings.model_validate(options_of(case)).model_dump(exclude_unset=True, exclude_none=True)
    except ValidationError:
        raise NotAnInput from None
    with patch.object(polled, "polled", sample):
        source.connect("meter", {"source": "fuzz", **entry, **fixed})
    require(all(isinstance(value, str) or math.isfinite(value) for value in values), "a reading is not finite")
    return values


def _printing(case: Case) -> Any:
    def run(_: object, words: list[str], __: float) -> Output:
        printed = next((case[word] for word in words if word in case), b"")
        return Output(int("complaints" in case), decode(printed), decode(case.get("complaints", b"")))

    return patch.object(Child, "run", run)


def command_meter(case: Case, _: Path) -> object:
    with _printing(case):
        return _connect(command, case, command=["printed"])


def ipmitool(case: Case, _: Path) -> object:
    with _printing(case):
        return _connect(ipmi, case)


def redfish_service(case: Case, _: Path) -> object:
    with serving(case):
        return _connect(redfish, case, url=NOWHERE)


def pdu(case: Case, _: Path) -> object:
    """pysnmp decodes the packets. Ours is what their OIDs and values mean."""
    table = dict(line.partition(" ")[::2] for line in decode(case.get("walk", b"")).split("\n"))

    def request(_: object, operation: str, oids: list[str]) -> list[tuple[str, Any]]:
        if operation == "next_cmd":
            oids = [min((oid for oid in table if oid > oids[0]), default="")]
        return [(oid, SimpleNamespace(prettyPrint=lambda oid=oid: table.get(oid, ""))) for oid in oids]

    with patch.object(snmp_agent.Agent, "_request", request), patch.object(snmp_agent.Agent, "_check_login"):
        return _connect(snmp, case, address="nowhere.invalid")


def _read_all(found: Found) -> dict[str, float]:
    values = {}
    json.dumps([vars(channel.meter) for channel in found.channels], allow_nan=False)
    for channel in found.channels:
        with suppress(OSError, ValueError):  # This is how a read says that it has no value.
            values[channel.meter.name] = channel.read()
    require(all(map(math.isfinite, values.values())), "a reading is not finite")
    return values


def apple(case: Case, _: Path) -> object:
    process = SimpleNamespace(stdout=io.StringIO(case.get("printed", b"").decode(errors="replace")))
    with patch.object(powermetrics.subprocess, "Popen", lambda *_, **__: process), patch("threading.Thread"):
        stream = powermetrics._Stream([])
    stream._follow()
    require(all(map(math.isfinite, stream._latest.values())), "a reading is not finite")
    return stream._latest


def sysfs(case: Case, folder: Path) -> object:
    written(case, folder)
    return [_read_all(source.find(Wanted(sysfs=str(folder)))) for source in (rapl, hwmon, cray, jetson)]


def ipu_inventory(case: Case, _: Path) -> object:
    devices = [dict(line.partition("=")[::2] for line in decode(text).split("\n")) for text in case.values()]
    library = SimpleNamespace(updateData=lambda: True, getDevices=lambda: devices)
    with patch.dict(sys.modules, gcipuinfo=SimpleNamespace(gcipuinfo=lambda: library)):
        return _read_all(graphcore.find(Wanted()))


def _commands() -> list[Case]:
    printed = {"12.5 W\n": {}, "1e3": {"unit": "kWh"}, "Power: 230.1 mW, 5 V\n": {"pattern": "Power: ([0-9.]+)"}}
    return [
        *(case_of({"printed": text, OPTIONS: entry}) for text, entry in printed.items()),
        case_of({"complaints": "denied\n"}),
    ]


def _bmcs() -> list[Case]:
    row = "PSU1,224,Watts,ok,10.1\n"
    return [
        case_of({"dcmi": "  Instantaneous power reading:   220 Watts\n  Power reading state is:   activated\n"}),
        case_of({"get": row, "list": f"Fan,900,RPM,ok\n{row}", OPTIONS: {"sensor": "PSU1"}}),
        case_of({"list": f"Fan,900,RPM,ok\n{row}", OPTIONS: {"sensor": "PSU2"}}),
        case_of({"complaints": "Could not open device at /dev/ipmi0\nDCMI request failed because: 0xc1\n"}),
    ]


def _service(leaves: dict[str, Any], **entry: Any) -> Case:
    resources = {f"/redfish/v1/{path}": content for path, content in leaves.items()}
    for path in list(resources):
        while path != "/redfish/v1":
            parent, _, name = path.rpartition("/")
            above = resources.setdefault(parent, {})
            if name not in above:
                above |= {name: {"@odata.id": path}, "Members": [*above.get("Members", []), {"@odata.id": path}]}
            path = parent
    return case_of({**resources, OPTIONS: entry})


def _services() -> list[Case]:
    metrics = {"PowerWatts": {"Reading": 300}, "EnergykWh": {"Reading": 5.5}, "TemperatureCelsius": {"Reading": 30}}
    old = {"PowerControl": [{"PowerConsumedWatts": 350, "Name": "All"}], "PowerSupplies": [{"PowerInputWatts": 200}]}
    sensor = {"ReadingType": "Power", "Reading": 9, "ReadingUnits": "W", "SensingInterval": "PT0.5S"}
    return [
        _service({"Chassis/A/EnvironmentMetrics": metrics, "Chassis/A/Power": old}),
        _service({"Chassis/A/Power": old}, sensor="All", chassis="a"),
        _service({"Chassis/A/Sensors/S": sensor | {"PhysicalContext": "Chassis"}}),
        _service({"Chassis/A/Sensors/S": sensor | {"PhysicalContext": "CPU"}}, sensor="S"),
        _service({"Chassis/A/PowerSubsystem/PowerSupplies/1/Metrics": {"InputPowerWatts": {"Reading": 9}}}),
        _service({"PowerEquipment/RackPDUs/1/Outlets/A1": metrics}, pdu="1", outlets=["A1"]),
    ]


def _pdus() -> list[Case]:
    seeds = [case_of({"walk": "1.3.6.1.9 12.5\n", OPTIONS: {"oid": "1.3.6.1.9", "unit": "0.01 kW"}})]
    for vendor, (make, *_) in snmp.VENDORS.items():
        for columns, entry in ((make.inlet, {}), (make.outlet, {"outlets": ["1"]})):
            outlet = make.outlet_row.format(unit=make.first_unit, cord=1, outlet=1)
            row = outlet if entry else "1" if vendor == "apc" else f"{make.first_unit}.1"
            walk = "".join(f"{oid} 1\n" for column in columns for oid in column.oids(row))
            seeds.append(case_of({"walk": walk, OPTIONS: {"vendor": vendor, **entry}}))
    return seeds


def _macs() -> list[Case]:
    block = (
        "*** Sampled system activity (Tue May  7 10:00:00 2024 +0200) (101.50ms elapsed) ***\nCPU Power: 900 mW\n"
        "GPU Power: 100 mW\n{}\nGPU HW active frequency: 444 MHz\nGPU HW active residency:  21.10%\n"
    )
    totals = ("Combined Power (CPU + GPU + ANE): 1000 mW", "Intel energy model derived package power (CPUs): 1.5W")
    return [case_of({"printed": 3 * block.format(total)}) for total in totals]


def _hosts() -> list[Case]:
    zone = {"name": "package-0-die-0", "energy_uj": 5, "max_energy_range_uj": 262143328850}
    gauge = {"power1_average": 9, "power1_average_interval": 50, "energy1_input": 7, "power1_cap": 1, "temp1_input": 3}
    node = {"freshness": 1, "startup": 1, "raw_scan_hz": 10, "energy": "9 J 17 us", "power": "9 W", "cpu_energy": "3 J"}
    folders = [
        {"class/powercap/intel-rapl:0": zone, "class/powercap/intel-rapl:1": zone | {"name": "package-0-die-1"}},
        *({"class/hwmon/hwmon0": gauge | {"name": name}} for name in ("amdgpu", "xe", "other")),
        {"class/hwmon/hwmon0": gauge | {"name": "power_meter", "power1_oem_info": "Grace Power Socket 0"}},
        {"cray/pm_counters": node | {"power_cap": "500 W", "cpu0_temp": "48 C"}},
        {"bus/i2c/drivers/ina3221/1/hwmon/hwmon1": {"in1_label": "VDD_IN", "in1_input": 5, "curr1_input": 2}},
        {"bus/i2c/drivers/ina3221x/1/iio:device0": {"rail_name_0": "POM_5V_IN", "in_power0_input": 5}},
    ]
    return [
        case_of({f"{folder}/{name}": f"{value}\n" for folder, own in host.items() for name, value in own.items()})
        for host in folders
    ]


def _ipus() -> list[Case]:
    said = "board serial number=1.2\ntarget=Fabric\ntotal board power=150.5 W\nipu power=60 W\nclock=1330MHz"
    return [case_of({f"ipu{number}": f"id={number}\n{said}" for number in range(2)})]


TARGETS = {
    "command-meter": Target(command_meter, _commands),
    "ipmitool": Target(ipmitool, _bmcs),
    "redfish-service": Target(redfish_service, _services),
    "snmp": Target(pdu, _pdus),
    "powermetrics": Target(apple, _macs),
    "sysfs": Target(sysfs, _hosts),
    "gcipuinfo": Target(ipu_inventory, _ipus),
}
