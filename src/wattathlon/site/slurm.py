"""The energy that Slurm's accounting holds for a recording's job."""

import math
import re
import shlex
import subprocess

from wattathlon.errors import WattathlonError
from wattathlon.files import decode
from wattathlon.readers import sacct
from wattathlon.readers.sacct_table import Row, has_header, rows
from wattathlon.site.client import Reply, Window
from wattathlon.site.programs import output_of
from wattathlon.study.spec import Telemetry

KEYS = ("timeout_s",)
NEEDS = ()

FIELDS = "JobID,JobIDRaw,State,Start,End,NodeList,AllocCPUS,ConsumedEnergyRaw"


def pull(entry: Telemetry, window: Window) -> Reply:
    job = window.slurm_job
    if not job or not re.fullmatch(r"\d+([_+]\d+)?", job, re.ASCII):
        return _nothing(f"{job!r} is not the id of a Slurm job" if job else "it was not recorded in a Slurm job")
    command = ["sacct", f"--jobs={job}", "--duplicates", "--parsable2", f"--format={FIELDS}"]
    text = _printed(command, entry, window, SLURM_TIME_FORMAT="%s")
    try:
        own = {number: row for number, row in rows(text, "sacct").items() if _is_of(row, job, window, entry.pad_s)}
        measured = any(not math.isnan(sacct.joules_of(row, "sacct")) for row in own.values())
    except WattathlonError as error:
        raise WattathlonError(f"the reply for job {job} cannot be read: {error}") from None
    if not own:
        return _nothing(f"Slurm has no record of job {job} at that time, or not yet")
    if any(sacct.is_unfinished(row) for row in own.values()):
        return _nothing(f"job {job} is still running, so its energy is not yet known. Pull again once it has ended")
    plugin = sacct.PLUGIN_LINE.search(_if_told(["scontrol", "show", "config"], entry, window))
    if not measured:
        setting = f" ({' '.join(plugin[0].split())})" if plugin else ""
        return _nothing(f"Slurm has no energy for job {job}{setting}. Ask whether the site accounts for energy")
    nodes = ",".join(row.get("nodelist", "") for row in own.values())
    lines = text.split("\n")
    header = next(line for line in lines if has_header(line))
    files = {
        sacct.JOBS: "".join(f"{line}\n" for line in [header, *(lines[number - 1] for number in own)]),
        sacct.CONFIG: f"{plugin[0]}\n" if plugin else "",
        sacct.NODES: _if_told(
            ["sinfo", "--all", "--Node", "--noheader", f"--nodes={nodes}", "--format=%N|%c|%h"], entry, window
        ),
    }
    return Reply(sacct.FORMAT, {name: content.encode() for name, content in files.items() if content})


def _nothing(why: str) -> Reply:
    return Reply(sacct.FORMAT, {}, [why])


def _is_of(row: Row, job: str, window: Window, pad_s: float) -> bool:
    """An array's id also brings its other tasks, and a requeued or reused id brings other times."""
    name = sacct.job_id(row)
    if "." in name or job not in (row.get("jobidraw"), name, name.partition("+")[0]):
        return False
    start, end = row.get("start", ""), row.get("end", "")
    if start.lower() in sacct.NO_TIME or (start.isdecimal() and float(start) - pad_s > window.end_ns / 1e9):
        return False
    return not end.isdecimal() or float(end) + pad_s >= window.start_ns / 1e9


def _printed(command: list[str], entry: Telemetry, window: Window, **environment: str) -> str:
    if window.login:
        return window.login.run(shlex.join(["env", *map("=".join, environment.items()), *command]), f"run {command[0]}")
    return decode(output_of(command, entry.timeout_s, subprocess.DEVNULL, **environment)[0])


def _if_told(command: list[str], entry: Telemetry, window: Window) -> str:
    """The joules are worth keeping even where the site does not say what they cover."""
    try:
        return _printed(command, entry, window)
    except WattathlonError:
        return ""
