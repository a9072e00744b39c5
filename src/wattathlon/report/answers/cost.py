"""What did each platform's runs cost, by the study's own tariff?"""

import pandas as pd

from wattathlon.attribution.tree import STRONGEST_FIRST
from wattathlon.report.answers.evidence import Answer, Evidence, sentence
from wattathlon.report.wording import amount, count, listed


def answers(evidence: Evidence) -> list[Answer]:
    found = []
    for table in evidence.of_kind("cost"):
        frame = table.frame.sort_values(
            "energy_basis", key=lambda bases: bases.map(STRONGEST_FIRST.index), kind="stable"
        )
        for platform, rows in frame.groupby("platform", sort=False):
            known = rows.dropna(subset="metered_kwh")
            lacking = rows.without_energy.sum()
            found += [_spent(own, table.name, lacking) for _, own in known.groupby(["scope", "energy_basis"])]
            if known.empty:
                found.append(Answer(sentence("On <b>{}</b> no run has an energy to price.", platform), table.name))
    return found


def _spent(rows: pd.DataFrame, table: str, lacking: float) -> Answer:
    """One platform's meters err alike in all its benchmarks, so their intervals add in full."""

    def total(name: str) -> str:
        return amount(rows[name].sum(), rows[f"{name}_uncertainty"].sum())

    one = rows.iloc[0]
    prices = [f"{total('cost')} {one.currency} at {one.price_per_kwh:g} a kWh"] if pd.notna(one.cost) else []
    prices += [f"{total('co2e_kg')} kg CO2e at {one.co2e_g_per_kwh:g} g a kWh"] if pd.notna(one.co2e_kg) else []
    pue = f"With a PUE of {one.pue:g}" if pd.notna(one.pue) else "With no PUE"
    notes = [f"{note[0].upper()}{note[1:]}." for note in rows.note.unique() if note]
    notes += [f"Left out for want of readings: {count(lacking, 'run')} or setup."] if lacking else []
    text = sentence(
        "On <b>{}</b>, {} took {} kWh, which is {}. {}. {}",
        *(one.platform, count(rows.runs.sum(), "run"), total("metered_kwh"), one.energy_basis),
        f"{pue}, that is {listed(prices)}" if prices else "It has no tariff",
        " ".join(notes),
    )
    return Answer(text, table, one.scope, one.basis)
