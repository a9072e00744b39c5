"""Site telemetry in the workflow: pulled after the runs, late, and again."""

import json
import re
import shutil
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from pytest import approx

from helpers import TABLES_ONLY, cli, contents, energy_of, warned, write, write_study
from prometheus import prometheus
from servers import free_port
from wattathlon.attribution.attribute import attribute_traces
from wattathlon.dataset.consolidate import consolidate_recording
from wattathlon.dataset.telemetry import Shelf
from wattathlon.dataset.trace import read_recording
from wattathlon.errors import InputError
from wattathlon.launch.logs import import_log
from wattathlon.pipeline.request import CACHE, RAW, Request, Work
from wattathlon.pipeline.site import describe_gaps
from wattathlon.readers import table
from wattathlon.record.format import find_recordings, read_header
from wattathlon.site import prometheus as client
from wattathlon.site import pulling
from wattathlon.site.pulling import Puller, windows_of
from wattathlon.study.spec import Telemetry

LIVE_STUDY = """
    platforms: [here]
    benchmarks:
      nap: {workload: command, command: sleep 1}
"""
START_S = int(time.time()) // 3600 * 3600 - 7200


def export(path, watts, start_s, end_s, header="time,power_w"):
    return write(path, "".join([header, "\n", *(f"{t},{watts}\n" for t in range(int(start_s), int(end_s)))]))


def mean_w(folder):
    with xr.open_dataset(folder / "results" / "study.nc") as study:
        run = study.isel(run=(study.status == "complete").values)
        return float(run.total_energy.sum(skipna=False) / run.duration.sum())


def test_a_late_file_and_a_late_server_join_their_run_without_measuring_again(tmp_path):
    port = free_port()
    platform = f"""
        device: cpu
        boundary: system
        telemetry:
          rack: {{path: "exports/*.csv"}}
          node: {{source: prometheus, url: "http://127.0.0.1:{port}", metric: bmc_watts, subsystem: node,
                  retention_days: 1}}
    """
    write_study(tmp_path, LIVE_STUDY, here=platform)
    said = cli("run", "-d", tmp_path, *TABLES_ONLY).stdout
    assert "Telemetry rack on here does not cover 1 recording(s)" in said
    assert "Connection refused" in said
    assert "Warning: the site's retention runs out" in said
    assert pd.isna(mean_w(tmp_path))
    measured = contents(tmp_path / RAW)
    gaps = json.loads(cli("status", "-d", tmp_path, "--json").stdout)["uncovered"]
    start_s = gaps[0]["start_ns"] // 10**9
    asked = cli("request", "-d", tmp_path).stdout
    assert time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(start_s - 120)) in asked
    assert all(word in asked for word in ("rack", "bmc_watts", "raw samples", "accuracy", "mean"))

    export(tmp_path / "config/platforms/exports/march.csv", 900, start_s - 50, start_s + 50)
    bad = write(tmp_path / "config/platforms/exports/april.csv", "time,power_w\n")
    done = cli("run", "-d", tmp_path, *TABLES_ONLY, status=2)
    assert ("Telemetry rack" in done.stdout, "april.csv" in done.stderr) == (False, True)
    assert mean_w(tmp_path) == approx(900)
    bad.unlink()
    samples = dict.fromkeys(range(start_s - 10, start_s + 6), 600)
    with prometheus(tmp_path / "server", [("bmc_watts", {}, samples)], port=port):
        assert "does not cover" not in cli("run", "-d", tmp_path, "--pull-again").stdout
    assert mean_w(tmp_path) == approx(900)
    energy = pd.read_csv(tmp_path / "results/tables/energy.csv").query("status == 'complete'").set_index("subsystem")
    assert energy.energy_j["unattributed"] / energy.energy_j.sum() == approx(300 / 900)
    assert measured.items() <= contents(tmp_path / RAW).items()
    assert len(find_recordings(tmp_path / RAW)) == len(list((tmp_path / "results/traces").iterdir())) == 3

    before = (tmp_path / "results/study.nc").stat().st_mtime_ns, (tmp_path / "results/study.nc").read_bytes()
    cli("run", "-d", tmp_path)
    assert (tmp_path / "results/study.nc").stat().st_mtime_ns == before[0]
    for path in [*(tmp_path / "results").iterdir(), tmp_path / "config/platforms/exports"]:
        if path.name != "raw":
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    cli("run", "-d", tmp_path, "--", "--until", "attribute")
    assert (tmp_path / "results/study.nc").read_bytes() == before[1]


class Site:
    """A study of runs known by their phases alone, taken through the workflow's steps in this process."""

    def __init__(self, folder, runs_s=(100, 300)):
        self.folder, self.home = folder, folder / "config" / "platforms"
        for start_s in runs_s:
            write(
                self.home / f"{start_s}.csv", f"phase,start,end\ntrain,{START_S + start_s},{START_S + start_s + 10}\n"
            )
        self.logs = [{"path": f"{start_s}.csv", "benchmark": "train"} for start_s in runs_s]

    def joules(self, entry, again=False, meters=None):
        platform = json.dumps({"logs": self.logs, "telemetry": {"pdu": entry}, "meters": meters or {}})
        work = Work.of(Request(study=write_study(self.folder, "platforms: [site]", site=platform)), self.folder)
        work.check(self.folder)
        raw = self.folder / RAW
        for job, runs in work.pending:
            for run in runs:
                import_log(work.plan, job, run, raw)
        puller = Puller(work.plan, "site", "pdu", raw, Shelf(find_recordings(raw), self.folder / CACHE))
        self.gaps = puller.gaps(list(windows_of(work.plan, "site", raw)), again)
        self.refusals = " ".join(puller.refusals)
        shelf = Shelf(find_recordings(raw), self.folder / CACHE)
        traces = [consolidate_recording(work.plan, one, self.folder / "traces", shelf) for one in find_recordings(raw)]
        entries = sorted(attribute_traces(traces), key=lambda entry: entry.row.start_ns)
        self.warnings = " ".join(text for path in traces for text in read_recording(path).warnings)
        return [None if pd.isna(j := entry.account.total.joules.sum()) else round(j, 6) for entry in entries]


def test_one_long_log_serves_many_runs_and_is_parsed_once(tmp_path, monkeypatch):
    site, parsed, read = Site(tmp_path), [], table.read
    monkeypatch.setattr(table, "read", lambda *arguments: parsed.append(1) or read(*arguments))
    export(site.home / "month.csv", 500, START_S, START_S + 1000)
    assert site.joules({"path": "month.csv"}) == [5000, 5000]
    assert site.joules({"path": "month.csv"}, meters={"pdu": {"unit": "kW"}}) == [5e6, 5e6]
    assert (parsed, site.gaps) == ([1], [])


def test_files_add_up_and_a_corrected_one_replaces_its_original(tmp_path):
    site, entry = Site(tmp_path), {"path": "in/*.csv", "clock_offset_s": 0}
    export(site.home / "in/a.csv", 500, START_S, START_S + 200, "time,typo_w")
    assert site.joules(entry) == [5000, None]
    assert [gap.start_ns for gap in site.gaps] == [(START_S + 300) * 10**9]
    export(site.home / "in/a.csv", 700, START_S, START_S + 200)
    export(site.home / "in/b.csv", 0.8, START_S + 200, START_S + 400, "time,power_kw")
    assert site.joules(entry) == [7000, 8000]
    assert "clocks" not in site.warnings
    assert len(list((tmp_path / RAW).glob("telemetry-*"))) == 3
    assert site.joules({"path": "in/b.csv"}) == [None, 8000]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("time,power\n1700000000,1\n1700000001,1\n", "unit needed"),
        ("time,power_w\n0,1\n1,1\n", "have no date"),
        ("time,power_w\n" + "".join(f"{pd.Timestamp(START_S + t, unit='s')},1\n" for t in (0, 1)), "time zone needed"),
    ],
)
def test_a_file_that_cannot_be_joined_is_refused(tmp_path, text, said):
    site = Site(tmp_path)
    write(site.home / "in.csv", text)
    export(site.home / "in-good.csv", 500, START_S, START_S + 200)
    assert site.joules({"path": "in*.csv"}) == [5000, None]
    assert re.search(f"in.csv: .*{said}", site.refusals)
    assert len(list((tmp_path / RAW).glob("telemetry-*"))) == 1


def test_a_file_that_comes_again_counts_in_its_newest_version(tmp_path):
    site, entry = Site(tmp_path), {"path": "a.csv", "columns": {"pdu": "Power"}, "unit": "W"}
    for watts in (100, 999, 100):
        export(site.home / "a.csv", watts, START_S, START_S + 400, "time,Power")
        assert site.joules(entry) == [10 * watts] * 2
    export(site.home / "a.csv", 200, START_S + 250, START_S + 400, "time,Active")
    assert site.joules({**entry, "columns": {"pdu": "Active"}}) == [1000, 2000]
    export(site.home / "a.csv", 300, START_S + 10, START_S + 400, "time,rack_w")
    assert site.joules({"path": "./a.csv"}) == [3000, 3000]


def test_files_of_one_entry_are_one_meter_only_where_they_agree(tmp_path):
    site = Site(tmp_path, [100])
    export(site.home / "in/a.csv", 100, START_S, START_S + 108)
    export(site.home / "in/b.csv", 100, START_S + 102, START_S + 200)
    assert site.joules({"path": "in/*.csv"}) == [1000]
    export(site.home / "in/deeper/c.csv", 300, START_S, START_S + 200)
    assert site.joules({"path": "in/deeper/*.csv"}) == [3000]
    assert site.joules({"path": "in/*.csv"}) == [1000]
    export(site.home / "in/d.csv", 5000, START_S, START_S + 200, "time,power (Wh)")
    assert site.joules({"path": "in/*.csv"}) == [1000]
    export(site.home / "in/e.csv", 300, START_S, START_S + 200)
    with pytest.raises(InputError, match=r"other readings of pdu.*an entry of its own"):
        site.joules({"path": "in/*.csv"})


def test_an_entry_whose_column_is_lacking_never_gets_another_entrys_meters(tmp_path):
    site = Site(tmp_path)
    export(site.home / "a.csv", 100, START_S, START_S + 400, "time,wafer_w")
    assert site.joules({"path": "a.csv", "columns": {"wafer": "wafer_w"}}) == [1000, 1000]
    shelf = Shelf(find_recordings(tmp_path / RAW), tmp_path / "cache")
    (platform,) = {read_header(folder)["platform"] for folder in find_recordings(tmp_path / RAW)}
    fitting, lacking = (Telemetry(path="a.csv", columns={"own": column}) for column in ("wafer_w", "memoryx_w"))
    assert (len(shelf.pieces(platform, "second", fitting)), shelf.pieces(platform, "third", lacking)) == (1, [])


def test_a_meter_that_comes_later_does_not_void_earlier_runs(tmp_path):
    site = Site(tmp_path)
    export(site.home / "in/a.csv", 100, START_S, START_S + 200, "time,outlet1_w")
    export(site.home / "in/b.csv", "100,50", START_S + 200, START_S + 400, "time,outlet1_w,outlet2_w")
    assert site.joules({"path": "in/*.csv"}) == [1000, 1500]
    assert "outlet2 has readings only after this time" in site.warnings


@pytest.mark.parametrize("now", [{"socket": {"parent": "wall"}}, {}])
def test_a_declared_meter_keeps_its_place_when_its_entry_is_renamed_or_removed(tmp_path, now):
    def platform(**meters):
        entries = {
            name: {"source": "command", "command": f"echo {300 if one else 400} W", **one}
            for name, one in meters.items()
        }
        return json.dumps({"device": "cpu", "meters": entries})

    then = write(tmp_path / "here.yaml", platform(wall={}, outlet={"parent": "wall"}))
    cli("record", "-o", tmp_path / RAW / "r", "--platform", then, "--", "true")
    plan = Work.of(Request(study=write_study(tmp_path, LIVE_STUDY, here=platform(wall={}, **now))), tmp_path).plan
    (entry,) = attribute_traces([consolidate_recording(plan, tmp_path / RAW / "r", tmp_path)])
    assert entry.account.total.mean_w == approx([400])
    assert set(entry.account.meters) == {"wall", *(now or ["outlet"])}


def test_an_unset_secret_is_found_before_measuring(tmp_path):
    entry = "{source: prometheus, url: 'http://127.0.0.1', metric: m, token_env: UNSET_TOKEN}"
    study = write_study(tmp_path, LIVE_STUDY, here=f"telemetry: {{node: {entry}}}")
    with pytest.raises(InputError, match=r"telemetry.node: token_env: .*not set"):
        Work.of(Request(study=study), tmp_path).check(tmp_path)


def test_only_uncovered_windows_are_pulled_again_and_a_lost_series_is_missing(tmp_path):
    def outlet(name, watts, end_s):
        return "outlet_watts", {"outlet": name}, dict.fromkeys(range(START_S, START_S + end_s, 5), watts)

    site, port = Site(tmp_path), free_port()
    entry = {"source": "prometheus", "url": f"http://127.0.0.1:{port}", "metric": "outlet_watts", "pad_s": 20}
    with prometheus(tmp_path / "early", [outlet("a", 100, 400), outlet("b", 200, 200)], port=port):
        assert site.joules(entry) == [3000, None]
    assert site.gaps[0].expires_ns == (START_S + 300 + 15 * 86400) * 10**9
    assert "clocks" in site.warnings
    with prometheus(tmp_path / "late", [outlet("a", 111, 400), outlet("b", 222, 400)], port=port):
        assert site.joules(entry) == [3000, None]
        assert site.joules(entry, again=True) == [3000, 3330]
        assert site.gaps == []
        assert site.joules({**entry, "labels": {"outlet": "b"}}) == [2220, 2220]
        summary = energy_of(phases=site.home / "100.csv", platform_path=site.home / "site.yaml")
        assert summary["phases"][0]["energy_j"] == approx(2220)
    summary = energy_of(phases=site.home / "100.csv", platform_path=site.home / "site.yaml")
    assert summary["energy_j"] is None
    assert warned(summary, "refused")
    moved = {**entry, "url": f"http://127.0.0.1:{(port := free_port())}"}
    assert site.joules(moved) == [3000, 3330]
    assert "another server" in site.warnings
    with prometheus(tmp_path / "moved", [outlet("a", 1, 400), outlet("b", 2, 400)], port=port):
        assert site.joules(moved) == [30, 30]


def test_a_pull_waits_for_the_sample_after_a_run_that_has_just_ended(tmp_path, monkeypatch):
    site, pull, ends_s = Site(tmp_path, [100]), client.pull, iter([105, 200])
    monkeypatch.setattr(pulling, "ASK_AGAIN_S", 0)

    def as_scraped_so_far(entry, window):
        return pull(entry.model_copy(update={"pad_s": 1}), replace(window, end_ns=(START_S + next(ends_s)) * 10**9))

    monkeypatch.setattr(client, "pull", as_scraped_so_far)
    with prometheus(
        tmp_path / "server", [("pdu_watts", {}, dict.fromkeys(range(START_S, START_S + 200), 50))]
    ) as server:
        assert site.joules({"source": "prometheus", "url": server.url, "metric": "pdu_watts", "pad_s": 20000}) == [500]
    assert len(list((tmp_path / RAW).glob("telemetry-*"))) == 1


def test_retention_that_has_run_out_is_told():
    gap = {"platform": "lab", "entry": "pdu", "source": "prometheus", "cause": "refused", "expires_ns": 1}
    assert "has run out for 1 of them" in describe_gaps([gap])[-1]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("telemetry: {pdu: {source: prometheus, metric: m}}", "telemetry.pdu: .*needs the key `url`"),
        ("telemetry: {pdu: {path: a.csv, metric: m}}", "telemetry.pdu.metric: .*no use for this key"),
        ("telemetry: {pdu: {path: a.csv, timezone: Berlin}}", "timezone: no time zone"),
        ("telemetry: {p: {source: prometheus, metric: m, url: 'http://me:hunter2@127.0.0.1'}}", "url: .*no login"),
        ("meters: {bmc: {source: redfish, url: 'https://127.0.0.1', password: hunter2}}", "Did you mean 'password_"),
        ("meters: {bmc: {source: ipmi, password_env: hunter2!}}", "password_env: .*not the secret itself"),
        ("meters: {bmc: {source: redfsh}}", "Did you mean 'redfish'"),
        ("meters: {bmc: {source: redfish}}", "needs the key `url`"),
        ("meters: {fan: {source: constant}}", "needs the key `watts`"),
        ("meters: {gpu0: {url: 'https://127.0.0.1'}}", "no use for this key"),
        ("meters: {a: {same_as: b}, b: {same_as: a}}", "cycle"),
        ("meters: {a: {unit: horses}}", "a unit such as"),
    ],
)
def test_a_bad_entry_is_named_and_no_secret_is_repeated(tmp_path, text, said):
    with pytest.raises(InputError, match=f"lab.yaml:1: .*{said}") as caught:
        energy_of(Path("unread"), platform_path=write(tmp_path / "lab.yaml", text))
    assert "hunter2" not in str(caught.value)
