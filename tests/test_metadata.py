"""Whose a study is, and what its archive says about itself."""

import csv
import json
import re
import shutil
import subprocess
from dataclasses import replace
from html import unescape
from importlib.resources import files
from pathlib import Path
from urllib.parse import unquote

import netCDF4
import pytest
import recorded
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rocrate.rocrate import ROCrate
from ruamel.yaml import YAML

from helpers import ROOT, contents, interval, write, write_study
from servers import program
from stand_ins import published
from stand_ins.published import TITLE
from wattathlon.archive.deriving import derive
from wattathlon.archive.describing.citation import CFF_LICENCES
from wattathlon.archive.describing.contents import Contents
from wattathlon.archive.describing.glossary import explain
from wattathlon.archive.describing.methods import paragraphs
from wattathlon.archive.describing.wording import markdown, one_line
from wattathlon.archive.metadata import lacking, write_metadata
from wattathlon.errors import InputError
from wattathlon.study.document import Document
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import load_plan
from wattathlon.study.publication import Publication
from wattathlon.study.spec import Study

NOTE = "Host names became <host>."
ORCID = "0000-0002-1825-0097"
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def described(tmp_path_factory, study=None):
    folder, plan = published.derived(tmp_path_factory)
    copy = shutil.copytree(folder, tmp_path_factory.mktemp("staged") / "study")
    write_metadata(copy, plan.model_copy(update={"study": study or plan.study}), [NOTE])
    shutil.rmtree(copy / "results" / "index")
    return copy


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    return described(tmp_path_factory)


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    return described(tmp_path_factory, Study(platforms=["gpu"]))


def parsed(tmp_path, text):
    return Document(write(tmp_path / "study.yaml", f"platforms: here\n{text}")).parse(Study)


def read(folder, name):
    text = (folder / name).read_text(encoding="utf-8")
    return YAML(typ="safe").load(text) if name.endswith(".cff") else json.loads(text) if "json" in name else text


def graph_of(folder):
    return {entity["@id"]: entity for entity in read(folder, "ro-crate-metadata.json")["@graph"]}


def validate_cff(path):
    done = subprocess.run([program("cffconvert"), "--validate", "-i", path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]


def test_keys_are_read_as_people_write_them(tmp_path):
    study = parsed(
        tmp_path,
        "authors: [{family: F, orcid: 'https://orcid.org/0000-0002-1694-233x'}, {name: N, orcid: 0000000218250097}]\n"
        "licence: cc by 4.0\nkeywords: GPU, power,\nversion: 1.10\ndoi: https://doi.org/10.5281/zenodo.1\n"
        "date: 2026-03-31\npaper: 'doi: 10.1002/(SICI)1<2::A>3'",
    )
    assert [one.orcid for one in study.authors] == ["0000-0002-1694-233X", ORCID]
    assert (study.licence, study.keywords, study.version) == ("CC-BY-4.0", ["GPU", "power"], "1.10")
    assert (study.doi, study.date) == ("10.5281/zenodo.1", "2026-03-31")
    assert study.paper_url == "https://doi.org/10.1002/(SICI)1%3C2::A%3E3"
    assert Study.model_validate(study.model_dump(mode="json", exclude_unset=True)) == study


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("authors: [{name: N, orcid: 0000-0002-1825-0098}]", r"authors\[0\].orcid: .*last digit"),
        ("authors: [{name: N, orcid: 0000-0002}]", r"authors\[0\].orcid: .*16 digits"),
        ("authors: [{given: G}]", r"authors\[0\]: .*`family`"),
        ("authors: [{name: N, family: F}]", r"authors\[0\]: .*or else `name`"),
        ("authors: [{name: N, organisation: O}]", r"authors\[0\]: .*`affiliation`"),
        ("authors: [{name: N, afiliation: A}]", "Did you mean 'affiliation'"),
        ("authors: [N, N]", "authors: .*once"),
        ("authors: One, Two", "authors: .*list"),
        ("licence: CC-BY", "licence: .*with its version"),
        ("licence: MIT OR Apache-2.0", "licence: .*one id"),
        ("license: MIT", "Did you mean 'licence'"),
        ("doi: zenodo.1", "doi: .*10.5281"),
        ("date: 03/04/2026", "date: .*year-month-day"),
        ("date: 20260304", "date: .*year-month-day"),
        ("paper: javascript:alert(1)", "paper: .*https://"),
    ],
)
def test_a_bad_key_names_its_line_and_what_is_expected(tmp_path, text, said):
    with pytest.raises(InputError, match=f"study.yaml:2: .*{said}"):
        parsed(tmp_path, text)


@given(st.sampled_from([n for n, one in enumerate(ORCID) if one != "-"]), st.integers(1, 9))
def test_any_mistyped_digit_of_an_orcid_is_caught(place, error):
    mistyped = f"{ORCID[:place]}{(int(ORCID[place]) + error) % 10}{ORCID[place + 1 :]}"
    with pytest.raises(ValueError, match="last digit"):
        Publication(authors=[{"name": "N", "orcid": mistyped}])


def test_the_citation_is_valid_and_keeps_text_as_text(full):
    validate_cff(full / "CITATION.cff")
    citation = read(full, "CITATION.cff")
    assert (citation["title"], citation["version"], citation["license"]) == (TITLE, "1.10", "CC-BY-4.0")
    assert citation["authors"][0]["orcid"] == f"https://orcid.org/{ORCID}"
    assert citation["authors"][1:] == [{"family-names": "Whole Name"}, {"name": "Example Laboratory"}]
    assert citation["references"][0]["authors"] == [{"name": "Their *lab*"}]
    as_yaml_1_1 = YAML(typ="safe", pure=True).load("%YAML 1.1\n---\n" + (full / "CITATION.cff").read_text("utf-8"))
    assert as_yaml_1_1 == citation


def test_any_licence_gives_a_valid_citation(tmp_path_factory):
    folder = described(tmp_path_factory, Study(platforms=["gpu"], licence="CDLA-Permissive-2.0", date="2030-01-02"))
    citation = read(folder, "CITATION.cff")
    assert citation["license-url"] == "https://spdx.org/licenses/CDLA-Permissive-2.0"
    assert citation["date-released"] == graph_of(folder)["./"]["datePublished"] == "2030-01-02"
    YAML().dump(citation | {"license": sorted(CFF_LICENCES)}, folder / "CITATION.cff")
    validate_cff(folder / "CITATION.cff")


def test_the_deposit_has_zenodos_fields(full):
    deposit = read(full, ".zenodo.json")
    texts = {key: deposit.pop(key) for key in ("description", "method", "notes")}
    assert deposit == {
        "upload_type": "dataset",
        "title": TITLE,
        "creators": [
            {"name": "no, Given", "affiliation": "Example University", "orcid": ORCID},
            {"name": "Whole Name"},
            {"name": "Example Laboratory"},
        ],
        "publication_date": "2023-11-17",
        "access_right": "open",
        "license": "cc-by-4.0",
        "keywords": ["energy", "1:30"],
        "version": "1.10",
        "doi": "10.1234/example.1",
        "related_identifiers": [{"identifier": "10.1234/paper", "relation": "isSupplementTo"}],
    }
    assert set(re.findall("<[^>]*>", "".join(texts.values()))) == {"<p>", "</p>"}
    assert "<script>" in unescape(texts["description"])
    assert "stay under CC-BY-SA-4.0" in texts["notes"]


def test_the_crate_opens_and_each_set_of_files_has_its_licence(full):
    crate = ROCrate(full)
    assert (crate.name, crate.datePublished.date().isoformat()) == (TITLE, "2023-11-17")
    assert crate.license.id == "https://spdx.org/licenses/CC-BY-4.0"
    assert [(one.type, one["name"]) for one in crate.root_dataset["author"]] == [
        *(("Person", "Given no"), ("Person", "Whole Name"), ("Organization", "Example Laboratory"))
    ]
    (theirs,) = [path.parent for path in full.glob("results/raw/*/recording.json") if "Their" in path.read_text()]
    licensed = {one.id: one["license"]["name"] for one in crate.data_entities if "license" in one}
    assert licensed == dict.fromkeys(
        [f"results/raw/{theirs.name}/", f"results/traces/{theirs.name}.nc"], "CC-BY-SA-4.0"
    )
    assert crate.get("results/study.nc")["isBasedOn"][0]["author"]["name"] == "Their *lab*"


@pytest.mark.parametrize("which", ["full", "bare"])
def test_the_crate_follows_its_specification(request, which):
    folder = request.getfixturevalue(which)
    graph, document = graph_of(folder), read(folder, "ro-crate-metadata.json")
    assert len(graph) == len(document["@graph"])
    assert graph["ro-crate-metadata.json"]["about"] == {"@id": "./"}
    assert {"name", "description", "datePublished", "license"} <= graph["./"].keys()
    terms = json.loads((files("rocrate") / "data" / "ro-crate.jsonld").read_text(encoding="utf-8"))["@context"]
    for entity in graph.values():
        assert {entity["@type"], *entity} - {"@id", "@type"} <= terms.keys()
        values = [one for value in entity.values() for one in (value if isinstance(value, list) else [value])]
        for link in (one for one in values if isinstance(one, dict)):
            assert list(link) == ["@id"]
            assert link["@id"] in graph or link == {"@id": "https://w3id.org/ro/crate/1.1"}
        assert not re.search(r"\s|%(?![0-9A-F]{2})", entity["@id"])

    def reached(name):
        parts = [part["@id"] for part in graph[name].get("hasPart", [])]
        if graph[name]["@type"] == "File":
            assert (folder / unquote(name)).stat().st_size == int(graph[name]["contentSize"])
            return [folder / unquote(name)]
        assert name.endswith("/")
        return [one for part in parts for one in reached(part)] if parts else (folder / unquote(name)).rglob("*")

    found = {str(path.relative_to(folder)) for path in reached("./") if path.is_file()}
    assert found == contents(folder).keys() - {"ro-crate-metadata.json"}


def test_a_study_with_no_authors_or_licence_is_valid_and_invents_neither(bare):
    validate_cff(bare / "CITATION.cff")
    assert not {"license", "license-url", "doi", "version"} & read(bare, "CITATION.cff").keys()
    assert not {"creators", "license", "access_right"} & read(bare, ".zenodo.json").keys()
    crate = ROCrate(bare)
    assert "author" not in crate.root_dataset
    assert crate.license.startswith("No licence is stated")
    assert "No licence is stated for the study's own data" in read(bare, "README.md")


def test_the_user_is_told_what_to_add(tmp_path_factory):
    plan = published.derived(tmp_path_factory)[1]
    (share_alike,) = lacking(plan)
    assert "theirs is under CC-BY-SA-4.0" in share_alike
    theirs = plan.platforms["theirs"]
    for changes, remedy in (({"licence": None}, "no licence"), ({"licence": None, "credit": None}, "no credit")):
        platforms = plan.platforms | {"theirs": theirs.model_copy(update=changes)}
        *ours, last = lacking(plan.model_copy(update={"study": Study(platforms=["gpu"]), "platforms": platforms}))
        assert [re.search(r"Add `(\w+)", text)[1] for text in ours] == ["title", "authors", "licence"]
        assert re.search(f"of theirs ha.*{remedy}", last)


def test_the_methods_say_what_was_done_and_never_call_a_model_measured(full):
    _, overview, gpu, laptop, theirs, wafer, analysis = read(full, "METHODS.md").split("\n\n")
    expected = {
        overview: ["7 runs (6 complete)", "from 2023-11-14 to 2023-11-15", "plans 3 runs on laptop with no recording"],
        gpu: [
            "nvidia_driver 560",
            "1 energy counter for accelerator (measured, source nvml, read every 0.5 s, stated accuracy 2%)",
            "1 constant for cooling (declared, assumed accuracy 25%)",
            "in no total: 1 power gauge",
            "A run used 2 devices",
            "; size 1 and 2), with 1 to 2 complete runs of each",
            "Of 4 runs, 3 completed and 1 ran out of memory. The recordings also keep 1 superseded",
        ],
        laptop: [
            "cpu A CPU",
            "1 W for an idle logical CPU and 4 W for a busy one",
            "(cpu only), and the basis modelled",
        ],
        theirs: ["1 imported results table", "The boundary is accelerator"],
        wafer: ["no evidence about any real system", "read every 5 s"],
        analysis: ["trapezoid", "A counter's energy", "It is no measurement", "has no samples", "spread over repeats"],
    }
    assert [words for text, wanted in expected.items() for words in wanted if words not in text] == []
    assert "measured" not in laptop + wafer
    assert "550" not in gpu
    assert "window" not in analysis


def test_the_methods_and_the_readme_own_up_to_doubtful_runs_waits_and_a_wrapper(tmp_path, full):
    wrapped = {"measure": {}, "platform_file": {"name": "rig", "wrapper": "taskset -c 0"}}
    runs = [*recorded.runs_of("rig", [1], 2), *recorded.runs_of("rig", [2])]
    recorded.record(recorded.study(tmp_path), runs=runs, watts=[50, 150, 100], **wrapped)
    plan = derive(tmp_path, figures=False)
    write_metadata(tmp_path, plan, [])
    _, overview, rig, analysis = read(tmp_path, "METHODS.md").split("\n\n")
    doubt = "2 did not pass Wattathlon's checks: 2 doubtful (its repeats disagree, in 2)."
    assert all(
        doubt in text for text in (overview, read(tmp_path, "README.md"), read(tmp_path, ".zenodo.json")["description"])
    )
    assert rig.endswith("verdicts on the complete runs: 1 sound, 2 doubtful (its repeats disagree, in 2).")
    assert "Its runs were launched inside the wrapper “taskset -c 0”." in rig
    assert "Doubtful runs count in the means" in analysis
    held = Contents.of(tmp_path, plan)
    queued = {
        name: replace(one, intervals=[interval("queue", 0, 1, waiting=True)]) for name, one in held.recordings.items()
    }
    assert "Waiting (the phase queue) is in no total" in paragraphs(replace(held, recordings=queued))[1]
    assert not re.search("wrapper|Waiting", read(full, "METHODS.md"))


def test_a_study_in_which_nothing_was_metered_or_finished_says_so(tmp_path):
    study = write_study(tmp_path, "platforms: here\nbenchmarks: {nap: {workload: command, command: 'false'}}")
    (run,) = load_plan(study, tmp_path, Ledger(tmp_path / "none")).jobs[0].runs
    published.record(tmp_path, "one", "here", {}, [(run, "failed", {})])
    write_metadata(tmp_path, derive(tmp_path, figures=False), [])
    methods = read(tmp_path, "METHODS.md")
    assert "No meter was counted. No run has an energy." in methods
    assert "no complete run. Of 1 run, 1 failed." in methods
    assert not re.search("measured|joule", methods)


def test_the_dictionary_explains_every_variable_and_column_of_the_real_files(full):
    with (full / "data-dictionary.csv").open(encoding="utf-8", newline="") as file:
        rows = {(row["file"], row["name"]): row for row in csv.DictReader(file)}
    real = set()
    for path in [*full.rglob("*.nc"), *full.glob("results/tables/*.csv")]:
        shown = "results/traces/*.nc" if path.parent.name == "traces" else path.relative_to(full).as_posix()
        if path.suffix == ".nc":
            with netCDF4.Dataset(path) as dataset:
                real |= {(shown, name) for name in ["", *dataset.variables]}
        else:
            real |= {(shown, name) for name in ["", *path.read_text("utf-8").partition("\n")[0].split(",")]}
    assert rows.keys() == real
    assert [key for key, row in rows.items() if not row["meaning"]] == []
    assert [cell for row in rows.values() for cell in row.values() if cell.startswith(("=", "+", "-", "@"))] == []
    units = {
        ("results/study.nc", "energy"): "J",
        ("results/traces/*.nc", "meter_refresh_s"): "s",
        ("results/tables/runs.csv", "param_batch_size"): "1",
        ("results/tables/budget.csv", "budget_gain_j"): "J",
        ("results/tables/llm_points.chat.csv", "tokens_per_s_uncertainty"): "s-1",
    }
    assert {key: rows[key]["unit"] for key in units} == units
    assert explain("runs", "made_up_j_uncertainty") is None


def test_the_glossarys_units_agree_with_the_columns_names():
    glossary = YAML(typ="safe").load(files("wattathlon.analysis") / "glossary.yaml")
    endings = {"bytes_per_s": "byte s-1", "bytes_s": "byte s-1", "_per_s": "s-1", "flops_s": "s-1"}
    endings |= {"_s": "s", "_j": "J", "_w": "W", "_bytes": "byte"}
    for name, entry in (pair for own in [glossary["columns"], *glossary["tables"].values()] for pair in own.items()):
        # A comma in an unquoted meaning would cut it short.
        assert isinstance(entry, str) or (len(entry) == 2 and all(isinstance(one, str) for one in entry)), name
        if unit := next((unit for ending, unit in endings.items() if name.endswith(ending)), None):
            assert entry[0] == unit, name


def test_the_readme_shows_users_text_as_text_and_its_example_runs(full, monkeypatch, capsys):
    page = MARKDOWN.render(read(full, "README.md"))
    for text in (TITLE, "=1+1 [link](javascript:x) <script>", "<p>- no</p>", "Their *lab*", NOTE):
        assert text in unescape(page)
    assert not re.search("<(script|b|em|a|host)[ >]", page)
    assert "stay under CC-BY-SA-4.0" in page
    assert "benchmarks (nap) are not in it" in page
    assert "<code>pip install -r requirements.txt PATH</code>" in page
    assert all((full / path).exists() for path in re.findall(r"<li>(results/\S+)</li>", page))
    monkeypatch.chdir(full)
    exec(unescape(re.search(r'python">(.*?)</code>', page, re.DOTALL)[1]))
    assert "1200.0" in capsys.readouterr().out


@given(st.text("ab1_*`[]()<>!#|~&;\\-+=.) \n\t:é", min_size=1).filter(str.strip))
def test_any_text_reads_the_same_in_markdown(text):
    _, paragraph, _ = MARKDOWN.parse(markdown(text))
    assert [(one.type, one.content) for one in paragraph.children] == [("text", one_line(text))]


def test_the_same_results_give_the_same_bytes_and_no_path(full, tmp_path_factory):
    again = contents(described(tmp_path_factory))
    assert again == contents(full)
    own = [data for name, data in again.items() if len(Path(name).parts) == 1]
    assert len(own) == 6
    assert not any(str(path).encode() in data for data in own for path in (tmp_path_factory.getbasetemp(), ROOT))
