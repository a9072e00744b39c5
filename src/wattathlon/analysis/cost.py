"""What did the energy cost, in money and in CO2e, by the study's own tariff?"""

import math

import pandas as pd

from wattathlon.analysis.bases import DECLARED
from wattathlon.analysis.efficiency import PER_UNIT
from wattathlon.analysis.points import valued
from wattathlon.analysis.results import Results
from wattathlon.analysis.table import Row, Table
from wattathlon.attribution.estimate import Estimate, weighted
from wattathlon.attribution.labels import SETUP
from wattathlon.attribution.tree import MISSING
from wattathlon.errors import suggest
from wattathlon.study.tariff import Cost, Tariff

J_PER_KWH = 3.6e6
MILLION = 1e6
POINT = ["system", "setting", "batch_size", "phase", "unit", "scope"]
CAPTION = (
    "The tariff, the PUE and the grid intensity are declared, and taken as exact, so the 95% intervals are the "
    "energy's own. Only electricity is counted, and nothing of making or renting the hardware."
)


def tables(results: Results, made: list[Table]) -> list[Table]:
    """`made` are the other tables, of which those with joules per unit of work are priced too."""
    cost = results.settings.cost
    if cost is None or not results.runs.counted.any():
        return []
    platforms = set(results.runs.platform)
    strays = [name for name in cost.on_platform if name not in platforms]
    caption = CAPTION + "".join(
        f" `on_platform` names {name!r}, which has no runs. {suggest(name, platforms)}" for name in strays
    )
    spent = pd.DataFrame(_spent(results, cost))
    found = [Table("cost", spent, "Cost and CO2e of each benchmark's runs, with their setup", caption)]
    platform_of = {
        system: platform
        for benchmark in results.benchmarks()
        for system, platform in zip(benchmark.runs.system, benchmark.runs.platform, strict=True)
    }
    if rows := [row for table in made if table.figure in PER_UNIT for row in _per_unit(table, cost, platform_of)]:
        found.append(
            Table("cost_per_unit", pd.DataFrame(rows), "Cost and CO2e of a million tokens or samples", CAPTION)
        )
    return found


def _spent(results: Results, cost: Cost) -> list[Row]:
    """A run that two benchmarks ask for is listed under one, so that rows add up."""
    runs = results.runs
    runs = runs[runs.counted | ((runs.status == SETUP) & runs.recording.isin(runs.recording[runs.counted]))]
    cooled = set(results.meters.run[results.meters.subsystem == "cooling"])
    rows = []
    for (platform, benchmark, scope, basis), own in runs.groupby(["platform", "benchmark", "scope", "run_basis"]):
        each = [results.energies.of(run) for run in own.run]
        known = pd.Series([not math.isnan(one.value) for one in each], index=own.index)
        joules = weighted((1.0, one) for one in each if not math.isnan(one.value))
        metered_kwh = (joules if known.any() else Estimate(math.nan)) / J_PER_KWH
        tariff = cost.of(str(platform))
        rows.append(
            {
                "platform": platform,
                "benchmark": benchmark,
                "scope": scope,
                "runs": int((known & (own.status != SETUP)).sum()),
                "without_energy": int((~known).sum()),
                **valued(metered_kwh, "metered_kwh"),
                **valued(metered_kwh * (tariff.pue or 1), "facility_kwh"),
                **_priced(metered_kwh.value, metered_kwh.uncertainty, tariff, "cost", "co2e_kg"),
                **_declared(tariff, str(basis) if known.any() else MISSING),
                "note": _note(str(scope), bool(tariff.pue) and not cooled.isdisjoint(own.run)),
            }
        )
    return rows


def _per_unit(table: Table, cost: Cost, platform_of: dict[str, str]) -> list[Row]:
    rows, kwh = [], MILLION / J_PER_KWH
    points = table.frame.dropna(subset="mean_energy_per_unit_j").drop_duplicates([*POINT, "basis"])
    for point in points.to_dict("records"):
        tariff = cost.of(platform_of[point["system"]])
        mean, width = (point[name] * kwh for name in ("mean_energy_per_unit_j", "energy_per_unit_j_uncertainty"))
        rows.append(
            {
                "benchmark": table.benchmark,
                **{name: point[name] for name in POINT},
                **_priced(mean, width, tariff, "cost_per_million", "co2e_per_million_kg"),
                **_declared(tariff, point["basis"]),
            }
        )
    return rows


def _priced(metered_kwh: float, width_kwh: float, tariff: Tariff, money: str, emissions: str) -> dict[str, float]:
    per_kwh = {money: _number(tariff.price_per_kwh), emissions: _number(tariff.co2e_g_per_kwh) / 1000}
    return {
        f"{name}{suffix}": float(kwh * (tariff.pue or 1) * factor)
        for name, factor in per_kwh.items()
        for suffix, kwh in (("", metered_kwh), ("_uncertainty", width_kwh))
    }


def _declared(tariff: Tariff, energy_basis: str) -> Row:
    return {
        "currency": tariff.currency or "",
        **{name: _number(getattr(tariff, name)) for name in ("price_per_kwh", "pue", "co2e_g_per_kwh")},
        "basis": MISSING if energy_basis == MISSING else DECLARED,
        "energy_basis": energy_basis,
    }


def _number(declared: float | None) -> float:
    return math.nan if declared is None else declared


def _note(scope: str, has_cooling_twice: bool) -> str:
    notes = {
        "what lies outside the boundary is not priced": scope not in ("node", "system"),
        "its meters include cooling, which the PUE may count again": has_cooling_twice,
    }
    return "; ".join(text for text, holds in notes.items() if holds)
