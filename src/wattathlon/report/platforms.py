"""The platforms that have runs, with their environments."""

import json
import shlex
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from wattathlon.readers.results_mapping import WORKLOAD
from wattathlon.study.plan import Plan


def platforms_of(plan: Plan, runs: pd.DataFrame, environments: pd.DataFrame) -> list[dict[str, Any]]:
    described = []
    for name, own in runs.sort_values("start").groupby("platform"):
        platform = plan.known_platforms.get(str(name))
        described.append(
            {
                "name": name,
                "description": platform.description if platform else "",
                "wrapper": _program(platform.wrapper) if platform else "",
                "scopes": list(own.scope.unique()),
                "bases": sorted(own.basis.unique()),
                "runs": len(own),
                "summaries": (own.workload == WORKLOAD).all(),
                "environments": _environments(environments[environments.platform == name]),
            }
        )
    return described


def _program(wrapper: str | list[str] | None) -> str:
    """Leave out its arguments: they may hold a token, and the page is sent around as it is."""
    words = shlex.split(wrapper) if isinstance(wrapper, str) else wrapper
    return PurePosixPath(words[0].partition("=")[0]).name if words else ""


def _environments(own: pd.DataFrame) -> list[dict[Any, Any]]:
    facts = [", ".join(f"{key}: {value}" for key, value in json.loads(text).items()) for text in own.environment]
    return own.assign(facts=facts).to_dict("records")
