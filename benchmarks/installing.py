"""Install the last commit outside the clone, and run it to a report: python benchmarks/installing.py [WAY...]"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WAYS = ("base", "wheel", "git")
OUTSIDE = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}


def run(folder: Path, *command: str | Path, status: int = 0) -> str:
    started_s = time.monotonic()
    done = subprocess.run(command, cwd=folder, env=OUTSIDE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != status:
        sys.exit(f"{command} ended with {done.returncode}:\n{done.stdout[-4000:]}")
    print(f"{time.monotonic() - started_s:5.0f} s  {Path(command[0]).name} {command[1]}", flush=True)
    return done.stdout


def check(way: str, folder: Path) -> None:
    # The pip that comes with Python 3.11 refuses a named requirement whose URL has no host.
    programs, source = folder / "env" / "bin", f"git+{ROOT.as_uri().replace('///', '//localhost/', 1)}"
    run(folder, sys.executable, "-m", "venv", "env")
    if way != "git":
        run(folder, programs / "pip", "wheel", "--no-deps", source)
        source = next(folder.glob("*.whl")).as_uri()
    wanted = f"wattathlon{'' if way == 'base' else '[workloads]'} @ {source}"
    run(folder, programs / "pip", "install", "--constraint", ROOT / "constraints.txt", wanted)
    wattathlon = programs / "wattathlon"
    run(folder, wattathlon, "init", "study")
    if way == "base":
        run(folder, programs / "pip", "show", "torch", status=1)
        assert "Total:" in run(folder, wattathlon, "record", "-o", "sleeping", "--", "sleep", "1")
        assert "pip install 'wattathlon[workloads]'" in run(folder, wattathlon, "run", "-d", "study", status=2)
    said = run(folder, wattathlon, "run", "-d", "study", *(["--platform", "wafer-simulated"] if way == "base" else []))
    assert (folder / "study" / "results" / "report.html").read_text().rstrip().endswith("</html>")
    print(*said.splitlines()[-2:], sep="\n")


if __name__ == "__main__":
    for way in sys.argv[1:] or WAYS:
        print(f"{way}:", flush=True)
        with tempfile.TemporaryDirectory(prefix="wattathlon-install-") as folder:
            check(way, Path(folder))
