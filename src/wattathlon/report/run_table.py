"""The runs that count, as the page's script sorts and filters them."""

from typing import Any

import pandas as pd

from wattathlon.analysis.parameters import show
from wattathlon.attribution.tree import scope
from wattathlon.attribution.verdict import SOUND
from wattathlon.record.format import COMPLETE
from wattathlon.report.wording import amount

NUMBERS = ("Energy (J)", "Time (s)", "Coverage (%)", "Repeat")
CHOICES = ("Platform", "Benchmark", "Status", "Verdict")


def graded(runs: pd.DataFrame, verdicts: pd.DataFrame) -> pd.DataFrame:
    """Add to each run its `grade` and `summary`, its `scope`, and the `parameters` that tell it from the others."""
    joined = runs.merge(verdicts[["run", "grade", "summary"]], on="run", how="left")
    return joined.assign(
        grade=joined.grade.fillna("").astype(str),
        summary=joined.summary.fillna("").astype(str),
        scope=list(map(scope, joined.boundary, joined.covers)),
        parameters=_parameters(joined),
    )


def _parameters(runs: pd.DataFrame) -> pd.Series:
    names, texts = [name for name in runs.columns if name.startswith("param_")], {}
    for _, own in runs.groupby("benchmark"):
        varying = [name for name in names if own[name].nunique(dropna=False) > 1]
        for index, *values in own[varying].itertuples():
            given = [(name, value) for name, value in zip(varying, values, strict=True) if pd.notna(value)]
            texts[index] = ", ".join(f"{name.removeprefix('param_')}={show(v)}" for name, v in given if v != "")
    return pd.Series(texts, index=runs.index, dtype=str)


def run_table(runs: pd.DataFrame) -> list[dict[str, Any]]:
    """Store each column's distinct texts once, with a code for each run. `runs` are `graded`."""
    runs = runs.sort_values(["platform", "benchmark", "start", "run"])
    doubts = runs.summary.str.partition(": ")[2].where(runs.grade != SOUND, "") if len(runs) else runs.summary
    columns: dict[str, Any] = {
        "Platform": runs.platform,
        "Benchmark": runs.benchmark,
        "Parameters": runs.parameters,
        "Verdict": [grade or "none" for grade in runs.grade],
        "Time (s)": map(amount, runs.duration_s),
        "Energy (J)": map(amount, runs.energy_j, runs.uncertainty_j),
        "Basis": runs.basis,
        "Boundary": runs.scope,
        "Coverage (%)": map(amount, 100 * runs.least_coverage),
        "Status": [status.replace("_", " ") for status in runs.status],
        "Why": doubts.where(runs.status == COMPLETE, runs.reason),
        "Repeat": map(amount, runs.repeat),
        "Run": runs.run,
    }
    return [_coded(heading, list(cells)) for heading, cells in columns.items()]


def _coded(heading: str, cells: list[str]) -> dict[str, Any]:
    codes = {text: code for code, text in enumerate(dict.fromkeys(cells))}
    return {
        "heading": heading,
        "isNumber": heading in NUMBERS,
        "isChoice": heading in CHOICES,
        "within": ["Basis", "Boundary"] if heading == "Energy (J)" else [],
        "texts": list(codes),
        "codes": [codes[text] for text in cells],
    }
