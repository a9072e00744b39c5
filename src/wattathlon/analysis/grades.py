"""The verdicts on a set of runs, counted and put into words."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from wattathlon.analysis import verdicts
from wattathlon.analysis.comparing import traced
from wattathlon.analysis.results import Results, by_run
from wattathlon.attribution.verdict import CHECKS, GRADES, SOUND
from wattathlon.record.format import COMPLETE


@dataclass(frozen=True)
class Grades:
    """By run. Only complete runs have one, and none from a table of results."""

    grades: dict[str, str]
    failed: dict[str, list[str]]

    @classmethod
    def of(cls, results: Results) -> "Grades":
        graded, findings = (table.frame for table in verdicts.tables(traced(results)))
        return cls._from(graded, findings[findings.serious.astype(bool)])

    @classmethod
    def read(cls, tables: Path) -> "Grades":
        graded, findings = (
            pd.read_csv(tables / f"{name}.csv", dtype=str, keep_default_na=False) for name in ("verdicts", "findings")
        )
        serious = findings[findings.serious == "1"]
        return cls._from(*(frame.assign(run=frame.run.str.removeprefix("'")) for frame in (graded, serious)))

    @classmethod
    def _from(cls, graded: pd.DataFrame, serious: pd.DataFrame) -> "Grades":
        complete = graded[graded.status == COMPLETE]
        return cls(dict(zip(complete.run, complete.grade, strict=True)), by_run(serious, serious.check.tolist()))

    def graded(self, runs: Iterable[str]) -> list[str]:
        return [run for run in dict.fromkeys(runs) if run in self.grades]

    def unsound(self, runs: Iterable[str]) -> list[str]:
        return [run for run in self.graded(runs) if self.grades[run] != SOUND]

    def told(self, runs: Iterable[str]) -> str:
        """Such as "1 sound, 2 doubtful (other work ran on the host, in 2)". The most frequent cause comes first."""
        own = self.graded(runs)
        counts = Counter(self.grades[run] for run in own)
        failed = Counter(check for run in self.unsound(own) for check in sorted(set(self.failed.get(run, []))))
        causes = "; ".join(f"{CHECKS[check]}, in {count:,}" for check, count in failed.most_common())
        return ", ".join(f"{counts[one]:,} {one}" for one in GRADES if counts[one]) + f" ({causes})" * bool(causes)
