"""A pytest plug-in that keeps what the tests give to the parsers. It skips a test that starts a process or connects."""

import json
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchmarks.fuzz.cases import OPTIONS, ROOT, Case, packed
from wattathlon.files import digest

TESTS = (
    *("accelerator_logs", "cerebras", "host_logs", "mlperf", "mlperf_training", "prometheus_replies"),
    *("redfish_logs", "slurm_dcdb", "study_files", "summaries", "tables", "text_phases"),
)
VARIABLE = "FUZZ_SEEDS"
LARGEST_BYTES = 16_000
MOST_PER_TEST = 12
MOST_PER_TARGET = 100
_found: dict[str, dict[str, dict[bytes, None]]] = defaultdict(lambda: defaultdict(dict))


def gather(folder: Path) -> None:
    tests = [f"tests/test_{name}.py" for name in TESTS]
    command = [sys.executable, "-m", "pytest", "-q", "--tb=no", "-rN", "-p", __name__, "-p", "no:cacheprovider", *tests]
    subprocess.run(command, cwd=ROOT, env=os.environ | {VARIABLE: str(folder), "CI": ""}, stdout=sys.stderr)


def pytest_collection_finish() -> None:
    import pytest

    from wattathlon.readers import formats
    from wattathlon.study.document import Document

    def stop(event: str, _: object) -> None:
        if event in ("subprocess.Popen", "socket.connect") and "PYTEST_CURRENT_TEST" in os.environ:
            pytest.skip()

    sys.addaudithook(stop)
    _watch(formats, "read", _keep_log)
    _watch(Document, "__init__", _keep_yaml)


def pytest_sessionfinish() -> None:
    """Take from each test in turn, so that one with many cases does not crowd out the others."""
    for name, by_test in _found.items():
        ranked = sorted((rank, data) for own in by_test.values() for rank, data in enumerate(own))
        folder = Path(os.environ[VARIABLE], name)
        folder.mkdir(parents=True, exist_ok=True)
        for _, data in ranked[:MOST_PER_TARGET]:
            (folder / digest(data.decode())).write_bytes(data)


def _watch(owner: Any, name: str, keep: Callable[..., None]) -> None:
    original = getattr(owner, name)

    def watched(*arguments: Any, **named: Any) -> Any:
        with suppress(OSError):
            keep(*arguments)
        return original(*arguments, **named)

    setattr(owner, name, watched)


def _keep(name: str, case: Case) -> None:
    own = _found[name][os.environ.get("PYTEST_CURRENT_TEST", "").partition("[")[0]]
    if sum(map(len, case.values())) <= LARGEST_BYTES and len(own) < MOST_PER_TEST:
        own[packed(case)] = None


def _keep_log(name: str, files: dict[str, Path], zone: str | None, layout: Any) -> None:
    top = Path(os.path.commonpath([path.parent for path in files.values()]))
    if not top.is_relative_to(ROOT.parent / "shared"):
        case = {path.relative_to(top).as_posix(): path.read_bytes() for path in files.values()}
        options = {"zone": zone, "layout": layout.plain().model_dump(mode="json", exclude_defaults=True)}
        name = "results" if layout.summary else name
        _keep(name, case | {OPTIONS: json.dumps(options).encode()})


def _keep_yaml(_: object, path: Path) -> None:
    is_platform = "platforms" in path.parts
    _keep("platform-yaml" if is_platform else "study-yaml", {"given.yaml": path.read_bytes()})
