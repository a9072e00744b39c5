"""What the terminal shows while a study runs, the timeline of `energy`, and completion."""

import os
import pty
import re
import subprocess
from contextlib import suppress

import pytest
from PIL import Image

from helpers import cli, counter, gauge, mlperf_run, write
from launching import IMPORTABLE, MEASURING, command, measure, study
from wattathlon.cli.energy import energy_and_plot
from wattathlon.errors import InputError
from wattathlon.pipeline.watts import NO_READING, current_watts

WALL = {"source": "command", "command": "echo 312 W", "subsystem": "node", "rate_hz": 10}
NOW_NS = 1000 * 10**9


def waiting_for(folder):
    """Write a study whose one run lasts until the file that is returned exists."""
    benchmarks = {"[b]mine": command(["sh", "-c", f"until [ -e {folder}/seen ]; do sleep 0.05; done"])}
    study(folder, benchmarks, here={"device": "cpu", "meters": {"wall": WALL}})
    return folder / "seen"


def test_a_terminal_shows_what_runs_the_time_left_and_the_watts(tmp_path):
    seen, shown, (ours, theirs) = waiting_for(tmp_path), b"", pty.openpty()
    variables = os.environ | IMPORTABLE | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen([*MEASURING, tmp_path], env=variables, stdout=theirs) as job:
        os.close(theirs)
        with suppress(OSError):  # Linux's way to say that the other end has closed.
            while more := os.read(ours, 4096):
                shown += more
                if b" W " in shown or shown.count(b"0/1") > 30:
                    seen.touch()
    os.close(ours)
    text = re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode())
    assert job.returncode == 0
    assert re.search(r"\[b\]mine on here .*0/1 about 0:00:\d\d left", text)
    assert re.search(r"\[b\]mine.*: 312 W measured, node", text)
    assert re.search(r"\[1/1\] .*: complete", text)


def test_without_a_terminal_a_long_run_gets_plain_lines(tmp_path, monkeypatch, capsys):
    seen = waiting_for(tmp_path)

    def watts(*given):
        if (text := current_watts(*given)) != NO_READING and watts.told:
            seen.touch()
        watts.told = text != NO_READING
        return text

    watts.told = False
    monkeypatch.setattr("wattathlon.pipeline.terminal.PLAIN_LINE_S", 0.2)
    monkeypatch.setattr("wattathlon.pipeline.measuring.current_watts", watts)
    assert measure(tmp_path) == []
    said = capsys.readouterr().out
    assert re.search(r"^\[0/1\] .*: 312 W measured, node", said, re.MULTILINE)
    assert "\x1b" not in said


def watts_of(folder, readings):
    """`readings` maps a meter to what it read at each of the last seconds."""
    lines = [
        f"{number},{NOW_NS - ago * 10**9},{reading}\n"
        for number, own in enumerate(readings.values())
        for ago, reading in reversed([*enumerate(reversed(own))])
    ]
    write(folder / "samples" / "all.csv", "".join(lines) + "0,12")
    return current_watts(folder, [*readings], NOW_NS)


def test_the_watts_are_those_of_the_roots_and_a_silent_root_is_not_zero(tmp_path):
    gpu, cpu = counter("gpu", unit="mJ"), gauge("cpu", "cpu", basis="modelled")
    rising = [0, 200_000, 400_000, 600_000]
    assert watts_of(tmp_path, {gpu: rising, cpu: [40] * 4}) == "240 W modelled, node (accelerator + cpu only)"
    inside = {counter("gpu", unit="mJ", parent="bmc"): rising, gauge("bmc", "node"): [55.5] * 4}
    assert watts_of(tmp_path, inside) == "55.5 W measured, node"
    for silent in ([], [""] * 4, [40, 40, *[""] * 9]):
        assert watts_of(tmp_path, {gpu: rising, cpu: silent}) == NO_READING


def test_energy_draws_a_timeline_for_each_stretch_of_time(tmp_path):
    for day in (4, 5):
        write(
            tmp_path / f"{day}.csv", "time,power_w\n" + "".join(f"2024-03-0{day}T12:00:0{s}Z,30{s}\n" for s in range(9))
        )
    summary = energy_and_plot(tmp_path / "power.png", [tmp_path / "4.csv", tmp_path / "5.csv"], None, None, "trapezoid")
    assert summary["energy_j"] == pytest.approx(2 * 8 * 304)
    assert [Image.open(path).width for path in sorted(tmp_path.glob("power*.png"))] == [2100, 2100]
    energy_and_plot(tmp_path / "run.pdf", [mlperf_run(tmp_path / "log")], None, None, "trapezoid")
    assert (tmp_path / "run.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(("name", "said"), [("a.jpg", "End it in"), ("no/a.png", "no folder"), ("a.png", "no power")])
def test_a_timeline_that_cannot_be_drawn_says_why(tmp_path, name, said):
    phases = write(tmp_path / "phases.csv", "phase,start,end\ntrain,2024-03-04T12:00:00Z,2024-03-04T12:00:05Z\n")
    with pytest.raises(InputError, match=said):
        energy_and_plot(tmp_path / name, [], phases, None, "trapezoid")


def test_the_shell_completes_commands_and_options():
    def completed(line):
        asked = {"_WATTATHLON_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return cli(env=asked).stdout.split()

    assert completed("wattathlon ver") == ["verify"]
    assert completed("wattathlon run --ben") == ["--benchmark"]
