"""Stop a small study at seeded moments, and run it again each time: python benchmarks/survival.py [COUNT [SEED]]

A signal that finds nothing to stop does not count, and the next seed takes its place.
"""

import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import kills

from helpers import cli

AT_ONCE = 2
MISSED = "missed"


def lengths_s(folder: Path) -> tuple[float, float]:
    """Return how long an undisturbed study takes to its last recording, and to its end."""
    variables, started_s = kills.small_study(folder), time.time()
    cli("run", "-d", folder, env=variables)
    recorded_s = max(path.stat().st_mtime for path in (folder / "results" / "raw").rglob("*"))
    return recorded_s - started_s, time.time() - started_s


def outcome(top: Path, measuring_s: float, whole_s: float, seed: int) -> tuple[str, str]:
    folder = top / str(seed)
    try:
        way, was_running, finished = kills.trial(folder, seed, measuring_s, whole_s)
    except Exception:
        print(f"Seed {seed} failed, in {folder}:\n{traceback.format_exc()}", flush=True)
        return "any", "FAILED"
    shutil.rmtree(folder)
    return way, MISSED if not was_running else "after measuring" if finished == 4 else "while measuring"


def main() -> None:
    count, first = (int(text) for text in [*sys.argv[1:], *["100", "0"][len(sys.argv) - 1 :]])
    top = Path(tempfile.mkdtemp(prefix="wattathlon-kills-"))
    with ProcessPoolExecutor(AT_ONCE) as pool:
        measuring_s, whole_s = min(pool.map(lengths_s, [top / f"whole-{number}" for number in range(AT_ONCE)]))
        print(f"Undisturbed, it measures for {measuring_s:.0f} s of {whole_s:.0f} s.", flush=True)
        found, seeds = Counter(), range(first, first + count)
        while seeds:
            outcomes = list(pool.map(partial(outcome, top, measuring_s, whole_s), seeds))
            found.update(one for one in outcomes if one[1] != MISSED)
            seeds = range(seeds.stop, seeds.stop + count - found.total())
    print(f"{count} of the seeds from {first} to {seeds.stop - 1} stopped a running study.")
    for (way, when), times in sorted(found.items()):
        print(f"{way}, {when}: {times}")
    if found["any", "FAILED"]:
        sys.exit(1)
    shutil.rmtree(top)


if __name__ == "__main__":
    main()
