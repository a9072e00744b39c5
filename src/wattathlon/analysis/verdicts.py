"""Which runs can be trusted, and what is to be done about the others?"""

import json
from collections.abc import Iterator

import numpy as np
import pandas as pd

from wattathlon.analysis.listings import LABELS
from wattathlon.analysis.parameters import batches_of
from wattathlon.analysis.results import Benchmark, Results
from wattathlon.analysis.table import Table
from wattathlon.attribution.checks import UNQUOTED, Finding
from wattathlon.attribution.estimate import Estimate
from wattathlon.attribution.labels import SETUP
from wattathlon.attribution.verdict import amended
from wattathlon.errors import about
from wattathlon.record.format import COMPLETE

UNSTABLE = 0.05


def tables(results: Results) -> list[Table]:
    unstable: dict[str, list[Finding]] = {}
    for benchmark in results.benchmarks():
        for run, finding in _unstable(benchmark):
            unstable.setdefault(run, []).append(finding)
    runs = results.runs[results.runs.status != SETUP]
    verdicts = [
        amended(json.loads(text), unstable.get(run, [])) for run, text in zip(runs.run, runs.verdict, strict=True)
    ]
    graded = runs[LABELS].assign(
        **{key: [verdict[key] for verdict in verdicts] for key in ("grade", "summary", "level")},
        held_back_by=["; ".join(verdict["held_back_by"]) for verdict in verdicts],
    )
    found = [
        {"run": run, **one} for run, verdict in zip(runs.run, verdicts, strict=True) for one in verdict["findings"]
    ]
    findings = runs[LABELS].merge(pd.DataFrame(found, columns=["run", "check", "serious", "text", "remedy"]), on="run")
    return [
        Table(
            "verdicts", graded, "How far each run can be trusted, and the EE HPC WG level that its total could claim"
        ),
        Table("findings", findings, "What each check found, with its remedy"),
    ]


def _unstable(benchmark: Benchmark) -> Iterator[tuple[str, Finding]]:
    """Compare what is quoted: joules for each unit of work where there is work, or else those of the whole run."""
    energies, phases = benchmark.energies, benchmark.phases[benchmark.phases.status == COMPLETE]
    counts = phases[["tokens", "samples", "iterations"]].bfill(axis=1).iloc[:, 0]
    numbers = phases.assign(batch=batches_of(phases)).groupby(["system", "setting", "batch"], dropna=False).ngroup()
    by_point: dict[int, list[tuple[str, str, float]]] = {}
    for number, row in zip(numbers, zip(phases.run, phases.phase, counts, strict=True), strict=True):
        by_point.setdefault(number, []).append(row)
    for point in by_point.values():
        quoted: dict[str, dict[str, Estimate]] = {}
        for run, phase, units in sorted(point, key=lambda row: row[1]):
            if units > 0 and phase not in UNQUOTED:
                quoted.setdefault(f"joules per unit of work in {phase}", {})[run] = energies.of(run, [phase]) / units
        quoted = quoted or {"the runs' joules": {run: energies.of(run) for run, _, _ in point}}
        for name, by_run in quoted.items():
            if finding := _spread(name, [one for one in by_run.values() if one.value > 0]):
                yield from ((run, finding) for run in by_run)


def _spread(name: str, repeats: list[Estimate]) -> Finding | None:
    values = np.array([one.value for one in repeats])
    if values.size < 2 or values.std(ddof=1) <= UNSTABLE * values.mean():
        return None
    text = (
        f"{name} vary by {values.std(ddof=1) / values.mean():.0%} over {values.size} repeats, "
        f"from {about(values.min(), 3)} to {about(values.max(), 3)} J"
    )
    if repeats[values.argmin()].ties_with(repeats[values.argmax()]):
        return Finding("unstable_repeats", text, "The meters' errors can explain that: lengthen the phases")
    return Finding(
        "unstable_repeats", text, "Warm up for longer, lengthen the phases, quieten the host, or add repeats"
    )
