"""Merging studies, recordings and archives, and what is then planned for someone else's platform."""

import errno
import fcntl
import json
import os
import shutil
import threading
from pathlib import Path

import pytest
from pytest import approx
from recorded import HARDWARE, plan_of, record, runs_of, study

from helpers import contents, wait_until, write, write_study
from wattathlon.archive import adding
from wattathlon.archive.comparing import side_of
from wattathlon.cli.archive import archive_and_tell
from wattathlon.cli.merge import merge_and_tell
from wattathlon.dataset.consolidate import distinct_recordings
from wattathlon.dataset.telemetry import Shelf
from wattathlon.errors import InputError, WattathlonError
from wattathlon.files import read_json, write_json
from wattathlon.launch.logs import import_log
from wattathlon.pipeline.request import Request, Work
from wattathlon.record.format import find_recordings
from wattathlon.site.pulling import Puller, windows_of
from wattathlon.study import jobs
from wattathlon.study.merged import commands_of, held_in, hold
from wattathlon.study.spec import Platform

RAW = Path("results/raw")
OTHER_CPU = HARDWARE | {"cpu": "Other CPU"}
SITE = "device: cpu\nmeters: {gpu0: {counted: false}}\ntelemetry: {pdu: {path: pdu.csv, subsystem: node}}"


def merge(target, *sources, **renames):
    return adding.merge(sources, target / "config" / "config.yaml", target, renames)


def joules(folder):
    """Return each platform's energy, over the runs that count."""
    results = side_of(folder).results
    counted = results.runs[results.runs.counted].merge(results.phases, on="run")
    return counted.groupby("platform").energy_j.sum().to_dict()


def work_of(folder, *platforms):
    return Work.of(Request(study=folder / "config" / "config.yaml", platforms=platforms), folder)


def refused(target, *sources, **renames):
    before = contents(target)
    with pytest.raises(InputError) as error:
        merge(target, *sources, **renames)
    assert contents(target) == before
    return str(error.value)


def edit(path, **changes):
    write_json(path, read_json(path) | changes)


def logged(folder, listed, description="A rack", **files):
    """Write a study of logs, each of which reads constant watts for 10 s, and import those that are listed."""
    for name, watts in files.items():
        rows = "".join(f"{1_700_000_000 + second},{watts}\n" for second in range(11))
        write(folder / "config" / "platforms" / f"{name}.csv", f"time,power_w\n{rows}")
    entries = [{"path": f"{name}.csv", "benchmark": "job", "parameters": {"log": name}} for name in listed]
    write_study(folder, "platforms: [rack]", rack=json.dumps({"description": description, "logs": entries}))
    work = work_of(folder)
    for job, run in [(job, run) for job, runs in work.pending for run in runs]:
        import_log(work.plan, job, run, folder / RAW)
    return folder


def pull(folder, watts, name="rig"):
    rows = "".join(f"{1_699_999_900 + second},{watts}\n" for second in range(0, 7500, 2))
    write(folder / "config" / "platforms" / "pdu.csv", f"time,power_w\n{rows}")
    plan, shelf = plan_of(folder), Shelf(find_recordings(folder / RAW), folder / "results" / "cache")
    assert not Puller(plan, name, "pdu", folder / RAW, shelf).gaps(list(windows_of(plan, name, folder / RAW)), False)


@pytest.fixture
def archived(monkeypatch):
    """Pack a study, without the time that its figures take."""
    monkeypatch.setattr("wattathlon.pipeline.stages.Stages.figures", lambda *_: [])
    monkeypatch.setattr("wattathlon.pipeline.stages.Stages.report", lambda *given: given[-1].write_text("page"))

    def pack(folder, anonymise=False):
        archive_and_tell(folder, None, folder.with_suffix(".zip"), anonymise, [])
        return folder.with_suffix(".zip")

    return pack


@pytest.fixture
def mine(tmp_path):
    record(study(tmp_path / "mine"))
    return tmp_path / "mine"


@pytest.fixture
def theirs(tmp_path):
    text = """\
        # Kept as it was written.
        device: cpu
        setup: [touch ran]
        meters: {rest: {source: constant, watts: 50, subsystem: cooling}}
        """
    folder = study(tmp_path / "theirs", "lab", text, more="authors: [{organisation: Example Lab}]\nlicence: CC-BY-4.0")
    record(folder, "lab", watts=200, environment=OTHER_CPU)
    return folder


def test_a_merged_platform_is_in_the_results_with_its_own_meters_and_credit(mine, theirs, capsys):
    before, source = contents(mine), contents(theirs)
    merge_and_tell([theirs], mine, None, [], False)
    said, after = capsys.readouterr().out, contents(mine)
    assert all(
        text in said for text in ("Added 1 recording(s) of lab", "setup: touch ran", f"wattathlon run -d {mine}")
    )
    assert before.items() <= after.items()
    assert contents(theirs) == source
    assert contents(next(mine.glob("results/raw/merged-*"))) == contents(theirs / RAW)
    assert "# Kept as it was written." in after["config/platforms/lab.yaml"].decode()
    assert joules(mine) == approx({"rig": 400, "lab": 1000}, rel=1e-4)
    assert [(one.credit, one.licence) for one in plan_of(mine).credits()] == [("Example Lab", "CC-BY-4.0")]

    merge_and_tell([theirs, theirs], mine, None, [], True)
    assert json.loads(capsys.readouterr().out) == {"added": [], "present": 2, "platforms": [], "notes": []}
    assert contents(mine) == after


def test_a_merged_platform_is_selected_only_by_name(mine, theirs):
    merge(mine, theirs)
    study(mine, repeats=2)
    assert [job.platform for job in work_of(mine).selected] == ["rig"]
    ((job, pending),) = work_of(mine, "lab").pending
    assert (job.platform, {run.repeat for run in pending}) == ("lab", {1})


def test_a_held_platform_that_the_study_lists_keeps_its_tables_and_is_not_probed(tmp_path, monkeypatch):
    folder = logged(tmp_path, ["a", "b"], a=100, b=200)
    logged(folder, ["b"])
    write_study(folder, "platforms: [rack, rig]\nbenchmarks: {train: {workload: training}}", rig="device: auto")
    record(folder)
    monkeypatch.setattr(jobs, "probe", lambda device: ("cpu", None))
    labels = [job.model_dump(exclude={"logs"}) for job in plan_of(folder).jobs]
    hold(folder, ["rack", "rig"], "deposit.zip")
    monkeypatch.setattr(jobs, "probe", None)
    write(folder / "config" / "platforms" / "b.csv", "This is now a file of the reader's own.")
    assert [job.model_dump(exclude={"logs"}) for job in plan_of(folder).jobs] == labels
    assert work_of(folder).selected == []
    assert joules(folder) == approx({"rack": 2000, "rig": 400}, rel=1e-4)
    with pytest.raises(InputError, match="Add: --platform rig"):
        plan_of(folder).select([], ["train"])


@pytest.mark.parametrize("part", ["results", "results/raw", "results/raw/lab-0-theirs", "archive"])
def test_results_recordings_and_archives_are_sources(mine, theirs, part, archived):
    source, has_file = theirs / part, part != "results/raw/lab-0-theirs"
    if part == "archive":
        source = archived(theirs)
    merge(mine, source)
    assert joules(mine)["lab"] == approx(1000 if has_file else 800, rel=1e-4)
    assert held_in(mine)["lab"].added
    assert not merge(mine, theirs).recordings


@pytest.mark.parametrize(
    ("text", "details", "cause"),
    [
        ("device: cpu", {"environment": OTHER_CPU}, "cpu is Example CPU here and Other CPU there"),
        ("device: cpu", {"host": "laptop"}, "the host is node-1 here and laptop there"),
        ("device: cuda", {}, "`device` is cpu here and cuda there"),
        ("{device: cpu, ssh: far}", {}, "`ssh` is not given here and far there"),
        ("meters: {m: {source: command, command: echo 5, unit: W}}", {}, "`meters.m` differs"),
    ],
)
def test_another_platform_of_one_name_is_refused(tmp_path, mine, text, details, cause):
    record(other := study(tmp_path / "other", text=text), hour=1, **details)
    message = refused(mine, other)
    assert cause in message
    assert "--rename rig=NEW" in message
    assert len(merge(mine, other, rig="rig").recordings) == 1


def test_a_platform_with_no_recordings_yet_is_this_machine(tmp_path, mine):
    assert "cpu is " in refused(study(tmp_path / "fresh"), mine)


def test_a_corrected_file_is_the_same_platform(tmp_path, mine):
    other = study(tmp_path / "other", text="{description: Ours, device: cpu, meters: {gpu0: {accuracy: 0.01}}}")
    record(other, runs=runs_of("rig", [3]), hour=1, stated={"nvidia_driver": "2"})
    done = merge(mine, other)
    assert (done.platforms, held_in(mine)) == ({}, {})
    assert "has another meters.gpu0" in done.notes[0]
    assert joules(mine) == approx({"rig": 600}, rel=1e-4)


def test_a_renamed_platform_has_runs_of_its_own(tmp_path, mine):
    other = Path(shutil.copytree(mine, tmp_path / "other"))
    original = record(other, runs=runs_of("rig", repeats=2), hour=1, watts=300, environment=OTHER_CPU)
    assert "Other CPU" in refused(mine, other)
    merge(mine, other, rig="rig of B")
    assert contents(original).items() < contents(next(mine.glob("results/raw/merged-*/*"))).items()
    assert joules(mine) == approx({"rig": 400, "rig of B": 2400}, rel=1e-4)
    study(mine, repeats=2)
    assert [len(runs) for _, runs in work_of(mine).pending] == [2]
    assert work_of(mine, "rig of B").pending == []

    record(other, runs=runs_of("rig", [3]), hour=2, watts=300, environment=OTHER_CPU)
    assert [one.platform for one in merge(mine, other).recordings] == ["rig of B"]
    merge(third := study(tmp_path / "third", "own"), mine)
    assert joules(third) == joules(mine)
    assert not merge(other, mine).recordings


def test_a_renamed_platform_keeps_its_telemetry(tmp_path):
    first, second = (study(tmp_path / name, text=SITE) for name in "ab")
    record(first)
    record(second, hour=1, seconds=4, environment=OTHER_CPU)
    for folder in (first, second):
        pull(folder, 500)
    merge(first, second, rig="other")
    assert joules(first) == approx({"rig": 2000, "other": 4000})
    assert not merge(first, second, rig="other").recordings


def test_an_excerpt_of_telemetry_gives_way_to_the_whole_once_more_runs_need_it(tmp_path, mine, archived):
    record(site := study(tmp_path / "site", "site", SITE), "site")
    pull(site, 500, "site")
    packed = archived(site, anonymise=True)
    assert not merge(site, packed).recordings
    merge(mine, packed)
    assert not merge(mine, site).recordings
    assert joules(mine)["site"] == approx(2000)
    record(site, "site", runs_of("site", [3]), hour=1)
    assert [one.has_grown for one in merge(mine, site).recordings] == [False, True]
    assert joules(mine)["site"] == approx(3000)


def test_renames_are_checked(mine, theirs):
    assert "Did you mean 'lab'" in refused(mine, theirs, labb="x")
    assert "is not the study's 'rig'" in refused(mine, theirs, lab="rig")
    with pytest.raises(InputError, match="OLD=NEW"):
        merge_and_tell([theirs], mine, None, ["lab"], False)


def test_only_a_copy_that_got_further_is_added_and_the_shorter_stays(tmp_path, mine):
    def copy(name, sizes, **details):
        record(study(tmp_path / name), runs=runs_of("rig", sizes), name="rig-0-mine", **details)
        return tmp_path / name

    before = contents(mine)
    assert not merge(mine, copy("short", [1]), copy("anonymised", [1, 2], host="a-much-longer-name" * 99)).recordings
    assert contents(mine) == before
    grown = copy("grown", [1, 2, 3])
    assert [one.has_grown for one in merge(mine, grown).recordings] == [True]
    assert before.items() < contents(mine).items()
    assert (len(find_recordings(mine / RAW)), len(distinct_recordings(mine / RAW))) == (2, 1)
    assert joules(mine) == approx({"rig": 600}, rel=1e-4)
    assert not merge(mine, grown).recordings


def test_logs_count_as_they_do_in_their_source(tmp_path, mine):
    source = logged(tmp_path / "source", ["wrong", "a"], wrong=900, a=100)
    merge(mine, logged(source, ["a"]))
    assert joules(mine)["rack"] == approx(1000)
    merge(mine, logged(source, ["a", "b"], b=200))
    assert joules(mine)["rack"] == approx(3000)
    assert "`description`" in refused(mine, logged(tmp_path / "other", ["c"], "Another rack", c=300))
    assert "the log a.csv differs" in refused(mine, logged(tmp_path / "third", ["a"], a=400))


def recording_in(folder):
    return next((folder / RAW).iterdir())


def link(path, to):
    shutil.move(path, to)
    path.symlink_to(to)


SPOILERS = {
    "samples/test.csv: it is a link": lambda f: link(recording_in(f) / "samples" / "test.csv", f / "kept"),
    "lab-0-theirs: it is a link": lambda f: link(recording_in(f), f / "kept"),
    "results: it is a link": lambda f: link(f / "results", f / "kept"),
    "lab.yaml: it is a link": lambda f: link(f / "config" / "platforms" / "lab.yaml", f / "kept"),
    "pipe: it is a link or a device": lambda f: os.mkfifo(recording_in(f) / "pipe"),
    "'../../x.yaml' is outside the source": lambda f: write(f / "config" / "config.yaml", "platforms: [../../x.yaml]"),
    "'/x.yaml' is outside": lambda f: write_study(
        f, "", lab="{dataset: /x.yaml, logs: [{path: a, benchmark: b}]}"
    ).unlink(),
    "recording.json: it is missing": lambda f: (recording_in(f) / "recording.json").unlink(),
    "runs.jsonl: it is missing": lambda f: (recording_in(f) / "runs.jsonl").unlink(),
    "meters.json: it is missing": lambda f: (recording_in(f) / "meters.json").unlink(),
    "recording.json: not a readable": lambda f: write(recording_in(f) / "recording.json", "{"),
    "meters.json: not a readable": lambda f: edit(recording_in(f) / "meters.json", meters=[{"x": 1}]),
    "id is missing or not valid": lambda f: edit(recording_in(f) / "recording.json", id=[]),
    "theirs: this recording is damaged (TypeError": lambda f: edit(recording_in(f) / "recording.json", id=" "),
    "its provenance is damaged": lambda f: edit(recording_in(f) / "recording.json", provenance=[]),
    "merged.json: not readable": lambda f: write(recording_in(f) / "merged.json", '{"platform": 3}'),
    "Install Wattathlon 9.1": lambda f: edit(recording_in(f) / "recording.json", format_version=99, wattathlon="9.1"),
    "lab.yaml:1: setpu": lambda f: write(f / "config" / "platforms" / "lab.yaml", "setpu: x"),
    "it holds no recording": lambda f: shutil.rmtree(f / "results"),
    "there is no such file": shutil.rmtree,
}


@pytest.mark.parametrize("cause", SPOILERS)
def test_a_bad_source_is_named_and_nothing_is_merged(tmp_path, mine, theirs, cause):
    record(good := study(tmp_path / "good", "good"), "good")
    SPOILERS[cause](theirs)
    assert cause in refused(mine, good, theirs)


def test_an_imported_log_that_changed_or_escapes_is_refused(tmp_path, mine):
    stored = recording_in(source := logged(tmp_path / "source", ["a"], a=100))
    (log,) = (stored / "logs").iterdir()
    log.write_text(log.read_text().replace(",100", ",101"))
    assert f"{stored / 'logs'}: these are not the files" in refused(mine, source)
    edit(stored / "recording.json", log=read_json(stored / "recording.json")["log"] | {"files": ["../../x"]})
    assert "not inside its recording" in refused(mine, source)


def test_names_from_a_source_stay_names(tmp_path, mine, capsys):
    edit(record(source := tmp_path / "source", "../up\x1b[2J", name="x") / "recording.json", id="../../../out")
    before = set(contents(tmp_path))
    merge_and_tell([source], mine, None, [], False)
    assert "\x1b" not in capsys.readouterr().out
    places = ("mine/results/raw/merged-", "mine/config/platforms/up-2j-", "mine/config/merged.yaml", "mine/.snakemake/")
    assert all(name.startswith(places) for name in set(contents(tmp_path)) - before)
    assert "../up\x1b[2J" in plan_of(mine).held


def test_a_merge_that_fails_at_any_write_leaves_the_study_as_it_was(tmp_path, mine, theirs, monkeypatch):
    record(earlier := study(tmp_path / "earlier", "early"), "early")
    merge(mine, earlier)
    before, left = (contents(mine), sorted(mine.rglob("*"))), [0]

    def failing(real):
        def call(*arguments, **options):
            left[0] -= 1
            if left[0] == 0:
                raise OSError(errno.ENOSPC, "No space left on device")
            return real(*arguments, **options)

        return call

    for name in ("fsync", "replace"):
        monkeypatch.setattr(os, name, failing(getattr(os, name)))
    monkeypatch.setattr(Path, "rename", failing(Path.rename))
    for step in range(1, 10):
        left[0] = step
        with pytest.raises(WattathlonError, match=r"No space left on device\. Nothing was merged"):
            merge(mine, theirs)
        assert (contents(mine), sorted(mine.rglob("*"))) == before
    assert merge(mine, theirs).recordings


def test_a_killed_merge_changes_no_plan_and_can_be_repeated(mine, theirs, monkeypatch):
    before = plan_of(mine).jobs
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", lambda *_: 1 / 0)
        patch.setattr(adding.ExitStack, "callback", lambda *_, **__: None)  # A kill undoes nothing.
        with pytest.raises(ZeroDivisionError):
            merge(mine, theirs)
    assert (mine / RAW / adding.STAGE).exists()
    assert (plan_of(mine).jobs, len(find_recordings(mine / RAW))) == (before, 1)
    merge(mine, theirs)
    assert not (mine / RAW / adding.STAGE).exists()
    assert joules(mine) == approx({"rig": 400, "lab": 1000}, rel=1e-4)


def test_a_merge_waits_for_a_run(mine, theirs, capsys):
    said = []
    with write(mine / ".snakemake" / "wattathlon.lock", "").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        (waiting := threading.Thread(target=merge, args=(mine, theirs))).start()
        wait_until(lambda: said.append(capsys.readouterr().out) or "Waiting" in "".join(said))
        assert len(find_recordings(mine / RAW)) == 1
        shutil.copytree(recording_in(theirs), mine / RAW / "meanwhile")
    waiting.join()
    assert len(find_recordings(mine / RAW)) == 2


def test_all_that_a_platform_would_run_or_send_is_shown():
    platform = Platform(
        setup=["module load x", "echo \x1b[2K"],
        wrapper=["env", "a b"],
        python="/opt/python",
        ssh={"hosts": ["far"], "options": {"ProxyCommand": "nc %h 22"}, "config_file": "their.conf"},
        slurm={"options": ["--wrap=x"]},
        send=["data"],
        meters={"plug": {"source": "command", "command": "./read"}},
        telemetry={"site": {"source": "prometheus", "url": "https://site.example", "token_env": "TOKEN"}},
    )
    assert commands_of(platform) == [
        *("setup: module load x", "setup: echo \\x1b[2K", "wrapper: env 'a b'", "python: /opt/python"),
        *("ssh: logs in to far", "ssh.options: ProxyCommand=nc %h 22", "ssh.config_file: their.conf"),
        *("slurm: calls sbatch with --wrap=x", "send: copies data to the far side", "meters.plug: runs ./read"),
        *("telemetry.site: asks https://site.example by prometheus", "telemetry.site: sends it your variable TOKEN"),
    ]
