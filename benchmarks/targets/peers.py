"""The peers' own environment, and the stand-in GPUs that every side reads."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).parents[2]
PINS = Path(__file__).with_name("peers.txt")
HOME = ROOT / ".peers"
GPUS = 4


def peers_python() -> Path:
    """Install the peers, unless an earlier run has."""
    python, installed = HOME / "bin" / "python", HOME / "installed.txt"
    wanted = f"{sys.version}\n{PINS.read_text()}"
    if not installed.exists() or installed.read_text() != wanted:
        print(f"Installing the peers into {HOME}", file=sys.stderr)
        venv.create(HOME, clear=True, symlinks=True, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-deps", "-r", PINS], check=True, stdout=2)
        installed.write_text(wanted)
    return python


def stand_in_gpus(folder: Path) -> dict[str, str]:
    """Return a whole environment, so that no setting of the user's reaches a side."""
    library, source = folder / "libnvidia-ml.so.1", ROOT / "tests" / "stand_ins" / "nvml.c"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", library, source, "-lm"], check=True)
    # CodeCarbon looks for GPUs only where this command succeeds.
    (folder / "nvidia-smi").write_text("#!/bin/sh\n")
    (folder / "nvidia-smi").chmod(0o755)
    path = f"{folder}{os.pathsep}{os.environ['PATH']}"
    return {"PATH": path, "HOME": str(folder), "LD_LIBRARY_PATH": str(folder), "STAND_IN_GPUS": str(GPUS)}
