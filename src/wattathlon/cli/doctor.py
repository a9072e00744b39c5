"""`wattathlon doctor`."""

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from wattathlon.cli.tables import print_table
from wattathlon.errors import InputError, suggest
from wattathlon.pipeline.request import DEFAULT_STUDY
from wattathlon.record.meter import CONDITIONS
from wattathlon.record.meters import findable
from wattathlon.site.examination import Findings, examine
from wattathlon.study.document import Document
from wattathlon.study.platforms import SUFFIXES, load_platform, platform_files
from wattathlon.study.spec import Platform

CPU_TIME = (
    "The CPU model reads the time that all CPUs have been busy since boot. Its watts follow from how fast that rises."
)
TO_FILL_IN = """\
  # bmc: {source: redfish, url: "https://BMC", user: USER, password_env: BMC_PASSWORD}
  # pdu: {source: snmp, address: PDU, vendor: apc, outlets: [1, 2], community_env: PDU_COMMUNITY}
  # switch: {source: constant, watts: 150, subsystem: network}
# telemetry:
#   rack: {path: "exports/*.csv", timezone: UTC}
#   node: {source: prometheus, url: "https://SERVER", metric: METRIC, labels: {instance: NODE}}
"""


def check_and_tell(name: str | None, folder: Path, output: Path | None, as_json: bool) -> int:
    """Return 1 if something that the platform asks for does not work."""
    path = _platform_path(name, folder) if name else None
    if output and os.path.lexists(output):
        raise InputError(f"{output}: it exists, and is kept. Name a new file for the draft.")
    findings = examine(load_platform(Document(path)) if path else Platform(), path, folder)
    drafted = draft(findings)
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(drafted, encoding="utf-8")
    if as_json:
        print(json.dumps({**asdict(findings), "draft": drafted}))
    else:
        _print_findings(findings)
        if output or not path:
            print(
                f"\nWrote {output}." if output else f"\nA platform file to start from (-o FILE writes it):\n\n{drafted}"
            )
    return int(bool(findings.problems))


def draft(findings: Findings) -> str:
    """JSON's quoting is valid YAML, so a sensor's name stays text."""
    loads: dict[str, dict[str, Any]] = {}
    for meter in findings.meters:
        if meter["source"] in findable() and meter["quantity"] not in CONDITIONS:
            loads.setdefault(meter["group"], meter)
    lines = [f"description: {json.dumps(f'Drafted on {findings.host}')}"]
    lines.append(f"device: {findings.device if findings.device != 'unknown' else 'auto'}")
    lines += ["# What is found needs no entry. Take the # off one to change it.", "# meters:"]
    for group, meter in loads.items():
        settings = json.dumps({key: meter[key] for key in ("subsystem", "counted")})
        lines.append(f"  # {json.dumps(group)}: {settings}  # {' '.join(meter['encloses'].split())}")
    return "\n".join([*lines, TO_FILL_IN])


def _platform_path(name: str, folder: Path) -> Path:
    if name.endswith(SUFFIXES) or os.path.isfile(name):
        return Path(name)
    known = platform_files(folder / DEFAULT_STUDY, folder)
    if name not in known:
        raise InputError(f"PLATFORM: {folder / 'config' / 'platforms'} has none named {name!r}. {suggest(name, known)}")
    return known[name]


def _print_findings(findings: Findings) -> None:
    for text in findings.launcher:
        print(text)
    print(
        f"Host: {findings.host}. Device: {findings.device}.",
        *filter(None, [findings.python and f"Python: {findings.python}"]),
        end="\n\n",
    )
    rows = [
        [
            *(meter[key] or "-" for key in ("name", "source", "subsystem", "parent")),
            meter["basis"] if meter["counted"] else "not counted",
            _reading(meter),
        ]
        for meter in findings.meters
    ]
    if rows:
        print_table(["meter", "source", "subsystem", "inside", "basis", "reading"], rows, 5, sys.stdout)
        if any(meter["quantity"] == "cpu_time" for meter in findings.meters):
            print(CPU_TIME)
        print()
    for name, said in findings.telemetry.items():
        print(f"Telemetry {name}: {said}")
    for kind, texts in (("Note", findings.missing), ("Problem", findings.problems)):
        for text in texts:
            print(f"{kind}: {text}")


def _reading(meter: dict[str, Any]) -> str:
    if meter["reading"] is None:
        return "no value"
    meaning = " busy" if meter["quantity"] == "cpu_time" else ""
    return f"{meter['reading']:.12g} {_times(meter['unit'])}{meaning}"


def _times(unit: str) -> str:
    return f"x {unit}" if unit[:1].isdigit() else unit
