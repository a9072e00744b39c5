"""The places where platforms did the same work, each with its winner. The analysis has judged the joules already."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from wattathlon.analysis import run_time
from wattathlon.analysis.llm_cells import TIE_MARGIN, least_difference
from wattathlon.analysis.parameters import show
from wattathlon.analysis.ranking import ALIKE, TIE
from wattathlon.analysis.table import Table
from wattathlon.analysis.winners import BEATEN, CHEAPEST, CONTEST, FASTEST, PER_DEVICE, WINNER
from wattathlon.record.format import COMPLETE
from wattathlon.report.answers.evidence import Evidence, in_one_unit, points_of

REQUEST, RUN = "a whole request", "a whole run"
ONLY_METERS = "the interval holds only the meters' errors"
AS_FAST = "it is {times} times as fast as {next}"
BY_MARGIN = f"a lead counts from {TIE_MARGIN:.0%}"


@dataclass(frozen=True)
class Question:
    claim: str
    lead: str
    unrepeated: str = BY_MARGIN
    """What stands in for the spread where a side ran once."""
    tie: str = "tie for {work}"


QUESTIONS = {
    CHEAPEST: Question(
        "needs the fewest joules for {work}",
        "{next} needs {times} times as many",
        tie="tie on the fewest joules for {work}",
    ),
    FASTEST: Question("is the fastest for {work}", AS_FAST, tie="tie as the fastest for {work}"),
    PER_DEVICE: Question(
        "is the fastest per device for {work}", AS_FAST, tie="tie as the fastest per device for {work}"
    ),
}
FEWEST = replace(QUESTIONS[CHEAPEST], unrepeated=ONLY_METERS)


@dataclass(frozen=True)
class Contests:
    """All are within one boundary and one basis."""

    question: Question
    work: str
    table: Table
    scope: str
    basis: str
    rows: pd.DataFrame
    """A row for each `point`: the `best` and the `next`, how many `times` worse that is, with the `uncertainty`;
    the `tied`, if any ties with the best; the `entrants`; and the fewest `runs` of the two."""

    @property
    def entrants(self) -> set[str]:
        return {name for names in self.rows.entrants for name in names}


def contests_in(evidence: Evidence) -> Iterator[Contests]:
    requests = evidence.of_kind("winners", "projected_winners")
    for table in requests:
        yield from _on_requests(table)
    for table in evidence.of_kind(run_time.KIND):
        yield from _on_run_time(table)
    for table in evidence.of_kind("ranking"):
        yield from _on_energy(table, evidence.per_unit.get(table.benchmark, table))
    for table in evidence.per_unit.values():
        if all(other.benchmark != table.benchmark for other in requests):
            yield from _on_speed(table)


def _on_energy(table: Table, drawn: Table) -> Iterator[Contests]:
    pairs = in_one_unit(table.frame).sort_values(["energy_per_unit_j", "other_energy_per_unit_j"], kind="stable")
    pairs = pairs.assign(contest=pairs.groupby(ALIKE, dropna=False).ngroup())
    pairs = pairs[pairs.system == pairs.groupby("contest").system.transform("first")]
    pairs = pairs.assign(
        point=points_of(pairs),
        best=pairs.system,
        next=pairs.other_system,
        times=pairs.ratio,
        uncertainty=pairs.ratio_uncertainty,
        runs=np.minimum(pairs.runs, pairs.other_runs),
        ties=pairs.verdict == TIE,
    )
    for (phase, unit, scope, basis), own in pairs.groupby(["phase", "unit", "scope", "basis"]):
        yield Contests(FEWEST, _work(unit, phase), drawn, str(scope), str(basis), _decided(own))


def _on_speed(table: Table) -> Iterator[Contests]:
    keys = ["setting", "batch_size", "phase", "unit", "time_basis"]
    done = in_one_unit(table.frame[table.frame.status == COMPLETE])
    done = done.assign(runs=done.groupby([*keys, "system"], dropna=False).run.transform("size"))
    points = done.drop_duplicates([*keys, "system"]).sort_values(
        "mean_throughput_per_s", ascending=False, kind="stable"
    )
    points = points.assign(contest=points.groupby(keys, dropna=False).ngroup(), point=points_of(points))
    pairs = _against_first(points)
    rate, other = pairs.mean_throughput_per_s_best, pairs.mean_throughput_per_s
    widths = pairs.throughput_per_s_uncertainty_best, pairs.throughput_per_s_uncertainty
    pairs = pairs.assign(
        times=rate / other,
        uncertainty=rate / other * np.hypot(widths[0] / rate, widths[1] / other),
        ties=rate - other <= least_difference(rate, *widths, pairs.runs < 2),
    )
    for (phase, unit, basis), own in pairs.groupby(["phase", "unit", "time_basis"]):
        yield Contests(QUESTIONS[FASTEST], _work(unit, phase), table, "", str(basis), _decided(own))


def _on_run_time(table: Table) -> Iterator[Contests]:
    points = table.frame.drop_duplicates([*run_time.ALIKE, "system"]).sort_values("mean_duration_s", kind="stable")
    pairs = _against_first(points.assign(contest=points.groupby(run_time.ALIKE).ngroup()))
    least, other = pairs.mean_duration_s_best, pairs.mean_duration_s
    widths = pairs.mean_duration_s_uncertainty_best, pairs.mean_duration_s_uncertainty
    pairs = pairs.assign(
        times=other / least,
        uncertainty=other / least * np.hypot(widths[0] / least, widths[1] / other),
        ties=other - least <= least_difference(least, *widths, pairs.runs < 2),
    )
    for basis, own in pairs.groupby("time_basis"):
        yield Contests(QUESTIONS[FASTEST], RUN, table, "", str(basis), _decided(own))


def _on_requests(table: Table) -> Iterator[Contests]:
    ranked = table.frame[table.frame.outcome.isin([WINNER, TIE, BEATEN])].sort_values("times_worse", kind="stable")
    models = ranked.model + ", " if ranked.model.nunique() > 1 else ""
    sizes = zip(ranked.sequences, ranked.prompt_tokens, ranked.output_tokens, strict=True)
    shapes = pd.Series(["batch {}, {} + {} tokens".format(*map(show, one)) for one in sizes], ranked.index, dtype=str)
    pairs = _against_first(ranked.assign(contest=ranked.groupby(CONTEST, dropna=False).ngroup(), point=models + shapes))
    pairs = pairs.assign(times=pairs.times_worse, uncertainty=np.nan, ties=pairs.outcome == TIE)
    for name, question in QUESTIONS.items():
        for (scope, basis), own in pairs[pairs.question == name].groupby(["scope", "basis"]):
            yield Contests(question, REQUEST, table, str(scope), str(basis), _decided(own))


def _work(unit: object, phase: object) -> str:
    return f"a {unit} in the {phase} phase"


def _against_first(entries: pd.DataFrame) -> pd.DataFrame:
    """Pair each entry of a contest with its first, whose columns end in `_best`."""
    is_later = entries.duplicated("contest")
    pairs = entries[is_later].merge(entries[~is_later], on="contest", suffixes=("", "_best"))
    return pairs.assign(best=pairs.system_best, next=pairs.system, runs=np.minimum(pairs.runs, pairs.runs_best))


def _decided(pairs: pd.DataFrame) -> pd.DataFrame:
    """Take pairs of the best and a rival, the closest rival first. A tie with any of them leaves no winner."""
    tied: dict[int, list[str]] = {}
    entrants: dict[int, list[str]] = {}
    for contest, best, rival, ties in zip(pairs.contest, pairs.best, pairs.next, pairs.ties, strict=True):
        entrants.setdefault(contest, [best]).append(rival)
        if ties:
            tied.setdefault(contest, [best]).append(rival)
    rows = pairs.drop_duplicates("contest").sort_values("contest")
    return rows[["point", "best", "next", "times", "uncertainty", "runs"]].assign(
        tied=rows.contest.map(lambda contest: tied.get(contest, [])), entrants=rows.contest.map(entrants)
    )
