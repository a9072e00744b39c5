"""What a recording says of the host, the software and the settings that made it.

A fact that cannot be read is left out. No environment variable's value is ever taken.
"""

from __future__ import annotations

import os
import platform
import pwd
import re
import subprocess
import sys
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable, Iterable

import wattathlon
from wattathlon.bundle import PACKAGE
from wattathlon.record.meter import Wanted
from wattathlon.record.meters.sysfs import optional_integer, optional_text
from wattathlon.record.meters.vendor import optional

COMMIT = "COMMIT"
WAIT_S = 2.0
MACHINE = {
    **{"vendor": "sys_vendor", "model": "product_name", "board": "board_name"},
    **{"bios": "bios_version", "bios_date": "bios_date", "serial": "product_serial", "uuid": "product_uuid"},
}
ACCELERATOR_CLASSES = ("0x03", "0x12")
"""PCI's display controllers and processing accelerators."""
INSTALLED = re.compile(r"([^-]+)-(\d[^-]*)(?:-py[\d.]+)?\.(?:dist|egg)-info")


def provenance(wanted: Wanted, root: Path = Path("/")) -> dict[str, Any]:
    sysfs = Path(wanted.sysfs)
    parts: dict[str, Callable[[], Any]] = {
        "wattathlon": lambda: _known(version=wattathlon.__version__, commit=commit()),
        "user": lambda: pwd.getpwuid(os.getuid()).pw_name,
        "home": lambda: str(Path.home()),
        "system": lambda: _system(root),
        "machine": lambda: _known(**{key: optional_text(sysfs / "class/dmi/id" / f) for key, f in MACHINE.items()}),
        "cpu": lambda: _cpu(root, sysfs),
        "power_limits_w": lambda: _rapl_limits(sysfs),
        "power_mode": lambda: optional_text(root / "var/lib/nvpmodel/status").partition(" ")[0],
        "devices": lambda: _devices(sysfs),
        "python": lambda: _known(version=platform.python_version(), implementation=platform.python_implementation()),
        "packages": lambda: packages(sys.path),
        # The declared meters are in the platform file, which is stored too.
        "settings": lambda: {key: value for key, value in asdict(wanted).items() if key not in ("declared", "sysfs")},
    }
    return _known(**{name: optional(read) for name, read in parts.items()})


@lru_cache(maxsize=None)
def commit(package: Path = PACKAGE) -> str | None:
    """Return the commit of this code, with `-dirty` if it has been edited. A shipped copy has it in a file."""
    clone = package.parent.parent
    if (package / COMMIT).is_file() or not (package.parent.name == "src" and (clone / ".git").exists()):
        return optional_text(package / COMMIT) or None
    git = ["git", "--no-optional-locks", f"--git-dir={clone / '.git'}", f"--work-tree={clone}"]
    head = _output([*git, "rev-parse", "--verify", "HEAD"])
    edits = head and _output([*git, "status", "--porcelain", "--", str(package)])
    return f"{head}-dirty" if edits else head or None


def packages(search_path: Iterable[str]) -> dict[str, str]:
    """Take versions from folders' names, which is many times quicker than reading each one's metadata."""
    found: dict[str, str] = {}
    for folder in filter(None, search_path):
        for match in filter(None, map(INSTALLED.fullmatch, sorted(optional(os.listdir, folder) or []))):
            found.setdefault(re.sub(r"[_.]+", "-", match[1]).lower(), match[2])
    return dict(sorted(found.items()))


def host_identity() -> dict[str, Any]:
    cpu = _fields(Path("/proc/cpuinfo"), ":").get("model name", platform.machine())
    return {"cpu": cpu, "cpus": os.cpu_count(), **_known(usable_cpus=_usable_cpus()), "system": platform.system()}


def _usable_cpus() -> int | None:
    """Count those that `taskset`, a cpuset or Slurm leaves to this process and its children. macOS has no such set."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None


def _system(root: Path) -> dict[str, Any]:
    named = _fields(root / "etc/os-release", "=").get("PRETTY_NAME", "").strip('"')
    return _known(
        name=named or platform.mac_ver()[0],
        kernel=os.uname().release,
        architecture=os.uname().machine,
        memory_bytes=optional(lambda: os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")),
    )


def _cpu(root: Path, sysfs: Path) -> dict[str, Any]:
    fields, cpus = _fields(root / "proc/cpuinfo", ":"), sysfs / "devices/system/cpu"
    model = fields.get("model name") or " ".join(
        fields[key] for key in ("CPU implementer", "CPU part") if key in fields
    )
    if sys.platform == "darwin":
        model = _output(["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"])

    def policies(name: str) -> str:
        return ", ".join(sorted({optional_text(path) for path in cpus.glob(f"cpufreq/policy*/{name}")} - {""}))

    no_turbo, boost = optional_integer(cpus / "intel_pstate/no_turbo"), optional_integer(cpus / "cpufreq/boost")
    return _known(
        model=model,
        microcode=fields.get("microcode"),
        governor=policies("scaling_governor"),
        energy_preference=policies("energy_performance_preference"),
        max_khz=policies("scaling_max_freq"),
        boost=not no_turbo if no_turbo is not None else bool(boost) if boost is not None else None,
        smt=optional_text(cpus / "smt/control"),
    )


def _rapl_limits(sysfs: Path) -> dict[str, float]:
    limits = {}
    for path in sorted(sysfs.glob("class/powercap/intel-rapl:*/constraint_*_power_limit_uw")):
        zone, limit_uw = optional_text(path.with_name("name")), optional_integer(path)
        if limit_uw and zone.startswith("package"):
            term = optional_text(path.with_name(path.name.replace("power_limit_uw", "name")))
            limits[f"{zone} {term}".strip()] = limit_uw / 1e6
    return limits


def _devices(sysfs: Path) -> list[dict[str, Any]]:
    """List every accelerator of the host, also those that no meter reads. Their bindings say more, in meters.json."""
    found = []
    for folder in sorted(sysfs.glob("bus/pci/devices/*")):
        if optional_text(folder / "class").startswith(ACCELERATOR_CLASSES):
            driver = folder / "driver"
            found.append(
                _known(
                    pci_address=folder.name,
                    pci_id=":".join(optional_text(folder / name)[2:] for name in ("vendor", "device")),
                    driver=driver.resolve().name if driver.exists() else None,
                    driver_version=optional_text(driver / "module/version"),
                    firmware=optional_text(folder / "vbios_version"),
                    serial=optional_text(folder / "serial_number"),
                )
            )
    return found


def _fields(path: Path, separator: str) -> dict[str, str]:
    """Read the first paragraph only: the kernel takes its time over each further CPU."""
    fields: dict[str, str] = {}
    try:
        with path.open(errors="replace") as file:
            for line in file:
                if fields and not line.strip():
                    break
                key, _, value = line.partition(separator)
                fields[key.strip()] = value.strip()
    except OSError:
        pass
    return fields


def _output(command: list[str]) -> str:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=WAIT_S, check=True)
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace").strip()


def _known(**facts: Any) -> dict[str, Any]:
    return {name: value for name, value in facts.items() if value not in (None, "", {}, [])}
