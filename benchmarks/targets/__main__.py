"""Measure the targets and print their table: python -m benchmarks.targets [PART...]"""

import os
import platform
import sys
import tempfile
from importlib import import_module
from pathlib import Path

PARTS = ("recorder", "overhead", "readers", "attribution", "planning", "rederiving")


def main() -> None:
    chosen = sys.argv[1:] or PARTS
    if unknown := set(chosen) - set(PARTS):
        sys.exit(f"No part is named {', '.join(sorted(unknown))}. Choose from: {', '.join(PARTS)}.")
    print(f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| What | Wattathlon | Beside | Ratio | Target | Met |", "|" + " --- |" * 6, sep="\n", flush=True)
    for part in chosen:
        with tempfile.TemporaryDirectory(prefix="wattathlon-bench-") as folder:
            for row in import_module(f"benchmarks.targets.{part}").rows(Path(folder)):
                cells = [row.what, row.ours, row.beside, row.ratio, row.target, "yes" if row.met else "**no**"]
                print("|", " | ".join(cells), "|", flush=True)


main()
