"""What went on beside a run that changes its joules: throttling, other work, and power that was still drifting."""

from collections.abc import Iterator, Mapping

import numpy as np

from wattathlon.attribution.account import Account
from wattathlon.attribution.checks import SMALL_SHARE, UNQUOTED, Finding, listed
from wattathlon.attribution.kernel import Curve
from wattathlon.attribution.sheet import Windows
from wattathlon.dataset.series import Series
from wattathlon.readers.recording import Floats
from wattathlon.record.format import Attempt
from wattathlon.record.meter import Meter

OTHER_CPUS = 0.5
# NVIDIA's and Gaudi's bits for being idle and for clocks that the user has set. AMD's are all limits.
NO_LIMIT = 0b11


def throttled_s(condition: Meter, series: Series, windows: Windows) -> Floats:
    """Return the time for which a device says that it was held back, by cell index."""
    used = series.used()
    bits = series.reading[used].astype(np.int64)
    all_are_limits = condition.source == "amdsmi" or condition.unit != "bits"
    held_back = (bits if all_are_limits else bits & ~NO_LIMIT) != 0
    return windows.integrate(Curve(series.time_ns[used], 1.0 * held_back, np.ones_like(held_back[1:]), False))[0]


def check_conditions(account: Account, attempt: Attempt | None, throttled: Mapping[str, Floats]) -> Iterator[Finding]:
    for cell in account.cells:
        shares = {device: seconds[cell.index] * 1e9 / max(cell.duration_ns, 1) for device, seconds in throttled.items()}
        devices = [device for device, share in shares.items() if share > SMALL_SHARE]
        if devices and (cell.name not in UNQUOTED or len(account.cells) == 1):
            most = f"{'up to ' * (len(devices) > 1)}{max(shares.values()):.0%}"
            text = f"{listed(devices)} throttled for {most} of {cell.name}"
            yield Finding("throttling", text, "Check its cooling and power limit, and state the limit with the result")
    shared = [meter.name for meter in account.tree.meters if meter.shared]
    if shared:
        text = f"other work may have drawn from {listed(shared)}"
        yield Finding("other_load", text, "Measure on a host of your own, as `wattathlon run` does", serious=False)
    # The host that only submits a job to another system may be as busy as it likes.
    on_metered_host = any(meter.period_s for meter in account.tree.meters)
    if attempt and on_metered_host and (attempt.other_cpus or 0) > OTHER_CPUS:
        text = f"other processes kept {attempt.other_cpus:.1f} CPUs of the host busy"
        yield Finding("other_load", text, "Stop them or get the host to yourself, and measure again")
    results = attempt.results if attempt else {}
    if results.get("host_bound"):
        text = "the device waited for the host, so this is not the device's own speed"
        yield Finding("host_bound", text, "Raise the batch size, set `compile`, or measure a server with `endpoint`")
    if results.get("failed_requests"):
        text = f"{results['failed_requests']} request(s) failed, and are in no latency"
        yield Finding("failed_requests", text, "Lower the concurrency or the rate, and see the server's log")
    if results.get("steady") is False:
        text = "the power was still drifting when the wait for it ran out"
        yield Finding("not_steady", text, "Allow it more time under `measure`, and measure again")
