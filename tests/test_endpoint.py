"""`endpoint` against a real llama.cpp server, and against a stand-in for each dialect and fault."""

import json
import os
import re
import shlex
import shutil
import ssl
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from email.message import Message
from itertools import islice, pairwise

import numpy as np
import psutil
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import kstest

from helpers import ROOT, contents, gauge, interval, ns, recording_of, summary_of, write, write_study
from servers import free_port, program
from stand_ins import openai_server
from stand_ins.openai_server import DECODE_S, PREFILL_S, QUEUE_S, serving
from wattathlon.analysis import serving as serving_tables
from wattathlon.analysis.results import Results
from wattathlon.analysis.table import Table
from wattathlon.attribution.study import write_study as write_dataset
from wattathlon.dataset.consolidate import consolidate_recording, distinct_recordings
from wattathlon.dataset.trace import make_trace
from wattathlon.errors import InputError
from wattathlon.figures import PLOTS
from wattathlon.launch import local
from wattathlon.record.format import Attempt, Run
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import load_plan
from wattathlon.study.spec import Platform
from wattathlon.workloads.base import Bench, Refused, RunFailed
from wattathlon.workloads.device import Device
from wattathlon.workloads.endpoint import Endpoint
from wattathlon.workloads.endpoint.client import Client
from wattathlon.workloads.endpoint.connection import Body, retry_after_s
from wattathlon.workloads.endpoint.reply import Reply
from wattathlon.workloads.endpoint.traffic import arrival_gaps
from wattathlon.workloads.percentiles import percentile

KEY = "sk-a/long+key_0123456789"
OWN_URL = "http://127.0.0.1:{port}/v1"
STAND_IN = shlex.join([sys.executable, openai_server.__file__, "--port", "{port}"])
FIRST_IN_WINDOW = 3


@pytest.fixture
def bench(tmp_path):
    return Bench(Device("cpu"), seed=3, warmup_s=0, phase_s=0, recording=tmp_path)


def small(url, **parameters):
    return Endpoint(url, **{"model": "m", "prompt_tokens": 50, "output_tokens": 6, "requests": 4, **parameters})


def rows_of(bench, stage=None):
    rows = map(json.loads, max((bench.recording / "requests").iterdir()).read_text().splitlines())
    return sorted((row for row in rows if stage in (None, row["stage"])), key=lambda row: row["start_ns"])


def event(delta=None, finish=None, **more):
    choices = [{"delta": delta or {}, "finish_reason": finish}] if delta or finish else []
    return f"data: {json.dumps({'choices': choices, **more}, ensure_ascii=False)}\n\n".encode()


def reply_of(texts, tokens, **usage):
    """`texts` maps the time of each chunk to its delta. The request is sent at 0."""
    reply, end_ns = Reply(ns(0)), ns(max(texts))
    reply.take(event({"role": "assistant", "content": ""}), ns(0.01))
    for at_s, delta in sorted(texts.items()):
        reply.take(event(delta), ns(at_s))
    reply.take(event(finish="stop") + event(usage={"prompt_tokens": 9, "completion_tokens": tokens, **usage}), end_ns)
    reply.close(end_ns)
    return reply


def test_a_real_llama_cpp_server_is_started_driven_and_stopped(bench, tmp_path):
    server = shlex.quote(program("llama-server")) + " -m {model} --host 127.0.0.1 --port {port} -np 2 -c 1024 -t 1"
    pytest.importorskip("gguf")
    from stand_ins.tiny_gguf import write_gguf

    model = str(write_gguf(tmp_path / "tiny.gguf"))
    endpoint = small(OWN_URL, model=model, engine="llama.cpp", server=server, prompt_tokens=200, concurrency=2)
    before = psutil.Process().children()
    with closing(endpoint.load(bench)) as started:
        for api in ("chat", "completions"):
            results = replace(endpoint, api=api).run(started, bench)
            # A word is five of this model's tokens, and nothing but the server's counts says so.
            assert results["prompt_tokens"] == approx(200, abs=2.5)
            assert (results["output_tokens"], results["cached_tokens"], results["failed_requests"]) == (6, 0, 0)
            assert all(0 < row["server_prefill_s"] < row["first_token_s"] for row in rows_of(bench, "window"))
        assert replace(endpoint, engine="generic").run(started, bench)["cached_tokens"] > 0  # The chat template.
        with pytest.raises(Refused, match="beyond the context") as refused:
            replace(endpoint, prompt_tokens=900).run(started, bench)
        assert refused.value.status == "unsupported"
    assert set(psutil.Process().children()) <= set(before)
    with pytest.raises(RunFailed, match=r"exited with status 1\. Its last output: .*model"):
        replace(endpoint, model=str(tmp_path / "none.gguf")).load(bench)


@pytest.mark.parametrize(
    ("engine", "api", "length", "times"),
    [
        ("generic", "chat", 4, (None, None, None)),
        ("openai", "chat", 4, (None, None, None)),
        ("transformers", "chat", 6, (None, None, None)),
        ("vllm", "chat", 6, (QUEUE_S, PREFILL_S, DECODE_S)),
        ("vllm", "completions", 6, (QUEUE_S, PREFILL_S, DECODE_S)),
        ("llama.cpp", "chat", 6, (None, PREFILL_S, DECODE_S)),
        ("cerebras", "chat", 6, (QUEUE_S, PREFILL_S, DECODE_S)),
        ("groq", "chat", 4, (QUEUE_S, PREFILL_S, DECODE_S)),
        ("sambanova", "chat", 4, (None, PREFILL_S, DECODE_S)),
    ],
)
def test_each_dialect_gives_true_counts_and_its_own_timings(bench, engine, api, length, times):
    with serving(dialect=engine, stops_after=4, tokens_per_chunk=2, tokens_per_word=2, cached_tokens=3) as server:
        results = small(server.url, engine=engine, api=api, prompt_tokens=91).run(None, bench)
    assert (results["engine"], results["output_tokens"], results["tokens_per_chunk"]) == (engine, length, 2)
    assert results["prompt_tokens"] == approx(91, abs=1)
    assert results["cached_tokens"] == (None if engine == "transformers" else 3)
    assert [results[f"server_{name}_s"] for name in ("queue", "prefill", "decode")] == approx(times)
    assert results["request_s"] >= results["first_token_s"] >= server.first_token_s


@pytest.mark.parametrize("name", ["reasoning", "reasoning_content"])
def test_f23_reasoning_tokens_are_timed_and_counted(name):
    thinking = {at_s: {name: "hm"} for at_s in (0.2, 0.3, 0.4)}
    reply = reply_of(thinking | {0.5: {"content": "a"}, 0.6: {"content": "b"}}, tokens=5)
    assert reply.latencies() == approx({"first_token_s": 0.2, "per_token_s": 0.1, "request_s": 0.6})
    window = interval("serve", 0, 0.6, work=reply.work_in(ns(0), ns(0.6)))
    (phase,) = summary_of({gauge(): {0: 250, 0.6: 250}}, [window])["phases"]
    assert (phase["energy_j"], phase["energy_j"] / window.work["tokens"]) == approx((150, 30))
    assert reply_of(thinking, tokens=3).work_in(ns(0), ns(1))["tokens"] == 3
    assert reply_of({0.2: {name: "hm"}}, tokens=1).latencies() == approx({"first_token_s": 0.2, "request_s": 0.2})


@pytest.mark.parametrize("engine", ["groq", "llama.cpp"])
def test_f23_a_reply_that_is_all_reasoning_is_whole(bench, engine):
    with serving(dialect=engine, reasoning_tokens=3, stops_after=3) as server:
        results = small(server.url, engine=engine, output_tokens=3).run(None, bench)
    assert (results["output_tokens"], results["tokens_per_chunk"], results["failed_requests"]) == (3, 1, 0)


def test_reasoning_that_is_not_streamed_does_not_speed_up_the_tokens_that_are():
    texts = {at_s: {"content": "a"} for at_s in (1, 1.1, 1.2)}
    reply = reply_of(texts, tokens=13, completion_tokens_details={"reasoning_tokens": 10})
    assert reply.latencies()["per_token_s"] == approx(0.1)


def test_a_request_that_straddles_the_window_counts_with_what_came_inside():
    reply = reply_of({1: {"content": "a"}, 2: {"content": "long"}, 3: {"content": "b"}, 4: {"content": "c"}}, tokens=4)
    assert reply.work_in(ns(0), ns(1.5)) == {"tokens": 1, "input_tokens": 9, "requests": 0.25}
    assert reply.work_in(ns(1.5), ns(9)) == {"tokens": 3, "input_tokens": 0, "requests": 0.75}
    assert reply_of({1: {"content": "ab"}, 2: {"content": "cdefgh"}}, tokens=8).work_in(ns(0), ns(1))["tokens"] == 2


@given(
    st.dictionaries(st.integers(1, 30), st.sampled_from(["a", " word", "é\n"]), min_size=1),
    st.integers(1, 99),
    st.sets(st.integers(1, 30)),
)
def test_windows_that_meet_count_each_token_once(texts, tokens, edges):
    reply = reply_of({at_s: {"content": text} for at_s, text in texts.items()}, tokens)
    parts = [reply.work_in(ns(start), ns(end)) for start, end in pairwise([0, *sorted(edges), 31])]
    assert [sum(part[unit] for part in parts) for unit in parts[0]] == approx([tokens, 9, 1])


@given(st.sets(st.integers(0, 300)), st.sampled_from([b"\n", b"\r\n", b"\r"]))
def test_a_stream_reads_the_same_wherever_it_is_split(cuts, newline):
    usage = {"prompt_tokens": 9, "completion_tokens": 2}
    stream = (
        b": ping\n\n" + event({"content": "né"}) + event({"content": "\u2028"}, "stop") + event(usage=usage).strip()
    )
    stream, reply = stream.replace(b"\n", newline), Reply(0)
    for start, end in pairwise([0, *sorted(cuts), None]):
        reply.take(stream[start:end], 1)
    reply.close(1)
    assert (reply.outcome, reply.chunks, reply.stated["output_tokens"]) == ("ok", [(1, 2), (1, 1)], 2)


@given(st.lists(st.binary(min_size=1, max_size=40)), st.sets(st.integers(0, 200)), st.booleans())
def test_a_body_loses_its_framing_wherever_it_is_split(parts, cuts, chunked):
    content, headers = b"".join(parts), Message()
    headers["Transfer-Encoding" if chunked else "Content-Length"] = "chunked" if chunked else str(len(content))
    chunks = b"".join(b"%X;a=b\r\n%s\r\n" % (len(part), part) for part in parts) + b"0\r\nTrailer: 1\r\n\r\n"
    sent, body = chunks if chunked else content, Body(headers)
    read = b"".join(body.take(sent[:-1][start:end]) for start, end in pairwise([0, *sorted(cuts), None]))
    assert body.has_ended == (not sent)
    assert (read + body.take(sent[-1:]), body.has_ended) == (content, True)


@given(st.lists(st.floats(0, 100), min_size=1), st.sampled_from([50, 90, 99]))
def test_percentiles_are_numpys(values, rank):
    assert percentile(values, rank) == approx(np.percentile(values, rank))


@pytest.mark.parametrize(
    ("engine", "fault", "outcome"),
    [
        ("cerebras", (429, {"Retry-After": "0"}, "slow down"), "rate_limited"),
        ("vllm", (500, {}, "it broke"), "http_error"),
        ("generic", (307, {"Location": "/elsewhere"}, "moved"), "http_error"),
        ("generic", (200, {}, "not streamed"), "malformed"),
        ("groq", "error_event", "error_event"),
        ("cerebras", "error_event", "error_event"),
        ("transformers", "cut_short", "cut_short"),
        ("vllm", "no_finish", "cut_short"),
        ("sambanova", "no_usage", "no_usage"),
        *(("generic", name, name) for name in ("timeout", "malformed", "no_text")),
        ("generic", "no_http", "malformed"),
        ("generic", "hang_up", "cut_short"),
    ],
)
def test_each_fault_is_counted_apart_and_has_no_latency(bench, engine, fault, outcome):
    with serving(dialect=engine, faults={FIRST_IN_WINDOW: fault}) as server:
        timeout_s = 1 if fault == "timeout" else 60
        results = small(server.url, engine=engine, max_failed=0.2, timeout_s=timeout_s).run(None, bench)
    assert {name: count for name, count in results["faults"].items() if count} == {outcome: 1}
    assert (results["failed_requests"], results["timed_requests"]) == (1, 3)
    failed, *rest = rows_of(bench, "window")
    assert (failed["outcome"], "first_token_s" in failed) == (outcome, False)
    assert results["request_s"] == np.median([row["request_s"] for row in rest])
    assert results["output_tokens_per_s"] * results["window_s"] == approx(3 * 6)
    assert results["sent_requests"] == len(server.received) == len(rows_of(bench))


@pytest.mark.parametrize("load", [{"concurrency": 1}, {"rate": 10.0, "warmup_requests": 1}])
def test_a_429_holds_all_sending_and_the_wait_is_in_no_latency(bench, load):
    with serving(faults={FIRST_IN_WINDOW: (429, {"Retry-After": "0.5"}, "slow down")}) as server:
        results = small(server.url, max_failed=0.2, **load).run(None, bench)
    refused = next(row for row in rows_of(bench) if row["outcome"] == "rate_limited")
    later = [row for row in rows_of(bench) if row["sent_ns"] > refused["end_ns"] + 0.1e9]
    assert later
    assert min(row["start_ns"] for row in later) >= refused["end_ns"] + 0.5e9
    assert results["held_s"] > 0


def test_retry_after_is_read_in_each_form():
    def wait_s(**given):
        headers = Message()
        for name, value in given.items():
            headers[name.replace("_", "-")] = value
        return retry_after_s(headers)

    assert [wait_s(retry_after="2.5"), wait_s(retry_after="3", retry_after_ms="250")] == [2.5, 0.25]
    assert wait_s(retry_after="Wed, 21 Oct 2015 07:28:07 GMT", date="Wed, 21 Oct 2015 07:28:00 GMT") == 7
    assert [wait_s(), wait_s(retry_after="nan"), wait_s(retry_after="-1"), wait_s(retry_after="soon")] == [1] * 4


@pytest.mark.parametrize(
    ("settings", "most_sent", "reason"),
    [
        ({"faults": dict.fromkeys(range(3, 99), "cut_short")}, 8, r"`max_failed` allows: 5 of 8 .*\(5 cut short\)"),
        ({"faults": {3: (429, {"Retry-After": "86400"}, "daily limit")}}, 4, "asks to wait 86400 s.*daily limit"),
        ({"faults": dict.fromkeys(range(99), "no_usage")}, 4, "4 without token counts"),
        ({"faults": {0: (404, {}, "no model m")}}, 1, "no model m.*Check `url`, `model`"),
        ({"dialect": "groq"}, 1, "stream_options.*Check `engine`"),
    ],
)
def test_a_run_that_cannot_succeed_stops_sending_and_says_why(bench, settings, most_sent, reason):
    with serving(**settings) as server, pytest.raises(RunFailed, match=reason):
        small(server.url, requests=40).run(None, bench)
    assert len(server.received) == len(rows_of(bench)) == most_sent


def test_a_server_that_is_not_there_fails_the_run(bench):
    with serving() as server:
        pass
    with pytest.raises(RunFailed, match="could not connect"):
        small(server.url).run(None, bench)


@pytest.mark.parametrize("load", [{"concurrency": 4}, {"rate": 50.0}])
def test_a_service_gets_no_more_than_was_announced_and_no_prompt_twice(bench, tmp_path, load):
    with serving(dialect="vllm", first_token_s=0.05) as server:
        endpoint = small(server.url, engine="vllm", requests=12, request_fields='{"seed": 1}', **load)
        bill = Endpoint.check([endpoint] * 2, "cpu", tmp_path)[-1]
        assert not server.connections
        for _ in range(2):
            assert endpoint.run(None, replace(bench, warmup_s=60, phase_s=60))["timed_requests"] == 12
    requests, _, prompt, output = (int(n.replace(",", "")) for n in re.findall(r" ([\d,]+) ", bill))
    sent = [request for _, request in server.received]
    prompts = [request["messages"][0]["content"].split() for request in sent]
    assert 0.6 * requests <= len(sent) <= requests
    assert sum(request["max_tokens"] for request in sent) <= output
    assert sum(len(words) + openai_server.TEMPLATE_TOKENS for words in prompts) <= prompt
    assert len({tuple(words[:8]) for words in prompts}) == len({one["cache_salt"] for one in sent}) == len(sent)
    assert {request["seed"] for request in sent} == {1}
    assert 1 < server.most_at_once <= load.get("concurrency", requests)


def test_arrivals_are_seeded_and_do_not_wait_for_a_slow_server(bench):
    with serving(slots=1, first_token_s=0.04) as server:
        small(server.url, rate=50.0, requests=12, output_tokens=1).run(None, bench)
    rows = rows_of(bench, "window")
    planned = [50 * (b["start_ns"] - a["start_ns"]) / 1e9 for a, b in pairwise(rows)]
    assert planned == approx(list(islice(arrival_gaps(f"{bench.seed} window", 12), 11)), abs=1e-6)
    # They come twice as fast as they are served, so the queue must show in the latency.
    assert max(row["first_token_s"] for row in rows) > 0.2
    assert all(row["end_ns"] - row["start_ns"] == approx(1e9 * row["request_s"]) for row in rows)


def test_arrivals_are_poisson_and_a_short_window_has_the_rate_that_was_asked_for():
    assert sum(islice(arrival_gaps("0", 32), 32)) == approx(32)
    assert kstest(list(islice(arrival_gaps("0", 2000), 2000)), "expon").pvalue > 0.01


def test_tls_is_verified_and_its_connection_is_used_again(bench, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=server"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([program("openssl"), *request.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with serving(tls, faults={FIRST_IN_WINDOW: "cut_short"}) as server:
        results = small(server.url, ca_file=str(certificate), max_failed=0.2).run(None, bench)
        assert results["failed_requests"] == 1
        assert server.connections < results["sent_requests"] - 1
        with pytest.raises(RunFailed, match=r"not trusted.*ca_file"):
            small(server.url).run(None, bench)


def test_a_key_that_the_server_repeats_is_stored_nowhere(bench, tmp_path, tmp_path_factory):
    path = tmp_path_factory.mktemp("keys") / "key"
    path.write_bytes(f"\ufeff{KEY} \r\n".encode())
    with serving(key=KEY) as server:
        assert small(server.url, api_key_file=str(path)).run(None, bench)["failed_requests"] == 0
    with serving(key="another") as server, pytest.raises(RunFailed, match=r"provided: \*\*\*\..*Check the key"):
        small(server.url, api_key_file=str(path)).run(None, bench)
    assert not any(KEY[-10:].encode() in data for data in contents(tmp_path).values())


@pytest.mark.parametrize(
    ("server", "kind", "reason"),
    [
        ("sh -c 'echo no such model; exit 2' {port}", RunFailed, "status 2. Its last output: no such model"),
        ("sh -c 'echo CUDA out of memory; exit 1' {port}", Refused, "out of memory"),
        ("sh -c 'echo loading; sleep 60' {port}", RunFailed, "did not answer at .* 0.5 s.*last output: loading"),
    ],
)
def test_a_server_that_never_answers_fails_with_its_last_output(bench, server, kind, reason):
    with pytest.raises(kind, match=reason):
        small(OWN_URL, server=server, start_s=0.5).load(bench)


def test_a_server_that_dies_in_a_run_fails_it_with_its_last_output(bench):
    endpoint = small(OWN_URL, server=f"{STAND_IN} --dies-at 4")
    with closing(endpoint.load(bench)) as started, pytest.raises(RunFailed, match=r"status 3.*device is lost"):
        endpoint.run(started, bench)


def test_a_servers_children_end_with_it_and_a_taken_port_is_refused(bench):
    port = free_port()
    wrapped = shlex.join(["sh", "-c", f"{STAND_IN.replace('{port}', str(port))}; true"])
    endpoint = small(f"http://127.0.0.1:{port}/v1", server=wrapped)
    for _ in range(2):
        with closing(endpoint.load(bench)), pytest.raises(RunFailed, match="already listens"):
            endpoint.load(bench)


def plan_of(folder, benchmarks, **more):
    study = {
        "platforms": ["here"],
        "benchmarks": {n: {"workload": "endpoint", "grid": g} for n, g in benchmarks.items()},
    }
    return load_plan(write_study(folder, json.dumps(study | more)), folder, Ledger(folder / "raw"))


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"url": ""}, "needs `url`"),
        ({"url": f"http://me:{KEY[:4]}@127.0.0.1:1/v1"}, "no login"),
        ({"url": f"http://127.0.0.1:1/v1?key={KEY}"}, "no query"),
        ({"url": "http://127.0.0.1:1/v1/chat/completions"}, "Shorten it"),
        ({"url": OWN_URL}, "free port"),
        ({"concurrency": 2, "rate": 1}, "either"),
        ({"rate": 0}, "rate"),
        ({"api_key": KEY}, "api_key_env"),
        ({"api_key_env": KEY}, "no variable's name"),
        ({"api_key_env": "NOT_SET_ANYWHERE"}, "is not set"),
        ({"api_key_file": "no.key"}, "no.key"),
        ({"ca_file": "no.pem"}, "no.pem"),
        ({"server": f"sh --api-key {KEY}"}, "must hold no key"),
        ({"server": f"env VLLM_API_KEY={KEY} sh"}, "must hold no key"),
        ({"server": "no-such-server"}, "not a program"),
        ({"server": "sh {modle}"}, "Did you mean 'model'"),
        ({"server": "sh {concurrency}", "rate": 1}, "not a parameter that has a value"),
        ({"request_fields": '{"max_tokens": 9999}'}, "sets max_tokens"),
        ({"request_fields": "seed: 1"}, "no JSON object"),
        ({"location": ["here", "hosted"]}, "benchmark of its own"),
    ],
)
def test_bad_input_is_named_before_anything_is_sent_and_no_key_is_repeated(tmp_path, grid, message):
    def check():
        plan = plan_of(tmp_path, {"b": {"url": "http://127.0.0.1:1/v1", "model": "m", **grid}})
        local.check(plan, plan.jobs[0], plan.jobs[0].runs, tmp_path)

    with pytest.raises(InputError, match=rf"config\.yaml.*benchmarks\.b.*{message}") as raised:
        check()
    assert KEY[:4] not in str(raised.value)


@pytest.mark.parametrize(
    ("parameters", "counted"),
    [
        ({"server": "serve"}, {"laptop", "own-bmc", "bmc", "pdu"}),
        ({"location": "here"}, {"laptop", "own-bmc", "bmc", "pdu"}),
        ({"engine": "vllm"}, {"bmc", "pdu"}),
        ({"engine": "sambanova", "location": "site"}, {"bmc", "pdu"}),
        ({"engine": "sambanova"}, set()),
    ],
)
def test_only_meters_where_the_server_runs_are_counted(parameters, counted):
    sources = {"laptop": "hwmon", "own-bmc": "ipmi", "bmc": "ipmi", "pdu": "site"}
    declared = {"own-bmc": {"source": "ipmi"}, "bmc": {"source": "ipmi", "address": "bmc.invalid"}}
    platform = Platform(meters={"laptop": {"counted": True}, **declared}, telemetry={"site": {"path": "pdu.csv"}})
    attempt = Attempt(Run("r", "b", "endpoint", parameters), ns(0), ns(1), "complete", "")
    readings = {gauge(name, name, source=source): [9, 9] for name, source in sources.items()}
    trace = make_trace(recording_of(readings, attempts=[attempt]), platform)
    assert {meter.name for meter in trace.recording.meters if meter.counted} == counted


def test_a_study_meters_its_own_server_and_gives_a_service_no_energy(tmp_path, monkeypatch):
    monkeypatch.setenv("STAND_IN_PHRASE", KEY)
    common = {"model": "m", "output_tokens": 4, "requests": 8, "api_key_env": "STAND_IN_PHRASE"}
    with serving(dialect="groq", key=KEY, faults={5: "cut_short"} | dict.fromkeys(range(11, 99), "no_usage")) as groq:
        own = {**common, "url": OWN_URL, "server": STAND_IN, "concurrency": [1, 2]}
        hosted = {**common, "url": groq.url, "engine": "groq", "prompt_tokens": [64, 128]}
        plan = plan_of(
            tmp_path, {"own": own, "hosted": hosted}, measure={"warmup_s": 0.1, "min_phase_s": 0.4, "max_phase_s": 0.4}
        )
        for job in plan.jobs:
            local.launch(plan, job, job.runs, tmp_path / "raw", lambda *_: None)
    (tmp_path / "traces").mkdir()
    traces = [consolidate_recording(plan, one, tmp_path / "traces") for one in distinct_recordings(tmp_path / "raw")]
    write_dataset(plan, traces, tmp_path / "study.nc")
    assert not any(KEY.encode() in data for data in contents(tmp_path).values())
    (started,) = re.findall(
        r"process (\d+) starts with \*\*\*", next(tmp_path.glob("raw/*own*/output.log")).read_text()
    )
    assert not psutil.pid_exists(int(started)) or psutil.Process(int(started)).status() == "zombie"

    results = Results.of(xr.load_dataset(tmp_path / "study.nc"), plan.study.analysis)
    hosted, own = results.benchmarks()
    assert set(hosted.phases.basis) == {"missing"}
    assert "setup" in set(hosted.phases.status)
    assert set(own.phases.phase[own.phases.status == "setup"]) >= {"load"}
    windows = own.phases[own.phases.phase == "serve"]
    assert (windows.duration_s >= 0.4).all()
    assert list(windows.tokens) == approx(list(4 * windows.work_requests))

    (service,), (metered,) = (serving_tables.tables(benchmark) for benchmark in (hosted, own))
    assert list(metered.frame.level) == [1, 2]
    assert list(metered.frame.output_tokens_per_s) == approx(list(windows.tokens / windows.duration_s), rel=0.05)
    assert list(metered.frame.energy_per_token_j) == approx(list(windows.energy_j / windows.tokens))
    done, failed = service.frame.sort_values("status").to_dict("records")
    assert (done["cut_short"], done["timed_requests"], done["basis"]) == (1, 7, "missing")
    assert (failed["status"], failed["failed_runs"], np.isnan(failed["first_token_s"])) == ("failed", 1, True)
    drawn = PLOTS["serving"](Table.read(tmp_path, **service.write(tmp_path)).frame)
    assert {text.get_text() for text in drawn.axes[3].texts} == {"cut short: 1", "failed"}


def test_the_example_study_is_valid(tmp_path):
    shutil.copytree(ROOT / "config", tmp_path / "config")
    path = tmp_path / "config" / "studies" / "endpoint.yaml"
    text = path.read_text().replace("[local]", "[service]", 1)
    plan = load_plan(write(path, text), tmp_path, Ledger(tmp_path / "raw"))
    assert [len(job.runs) for job in plan.jobs] == [12, 9]
    shutil.copy(tmp_path / "config/platforms/service.yaml", tmp_path / "config/platforms/other-service.yaml")
    hosted = text[text.index("  # hosted:") :].replace("\n  # ", "\n  ").replace("# ", "", 1)
    write(path, f"platforms: [service, other-service]\nbenchmarks:\n{hosted}")
    jobs = load_plan(path, tmp_path, Ledger(tmp_path / "raw")).jobs
    assert [job.runs[0].parameters["engine"] for job in jobs] == ["cerebras", "groq"]


def test_a_service_is_sent_its_own_name_for_the_model(bench, monkeypatch):
    sent, send = [], Client.send
    monkeypatch.setattr(Client, "send", lambda *given: sent.append(given[2]["model"]) or send(*given))
    with serving() as server:
        small(server.url, served_model="theirs", requests=1, output_tokens=2).run(None, bench)
    assert set(sent) == {"theirs"}


def test_it_runs_on_python_38(python38):
    code = (
        "import sys; from wattathlon.workloads import base, device, endpoint;"
        "bench = base.Bench(device.Device('cpu'), 0, 0, 0);"
        "print(endpoint.Endpoint(sys.argv[1], 'm', output_tokens=3, concurrency=2, requests=4).run(None, bench))"
    )
    with serving() as server:
        said = subprocess.check_output(
            [python38, "-B", "-c", code, server.url], env=os.environ | {"PYTHONPATH": str(ROOT / "src")}
        )
    assert b"'output_tokens': 3.0" in said
