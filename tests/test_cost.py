"""Cost and CO2e from a declared tariff."""

import math
from dataclasses import replace

import pytest
from pydantic import ValidationError
from pytest import approx

from stand_ins.grids import BOARD, launch, row, study_of
from wattathlon.analysis import cost, efficiency
from wattathlon.analysis.results import Results
from wattathlon.study.spec import Analysis

TARIFF = {"price_per_kwh": 0.25, "currency": "EUR", "pue": 1.5, "co2e_g_per_kwh": 400}
# 900 W for the 24 s of a run is 0.006 kWh, and its phase of 20 s does a token for 18 J.
RUN = ({}, {"decode": (900, {"tokens": 1000})})
WALL = replace(BOARD, subsystem="node")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    recordings = [
        launch("card", "command", [RUN]),
        launch("wall", "command", [RUN], replace(WALL, basis="modelled")),
        launch("chilled", "command", [RUN], replace(BOARD, subsystem="cooling")),
        launch("blind", "command", [({}, {"decode": (math.nan, {"tokens": 1000})})]),
    ]
    return study_of(tmp_path_factory.mktemp("cost"), recordings)


def priced(study, **settings):
    results = Results.of(study, Analysis(**settings))
    made = [table for benchmark in results.benchmarks() for table in efficiency.tables(benchmark)]
    return cost.tables(results, made)


def test_energy_times_pue_is_priced_and_marked_declared(study):
    spent, per_unit = priced(study, cost=TARIFF)
    card = row(spent, platform="card")
    assert (card.metered_kwh, card.facility_kwh, card.cost, card.co2e_kg) == approx((0.006, 0.009, 0.00225, 0.0036))
    assert card.cost_uncertainty / card.cost == approx(0.02, rel=0.01)
    assert (card.basis, card.energy_basis, card.currency, card.runs) == ("declared", "measured", "EUR", 1)
    assert "outside the boundary" in card.note
    assert "count again" in row(spent, platform="chilled").note
    assert (row(spent, platform="wall").energy_basis, row(spent, platform="wall").note) == ("modelled", "")
    million = row(per_unit, system="card")
    assert (million.cost_per_million, million.co2e_per_million_kg) == approx((1.875, 3.0))


def test_what_is_not_known_costs_nan_and_not_nothing(study):
    assert priced(study) == []
    spent, per_unit = priced(study, cost={"co2e_g_per_kwh": 100})
    blind, card = row(spent, platform="blind"), row(spent, platform="card")
    assert (math.isnan(blind.co2e_kg), blind.basis, blind.runs, blind.without_energy) == (True, "missing", 0, 1)
    assert (math.isnan(card.cost), math.isnan(card.pue), card.co2e_kg) == (True, True, approx(0.0006))
    assert "blind" not in set(per_unit.frame.system)


def test_a_platform_has_its_own_entries_and_a_misspelt_one_is_named(study):
    own = {"wall": {"pue": None, "price_per_kwh": 1}, "crad": {"pue": 2}}
    spent, _ = priced(study, cost={**TARIFF, "on_platform": own})
    assert (row(spent, platform="wall").cost, row(spent, platform="card").cost) == approx((0.006, 0.00225))
    assert "'crad', which has no runs. Did you mean 'card'?" in spent.caption


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"price_per_kwh": 0.3}, "currency"),
        ({"co2e_g_per_kwh": 1, "on_platform": {"lab": {"price_per_kwh": 1}}}, "currency"),
        ({"pue": 1.2}, "price_per_kwh"),
        ({**TARIFF, "pue": 0.3}, "greater than or equal to 1"),
    ],
)
def test_a_tariff_that_cannot_be_applied_is_refused(given, cause):
    with pytest.raises(ValidationError, match=cause):
        Analysis(cost=given)
