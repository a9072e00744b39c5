"""The files of a study: its YAML, its models and tokens, and its archive."""

import hashlib
import io
import re
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from benchmarks.fuzz.cases import ARCHIVE, ROOT, Case, NotAnInput, Target, case_of, members, written, zipped
from wattathlon.archive import differences, layout, reading, rewriting, versions
from wattathlon.archive.planning import sealed_plan
from wattathlon.archive.private_names import Names
from wattathlon.archive.secrets import Secrets
from wattathlon.files import read_json
from wattathlon.launch import model_files
from wattathlon.launch.models import Models
from wattathlon.study import plan_checks
from wattathlon.study.datasets import Dataset
from wattathlon.study.document import Document
from wattathlon.workloads.base import Pretrained
from wattathlon.workloads.training import tokens

GIVEN = "given.yaml"
STUDY = "platforms: [here, given]\nbenchmarks:\n  nap: {workload: idle}\n"
PLATFORM = f"config/platforms/{GIVEN}"
PLATFORM_NAMES = {"here", "lab", *(path.stem for path in ROOT.glob("config/platforms/**/*.yaml"))}
MOST_RUNS = 1000
"""In place of the stated limit, whose runs would take longer to plan than an input may."""


def _plan(files: dict[str, bytes | str], folder: Path) -> None:
    files = case_of({"config/config.yaml": STUDY, **files})
    named = PLATFORM_NAMES & set(re.findall(r"[\w-]+", files["config/config.yaml"].decode("latin-1")))
    written({f"config/platforms/{name}.yaml": b"device: cpu" for name in named} | files, folder)
    with patch.object(plan_checks, "MOST_RUNS", MOST_RUNS):
        sealed_plan(folder).model_dump_json()


def study(case: Case, folder: Path) -> None:
    _plan({"config/config.yaml": case[GIVEN]}, folder)


def platform(case: Case, folder: Path) -> None:
    _plan({PLATFORM: case[GIVEN]}, folder)


def lists(case: Case, folder: Path) -> None:
    """A dataset's list of files, and the platforms that were merged."""
    _plan({PLATFORM: "dataset: ../list.yaml\nlogs: [{path: '*', benchmark: b}]", **case}, folder)
    Document(folder / "config/list.yaml").parse(Dataset).pins()


def archive(case: Case, folder: Path) -> None:
    """Mostly its files are changed, and get their checksums afterwards."""
    if "archive.zip" not in case:
        sums = "".join(f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in case.items())
        case = {"archive.zip": zipped({layout.SUMS: sums.encode(), **case})}
    with reading.opened(written(case, folder)[0]) as opened:
        versions.differences(read_json(opened / layout.MANIFEST))


def archived_table(case: Case, folder: Path) -> None:
    (name,) = case
    stated, derived = written({"stated": case[name], "derived": members(ARCHIVE, name)[""]}, folder)
    header = derived.read_text().partition("\n")[0].split(",")
    list(differences.in_table(name, stated, derived, [one for one in header if not one.endswith(("_j", "_s"))]))


def privacy(case: Case, folder: Path) -> None:
    """What `archive --anonymise` does to each file: search it for secrets and names, and edit it in place."""
    secrets, names = Secrets(), Names()

    def see(text: str, keys: tuple[str, ...]) -> str:
        secrets.see(text, keys)
        names.see(text, keys)
        return text.replace("alpha", "host-1")

    for path in written(case, folder):
        with suppress(rewriting.Opaque):
            rewriting.rewritten(path, see)


def model(case: Case, folder: Path) -> None:
    written(case, folder)
    model_files.lacking_weights(folder)
    Models._pins(SimpleNamespace(pins_path=folder / "pins.json"))
    model_files.check_config(Pretrained("model", "", 64, False), folder / model_files.CONFIG)


def token_file(case: Case, folder: Path) -> None:
    header = case.get("header")
    data = case["tokens.npy"] if header is None else tokens.NPY_MAGIC + b"\1\0" + _sized(header) + bytes(range(64))
    written({"tokens.npy": data}, folder)
    tokens._sequences(folder, SimpleNamespace(sequence_tokens=2, vocabulary=2**64, model="m"), None, 1).check()


def _sized(header: bytes) -> bytes:
    if len(header) >= 2**16:
        raise NotAnInput
    return len(header).to_bytes(2, "little") + header


def _shipped(pattern: str, name: str = GIVEN) -> list[Case]:
    return [{name: path.read_bytes()} for path in sorted(ROOT.glob(pattern)) if path.stat().st_size < 10_000]


def _studies() -> list[Case]:
    """Each shipped study, with its platforms by their names."""
    texts = [case[GIVEN] for case in _shipped("config/studies/*.yaml") + _shipped("config/config.yaml")]
    own = [re.sub(rb"[\w./-]+/([\w-]+)\.yaml", rb"\1", text) for text in texts]
    return [{GIVEN: text} for text in [*own, members(ARCHIVE)["config/config.yaml"]]]


def _lists() -> list[Case]:
    merged = {"config/merged.yaml": members(ARCHIVE)["config/merged.yaml"]}
    return [case | merged for case in _shipped("resources/datasets/*.yaml", "config/list.yaml")]


def _archives() -> list[Case]:
    every = members(ARCHIVE)
    some = {name: every[name] for name in every if name == layout.MANIFEST or name.startswith("results/raw/log-")}
    sums = b"".join(line for line in every[layout.SUMS].splitlines(True) if line[66:-1].decode() in some)
    return [some, some | {layout.SUMS: sums}, {"archive.zip": zipped(some | {layout.SUMS: sums})}]


def _archived(*suffixes: str) -> list[Case]:
    own = members(ARCHIVE).items()
    return [{name: content} for name, content in own if name.endswith(suffixes) and len(content) < 5000]


def _private() -> list[Case]:
    log = "host,user,watts\nalpha.example.org,ann,5\nssh ann@alpha password=x7Kq2 /home/ann n[1-3] 10.1.2.3 https://a:b@c/\n"
    said = "ssh: &a 'ann@alpha'\nmeters:\n  m: {command: [x, --token, abc], host: \"alpha\"}\nnodes: n[1-4]\n"
    return [case_of({"logs/log": log}), case_of({GIVEN: said}), *_archived(".json", ".jsonl", ".yaml", "test.csv")]


def _models() -> list[Case]:
    rope = {"factor": 2.0, "original_max_position_embeddings": 64, "rope_type": "yarn"}
    config = {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "n_positions": 128, "rope_scaling": rope}
    others = {model_files.WEIGHTS_INDEX: {"weight_map": {"a": "one.safetensors"}}, "pins.json": {"m@main": "a" * 40}}
    nested = {"model_type": "x", "text_config": config, "auto_map": {"AutoModelForCausalLM": "a.B"}}
    return [case_of({model_files.CONFIG: one, **others}) for one in (config, nested)]


def _token_files() -> list[Case]:
    data = io.BytesIO()
    np.save(data, np.arange(8, dtype="int32").reshape(2, 4))
    return [{"tokens.npy": data.getvalue()}, {"header": b'{"descr": "<u2", "fortran_order": 0, "shape": [2, 4]}'}]


TARGETS = {
    "study-yaml": Target(study, _studies),
    "platform-yaml": Target(platform, lambda: _shipped("config/platforms/**/*.yaml")),
    "list-yaml": Target(lists, _lists),
    "archive": Target(archive, _archives),
    "archived-table": Target(archived_table, lambda: _archived(".nap.csv", "runs.csv", "energy.csv")),
    "privacy": Target(privacy, _private),
    "model-files": Target(model, _models),
    "tokens": Target(token_file, _token_files),
}
