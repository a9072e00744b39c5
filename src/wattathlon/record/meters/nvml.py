"""NVIDIA GPUs through NVML: each board's energy counter and power gauge, keyed by UUID."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from typing import Any, Callable

from wattathlon.errors import InputError, suggest
from wattathlon.record.meter import Channel, Found, Meter, Wanted

INSTANT_POWER_FIELD = 186
# Boards update every 20 to 100 ms and do not say which.
REFRESH_S = 0.1
NO_NVIDIA_STACK = (9, 12)


def find(wanted: Wanted) -> Found:
    found = Found()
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
    handles, uuids = {}, {}
    for index in range(count):
        try:
            handles[index] = pynvml.nvmlDeviceGetHandleByIndex(index)
            uuids[index] = pynvml.nvmlDeviceGetUUID(handles[index])
        except pynvml.NVMLError as error:
            found.messages.append(f"NVML refused GPU {index} ({error}), so it is not recorded.")
    used = _used(uuids, wanted, found.messages)
    named = [_by_prefix(prefix, uuids, "meters: sensor") for prefix in wanted.sensors.get("nvml", [])]
    for index in dict.fromkeys([*used, *named]):
        _add_board(found, pynvml, handles[index], f"gpu{index}", uuids[index])
    if uuids and not used and not named:
        found.messages.append("CUDA_VISIBLE_DEVICES hides every NVIDIA GPU, so none is recorded.")
    driver = _optional(pynvml.nvmlSystemGetDriverVersion)
    if driver and found.channels:
        found.environment["nvidia_driver"] = driver
    return found


def _used(uuids: dict[int, str], wanted: Wanted, messages: list[str]) -> list[int]:
    """Return the GPUs that the workload runs on or, if that is not known, those that it can see."""
    exact = [index for index, uuid in uuids.items() if uuid == wanted.device_uuid]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if exact or visible is None or not uuids:
        return exact or list(uuids)
    used = []
    for entry in map(str.strip, visible.split(",")):
        if entry.startswith("GPU-"):
            used.append(_by_prefix(entry, uuids, "CUDA_VISIBLE_DEVICES"))
        elif entry.isdigit() and int(entry) in uuids:
            used.append(int(entry))
        else:
            if entry.startswith("MIG-"):
                messages.append(f"{entry} has no meter of its own. Name its GPU's UUID under `meters`.")
            break  # CUDA, too, ignores everything from the first entry that it does not know.
    by_number = any(entry.strip().isdigit() for entry in visible.split(","))
    if by_number and len(used) < len(uuids) and os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
        messages.append(
            "CUDA_VISIBLE_DEVICES was read in PCI order, which CUDA may not follow among unlike GPUs. "
            "Set CUDA_DEVICE_ORDER=PCI_BUS_ID, or list UUIDs."
        )
    return used


def _by_prefix(prefix: str, uuids: dict[int, str], place: str) -> int:
    matches = [index for index, uuid in uuids.items() if uuid.startswith(prefix)]
    if len(matches) != 1:
        cause = "several GPUs match" if matches else "no GPU matches"
        raise InputError(f"{place}: {cause} {prefix!r}. {suggest(prefix, uuids.values())}")
    return matches[0]


def _add_board(found: Found, pynvml: Any, handle: Any, name: str, uuid: str) -> None:
    model = _optional(partial(pynvml.nvmlDeviceGetName, handle)) or "GPU"
    counter = Meter(
        name=name,
        group=name,
        source="nvml",
        sensor=uuid,
        quantity="energy",
        unit="mJ",
        subsystem="accelerator",
        encloses=f"{model} board",
        refresh_s=REFRESH_S,
        shared=_has_other_users(pynvml, handle),
    )
    gauge = replace(counter, name=f"{name}.power", quantity="power", unit="mW")
    if getattr(_optional(lambda: pynvml.nvmlDeviceGetC2cModeInfoV(handle)), "isC2cEnabled", False):
        module = f"{name}.module"
        counter = replace(counter, name=module, group=module, sensor=f"module of {uuid}", counted=False)
        counter = replace(counter, subsystem="node", encloses=f"{model} module, with its CPU and memory")
        found.messages.append(f"{name}'s counter covers the whole module, so its power gauge is counted.")
    counters = [Channel(counter, partial(pynvml.nvmlDeviceGetTotalEnergyConsumption, handle))]
    gauges = [
        Channel(gauge, partial(_instant_power_mw, pynvml, handle)),
        # A mean over one second on most boards since Ampere.
        Channel(replace(gauge, window_s=1.0), partial(pynvml.nvmlDeviceGetPowerUsage, handle)),
    ]
    working = [
        channel
        for choices in (counters, gauges)
        for channel in [choice for choice in choices if _optional(choice.read) is not None][:1]
    ]
    found.channels += working
    if not working:
        found.messages.append(f"{name} ({model}) gives neither energy nor power through NVML.")


def _has_other_users(pynvml: Any, handle: Any) -> bool:
    return bool(_optional(partial(pynvml.nvmlDeviceGetComputeRunningProcesses, handle)))


def _instant_power_mw(pynvml: Any, handle: Any) -> float:
    field = pynvml.nvmlDeviceGetFieldValues(handle, [(INSTANT_POWER_FIELD, 0)])[0]
    if field.nvmlReturn != 0:
        raise pynvml.NVMLError(field.nvmlReturn)
    return int(field.value.uiVal)


def _optional(read: Callable[[], Any]) -> Any:
    """Return None for what this board, driver or binding does not offer."""
    try:
        return read()
    except Exception:
        return None
