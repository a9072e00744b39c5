"""What share of the energy lies outside the accelerator?"""

import pandas as pd

from wattathlon.analysis.points import ONE_ITERATION, WHOLE_RUN
from wattathlon.report.answers.evidence import Answer, Evidence, sentence
from wattathlon.report.wording import listed, percent

RECIPE = "A2"


def answers(evidence: Evidence) -> list[Answer]:
    tables = evidence.of_kind("overhead")
    found = []
    if tables:
        shares = pd.concat(table.frame.assign(benchmark=table.benchmark, table=table.name) for table in tables)
        whole = shares[shares.phase.isin([WHOLE_RUN, ONE_ITERATION])].dropna(subset="outside_share")
        found = [_share(own) for _, own in whole.groupby(["system", "scope", "run_basis"])]
    recipes = evidence.frame("recipes")
    asked = recipes[recipes.recipe == RECIPE]
    unknown = asked[~asked.system.isin(asked.system[asked.made.astype(bool)])]
    return sorted(found, key=lambda answer: answer.weakness) + [
        Answer(sentence("On {} it is not known: {}.", listed(own.system), reason))
        for reason, own in unknown.drop_duplicates("system").groupby("reason")
    ]


def _share(rows: pd.DataFrame) -> Answer:
    """`rows` are one system's, with one for each point and subsystem."""
    points = rows.drop_duplicates(["benchmark", "point"]).sort_values("outside_share", kind="stable")
    least, most = points.iloc[0], points.iloc[-1]
    ends = [
        f"{percent(one.outside_share, one.outside_share_uncertainty)} in {one.benchmark}"
        + (f" ({one.point})" if one.point else "")
        for one in (least, most)
    ]
    parts = rows[~rows.is_accelerator.astype(bool)].groupby("subsystem").share.mean().dropna()
    largest = f" The largest part, on average, is {_subsystem(str(parts.idxmax()))}." if len(parts) > 1 else ""
    text = "On <b>{}</b>, the share of the energy outside the accelerator {}.{}"
    extent = "runs from {} to {}".format(*ends) if len(points) > 1 else f"is {ends[0]}"
    return Answer(sentence(text, least.system, extent, largest), least.table, least.scope, least.run_basis)


def _subsystem(name: str) -> str:
    return "the rest of the node" if name == "node" else name
