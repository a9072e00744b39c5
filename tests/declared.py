"""Reading declared meters, directly and through `wattathlon record`."""

import json
import sys
from contextlib import contextmanager

from helpers import by_name, cli, contents, energy_of, write
from wattathlon.errors import WattathlonError
from wattathlon.record.meters.remote import SOURCES

WORKLOAD = """
    import os, pathlib, sys, time

    samples = pathlib.Path(os.environ["WATTATHLON_RECORDING"], "samples", sys.argv[1])

    def wait_for_rows(valued):
        def count():
            rows = [line for line in samples.read_text().splitlines() if line[0] != "#"]
            return len({row.split(",")[1][:-7] for row in rows if row.endswith(",") != valued})

        deadline = time.monotonic() + 120
        while count() < 3:
            assert time.monotonic() < deadline
            time.sleep(0.05)

    wait_for_rows(valued=True)
    if sys.argv[2:]:
        os.kill(int(sys.argv[2]), 9)
        wait_for_rows(valued=False)
    print("the workload ended")
"""


@contextmanager
def connected(source, **entry):
    assert set(SOURCES[source].NEEDS) <= set(entry) <= set(SOURCES[source].KEYS)
    found = SOURCES[source].connect("m", {"source": source, **entry})
    try:
        yield found
    finally:
        found.close()


def meters(found):
    return {channel.meter.name: channel.meter for channel in found.channels}


def sample(found):
    """Return each meter's value, or the cause of there being none."""

    def outcome(read):
        try:
            return read()
        except WattathlonError as error:
            return str(error)

    failure = outcome(found.poll)
    return {channel.meter.name: failure or outcome(channel.read) for channel in found.channels}


def recorded(folder, entries, kill=None, secrets=None):
    """Record until the first entry has given some values, and then, if its server is to be killed, some gaps."""
    name, first = next(iter(entries.items()))
    fast = {name: {"rate_hz": 10, **entry} for name, entry in entries.items()}
    platform = write(folder / "platform.yaml", json.dumps({"meters": fast}))
    workload = [sys.executable, write(folder / "job.py", WORKLOAD), f"{first['source']}-{name}.csv"]
    workload += [kill.pid] if kill else []
    done = cli("record", "-o", folder / "run", "--platform", platform, "--", *workload, env=secrets)
    assert "the workload ended" in done.stdout
    stored = b"".join(contents(folder / "run").values()).decode(errors="replace")
    assert not any(secret in stored + done.stdout + done.stderr for secret in (secrets or {}).values())
    summary = energy_of(folder / "run")
    return summary, by_name(summary["meters"])


def survives_a_kill(folder, entry, server, watts, secrets=None):
    steady = {"source": "command", "command": "echo 50 W"}
    summary, rows = recorded(folder, {"lost": {**entry, "parent": None}, "steady": steady}, server, secrets)
    assert round(rows["lost"]["mean_w"], 6) == watts
    assert 0 < rows["lost"]["coverage"] < 0.999 < rows["steady"]["coverage"]
    assert summary["coverage"] < 0.999
    assert any("lost gave no value" in warning for warning in summary["warnings"])
