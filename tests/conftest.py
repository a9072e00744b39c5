import json
import os
import shutil
import subprocess

import pytest
from hypothesis import settings

from helpers import ROOT
from unexplained import _every_column_is_explained  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


SLOWEST_FIRST = (
    "test_workflow_changes",
    "test_slurm",
    "test_manual",
    "test_workflow",
    "test_telemetry",
    "test_survival",
    "test_mlperf",
    "test_ssh",
    "test_privacy",
    "test_recording",
    "test_nvml",
    "test_training",
    "test_public_study",
    "test_llm",
)


def pytest_collection_modifyitems(items):
    """Each worker takes a whole file, so a slow one that began last would leave the other worker idle."""
    ranks = {name: rank for rank, name in enumerate(SLOWEST_FIRST)}
    items.sort(key=lambda item: ranks.get(item.path.stem, len(ranks)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"A skip is a failure in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WATTATHLON_HOST_LOCK", str(tmp_path_factory.mktemp("lock") / "host.lock"))
        for name in ("CUDA_VISIBLE_DEVICES", "WATTATHLON_RECORDING", "WATTATHLON_DEVICES", "RANK"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def public_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public telemetry is not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def nvml(tmp_path_factory):
    """The environment in which the real pynvml loads the stand-in library."""
    if not shutil.which("cc") or os.uname().sysname != "Linux":
        pytest.skip("the stand-in NVML library needs Linux and a C compiler")
    folder = tmp_path_factory.mktemp("nvml")
    source = ROOT / "tests" / "stand_ins" / "nvml.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "libnvidia-ml.so.1", source, "-lm"], check=True)
    return {"LD_LIBRARY_PATH": str(folder)}


@pytest.fixture(scope="session")
def python38():
    python = os.environ.get("WATTATHLON_TEST_PYTHON38")
    if not python:
        pytest.skip("WATTATHLON_TEST_PYTHON38 does not name a Python 3.8")
    return python


@pytest.fixture(scope="module")
def _one_thread():
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def marked(tmp_path, monkeypatch):
    """Return what reads the begin and the end of each phase that this process has marked so far."""
    (tmp_path / "phases").mkdir()
    monkeypatch.setenv("WATTATHLON_RECORDING", str(tmp_path))

    def read():
        events = [json.loads(line) for path in tmp_path.glob("phases/*") for line in path.read_text().splitlines()]
        return list(zip(events[1::2], events[2::2], strict=True))

    return read
