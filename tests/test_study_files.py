import json
import textwrap

import pytest

from helpers import ROOT, cli, mlperf_run, write, write_study
from wattathlon.errors import InputError
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import load_plan
from wattathlon.study.schemas import schemas

STUDY = """\
seed: 1
repeats: 2
platforms: [here]
benchmarks:
  chat:
    workload: llm
    grid:
      batch_size: [1, 2]
      prompt_tokens: [8, 16]
    exclude:
      - {batch_size: 2, prompt_tokens: 16}
"""
GPU = json.dumps({"auto": {"name": "cuda:0", "uuid": "GPU-aa"}})


def plan_of(folder, study=STUDY, **platforms):
    return load_plan(write_study(folder, study, **platforms), folder, Ledger(folder / "results" / "raw"))


def ids(plan):
    return {run.id for job in plan.jobs for run in job.runs}


def test_the_grid_less_its_exclusions_is_run_one_repeat_at_a_time(tmp_path):
    runs = plan_of(tmp_path).jobs[0].runs
    assert [run.repeat for run in runs] == [0, 0, 0, 1, 1, 1]
    points = sorted((run.parameters["batch_size"], run.parameters["prompt_tokens"]) for run in runs[:3])
    assert points == [(1, 8), (1, 16), (2, 8)]


SERVICES = """\
platforms: [a, b]
benchmarks:
  chat:
    workload: endpoint
    grid: {model: m, url: "https://a.invalid/v1"}
"""
TWO = {"a": "device: cpu", "b": "device: cpu"}


def test_on_platform_changes_the_runs_of_that_platform_alone(tmp_path):
    before = plan_of(tmp_path, SERVICES, **TWO).jobs
    own = "    on_platform: {b: {url: 'https://b.invalid/v1', served_model: M, concurrency: [1, 2]}}"
    a, b = plan_of(tmp_path, SERVICES + own, **TWO).jobs
    assert a.runs == before[0].runs
    assert "served_model" not in a.runs[0].parameters
    assert [(run.parameters["url"], run.parameters["model"]) for run in b.runs] == [("https://b.invalid/v1", "m")] * 2


@pytest.mark.parametrize(
    ("benchmark", "said"),
    [
        ("workload: idle, on_platform: {c: {}}", r"on_platform\.c.*no platform named 'c'"),
        ("workload: idle, platforms: [a], on_platform: {b: {}}", r"on_platform\.b.*no platform named 'b'"),
        ("workload: endpoint, on_platform: {b: {ulr: x}}", r"on_platform\.b\.ulr.*'url'"),
        ("workload: endpoint, on_platform: {a: {url: 'http://a.invalid', model: m}}", "on b, which.*needs `url`"),
        ("workload: command, command: 'echo {x}', on_platform: {a: {x: 1}}", "on b, which.*needs {x}"),
        ("workload: command, command: echo, on_platform: {a: {x: [1, 2]}}", r"on_platform\.a\.x.*does not use it"),
    ],
)
def test_a_bad_on_platform_is_refused_with_its_place(tmp_path, benchmark, said):
    with pytest.raises(InputError, match=said):
        plan_of(tmp_path, f"platforms: [a, b]\nbenchmarks: {{one: {{{benchmark}}}}}", **TWO)


def test_run_ids_never_change_between_releases(tmp_path):
    study = """
        platforms: here
        benchmarks:
          idle: {workload: idle}
          llm: {workload: llm}
          training: {workload: training}
          primitive: {workload: primitive}
          own: {workload: command, command: 'sleep {s}', grid: {s: 1}}
    """
    released = ["79936dd74ae1c724", "66b79aabfc479a89", "ce89583a30af1171", "14e08cce722f6f90", "93430ef283770fea"]
    assert [job.runs[0].id for job in plan_of(tmp_path, study).jobs] == released


@pytest.mark.parametrize(
    ("old", "new"),
    [("chat", "talk"), ("[1, 2]", "[2, '1', 1.0]"), ("    grid:\n", "    grid:\n      precision: float32\n")],
)
def test_ids_do_not_depend_on_names_order_or_spelling(tmp_path, old, new):
    assert ids(plan_of(tmp_path, STUDY.replace(old, new), here="device: cpu\nrate_hz: 5")) == ids(plan_of(tmp_path))


def test_ids_depend_on_seed_platform_name_and_device(tmp_path):
    others = [plan_of(tmp_path, STUDY.replace("seed: 1", "seed: 2"))]
    others += [plan_of(tmp_path, here=text) for text in ("{device: cpu, name: there}", "device: cuda")]
    assert [ids(other) & ids(plan_of(tmp_path)) for other in others] == [set()] * 3


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"# Größe\n---\n{text}...\n".encode("cp1252"),
        lambda text: textwrap.indent(text, "  ").encode(),
    ],
)
def test_a_study_as_people_save_it_gives_the_same_runs(tmp_path, saved):
    clean = plan_of(tmp_path)
    clean.path.write_bytes(saved(STUDY))
    assert ids(load_plan(clean.path, tmp_path, Ledger(tmp_path / "none"))) == ids(clean)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("repeats", "repeets", r":2: repeets: unknown key. Did you mean 'repeats'"),
        ("    workload", "    worklod", r":6: benchmarks.chat.worklod: unknown key. Did you mean 'workload'"),
        ("seed: 1", "measure: {warmup: 1}", r":1: measure.warmup: unknown key. Did you mean 'warmup_s'"),
        ("repeats: 2", "repeats: two", r":2: repeats: input should be a valid integer, but is 'two'"),
        ("repeats: 2", "repeats: true", r":2: repeats: input should not be true"),
        ("repeats: 2", "repeats: 0", r":2: repeats: input should be greater than or equal to 1"),
        ("repeats: 2", "seed: 2", r":2: not valid YAML: .*duplicate key"),
        ("  chat", "\tchat", r":5: not valid YAML.*not tabs"),
        ("[here]", "[her]", r":3: platforms\[0\]: no platform is named 'her'. Did you mean 'here'"),
        ("[here]", "[here, here]", r"platforms\[1\]: a second platform"),
        ("[here]", "[]", r"platforms: it is empty"),
        ("llm", "lmm", r":6: benchmarks.chat.workload: .* Did you mean 'llm'"),
        ("batch_size: [", "batchsize: [", r":8: benchmarks.chat.grid.batchsize: .* Did you mean 'batch_size'"),
        ("[1, 2]", "[]", r":8: benchmarks.chat.grid.batch_size: .*grid is empty"),
        ("[1, 2]", "[1, 2.5]", r":8: .*batch_size: input should be a valid integer, but is 2.5"),
        ("[1, 2]", "1, 2", r":8: .*batch_size: input should be a valid integer, but is '1, 2'"),
        ("[1, 2]", "[0]", r":8: .*greater than or equal to 1"),
        ("batch_size: [1, 2]", "precision: flaot16", r"precision: 'flaot16' is not valid. Did you mean 'float16'"),
        ("batch_size: [1, 2]", "model: lama-tiny", r"model: .* Did you mean 'llama-tiny'"),
        ("batch_size: [1, 2]", "heads: 7", r"grid: width 256 does not give 7 heads"),
        ("batch_size: [1, 2]", "repeats: 7", r"Put it beside `workload`"),
        ("{batch_size: 2, prompt_tokens: 16}", "{batch: 2}", r":11: .*exclude\[0\].batch: .*'batch_size'"),
        ("{batch_size: 2, prompt_tokens: 16}", "{batch_size: [1, 2]}", r"exclude: it leaves the grid empty"),
        ("    exclude:", "    platforms: [hear]\n    exclude:", r"platforms\[0\]: .* Did you mean 'here'"),
        (STUDY, "", r"expected one document"),
    ],
)
def test_a_bad_study_names_file_key_cause_and_remedy(tmp_path, old, new, said):
    with pytest.raises(InputError, match=rf"config\.yaml.*{said}"):
        plan_of(tmp_path, STUDY.replace(old, new))


@pytest.mark.parametrize(
    ("platform", "said"),
    [
        ("devcie: cpu", r":1: devcie: unknown key. Did you mean 'device'"),
        ("device: cdua", r":1: device: .* Did you mean 'cuda'"),
        ("meters: {gpu: {parnt: node}}", r"meters.gpu.parnt: unknown key. Did you mean 'parent'"),
        ("meters: {gpu: {source: nvlm}}", r"meters.gpu.source: .* Did you mean 'nvml'"),
        ("meters: {node: {}, gpu: {parent: nod}}", r"meters.gpu.parent: no meter is named 'nod'. Did you mean 'node'"),
        ("meters: {a: {parent: b}, b: {parent: a}}", r"meters.a.parent: the meters form a cycle: a -> b -> a"),
        ("meters: {a: {parent: a}}", r"cycle: a -> a"),
        ("meters: [a, b]", r"meters: expected indented"),
        ("logs: [{path: gone, benchmark: b}]", r"logs\[0\].path: .*gone: No such file"),
        ("logs: [{path: '${UNSET_FOLDER}/a', benchmark: b}]", r"UNSET_FOLDER is not set"),
        ("logs: [{pth: a, benchmark: b}]", r"logs\[0\].pth: unknown key. Did you mean 'path'"),
        ("logs: [{path: run, benchmark: b}, {path: ./run, benchmark: c}]", r"the same log is listed"),
        ("{launcher: local, logs: [{path: run, benchmark: b}]}", r"logs or a launcher"),
    ],
)
def test_a_bad_platform_names_file_key_cause_and_remedy(tmp_path, platform, said):
    mlperf_run(tmp_path / "config" / "platforms" / "run")
    with pytest.raises(InputError, match=rf"here\.yaml.*{said}"):
        plan_of(tmp_path, "platforms: here" if "logs" in platform else STUDY, here=platform)


@pytest.mark.parametrize(
    ("benchmark", "said"),
    [
        ("grid: {size: 1}", "needs one"),
        ("command: 'train {sise}', grid: {size: [1, 2]}", "Did you mean 'size'"),
        ("command: train, grid: {size: [1, 2]}", "does not use it"),
        ("command: 'train {lr}'", "{lr} is not a parameter"),
        ("command: train | tee log", "no shell runs it"),
        ("command: 'train \"a'", "quoting"),
        ("grid: {command: [train, it]}", "beside `workload`"),
        ("command: train, grid: {}", "the grid is empty"),
    ],
)
def test_a_bad_command_is_refused(tmp_path, benchmark, said):
    with pytest.raises(InputError, match=said):
        plan_of(tmp_path, f"platforms: here\nbenchmarks: {{own: {{workload: command, {benchmark}}}}}")


def test_zeros_that_a_number_would_lose_reach_a_command(tmp_path):
    study = (
        "platforms: here\nbenchmarks: {own: {workload: command, command: 'a {v}', grid: {v: [3.10, 3.1, 007, 1.0]}}}"
    )
    assert sorted(str(run.parameters["v"]) for run in plan_of(tmp_path, study).jobs[0].runs) == [
        "007",
        "1.0",
        "3.1",
        "3.10",
    ]
    assert plan_of(tmp_path, STUDY.replace("seed: 1", "seed: 010\nmeasure: {warmup_s: 0.50}")).study.seed == 10


def test_the_default_study_grows_with_an_accelerator_and_keeps_to_it(tmp_path, monkeypatch):
    def llm(answers):
        monkeypatch.setenv("WATTATHLON_DEVICES", answers)
        plan = load_plan(ROOT / "config" / "config.yaml", ROOT, Ledger(tmp_path))
        parameters = next(job for job in plan.jobs if job.benchmark == "llm").runs[0].parameters
        return parameters["device"], parameters["model"]

    no_gpu = json.dumps({"auto": {"name": "cpu", "uuid": None}})
    assert llm(no_gpu) == ("cpu", "llama-tiny")
    assert llm(GPU) == ("cuda", "llama-400m")
    header = json.loads((ROOT / "tests/formats/recording-1/recording.json").read_text())
    write(tmp_path / "r" / "recording.json", json.dumps({**header, "platform": "local", "device": "cuda:0"}))
    assert llm(no_gpu) == ("cuda", "llama-400m")


@pytest.mark.parametrize(
    ("study", "platform", "arguments", "said"),
    [
        (STUDY.replace("seed", "sed"), "device: cpu", [], "Did you mean 'seed'"),
        (STUDY, "device: cpu", ["--platform", "her"], "Did you mean 'here'"),
        (STUDY, "device: cpu", ["--benchmark", "cat"], "Did you mean 'chat'"),
        (STUDY, "device: cuda:99", [], "here.yaml: device: PyTorch"),
        (STUDY, "{device: cpu, meters: {pdu: {}}}", [], "here.yaml: meters.pdu: no readable meter"),
        (STUDY + "  own: {workload: command, command: no-such-program}", "device: cpu", [], "not a program"),
    ],
)
def test_bad_input_exits_with_2_before_anything_is_measured(tmp_path, study, platform, arguments, said):
    write_study(tmp_path, study, here=platform)
    assert said in cli("run", "-d", tmp_path, *arguments, status=2).stderr
    assert not (tmp_path / "results").exists()


def test_init_writes_a_study_that_plans_and_overwrites_nothing(tmp_path):
    cli("init", tmp_path / "new")
    assert "To measure or import: 44 run(s)" in cli("run", "-d", tmp_path / "new", "-n").stdout
    assert not (tmp_path / "new" / "results").exists()
    mine = write(tmp_path / "new" / "config" / "config.yaml", "mine")
    cli("init", tmp_path / "new", status=2)
    assert mine.read_text() == "mine"


def test_the_schema_files_match_the_models():
    for name, schema in schemas().items():
        assert json.loads((ROOT / "workflow" / "schemas" / name).read_text()) == schema, "run: make schemas"


def test_a_name_that_the_locale_lacks_is_printed_as_an_escape(tmp_path):
    study = write_study(tmp_path, STUDY)
    study.write_bytes(STUDY.replace("chat", "zoë").encode())
    assert "zo\\xeb" in cli("status", "-d", tmp_path, env={"PYTHONIOENCODING": "ascii"}).stdout


def test_a_data_folder_has_one_set_of_runs_however_it_is_spelt(tmp_path):
    spellings = ["my photos", "my photos/", "./my photos", "synthetic/", "./synthetic", "./~a", "~/a/", "synthetic"]
    study = f"platforms: here\nbenchmarks: {{net: {{workload: training, grid: {{data: {json.dumps(spellings)}}}}}}}"
    found = [run.parameters.get("data", "") for run in plan_of(tmp_path, study).jobs[0].runs]
    assert sorted(found) == ["", "./synthetic", "./~a", "my photos", "~/a"]
