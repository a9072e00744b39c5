"""What the recorder, a phase marker and the import cost, beside Zeus, CodeCarbon, perun and jpwr."""

import json
import re
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean, median

from benchmarks.targets.measuring import Row, cost_of, in_turns
from benchmarks.targets.peers import GPUS, peers_python, stand_in_gpus
from benchmarks.targets.standing import RECORDING, SIDES, WATTATHLON, Standing, recorded
from wattathlon.record.format import SAMPLES_FOLDER
from wattathlon.record.markers import PHASES_FOLDER, now_ns
from wattathlon.record.pace import cheapest_pace
from wattathlon.record.recorder import SYNC_PERIOD_S

OURS, SLOWED, EMPTY = "Wattathlon", "jpwr_slowed", "empty_loop"
PEERS = ("Zeus", "CodeCarbon", "perun", "jpwr")
WAITING = ("sh", "-c", "echo ready; exec cat")
CPU_ROUNDS, SETTLING_S = 3, 0.25
LEAST_SHARE = 0.9
"""Of the samples asked for. A side that takes fewer is not sampling at that rate."""
SHORT_S, MOST_GROWTH_MB, MOST_DRIFT_NS = 2.0, 0.5, 100_000
TURN_S, TURN_ROUNDS = 0.8, 20
WINDOWS, WINDOW_ROUNDS = 2000, 25
IMPORT_ROUNDS = 11


@dataclass(frozen=True)
class Turn:
    cpu: float
    """Seconds of CPU a second."""
    samples_hz: float


def rows(folder: Path) -> Iterator[Row]:
    python, variables = peers_python(), stand_in_gpus(folder)
    for rate_hz in (10, 100):
        yield from cpu_rows(rate_hz, python, variables, folder)
    yield from kilohertz_rows(variables, folder)
    yield window_row(python, variables, folder)
    yield from import_rows(python)


def cpu_rows(rate_hz: int, python: Path, variables: dict[str, str], folder: Path) -> Iterator[Row]:
    commands = {name: [python, SIDES / "sampling.py", name.lower(), str(rate_hz)] for name in (*PEERS, SLOWED, EMPTY)}
    commands[OURS] = recorded(*WAITING, rate_hz=rate_hz)
    with ExitStack() as stack:
        sides = {}
        for name, command in commands.items():
            side = stack.enter_context(Standing(command, variables, folder / f"{name}-{rate_hz}"))
            # A first look, so that no turns are spent on a peer that refuses the rate.
            if name == EMPTY or turn_of(side, 1.0).samples_hz > rate_hz / 2:
                # Only the recorder has work that comes round less often than once a second.
                sides[name] = partial(turn_of, side, SYNC_PERIOD_S if name == OURS else 2.0)
            side.send(signal.SIGSTOP)
        turns = in_turns(sides, CPU_ROUNDS)
    cpu = {name: median(turn.cpu for turn in own) for name, own in turns.items()}
    samples_hz = {name: fmean(turn.samples_hz for turn in own) for name, own in turns.items()}
    samples_hz[OURS] /= 2  # Each sample reads the counter and the gauge.
    kept = [name for name in cpu if samples_hz[name] >= LEAST_SHARE * rate_hz]

    def shown(name: str) -> str:
        if name not in cpu:
            return "refuses the rate"
        return f"{1e3 * cpu[name]:.2f} ms/s for {samples_hz[name]:.0f} samples/s"

    def row(what: str, beside: str, rivals: list[str]) -> Row:
        best = min((name for name in rivals if name in kept), key=cpu.get, default=None)
        ratio = cpu[OURS] / cpu[best] if best else None
        said = f"{ratio:.2f} of {best.replace('_', ' ')}" if ratio else "none kept the rate"
        return Row(what, shown(OURS), beside, said, "below 1; aim 0.5", OURS in kept and bool(ratio) and ratio < 1)

    peers = "; ".join(f"{name} {shown(name)}" for name in PEERS)
    yield row(f"Recorder CPU, {GPUS} GPUs, {rate_hz} Hz", peers, list(PEERS))
    slowed = f"jpwr {shown(SLOWED)}; a loop that only wakes {1e3 * cpu[EMPTY]:.2f} ms/s"
    yield row(f"The same, with jpwr set to half the rate, which gives {rate_hz} Hz", slowed, [SLOWED])


def turn_of(side: Standing, seconds: float) -> Turn:
    """Let a side run alone for a while. Its start is left out, and all its processes count."""
    side.send(signal.SIGCONT)
    time.sleep(SETTLING_S)
    cpu_s, reads, started_s = side.cpu_s(), side.reads(), time.perf_counter()
    time.sleep(seconds)
    reads, elapsed_s, cpu_s = side.reads() - reads, time.perf_counter() - started_s, side.cpu_s() - cpu_s
    side.send(signal.SIGSTOP)
    return Turn(cpu_s / elapsed_s, reads / elapsed_s)


def kilohertz_rows(variables: dict[str, str], folder: Path) -> Iterator[Row]:
    with Standing(recorded(*WAITING, rate_hz=1000), variables, folder / "kilohertz") as side:
        recorder, start_ns = side.recorder(), now_ns()
        time.sleep(SHORT_S)
        short_mb = peak_mb(recorder.pid)
        time.sleep(9 * SHORT_S)
        long_mb, end_ns = peak_mb(recorder.pid), now_ns()
        command_mb = peak_mb(recorder.ppid())
        side.send(signal.SIGSTOP)
        sides = {OURS: partial(span_of_a_turn, side), EMPTY: partial(share_of_an_empty_loop, TURN_S, 10**6)}
        turns = in_turns(sides, TURN_ROUNDS)
    with (side.folder / RECORDING / SAMPLES_FOLDER / "nvml.csv").open() as lines:
        times_ns = [int(sample[1]) for line in lines if (sample := re.fullmatch(r"0,(\d+),\d+\n", line))]
    share, drift_ns = share_and_drift(times_ns, start_ns, end_ns, 10**6)
    ours = f"{share:.2%} of the periods have a sample; drift {drift_ns / 1e3:.0f} µs in {10 * SHORT_S:g} s"
    met = share >= 0.99 and drift_ns < MOST_DRIFT_NS
    own = fmean(share_and_drift(times_ns, *span_ns, 10**6)[0] for span_ns in turns[OURS])
    beside = f"1000 samples/s. In turns, it has {own:.2%} and a loop that only wakes {fmean(turns[EMPTY]):.2%}"
    yield Row(f"Recorder at 1 kHz, {GPUS} GPUs", ours, beside, f"{share:.4f}", "0.99, no drift", met)
    ours = f"{long_mb:.1f} MB after {10 * SHORT_S:g} s (the waiting `wattathlon record`: {command_mb:.0f} MB)"
    beside, met = f"{short_mb:.1f} MB after {SHORT_S:g} s", long_mb < 40 and long_mb - short_mb < MOST_GROWTH_MB
    yield Row("Recorder memory at 1 kHz", ours, beside, f"{long_mb / short_mb:.3f}", "flat, under 40 MB", met)


def span_of_a_turn(side: Standing) -> tuple[int, int]:
    side.send(signal.SIGCONT)
    time.sleep(SETTLING_S)
    start_ns = now_ns()
    time.sleep(TURN_S)
    end_ns = now_ns()
    side.send(signal.SIGSTOP)
    return start_ns, end_ns


def share_of_an_empty_loop(seconds: float, period_ns: int) -> float:
    """A virtual machine stalls now and then, whatever runs on it."""
    pace, times_ns, start_ns = cheapest_pace(period_ns), [], now_ns()
    end_ns = start_ns + round(seconds * 1e9)
    while not times_ns or times_ns[-1] < end_ns:
        pace.wait()
        times_ns.append(now_ns())
    return share_and_drift(times_ns, start_ns, end_ns, period_ns)[0]


def peak_mb(pid: int) -> float:
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(fields["VmHWM"].split()[0]) * 1024 / 1e6


def share_and_drift(times_ns: list[int], start_ns: int, end_ns: int, period_ns: int) -> tuple[float, float]:
    """Return the share of periods with a sample, and how far the samples' place in the period moved between tenths."""
    times_ns = [at_ns for at_ns in times_ns if start_ns <= at_ns < end_ns]
    step_ns = period_ns // 20
    usual_ns = Counter(at_ns % period_ns // step_ns for at_ns in times_ns).most_common(1)[0][0] * step_ns
    # A sample can be late, but hardly early.
    slots = [divmod(at_ns - usual_ns + period_ns // 5, period_ns) for at_ns in times_ns]
    tenth = len(slots) // 10
    places_ns = [median(place for _, place in slots[n * tenth : (n + 1) * tenth]) for n in range(10)]
    asked = (end_ns - start_ns) / period_ns
    return min(1.0, len({slot for slot, _ in slots}) / asked), max(places_ns) - min(places_ns)


def window_row(python: Path, variables: dict[str, str], folder: Path) -> Row:
    script = SIDES / "windows.py"
    with (
        Standing([python, script, "zeus"], variables, folder / "zeus-windows") as zeus,
        Standing(recorded(sys.executable, script, "wattathlon"), variables, folder / "phases") as ours,
    ):
        turns = in_turns({"Zeus": partial(zeus.ask, WINDOWS), OURS: partial(ours.ask, WINDOWS)}, WINDOW_ROUNDS)
    (markers,) = (ours.folder / RECORDING / PHASES_FOLDER).iterdir()
    with markers.open() as lines:
        kept = sum(json.loads(line)["event"] == "end" for line in lines)
    ratio = median(own / other for own, other in zip(turns[OURS], turns["Zeus"], strict=True))
    said = f"{1e6 * median(turns[OURS]):.1f} µs; {kept} of {WINDOWS * WINDOW_ROUNDS} kept after SIGKILL"
    beside, met = f"Zeus {1e6 * median(turns['Zeus']):.1f} µs", ratio <= 1 / 3 and kept == WINDOWS * WINDOW_ROUNDS
    return Row("An empty `with phase(...)`", said, beside, f"{ratio:.2f}", "at most 0.33", met)


def import_rows(python: Path) -> Iterator[Row]:
    """Each is a whole process, from start to exit, so the interpreter's own start counts on both sides."""
    commands = {
        "CodeCarbon": [python, "-c", "import codecarbon"],
        "`import wattathlon`": [sys.executable, "-c", "import wattathlon"],
        "`wattathlon --help`": [WATTATHLON, "--help"],
    }
    with_bytecode = {"PYTHONDONTWRITEBYTECODE": ""}
    turns = in_turns({name: partial(cost_of, one, with_bytecode) for name, one in commands.items()}, IMPORT_ROUNDS)
    beside_s, *ours_s = (median(cost.wall_s for cost in costs) for costs in turns.values())
    for what, own_s, most in zip(list(commands)[1:], ours_s, (0.5, 3), strict=True):
        ratio, beside = own_s / beside_s, f"`import codecarbon` {1e3 * beside_s:.0f} ms"
        yield Row(what, f"{1e3 * own_s:.0f} ms", beside, f"{ratio:.2f}", f"under {most}", ratio < most)
