"""How quickly each stated limit refuses, just past its value and far past it: python benchmarks/limits.py"""

import gzip
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from wattathlon.files import LONGEST_LINE_BYTES
from wattathlon.record.web import MOST_REPLY_BYTES
from wattathlon.study import bounded_yaml
from wattathlon.study.plan_checks import MOST_RUNS
from wattathlon.study.spec import MAX_RATE_HZ

Arguments = list[str]
STUDY = "platforms: [here]\nbenchmarks:\n  nap: {workload: idle}\n"
STATUS = ["status"]


class Flood(BaseHTTPRequestHandler):
    """Sends as many bytes as its path says, without saying so beforehand."""

    def do_GET(self) -> None:
        left = int(self.path.split("/")[1])
        self.send_response(200)
        self.end_headers()
        with suppress(ConnectionError):
            while left:
                left -= self.wfile.write(b" " * min(left, 1 << 20))

    def log_message(self, *_: object) -> None:
        pass


def study(more: str, platform: str = "") -> Arguments:
    Path("config/platforms").mkdir(parents=True, exist_ok=True)
    Path("config/config.yaml").write_text(STUDY + more)
    Path("config/platforms/here.yaml").write_text(f"device: cpu\n{platform}")
    return STATUS


def aliases(value: str, fan: int, levels: int) -> Arguments:
    lines = [f"x0: &x0 {value}", *(f"x{n + 1}: &x{n + 1} [{f'*x{n}, ' * fan}]" for n in range(levels))]
    return study("\n".join(lines))


def long_line(size: int) -> Arguments:
    with gzip.open("power.csv.gz", "wb", compresslevel=1) as file:
        file.write(b"time,power_w\n1700000000,100\n1700000001,100\n")
        for start in range(0, size, 1 << 20):
            file.write(b"1" * min(1 << 20, size - start))
    return ["energy", "power.csv.gz"]


def cases(url: str) -> Iterator[tuple[str, str, Callable[[bool], Arguments]]]:
    """Yield a name, the words that must refuse it, and what sets it up, given whether to go far past."""

    def past(limit: int, far: bool) -> int:
        return 100 * limit if far else limit + 1

    def large(far: bool) -> Arguments:
        study("")
        os.truncate("config/config.yaml", past(bounded_yaml.MOST_BYTES, far))
        return STATUS

    def nested(far: bool) -> Arguments:
        levels = past(bounded_yaml.MOST_LEVELS, far) - 1
        return study(f"x: {'[' * levels}{']' * levels}")

    def flooded(far: bool) -> Arguments:
        source = f"source: prometheus, url: '{url}/{past(MOST_REPLY_BYTES, far)}', metric: watts, subsystem: node"
        study("", f"telemetry:\n  site: {{{source}}}")
        return ["doctor", "here"]

    yield "Runs", "limit of 1,000,000", lambda far: study(f"repeats: {past(MOST_RUNS, far)}")
    yield "YAML size", "limit of 10 MB", large
    yield "YAML nesting", "limit of 50 levels", nested
    yield "YAML aliases", "1,000,000 values", lambda far: aliases("1.5", 10, 30 if far else 6)
    yield "YAML text", "100,000,000 characters", lambda far: aliases("a" * 10_001, 10, 5 if far else 4)
    yield "Line length", "limit of 16 MB", lambda far: long_line(past(LONGEST_LINE_BYTES, far))
    yield "Sampling rate", "or equal to 1000", lambda far: study("", f"rate_hz: {past(MAX_RATE_HZ, far)}")
    yield "Server reply", "limit of 128 MB", flooded


def cost(arguments: Arguments, refusal: str) -> str:
    started_s = time.monotonic()
    command = [sys.executable, "-m", "wattathlon", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        said = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if not status or refusal not in " ".join(said.split()):
        sys.exit(f"{arguments} was not refused with {refusal!r}:\n{said}")
    return f"{time.monotonic() - started_s:.1f} s, {usage.ru_maxrss / 1e3:.0f} MB"


def main() -> None:
    with ThreadingHTTPServer(("127.0.0.1", 0), Flood) as server, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        os.chdir(folder)
        print("| Limit | Just past | Far past |\n| --- | --- | --- |")
        for name, refusal, set_up in cases(f"http://127.0.0.1:{server.server_port}"):
            print(f"| {name} | {cost(set_up(False), refusal)} | {cost(set_up(True), refusal)} |", flush=True)
        server.shutdown()


if __name__ == "__main__":
    main()
