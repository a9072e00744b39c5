"""Which of a recording's facts make its environment: those whose change would change time or energy."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from wattathlon.errors import InputError
from wattathlon.files import read_json
from wattathlon.record.format import HEADER, HOSTS_FOLDER, METERS, Attempt

OF_HOST = {
    "bios": ("machine", "bios"),
    "cpu_model": ("cpu", "model"),
    **{f"cpu_{name}": ("cpu", name) for name in ("microcode", "governor", "energy_preference", "max_khz", "boost")},
    "power_mode": ("power_mode",),
}
OF_DEVICE = {"model": "device_model", "firmware": "device_firmware", "power_limit_w": "device_power_limit_w"}
"""A meter's source states these for each device, as `gpu0.model`."""
HARDWARE = ("cpu", "cpu_model", "cpus", "system", "device_model")
"""The facts that tell one platform from another, rather than one of its environments from the next."""
BENEATH_TORCH = re.compile(
    r"(pytorch-)?triton(-rocm|-xpu)?|nvidia-(cudnn|cublas|nccl)(-cu\d+)?|flash-attn|torch-xla|libtpu|poptorch"
    r"|habana-torch-plugin|intel-extension-for-pytorch"
)
FRAMEWORKS = re.compile(r"torch|transformers|jax|jaxlib|tensorflow|vllm|sglang|deepspeed|cerebras-pytorch")
RUNS_PYTHON = re.compile(r"\b(python[\d.]*|torchrun|deepspeed|accelerate|vllm|cszoo)\b|\.py\b")
Facts = Mapping[str, Any]


def environment_of(folder: Path, stated: Facts, attempts: list[Attempt]) -> dict[str, Any]:
    """Add to what a live recording's workload and meters `stated` the identity in its hosts' provenance."""
    commands = [one.run.parameters.get("command", "") for one in attempts if one.run.workload == "command"]
    frameworks = [FRAMEWORKS, BENEATH_TORCH] if RUNS_PYTHON.search(str(commands)) else []
    frameworks += [BENEATH_TORCH] if "torch" in stated else []
    facts = [fact for host in hosts_of(folder) for fact in _of_host(host, frameworks)]
    found = _gathered([*facts, *_revisions(attempts)])
    if found.get("cpu_model") == stated.get("cpu"):
        found.pop("cpu_model", None)
    return found | {key: value for key, value in stated.items() if not _is_of_device(key)}


def hosts_of(folder: Path) -> list[Path]:
    return [folder, *sorted(path.parent for path in folder.glob(f"{HOSTS_FOLDER}/*/{HEADER}"))]


def host_facts(provenance: Facts) -> Iterator[tuple[str, Any]]:
    for name, place in OF_HOST.items():
        part = provenance.get(place[0], {})
        value = part.get(place[1]) if place[1:] else part
        if value not in (None, {}):
            yield name, ("on" if value else "off") if isinstance(value, bool) else value
    for zone, watts in provenance.get("power_limits_w", {}).items():
        yield f"cpu_{zone.partition(' ')[2] or 'power'}_limit_w", f"{watts:g}"


def changes(before: Facts, after: Facts) -> dict[str, tuple[Any, Any]]:
    """A fact that one side lacks is no change: older releases stored less, and `idle` loads no framework."""
    return {key: (before[key], after[key]) for key in sorted(before.keys() & after.keys()) if before[key] != after[key]}


def describe_changes(before: Facts, after: Facts) -> str:
    return "; ".join(f"{key}: {old} to {new}" for key, (old, new) in changes(before, after).items())


def _of_host(folder: Path, frameworks: list[re.Pattern[str]]) -> list[tuple[str, Any]]:
    path = folder / HEADER
    try:
        provenance = read_json(path).get("provenance", {})
        facts = list(host_facts(provenance))
        installed = provenance.get("packages", {}).items()
        facts += [(name, version) for name, version in installed if any(one.fullmatch(name) for one in frameworks)]
        path = folder / METERS
        for key, value in read_json(path)["environment"].items() if path.exists() else []:
            if _is_of_device(key) and (fact := key.rpartition(".")[2]) in OF_DEVICE:
                facts.append((OF_DEVICE[fact], value))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: its provenance is damaged ({error!r}). Restore it from a copy.") from None
    return facts


def _is_of_device(key: str) -> bool:
    return "." in key and key.rpartition(".")[2] in (*OF_DEVICE, "serial", "uuid")


def _revisions(attempts: list[Attempt]) -> Iterator[tuple[str, Any]]:
    """A name such as `main` may move to other weights."""
    for attempt in attempts:
        if revision := attempt.results.get("model_revision"):
            asked = attempt.run.parameters
            yield f"revision of {asked.get('model')}@{asked.get('revision', 'main')}", revision


def _gathered(facts: Iterable[tuple[str, Any]]) -> dict[str, str]:
    """Which of two like devices or hosts a run was given is no fact about it."""
    values: dict[str, set[str]] = {}
    for name, value in facts:
        values.setdefault(name, set()).add(str(value))
    return {name: ", ".join(sorted(found)) for name, found in values.items()}
