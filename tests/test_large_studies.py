"""What keeps a large study's analysis quick and its figures readable, without changing a value."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from many_runs import BOARDS, write_many_runs
from wattathlon.analysis import analyse
from wattathlon.analysis.crowding import LIMITS, MOST_BARS, shown
from wattathlon.analysis.drawing import LEFT_OUT, with_bounded_figures
from wattathlon.analysis.table import Table
from wattathlon.attribution.estimate import COMPONENTS, Estimate, condensed
from wattathlon.figures import PLOTS
from wattathlon.pipeline.stages import Stages
from wattathlon.report.excerpt import title_of
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import load_plan
from wattathlon.study.spec import Analysis


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = write_many_runs(tmp_path_factory.mktemp("many"), 50)
    results = folder / "results"
    plan, stages = load_plan(folder / "config" / "config.yaml", folder, Ledger(results / "raw")), Stages(results)
    stages.attribute(plan, stages.consolidate(plan, results / "raw"), results / "study.nc", 1)
    return {table.name: table for table in analyse(results / "study.nc", results / "traces", Analysis(most_figures=6))}


def test_every_planned_run_is_recorded_and_gives_the_power_that_was_simulated(tables):
    runs = tables["runs"].frame
    assert (runs.status[runs.counted] == "complete").sum() == 50
    resting = tables["above_idle.llm-0"].frame.query("subsystem == 'accelerator'")
    assert resting.idle_w.to_numpy() == approx(BOARDS["alder"].idle_w, rel=1e-3)
    assert resting.point.nunique() == 25


def test_figures_past_the_most_are_listed_and_keep_their_tables(tables):
    drawn = {name for name, table in tables.items() if table.figure}
    assert len(drawn) == 6
    assert {"roofline", "batch.llm-0", "primitives.primitive-0", "energy_by_phase.idle-0"} < drawn
    left_out = set(tables[LEFT_OUT].frame.table)
    assert "overhead.llm-0" in left_out
    assert left_out < tables.keys() - drawn
    assert title_of(tables["overhead.llm-0"]) == "llm-0: Share of the energy outside the accelerator"
    recipes = tables["recipes"].frame
    assert set(recipes.figure) <= {"", *drawn}
    assert recipes.reason[recipes.table == "overhead.llm-0"].str.contains("analysis.most_figures").all()


def test_a_caption_says_what_its_figure_leaves_out(tables):
    power = tables["phase_power.llm-0"]
    (table,) = with_bounded_figures([Table(power.name, power.frame, "", "Power.", "phase_power", "llm-0")], 1)
    assert "shows 13 of the 25 points" in table.caption
    assert table.frame.point.nunique() == 25
    (ax,) = PLOTS["phase_power"](table.frame).axes
    assert len(ax.get_yticks()) == 13 * 3


@pytest.mark.parametrize("seed", range(12))
def test_a_figure_of_any_table_is_bounded_and_compares_systems_at_the_same_points(seed):
    random = np.random.default_rng(seed)
    counts = [int(random.choice(sizes)) for sizes in ([1, 4, 90], [1, 3, 15], [1, 3, 90])]
    rows = pd.DataFrame(product(*map(range, counts)), columns=["system", "point", "phase"])
    kept, note = shown("phase_power", rows.assign(scope="node", run_basis="measured"))
    assert 0 < len(kept) <= 2 * MOST_BARS
    assert bool(note) == (len(kept) < len(rows))
    assert len(kept) == np.prod(kept[["system", "point", "phase"]].nunique())
    assert len(kept) == len(rows) or len(rows) > MOST_BARS
    assert kept.system.nunique() == counts[0] or kept.point.nunique() == 1


def test_each_limit_is_of_a_kind_of_figure():
    assert LIMITS.keys() < PLOTS.keys()


@pytest.mark.parametrize("seed", range(10))
def test_condensed_estimates_have_few_causes_and_the_same_sums_and_differences(seed):
    random = np.random.default_rng(seed)
    causes = [(name, n) for name in COMPONENTS for n in range(2 if name in ("gain", "clock") else 50)]
    given = {
        name: Estimate(100.0, {cause: random.normal() for cause in causes if random.random() < 0.7}, {"sampling": 0.1})
        for name in "abc"
    }
    fewer = condensed(given | {"unknown": Estimate(np.nan)}, "pool")
    assert np.isnan(fewer["unknown"].value)
    assert max(len(one.errors) for one in fewer.values()) <= 4 + 4 * 3
    same_meter = Estimate(5.0, {("gain", 0): 1.0, ("clock", 1): 0.5})
    for first, second in combinations(given, 2):
        before, after = (own[first] * 2 - own[second] + same_meter for own in (given, fewer))
        assert after.budget() == approx(before.budget())
        assert after.uncertainty == approx(before.uncertainty)


def test_a_table_is_written_as_pandas_would_write_it(tmp_path):
    frame = pd.DataFrame(
        {
            "text": ['a "b", c', None, "two\nlines", "é"],
            "number": [1 / 3, np.nan, np.inf, 1e-20],
            "count": [1, 1, 2**62, -4],
            "flag": [True, False, True, True],
        }
    )
    Table("t", frame, "").write(tmp_path)
    expected = frame.astype({"flag": int}).to_csv(index=False, float_format="%.12g", lineterminator="\n")
    assert (tmp_path / "t.csv").read_bytes() == expected.encode()
