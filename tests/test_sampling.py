"""The sampler, its pace and the markers' lines, in this process."""

import json
import math
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wattathlon
from helpers import write
from wattathlon.record import pace
from wattathlon.record.markers import now_ns
from wattathlon.record.meter import Channel, Found, Meter
from wattathlon.record.sampler import Sampler

HOUR_NS = 3600 * 10**9
PACES = [pace.Pace, pace.cheapest_pace]


def channel(name, *outcomes):
    coming = iter(outcomes)

    def read():
        outcome = next(coming)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    return Channel(Meter(name, name, "test", name, "power", "W", "node", "all", period_s=3600), read)


def first_and_last_sample(path, channels, **options):
    sampler = Sampler(path, dict(enumerate(channels, start=3)), Found(**options), lambda: None)
    sampler.start()
    assert sampler.sampled.wait(30)
    sampler.stop()
    sampler.join(30)
    assert not sampler.is_alive()
    return [line.split(",") for line in path.read_text().splitlines()]


@pytest.mark.parametrize("poll", [None, lambda: None])
def test_readings_are_stored_as_they_came_and_no_value_is_empty(tmp_path, poll):
    channels = [channel("a", 2**64 - 1, 7), channel("b", -5, 0.1), channel("c", 0, np.float64(2.5))]
    channels += [channel("d", 1, math.nan), channel("e", 2, None), channel("f", 3, OSError("100%s\ngone \udcff"))]
    before_ns = now_ns()
    lines = first_and_last_sample(tmp_path / "s.csv", channels, poll=poll)
    samples = [line for line in lines if not line[0].startswith("#")]
    assert [number for number, _, _ in samples] == 2 * list("345678")
    assert [text for _, _, text in samples] == [str(2**64 - 1), "-5", "0", "1", "2", "3", "7", "0.1", "2.5", "", "", ""]
    times_ns = [before_ns, *(int(at_ns) for _, at_ns, _ in samples), now_ns()]
    assert times_ns == sorted(times_ns)
    assert (len(set(times_ns[1:7])) == 1) == bool(poll)
    assert lines[-1] == [r"# f gave no value: 100%s gone \udcff"]


def test_a_poll_that_fails_gives_no_value_and_says_so_once(tmp_path):
    lines = first_and_last_sample(tmp_path / "s.csv", [channel("a", 1, 1)], poll=lambda: 1 / 0)
    assert [line[-1] for line in lines] == ["", "# a gave no value: division by zero", ""]


def test_a_sampler_that_cannot_write_tells_at_once(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    told = threading.Event()
    sampler = Sampler(tmp_path / "s.csv", {0: channel("a", 1)}, Found(), told.set)
    with monkeypatch.context() as patch:
        patch.setattr(os, "write", full)
        sampler.run()
    assert told.is_set()
    assert "No space left" in sampler.failure


@pytest.mark.parametrize("kind", PACES)
def test_wakes_are_never_lost_and_never_pile_up(kind):
    hourly = kind(HOUR_NS)
    hourly.wake()
    hourly.wake()
    hourly.wait()
    waiter = threading.Thread(target=hourly.wait, daemon=True)
    waiter.start()
    waiter.join(0.1)
    assert waiter.is_alive()
    hourly.wake()
    waiter.join(30)
    assert not waiter.is_alive()


@pytest.mark.parametrize("kind", PACES)
def test_no_wait_ends_before_its_period(kind):
    started_ns, quick = now_ns(), kind(10**7)
    for number in range(1, 6):
        quick.wait()
        assert now_ns() - started_ns >= number * 10**7


def test_a_timer_on_another_clock_is_not_used(monkeypatch):
    monkeypatch.setattr(pace, "now_ns", lambda: now_ns() + HOUR_NS)
    assert isinstance(pace.cheapest_pace(10**8), pace.Pace)


@settings(max_examples=40)
@given(st.text(st.characters()), st.dictionaries(st.text().map("x{}".format), st.floats(0, 1e300), max_size=2))
def test_a_markers_lines_are_the_json_of_its_events(tmp_path_factory, name, work):
    folder = tmp_path_factory.mktemp("markers")
    (folder / "phases").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WATTATHLON_RECORDING", str(folder))
        with wattathlon.phase(name) as marked:
            marked.add(**work)
    (path,) = (folder / "phases").iterdir()
    lines = path.read_text().splitlines()
    _, begin, end = events = list(map(json.loads, lines))
    assert lines == list(map(json.dumps, events))
    assert (begin["name"], begin["id"], end["work"], end["complete"]) == (name, end["id"], work, True)


def test_a_forked_child_marks_in_a_file_of_its_own_and_ends_none_of_its_parents(tmp_path):
    script = """
        import os, wattathlon
        with wattathlon.phase("parent"):
            child = os.fork()
        if child:
            os.wait()
        else:
            with wattathlon.phase("child"):
                pass
    """
    (tmp_path / "phases").mkdir()
    variables = {**os.environ, "WATTATHLON_RECORDING": str(tmp_path)}
    subprocess.run([sys.executable, write(tmp_path / "job.py", script)], env=variables, check=True)
    files = [map(json.loads, path.read_text().splitlines()) for path in (tmp_path / "phases").iterdir()]
    marked = sorted([event.get("name", event["event"]) for event in events] for events in files)
    assert marked == [["open", "child", "end"], ["open", "parent", "end"]]


def test_prompt_wakes_leave_a_users_nice_value_alone():
    script = "import os, wattathlon.record.pace as p; n = os.nice(3); p.ask_for_prompt_wakes(); assert os.nice(0) == n"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_channels_are_read_one_by_one_only_while_one_gives_no_value(tmp_path):
    together = iter([[10, 1], None, [20, 4]])
    source = Found(read_together=lambda _: together.__next__)
    sampler = Sampler(tmp_path / "s.csv", {0: channel("a", OSError("lost"), 3)}, source, lambda: None)
    readings = [sampler._together().split(b",")[2] for _ in range(4)]
    assert readings == [b"1\n", b"\n# a gave no value: lost\n", b"3\n", b"4\n"]
