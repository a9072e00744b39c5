from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from test_recipes import PLAN, job, meter, steps, texts

from helpers import interval
from stand_ins.grids import plotted, row
from wattathlon.analysis import analyse
from wattathlon.analysis.table import Table
from wattathlon.attribution.study import write_study
from wattathlon.dataset.trace import make_trace, trace_path, write_trace
from wattathlon.projection.duty import break_even, joules_per_token
from wattathlon.study.spec import Analysis, Platform

# The device, its watts when idle, in prefill and in decode, and the tokens that it decodes in 100 s.
SYSTEMS = {
    "gpu": ("h100-sxm", (140, 700, 420), 10_000),
    "wafer": ("cs-3", (18_400, 23_000, 23_000), 1_398_080),
    "slow": ("h100-sxm", (140, 700, 420), 5000),
    "half": ("h100-sxm", (140, 700, 420), 40_000),
    "twin": (None, (140, 700, 424), 10_000),
}


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder, paths = tmp_path_factory.mktemp("power"), []
    for name, (_, levels, tokens) in SYSTEMS.items():
        counts = [{}, {"tokens": 10**6, "iterations": 10}, {"tokens": tokens, "iterations": 10}]
        phases = [
            interval(p, 100 * n, 100 * n + 100, work=counts[n]) for n, p in enumerate(["idle", "prefill", "decode"])
        ]
        recording = job("chat", {meter("accelerator"): steps(*((w, 100) for w in levels))}, phases, name, length_s=300)
        recording.attempts[0].run = replace(
            recording.attempts[0].run,
            workload="llm",
            parameters={
                "precision": "float16" if name == "half" else "float32",
                "tensor_parallel": 2 if name == "slow" else 1,
            },
        )
        paths.append(trace_path(folder, recording.id))
        write_trace(make_trace(recording, Platform()), paths[-1])
    platforms = {name: Platform(accelerator=device) for name, (device, _, _) in SYSTEMS.items()}
    write_study(PLAN.model_copy(update={"platforms": platforms}), paths, folder / "study.nc")
    found = analyse(folder / "study.nc", folder, Analysis(reference_platform="gpu"))
    return {table.name: Table.read(folder, **table.write(folder)) for table in found}


def test_phase_power_is_a_share_of_the_rating_where_that_is_known(tables):
    table = tables["phase_power.chat"]
    shares = [row(table, system="gpu", phase=phase).share_of_rating for phase in ("idle", "prefill", "decode")]
    assert shares == approx([0.2, 1, 0.6], rel=1e-4)
    assert row(table, system="wafer", phase="idle").share_of_rating == approx(0.8)
    unrated = row(table, system="twin", phase="decode")
    assert (unrated.power_w, unrated.share_of_rating) == approx((424, np.nan), nan_ok=True, rel=1e-4)
    assert "On twin, the platform names no `accelerator`." in table.caption
    assert "424 W" in str(texts(plotted(table)))


def test_the_break_even_is_the_formulas(tables):
    table = tables["duty_cycle.chat"]
    wafer = row(table, system="wafer", busy_fraction=0.5)
    assert wafer.energy_per_token_j == approx(joules_per_token(0.5, 23_000, 18_400, 13_980.8), rel=1e-4)
    assert wafer.break_even == approx(break_even(23_000, 18_400, 13_980.8, 4.2), rel=1e-4)
    assert 0 < wafer.break_even_uncertainty < 0.02
    outcomes = {name: row(table, system=name, busy_fraction=1).outcome for name in SYSTEMS}
    assert outcomes == {"gpu": "", "half": "", "wafer": "breaks even", "slow": "never", "twin": "tie"}
    assert "never as cheap as gpu" in str([text.get_text() for text in plotted(table).axes[0].get_legend().get_texts()])


def analysed(folder, recordings, accelerator=None, **settings):
    for recording in recordings:
        write_trace(make_trace(recording, Platform()), trace_path(folder, recording.id))
    plan = PLAN.model_copy(update={"platforms": {"rig": Platform(accelerator=accelerator)}})
    write_study(plan, [trace_path(folder, recording.id) for recording in recordings], folder / "study.nc")
    return {table.name: table for table in analyse(folder / "study.nc", folder, Analysis(**settings))}


def test_a_word_among_another_benchmarks_parameters_changes_no_count_of_devices(tmp_path):
    work = [interval("compute", 0, 100, work={"flops": 4e15, "bytes": 4e13})]
    recordings = [job(name, {meter("accelerator"): 23_000}, work, "rig") for name in ("four", "other")]
    for recording, degree in zip(recordings, (4, "auto"), strict=True):
        recording.attempts[0].run = replace(recording.attempts[0].run, parameters={"tensor_parallel": degree})
    tables = analysed(tmp_path, recordings, "cs-3")
    assert row(tables["phase_power.four"], phase="compute").rated_w == 4 * 23_000
    assert row(tables["roofline"], benchmark="four").flops_s == approx(1e13)


@pytest.mark.parametrize(
    ("first", "stated", "basis"),
    [("idle", ["cpu"], "simulated"), ("load", ["cpu"], "missing"), ("load", ["cpu", "memory"], "declared")],
)
def test_an_idle_power_that_is_partly_declared_has_the_basis_of_its_weakest_part(tmp_path, first, stated, basis):
    readings = {meter("cpu"): 100, meter("memory", basis="simulated"): 20}
    phases = [interval(first, 0, 50), interval("decode", 50, 100, work={"tokens": 5, "iterations": 5})]
    recording = job("chat", readings, phases, "rig")
    recording.attempts[0].run = replace(recording.attempts[0].run, workload="training")
    tables = analysed(tmp_path, [recording], idle_watts={"rig": dict.fromkeys(stated, 10)})
    assert row(tables["phase_power.chat"], phase="idle").basis == basis
