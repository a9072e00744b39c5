"""How far `wattathlon record` is from the truth, phase by phase, against the stand-in NVML library."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

STAND_INS = Path(__file__).parents[1] / "tests" / "stand_ins"
WATTATHLON = [sys.executable, "-m", "wattathlon"]
RECORDINGS = 10
CASES = {
    "1 ms counter, job asleep": (1, 10, [], 0),
    "1 ms counter, job busy": (1, 10, ["--busy"], 0),
    "1 ms counter, job busy, two more busy processes for each CPU": (1, 10, ["--busy"], 2 * (os.cpu_count() or 1)),
    "100 ms counter, job asleep": (100, 10, [], 0),
    "100 ms counter, job asleep, --rate 50": (100, 50, [], 0),
}


def errors(library: Path, step_ms: int, rate_hz: int, flags: list[str]) -> list[float]:
    with tempfile.TemporaryDirectory() as scratch:
        curve, recording = Path(scratch, "curve"), str(Path(scratch, "recording"))
        curve.touch()
        settings = {
            "LD_LIBRARY_PATH": str(library),
            "STAND_IN_CURVE": str(curve),
            "STAND_IN_STEP_NS": f"{step_ms}000000",
        }
        record = [
            *WATTATHLON,
            "record",
            "--rate",
            str(rate_hz),
            "-o",
            recording,
            "--",
            sys.executable,
            str(STAND_INS / "load.py"),
            *flags,
        ]
        truth = json.loads(subprocess.run(record, env=os.environ | settings, capture_output=True, check=True).stdout)
        phases = json.loads(subprocess.check_output([*WATTATHLON, "energy", recording, "--json"]))["phases"]
    return [abs(phase["energy_j"] / truth[phase["name"]] - 1) for phase in phases]


def main() -> None:
    with tempfile.TemporaryDirectory() as library:
        shared = Path(library, "libnvidia-ml.so.1")
        subprocess.check_call(["cc", "-shared", "-fPIC", "-o", shared, STAND_INS / "nvml.c", "-lm"])
        for case, (step_ms, rate_hz, flags, rivals) in CASES.items():
            busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(rivals)]
            try:
                found = [error for _ in range(RECORDINGS) for error in errors(Path(library), step_ms, rate_hz, flags)]
            finally:
                for process in busy:
                    process.kill()
            print(f"{case}: {len(found)} phases, median {statistics.median(found):.2%}, worst {max(found):.2%}")


if __name__ == "__main__":
    main()
