"""Packing a study, verifying and unpacking it, and archives that are damaged or hostile."""

import contextlib
import hashlib
import io
import json
import os
import re
import shutil
import socket
import stat
import subprocess
import unicodedata
import warnings
import zipfile

import netCDF4
import numpy as np
import pandas as pd
import pytest
import recorded
from hypothesis import given, settings
from hypothesis import strategies as st

import servers
from helpers import ROOT, contents, write, write_study
from stand_ins.example_study import GPU_W, LAB_W, RACK_W, RUN_S, import_logs, power_log, write_example
from wattathlon.analysis.table import Table
from wattathlon.archive import layout, packing
from wattathlon.archive.deriving import derive, derive_tables
from wattathlon.archive.differences import in_netcdf, in_table
from wattathlon.archive.packing import pack, write_archive
from wattathlon.archive.planning import Recorded, sealed_plan
from wattathlon.archive.reading import Damage, opened
from wattathlon.archive.staging import stage
from wattathlon.archive.verifying import verify
from wattathlon.archive.versions import DERIVING_CODE
from wattathlon.cli.archive import unpack_and_tell, verify_and_tell
from wattathlon.errors import InputError
from wattathlon.pipeline.request import DEFAULT_STUDY, RAW, Request, Work
from wattathlon.study.merged import Held, write_held
from wattathlon.study.plan import load_plan

ENERGY, SAMPLES = "results/tables/energy.csv", "results/raw/here-3/samples/test.csv"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_example(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="module")
def archive(study, tmp_path_factory):
    before, path = contents(study), tmp_path_factory.mktemp("out") / "study.zip"
    write_archive(study, study / DEFAULT_STUDY, path)
    assert contents(study) == before
    return path


@pytest.fixture
def files(archive):
    with zipfile.ZipFile(archive) as packed:
        return {name: packed.read(name) for name in packed.namelist()}


def zipped(path, files, *more, new_sums=False):
    if new_sums:
        sums = [f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in files.items() if name != layout.SUMS]
        files = {**files, layout.SUMS: "".join(sums).encode()}
    with zipfile.ZipFile(path, "w") as packed, warnings.catch_warnings(action="ignore"):
        for name, data in [*files.items(), *more]:
            packed.writestr(name, data)
    return path


def changed(files, name, old, new):
    assert old in files[name]
    return {**files, name: files[name].replace(old, new, 1)}


def refusal(path):
    with pytest.raises(InputError) as raised, opened(path):
        pass
    return str(raised.value)


def test_an_archive_is_a_study_with_an_account_of_itself(archive, files, study, tmp_path):
    assert {"config/config.yaml", "results/study.nc", "results/report.html", ENERGY, SAMPLES} <= files.keys()
    assert {name.split("/")[1] for name in files if name.startswith("results/")} == {
        *("raw", "traces", "tables", "figures", "latex", "study.nc", "report.html")
    }
    assert [name for name, data in files.items() if re.search(rb"/tmp/|%b" % bytes(study.parent), data)] == []
    manifest = json.loads(files["manifest.json"])
    assert (manifest["format_version"], manifest["packages"]["numpy"]) == (1, np.__version__)
    pins = files["requirements.txt"].decode().splitlines()[1:]
    assert f"numpy=={np.__version__}" in pins
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+", pin) and not pin.startswith("torch") for pin in pins)
    attempts = pd.read_csv(io.BytesIO(files["attempts.csv"]), keep_default_na=False)
    assert attempts.counted.tolist() == [0, 0, 0, 1, 1]
    assert attempts.why.tolist()[:4] == [
        "it was cut short; here-3/0 counts instead",
        "it ended as failed (-1 was returned); here-3/0 counts instead",
        "here-3/0, which is newer, counts instead",
        "",
    ]
    shutil.unpack_archive(archive, tmp_path)
    checked = subprocess.check_output([servers.program("sha256sum"), "--strict", "-c", "SHA256SUMS"], cwd=tmp_path)
    assert checked.count(b": OK\n") == len(files) - 1


def test_packing_warns_of_doubtful_runs_and_of_the_script_that_it_leaves_out(tmp_path, monkeypatch):
    folder = tmp_path / "study"
    path = write_study(
        folder, "platforms: rig\nbenchmarks: {job: {workload: command, command: sh ./solve.sh}}", rig="device: cpu"
    )
    write(folder / "solve.sh", "true")
    recorded.record(
        folder, runs=[*recorded.runs_of("rig", [1], 2), *recorded.runs_of("rig", [2])], watts=[50, 150, 100]
    )
    monkeypatch.setattr(packing, "derive", lambda staged, figures: derive(staged, figures=False))
    said = "\n".join(write_archive(folder, path, tmp_path / "study.zip").warnings)
    assert "2 of 3 checked run(s) are not sound: 2 doubtful (its repeats disagree, in 2)." in said
    assert "are not packed: solve.sh. " in said


def test_the_same_results_give_the_same_bytes_from_anywhere(archive, study, tmp_path):
    copy = tmp_path / "another place"
    shutil.copytree(study, copy, copy_function=shutil.copyfile, ignore=shutil.ignore_patterns("cache", "*e.csv"))
    for name in (ENERGY, "results/index/tables.json", ".snakemake/log", "results/raw/.x.partial/recording.json"):
        write(copy / name, "left over")
    write(copy / RAW / "here-0" / ".DS_Store", "")
    (copy / SAMPLES).chmod(0o700)
    write_archive(copy, copy / DEFAULT_STUDY, tmp_path / "again.zip")
    assert (tmp_path / "again.zip").read_bytes() == archive.read_bytes()


def test_a_failure_leaves_the_earlier_archive_and_no_part_of_a_new_one(study, tmp_path, monkeypatch):
    def fill_up(*_):
        raise OSError(28, "No space left on device")

    output = write(tmp_path / "out" / "study.zip", "the earlier one")
    monkeypatch.setattr(packing.shutil, "copyfileobj", fill_up)
    with pytest.raises(OSError, match="No space"):
        pack(write(tmp_path / "staged" / "file", "text").parent, output)
    assert contents(output.parent) == {"study.zip": b"the earlier one"}
    for place, cause in ((study / RAW / "a.zip", "only recordings"), (study / DEFAULT_STUDY, "ends in .zip")):
        with pytest.raises(InputError, match=cause):
            write_archive(study, study / DEFAULT_STUDY, place)
    with pytest.raises(InputError, match="no recording to pack"):
        write_archive(tmp_path, study / DEFAULT_STUDY, output)


def staged_copy(folder, path, staged):
    ledger = Recorded(folder / RAW)
    plan = load_plan(path, folder, ledger)
    stage(plan, ledger, folder, staged)
    return plan


def test_a_scattered_study_is_staged_to_give_the_same_tables_by_itself(tmp_path, monkeypatch):
    folder, home, staged = write_example(tmp_path / "study"), tmp_path / "home", tmp_path / "staged"
    monkeypatch.setenv("LOGS", str(home))
    for name, watts in (("by-variable.csv", 50), ("moves.csv", 60)):
        power_log(home / name, watts, 0, RUN_S)
    write(home / "a" / "Lab.yaml", "logs: [{path: '${LOGS}/by-variable.csv', benchmark: nap}]")
    moving = write(home / "b" / "Lab.yaml", "name: b\nlogs:\n  - {path: ../moves.csv, benchmark: nap}  # Kept.")
    write(home / "b" / "own.yaml", "dataset: ../list.yaml\nlogs: [{path: set/log.csv, benchmark: nap}]")
    pinned = f"folders: {{set: {{url: 'https://data.example', files: {{log.csv: {'a' * 64}}}}}}}"
    write(home / "list.yaml", f"title: Own\ncredit: Example Laboratory\nlicence: CC0-1.0\n{pinned}")
    text = (folder / DEFAULT_STUDY).read_text().replace("[here, lab]", "[here, a/Lab.yaml, b/Lab.yaml]")
    path = write(home / "paper.yaml", text + f"model_cache: {home}\n")
    write(home / "paper.models.json", "{}")
    import_logs(folder, path)
    write(path, path.read_text().replace("b/Lab.yaml]", "b/Lab.yaml, b/own.yaml]"))
    (home / "moves.csv").rename(home / "moved.csv")
    write(moving, moving.read_text().replace("moves", "moved"))
    monkeypatch.delenv("LOGS")

    derive_tables(staged_copy(folder, path, staged), folder / RAW, folder / "results")
    shutil.rmtree(home)
    plan = derive(staged, figures=False)
    assert contents(staged / "results" / "tables") == contents(folder / "results" / "tables")
    assert ([*plan.platforms], [*plan.former_platforms]) == (["here", "Lab", "b", "own"], ["lab"])
    assert pd.read_csv(staged / "results/tables/runs.csv").query("counted == 1").energy_j.tolist().count(600) == 1
    assert plan.datasets["own"].title == "Own"
    config = contents(staged / "config")
    assert config["config.models.json"] == b"{}"
    assert b"# Kept." in b"".join(config.values())
    assert bytes(home) not in b"".join(config.values())


def test_a_merged_platform_stays_in_the_staged_study_without_its_origin(study, tmp_path):
    folder = shutil.copytree(study, tmp_path / "study")
    write(folder / DEFAULT_STUDY, (folder / DEFAULT_STUDY).read_text().replace("[here, lab]", "[here]"))
    write_held(folder, {"lab": Held(origin="/home/someone/lab.zip", added=True)})
    staged_copy(folder, folder / DEFAULT_STUDY, tmp_path / "staged")
    assert [(job.platform, len(job.runs)) for job in sealed_plan(tmp_path / "staged").jobs] == [("here", 1), ("lab", 1)]
    assert b"someone" not in b"".join(contents(tmp_path / "staged").values())


def test_a_log_that_went_back_to_an_earlier_content_is_not_packed_as_the_later_one(tmp_path):
    path = write_study(tmp_path, "platforms: [lab]", lab="logs: [{path: node.csv, benchmark: nap}]")
    for watts in (40, 50, 40):
        power_log(path.parent / "platforms" / "node.csv", watts, 0, RUN_S)
        import_logs(tmp_path)
    with pytest.raises(InputError, match=r"node.csv was imported .* before another version of it. Move results/raw/"):
        staged_copy(tmp_path, path, tmp_path / "staged")


def test_verify_holds_with_no_command_no_network_and_nothing_from_outside(files, tmp_path, monkeypatch, capsys):
    outside = power_log(tmp_path / "node.csv", 9000, 0, RUN_S)
    for name in [name for name in files if re.fullmatch(r".*/lab.yaml|.*/log-\w+/recording.json", name)]:
        files = changed(files, name, b"node.csv", bytes(outside))
    files = changed(files, "config/platforms/here.yaml", b"meters:", b"setup: [id]\nwrapper: env\nmeters:")
    path = zipped(tmp_path / "study.zip", files, new_sums=True)
    monkeypatch.setattr(subprocess, "Popen", None)
    monkeypatch.setattr(socket, "socket", None)
    monkeypatch.setenv("WATTATHLON_DEVICES", json.dumps({"auto": {"name": "cuda", "uuid": None}}))
    assert verify_and_tell(path, as_json=True) == 0
    told = json.loads(capsys.readouterr().out)
    assert (told["holds"], told["problems"], told["files"]) == (True, [], len(files) - 1)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("config/config.yaml", "[here, lab]", "[here, OUTSIDE]"),
        ("config/config.yaml", "[here, lab]", "[here, ../../lab.yaml]"),
        ("config/platforms/lab.yaml", "logs:", "dataset: OUTSIDE\nlogs:"),
    ],
)
def test_verify_opens_no_file_that_the_study_names_outside(files, tmp_path, name, old, new):
    outside = write(tmp_path / "lab.yaml", "device: cpu")
    files = changed(files, name, old.encode(), new.replace("OUTSIDE", str(outside)).encode())
    with pytest.raises(InputError, match=rf"study.zip/{name}:\d+: .* is outside the archive"):
        verify(zipped(tmp_path / "study.zip", files, new_sums=True))


def test_verify_names_a_flipped_byte_a_missing_file_and_an_extra_one(archive, files, tmp_path, capsys):
    with zipfile.ZipFile(archive) as packed:
        member = packed.getinfo(SAMPLES)
    flipped = bytearray(archive.read_bytes())
    flipped[member.header_offset + 30 + len(SAMPLES) + member.compress_size // 2] ^= 1
    (tmp_path / "flipped.zip").write_bytes(flipped)
    with pytest.raises(Damage, match=f"{SAMPLES}: its bytes are damaged"):
        verify_and_tell(tmp_path / "flipped.zip", as_json=True)
    assert json.loads(capsys.readouterr().out)["verdict"] == "damaged"
    del files[ENERGY]
    message = refusal(zipped(tmp_path / "a.zip", changed(files, SAMPLES, b",100", b",101"), ("notes.txt", "")))
    assert message.splitlines()[1:] == [
        "  notes.txt: SHA256SUMS does not list it",
        f"  {SAMPLES}: its checksum is not the one in SHA256SUMS",
        f"  {ENERGY}: it is missing",
    ]


@settings(max_examples=60)
@given(st.data())
def test_any_flipped_or_lost_byte_is_refused_or_harmless(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("flip")
    write(folder / "in" / "manifest.json", json.dumps({"format": layout.FORMAT, "format_version": 1, "wattathlon": 1}))
    write(folder / "in" / "results" / "table.csv", "a,b\n1,2\n" * 9)
    pack(folder / "in", folder / "a.zip")
    content = bytearray((folder / "a.zip").read_bytes())
    at = data.draw(st.integers(0, len(content) - 1))
    content[at : at + 1] = data.draw(st.sampled_from([[], *([content[at] ^ 1 << bit] for bit in range(8))]))
    (folder / "a.zip").write_bytes(content)
    with contextlib.suppress(InputError), opened(folder / "a.zip") as unpacked:
        assert contents(unpacked) == contents(folder / "in")


def test_verify_names_each_edit_whose_checksum_was_updated(files, tmp_path, capsys):
    (tmp_path / "study.nc").write_bytes(files["results/study.nc"])
    with netCDF4.Dataset(tmp_path / "study.nc", "a") as dataset:
        dataset["run_energy"][0] = 2400
    files = changed(files, ENERGY, b"1,other,node,1500,", b"1,other,node,1499,")
    files = changed(files, "attempts.csv", b",complete,0", b",complete,1")
    files |= {"results/study.nc": (tmp_path / "study.nc").read_bytes(), "results/tables/best.csv": b"a\n1\n"}
    del files["results/tables/warnings.csv"]
    assert verify_and_tell(zipped(tmp_path / "a.zip", files, new_sums=True), as_json=False) == 1
    told = capsys.readouterr().err
    assert f"{ENERGY}: row 9, column energy_j: the archive has '1499', but its recordings give '1500'" in told
    assert re.search(r"results/study.nc: run=\S+, variable run_energy: the archive has '2400.0', but .* '2500.0'", told)
    assert "attempts.csv: row 4, column counted" in told
    assert "warnings.csv: it is missing" in told
    assert "best.csv: its recordings give no such file" in told
    assert "changed afterwards" in told


@pytest.mark.parametrize("rule", ["consolidate", "attribute", "analyse"])
def test_all_code_that_derives_a_number_counts_as_a_version(rule):
    named = re.search(r"code_fingerprint\((.*)\)", (ROOT / "workflow" / "rules" / f"{rule}.smk").read_text())[1]
    assert {name.strip('" ').partition("/")[0] for name in named.split(",")} <= {*DERIVING_CODE}


def test_other_versions_are_told_from_an_edit_and_may_derive_more(files, tmp_path):
    manifest = json.loads(files["manifest.json"])
    manifest["workflow"]["code"], manifest["packages"]["numpy"], manifest["packages"]["rich"] = "older", "1.0", "1.0"
    manifest["tables"].remove("overlays")
    del files["results/tables/overlays.csv"]
    older = pd.read_csv(io.BytesIO(files[ENERGY]), dtype=str).drop(columns="basis").to_csv(index=False).encode()
    files |= {"manifest.json": json.dumps(manifest).encode(), ENERGY: older}
    files = changed(files, ENERGY, b",1500,", b",1500.0001,")
    found = verify(zipped(tmp_path / "a.zip", files, new_sums=True))
    assert (found.verdict, len(found.additions)) == ("holds", 2)
    assert [one["name"] for one in found.versions] == ["wattathlon", "numpy"]
    del files["results/tables/warnings.csv"]
    found = verify(zipped(tmp_path / "a.zip", changed(files, ENERGY, b",400,", b",401,"), new_sums=True))
    assert (found.verdict, len(found.differences)) == ("other_versions", 2)


@pytest.mark.parametrize(
    ("derived", "stated", "is_same"),
    [
        (1e-15, "1.0000001e-15", True),
        (1e-15, "2e-15", False),
        (1500.5, "1500.51", False),
        (20_000_001, "20000002", False),
        (np.nan, "0", False),
        (0.0, "", False),
        (-5.0, "'-5", False),
        ("=1+1", "'=1+1", True),
        ("=1+1", "=1+1", False),
        ("-5", "-5", False),
        ("'quoted", "'quoted", False),
        ("1.10", "1.1", False),
        ("coverage: 0.9999999999999998", "coverage: 1.0", True),
        ("coverage: 0.9999999999999998", "coverage: 0.99", False),
    ],
)
def test_numbers_are_compared_within_the_tolerance_and_text_with_its_escape(tmp_path, derived, stated, is_same):
    described = Table("derived", pd.DataFrame({"row": [1], "cell": [derived]}), "").write(tmp_path)
    path = write(tmp_path / "stated.csv", f"row,cell\n1,{stated}\n")
    found = list(in_table("t.csv", path, tmp_path / "derived.csv", described["text_columns"]))
    assert [(one.row, one.column) for one in found] == ([] if is_same else [(2, "cell")])


def test_a_lost_row_a_changed_unit_and_a_moved_time_are_differences(tmp_path):
    whole, short = write(tmp_path / "a.csv", "a\n1\n2\n"), write(tmp_path / "b.csv", "a\n1\n")
    assert list(map(str, in_table("t.csv", short, whole, []))) == ["t.csv: row 3: it is missing"]
    for name, unit, late_ns in (("a.nc", "J", 0), ("b.nc", "kJ", 10**6)):
        with netCDF4.Dataset(tmp_path / name, "w") as dataset:
            dataset.createDimension("sample", 2)
            dataset.createVariable("energy", "f8", "sample").units = unit
            dataset.createVariable("time", "i8", "sample").units = "nanoseconds since 1970-01-01"
            dataset["time"][:] = [17 * 10**17 + bool(late_ns), 17 * 10**17 + late_ns]
    found = in_netcdf("t.nc", tmp_path / "b.nc", tmp_path / "a.nc")
    assert [(one.column, one.row) for one in found] == [("energy", None), ("time", "sample=1")]
    assert list(map(str, in_netcdf("t.nc", whole, tmp_path / "a.nc"))) == ["t.nc: it is no readable NetCDF file"]


def entry(name, **details):
    member = zipfile.ZipInfo(name)
    for key, value in details.items():
        setattr(member, key, value)
    return member


@pytest.mark.parametrize(
    ("member", "cause"),
    [
        (entry("link", external_attr=(stat.S_IFLNK | 0o777) << 16), "link: it is a link"),
        ("results/../../up", "leads out of the folder"),
        ("..\\up", "leads out of the folder"),
        ("/no-such-folder/file", "absolute"),
        (ENERGY, f"{ENERGY} is there twice"),
        (f"{ENERGY}/inside", f"{ENERGY} is there twice"),
        ("Results/more.csv", "Results and results are one name"),
        ("a\x1b[2Jb", r"'a\x1b[2Jb': its name has"),
        (entry("packed", compress_type=zipfile.ZIP_BZIP2), "neither stored nor deflated"),
    ],
)
def test_links_and_names_that_escape_or_collide_are_refused(files, tmp_path, member, cause):
    assert cause in refusal(zipped(tmp_path / "a.zip", files, (member, "text")))


def test_a_header_cannot_name_a_file_outside_its_recording(files, tmp_path):
    name = next(name for name in files if re.fullmatch(r".*/log-\w+/recording.json", name))
    header = json.loads(files[name])
    header["log"]["files"] = [str(write(tmp_path / "outside", ""))]
    path = zipped(tmp_path / "a.zip", {**files, name: json.dumps(header).encode()}, new_sums=True)
    assert f"{name}: it names files that are not inside" in refusal(path)


def test_sizes_and_counts_past_the_limit_are_refused_whatever_the_zip_claims(files, tmp_path, monkeypatch):
    monkeypatch.setenv(layout.LIMIT_VARIABLE, "0.005")
    path = zipped(tmp_path / "a.zip", {**files, "zeros": bytes(6_000_000)}, new_sums=True)
    assert re.search(r"zeros: with it the archive unpacks to .* over the limit of 0.005 GB", refusal(path))
    with zipfile.ZipFile(path, "a") as packed:
        packed.getinfo("zeros").file_size = 10
        packed.mkdir("so that its directory is written again")
    assert "zeros: its bytes are damaged" in refusal(path)
    monkeypatch.setattr(layout, "MOST_FILES", 10)
    assert "more than the limit of 10 entries" in refusal(path)


def test_a_newer_format_names_its_release_and_another_file_is_no_archive(files, tmp_path):
    newer = json.dumps({"format": layout.FORMAT, "format_version": 99, "wattathlon": "9.1"})
    assert "Install Wattathlon 9.1 or later" in refusal(zipped(tmp_path / "a.zip", {"manifest.json": newer}))
    assert "manifest.json: it is missing" in refusal(zipped(tmp_path / "a.zip", {"photo.jpg": ""}))
    assert "no zip file" in refusal(write(tmp_path / "b.zip", "<html>"))
    assert "No such file" in refusal(tmp_path / "c.zip")


@pytest.mark.parametrize("separator", ["/", "\\"])
def test_an_archive_that_a_desktop_zipped_again_opens(files, tmp_path, separator):
    with zipfile.ZipFile(zipped(tmp_path / "a.zip", {**files, "café.txt": b""}, new_sums=True)) as packed:
        files = {name: packed.read(name) for name in packed.namelist()}
    litter = {"my study/": "", "my study/.DS_Store": "", "__MACOSX/my study/._README.md": ""}
    again = {unicodedata.normalize("NFD", f"my study/{name}"): data for name, data in files.items()} | litter
    with opened(zipped(tmp_path / "b.zip", {k.replace("/", separator): v for k, v in again.items()})) as folder:
        assert contents(folder) == files


def test_unpack_gives_a_study_that_runs_only_what_is_added(files, tmp_path, monkeypatch, capsys):
    foreign = ("Snakefile", "profiles/default/config.yaml", "numpy.py", "results/cache/x.npz", ".snakemake/x.json")
    files = changed(files, "config/platforms/here.yaml", b"boundary:", b"setup: [module load x]\nboundary:")
    path = zipped(tmp_path / "a.zip", files | dict.fromkeys(foreign, b"planted"), new_sums=True)
    folder = tmp_path / "new"
    unpack_and_tell(path, folder)
    told, unpacked = capsys.readouterr().out, contents(folder)
    assert "module load x" in told
    assert "runs sleep {seconds}" in told
    assert b"planted" not in unpacked.values()
    assert [name for name in files if unpacked[name] != files[name]] == [layout.SUMS]
    assert b"include: SNAKEFILE" in unpacked["Snakefile"]
    assert unpacked["profiles/default/config.yaml"] == (ROOT / "profiles/default/config.yaml").read_bytes()

    monkeypatch.setenv("WATTATHLON_DEVICES", json.dumps({"auto": {"name": "cuda", "uuid": None}}))
    write(folder / DEFAULT_STUDY, (folder / DEFAULT_STUDY).read_text().replace("lab]", "lab, mine]") + "repeats: 2\n")
    write(folder / "config" / "platforms" / "mine.yaml", "device: cpu")
    work = Work.of(Request(study=folder / DEFAULT_STUDY), folder)
    assert [job.platform for job, _ in work.pending] == ["mine"]
    before = contents(folder)
    with pytest.raises(InputError, match="no empty folder"):
        unpack_and_tell(path, folder)
    assert contents(folder) == before


def test_a_failed_unpack_leaves_nothing(files, tmp_path):
    del files[SAMPLES]
    with pytest.raises(Damage):
        unpack_and_tell(zipped(tmp_path / "a.zip", files), tmp_path / "new")
    assert os.listdir(tmp_path) == ["a.zip"]


@pytest.mark.parametrize("version", range(1, layout.FORMAT_VERSION + 1))
def test_an_archive_of_each_format_version_opens_and_gives_its_joules(version, tmp_path):
    with opened(ROOT / "tests" / "formats" / f"archive-{version}.zip") as folder:
        derive_tables(sealed_plan(folder), folder / RAW, tmp_path)
        for tables in (folder / "results" / "tables", tmp_path / "tables"):
            counted = pd.read_csv(tables / "energy.csv").query("counted == 1 and status == 'complete'")
            assert counted.energy_j.tolist() == pytest.approx([w * RUN_S for w in (GPU_W, RACK_W - GPU_W, LAB_W)])
