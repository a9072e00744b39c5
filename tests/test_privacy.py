"""What an archive must not hold: secrets, other people's load and, on request, private names."""

import base64
import gzip
import io
import json
import os
import re
import shutil
import zipfile
import zlib
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from zoneinfo import ZoneInfo

import netCDF4
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from recorded import plan_of, record, runs_of
from recorded import study as small_study

from helpers import EPOCH_NS, contents, gauge, write, write_study
from stand_ins.example_study import import_logs
from wattathlon.archive import clean_copy, cropping, privacy
from wattathlon.archive.adding import merge
from wattathlon.archive.anonymising import Aliases
from wattathlon.archive.deriving import derive
from wattathlon.archive.packing import write_archive
from wattathlon.archive.planning import sealed_plan
from wattathlon.archive.privacy import make_public
from wattathlon.archive.privacy_checks import entries_of
from wattathlon.archive.private_names import Names
from wattathlon.archive.reading import opened
from wattathlon.archive.secrets import Secrets
from wattathlon.archive.substitution import Substitution
from wattathlon.archive.unpacking import unpack
from wattathlon.archive.verifying import verify
from wattathlon.dataset.telemetry import CUT_FROM, Shelf, selection
from wattathlon.errors import InputError, WattathlonError
from wattathlon.files import slug
from wattathlon.launch.logs import store_log
from wattathlon.pipeline.request import DEFAULT_STUDY, RAW
from wattathlon.readers import detect, excerpt, read_stored
from wattathlon.readers.layout import PLAIN
from wattathlon.record.format import Run, find_recordings, read_header
from wattathlon.record.origin import run_id
from wattathlon.site.pulling import Puller, windows_of
from wattathlon.study.ledger import Ledger
from wattathlon.study.progress import progress_of

T0 = EPOCH_NS // 10**9
OTHERS_W, NEIGHBOUR_W = 9876, 7654
ONE_JOB = "platforms: [rig]\nbenchmarks:\n  job: {workload: command, command: 'true {size}', grid: {size: [1, 2]}}\n"


@pytest.fixture(autouse=True)
def _no_names_here(monkeypatch):
    """Results must not depend on what the machine that runs the tests is called."""
    monkeypatch.setattr(privacy, "names_here", Names)


def pull(folder):
    """Import the files of all entries, and return the gaps and refusals."""
    plan, raw, found = plan_of(folder), folder / RAW, []
    for name, platform in plan.platforms.items():
        for key in (key for key, entry in platform.telemetry.items() if entry.source == "file"):
            puller = Puller(plan, name, key, raw, Shelf(find_recordings(raw), folder / "cache"))
            found += [*puller.gaps(list(windows_of(plan, name, raw)), False), *puller.refusals]
    return found


def public(folder, anonymise=False, hide=(), name="public"):
    """Stage with hard links, so that a write in place would show in the study."""
    staged, before = folder.with_name(name), contents(folder)
    for part in (RAW, "config"):
        only_yaml = part == "config" and (lambda _, names: [n for n in names if "." in n and not n.endswith(".yaml")])
        shutil.copytree(folder / part, staged / part, copy_function=os.link, ignore=only_yaml or None)
    notes = make_public(staged, plan_of(folder), anonymise, list(hide))
    assert contents(folder) == before
    return staged, " ".join(notes)


def entries(folder):
    found = entries_of(plan_of(folder), folder / RAW, folder / "traces")
    return sorted((one for one in found if one.row.attempt), key=lambda one: one.row.start_ns)


def joules(folder):
    return [one.account.overall(one.account.total)[0] for one in entries(folder)]


def derived(folder):
    derive(folder, figures=False)
    return contents(folder / "results" / "tables")


def run_traces(folder):
    return {name: data for name, data in contents(folder / "results" / "traces").items() if "telemetry" not in name}


def readings(folder):
    cut = [path.parent for path in (folder / RAW).glob("*/logs/excerpt.json")]
    return pd.concat([pd.read_csv(path) for one in cut for path in one.glob("samples-*.csv")]).dropna(subset="reading")


def states(folder):
    return progress_of(sealed_plan(folder).jobs, Ledger(folder / RAW)).runs


ROOM = """
    device: cpu
    boundary: system
    telemetry:
      rack: {path: "in/*.csv", timezone: Europe/Berlin, clock_offset_s: 7, columns: {rack: "Rack A (W)"}}
      cooling: {path: "in/*.csv", timezone: Europe/Berlin, columns: {pump: "Pump (kWh)"}, subsystem: cooling}
      job: {path: sacct.txt}
      bmc: {source: prometheus, url: "http://127.0.0.1:1", metric: bmc_watts, subsystem: node}
"""


def room_export(path, level_w):
    """The study's runs are in the first minute after 0 h and after 2 h."""
    rows = ["Time,Rack A (W),Rack B (W),Pump (kWh)"]
    for t in range(-1800, 3 * 3600, 5):
        local = datetime.fromtimestamp(T0 + t + (t % 3 == 0), ZoneInfo("Europe/Berlin")).replace(tzinfo=None)
        watts = level_w + t % 35 if -120 < (t + 200) % 7200 - 200 < 180 and -200 < t < 7500 else OTHERS_W
        rows.append(f"{local},{watts},{NEIGHBOUR_W},{1000 + t * 0.00011:.5f}")
    write(path, "\n".join(rows) + "\n")


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    folder = tmp_path_factory.mktemp("room") / "study"
    home = write_study(folder, ONE_JOB, rig=ROOM).parent / "platforms"
    runs = [record(folder, hour=hour, seconds=20) for hour in (0, 2)]
    jobs = [(1, -3000, -1000, OTHERS_W), (2, -5, 60, 19500), (3, 1000, 2000, OTHERS_W), (4, 7195, 7260, 26000)]
    rows = "".join(f"{job}|{T0 + start}|{T0 + end}|{energy}\n" for job, start, end, energy in jobs)
    write(home / "sacct.txt", "JobID|Start|End|ConsumedEnergyRaw\n" + rows)
    for level_w in (4321, 1000):  # The second export corrects the first.
        room_export(home / "in" / "room.csv", level_w)
        pull(folder)
    entry = plan_of(folder).platforms["rig"].telemetry["bmc"]
    values = [[T0 + t, str(300 + t % 7 if -30 < t < 100 else OTHERS_W)] for t in range(-120, 180)]
    result = {"resultType": "matrix", "result": [{"metric": {"__name__": "bmc_watts"}, "values": values}]}
    reply = detect(write(folder / "reply.json", json.dumps({"status": "success", "data": result})))
    for name, asked in (("pulled", selection(entry)), ("unused", {"metric": "another"})):
        details = {"source": runs[0].name, "checksum": reply.checksum(), "timezone": None, "layout": {}}
        header = {"selection": asked, "server": entry.server(), "host": "node-1", "clock_offset_s": 12.5}
        store_log(folder / RAW / f"telemetry-{name}", "telemetry", "rig", reply, details, entry="bmc", **header)
    return folder, *public(folder)


def test_an_excerpt_gives_the_same_traces_and_tables_and_holds_nobody_elses_load(room):
    folder, cut, notes = room
    assert derived(cut) == derived(folder)
    assert run_traces(cut) == run_traces(folder)
    assert not {OTHERS_W, NEIGHBOUR_W} & set(readings(cut).reading)
    assert {19500, 26000, 300} < set(readings(cut).reading)
    assert not readings(cut).reading.between(4321, 4400).any()
    assert (readings(cut).time_ns // 10**9 - T0 + 70).mod(7200).max() < 200
    assert "1 recording(s) of site telemetry that no platform file asks for" in notes
    for one in find_recordings(cut / RAW):
        if (header := read_header(one))["kind"] == "telemetry":
            assert header[CUT_FROM]["checksum"] == read_header(folder / RAW / one.name)["log"]["checksum"]
            assert read_stored(one).meters
    again, _ = public(cut, name="again")
    assert contents(again / RAW) == contents(cut / RAW)


def test_a_study_goes_on_with_an_excerpt_and_prefers_the_original(room, tmp_path):
    folder, cut = (shutil.copytree(one, tmp_path / one.name) for one in room[:2])
    stored, expected = contents(cut / RAW), joules(folder)
    assert (pull(cut), contents(cut / RAW)) == ([], stored)
    for study in (folder, cut):
        write(
            study / "config/platforms/rig.yaml",
            ROOM.replace("offset_s: 7", "offset_s: 9.5").replace("rack:", "feed:", 1),
        )
    assert joules(cut) == approx(joules(folder), rel=1e-12)
    assert joules(cut) != approx(expected)

    write(cut / "config/platforms/rig.yaml", ROOM.replace("Berlin, clock", "Lisbon, clock"))
    assert any(excerpt.FIXED in text for text in entries(cut)[0].warnings)

    for study in (folder, cut):
        write(study / "config/platforms/rig.yaml", ROOM)
    before = contents(folder / RAW)
    merge([cut], folder / DEFAULT_STUDY, folder, {})
    assert contents(folder / RAW) == before
    record(cut, hour=1, seconds=20)
    for one in (folder / RAW).glob("telemetry-*"):
        shutil.copytree(one, cut / RAW / "merged" / one.name)
    later = entries(cut)[2].account
    assert later.overall(later.meters["rack"])[0] == approx(20 * OTHERS_W)


def test_a_queue_and_meters_kept_out_of_the_totals_are_other_peoples_load(tmp_path, monkeypatch):
    folder = tmp_path / "study"
    platform = """
        logs: [{path: job.log, benchmark: train, timezone: UTC,
                phases: {queue: {start: queued, waiting: true}, train: {start: training, end: done}}}]
        telemetry: {site: {path: room.csv, clock_offset_s: 0}}
        meters:
          rack_a: {parent: null}
          rack_b: {counted: false}
          pump: {parent: rack_a, subsystem: cooling, coarse: true}
          fan: {counted: false, parent: rack_a}
    """
    home = write_study(folder, "platforms: [rig]", rig=platform).parent / "platforms"
    lines = {0: "queued", 600: "training", 700: "done"}
    write(home / "job.log", "".join(f"{np.datetime64(T0 + t, 's')} {text}\n" for t, text in lines.items()))
    rows = [
        f"{T0 + t},{OTHERS_W if 30 < t < 570 else 500 + t % 3},{NEIGHBOUR_W},42,{(t + 70) // 25}\n"
        for t in range(-50, 800)
    ]
    write(home / "room.csv", "time,rack_a_w,rack_b_w,fan_w,pump_wh\n" + "".join(rows))
    import_logs(folder)
    pull(folder)
    cut, notes = public(folder)
    assert {500, 42} < set(readings(cut).reading) < {500, 501, 502, 42, *range(25, 33)}
    (before,), (after,) = entries(folder), entries(cut)
    assert joules(cut) == joules(folder) == [approx(50100, abs=2)]
    assert after.findings == before.findings
    assert after.account.meters["pump"].joules.tolist() == before.account.meters["pump"].joules.tolist() == [0, 14400]
    assert ("waited in a queue" in notes, "keeps out of every total" in notes) == (True, True)
    monkeypatch.setattr(cropping, "_own_spans", lambda run: [(run.end_ns - 1, run.end_ns)])
    with pytest.raises(WattathlonError, match="its energies depend on site readings of a wait"):
        public(folder, name="too-short")


@settings(max_examples=3)
@given(st.integers(0, 10**6))
def test_any_irregular_counter_and_gauge_give_the_same_trace_when_cut(tmp_path_factory, seed):
    folder, random = tmp_path_factory.mktemp("cut") / "study", np.random.default_rng(seed)
    write_study(folder, ONE_JOB, rig="device: cpu\ntelemetry: {pdu: {path: pdu.csv, clock_offset_s: -3.25}}")
    record(folder, seconds=10)
    times = np.cumsum(random.choice([0.5, 1, 2, 30], 400, p=[0.3, 0.3, 0.37, 0.03]))
    energy = np.cumsum(random.integers(0, 500, 400))
    rows = [f"{T0 + t - times[200]},{random.integers(1, 900)},{j}\n" for t, j in zip(times, energy, strict=True)]
    write(folder / "config/platforms/pdu.csv", "time,wall_w,node_j\n" + "".join(rows))
    pull(folder)
    cut, _ = public(folder)
    for study in (folder, cut):
        entries(study)
    assert contents(cut / "traces")["rig-0-study.nc"] == contents(folder / "traces")["rig-0-study.nc"]
    assert len(readings(cut)) < 200


def test_a_newer_or_damaged_excerpt_is_refused_by_name(room, tmp_path):
    logs = shutil.copytree(room[1] / RAW / "telemetry-pulled" / "logs", tmp_path / "logs")
    files = {path.name: path for path in logs.iterdir()}
    write(logs / "samples-1.csv", "meter,since_ns,time_ns,reading\n0,,soon,1\n")
    with pytest.raises(InputError, match="logs: not a readable excerpt"):
        excerpt.read(files, None, PLAIN)
    write(logs / excerpt.INDEX, json.dumps({"format_version": 2, "wattathlon": "9.1"}))
    with pytest.raises(InputError, match=r"Install Wattathlon 9\.1"):
        excerpt.read(files, None, PLAIN)


def redacted(text):
    secrets = Secrets()
    secrets.see(text, ())
    return Substitution(secrets.privates())(text)


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("export HF_TOKEN={}; run", "plain-words"),
        ("WANDB_API_KEY='{}' python train.py", "two words!"),
        ("env DB_PASS={} x", "1234"),
        ("--api-key {} --batch 8", "q7Zr-19xk"),
        ("--password={}", "admin"),
        ("sshpass -p {} ssh x", "hunter2"),
        ("wandb login --relogin {}", "0123456789abcdef" * 2),
        ("docker login -u reader -p {} registry.example", "hunter2"),
        ("Namespace(wandb_key='{}', sort_key='loss')", "q7Zr19xkAb"),
        ("\x1b[1mpassword\x1b[0m: {}", "q7Zr19xkAb"),
        ("ipmitool -H bmc -U reader -P {} -p 623", "calvin"),
        ("curl -s -u reader:{} https://x", "s3same"),
        ("https://reader:{}@x.example/a", "p%40ss"),
        ("GET /v1?token={}&n=1", "a1b2c3d4e5"),
        ("Authorization: Basic {}", "cmVhZGVyOng="),
        ('{{"Authorization": "Bearer {}"}}', "opaque"),
        ('{{"access_token": "{}"}}', "zzTop"),
        ("X-Auth-Token: {}", "0f9e8d7c6b5a"),
        ("using {}.", "hf_" + "aB3" * 12),
        ("\x1b[32m{}\x1b[0m", "ghp_" + "x9" * 18),
        ("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", "MIIE" * 16),
    ],
)
def test_a_secret_is_known_by_its_form(form, secret):
    assert redacted(form.format(secret)) == form.format("REDACTED")


@pytest.mark.parametrize(
    "text",
    [
        "max_tokens=512 tokens: 1024 per_token=0.5 12 ms/token: 3 pad_token=[PAD] eos_token: </s> token: 17",
        ':::MLLOG {"key": "run_start"} tokenizer=gpt2 password_env: BMC_PASSWORD PWD=/work pass: 3',
        "export HF_TOKEN=$(cat ~/.token) API_KEY=${KEY} --token {token} use_auth_token=True Invalid token: expected",
        "wandb: Use `wandb login --relogin` to force relogin. Run wandb login first. docker run -p 8080:80 login",
        "task-management-and-scheduling-notes ssh://reader@host:22/a@b",
    ],
)
def test_what_only_sounds_like_a_secret_stays(text):
    assert redacted(text) == text


def test_secrets_go_without_the_option_and_short_ones_leave_numbers_alone(tmp_path, monkeypatch):
    folder = tmp_path / "study"
    for name, value in {"BMC": "100", "SITE_TOKEN": "train", "MY_KEY_2": "e-nv-value", "MAX_TOKENS": "10"}.items():
        monkeypatch.setenv(name, value)
    study = """
        platforms: [rig]
        benchmarks:
          job: {workload: command, command: [env, "API_KEY=it's b@d", run, --password, "4711"], grid: {size: 1}}
    """
    platform = """
        device: cpu
        setup: export HF_TOKEN=set-up-value  # was set-up-value
        meters:
          bmc: {source: redfish, url: "https://bmc.example", user: reader, password_env: BMC}
          pdu: {source: redfish, url: "https://pdu.example", token_file: token.txt}
    """
    write(write_study(folder, study, rig=platform).parent / "platforms" / "token.txt", "file-value\n")
    place = record(folder, runs=plan_of(folder).jobs[0].runs)
    write(place / "output.log", "file-value e-nv-value set-up-value it's b@d\npassword: 100\ntrain 100 W, 4711 steps\n")
    (place / "core").write_bytes(bytes(range(256)))
    staged, notes = public(folder)
    said = (staged / RAW / place.name / "output.log").read_text()
    assert said == "REDACTED REDACTED REDACTED REDACTED\npassword: REDACTED\ntrain 100 W, 4711 steps\n"
    everything = b"".join(contents(staged).values())
    assert not re.search(rb"-value|b@d|password.{1,4}4711|" + plan_of(folder).jobs[0].runs[0].id.encode(), everything)
    assert b"node-1" in everything
    assert (joules(staged), states(staged)) == (joules(folder), {"complete": 1, "failed": 0, "pending": 0})
    assert ("REDACTED" in notes, f"left out: results/raw/{place.name}/core" in notes) == (True, True)


UUID = "GPU-5f3a9c1e-77b2-4d0e-9a41-c6e2d81b0f35"
PLANTED = [
    *(
        "zorgon",
        "quux07",
        "quux08",
        "quux[",
        "wibble",
        "bastille",
        "jumpy",
        "pdu-kilo",
        "kilo",
        "northfield",
        "10.77.3.9",
    ),
    *("mallory", "trudy", "proj-4471", "1324021099887", "5f3a9c1e", "c6e2d81b0f35", "/lus/", "Bluebird", "tok-8Hq2"),
    *("frob11", "frob12", "grault3", "garply4", "waldo5", "SN-77AB12", "eve7x9"),
]
PLANTED_STUDY = """
    description: Project Bluebird, measured by mallory on zorgon.hpc.northfield.example
    platforms: [zorgon, lab]
    benchmarks:
      job: {workload: command, command: "python /lus/u/mallory/train.py --to quux07:29500 {size}", grid: {size: [1, 2]}}
"""
PLANTED_PLATFORM = """
    # Ask trudy@northfield.example about bastille.
    device: cpu
    ssh: {hosts: [mallory@bastille], options: {ProxyJump: jumpy}}
    slurm: {account: proj-4471}
    setup: ["export HF_TOKEN=tok-8Hq2", "export https_proxy=http://wibble.northfield.example:3128"]
    telemetry:
      racks: {path: "pdu-kilo*.csv", host: pdu-kilo, clock_offset_s: 0}
    meters:
      board: {sensor: GPU-5f3a, accuracy: 0.01}
      pdu: {source: redfish, url: "https://10.77.3.9", user: trudy, password_env: UNSET}
      feeds: {sensor: "frob1*", subsystem: cooling}
"""
PLANTED_LAB = """
    logs:
      - {path: grault3.csv.gz, benchmark: gzipped}
      - {path: wide.csv, benchmark: wide}
      - {path: book.xlsx, benchmark: book}
"""


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted") / "study"
    home = write_study(folder, PLANTED_STUDY, zorgon=PLANTED_PLATFORM, lab=PLANTED_LAB).parent / "platforms"

    def as_csv(host, watts):
        return f"# saved by mallory, host={host}\rtime,user,power_w\r{T0},eve7x9,{watts}\r{T0 + 4},eve7x9,{watts}\r"

    with gzip.open(home / "grault3.csv.gz", "wt") as file:
        file.write(as_csv("grault3", 200))
    (home / "wide.csv").write_text(as_csv("garply4", 300), encoding="utf-16")
    book = openpyxl.Workbook()
    book.properties.creator = "mallory"
    for row in [["time", "hostname", "power_w"], *([T0 + t, "waldo5", 400] for t in range(5))]:
        book.active.append(row)
    book.save(home / "book.xlsx")
    rows = "".join(f"{T0 + t},50,60\n" for t in range(-20, 30))
    write(home / "pdu-kilo-1.csv", "time,frob11 power (W),frob12 power (W)\n" + rows)
    place = record(
        folder,
        "zorgon",
        import_logs(folder).jobs[0].runs,
        host="quux07.hpc.northfield.example",
        meter={"source": "nvml", "sensor": UUID},
        stated={"gpu0.serial": "1324021099887", "gpu0.uuid": UUID},
        provenance={"user": "mallory", "home": "/lus/u/mallory", "machine": {"serial": "SN-77AB12"}},
        allocation={"nodes": "quux[07-08]", "account": "proj-4471"},
    )
    lines = ["QUUX08:123 NCCL", "\x1b[1mmallory\x1b[0m@zorgon", "host=frob11 host=frob12", UUID[4:].replace("-", "")]
    write(place / "output.log", "\n".join([*lines, "tok-8Hq2 bluebird quux[07-08] 1324021099887\n"]))
    write(place / "lines" / "5.txt", "6 saved to /lus/u/mallory/quux07_ckpt\n")
    (place / "launch.log").write_bytes(b"caf\xe9 on bastille\r\n")
    with (place / "samples" / "test.csv").open("a") as file:
        file.write("# pdu: 10.77.3.9 refused trudy\n")
    pull(folder)
    return folder


def everything_in(name, data):
    """Yield a file's bytes, and all that is packed or encoded in them."""
    yield name.encode() + b"\n" + data
    yield data.replace(b"\0", b"")
    if data.startswith(b"\x1f\x8b"):
        yield from everything_in("", gzip.decompress(data))
    elif data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as packed:
            yield from (part for member in packed.namelist() for part in everything_in(member, packed.read(member)))
    elif data.startswith(b"\x89HDF"):
        with netCDF4.Dataset("memory", memory=data) as dataset:
            for one in [dataset, *dataset.variables.values()]:
                yield repr(one.__dict__).encode()
            for values in (np.asarray(variable[...]) for variable in dataset.variables.values()):
                yield values.tobytes() if values.dtype.kind == "S" else repr(values.tolist()).encode()
    elif data.startswith((b"%PDF", b"\x89PNG")):
        for start in re.finditer(rb"stream\r?\n|[zi]TXt[^\0]*\0+", data):
            with suppress(zlib.error):
                stream = zlib.decompressobj().decompress(data[start.end() :])
                yield re.sub(rb"\)\s*-?[\d.]+\s*\(|\0", b"", stream)
    for embedded in re.findall(rb"base64,([\w+/=]+)", data):
        yield from everything_in("", base64.b64decode(embedded))


def found_in(files, texts):
    seen = {name: b"\n".join(everything_in(name, data)).lower() for name, data in files.items()}
    return {(text, name) for name, data in seen.items() for text in texts if text.lower().encode() in data}


def test_nothing_planted_is_in_an_anonymised_archive_and_it_verifies(planted, tmp_path):
    assert {text for text, _ in found_in(contents(planted), PLANTED)} == set(PLANTED)
    notes = write_archive(planted, planted / DEFAULT_STUDY, tmp_path / "anonymous.zip", True, ["Bluebird"]).notes
    with zipfile.ZipFile(tmp_path / "anonymous.zip") as packed:
        found = found_in({name: packed.read(name) for name in packed.namelist()}, [*PLANTED, "host-"])
    assert {pair for pair in found if pair[0] != "host-"} == set()
    # The search does see into these kinds of file.
    assert {name.rpartition(".")[2] for _, name in found} >= {"nc", "pdf", "html", "csv", "json", "yaml", "md"}
    assert not [text for text in PLANTED if text in " ".join(notes)]
    assert verify(tmp_path / "anonymous.zip").differences == []
    with opened(tmp_path / "anonymous.zip") as folder:
        assert states(folder) == states(planted) == {"complete": 5, "failed": 0, "pending": 0}
        assert sorted(joules(folder)) == sorted(joules(planted))
        assert pull(folder) == []


def test_aliases_keep_relations_repeat_and_confirm_no_guess(planted):
    staged, notes = public(planted, True)
    assert contents(public(planted, True, name="second")[0]) == contents(staged)
    assert contents(public(staged, True, name="third")[0]) == contents(staged)
    headers = [read_header(one) for one in find_recordings(staged / RAW)]
    (live,) = (header for header in headers if header["kind"] == "live")
    number = int(re.fullmatch(r"host-(\d+)\.domain-\d\.invalid", live["host"])[1])
    assert live["allocation"] == {"nodes": f"host-[{number}-{number + 1}]", "account": "account-1"}
    assert live["provenance"] == {"user": "user-2", "home": "/home/user-2", "machine": {"serial": "serial-2"}}
    assert f"--to host-{number}:29500" in (staged / DEFAULT_STUDY).read_text()
    meters = {meter.name: meter for meter in entries(staged)[-1].recording.meters}
    assert (meters["board"].accuracy, [one.subsystem for one in meters.values()].count("cooling")) == (0.01, 2)
    assert "1 imported log(s)" in notes
    logs = {header["log"]["run"]["benchmark"]: header for header in headers if header["kind"] == "log"}
    for name, start in (("gzipped", b"\x1f\x8b"), ("wide", b"\xff\xfe")):
        assert (staged / RAW / logs[name]["id"] / "logs" / "log").read_bytes().startswith(start)
    hashes = {h.get("log", {}).get("checksum") for h in Ledger(planted / RAW).headers.values() if h["kind"] == "log"}
    hashes |= {run.id for job in plan_of(planted).jobs for run in job.runs}
    assert not [one for one in hashes if one.encode() in b"".join(contents(staged).values())]


@pytest.mark.parametrize(("host", "user"), [("gpu", "root"), ("node", "train"), ("local", "1"), ("1", "gpu")])
def test_a_name_that_is_a_word_or_a_number_corrupts_nothing(tmp_path, host, user):
    folder = tmp_path / "study"
    platform = f"device: cpu\nlauncher: local\nboundary: node\nmeters: {{gpu0: {{host: {host}, subsystem: node}}}}"
    write_study(folder, ONE_JOB + "repeats: 1", rig=platform)
    place = record(folder, host=host, provenance={"user": user, "home": f"/home/{user}"})
    plain = "train 1 of 1.5 on the local gpu, node 1, root mean square, acc@1, nodes: 1\n"
    write(place / "output.log", f"{plain}{user}@{host}:/home/{user}/x http://{host}:80 host={host}\n")
    staged, notes = public(folder, True)
    said = (staged / RAW / place.name / "output.log").read_text()
    assert said == f"{plain}user-1@host-1:/home/user-1/x http://host-1:80 host=host-1\n"
    assert (staged / "config/platforms/rig.yaml").read_text() == platform.replace(f"host: {host}", "host: host-1")
    for name in ("runs.jsonl", "samples/test.csv"):
        assert (staged / RAW / place.name / name).read_bytes() == (place / name).read_bytes()
    first = entries(staged)[0]
    assert ([cell.name for cell in first.account.cells], first.recording.meters[0].host) == (["train"], "host-1")
    assert (joules(staged), "ordinary words" in notes) == (joules(folder), True)


def test_the_hosts_of_one_launch_stay_apart_with_their_entries(tmp_path):
    folder = tmp_path / "study"
    write_study(folder, ONE_JOB, rig="device: cpu\nmeters: {gpu/gpu0: {unit: kW}, quux08/gpu0: {unit: mW}}")
    place, other = record(folder, host="gpu"), record(tmp_path / "other", host="quux08", watts=7000)
    shutil.move(other, place / "hosts" / "1")
    joined = {"event": "host", "t": 0, "node": 1, "host": "quux08", "meters": [asdict(gauge("gpu0", host="quux08"))]}
    write(place / "runs.jsonl", json.dumps(joined) + "\n" + (place / "runs.jsonl").read_text())
    staged, _ = public(folder, True)
    assert [meter.name for meter in entries(staged)[0].recording.meters] == ["host-1/gpu0", "host-2/gpu0"]
    assert joules(staged) == joules(folder) == approx([200_014] * 2, abs=1)


def test_this_machines_names_are_replaced_too(tmp_path, monkeypatch):
    monkeypatch.undo()
    monkeypatch.setenv("HOSTNAME", "zorgon")
    monkeypatch.setenv("HOME", "/lus/u/m")
    monkeypatch.setenv("LOGNAME", "mallory")
    write_study(tmp_path / "study", ONE_JOB + "# zorgon mallory /lus/u/m/x /lus/u/more", rig="device: cpu")
    record(tmp_path / "study")
    staged, _ = public(tmp_path / "study", True)
    assert re.search(r"# host-[23] user-1 /home/home-1/x /lus/u/more$", (staged / DEFAULT_STUDY).read_text())


def test_a_pull_stays_with_its_renamed_recording_and_tables_keep_their_rows(tmp_path):
    folder = tmp_path / "study"
    platform = """
        device: cpu
        telemetry: {bmc: {source: prometheus, url: "http://zorgon:9090", metric: bmc_watts, labels: {instance: quux07}}}
    """
    table = """
        logs:
          - {path: runs.parquet, benchmark: x, where: {machine: quux07},
             summary: {columns: {request_s: seconds, batch_size: batch},
                       units: {request_s: s}, parameters: {model: m, prompt_tokens: 8, output_tokens: 8}}}
    """
    study = ONE_JOB.replace("[rig]", "[Quux07, lab]")
    home = write_study(folder, study, Quux07=platform, lab=table).parent / "platforms"
    rows = {"machine": ["quux07", "frob11"], "user": "mallory", "seconds": [1.5, 2.5], "batch": 4}
    pd.DataFrame(rows).to_parquet(home / "runs.parquet")
    entry = import_logs(folder).platforms["Quux07"].telemetry["bmc"]
    place = record(folder, "Quux07", host="quux07", name=f"{slug('Quux07')}-job-1")
    series = {"__name__": "bmc_watts", "instance": "quux07:9290"}
    result = {
        "resultType": "matrix",
        "result": [{"metric": series, "values": [[T0 + t, "300"] for t in range(-3, 12)]}],
    }
    reply = detect(write(folder / "reply.json", json.dumps({"status": "success", "data": result})))
    details = {"source": place.name, "checksum": reply.checksum(), "timezone": None, "layout": {}}
    header = {"entry": "bmc", "selection": selection(entry), "server": entry.server()}
    store_log(folder / RAW / "telemetry-first", "telemetry", "Quux07", reply, details, **header)
    staged, _ = public(folder, True)
    hints = ["quux07", "zorgon", "mallory", "telemetry-first", reply.checksum(), slug("Quux07")[-6:]]
    assert found_in(contents(staged), hints) == set()
    assert (joules(staged), states(staged)) == (approx([600, 600]), {"complete": 3, "failed": 0, "pending": 0})
    (log,) = (staged / RAW).glob("log-*")
    assert read_header(log)["log"]["rows"] == [attempt.run.id for attempt in read_stored(log).attempts]


def test_a_cleaned_log_is_not_imported_again_from_its_original(tmp_path):
    folder, log = tmp_path / "study", write(tmp_path / "log.csv", f"# Bluebird\ntime,power_w\n{T0},5\n{T0 + 2},5\n")
    write_study(folder, "platforms: [rig]", rig=f"logs: [{{path: {log}, benchmark: x}}]")
    import_logs(folder)
    staged, _ = public(folder, hide=["bluebird"])
    assert progress_of(plan_of(staged).jobs, Ledger(staged / RAW)).runs == {"complete": 1, "failed": 0, "pending": 0}


@given(st.lists(st.text("0a3f", min_size=8, max_size=8), min_size=1, max_size=5, unique=True), st.integers(1, 8))
@settings(max_examples=40)
def test_the_start_of_a_uuid_selects_the_same_devices(starts, length):
    uuids, names = [f"GPU-{start}{UUID[12:]}" for start in starts], Names()
    prefix = uuids[0][: 4 + length]
    for text in [*uuids, prefix]:
        names.see(text, ("sensor",))
    edit = Substitution(Aliases(names, Names()).privates())
    aliases = [edit(uuid, ("sensor",)) for uuid in uuids]
    assert [one.startswith(edit(prefix, ("sensor",))) for one in aliases] == [one.startswith(prefix) for one in uuids]
    assert (len(set(aliases)), UUID[-12:] in "".join(aliases)) == (len(uuids), False)


def test_what_cannot_be_cleaned_stops_the_archive(tmp_path, monkeypatch):
    folder = tmp_path / "study"
    write_study(folder, ONE_JOB + "# Bluebird", rig="device: cpu")
    record(folder, results={"job": 918273645})
    with pytest.raises(InputError, match="--hide 'train': it is empty, a short number, or a word"):
        public(folder, hide=["train"], name="word")
    with pytest.raises(WattathlonError, match=r"runs\.jsonl: a text of --hide is still in it"):
        public(folder, hide=["918273645"], name="number")
    monkeypatch.setattr(clean_copy, "rewritten", lambda path, edit: None)
    with pytest.raises(WattathlonError, match=r"config/config\.yaml: a text of --hide is still in it"):
        public(folder, hide=["bluebird"], name="missed")


def test_a_replacement_that_would_change_a_joule_stops_the_archive(tmp_path):
    folder = tmp_path / "study"
    write_study(folder, ONE_JOB, rig="device: cpu\nmeters: {quux07: {unit: kW}}")
    record(folder, host="quux07", meter={"name": "QUUX07"})
    with pytest.raises(WattathlonError, match="would change its energies"):
        public(folder, True)


def test_an_alias_may_sort_otherwise_than_its_platform(tmp_path):
    record(small_study(tmp_path / "mine"))
    for name, sizes in ("lab", [1, 2]), ("zebra7", [1]):
        record(small_study(tmp_path / name, name), name, runs_of(name, sizes))
        merge([tmp_path / name], tmp_path / "mine" / DEFAULT_STUDY, tmp_path / "mine", {})
    staged, _ = public(tmp_path / "mine", hide=["zebra7"])
    assert sorted(joules(staged)) == sorted(joules(tmp_path / "mine"))


def test_a_readers_runs_of_a_redacted_command_do_not_stop_the_next_archive(tmp_path):
    text = "platforms: [rig]\nbenchmarks: {job: {workload: command, command: 'true --api-key q7Zr19xkAb'}}"
    folder, redacted = tmp_path / "study", {"command": "true --api-key REDACTED"}
    write_study(folder, text, rig="device: cpu")
    record(folder, runs=[Run(run_id("rig", "command", redacted, 0, 0), "job", "command", redacted)])
    staged, _ = public(folder)
    assert progress_of(sealed_plan(staged).jobs, Ledger(staged / RAW)).runs["complete"] == 1


def test_an_unpacked_study_that_is_packed_again_still_says_what_was_changed(tmp_path, monkeypatch):
    monkeypatch.setattr("wattathlon.archive.packing.derive", lambda folder, figures: derive(folder, figures=False))
    mine, theirs = small_study(tmp_path / "mine", "zebra7"), tmp_path / "theirs"
    (record(mine, "zebra7") / "okapi9_*.bin").write_bytes(bytes(range(8)))
    first = write_archive(mine, mine / DEFAULT_STUDY, tmp_path / "a.zip", hide=["zebra7"]).notes
    assert ["hidden-1, and so on" in first[0], "okapi9_*.bin" in first[1]] == [True, True]
    unpack(tmp_path / "a.zip", theirs, {})
    assert write_archive(theirs, theirs / DEFAULT_STUDY, tmp_path / "b.zip").notes == first
    assert first[0] in zipfile.Path(tmp_path / "b.zip", "README.md").read_text()
    assert "okapi9" not in " ".join(make_public(theirs, plan_of(theirs), False, ["okapi9"], first))


def test_a_text_that_is_hidden_later_gets_an_alias_of_its_own(tmp_path):
    record(small_study(tmp_path / "mine", "zebra7", "device: cpu\ndescription: okapi9"), "zebra7")
    once, _ = public(tmp_path / "mine", hide=["zebra7"])
    twice, _ = public(once, hide=["okapi9"], name="again")
    assert {name: one.description for name, one in sealed_plan(twice).platforms.items()} == {"hidden-1": "hidden-2"}
