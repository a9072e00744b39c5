"""What does the work take on each platform, at its cheapest point and at its dearest?"""

from collections.abc import Iterator

import pandas as pd
from markupsafe import Markup

from wattathlon.analysis.points import WHOLE_RUN
from wattathlon.analysis.table import Table
from wattathlon.attribution.labels import OWN_PARAMETERS
from wattathlon.attribution.tree import MISSING
from wattathlon.record.format import COMPLETE
from wattathlon.report.answers.evidence import Answer, Evidence, in_one_unit, in_turns, points_of, sentence
from wattathlon.report.wording import amount, count, listed


def answers(evidence: Evidence) -> list[Answer]:
    runs = evidence.runs[evidence.runs.status == COMPLETE]
    unlike = {table.benchmark for table in evidence.of_kind("primitives", "communication")}
    unlike |= set(runs.benchmark[runs.workload == "idle"])
    # A user's own job is quoted whole too. A built-in workload loops, so its whole is only as long as the meters need.
    only_per_unit = evidence.per_unit.keys() - set(runs.benchmark[runs.workload.isin(OWN_PARAMETERS)])
    found = [
        pair for table in evidence.per_unit.values() if table.benchmark not in unlike for pair in _per_unit(table)
    ] + [
        pair
        for table in evidence.of_kind("energy_by_subsystem")
        if table.benchmark not in {*unlike, *only_per_unit}
        for pair in _per_run(table)
    ]
    ordered = in_turns([answer for _, answer in sorted(found, key=lambda pair: -pair[0])])
    lacking = runs[runs.basis == MISSING]
    if len(lacking) == len(runs):
        text = 'No run has an energy: no meter has readings for it. See the <a href="#warnings">warnings</a>.'
        return [Answer(sentence(text))]
    if len(lacking):
        text = "There is no energy for {} on {}."
        ordered.insert(0, Answer(sentence(text, count(len(lacking), "complete run"), listed(lacking.platform))))
    return ordered


def _per_unit(table: Table) -> Iterator[tuple[int, Answer]]:
    known = in_one_unit(table.frame.dropna(subset="mean_energy_per_unit_j"))
    known = known.assign(
        point=points_of(known), joules=known.mean_energy_per_unit_j, width=known.energy_per_unit_j_uncertainty
    )
    for (system, phase, unit, scope, basis), own in known.groupby(["system", "phase", "unit", "scope", "basis"]):
        words = "On <b>{}</b>, a {} in the {} phase of <b>{}</b> {}"
        text = sentence(words, system, unit, phase, table.benchmark, _takes(own))
        yield own.point.nunique(), Answer(text, table.name, str(scope), str(basis))


def _per_run(table: Table) -> Iterator[tuple[int, Answer]]:
    frame = table.frame
    totals = frame[(frame.phase == WHOLE_RUN) & (frame.subsystem == "")].dropna(subset="energy_j")
    totals = totals.assign(joules=totals.energy_j, width=totals.energy_j_uncertainty)
    for (system, scope, basis), own in totals.groupby(["system", "scope", "basis"]):
        text = sentence("On <b>{}</b>, a run of <b>{}</b> {}", system, table.benchmark, _takes(own))
        yield len(own), Answer(text, table.name, str(scope), str(basis))


def _takes(rows: pd.DataFrame) -> Markup:
    ordered = rows.drop_duplicates("point").sort_values("joules", kind="stable")
    least, most = ordered.iloc[0], ordered.iloc[-1]
    if len(ordered) == 1:
        behind = "from one run, so no spread is known" if least.runs == 1 else f"over {count(least.runs, 'run')}"
        return sentence("takes {} J, {}.", amount(least.joules, least.width), behind)
    overlap = " Their intervals overlap." if least.joules + least.width >= most.joules - most.width else ""
    ends = [f"{amount(one.joules, one.width)} J" + (f" at {one.point}" if one.point else "") for one in (least, most)]
    return sentence("takes from {} to {}.{}", *ends, overlap)
