"""Naming, checking and fetching models, against a stand-in for the hub on loopback. And which devices are metered."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from huggingface_hub import constants

from helpers import contents, gauge, write, write_study
from wattathlon.cli.prepare import prepare_models
from wattathlon.errors import InputError
from wattathlon.host import metering
from wattathlon.host.leader import Leader
from wattathlon.launch import local
from wattathlon.pipeline.request import Request
from wattathlon.record.meter import Channel, Found
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import load_plan
from wattathlon.workloads import workload_of

OLD, NEW, TOKEN = "a" * 40, "b" * 40, "hf_secretsecret"
LLAMA = {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "max_position_embeddings": 200}
OWN_CODE = {"model_type": "novel", "auto_map": {"AutoModelForCausalLM": "code.Novel"}}
SHARDS = {"model-1.safetensors": "one", "model-2.safetensors": "two"}
REPOSITORIES = {
    "org/open": {
        "config.json": json.dumps(LLAMA),
        "model.safetensors.index.json": json.dumps({"weight_map": {name: name for name in SHARDS}}),
        **SHARDS,
        "pytorch_model.bin": "pickle",
        "code.py": "raise SystemExit",
    },
    "org/gated": {"config.json": "{}", "model.safetensors": "w"},
    "org/pickled": {"config.json": json.dumps(LLAMA), "pytorch_model.bin": "pickle"},
    "org/novel": {"config.json": json.dumps(OWN_CODE), "model.safetensors": "w", "code.py": "pass"},
}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        owner, name, verb, revision, *rest = urlsplit(self.path).path.removeprefix("/api/models")[1:].split("/")
        files, commit = REPOSITORIES.get(f"{owner}/{name}"), self.server.main if revision == "main" else revision
        if files is None or (name == "gated" and verb == "resolve"):
            self._send(401, "", {"X-Error-Code": "GatedRepo" if files else "RepoNotFound"})
        elif commit not in (OLD, NEW):
            self._send(404, "", {"X-Error-Code": "RevisionNotFound"})
        elif verb == "revision":
            self._send(200, json.dumps({"id": name, "sha": commit, "siblings": [{"rfilename": one} for one in files]}))
        elif verb == "tree":
            listed = [{"type": "file", "path": one, "size": len(text), "oid": oid(text)} for one, text in files.items()]
            self._send(200, json.dumps(listed))
        else:
            self._send(200, files[rest[0]], {"X-Repo-Commit": commit, "ETag": oid(files[rest[0]])})

    do_HEAD = do_GET

    def _send(self, status, text, headers=None):
        self.send_response(status)
        for name, value in {**(headers or {}), "Content-Length": len(text)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode() if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


def oid(text):
    return hashlib.sha1(text.encode()).hexdigest()


@pytest.fixture(autouse=True)
def hub(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked, server.main = [], OLD
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        yield server
        server.shutdown()


def plan_of(folder, grid, more="", **platforms):
    study = f"platforms: here\nmodel_cache: models\nbenchmarks:\n  chat: {{workload: llm, grid: {{{grid}}}, {more}}}"
    return load_plan(write_study(folder, study, **platforms), folder, Ledger(folder / "none"))


def check(folder, grid):
    plan = plan_of(folder, grid)
    return local.check(plan, plan.jobs[0], plan.jobs[0].runs, folder)


def launched(plan, folder, monkeypatch):
    """Return the runs, meters and models of each recording that a launch would make."""
    made = []

    def record(leader, runs, raw, on_end, models, cache):
        made.append((runs, metering.wanted_on(leader._order, 0, workload_of(runs[0]).devices()), models))

    monkeypatch.setattr(Leader, "_record", record)
    local.launch(plan, plan.jobs[0], plan.jobs[0].runs, folder / "results" / "raw", print)
    return made


def test_prepare_pins_a_commit_and_then_jobs_need_no_network(tmp_path, hub, monkeypatch, capsys):
    assert any("org/open will be downloaded" in note for note in check(tmp_path, "model: org/open"))
    assert not any("safetensors" in path for path in hub.asked)
    plan = plan_of(tmp_path, "model: llama-tiny", "on_accelerator: {model: org/open}")
    prepare_models(tmp_path, Request(study=plan.path))
    assert OLD in capsys.readouterr().out
    assert json.loads((tmp_path / "config/config.models.json").read_text()) == {"org/open@main": OLD}
    snapshot = tmp_path / "config/models/models--org--open/snapshots" / OLD
    assert set(contents(snapshot)) == {"config.json", "model.safetensors.index.json", *SHARDS}
    assert not any(TOKEN.encode() in data for data in contents(tmp_path).values())
    hub.main, hub.asked = NEW, []
    assert not any("download" in note for note in check(tmp_path, "model: org/open"))
    ((_, _, models),) = launched(plan_of(tmp_path, "model: org/open"), tmp_path, monkeypatch)
    assert (models, hub.asked) == ({"org/open@main": {"folder": str(snapshot), "commit": OLD}}, [])
    # A download that was cut short is finished, and at the pinned commit.
    (snapshot / "model-2.safetensors").unlink()
    assert launched(plan_of(tmp_path, "model: org/open"), tmp_path, monkeypatch)[0][2] == models
    assert (snapshot / "model-2.safetensors").read_text() == "two"


@pytest.mark.parametrize(
    ("grid", "said"),
    [
        ("model: org/nonesuch", "org/nonesuch: it is no folder, and Hugging Face has no such model.*Check the name"),
        ("model: org/gated", "org/gated: it is gated. Accept its terms"),
        ("model: org/open, revision: v9", "no revision 'v9'"),
        ("model: org/pickled", "no safetensors weights"),
        ("model: org/novel", "code of its own.*trust_remote_code: true"),
        ("model: org/open, prompt_tokens: [8, 185]", "come to 201, beyond its context of 200. Shorten"),
        ("model: llama-2-7b, prompt_tokens: 4096", "beyond llama-2-7b's context of 4096"),
        ("model: org/open, layers: 2", "a shape of its own. Remove layers"),
        ("model: llama-3-8b", "Did you mean 'llama-3.1-8b'"),
        ("model: ./absent", "there is no folder .*absent"),
        ("model: ./empty", "has no config.json"),
        ("model: ./bare", "has no model.safetensors"),
        ("model: ./bert", "BertForMaskedLM is no causal language model"),
        ("model: ./bert, revision: v1", "a folder has no revision"),
        ("compile: always", "'always' is not valid"),
    ],
)
def test_a_model_that_cannot_run_is_named_before_the_sweep(tmp_path, grid, said):
    (tmp_path / "empty").mkdir()
    write(tmp_path / "bare/config.json", json.dumps(LLAMA))
    write(tmp_path / "config/bert/config.json", '{"model_type": "bert", "architectures": ["BertForMaskedLM"]}')
    write(tmp_path / "config/bert/model.safetensors", "")
    with pytest.raises(InputError, match=rf"config\.yaml.*benchmarks\.chat.*{said}"):
        check(tmp_path, grid)


def test_a_models_code_is_fetched_only_when_it_is_trusted(tmp_path, monkeypatch):
    launched(plan_of(tmp_path, "model: org/novel, trust_remote_code: true"), tmp_path, monkeypatch)
    assert list(tmp_path.glob("config/models/*/snapshots/*/code.py"))


def test_with_no_network_the_remedy_is_prepare(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=r"not in the cache.*run: wattathlon prepare"):
        check(tmp_path, "model: org/open")


def test_switches_and_limits_leave_a_runs_id_alone(tmp_path):
    def runs(grid):
        return plan_of(tmp_path, f"model: llama-2-7b, {grid}").jobs[0].runs

    assert runs("compile: false, idle: off, context_tokens: 9999, replicas: 1") == runs("")
    assert "context_tokens" not in runs("")[0].parameters
    assert [run.parameters["compile"] for run in runs("compile: [true, on]")] == ["on"]


def test_each_layout_is_metered_on_just_its_own_devices(tmp_path, monkeypatch):
    def probe(device):
        if device == "cuda:3":
            raise InputError("there is no such device")
        return device, f"GPU-{device[-1]}"

    monkeypatch.setattr(metering, "probe", probe)
    meter = {f"GPU-{n}": gauge(source="nvml", sensor=f"GPU-{n}") for n in range(3)}
    monkeypatch.setattr(
        metering, "discover", lambda wanted: {"nvml": Found([Channel(meter[wanted.device_uuid], float)])}
    )
    plan = plan_of(tmp_path, "tensor_parallel: [1, 2, 4]", "repeats: 2", here="device: cuda:1")
    found = [
        (runs[0].repeat, sorted(run.parameters.get("tensor_parallel", 1) for run in runs), one.device_uuid, one.sensors)
        for runs, one, _ in launched(plan, tmp_path, monkeypatch)
    ]
    assert [repeat for repeat, *_ in found] == [0, 0, 1, 1]
    assert sorted(found[:2]) == [(0, [1, 4], "GPU-1", {}), (0, [2], "GPU-1", {"nvml": ["GPU-2"]})]
