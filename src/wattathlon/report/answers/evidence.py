"""What the findings are written from, and what one of them is."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from markupsafe import Markup

from wattathlon.analysis.efficiency import PER_UNIT
from wattathlon.analysis.parameters import with_batch_label
from wattathlon.analysis.table import Table
from wattathlon.attribution.tree import MEASURED, STRONGEST_FIRST
from wattathlon.attribution.verdict import SOUND
from wattathlon.readers.results_mapping import WORKLOAD
from wattathlon.report.excerpt import kind_of
from wattathlon.report.run_table import graded
from wattathlon.report.wording import count


@dataclass(frozen=True)
class Answer:
    text: Markup
    table: str = ""
    """The name of the table that it rests on."""
    scope: str = ""
    basis: str = ""

    @property
    def weakness(self) -> int:
        return STRONGEST_FIRST.index(self.basis or MEASURED)


def sentence(template: str, *unnamed: object, **named: object) -> Markup:
    """Fill in a template of ours. What is filled in stays text, unless it is a sentence already."""
    return Markup(template).format(*unnamed, **named)


def in_turns(answers: list[Answer]) -> list[Answer]:
    """Put the strongest basis first and, since few are shown, let each table speak once before any does twice."""
    turns = pd.Series(0, range(len(answers))).groupby([answer.table for answer in answers]).cumcount()
    places = [(answer.weakness, turn if answer.table else 0) for answer, turn in zip(answers, turns, strict=True)]
    return [answer for _, answer in sorted(zip(places, answers, strict=True), key=lambda pair: pair[0])]


def points_of(frame: pd.DataFrame) -> list[str]:
    word = "micro-batch" if "micro_batch" in frame else "batch"
    return with_batch_label(frame.setting, frame.batch_size, word)


def in_one_unit(frame: pd.DataFrame) -> pd.DataFrame:
    """A phase that counts both tokens and samples is told once, in the unit that more of its rows have."""
    sizes = frame.groupby(["phase", "unit"], as_index=False).agg(rows=("unit", "size"))
    chosen = sizes.sort_values(["rows", "unit"]).drop_duplicates("phase", keep="last")
    return frame.merge(chosen[["phase", "unit"]], on=["phase", "unit"])


@dataclass(frozen=True)
class Evidence:
    tables: list[Table]

    def of_kind(self, *kinds: str) -> list[Table]:
        return [table for table in self.tables if kind_of(table) in kinds]

    def frame(self, name: str) -> pd.DataFrame:
        return next(table.frame for table in self.tables if table.name == name)

    @cached_property
    def per_unit(self) -> dict[str | None, Table]:
        """By benchmark, the table of its throughput and its joules for a unit of work."""
        return {table.benchmark: table for table in self.of_kind(*PER_UNIT)}

    @cached_property
    def runs(self) -> pd.DataFrame:
        """Those that count, `graded`."""
        attempts = self.frame("runs")
        return graded(attempts[attempts.counted.astype(bool)], self.frame("verdicts"))

    @cached_property
    def unsound(self) -> set[str]:
        return set(self.runs.run[(self.runs.grade != SOUND) & (self.runs.workload != WORKLOAD)])

    def doubt(self, runs: set[str]) -> Markup:
        """Warn if some of the runs behind a finding are not sound."""
        if not (doubted := len(runs & self.unsound)):
            return Markup()
        text = ' Of {} behind this, {:,} {} <a href="#trust">not sound</a>.'
        return sentence(text, count(len(runs), "run"), doubted, "is" if doubted == 1 else "are")
