"""The manual, by the commands and files on its pages."""

import re
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx
from ruamel.yaml import YAML
from typer.main import get_command

from helpers import ROOT, by_name, energy_of, write
from manual import Reader, blocks_of
from wattathlon.cli import app
from wattathlon.study.reference import FILES, reference

PYTORCH = ("torch", "functorch", "transformers", "triton", "safetensors")
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
FOLLOWED = {
    "script": ["README.md", "docs/record.md"],
    "study": ["docs/platforms.md", "docs/comparing.md", "docs/publishing.md"],
    "subset": ["docs/rerun.md"],
    "logs": ["docs/logs.md"],
    "slurm": ["docs/launching.md"],
    "plug-in": ["docs/plugins.md"],
}


@pytest.fixture
def reader(tmp_path):
    return Reader(tmp_path / "their place")


def python_without_pytorch(folder):
    venv.create(folder, symlinks=True)
    [packages] = folder.glob("lib/*/site-packages")
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if not path.name.startswith(PYTORCH):
            (packages / path.name).symlink_to(path)
    python = folder / "bin" / "python"
    assert b"No module named 'torch'" in subprocess.run([python, "-c", "import torch"], capture_output=True).stderr
    return python


def table(study, name):
    return pd.read_csv(study / "results" / "tables" / f"{name}.csv")


def compared(study):
    assert (study / "results" / "figures" / "comparison.products.png").exists()
    return sorted(set(table(study, "comparison.products").system))


def test_run_compare_archive_verify_unpack_add_a_platform_merge_back_and_rerun(reader, tmp_path):
    ours, theirs = reader.folder / "my-study", reader.folder / "reader"
    reader.pythons["verify"] = python_without_pytorch(tmp_path / "reviewer")
    reader.follow(*FOLLOWED["study"])
    assert compared(ours) == ["lab", "second"]
    assert "compute" in set(pd.read_csv(reader.folder / "compared.csv").phase)
    assert "study.zip holds" in reader.output_of("wattathlon verify")

    told = reader.output_of("--platform mine")
    assert "Runs: 3 complete" in told
    assert "'lab' came from elsewhere, with 3 of this study's runs" in told
    assert compared(theirs) == ["lab", "mine", "second"]
    assert len(table(theirs, "runs").query("status == 'complete'")) == 9
    shutil.rmtree(theirs)

    reader.follow(*FOLLOWED["subset"])
    assert compared(ours) == ["lab", "mine", "second"]
    complete = table(ours, "runs").query("status == 'complete'")
    assert complete.platform.value_counts().to_dict() == {"lab": 3, "mine": 3, "second": 6}
    assert complete.counted.sum() == 9


def test_a_script_is_measured_by_phase(reader):
    reader.follow(*FOLLOWED["script"])
    phases = by_name(energy_of(reader.folder / "my-run")["phases"])
    assert (list(phases), phases["train"]["work"]) == (["load", "train"], {"samples": 640})
    assert (reader.folder / "my-run.png").read_bytes().startswith(b"\x89PNG")
    assert list(by_name(energy_of(reader.folder / "printed")["phases"])) == ["load", "train"]


def test_a_jobs_energy_is_split_from_an_export_and_a_cerebras_log(reader):
    reader.follow(*FOLLOWED["logs"])
    train = table(reader.folder / "our-site", "energy").query("phase == 'train'").set_index("subsystem").energy_j
    assert train["accelerator"] == approx(150 * (18_500 / 2 + 22_600 + 22_800 + 22_700 + 22_700 / 2))
    assert train["worker"] == approx(150 * (228 / 2 + 415 + 415 + 415 + 415 / 2))
    assert (reader.folder / "our-site" / "results" / "report.html").exists()


def test_a_study_for_slurm_is_planned(reader):
    reader.follow(*FOLLOWED["slurm"])
    assert re.search(r"scaling +0 +0 +3", reader.output_of("wattathlon status"))


def test_a_plug_ins_meter_and_reader_work(reader):
    reader.follow(*FOLLOWED["plug-in"])
    assert by_name(energy_of(reader.folder / "on-the-desk")["meters"])["supply"]["mean_w"] == approx(40)


def test_every_task_page_is_followed():
    [tasks] = [part["Tasks"] for part in YAML().load(ROOT / "mkdocs.yml")["nav"] if "Tasks" in part]
    assert {"README.md", *(f"docs/{page}" for page in tasks)} == {one for pages in FOLLOWED.values() for one in pages}


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("```bash\ntrue\n```", "neither run nor marked"),
        ("    true\n", "neither run nor marked"),
        ("```sh\n# Needs nothing\nfalse\ntrue\n```", "page.md:1"),
        ("<!-- Checked with the install -->\n```sh\nfalse\n```", "installs nothing"),
        ("```sh\necho 1 J\n```\n```text\n2 J\n```", "it shows '2 J'"),
    ],
)
def test_a_page_that_has_drifted_fails(reader, tmp_path, page, complaint):
    with pytest.raises(AssertionError, match=complaint):
        reader.follow(write(tmp_path / "page.md", f"{page}\n.\n"))


def test_every_command_on_any_page_has_real_options():
    commands = get_command(app).commands
    for block in (block for page in PAGES for block in blocks_of(page)):
        for name, *arguments in (one for one in block.commands() if not one[0].startswith("-")):
            own = arguments[: arguments.index("--")] if "--" in arguments else arguments
            known = {option for parameter in commands[name].params for option in parameter.opts}
            assert {one for one in own if one.startswith("-")} <= known, block.place


def test_the_reference_is_current_and_describes_every_key():
    page = (ROOT / "docs" / "config.md").read_text(encoding="utf-8")
    assert page == reference(), "run `make docs`"
    for model in FILES.values():
        schema = model.model_json_schema()
        for section in (schema, *schema["$defs"].values()):
            for key, value in section["properties"].items():
                meaning = " ".join(value["description"].split())
                assert re.search(rf"^\| `{key}` \|.* \| {re.escape(meaning)} \|$", page, re.MULTILINE)
    assert "| `rate_hz` | number > 0, ≤ 1,000 | `10` |" in page
    assert "| `platforms` | list of text | required |" in page


def test_the_tree_cites_only_pages_that_exist():
    folders = ("benchmarks", "config", "resources", "src", "workflow")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in (".py", ".yaml")]
    assert {page for path in files for page in re.findall(r"docs/[\w-]+\.md", path.read_text())} <= {*PAGES}
