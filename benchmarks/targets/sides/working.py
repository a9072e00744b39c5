"""For each number on standard input, print the seconds that so many rounds of work in Python take."""

import sys
import time

TABLE = {number: str(number) for number in range(2000)}

print("ready", flush=True)
for line in sys.stdin:
    started_s = time.perf_counter()
    for _ in range(int(line)):
        sum(len(text) * number % 7 for number, text in TABLE.items())
    print(time.perf_counter() - started_s, flush=True)
