"""Wall time and peak memory of a command with all its processes: python benchmarks/study_cost.py make study"""

import sys
import time
from contextlib import suppress

import psutil


def resident_bytes(root: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                total += process.memory_info().rss
    return total


def main() -> None:
    started_s, peak_bytes = time.monotonic(), 0
    command = psutil.Popen(sys.argv[1:])
    while command.poll() is None:
        peak_bytes = max(peak_bytes, resident_bytes(command))
        time.sleep(0.25)
    print(f"status {command.returncode}, {time.monotonic() - started_s:.0f} s, peak {peak_bytes / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
