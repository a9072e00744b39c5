"""Intel Gaudi cards through HLML: each card's energy counter and power gauge, keyed by UUID."""

from __future__ import annotations

from functools import partial
from typing import Any

from wattathlon.record.meter import Channel, Found, Wanted
from wattathlon.record.meters import vendor
from wattathlon.record.meters.sysfs import pci_devices
from wattathlon.record.meters.vendor import first_working, optional

# Each read is a message to the card's own processor.
MAX_RATE_HZ = 20.0
SOC_CLOCK = 0
DIE_SENSOR = 0


def find(wanted: Wanted) -> Found:
    found = Found(max_rate_hz=MAX_RATE_HZ)
    if not pci_devices(wanted.sysfs, "habanalabs"):
        return found
    try:
        import pyhlml
    except ImportError:
        found.messages.append("Gaudi cards are not read. Add their binding: pip install habana-pyhlml")
        return found
    try:
        with vendor.muted():
            pyhlml.hlmlInit()
        count = pyhlml.hlmlDeviceGetCount()
    except Exception as error:
        found.messages.append(
            f"HLML did not start ({error}). Check that hl-smi works and that /usr/lib/habanalabs/libhlml.so exists."
        )
        return found
    found.close = pyhlml.hlmlShutdown
    handles, uuids = {}, {}
    for index in range(count):
        try:
            handle = pyhlml.hlmlDeviceGetHandleByIndex(index)
            uuids[index], handles[index] = _text(pyhlml.hlmlDeviceGetUUID(handle)), handle
        except Exception as error:
            found.messages.append(f"HLML refused card {index} ({error}), so it is not recorded.")
    modules = {index: optional(pyhlml.hlmlDeviceGetModuleID, handle) for index, handle in handles.items()}
    by_uuid = {uuid: index for index, uuid in uuids.items()}
    named = [vendor.by_prefix(prefix, by_uuid) for prefix in wanted.sensors.get("hlml", [])]
    for index in dict.fromkeys([*_used(modules, found.messages), *named]):
        _add_card(found, pyhlml, handles[index], f"hpu{index}", uuids[index])
    driver = optional(lambda: _text(pyhlml.hlmlGetDriverVersion()))
    if driver and found.channels:
        found.environment["habanalabs_driver"] = driver
    return found


def _used(modules: dict[int, int | None], messages: list[str]) -> list[int]:
    """Return the cards that the workload can take. A card's module is its place in the server, not its index."""
    variable = "HABANA_VISIBLE_MODULES"
    entries = list(filter(None, vendor.entries_of(variable) or []))
    known = {str(module): index for index, module in modules.items() if module is not None}
    if not entries:
        variable = "HABANA_VISIBLE_DEVICES"
        entries = list(filter(str.isdigit, vendor.entries_of(variable) or []))
        known = {str(index): index for index in modules}
        # A container holds only the listed cards, and numbers them afresh.
        if not entries or len(entries) >= len(modules):
            return list(modules)
    if not known.keys() >= set(entries):
        messages.append(
            f"{variable} lists more than HLML knows ({', '.join(sorted(known))}), so every card is counted."
        )
        return list(modules)
    return [known[entry] for entry in entries]


def _add_card(found: Found, pyhlml: Any, handle: Any, name: str, uuid: str) -> None:
    def get(what: str, *arguments: int) -> Any:
        return getattr(pyhlml, f"hlmlDeviceGet{what}")(handle, *arguments)

    model = optional(lambda: _text(get("Name"))) or "Gaudi"
    counter = vendor.counter_of(name, "hlml", uuid, "mJ", "accelerator", f"{model} card")
    working = [
        *first_working(Channel(counter, partial(get, "TotalEnergyConsumption"))),
        *first_working(Channel(vendor.gauge_beside(counter, "mW"), partial(get, "PowerUsage"))),
    ]
    if not working:
        found.messages.append(f"{name} ({model}) gives neither energy nor power through HLML.")
        return
    facts = {"model": "Name", "firmware": "FirmwareSPIVersion", "serial": "Serial", "uuid": "UUID"}
    vendor.describe(found, name, **{fact: partial(get, what) for fact, what in facts.items()})
    found.channels += working + vendor.conditions(
        counter,
        {
            "clock": partial(get, "ClockInfo", SOC_CLOCK),
            "temperature": partial(get, "Temperature", DIE_SENSOR),
            "memory_used": lambda: get("MemoryInfo").used,
            # Older bindings return the number itself.
            "utilisation": lambda: getattr(rates := get("UtilizationRates"), "aip", rates),
            "power_limit": lambda: get("PowerManagementLimit") / 1000,
            "throttling": partial(get, "CurrentClocksThrottleReasons"),
        },
    )


def _text(value: bytes | str) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else value
