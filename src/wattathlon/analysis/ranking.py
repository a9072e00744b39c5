"""Which of two systems needs fewer joules for the same work, or is it a tie?"""

from itertools import combinations
from typing import Any

import pandas as pd

from wattathlon.analysis.points import valued
from wattathlon.analysis.repeats import Repeated, interval_columns
from wattathlon.analysis.results import Benchmark
from wattathlon.analysis.table import Table

ALIKE = ["setting", "batch_size", "phase", "unit", "scope", "basis"]
TIE = "tie"


def pairs(per_unit: pd.DataFrame, means: dict[Any, Repeated]) -> pd.DataFrame:
    """Compare the systems at each point, boundary and basis. `means` is by a row of `per_unit`."""
    rows: list[dict[str, Any]] = []
    known = per_unit.loc[list(means)].dropna(subset="mean_energy_per_unit_j")
    for labels, alike in known.groupby(ALIKE, dropna=False, sort=False):
        ranked = alike.sort_values("mean_energy_per_unit_j", kind="stable").system.to_dict()
        for first, second in combinations(ranked, 2):
            lower, higher = means[first], means[second]
            difference = higher.estimate - lower.estimate
            rows.append(
                {
                    **dict(zip(ALIKE, labels, strict=True)),
                    "system": ranked[first],
                    "other_system": ranked[second],
                    "verdict": TIE if lower.estimate.ties_with(higher.estimate) else "lower",
                    **valued(lower.estimate, "energy_per_unit_j"),
                    **valued(higher.estimate, "other_energy_per_unit_j"),
                    **valued(higher.estimate / lower.estimate, "ratio"),
                    "difference_j": float(difference.value),
                    **interval_columns(difference, "difference_j"),
                    **lower.counts(),
                    **{f"other_{name}": count for name, count in higher.counts().items()},
                }
            )
    return pd.DataFrame(rows)


def ties(per_unit: pd.DataFrame, compared: pd.DataFrame) -> list[str]:
    """Name, for each run, the systems that its own ties with."""
    if compared.empty:
        return [""] * len(per_unit)
    tied = compared[compared.verdict == TIE]
    both_ways = pd.concat([tied, tied.assign(system=tied.other_system, other_system=tied.system)])
    others = both_ways.groupby([*ALIKE, "system"], dropna=False).other_system.agg(", ".join).reset_index()
    return per_unit.merge(others, on=[*ALIKE, "system"], how="left").other_system.fillna("").tolist()


def tables(benchmark: Benchmark, compared: pd.DataFrame) -> list[Table]:
    if compared.empty:
        return []
    title = f"Joules for the same work on {benchmark.name}, for each pair of platforms"
    caption = "The platform with the lower mean comes first. The ratio is the other's joules divided by its own."
    return [Table(benchmark.table_name("ranking"), compared, title, caption, benchmark=benchmark.name)]
