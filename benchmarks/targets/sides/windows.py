"""For each number on standard input, print the mean seconds of so many empty windows: windows.py zeus|wattathlon"""

import sys
import time
import warnings

if sys.argv[1] == "zeus":
    from zeus.monitor import ZeusMonitor

    warnings.simplefilter("ignore")  # It warns of each window in which the counter stood still.
    monitor = ZeusMonitor(cpu_indices=[])

    def mark(count: int) -> None:
        for _ in range(count):
            monitor.begin_window("step", sync_execution=False)
            monitor.end_window("step", sync_execution=False)

else:
    from wattathlon import phase

    def mark(count: int) -> None:
        for _ in range(count):
            with phase("step"):
                pass


print("ready", flush=True)
for line in sys.stdin:
    started_s = time.perf_counter()
    mark(int(line))
    print((time.perf_counter() - started_s) / int(line), flush=True)
