import json
from dataclasses import replace

import pytest
from test_attribution import attempt, study_of

from helpers import counter, energy_of, gauge, interval, recording_of, summary_of, write
from wattathlon.analysis import verdicts
from wattathlon.analysis.results import Results
from wattathlon.attribution.trace_summary import summarise_trace
from wattathlon.dataset.trace import make_trace
from wattathlon.study.spec import Analysis, Platform

TRAIN = [interval("train", 0, 100, work={"samples": 10})]
STEADY = [500] * 101


def failed(summary):
    serious = [finding for finding in summary["verdict"]["findings"] if finding["serious"]]
    assert all(finding["remedy"] for finding in serious)
    return summary["verdict"]["grade"], {finding["check"] for finding in serious}


def test_a_clean_run_is_sound():
    summary = summary_of({gauge(): STEADY}, TRAIN)
    assert (failed(summary), summary["verdict"]["summary"]) == (("sound", set()), "Sound: it passed every check.")


@pytest.mark.parametrize(
    ("readings", "marks", "grade", "check"),
    [
        ({gauge(refresh_s=20): STEADY}, TRAIN, "doubtful", "short_phase"),
        ({gauge(): dict.fromkeys(range(96), 500)}, TRAIN, "doubtful", "coverage"),
        ({gauge(): dict.fromkeys(range(50), 500)}, TRAIN, "unusable", "coverage"),
        ({gauge(): STEADY}, [interval("train", 0, 100, complete=False)], "doubtful", "unfinished"),
        (
            {counter("a", accuracy=0.01): range(0, 48_001, 480), gauge("b", group="a", accuracy=0.01): STEADY},
            TRAIN,
            "doubtful",
            "meters_disagree",
        ),
        (
            {gauge("node", "node"): STEADY, gauge(parent="node"): [560] * 101},
            TRAIN,
            "doubtful",
            "children_above_parent",
        ),
    ],
)
def test_each_fault_is_named_with_a_remedy(readings, marks, grade, check):
    assert failed(summary_of(readings, marks, (0, 100))) == (grade, {check})


@pytest.mark.parametrize(
    "readings",
    [
        {counter("a"): range(0, 48_001, 480), gauge("b", group="a"): STEADY},
        {gauge("node", "node"): STEADY, gauge(parent="node"): [515] * 101},
    ],
)
def test_a_difference_that_the_meters_errors_explain_casts_no_doubt(readings):
    assert failed(summary_of(readings, TRAIN)) == ("sound", set())


@pytest.mark.parametrize(
    ("reasons", "checks"), [("0x1", set()), ("0x2", set()), ("0x24", {"throttling"}), ("Active", {"throttling"})]
)
def test_throttling_is_found_and_idling_is_none(tmp_path, reasons, checks):
    rows = "".join(f"2025/01/01 00:00:{t:02}.000, 300 W, {reasons if t > 29 else '0x0'}\n" for t in range(60))
    summary = energy_of(
        write(tmp_path / "gpu.csv", f"timestamp, power.draw.instant [W], clocks_event_reasons.active\n{rows}")
    )
    assert failed(summary)[1] == checks
    assert ("gpu0 throttled for 50% of other" in str(summary["warnings"])) == bool(checks)


@pytest.mark.parametrize("status", [0, 1, 2, 4])
def test_every_bit_of_an_amd_log_is_a_limit(tmp_path, status):
    rows = "".join(f"{1_700_000_000 + t},0,300,{status}\n" for t in range(60))
    summary = energy_of(write(tmp_path / "amd.csv", f"timestamp,gpu,socket_power,throttle_status\n{rows}"))
    assert (summary["format"], failed(summary)[1]) == ("amd-smi", {"throttling"} if status else set())


@pytest.mark.parametrize(
    ("details", "checks"),
    [
        ({"other_cpus": 0.1, "results": {"steady": True}}, set()),
        ({"other_cpus": 1.9}, {"other_load"}),
        ({"results": {"steady": False}}, {"not_steady"}),
        ({"results": {"host_bound": True, "failed_requests": 2}}, {"host_bound", "failed_requests"}),
        ({"status": "failed"}, {"unfinished"}),
    ],
)
def test_what_the_run_itself_reports(details, checks):
    recording = recording_of({gauge(period_s=1): STEADY}, TRAIN, attempts=[replace(attempt("x", 0, 100), **details)])
    assert failed(summarise_trace(make_trace(recording, Platform())))[1] == checks


@pytest.mark.parametrize(("third_w", "grade"), [(510, "sound"), (700, "doubtful")])
def test_unstable_repeats_are_found_in_a_study(tmp_path, third_w, grade):
    runs = [attempt(f"run{n}", 100 * n, 100 * n + 100) for n in range(3)]
    marks = [interval("train", 100 * n, 100 * n + 100, work={"samples": 10}) for n in range(3)]
    study = study_of(tmp_path, recording_of({gauge(): [500] * 200 + [third_w] * 101}, marks, attempts=runs))
    graded, findings = (table.frame for table in verdicts.tables(Results.of(study, Analysis())))
    assert [json.loads(text)["grade"] for text in study.verdict.values] == ["sound"] * 3
    assert graded.grade.tolist() == [grade] * 3
    assert findings.check.tolist() == ["unstable_repeats"] * 3 * (grade == "doubtful")


def level(meters, /, idle=True, seconds=100, system_nodes=None, **platform):
    marks = [interval("train", 0, seconds), *[interval("idle", seconds, seconds + 20)] * idle]
    times = range(seconds + 21)
    readings = {m: [3000 * (t if m.quantity == "energy" else 1) for t in times] for m in meters}
    verdict = summarise_trace(
        make_trace(recording_of(readings, marks), Platform(**platform)), system_nodes=system_nodes
    )["verdict"]
    return verdict["level"], " ".join(verdict["held_back_by"])


BEST = counter("node", "node", accuracy=0.01, current="AC")
SYSTEM = {"boundary": "system"}


def nodes(count, **details):
    return [replace(BEST, name=f"n{n}", group=f"n{n}", sensor=f"n{n}", **details) for n in range(count)]


@pytest.mark.parametrize(
    ("meters", "given", "number", "reason"),
    [
        ([BEST], SYSTEM, 3, ""),
        ([replace(BEST, quantity="power", unit="W")], SYSTEM, 2, "must be integrated"),
        ([replace(BEST, quantity="power", unit="W", refresh_s=5)], SYSTEM, 0, "every 5 s"),
        ([replace(BEST, quantity="power", unit="W", refresh_s=150)], SYSTEM, 0, "every 150 s"),
        ([replace(BEST, accuracy=0.02)], SYSTEM, 2, "must be 1%"),
        ([replace(BEST, accuracy=0.03)], SYSTEM, 1, "must be 2%"),
        (nodes(9, accuracy=0.03), SYSTEM, 3, ""),
        (nodes(36, accuracy=0.05), SYSTEM, 1, "must be 2%"),
        ([replace(BEST, accuracy=0.06)], SYSTEM, 0, "must be 5%"),
        ([replace(BEST, accuracy=None)], SYSTEM, 0, "no `accuracy`"),
        ([replace(BEST, current="DC")], SYSTEM, 0, "supplies' loss"),
        ([replace(BEST, basis="simulated")], SYSTEM, 0, "simulated"),
        ([BEST], {**SYSTEM, "idle": False}, 1, "idle power"),
        ([BEST], {**SYSTEM, "seconds": 50}, 0, "under 60 s"),
        ([BEST], {**SYSTEM, "meters": {"network": {"source": "constant", "watts": 100}}}, 2, "network is estimated"),
        ([BEST], {}, 1, "boundary: system"),
        (nodes(2), {}, 0, "interconnect"),
        ([replace(BEST, subsystem="accelerator")], {}, 0, "whole nodes"),
        (nodes(16), {**SYSTEM, "system_nodes": 128}, 2, "16 of 128"),
        (nodes(16), {**SYSTEM, "system_nodes": 1000}, 1, "an eighth"),
        (nodes(4), {**SYSTEM, "system_nodes": 8}, 0, "15 nodes"),
    ],
)
def test_a_total_takes_the_lowest_level_of_any_aspect(meters, given, number, reason):
    found, held_back_by = level(meters, **given)
    assert found == number
    assert reason in held_back_by
    assert bool(held_back_by) == (number < 3)


@pytest.mark.parametrize(("idle_phase", "number"), [("idle", 1), ("rest", 3)])
def test_the_level_counts_the_phase_that_the_study_calls_idle(tmp_path, idle_phase, number):
    marks = [*TRAIN, interval("rest", 100, 120)]
    recording = recording_of({BEST: range(0, 360_001, 3000)}, marks, attempts=[attempt("x", 0, 120)], **SYSTEM)
    study = study_of(tmp_path, recording, analysis={"idle_phase": idle_phase})
    assert json.loads(study.verdict.values[0])["level"] == number
