"""A whole `wattathlon run` that has only to derive, at 10,000 runs and at 1,000."""

import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.targets.measuring import Cost, Row, cost_of

MANY_RUNS = Path(__file__).parents[2] / "tests" / "many_runs.py"
FEW, MANY = 1_000, 10_000
MOST_RATIO = 11
MOST_REPORT_MB = 20


@dataclass(frozen=True)
class Derived:
    cost: Cost
    until_tables_s: float
    figures: int
    report_mb: float

    def report(self) -> str:
        return f"{self.report_mb:.1f} MB, {self.figures} figures"


def rows(folder: Path) -> list[Row]:
    few, many = (_derived(folder / str(runs), runs) for runs in (FEW, MANY))

    def timed(what: str, many_s: float, few_s: float, more: str = "") -> Row:
        ratio = many_s / few_s
        beside = f"{few_s:.0f} s for {FEW:,}"
        return Row(what, f"{many_s:.0f} s{more}", beside, f"{ratio:.1f}", f"at most {MOST_RATIO}", ratio <= MOST_RATIO)

    return [
        timed(f"Rederiving {MANY:,} runs", many.cost.wall_s, few.cost.wall_s, f", {many.cost.peak_mb:,.0f} MB"),
        # The number of figures is capped, which flatters the row above.
        timed("The same, as far as the tables", many.until_tables_s, few.until_tables_s),
        Row(
            f"The report of {MANY:,} runs",
            many.report(),
            f"{few.report()} for {FEW:,}",
            f"{many.report_mb / few.report_mb:.1f}",
            f"under {MOST_REPORT_MB} MB",
            many.report_mb < MOST_REPORT_MB,
        ),
    ]


def _derived(study: Path, runs: int) -> Derived:
    cost_of([sys.executable, MANY_RUNS, study, str(runs)])
    results, begun = study / "results", study / "begun"
    begun.touch()
    cost = cost_of([sys.executable, "-m", "wattathlon", "run", "-d", study])
    if f"{runs} complete" not in cost.output.replace(",", ""):
        raise RuntimeError(f"{runs} runs were not all taken as recorded:\n{cost.output}")
    until_tables_s = (results / "index" / "tables.json").stat().st_mtime - begun.stat().st_mtime
    figures = len(list((results / "figures").glob("*.png")))
    return Derived(cost, until_tables_s, figures, (results / "report.html").stat().st_size / 1e6)
