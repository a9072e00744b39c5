"""NVIDIA GPUs through NVML: each board's energy counter and power gauge, keyed by UUID."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Callable

from wattathlon.record.meter import Channel, Found, Meter, Wanted
from wattathlon.record.meters import vendor
from wattathlon.record.meters.nvml_reads import Reads, read_together
from wattathlon.record.meters.sysfs import optional_integer
from wattathlon.record.meters.vendor import first_working, optional

VISIBLE = "CUDA_VISIBLE_DEVICES"
MEAN_POWER_FIELD, INSTANT_POWER_FIELD = 185, 186
GPU_SCOPE, MODULE_SCOPE = 0, 1
SM_CLOCK, MEMORY_CLOCK = 1, 2
DIE_SENSOR = 0
IDLE_BIT = 0x1
VOLTA, TURING, HOPPER = 5, 6, 9
GA100_CAPABILITY = (8, 0)
MEAN_WINDOW_S = 1.0
# Boards update every 20 to 100 ms and do not say which.
REFRESH_S = 0.1
NO_NVIDIA_STACK = (9, 12)


@dataclass
class Boards(Found):
    sockets: dict[str, int | None] = field(default_factory=dict)
    """The CPU socket of each recorded GPU that shares a module with it, by group."""
    are_listed: bool = False
    """Whether NVML listed any GPU, so that one which is not recorded is not the job's."""


def find(wanted: Wanted) -> Found:
    found = Boards(read_together=read_together)
    try:
        import pynvml
    except ImportError:
        if os.path.exists("/dev/nvidiactl"):
            found.messages.append("NVIDIA GPUs are not read. Add their binding: pip install nvidia-ml-py")
        return found
    try:
        pynvml.nvmlInit()
        count = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError as error:
        if error.value not in NO_NVIDIA_STACK:
            found.messages.append(f"NVML did not start ({error}). Check that nvidia-smi works.")
        return found
    found.close = pynvml.nvmlShutdown
    boards = {}
    for index in range(count):
        try:
            boards[index] = _Board(pynvml, index)
        except pynvml.NVMLError as error:
            found.messages.append(f"NVML refused GPU {index} ({error}), so it is not recorded.")
    by_uuid = {uuid: index for index, board in boards.items() for uuid in board.uuids()}
    used = _used(list(boards), by_uuid, wanted, found.messages)
    named = [vendor.by_prefix(sensor.split()[-1], by_uuid) for sensor in wanted.sensors.get("nvml", [])]
    # The job's first device comes first.
    for index in dict.fromkeys([*used, *named]):
        boards[index].add_to(found, wanted.sysfs)
    found.are_listed = bool(boards)
    if boards and not used and not named:
        found.messages.append(f"{VISIBLE} hides every NVIDIA GPU, so none is recorded.")
    driver = optional(pynvml.nvmlSystemGetDriverVersion)
    if driver and found.channels:
        found.environment["nvidia_driver"] = driver
    return found


def _used(indices: list[int], by_uuid: dict[str, int], wanted: Wanted, messages: list[str]) -> list[int]:
    """Return the GPUs that the workload runs on or, if that is not known, those that it can see."""
    # PyTorch gives a MIG instance's UUID with no prefix, so it may come as `GPU-`.
    exact = [index for uuid, index in by_uuid.items() if uuid[4:] == (wanted.device_uuid or "")[4:]]
    if exact or not indices:
        return exact
    entries = vendor.entries_of(VISIBLE) or []
    # Before driver 470, an instance was named `MIG-<its GPU's UUID>/<GPU instance>/<compute instance>`.
    old = [entry for entry in entries if entry.startswith("MIG-GPU-")]
    by_old_name = {entry: vendor.by_prefix(entry[4:].partition("/")[0], by_uuid, VISIBLE) for entry in old}
    used = vendor.visible(VISIBLE, indices, {**by_uuid, **by_old_name})
    by_number = any(entry.isdigit() for entry in entries)
    if by_number and len(used) < len(indices) and os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
        messages.append(
            f"{VISIBLE} was read in PCI order, which CUDA may not follow among unlike GPUs. "
            "Set CUDA_DEVICE_ORDER=PCI_BUS_ID, or list UUIDs."
        )
    return used


class _Board:
    def __init__(self, pynvml: Any, index: int) -> None:
        self._pynvml = pynvml
        self._handle = pynvml.nvmlDeviceGetHandleByIndex(index)
        self._reads = Reads(pynvml, self._handle)
        self._name = f"gpu{index}"
        self._uuid: str = self._get("UUID")
        self._is_split = bool(optional(lambda: self._get("MigMode")[0]))

    def uuids(self) -> list[str]:
        """Return the board's UUID and those of its MIG instances."""
        slots = range(optional(self._get, "MaxMigDeviceCount") or 0) if self._is_split else []
        instances = [optional(self._get, "MigDeviceHandleByIndex", slot) for slot in slots]
        uuids = [optional(self._pynvml.nvmlDeviceGetUUID, one) for one in instances if one is not None]
        return [self._uuid, *filter(None, uuids)]

    def add_to(self, found: Boards, sysfs: str) -> None:
        name, model = self._name, optional(self._get, "Name") or "GPU"
        shared = self._is_split or bool(optional(self._get, "ComputeRunningProcesses"))
        board = vendor.counter_of(name, "nvml", self._uuid, "mJ", "accelerator", f"{model} board")
        board = replace(board, refresh_s=REFRESH_S, shared=shared)
        module: list[Channel] = []
        counters = self._counter(board)
        if "GH200" in model or optional(lambda: self._get("C2cModeInfoV").isC2cEnabled):
            found.sockets[name] = optional(self._socket, sysfs)
            module, counters = self._module(board, model, found.messages), []
            board = replace(board, parent=next((one.meter.group for one in module if one.meter.counted), None))
        mean = Channel(vendor.gauge_beside(board, "mW", window_s=self._window_s()), self._reads.number("PowerUsage"))
        own = counters + first_working(self._instant_gauge(board, GPU_SCOPE), mean)
        found.channels += module + own + (vendor.conditions(board, self._conditions()) if own else [])
        facts = {"model": "Name", "firmware": "VbiosVersion", "serial": "Serial", "uuid": "UUID"}
        reads = {fact: partial(self._get, what) for fact, what in facts.items()}
        vendor.describe(found, name, **reads, power_limit_w=self._limit_w)
        if not own:
            found.messages.append(f"{name} ({model}) gives neither energy nor power through NVML.")
        elif own[0].meter.window_s == MEAN_WINDOW_S:
            found.messages.append(
                f"{name} gives only its mean power over the last second, so energy leaks from each phase into "
                "the next. A driver from 530 on gives the instant power."
            )
        if self._is_split:
            found.messages.append(
                f"{name} is split by MIG, and power per instance is not measured: the whole board is counted, "
                "with its other tenants."
            )

    def _module(self, board: Meter, model: str, messages: list[str]) -> list[Channel]:
        """Beside a Grace CPU, the energy counter is not the GPU's alone."""
        name, encloses = f"{self._name}.module", f"{model} module, with its CPU and memory"
        module = replace(board, name=name, group=name, sensor=f"module of {self._uuid}")
        module = replace(module, subsystem="module", encloses=encloses)
        if optional(self._get, "Architecture") != HOPPER:
            # Later modules hold two GPUs, and each might show the whole module.
            messages.append(f"What {self._name}'s counter covers on a {model} is unknown, so its gauge is counted.")
            return self._counter(replace(module, encloses="unknown", counted=False))
        mean = vendor.gauge_beside(module, "mW", window_s=MEAN_WINDOW_S)
        return self._counter(module) + first_working(
            self._instant_gauge(module, MODULE_SCOPE),
            Channel(mean, self._reads.power_field(MEAN_POWER_FIELD, MODULE_SCOPE)),
        )

    def _counter(self, meter: Meter) -> list[Channel]:
        return first_working(Channel(meter, self._reads.number("TotalEnergyConsumption", bits=64)))

    def _instant_gauge(self, counter: Meter, scope: int) -> Channel:
        return Channel(vendor.gauge_beside(counter, "mW"), self._reads.power_field(INSTANT_POWER_FIELD, scope))

    def _window_s(self) -> float:
        """Return the time that `PowerUsage` averages over, as Yang, Adamek and Armour measured it."""
        architecture = optional(self._get, "Architecture")
        if optional(self._get, "CudaComputeCapability") == GA100_CAPABILITY:
            return 0.025
        if architecture is None or architecture > TURING:
            return MEAN_WINDOW_S
        return 0.01 if architecture <= VOLTA else 0.1

    def _conditions(self) -> dict[str, Callable[[], float]]:
        number = self._reads.number
        limit_mw, reasons = number("EnforcedPowerLimit"), number("CurrentClocksEventReasons", bits=64)
        if optional(reasons) is None:
            reasons = number("CurrentClocksThrottleReasons", bits=64)
        return {
            "sm_clock": number("ClockInfo", SM_CLOCK),
            "memory_clock": number("ClockInfo", MEMORY_CLOCK),
            "temperature": number("Temperature", DIE_SENSOR),
            "memory_used": number("MemoryInfo", bits=64, at=2),
            "utilisation": number("UtilizationRates"),
            "power_limit": lambda: limit_mw() / 1000,
            "throttling": lambda: reasons() & ~IDLE_BIT,
        }

    def _limit_w(self) -> float:
        """Prefer the limit that was set. The enforced one follows a laptop's or a module's load."""
        return float(optional(self._get, "PowerManagementLimit") or self._get("EnforcedPowerLimit")) / 1000

    def _socket(self, sysfs: str) -> int | None:
        pci = self._get("PciInfo")
        address = f"{pci.domain:04x}:{pci.bus:02x}:{pci.device:02x}.0"
        return optional_integer(Path(sysfs, "bus", "pci", "devices", address, "numa_node"))

    def _get(self, what: str, *arguments: Any) -> Any:
        return getattr(self._pynvml, f"nvmlDeviceGet{what}")(self._handle, *arguments)
