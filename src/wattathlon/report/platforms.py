"""The platforms that have runs, with their environments."""

import json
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
                "scopes": list(own.scope.unique()),
                "bases": sorted(own.basis.unique()),
                "runs": len(own),
                "summaries": (own.workload == WORKLOAD).all(),
                "environments": _environments(environments[environments.platform == name]),
            }
        )
    return described


def _environments(own: pd.DataFrame) -> list[dict[Any, Any]]:
    facts = [", ".join(f"{key}: {value}" for key, value in json.loads(text).items()) for text in own.environment]
    return own.assign(facts=facts).to_dict("records")
