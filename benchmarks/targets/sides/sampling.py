"""Let a peer sample until it is killed, in its lightest setting that gives GPU power: sampling.py NAME HZ"""

import socket
import sys
import time
from pathlib import Path


def wait() -> None:
    print("ready", flush=True)
    sys.stdin.read()


def zeus(period_s: float) -> None:
    from zeus.monitor import PowerMonitor

    monitor = PowerMonitor(update_period=period_s, power_domains=["device_instant"])
    wait()
    monitor.stop()


def codecarbon(period_s: float) -> None:
    from codecarbon import OfflineEmissionsTracker

    quiet = {"output_methods": [], "api_call_interval": -1, "log_level": "error", "allow_multiple_runs": True}
    constants = {"force_cpu_power": 10, "force_ram_power": 10, "force_mode_constant": True}
    with OfflineEmissionsTracker(country_iso_code="DEU", measure_power_secs=period_s, **quiet, **constants):
        wait()


def perun(period_s: float) -> None:
    from perun.api.cli import cli

    script = Path("waiting.py")
    script.write_text("import sys\nprint('ready', flush=True)\nsys.stdin.read()\n")
    power_only = ["--include-sensors", r"CUDA:\d+_POWER", "--exclude-sensors", ""]
    sys.argv[1:] = ["monitor", "--sampling-period", str(period_s), *power_only, str(script)]
    cli()


def jpwr(period_s: float) -> None:
    from jpwr.ctxmgr import get_power
    from jpwr.gpu.pynvml import power

    with get_power([power()], 1000 * period_s):
        wait()


def jpwr_slowed(period_s: float) -> None:
    """jpwr takes two samples in each interval, since it takes its last sleep off the next."""
    jpwr(2 * period_s)


def empty_loop(period_s: float) -> None:
    print("ready", flush=True)
    while True:
        time.sleep(period_s)


def refuse(*arguments: object) -> None:
    raise SystemExit(f"A peer tried to use the network: {arguments}")


socket.socket.connect = socket.socket.connect_ex = socket.getaddrinfo = refuse
if __name__ == "__main__":
    globals()[sys.argv[1]](1 / float(sys.argv[2]))
