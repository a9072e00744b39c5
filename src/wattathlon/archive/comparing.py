"""Deriving a study, an archive or recordings for a comparison, without writing to them."""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import xarray as xr

from wattathlon.analysis.pairing import WRAPPER, Side
from wattathlon.analysis.results import Results
from wattathlon.archive.layout import STUDY_NC
from wattathlon.archive.planning import sealed_plan
from wattathlon.archive.sources import naming_damage, opened_source
from wattathlon.archive.wrappers import wrapper_of
from wattathlon.errors import InputError
from wattathlon.pipeline.request import DEFAULT_STUDY, RAW
from wattathlon.pipeline.stages import Stages
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import Plan, load_plan
from wattathlon.study.spec import Study


def side_of(path: Path) -> Side:
    """Stored results are never used: they may be older than a recording, a platform file or this release."""
    with ExitStack() as stack:
        if os.path.isfile(path / DEFAULT_STUDY):
            raw, ledger = path / RAW, Ledger(path / RAW)
            plan = load_plan(path / DEFAULT_STUDY, path, ledger, as_recorded=True)
        else:
            source = stack.enter_context(opened_source(path))
            raw, ledger = source.raw, source.ledger
            alone = Plan(path=path, study=Study(platforms=["none"]), platforms={}, platform_paths={}, jobs=[])
            plan = sealed_plan(source.folder) if source.folder and source.study_document() else alone
        if all(header["kind"] == "telemetry" for header in ledger.headers.values()):
            raise InputError(f"{path}: nothing has been measured in it. Run it first: wattathlon run -d {path}")
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wattathlon-")))
        stages, study = Stages(scratch), scratch / STUDY_NC.name
        stages.attribute(plan, stages.consolidate(plan, raw), study, 1)
        results = Results.of(xr.load_dataset(study, decode_timedelta=False), plan.study.analysis)
        provenance = {}
        for folder, header in ledger.headers.items():
            with naming_damage(folder):
                provenance[header["id"]] = _other_facts(header)
    return Side(str(path), results, provenance)


def _other_facts(header: dict[str, Any]) -> dict[str, Any]:
    stored = header.get("provenance", {})
    facts = {
        "host": header.get("host"),
        WRAPPER: wrapper_of(header),
        "kernel": stored.get("system", {}).get("kernel"),
        "python": stored.get("python", {}).get("version"),
        "rate_hz": stored.get("settings", {}).get("rate_hz"),
        **{f"measure.{key}": value for key, value in header.get("measure", {}).items()},
        **stored.get("packages", {}),
        "wattathlon": header["wattathlon"],
        "wattathlon commit": stored.get("wattathlon", {}).get("commit"),
    }
    return {key: value for key, value in facts.items() if value is not None}
