"""AMD GPUs through AMD SMI: each package's energy counter and power gauge, keyed by PCI address."""

from __future__ import annotations

import os
import uuid
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Callable

from wattathlon.errors import InputError
from wattathlon.record.meter import Channel, Found, Wanted
from wattathlon.record.meters import amd_models, vendor
from wattathlon.record.meters.sysfs import pci_devices
from wattathlon.record.meters.vendor import first_working, optional

REFRESH_S = 0.001
MAX_RATE_HZ = 100.0
UNSUPPORTED = (0xFFFF, 0xFFFF_FFFF, 0xFFFF_FFFF_FFFF_FFFF)
WITHOUT_IT = "hwmon's gauges stand in, for every card whether the job can see it or not."


@dataclass
class Packages(Found):
    """What was found once AMD SMI had listed the GPUs."""

    unread: set[str] = field(default_factory=set)
    """The PCI addresses of the job's packages that AMD SMI cannot read."""


def find(wanted: Wanted) -> Found:
    folders = pci_devices(wanted.sysfs, "amdgpu")
    if all(amd_models.is_integrated(folder) for folder in folders.values()):
        return Found()
    try:
        with vendor.muted():
            import amdsmi
    except Exception as error:  # Without ROCm's library, it is a KeyError.
        return Found(
            messages=[
                f"AMD SMI did not load ({error!r}). Install ROCm's amd-smi-lib and its binding: "
                f"pip install /opt/rocm/share/amd_smi. Until then {WITHOUT_IT}"
            ]
        )
    try:
        amdsmi.amdsmi_init()
        devices = [_Device(amdsmi, *numbered) for numbered in enumerate(amdsmi.amdsmi_get_processor_handles())]
        cause = "it lists no GPU"
    except Exception as error:
        devices, cause = [], " ".join(str(error).split())
    if not devices:
        remedy = "Check that amd-smi works, and that you are in the groups render and video."
        return Found(messages=[f"AMD SMI cannot be used ({cause}). {remedy} Until then {WITHOUT_IT}"])
    found = Packages(max_rate_hz=MAX_RATE_HZ, close=amdsmi.amdsmi_shut_down)
    by_address = {device.address: device.index for device in reversed(devices)}
    named = [vendor.by_prefix(prefix, by_address) for prefix in wanted.sensors.get("amdsmi", [])]
    used = [*_used(devices, wanted, found.messages), *named]
    if not used:
        found.messages.append("ROCR_, HIP_ or CUDA_VISIBLE_DEVICES hides every AMD GPU, so none is recorded.")
    for addresses in dict.fromkeys(_package(devices[index].address, folders) for index in used):
        folder = Path(wanted.sysfs, "bus", "pci", "devices", addresses[0])
        if not amd_models.is_integrated(folder):
            members = [device for device in devices if device.address in addresses]
            _add_package(found, addresses, members, used, folder)
    driver = optional(lambda: devices[0].get("gpu_driver_info")["driver_version"])
    if driver and found.channels:
        found.environment["amdgpu_driver"] = driver
    return found


def _used(devices: list[_Device], wanted: Wanted, messages: list[str]) -> list[int]:
    """Return the devices that the workload runs on or, if that is not known, those that it can see."""
    by_uuid = {device.hip_uuid: device.index for device in devices if device.hip_uuid}
    # PyTorch shows the 16 characters of HIP's UUID as if they were the bytes of one.
    as_hip = optional(lambda: f"GPU-{uuid.UUID((wanted.device_uuid or '')[4:]).bytes.decode()}")
    exact = [index for name, index in by_uuid.items() if name in (wanted.device_uuid, as_hip)]
    if exact:
        return exact[:1]
    is_ordered = all(device.rank is not None for device in devices)
    ordered = sorted(devices, key=lambda device: device.rank if is_ordered else device.index)
    used = vendor.visible("ROCR_VISIBLE_DEVICES", [device.index for device in ordered], by_uuid)
    if "HIP_VISIBLE_DEVICES" in os.environ:
        used = vendor.visible("HIP_VISIBLE_DEVICES", used, by_uuid)
    else:
        try:
            used = vendor.visible("CUDA_VISIBLE_DEVICES", used, by_uuid)
        except InputError:  # It may name an NVIDIA GPU of the same host.
            used = []
    if not is_ordered and 0 < len(used) < len(devices):
        messages.append("The visible AMD GPUs were read in PCI order, which HIP may not follow. Update AMD SMI.")
    return used


def _package(address: str, folders: dict[str, Path]) -> tuple[str, ...]:
    """Return the addresses behind one sensor. Dies are paired from sysfs, since a job may be shown only one."""
    dies = [other for other, folder in folders.items() if amd_models.has_two_dies(folder)]
    if address not in dies:
        return (address,)
    first = dies.index(address) // 2 * 2
    return tuple(dies[first : first + 2])


def _add_package(
    found: Packages, addresses: tuple[str, ...], members: list[_Device], used: list[int], folder: Path
) -> None:
    own = [device for device in members if device.index in used]
    # A secondary die answers, but with zeros.
    speaking = [one for one in members if optional(one.ticks)] or [one for one in members if optional(one.watts)]
    if not speaking:
        found.unread.update(addresses)
        found.messages.append(
            f"AMD SMI gives neither energy nor power for device {own[0].index}. Only hwmon's gauge for the whole "
            "card can be counted, if there is one."
        )
        return
    speaker = speaking[0]
    others = [f"device {device.index}" for device in members if device.index not in used]
    others += [address for address in addresses if address not in {device.address for device in members}]
    name = f"amdgpu{speaker.index}"
    if others:
        found.messages.append(
            f"{name} is the whole card, shared with {', '.join(others)}: power per die or partition is not measured."
        )
    subsystem, encloses = amd_models.scope_of(folder)
    model = optional(lambda: speaker.get("gpu_asic_info")["market_name"]) or "AMD"
    counter = vendor.counter_of(name, "amdsmi", speaker.address, "uJ", subsystem, f"{model} {encloses}")
    counter = replace(counter, refresh_s=REFRESH_S, shared=bool(others))
    tick_uj = optional(lambda: speaker.get("energy_count")["counter_resolution"])
    if tick_uj and optional(speaker.ticks):
        found.channels.append(Channel(replace(counter, unit=f"{tick_uj:.6g} uJ"), speaker.ticks))
    found.channels += first_working(Channel(vendor.gauge_beside(counter, "W"), speaker.watts))
    found.channels += vendor.conditions(counter, own[0].conditions())
    vendor.describe(
        found,
        name,
        model=lambda: speaker.get("gpu_asic_info")["market_name"],
        firmware=lambda: speaker.get("gpu_vbios_info")["part_number"],
        serial=lambda: speaker.get("gpu_asic_info")["asic_serial"],
        uuid=partial(speaker.get, "gpu_device_uuid"),
    )


class _Device:
    """A GPU, a die of one or a partition of one."""

    def __init__(self, amdsmi: Any, index: int, handle: Any) -> None:
        self._amdsmi, self._handle, self.index = amdsmi, handle, index
        # A partition's number may stand in place of the PCI function.
        self.address = f"{self.get('gpu_device_bdf').rpartition('.')[0]}.0"
        self.hip_uuid: str | None = optional(lambda: self.get("gpu_enumeration_info")["hip_uuid"])
        self.rank = optional(self._number, "gpu_enumeration_info", "hip_id")
        if self.rank is None:
            self.rank = optional(self._number, "gpu_kfd_info", "node_id")

    def get(self, what: str, *arguments: Any) -> Any:
        return getattr(self._amdsmi, f"amdsmi_get_{what}")(self._handle, *arguments)

    def ticks(self) -> float:
        count = self.get("energy_count")
        return _first_number(count.get("energy_accumulator"), count.get("power"), markers=UNSUPPORTED[-1:])

    def watts(self) -> float:
        power = self.get("power_info")
        return _first_number(power.get("current_socket_power"), power.get("average_socket_power"))

    def conditions(self) -> dict[str, Callable[[], float]]:
        smi = self._amdsmi

        def clock_mhz(kind: str) -> float:
            clock = self.get("clock_info", smi.AmdSmiClkType[kind])
            return _first_number(clock.get("clk"), clock.get("cur_clk"))

        def hotspot_c() -> float:
            which = smi.AmdSmiTemperatureType.HOTSPOT, smi.AmdSmiTemperatureMetric.CURRENT
            return _first_number(self.get("temp_metric", *which))

        return {
            "clock": partial(clock_mhz, "GFX"),
            "memory_clock": partial(clock_mhz, "MEM"),
            "temperature": hotspot_c,
            "memory_used": lambda: self.get("gpu_memory_usage", smi.AmdSmiMemoryType.VRAM),
            "utilisation": partial(self._number, "gpu_activity", "gfx_activity"),
            "power_limit": lambda: self._number("power_cap_info", "power_cap") / 1e6,
            "throttling": partial(self._number, "gpu_metrics_info", "throttle_status"),
        }

    def _number(self, what: str, key: str) -> float:
        return _first_number(self.get(what)[key])


def _first_number(*values: object, markers: tuple[int, ...] = UNSUPPORTED) -> float:
    for value in values:
        if isinstance(value, int) and value not in markers:
            return int(value)
    raise ValueError("N/A")
