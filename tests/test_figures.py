"""Tables and figures of a made-up study that holds what a real one rarely does all at once."""

import math
from dataclasses import replace

import pandas as pd
import pytest
from matplotlib.colors import to_hex
from pytest import approx

from helpers import gauge, interval, ns, recording_of
from stand_ins.grids import launch
from wattathlon.analysis import analyse
from wattathlon.analysis.table import Table
from wattathlon.attribution.study import write_study
from wattathlon.dataset.trace import make_trace, trace_path, write_trace
from wattathlon.figures import PLOTS, draw
from wattathlon.figures.theme import theme
from wattathlon.record.format import Attempt, Run
from wattathlon.report import write_report
from wattathlon.study.plan import Plan
from wattathlon.study.spec import Platform, Study

PLAN = Plan(path=".", study=Study(platforms=["none"]), platforms={}, platform_paths={}, jobs=[])


def sweep(platform, readings, statuses=("complete",) * 3, driver="1"):
    """Batch sizes 1, 2 and 4, for 20 s each: prefill for 5 s, then decode for 15 s."""
    attempts, phases = [], []
    for number, status in enumerate(statuses):
        size, at_s = 2**number, 20 * number
        run = Run(f"{platform}{driver}{size}", "chat", "llm", {"batch_size": size})
        attempts.append(Attempt(run, ns(at_s), ns(at_s + 20), status, ""))
        phases.append(interval("prefill", at_s, at_s + 5, work={"tokens": 1000 * size, "iterations": 10}))
        phases.append(interval("decode", at_s + 5, at_s + 20, work={"tokens": 100 * size, "iterations": 2}))
    details = {"attempts": attempts, "environment": {"driver": driver}, "id": f"{platform}-{driver}"}
    return recording_of(readings, phases, (0, 60), platform=platform, **details)


def tables_of(folder, recordings):
    for recording in recordings:
        write_trace(make_trace(recording, Platform()), trace_path(folder, recording.id))
    write_study(PLAN, [trace_path(folder, recording.id) for recording in recordings], folder / "study.nc")
    described = [table.write(folder) for table in analyse(folder / "study.nc", folder, PLAN.study.analysis)]
    return {one["name"]: Table.read(folder, **one) for one in described}


def mixed_study():
    node = {gauge("node", "node"): [500] * 61, gauge("gpu"): [300] * 61, gauge("cpu", "cpu"): [120] * 61}
    gapped = {gauge("gpu"): {second: 250 for second in range(61) if not 26 < second < 39}}
    model = {gauge("cpu", "cpu", basis="modelled"): [10] * 61}
    return [
        sweep("rack", node, ("complete", "complete", "out_of_memory")),
        sweep("card", gapped),
        sweep("laptop", model),
        sweep("laptop", model, driver="2"),
    ]


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return tables_of(tmp_path_factory.mktemp("mixed"), mixed_study())


def plotted(table):
    with theme():
        return PLOTS[table.figure](table.frame)


def texts(ax):
    return [text.get_text() for text in ax.texts]


def test_joules_per_token_are_missing_where_coverage_is_low_or_memory_ran_out(tables):
    decode = tables["batch.chat"].frame.query("phase == 'decode'").sort_values("batch_size").groupby("system")
    assert decode.get_group("rack").energy_per_unit_j.tolist() == approx([75, 37.5, math.nan], nan_ok=True)
    assert decode.get_group("card").energy_per_unit_j.tolist() == approx([37.5, math.nan, 9.375], nan_ok=True)
    assert decode.get_group("card").throughput_per_s.tolist() == approx([100 / 15, 200 / 15, 400 / 15])
    assert set(decode.groups) == {"rack", "card", "laptop (environment 1)", "laptop (environment 2)"}


def test_unlike_boundaries_and_bases_never_share_an_axis(tables):
    panels = {" ".join(ax.get_title("left").split()): ax for ax in plotted(tables["batch.chat"]).axes}
    rack, card = (panels[f"decode, measured boundary: {scope}"] for scope in ("node", "accelerator"))
    laptop = panels["decode, modelled boundary: node (cpu only)"]
    assert rack.lines[0].get_ydata() == approx([75, 37.5, math.nan], nan_ok=True)
    assert (texts(rack), texts(card)) == (["out of memory"], ["no data"])
    assert (rack.lines[0].get_linestyle(), len(rack.lines)) == ("-", 1)
    assert [(line.get_linestyle(), line.get_markerfacecolor()) for line in laptop.lines] == [("--", "white")] * 2


def test_bars_stack_subsystems_in_their_colours_and_hatch_what_is_modelled(tables):
    card, rack, laptop = plotted(tables["energy_by_phase.chat"]).axes
    prefill = [(bar.get_x(), bar.get_width(), to_hex(bar.get_facecolor())) for bar in rack.patches[:3]]
    assert prefill == [(0, 3000, "#0173b2"), (3000, 1200, "#de8f05"), (4200, 800, "#d55e00")]
    assert ({bar.get_hatch() for bar in rack.patches}, {bar.get_hatch() for bar in laptop.patches}) == ({None}, {"///"})
    assert texts(card) == ["3.75 kJ", "no data"]


def test_a_requests_shares_come_from_one_iteration(tables):
    rack = tables["energy_per_iteration.chat"].frame.query("system == 'rack' and point == 'batch 1'")
    assert dict(zip(rack.phase, rack.energy_j, strict=True)) == approx({"prefill": 250, "decode": 3750})


def test_the_timeline_breaks_at_a_gap(tables):
    (ax,) = plotted(tables["timeline.chat.card"]).axes
    assert [time_s for line in ax.lines for time_s in line.get_xdata()[[0, -1]]] == approx([0, 26, 39, 60], abs=0.06)
    assert {watts for line in ax.lines for watts in line.get_ydata()} == {250}


def test_other_seeds_and_other_sets_of_meters_are_not_pooled(tmp_path):
    one, two = {gauge("a"): [100] * 61}, {gauge("a"): [100] * 61, gauge("b"): [100] * 61}
    recordings = [sweep("lab", readings, ["complete"]) for readings in (one, one, two)]
    for number, (recording, seed) in enumerate(zip(recordings, (0, 1, 0), strict=True)):
        recording.id = str(number)
        recording.attempts[0].run = replace(recording.attempts[0].run, id=str(number), seed=seed)
    prefill = tables_of(tmp_path, recordings)["comparison.chat"].frame.query("phase == 'prefill'")
    assert prefill.groupby(["system", "setting"]).energy_per_unit_j.mean().tolist() == approx([0.5, 0.5, 1])


def test_a_commands_points_are_compared_by_the_mean_of_their_runs(tmp_path):
    windows = [(0, 2, 1), (2, 6, 1), (6, 16, 2)]
    runs = [Attempt(Run(str(a), "own", "command", {"t": t}), ns(a), ns(b), "complete", "") for a, b, t in windows]
    recording = recording_of({gauge(): [10] * 17}, [interval("save", 0, 1)], attempts=runs, id="r", platform="lab")
    table = tables_of(tmp_path, [recording])["energy_per_run.own"]
    found = table.frame.set_index(["point", "phase"]).energy_j.to_dict()
    assert found == approx({("t=1", "save"): 5, ("t=1", "other"): 25, ("t=2", "other"): 100})
    assert texts(plotted(table).axes[0]) == ["30 J", "100 J"]


def test_long_names_that_look_alike_are_not_pooled(tmp_path):
    names = {f"{'long ' * 10}{middle} {'name ' * 30}": watts for middle, watts in (("a", 300), ("b", 100))}
    systems = [replace(sweep(name, {gauge(): [w] * 61}, ["complete"]), id=str(w)) for name, w in names.items()]
    ax = plotted(tables_of(tmp_path, systems)["comparison.chat"]).axes[0]
    assert [bar.get_width() for bar in ax.patches] == approx([0.5, 1.5])


def test_a_comparison_ranks_by_energy(tmp_path):
    systems = [sweep(name, {gauge(): [watts] * 61}, ["complete"]) for name, watts in {"a": 300, "b": 100}.items()]
    ax = plotted(tables_of(tmp_path, systems)["comparison.chat"]).axes[0]
    assert [label.get_text()[0] for label in ax.get_yticklabels()] == ["b", "a"]
    assert [bar.get_width() for bar in ax.patches] == approx([0.5, 1.5])


@pytest.mark.parametrize(
    "recordings",
    [
        [],
        [sweep("lab", {gauge(): [1] * 61}, ["failed"] * 3)],
        [sweep("lab", {gauge(): [math.nan] * 61})],
        [sweep("lab", {})],
        [sweep("lab", {}, ["complete"])],
        [replace(sweep("lab", {gauge(): [1] * 61}), intervals=[])],
    ],
    ids=["nothing", "only failures", "no reading", "no meter", "one run with no meter", "no phase"],
)
def test_a_study_with_nothing_to_show_still_has_a_report(tmp_path, recordings):
    tables = list(tables_of(tmp_path, recordings).values())
    for table in tables:
        if table.figure:
            draw(table, tmp_path)
    write_report(PLAN, tables, tmp_path, tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text()
    assert ("Runs:" if recordings else "Nothing has been measured") in report
    assert " J/token" not in report


def test_a_training_sweep_has_its_recipes_beside_the_tables_for_any_workload(tmp_path):
    runs = [({"model": "net", "batch_size": size}, {"train": (100, {"samples": 50 * size})}) for size in (8, 16)]
    tables = tables_of(tmp_path, [launch("lab", "training", runs)])
    drawn = {table.figure for table in tables.values() if table.name.endswith(".net")}
    assert drawn == {"training_throughput", "training_sweep", "training_fewest_joules"}
    made = tables["recipes"].frame.set_index("recipe").made
    assert made[["C1", "C2", "C3", "C4", "C5", "C6"]].tolist() == [1, 1, 0, 0, 0, 1]
    assert plotted(tables["batch.grid"]).axes[0].get_xlabel() == "Micro-batch (log scale)"


def test_text_survives_its_csv_file_and_is_no_formula_there(tmp_path):
    names = ["=1+1", "'quoted", "NA", "007", "-", "", "two\nlines"]
    table = Table("t", pd.DataFrame({"name": names, "joules": -1.5}), "title")
    described = table.write(tmp_path)
    assert Table.read(tmp_path, **described).frame.name.tolist() == names
    assert (tmp_path / "t.csv").read_text().splitlines()[1] == "'=1+1,-1.5"
