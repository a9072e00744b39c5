"""Run a server, adopt whatever it orphans, and end them all when standard input closes. Linux only."""

import contextlib
import ctypes
import os
import subprocess
import sys
import threading
import time

import psutil

PR_SET_CHILD_SUBREAPER = 36


def end_descendants_after_input():
    sys.stdin.buffer.read()
    while True:
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        time.sleep(0.02)


if __name__ == "__main__":
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    server = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
    threading.Thread(target=end_descendants_after_input, daemon=True).start()
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    os._exit(0)
