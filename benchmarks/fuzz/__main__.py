"""Fuzz each parser in a process of its own, guided by the coverage of Wattathlon's code."""

import argparse
import os
import sys
import tempfile
import time
from contextlib import nullcontext
from multiprocessing import get_context
from multiprocessing.connection import wait
from pathlib import Path
from random import Random
from typing import Any

# Thread pools and Arrow's own allocator reserve address space, which the cap on memory would count.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", ARROW_DEFAULT_MEMORY_POOL="system")
NOT_GUIDING = [f"wattathlon.{name}" for name in ("analysis", "attribution", "figures", "pipeline", "report")]
LONGEST_BYTES = 200_000
STUCK_S = 120
"""Code outside Python does not heed the cap on time. libFuzzer ends it after this long, and keeps the input."""
FORK = get_context("fork")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="targets; all by default")
    parser.add_argument("--seconds", type=int, default=300, help="wall time for each target")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="targets at a time")
    parser.add_argument("--folder", type=Path, default=Path("results/fuzz"), help="keeps inputs and findings")
    parser.add_argument("--replay", action="store_true", help="only try the findings in the folder again")
    given = parser.parse_args()
    if not given.replay:
        import atheris
    with nullcontext() if given.replay else atheris.instrument_imports(["wattathlon"], NOT_GUIDING):
        from benchmarks.fuzz.targets import TARGETS
    if unknown := set(given.names) - TARGETS.keys():
        parser.error(f"no target is named {min(unknown)}. Choose from: {', '.join(TARGETS)}")
    targets, folder = {name: TARGETS[name] for name in given.names or TARGETS}, given.folder.resolve()
    (folder / "scratch").mkdir(parents=True, exist_ok=True)
    tempfile.tempdir = str(folder / "scratch")
    return replay(targets, folder) if given.replay else campaign(targets, folder, given.seconds, given.jobs)


def campaign(targets: dict[str, Any], folder: Path, seconds: int, jobs: int) -> int:
    from benchmarks.fuzz import seeds

    if not (folder / "inputs").exists():
        seeds.gather(folder / "inputs")
    print(f"{'target':20}{'wall s':>8}{'CPU s':>8}{'inputs':>10}{'findings':>10}", flush=True)
    waiting, running = list(targets), {}
    while waiting or running:
        if waiting and len(running) < jobs:
            name = waiting.pop(0)
            prepare(name, targets[name], folder)
            process = FORK.Process(target=supervise, args=(name, targets[name], folder, seconds))
            process.start()
            running[process.sentinel] = process
        else:
            running.pop(wait(list(running))[0]).join()
    return int(any(any((folder / "findings" / name).iterdir()) for name in targets))


def prepare(name: str, target: Any, folder: Path) -> None:
    """Add the target's own seeds, and try some with no caps, so that no input is blamed for loading a library."""
    from benchmarks.fuzz.cases import packed, unpacked
    from benchmarks.fuzz.trying import tried

    for part in ("inputs", "findings", "logs"):
        (folder / part / name).mkdir(parents=True, exist_ok=True)
    for number, case in enumerate(target.seeds()):
        (folder / "inputs" / name / f"seed-{number}").write_bytes(packed(case))
    by_age = sorted((folder / "inputs" / name).iterdir(), key=lambda path: path.stat().st_mtime)
    if not by_age:
        sys.exit(f"{name} has no seed. Give its target some, or list a test of it in seeds.py.")
    for path in by_age[:3]:
        tried(target, unpacked(path.read_bytes()), folder / "scratch" / str(os.getpid()), most_cpu_s=0)


def supervise(name: str, target: Any, folder: Path, seconds: int) -> None:
    """Go on after a crash, too."""
    start_s, inputs = time.monotonic(), FORK.RawValue("q")
    while (left_s := round(start_s + seconds - time.monotonic())) > 0:
        process = FORK.Process(target=fuzz, args=(name, target, folder, left_s, inputs))
        process.start()
        process.join()
    cpu_s, found = sum(os.times()[2:4]), len(list((folder / "findings" / name).iterdir()))
    print(f"{name:20}{time.monotonic() - start_s:8.0f}{cpu_s:8.0f}{inputs.value:10}{found:10}", flush=True)


def fuzz(name: str, target: Any, folder: Path, seconds: int, inputs: Any) -> None:
    import atheris

    from benchmarks.fuzz.cases import packed, unpacked
    from benchmarks.fuzz.mutations import mutated
    from benchmarks.fuzz.trying import confine, tried
    from wattathlon.files import slug

    findings = folder / "findings" / name

    def try_one(data: bytes) -> None:
        if not (case := unpacked(data)):
            return
        inputs.value += 1
        if finding := tried(target, case, folder / "scratch" / name):
            path = findings / slug(finding.place, 100)
            if not path.exists():
                print(f"FINDING {finding.place}\n{finding.details}\n", file=sys.stderr, flush=True)
            if not path.exists() or len(data) < path.stat().st_size:
                path.write_bytes(data)

    def mutate(data: bytes, most: int, seed: int) -> bytes:
        case = unpacked(data)
        new = packed(mutated(case, Random(seed), lambda own: atheris.Mutate(own, len(own) + 64))) if case else data
        return new if len(new) <= most else data

    log = os.open(folder / "logs" / name / f"{os.getpid()}.txt", os.O_WRONLY | os.O_CREAT, 0o666)
    os.dup2(log, 1)
    os.dup2(log, 2)
    flags = {"max_total_time": seconds, "max_len": LONGEST_BYTES, "timeout": STUCK_S, "report_slow_units": STUCK_S}
    flags |= {"artifact_prefix": f"{findings}/", "len_control": 0, "mutate_depth": 2}
    words = [name, str(folder / "inputs" / name), *(f"-{key}={value}" for key, value in flags.items())]
    atheris.Setup(words, try_one, custom_mutator=mutate)
    confine(folder)
    atheris.Fuzz()


def replay(targets: dict[str, Any], folder: Path) -> int:
    from benchmarks.fuzz.cases import unpacked
    from benchmarks.fuzz.trying import confine, tried

    cases = {path: unpacked(path.read_bytes()) for name in targets for path in folder.glob(f"findings/{name}/*")}
    for name in {path.parent.name for path in cases}:
        prepare(name, targets[name], folder)
    confine(folder)
    left = 0
    for path, case in sorted(cases.items()):
        if finding := tried(targets[path.parent.name], case, folder / "scratch" / "replay"):
            left += 1
            print(f"{path.relative_to(folder)}: {finding.place}\n{finding.details}\n", flush=True)
    print(f"{left} of {len(cases)} finding(s) remain")
    return int(left > 0)


if __name__ == "__main__":
    sys.exit(main())
