"""Waiting for the next sample: until a whole number of periods from the start, so that nothing drifts, or a wake."""

from __future__ import annotations

import os
import select
import struct
import sys
import threading
from contextlib import suppress
from functools import partial
from time import CLOCK_MONOTONIC

from wattathlon.record.markers import now_ns

TFD_TIMER_ABSTIME = 1
TRIAL_S = 0.05
SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
SHORTEST_SLICE_NS = 100_000


class Pace:
    """Leaves out the periods that ended while nobody waited, so that a slow source gets a rest."""

    def __init__(self, period_ns: int) -> None:
        self._period_ns, self._due_ns = period_ns, now_ns()
        self._asleep = threading.Lock()
        self._asleep.acquire()

    def wait(self) -> None:
        at_ns = now_ns()
        if at_ns >= self._due_ns:
            self._due_ns += ((at_ns - self._due_ns) // self._period_ns + 1) * self._period_ns
        self._asleep.acquire(True, (self._due_ns - at_ns) / 1e9)

    def wake(self) -> None:
        """End the wait that is under way, or else the next."""
        with suppress(RuntimeError):  # It has been asked already.
            self._asleep.release()


class KernelPace:
    """Linux's timerfd, whose wait runs no Python. The periods that ended while nobody waited count as one."""

    def __init__(self, period_ns: int) -> None:
        import ctypes

        library = ctypes.CDLL(None)
        timer = library.timerfd_create(CLOCK_MONOTONIC, os.O_CLOEXEC)
        if timer < 0:
            raise OSError("there is no timerfd")
        beat = (ctypes.c_long * 4)(*divmod(period_ns, 10**9), *divmod(now_ns(), 10**9))
        self.wait = partial(os.read, timer, 8)
        # A timer that is set from the past ends the wait at once, and keeps its beat.
        self.wake = partial(library.timerfd_settime, timer, TFD_TIMER_ABSTIME, beat, None)
        self.wake()
        if not select.select([timer], [], [], TRIAL_S)[0]:
            os.close(timer)
            raise OSError("the timer is on another clock, as under libfaketime")
        self.wait()


def cheapest_pace(period_ns: int) -> Pace | KernelPace:
    try:
        return KernelPace(period_ns)
    except (ImportError, AttributeError, OSError, ValueError):
        return Pace(period_ns)


def ask_for_prompt_wakes() -> None:
    """Have this thread, and those that it starts, run soon after they wake although every core is busy.

    From Linux 6.12, a thread that asks for short turns gets them sooner, and no more CPU in all. It needs no privilege.
    """
    call = SCHED_SETATTR.get(os.uname().machine)
    with suppress(ImportError, OSError):
        if sys.platform == "linux" and call and os.sched_getscheduler(0) == os.SCHED_OTHER:
            import ctypes

            nice = os.getpriority(os.PRIO_PROCESS, 0)
            attributes = struct.pack("IIQiIQQQ", 48, os.SCHED_OTHER, 0, nice, 0, SHORTEST_SLICE_NS, 0, 0)
            ctypes.CDLL(None).syscall(ctypes.c_long(call), ctypes.c_long(0), attributes, ctypes.c_long(0))
