"""An archive's own account of itself: its format, what derived it, and which attempts count."""

import platform
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import pandas as pd

import wattathlon
from wattathlon.analysis.table import Table
from wattathlon.archive import layout, versions
from wattathlon.attribution.labels import SETUP
from wattathlon.files import write_json
from wattathlon.pipeline.request import RAW, RESULTS
from wattathlon.pipeline.stages import Described, Stages
from wattathlon.record import provenance
from wattathlon.record.format import COMPLETE, INCOMPLETE, find_recordings, read_header
from wattathlon.study.plan import Plan

ATTEMPT_COLUMNS = ["run", "run_id", "platform", "benchmark", "recording", "start", "status", "counted"]
Row = dict[Hashable, Any]


def write_manifest(staged: Path, plan: Plan, described: list[Described]) -> pd.DataFrame:
    """Write the manifest, the requirements and the table of attempts, and return that table."""
    readers = [read_header(folder).get("reader", "") for folder in find_recordings(staged / RAW)]
    sources = [str(meter.source) for one in plan.known_platforms.values() for meter in one.meters.values()]
    packages, release, commit = versions.pins([*readers, *sources]), wattathlon.__version__, provenance.commit()
    manifest = {
        "format": layout.FORMAT,
        "format_version": layout.FORMAT_VERSION,
        "wattathlon": release,
        "workflow": {"version": release, "commit": commit, "code": versions.code()},
        "python": platform.python_version(),
        "packages": packages,
        "tables": sorted(one["name"] for one in described),
    }
    write_json(staged / layout.MANIFEST, manifest)
    heading = f"# What derived this archive, with Python {manifest['python']} and Wattathlon {release}"
    lines = [heading + (f" (commit {commit})." if commit else "."), *(f"{n}=={v}" for n, v in packages.items())]
    (staged / layout.REQUIREMENTS).write_text("\n".join(lines) + "\n", encoding="utf-8")
    attempts = attempts_table(staged / RESULTS, described)
    attempts.write(staged)
    return attempts.frame


def attempts_table(results: Path, described: list[Described]) -> Table:
    runs = Stages(results).tables([one for one in described if one["name"] == "runs"])[0].frame
    runs = runs[runs.status != SETUP].astype({"counted": bool})
    standing = dict(zip(runs.run_id[runs.counted], runs[runs.counted].to_dict("records"), strict=True))
    why = [_why(row, standing.get(row["run_id"])) for row in runs.to_dict("records")]
    return Table(Path(layout.ATTEMPTS).stem, runs[ATTEMPT_COLUMNS].assign(why=why), "Which attempts count, and why")


def _why(attempt: Row, standing: Row | None) -> str:
    status, reason = attempt["status"], f" ({attempt['reason']})" if attempt["reason"] else ""
    outcome = "it was cut short" if status == INCOMPLETE else f"it ended as {status.replace('_', ' ')}{reason}"
    if attempt["counted"]:
        return "" if status == COMPLETE else f"{outcome}, and its run has no complete attempt"
    if standing is None:
        is_imported = attempt["recording"].startswith("log-") or status == COMPLETE
        return "its platform no longer lists the log or row that it came from" if is_imported else outcome
    if status != COMPLETE:
        return f"{outcome}; {standing['run']} counts instead"
    newer = ", which is newer," if standing["start"] > attempt["start"] else ""
    return f"{standing['run']}{newer} counts instead"
