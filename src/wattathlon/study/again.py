"""Measuring again. The request is kept until it is done, so that the same command goes on after an interruption."""

from contextlib import suppress
from pathlib import Path

from wattathlon.files import read_json, write_json
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import Job

UNDER_WAY = ".measuring-again.json"
Attempts = dict[str, int]
"""By run id, how many attempts had ended when it was asked for."""


def asked_again(jobs: list[Job], ledger: Ledger, raw: Path) -> Attempts:
    now = {run.id: len(ledger.ended(run.id)) for job in jobs if not job.logs for run in job.runs}
    then = {run_id: count for run_id, count in _stored(raw).items() if run_id in now}
    is_unfinished = any(now[run_id] <= count for run_id, count in then.items())
    return now | then if is_unfinished else now


def remember(asked: Attempts, raw: Path) -> None:
    if (stored := _stored(raw)) | asked != stored:
        write_json(raw / UNDER_WAY, stored | asked)


def _stored(raw: Path) -> Attempts:
    with suppress(OSError, ValueError, AttributeError, TypeError):
        return {run_id: int(count) for run_id, count in read_json(raw / UNDER_WAY).items()}
    return {}
