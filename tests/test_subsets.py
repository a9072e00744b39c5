"""Choosing runs, measuring them again, and the time that is left."""

import json
import shutil

import pytest
from pytest import approx

from helpers import contents, write
from launching import attempts, command, measure, statuses, study
from stand_ins.example_study import RUN_S, import_logs, power_log, record
from wattathlon.cli.study import print_status, run_study
from wattathlon.errors import InputError
from wattathlon.pipeline.request import DEFAULT_STUDY, RAW, Request, Work
from wattathlon.record.format import EVENTS, find_recordings
from wattathlon.study.merged import hold

GRID = {"size": [1, 2, 4], "text": ["a,b", "c"], "fast": [True]}


def work_of(folder, **request):
    return Work.of(Request(study=folder / DEFAULT_STUDY, **request), folder)


@pytest.fixture
def grid(tmp_path):
    benchmarks = {"mine": command("true {size} {text}", grid=GRID), "rest": {"workload": "idle"}}
    study(tmp_path, benchmarks, here={"device": "cpu"})
    return tmp_path


@pytest.mark.parametrize(
    ("conditions", "points"),
    [
        (["size=2"], {(2, "a,b"), (2, "c")}),
        (["size=1, 4.0", "text=c"], {(1, "c"), (4, "c")}),
        (["size=1", "size=2", "text=a,b", "fast=TRUE"], {(1, "a,b"), (2, "a,b")}),
    ],
)
def test_parameters_select_runs(grid, conditions, points):
    [(_, runs)] = work_of(grid, parameters=conditions).pending
    assert {(run.parameters["size"], run.parameters["text"]) for run in runs} == points


@pytest.mark.parametrize(
    ("conditions", "cause"),
    [
        (["size"], "expected NAME=VALUE"),
        (["sise=1"], "no selected benchmark has it.*size"),
        (["size=1,3"], "size=3: no run has that value"),
        (["size=1", "duration_s=10"], "no run has all of"),
    ],
)
def test_a_selection_of_nothing_is_refused(grid, conditions, cause):
    with pytest.raises(InputError, match=cause):
        work_of(grid, parameters=conditions)


def test_retrying_and_measuring_again_are_apart_and_keep_the_old_recordings(tmp_path):
    study(tmp_path, {"mine": command("test -e {file}", grid={"file": ["config", "later"]})}, here={"device": "cpu"})
    measure(tmp_path)
    first = contents(tmp_path / RAW)
    write(tmp_path / "later", "")
    measure(tmp_path)
    assert sorted(statuses(tmp_path)) == ["complete", "failed"]
    measure(tmp_path, retry_failed=True)
    measure(tmp_path, measure_again=True, parameters=["file=config"])
    assert [(one.run.parameters["file"], one.status) for one in attempts(tmp_path)[2:]] == [
        ("later", "complete"),
        ("config", "complete"),
    ]
    assert first.items() <= contents(tmp_path / RAW).items()


def test_measuring_again_goes_on_where_it_was_cut_short(tmp_path):
    study(tmp_path, {"a": command("true a"), "b": command("true b")}, here={"device": "cpu"})
    measure(tmp_path)
    before = set(find_recordings(tmp_path / RAW))
    measure(tmp_path, measure_again=True)
    assert len(work_of(tmp_path, measure_again=True).pending) == 2
    shutil.rmtree(max(set(find_recordings(tmp_path / RAW)) - before))
    assert [job.benchmark for job, _ in work_of(tmp_path, measure_again=True).pending] == ["b"]
    assert not work_of(tmp_path).pending


def test_the_time_left_goes_by_finished_runs_and_says_where_it_cannot(grid, capsys):
    def left():
        print_status(grid, Request(study=grid / DEFAULT_STUDY), as_json=True)
        return json.loads(capsys.readouterr().out)["time_left"]["here"]

    assert left() == {"seconds": approx(10 + 6 * 4), "runs": 7, "guessed": 6}
    record(grid, "one", "here", work_of(grid).plan.jobs[0].runs[0], 0)
    assert left() == {"seconds": approx(10 + 5 * RUN_S), "runs": 6, "guessed": 0}


def test_platforms_out_of_reach_do_not_block_a_subset(tmp_path):
    logs = {"logs": [{"path": "node.csv", "benchmark": "mine"}]}
    away = {"device": "cuda", "ssh": "gpu.example", "send": "gone.py"}
    study(tmp_path, {"mine": command("true")}, here={"device": "cpu"}, lab=logs, away=away, gpu={"device": "cuda:7"})
    log = power_log(tmp_path / "config" / "platforms" / "node.csv", 40, 0, RUN_S)
    import_logs(tmp_path)
    log.unlink()
    assert measure(tmp_path, platforms=["here"]) == []
    assert not work_of(tmp_path, platforms=["here", "lab"]).pending


def test_the_status_of_a_study_of_held_platforms_shows_their_runs(grid, capsys):
    record(grid, "one", "here", work_of(grid).plan.jobs[0].runs[0], 0)
    hold(grid, ["here"], "an archive")
    print_status(grid, Request(study=grid / DEFAULT_STUDY), as_json=False)
    told = capsys.readouterr().out
    assert told.splitlines()[1].split() == ["here", "mine", "1", "0", "5"]
    assert "It runs only with --platform" in told


@pytest.mark.parametrize(("retry", "runs"), [(False, 6), (True, 7)])
def test_a_dry_run_names_retry_failed_only_if_it_was_not_given(grid, capsys, retry, runs):
    record(grid, "one", "here", work_of(grid).plan.jobs[0].runs[0], 0)
    [events] = (grid / RAW).rglob(EVENTS)
    events.write_text(events.read_text().replace('"status": "complete"', '"status": "failed"'))
    run_study(grid, Request(study=grid / DEFAULT_STUDY, retry_failed=retry), True, [])
    told = capsys.readouterr().out
    assert f"To measure or import: {runs} run(s)" in told
    assert ("--retry-failed" in told) is not retry
