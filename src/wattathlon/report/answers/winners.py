"""Who wins where, by how much and how surely?"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd
from markupsafe import Markup

from wattathlon.analysis.bases import PROJECTED
from wattathlon.analysis.ranking import TIE
from wattathlon.analysis.table import Table
from wattathlon.analysis.training_cheapest import ALIKE, FEWEST
from wattathlon.analysis.training_points import JOB
from wattathlon.record.format import COMPLETE
from wattathlon.report.answers.contests import REQUEST, RUN, Contests, contests_in
from wattathlon.report.answers.evidence import Answer, Evidence, in_turns, sentence
from wattathlon.report.wording import MOST_NAMED, amount, count, listed, span

TALLIED_FROM = 4
"""So many benchmarks are too many to take in one by one."""
NARROW = 2
"""A lead of fewer intervals than this is one that chance also gives."""
UNRANKED = "No two platforms completed the same work at one boundary and on one basis, so none is ranked by its joules."


def answers(evidence: Evidence) -> list[Answer]:
    contests = list(contests_in(evidence))
    found = [*_tallies(contests, evidence), *(_standing(one, evidence) for one in contests)]
    found += [answer for table in evidence.of_kind("primitives") for answer in _operations(table)]
    is_ranked = any(answer.scope and answer.basis != PROJECTED for answer in found)
    found += [answer for table in evidence.of_kind("training_fewest_joules") for answer in _training(table)]
    if not is_ranked:
        several = evidence.runs.platform.nunique() > 1
        found.insert(0, Answer(sentence(UNRANKED if several else "Only one platform has runs, so it has no rival.")))
    return in_turns(found)


def _tallies(contests: list[Contests], evidence: Evidence) -> Iterator[Answer]:
    alike: dict[tuple[object, ...], list[Contests]] = {}
    for one in contests:
        alike.setdefault((one.question, one.scope, one.basis, _kind_of_work(one)), []).append(one)
    for own in alike.values():
        if (benchmarks := len({one.table.benchmark for one in own})) >= TALLIED_FROM:
            rows = pd.concat(one.rows.assign(point=one.table.benchmark) for one in own)
            whole = replace(own[0], rows=rows, work=_kind_of_work(own[0]))
            text = sentence("Over {} benchmarks, {}{}", benchmarks, _told(whole), _doubt(own, evidence))
            yield Answer(text, "", whole.scope, whole.basis)


def _kind_of_work(contests: Contests) -> str:
    return contests.work if contests.work in (REQUEST, RUN) else "a phase"


def _standing(contests: Contests, evidence: Evidence) -> Answer:
    table = contests.table
    place = sentence("By the datasheets") if contests.basis == PROJECTED else sentence("In <b>{}</b>", table.benchmark)
    text = sentence("{}, {}{}", place, _told(contests), _doubt([contests], evidence))
    return Answer(text, table.name, contests.scope, contests.basis)


def _doubt(contests: list[Contests], evidence: Evidence) -> Markup:
    behind: set[str] = set()
    for one in contests:
        if one.work == RUN:
            behind.update(one.table.frame.run[one.table.frame.system.isin(one.entrants)])
        elif one.basis != PROJECTED and (table := evidence.per_unit.get(one.table.benchmark)):
            behind.update(table.frame.run[table.frame.system.isin(one.entrants) & (table.frame.status == COMPLETE)])
    return evidence.doubt(behind)


def _told(contests: Contests) -> Markup:
    rows, claim = contests.rows, contests.question.claim.format(work=contests.work)
    is_tie = rows.tied.map(bool).to_numpy()
    won, ties = rows[~is_tie], rows[is_tie]
    wins = Counter(won.best).most_common()
    parts: list[Markup] = []
    for name, _ in wins[:MOST_NAMED]:
        own = won[won.best == name]
        rival = own.next.iloc[0] if own.next.nunique() == 1 else "the next"
        lead = sentence(contests.question.lead, next=rival, times=_factor(own))
        parts.append(sentence("<b>{}</b> {}{}: {}.", name, "wins" if parts else claim, _where(own, len(rows)), lead))
    if others := wins[MOST_NAMED:]:
        rest = count(sum(times for _, times in others), "more point")
        parts.append(sentence("{} went to {}.", rest, listed(name for name, _ in others)))
    if len(ties):
        tied = list(dict.fromkeys(name for names in ties.tied for name in names))
        where = _where(ties, len(rows))
        if parts:
            parts.append(
                sentence("It is a tie{}, {} {}.", where, "between" if len(tied) == 2 else "among", listed(tied))
            )
        else:
            names = "some of " * bool(ties.tied.map(len).min() < len(tied)) + listed(tied)
            tie = contests.question.tie.format(work=contests.work)
            parts.append(sentence("{} {}{}.", names, tie, where))
    if rows.entrants.map(len).min() < len(contests.entrants):
        parts.append(sentence("Not all have a result at every point."))
    return sentence("of {} platforms, {} {}", len(contests.entrants), Markup(" ").join(parts), _surety(contests, won))


def _factor(won: pd.DataFrame) -> str:
    return amount(won.times.iloc[0], won.uncertainty.iloc[0]) if len(won) == 1 else span(won.times)


def _where(rows: pd.DataFrame, points: int) -> str:
    names = list(dict.fromkeys(filter(None, rows.point)))
    if points == 1:
        return f" at {names[0]}" if names else ""
    if len(rows) == points:
        return f" at {'both' if points == 2 else f'all {points:,}'} points"
    return f" at {len(rows):,} of {points:,} points" + (f" ({'; '.join(names)})" if 0 < len(names) < MOST_NAMED else "")


def _surety(contests: Contests, won: pd.DataFrame) -> str:
    if contests.basis == PROJECTED:
        frame = contests.table.frame
        loose = frame.system[frame.loose_bound.astype(bool) & frame.system.isin(won.best)]
        caveat = f" The bound for {listed(loose)} is very loose." if len(loose) else ""
        return f"These are projections, not measurements, and have no interval.{caveat}"
    runs = contests.rows.runs
    if runs.min() >= 2:
        lead = "The lead is" if len(won) == 1 else "Each lead is"
        judged = f"{lead} beyond its 95% interval" if len(won) else "The difference is within its 95% interval"
        return f"{judged}, with at least {count(runs.min(), 'run')} a side.{_narrow(won)}"
    extent = "One side or both" if runs.max() < 2 else f"At {count((runs < 2).sum(), 'point')}, one side or both"
    return f"{extent} ran only once, so no spread is known, and {contests.question.unrepeated}."


def _narrow(won: pd.DataFrame) -> str:
    if not (narrow := int((won.times - 1 < NARROW * won.uncertainty).sum())):
        return ""
    which = "It is" if len(won) == 1 else f"At {count(narrow, 'point')} it is"
    return f" {which} narrow, and may be chance: about 1 in 20 comparisons of equals exceeds its interval."


def _operations(table: Table) -> Iterator[Answer]:
    compared = table.frame[table.frame.energy_verdict.isin(["lower", "higher", TIE])]
    for (system, reference, scope, basis), own in compared.groupby(["system", "reference", "scope", "basis"]):
        words = {"lower": "fewer joules", "higher": "more joules"}
        parts = [
            f"{words[verdict]} at {len(some):,} ({span(some.energy_ratio)} times as many)"
            for verdict in words
            if len(some := own[own.energy_verdict == verdict])
        ]
        ties = (own.energy_verdict == TIE).sum()
        parts += [f"as many, within the 95% interval, at {ties:,}"] if ties else []
        text = "In <b>{}</b>, of {} that {} ran too, a call on <b>{}</b> takes {}."
        told = sentence(text, table.benchmark, count(len(own), "shape"), reference, system, listed(parts))
        yield Answer(told, table.name, str(scope), str(basis))


def _training(table: Table) -> Iterator[Answer]:
    def layout(row: pd.Series) -> str:
        return f"a micro-batch of {amount(row.micro_batch)} on {count(row.devices, 'device')}"

    for _, own in table.frame.groupby([*ALIKE, *JOB], dropna=False):
        ranked = own.sort_values("rank")
        if ranked.verdict.iloc[0] != FEWEST:
            continue
        best, second = ranked.iloc[0], ranked.iloc[1]
        is_repeated = min(best.metered_runs, second.metered_runs) > 1
        sure = "beyond the 95% interval" if is_repeated else "though one run shows no spread"
        model = f"{best.model} ({best.setting})" if best.setting else best.model
        least = f"{layout(best)}: {amount(best.energy_j, best.energy_j_uncertainty)} J"
        more = f"takes {amount(second.excess_j, second.excess_j_uncertainty)} J more, {sure}"
        text = sentence(
            "On <b>{}</b>, <b>{}</b> trains on the fewest joules {} with {}. The next, {}, {}.",
            *(best.system, model, best.goal, least, layout(second), "ties with it" if second.verdict == TIE else more),
        )
        yield Answer(text, table.name, best.scope, best.basis)
