"""What went wrong or could not be made, with like cases told once."""

from typing import Any

import pandas as pd

from wattathlon.attribution.labels import SETUP
from wattathlon.record.format import COMPLETE


def problems(runs: pd.DataFrame) -> list[Any]:
    stopped = runs[runs.status != COMPLETE].groupby(["platform", "benchmark", "status", "reason"], as_index=False)
    found = stopped.agg(runs=("run", "size"), parameters=("parameters", "unique"))
    return found.sort_values("runs", ascending=False, kind="stable").to_dict("records")


def warnings_by_platform(warnings: pd.DataFrame) -> dict[Any, list[Any]]:
    """The most frequent come first."""
    standing = warnings[warnings.counted.astype(bool) | (warnings.status == SETUP)]
    found: dict[Any, dict[str, dict[str, Any]]] = {}
    for platform, warning, benchmark in zip(standing.platform, standing.warning, standing.benchmark, strict=True):
        row = found.setdefault(platform, {}).setdefault(warning, {"warning": warning, "benchmarks": []})
        row["benchmarks"].append(benchmark)
    return {name: sorted(found[name].values(), key=lambda row: -len(row["benchmarks"])) for name in sorted(found)}


def not_made(recipes: pd.DataFrame) -> list[Any]:
    lacking = recipes[~recipes.made.astype(bool)]
    grouped = lacking.groupby(["recipe", "question", "reason"]).agg(
        platforms=("platform", "unique"), benchmarks=("benchmark", "unique")
    )
    return grouped.reset_index().to_dict("records")
