"""The notebook's interface, and the manual's example of it."""

import re
from contextlib import chdir
from dataclasses import replace

import pytest
from pytest import approx

from helpers import ROOT, contents, write
from stand_ins.example_study import GPU_W, RUN_S
from stand_ins.grids import PLAN, launch, study_of
from wattathlon.archive.deriving import TABLES_INDEX
from wattathlon.errors import InputError
from wattathlon.files import write_json
from wattathlon.notebook import open_study
from wattathlon.pipeline.freshness import INDEXES, raw_signature
from wattathlon.pipeline.stages import Stages


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    place = tmp_path_factory.mktemp("notebook") / "my-study"
    phases = {"prefill": (300, {"tokens": 1000}), "decode": (200, {"tokens": 100})}
    recording = launch("$x^$", "command", [({"batch_size": size}, phases) for size in (1, 2)])
    attempts = [replace(one, run=replace(one.run, benchmark="llm")) for one in recording.attempts]
    study_of(place / "results" / "traces", [replace(recording, attempts=attempts)])
    study = (place / "results" / "traces" / "study.nc").rename(place / "results" / "study.nc")
    write_json(place / TABLES_INDEX, {"tables": Stages(place / "results").analyse(PLAN, study)})
    with chdir(place):
        write_json(INDEXES / "traces.json", {"raw": raw_signature()})
    return place


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_manuals_example_runs_and_leaves_the_study_alone(folder, capsys):
    before, names = contents(folder), {}
    with chdir(folder.parent):
        exec(re.search(r"```python\n(.*?)```", (ROOT / "docs" / "notebook.md").read_text(), re.DOTALL)[1], names)
    assert contents(folder) == before
    assert (folder.parent / "paper" / "decode.pdf").read_bytes().startswith(b"%PDF")
    assert names["decode"].energy_per_unit_j.tolist() == approx([40, 40])
    assert {axes.get_title("left").partition(",")[0] for axes in names["figure"].axes} == {"decode"}
    assert r"Platform: \$x\textasciicircum{}\$. Phase: decode." in capsys.readouterr().out
    assert names["study"].columns("batch.llm").unit["energy_per_unit_j"] == "J"


def test_a_mistake_is_named_with_its_remedy(folder, tmp_path):
    study = open_study(folder)
    batch = study.table("batch.llm")
    mistakes = {
        "Did you mean 'batch.llm'": lambda: study.table("batch.lmm"),
        "has no figure": lambda: study.figure("runs"),
        "no row was chosen": lambda: study.figure("batch.llm", batch[:0]),
        "the rows lack basis": lambda: study.latex("batch.llm", batch.drop(columns="basis")),
        "no such file or folder": lambda: open_study(tmp_path / "none"),
        "run the study first": lambda: open_study(tmp_path),
        "no zip file": lambda: open_study(write(tmp_path / "study.zip", "text")),
    }
    for words, mistake in mistakes.items():
        with pytest.raises(InputError, match=words):
            mistake()


def test_tables_older_than_the_recordings_are_given_with_a_warning(folder, monkeypatch):
    monkeypatch.setattr("wattathlon.notebook.raw_signature", lambda: "grown")
    with pytest.warns(UserWarning, match="recordings have changed"):
        open_study(folder)


def test_the_oldest_archive_opens():
    study = open_study(ROOT / "tests" / "formats" / "archive-1.zip")
    energy = study.table("energy")
    assert energy[energy.counted & (energy.subsystem == "accelerator")].energy_j.sum() == approx(GPU_W * RUN_S)
    assert study.dataset.sizes["run"] == len(study.table("runs"))
