"""Planning a large study, and finding nothing to do in it, beside Snakemake on an empty workflow."""

import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.targets.measuring import Row, cost_of, in_turns

RUNS = 10_000
ROUNDS = 3
MOST = 3
MANY_RUNS = Path(__file__).parents[2] / "tests" / "many_runs.py"
RUN = [sys.executable, "-m", "wattathlon", "run"]
SNAKEMAKE = [sys.executable, "-m", "snakemake", "--cores", "all", "--scheduler", "greedy"]


def rows(folder: Path) -> Iterator[Row]:
    empty, pending, finished = (folder / name for name in ("empty", "pending", "finished"))
    empty.mkdir()
    (empty / "Snakefile").write_text("rule all:\n    input: []\n")
    cost_of([sys.executable, MANY_RUNS, finished, str(RUNS)])
    shutil.copytree(finished / "config", pending / "config")
    # The check before measuring asks this host for each platform's device.
    for platform in (pending / "config" / "platforms").iterdir():
        platform.write_text(platform.read_text().replace("device: cuda", "device: cpu"))
    with (finished / "config" / "config.yaml").open("a") as study:
        study.write("analysis: {most_figures: 10}\n")  # Drawing would only lengthen the set-up.
    cost_of([*RUN, "-d", finished])
    sides = {
        "snakemake": partial(_seconds, SNAKEMAKE, empty, ""),
        "pending": partial(_seconds, [*RUN, "-n"], pending, f"To measure or import: {RUNS} run(s)."),
        "finished": partial(_seconds, RUN, finished, f"Runs: {RUNS} complete"),
    }
    taken_s = {name: median(all_s) for name, all_s in in_turns(sides, ROUNDS).items()}
    if "Nothing to be done" not in (finished / ".snakemake" / "wattathlon.log").read_text():
        raise RuntimeError("The finished study had something to do.")
    beside = f"Snakemake on an empty workflow, {taken_s['snakemake']:.1f} s"
    for name, what in ("pending", "Planning"), ("finished", "Finding nothing to do in"):
        ratio = taken_s[name] / taken_s["snakemake"]
        yield Row(f"{what} {RUNS:,} runs", f"{taken_s[name]:.1f} s", beside, f"{ratio:.2f}", f"≤ {MOST}", ratio <= MOST)


def _seconds(command: list[str], folder: Path, expected: str) -> float:
    cost = cost_of(command, folder=folder)
    if expected not in cost.output:
        raise RuntimeError(f"{command} did not print {expected!r}:\n{cost.output}")
    return cost.wall_s
