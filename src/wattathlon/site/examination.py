"""What `wattathlon doctor` finds out: a platform's devices and meters, and whether its telemetry answers."""

import os
import time
from pathlib import Path

from wattathlon.errors import WattathlonError
from wattathlon.host.examining import NO_OUTER_METER as NO_OUTER_METER
from wattathlon.host.examining import Findings as Findings
from wattathlon.host.examining import examine_order
from wattathlon.launch.examining import examine_afar
from wattathlon.launch.local import INSTALL
from wattathlon.launch.orders import bare_order
from wattathlon.readers import detect
from wattathlon.site.client import Window
from wattathlon.site.fetching import CLIENTS, FILE, as_log, check_telemetry, files_of
from wattathlon.study.spec import Platform, Telemetry

LOOK_BACK_NS = 600 * 10**9


def examine(platform: Platform, path: Path | None, study_folder: Path = Path()) -> Findings:
    if path:
        check_telemetry(platform, path)
    if platform.logs:
        findings = Findings(os.uname().nodename)
    elif platform.is_afar:
        findings = examine_afar(platform, bare_order(platform, path), study_folder)
    else:
        findings = examine_order(bare_order(platform, path), install=INSTALL)
    if path:
        findings.telemetry = {name: _try(name, entry, path, findings) for name, entry in platform.telemetry.items()}
    return findings


def _try(name: str, entry: Telemetry, path: Path, findings: Findings) -> str:
    """Read an entry's newest file, or ask its server for the last minutes."""
    now_ns = time.time_ns()
    try:
        if entry.source == FILE:
            files = list(files_of(entry, path).values())
            if not files:
                return f"no file is at {entry.path} yet"
            recording = detect(files[-1], entry.plain()).read(entry.timezone, entry.plain())
            if not recording.zone_known:
                findings.missing.append(
                    f"telemetry.{name}: its times have no zone. To join live runs, give `timezone`."
                )
        else:
            window = Window("", now_ns - LOOK_BACK_NS, now_ns, findings.host, os.environ.get("SLURM_JOB_ID"))
            reply = CLIENTS[entry.source].pull(entry, window)
            if not reply.files:
                return " ".join(["it has no reading for the last ten minutes.", *reply.notes])
            with as_log(reply) as log:
                recording = log.read(entry.timezone, entry.plain())
    except WattathlonError as error:
        findings.problems.append(f"telemetry.{name}: {error}")
        return "it cannot be read"
    return f"{recording.format} with {', '.join(meter.name for meter in recording.meters)}"
