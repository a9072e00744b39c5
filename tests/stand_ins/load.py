"""A job that sets the stand-in GPU's power as it enters each phase, and prints the true joules of each."""

import json
import math
import os
import sys
import time

import wattathlon

PHASES = [("load", 1.0, 90), ("train", 1.3, 450), ("checkpoint", 1.0, 120), ("evaluate", 1.0, 300), ("idle", 1.0, 70)]
RIPPLE_W, RIPPLE_PACE = 20, 2 * math.pi / 0.7


def now_s():
    return time.clock_gettime(time.CLOCK_MONOTONIC)


def spend(until_s):
    while now_s() < until_s:
        if "--busy" not in sys.argv:
            time.sleep(max(0, until_s - now_s()))


def true_j(steps, start_s, end_s):
    ends_s = [at_s for at_s, _ in steps[1:]] + [end_s]
    level_j = sum(w * max(0, min(end, end_s) - max(at, start_s)) for (at, w), end in zip(steps, ends_s, strict=True))
    return level_j + RIPPLE_W / RIPPLE_PACE * (math.cos(RIPPLE_PACE * start_s) - math.cos(RIPPLE_PACE * end_s))


if __name__ == "__main__":
    steps, windows = [(0, 60)], {}
    with open(os.environ["STAND_IN_CURVE"], "a", buffering=1) as curve:
        for name, duration_s, watts in PHASES:
            with wattathlon.phase(name):
                steps.append((now_s(), watts))
                print(round(steps[-1][0] * 1e9), watts, file=curve)
                spend(steps[-1][0] + duration_s)
                windows[name] = (steps[-1][0], now_s())
    print(json.dumps({name: true_j(steps, *window) for name, window in windows.items()}))
