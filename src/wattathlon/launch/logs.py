"""Importing a platform's logs: each is copied byte for byte, once, under its checksum."""

import os
import shutil
import time
from dataclasses import asdict
from pathlib import Path

from wattathlon.errors import InputError
from wattathlon.readers import Log, detect
from wattathlon.readers.recording import Recording
from wattathlon.record.format import LOGS_FOLDER, Run, write_header
from wattathlon.study.meters import check_settings
from wattathlon.study.plan import Job, Plan


def check(plan: Plan, job: Job, runs: list[Run]) -> None:
    for run in runs:
        _read(plan, job, run)


def import_log(plan: Plan, job: Job, run: Run, raw: Path) -> None:
    planned = job.logs[run.id]
    log, recording = _read(plan, job, run)
    folder = raw / f"log-{run.id}"
    partial = raw / f".{folder.name}.{os.getpid()}.partial"
    try:
        (partial / LOGS_FOLDER).mkdir(parents=True, exist_ok=True)
        copies = {name: Path(shutil.copyfile(path, partial / LOGS_FOLDER / name)) for name, path in log.files.items()}
        if Log(log.format, copies).checksum() != planned.checksum:
            raise InputError(f"{planned.path}: it changed while it was imported. Run again once it is finished.")
        details = {
            **planned.model_dump(exclude={"path"}),
            "files": sorted(log.files),
            "run": asdict(run),
            "status": recording.attempts[0].status,
            "reason": recording.attempts[0].reason,
        }
        described = plan.platforms[job.platform].model_dump(mode="json", exclude_unset=True, exclude={"logs"})
        header = {"reader": log.format, "log": details, "platform_file": described, "unix_ns": time.time_ns()}
        write_header(partial, folder.name, "log", job.platform, **header)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _read(plan: Plan, job: Job, run: Run) -> tuple[Log, Recording]:
    planned, path = job.logs[run.id], plan.platform_paths[job.platform]
    log = detect(planned.path)
    recording = log.read(planned.timezone)
    if not (recording.meters and recording.attempts):
        lacking = "no run to go with its power" if recording.meters else "no power readings"
        raise InputError(f"{path}: logs: {planned.source} has {lacking}. Name a folder with all files of the run.")
    check_settings(recording.meters, plan.platforms[job.platform].meters, path)
    return log, recording
