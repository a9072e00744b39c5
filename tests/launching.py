"""Measuring a study's runs in this process, as its benchmark jobs would."""

import json
import os
import sys
import threading
from contextlib import chdir

from helpers import write_study
from wattathlon.pipeline import measuring
from wattathlon.pipeline.closing import launch_problems
from wattathlon.pipeline.invocation import Invocation
from wattathlon.pipeline.request import REQUEST_VARIABLE, RESULTS, Request
from wattathlon.record.format import find_recordings, read_header, read_launch

MEASURING = [sys.executable, "-c", "import sys, launching; print(*launching.measure(sys.argv[1]))"]
IMPORTABLE = {"PYTHONPATH": os.path.dirname(__file__)}


def study(folder, benchmarks, repeats=1, **platforms):
    """JSON is YAML, and keeps any text as it is."""
    content = {"platforms": list(platforms), "repeats": repeats, "benchmarks": benchmarks}
    return write_study(folder, json.dumps(content), **{name: json.dumps(one) for name, one in platforms.items()})


def command(words, **more):
    return {"workload": "command", "command": words, **more}


def over_ssh(*servers, support=(), **more):
    first, everyone = servers[0], [*servers, *support]
    config = first.config_file.with_name(f"config-{'-'.join(str(one.port) for one in everyone)}")
    known = " ".join(f'"{one.known_hosts_file}"' for one in everyone)
    keys = "".join(f'IdentityFile "{one.identity_file}"\n' for one in everyone)
    config.write_text(f"UserKnownHostsFile {known}\n{keys}{first.config_file.read_text()}")
    hosts = {"hosts": [one.url for one in servers], "support_hosts": [one.url for one in support]}
    return {"device": "cpu", "ssh": {**hosts, "config_file": str(config)}, "lead_address": "127.0.0.1", **more}


def measure(folder, **request):
    """Return what kept runs from being measured."""
    with chdir(folder):
        os.environ[REQUEST_VARIABLE] = Request(study="config/config.yaml", **request).model_dump_json()
        invocation = Invocation.start({}, [])
        for manifest in invocation.manifests:
            measuring.benchmark(invocation, manifest)
        return launch_problems(invocation.request.select(invocation.plan), RESULTS)


def attempts(folder):
    launches = [read_launch(one, read_header(one)) for one in find_recordings(folder / "results" / "raw")]
    return sorted((one for launch in launches for one in launch.attempts), key=lambda attempt: attempt.start_ns)


def statuses(folder):
    return [attempt.status for attempt in attempts(folder)]


def meanwhile(action):
    thread = threading.Thread(target=action, daemon=True)
    thread.start()
    return thread
