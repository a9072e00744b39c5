"""What comes back from an endpoint, a site's servers, Slurm and the far side. A case stands in for each."""

import gzip
import io
import json
import tarfile
from concurrent.futures import Future
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from benchmarks.fuzz.cases import Case, Target, case_of, require, written
from benchmarks.fuzz.targets.meters import NOWHERE, serving
from wattathlon.files import decode
from wattathlon.host import allocation, tether
from wattathlon.launch import collecting
from wattathlon.launch import slurm as launching
from wattathlon.site import dcdb, prometheus, slurm
from wattathlon.site.client import Window
from wattathlon.study.spec import Telemetry
from wattathlon.workloads.endpoint.connection import Connection

WINDOW = Window("recording", 1_700_000_000 * 10**9, 1_700_000_100 * 10**9, slurm_job="7")


def endpoint(case: Case, _: Path) -> object:
    connection, data = Connection(), case.get("head", b"") + case.get("body", b"")
    connection.connection_made(SimpleNamespace(abort=lambda: None))
    connection._over, step = Future(), len(data) // 7 + 1
    for start in range(0, len(data), step):
        if not connection._is_closed:
            connection.data_received(data[start : start + step])
    connection.connection_lost(None)
    reply = connection._reply
    require(reply.outcome, "a reply has no outcome")
    numbers = reply.latencies() | reply.work_in(0, 2**63) | reply.stated | {"wait": reply.retry_after_s or 0}
    require(all(0 <= number < 2**63 for number in numbers.values()), "a count or a time is out of range")
    return reply


def prometheus_pull(case: Case, _: Path) -> object:
    with serving(case):
        reply = prometheus.pull(Telemetry(source="prometheus", url=NOWHERE, metric="watts", clock_offset_s=0), WINDOW)
    json.dumps([reply.clock_offset_s, reply.retention_s], allow_nan=False)
    return reply


def program_pull(case: Case, _: Path) -> object:
    def output_of(command: list[str], *_: object, **__: object) -> tuple[bytes, str]:
        return case.get(command[0], b""), ""

    client = dcdb if "dcdbquery" in case else slurm
    with patch.object(client, "output_of", output_of):
        return client.pull(Telemetry(address="nowhere.invalid", sensors=["/n1/power"]), WINDOW)


def slurm_job(case: Case, folder: Path) -> object:
    written(case, folder)
    if granted := allocation.read_allocation(folder):
        json.dumps([vars(granted), float(granted.ends_s or 0)], allow_nan=False)
    shell = SimpleNamespace(run=lambda script, _: decode(case.get(script.partition(" ")[0], b"")))
    with patch.object(launching, "login_of", lambda _: shell), patch.object(launching, "far_folder", lambda *_: "far"):
        state, lines = launching.look(SimpleNamespace(place=None, id="launch", job="7"), 0)
    for line in lines:
        tether.event_in(line)
    return state


def collected(case: Case, folder: Path) -> None:
    def run(*_: object, stdout: Any) -> None:
        packed = case.get("packed") or gzip.compress(_with_checksums(case.get("tar", b"")))
        stdout.write(f"{collecting.BEGINS}\n".encode() + packed)

    collecting._fetch(SimpleNamespace(run=run, host="far"), "", folder)


def _with_checksums(tar: bytes) -> bytes:
    """Mend the headers' sums, or no change would get past them."""
    blocks = [bytearray(tar[at : at + 512]) for at in range(0, len(tar), 512)]
    for block in (block for block in blocks if block[257:262] == b"ustar"):
        block[148:156] = b"%06o\0 " % (sum(block[:148]) + 256 + sum(block[156:]))
    return b"".join(blocks) + bytes(1024)


def _streams() -> list[Case]:
    usage = {"prompt_tokens": 5, "completion_tokens": 3, "completion_tokens_details": {"reasoning_tokens": 1}}
    events = [
        {"choices": [{"delta": {"content": "a", "reasoning": ""}}]},
        {"choices": [{"text": "bc", "finish_reason": "length"}]},
        {
            "usage": usage | {"time_to_first_token": 0.1, "total_latency": 0.3},
            "timings": {"prompt_ms": 2, "cache_n": 0},
        },
    ]
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"
    dates = "Retry-After: Tue, 14 Nov 2023 22:13:25 GMT\r\nDate: Tue, 14 Nov 2023 22:13:20 GMT"
    replies = {
        "200 OK\r\nContent-Type: text/event-stream": stream,
        "200 OK\r\nTransfer-Encoding: chunked": f"{len(stream):x}\r\n{stream}\r\n0\r\n\r\n",
        "100 Continue\r\n\r\nHTTP/1.1 200 OK": 'error: {"message": "full"}\n\n',
        "429 Slow\r\nretry-after-ms: 20\r\nContent-Length: 26": '{"error": {"message": "x"}}',
        f"503 Busy\r\n{dates}": '{"detail": "loading"}',
    }
    return [case_of({"head": f"HTTP/1.1 {head}\r\n\r\n", "body": body}) for head, body in replies.items()]


def _prometheus() -> list[Case]:
    series = {"resultType": "matrix", "result": [{"metric": {"__name__": "watts"}, "values": [[1700000001, "5"]]}]}
    replies = {
        "time%28%29": {"resultType": "scalar", "result": [1700000100.5, "1700000100.5"]},
        "runtimeinfo": {"storageRetention": "1w2d or 512MiB"},
        ".000": series,
    }
    whole = case_of({end: {"status": "success", "data": data, "warnings": []} for end, data in replies.items()})
    return [whole, whole | case_of({".000": {"status": "error", "error": "too many samples"}})]


def _programs() -> list[Case]:
    rows = "".join(f"{job}|{job}|COMPLETED|1700000000|1700000100|n[1-2]|8|5000\n" for job in ("7", "7.0"))
    printed = {"scontrol": "AcctGatherEnergyType = acct_gather_energy/ipmi\n", "sinfo": "n1|4|NO\n"}
    return [
        case_of({"sacct": f"{slurm.FIELDS.replace(',', '|')}\n{rows}", **printed}),
        case_of({"dcdbquery": "dcdbquery 0.5\nSensor,Time,Value\n/n1/power,1700000000000000000,5\n"}),
    ]


def _jobs() -> list[Case]:
    job = "JobId=7 NodeList=n1 NumCPUs=4 TRES=cpu=4,gres/gpu=2 TimeLimit=1-00:10:00 RunTime=00:00:02 OverSubscribe=NO"
    said = f'{tether.MARK}{{"event": "run", "id": "a"}}'
    files = {
        allocation.BEGUN: "1700000000 7\n",
        allocation.JOB: job,
        allocation.NODES: "NodeName=n1 CPUTot=4\n",
        allocation.PARTITION: "OverSubscribe=FORCE:1",
        allocation.NEIGHBOURS: "7\n",
        "squeue": f"7|RUNNING|None|far/launch\n{launching.PART}\n{said}\n",
        "sacct": "COMPLETED\n",
    }
    return [case_of(files)]


def _tars() -> list[Case]:
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name in ("raw/a/recording.json", "raw/a/samples/b.csv", "raw/b"):
            entry = tarfile.TarInfo(name)
            entry.size = 2
            archive.addfile(entry, io.BytesIO(b"{}"))
    return [{"tar": data.getvalue()[: 6 * 512]}, {"packed": gzip.compress(data.getvalue(), mtime=0)}]


TARGETS = {
    "endpoint": Target(endpoint, _streams),
    "prometheus-pull": Target(prometheus_pull, _prometheus),
    "program-pull": Target(program_pull, _programs),
    "slurm-job": Target(slurm_job, _jobs),
    "collected": Target(collected, _tars),
}
