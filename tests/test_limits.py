import gzip
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import energy_of, write, write_study
from wattathlon import files
from wattathlon.errors import InputError, WattathlonError
from wattathlon.record import web
from wattathlon.study import bounded_yaml, plan_checks
from wattathlon.study.document import Document
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import load_plan

GRID = """
    platforms: [a, b]
    repeats: 3
    benchmarks:
      nap: {workload: idle, platforms: [a], repeats: 1}
      mine: {workload: command, command: "true {x} {y}", grid: {x: %s, y: [1, 2]}}
"""


def plan_of(folder, values):
    path = write_study(folder, GRID % list(range(values)), a="device: cpu", b="device: cpu")
    return load_plan(path, folder, Ledger(folder / "results" / "raw"))


def test_runs_are_counted_over_platforms_benchmarks_and_repeats(tmp_path, monkeypatch):
    monkeypatch.setattr(plan_checks, "MOST_RUNS", 61)
    assert sum(len(job.runs) for job in plan_of(tmp_path, 5).jobs) == 61
    monkeypatch.setattr(plan_checks, "MOST_RUNS", 60)
    with pytest.raises(InputError, match=r"yaml:6: benchmarks.mine: .* 61 runs .* limit of 60, .* has 60\."):
        plan_of(tmp_path, 5)


def test_a_yaml_file_may_fill_its_limit_and_gzip_hides_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(bounded_yaml, "MOST_BYTES", 100)
    assert Document(write(tmp_path / "a.yaml", "a: 1".ljust(100))).content == {"a": 1}
    (tmp_path / "a.yaml").write_bytes(gzip.compress(b"a: 1".ljust(101)))
    with pytest.raises(InputError, match=r"a\.yaml: it is over the limit"):
        Document(tmp_path / "a.yaml")


@pytest.mark.parametrize(
    "nested",
    [
        lambda levels: f"a: {'[' * (levels - 1)}{']' * (levels - 1)}",
        lambda levels: "".join(f"{' ' * level}a:\n" for level in range(levels - 1)),
        lambda levels: "a0: &a0 1\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(levels - 2)),
    ],
)
def test_nesting_ends_at_50_levels(tmp_path, nested):
    assert Document(write(tmp_path / "a.yaml", nested(50))).content
    with pytest.raises(InputError, match=r"a.yaml:\d+: .* limit of 50 levels"):
        Document(write(tmp_path / "a.yaml", nested(51)))


def chain(first, link, levels):
    return f"a0: &a0 {first}\n" + "".join(f"a{n + 1}: &a{n + 1} {link.replace('*', f'*a{n}')}\n" for n in range(levels))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("a: &a [*a, *a]", "50 levels"),
        ("a: &a {b: *a}", "50 levels"),
        (chain("1.5", "[*, *, *, *]", 40), "1,000,000 values"),
        (chain("{b: 1}", "{<<: [*, *, *, *]}", 20), "1,000,000 values"),
        (chain("x" * 2000, "[*, *, *, *]", 8), "100,000,000 characters"),
    ],
    ids=["list in itself", "mapping in itself", "values", "merges", "text"],
)
def test_aliases_are_counted_before_they_are_written_out(tmp_path, text, limit):
    with pytest.raises(InputError, match=rf"a.yaml:\d+: .* limit of {limit}"):
        Document(write(tmp_path / "a.yaml", text))


@pytest.mark.parametrize(
    ("head", "line"),
    [
        ("time,power_w\n1700000000,100\n", 3),
        ("timestamp, index, power.draw [W]\n2024/03/04 12:00:00.000, 0, 50.00 W\n", 3),
        ("no known format\n", 2),
    ],
)
def test_a_log_with_an_endless_line_is_refused(tmp_path, head, line):
    (tmp_path / "power.log.gz").write_bytes(gzip.compress(head.encode() + b"1" * 16_000_001, compresslevel=1))
    with pytest.raises(InputError, match=f"power.log.gz: line {line}: .* limit of 16 MB"):
        energy_of(tmp_path / "power.log.gz")


@settings(max_examples=40)
@given(before=st.integers(0, 2**21), excess=st.integers(-1, 1), end=st.sampled_from(["\n", "\r", "\r\n"]))
def test_a_lines_length_is_exact_wherever_it_lies(tmp_path_factory, before, excess, end):
    path, limit = tmp_path_factory.getbasetemp() / "lines.log", 2**20 + 7
    path.write_bytes(f"{'a' * 999}{end}".encode() * (before // 1000) + f"{'b' * (limit + excess)}\0\0{end}c".encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "LONGEST_LINE_BYTES", limit)
        if excess > 0:
            with pytest.raises(InputError, match=f"line {before // 1000 + 1}: "):
                files.read_log(path)
        else:
            assert files.read_log(path).endswith("b\0\0\nc")


class Sized(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        _, framing, size = self.path.split("/")
        body = b"x" * int(size)
        self.send_response(200)
        if framing == "chunked":
            self.send_header("Transfer-Encoding", "chunked")
            body = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
        elif framing != "unstated":
            self.send_header("Content-Length", len(body) + (framing == "cut"))
        self.close_connection = framing in ("unstated", "cut")
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def client():
    with ThreadingHTTPServer(("127.0.0.1", 0), Sized) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        connection = web.Server({"url": f"http://127.0.0.1:{server.server_port}"}, 30)
        try:
            yield connection
        finally:
            connection.close()
            server.shutdown()


@pytest.mark.parametrize("framing", ["stated", "chunked", "unstated"])
def test_a_reply_past_the_limit_is_refused_and_the_next_is_read(monkeypatch, framing):
    monkeypatch.setattr(web, "MOST_REPLY_BYTES", 2_000_000)
    with client() as server:
        assert len(server.request(f"/{framing}/2000000").body) == 2_000_000
        with pytest.raises(WattathlonError, match="limit of 2 MB"):
            server.request(f"/{framing}/2000001")
        assert server.request(f"/{framing}/2").body == b"xx"


def test_a_reply_that_is_cut_short_is_no_reply():
    with client() as server, pytest.raises(WattathlonError, match="broke off"):
        server.request("/cut/10")
