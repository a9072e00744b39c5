import shlex
import sys
import time

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from helpers import gauge, write
from wattathlon import bundle
from wattathlon.launch.local import phase_length_s
from wattathlon.readers import read_path
from wattathlon.record.format import Run
from wattathlon.record.live import live_recording
from wattathlon.record.markers import now_ns
from wattathlon.record.meter import Wanted
from wattathlon.study.document import Document
from wattathlon.study.spec import Measure
from wattathlon.workloads import device, sweep
from wattathlon.workloads.base import Bench
from wattathlon.workloads.command import arguments
from wattathlon.workloads.device import Device
from wattathlon.workloads.primitive import Primitive
from wattathlon.workloads.training import Training

MODELS = Document(bundle.MODELS).content
ONCE = Bench(Device("cpu"), seed=3, warmup_s=0, phase_s=0)


@pytest.fixture
def marks(marked):
    """Return the (begin, end) events marked so far, by phase."""
    return lambda: {begin["name"]: (begin, end) for begin, end in marked()}


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_training_lowers_the_loss_from_the_same_start_in_every_run(precision):
    class TenSteps(Bench):
        def repeat(self, name, step, at_least_s=None, **work):
            for _ in range(5):
                step()

    training = Training(**MODELS["training"]["resnet-tiny"], batch_size=4, precision=precision)
    bench = TenSteps(**vars(ONCE))
    loaded = training.load(bench)
    first = training.run(loaded, bench)
    assert first["last_loss"] < first["first_loss"] / 2
    assert training.run(loaded, bench)["first_loss"] == first["first_loss"]


def test_resnet_18_has_its_published_size():
    model, _ = Training(**MODELS["training"]["resnet-18"]).load(ONCE)
    assert sum(weights.numel() for weights in model.parameters()) == 11_689_512


def test_the_matrix_products_flops_are_pytorchs(marks):
    with FlopCounterMode(display=False) as counted:
        Primitive("mm", batch_size=2, sequence_tokens=8, width=16).run(None, ONCE)
    warmup_phase_and_check = 3
    assert marks()["compute"][1]["work"]["flops"] * warmup_phase_and_check == counted.get_total_flops()


def test_attention_counts_the_causal_half(marks):
    Primitive("sdpa", batch_size=2, sequence_tokens=8, width=16, heads=2).run(None, ONCE)
    pairs = sum(range(1, 9))
    assert marks()["compute"][1]["work"] == {"iterations": 1, "tokens": 16, "flops": 2 * 4 * pairs * 16, "bytes": 4096}


def test_a_phase_repeats_until_it_is_long_enough_and_closes_only_when_the_device_is_done(marks):
    class Lazy:
        queued = done = done_ns = 0

        def launch(self):
            self.queued += 1

        def synchronise(self):
            if self.queued:
                time.sleep(0.002 * self.queued)
                self.done, self.queued, self.done_ns = self.done + self.queued, 0, now_ns()

    lazy = Lazy()
    Bench(lazy, 0, 0, phase_s=0.2).repeat("work", lazy.launch, samples=3)
    begin, end = marks()["work"]
    assert end["t"] >= lazy.done_ns
    assert end["t"] - begin["t"] >= 0.2e9
    assert (end["work"], lazy.queued) == ({"iterations": lazy.done, "samples": 3 * lazy.done}, 0)


@pytest.mark.parametrize(("refresh_s", "length_s"), [(0.001, 2), (0.1, 5), (30, 60)])
def test_phases_are_sized_to_the_slowest_counted_meter(refresh_s, length_s):
    assert phase_length_s(Measure(), [gauge(refresh_s=refresh_s), gauge(refresh_s=99, counted=False)]) == length_s


def test_auto_picks_the_accelerator_and_its_uuid(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda name: type("Gpu", (), {"uuid": name[-1]}))
    assert device.probe("auto") == {"name": "cuda:0", "uuid": "GPU-0", "count": 2}
    assert device.probe("cuda:1") == {"name": "cuda:1", "uuid": "GPU-1", "count": 2}


def test_values_stay_text_in_a_command():
    words = arguments("""train --name={name} '{"a": 1}' ${name} {{other}}""", {"name": "a b; $(reboot)"})
    assert words == ["train", "--name=a b; $(reboot)", '{"a": 1}', "${name}", "{other}"]


def outcomes(folder, runs):
    with live_recording(folder, "r", "here", Wanted()) as live:
        sweep.run_sweep(sweep.Sweep(runs, "cpu", 1, 0, 0), live, lambda *_: None)
    return [(attempt.status, attempt.reason) for attempt in read_path(folder).attempts]


def python(code):
    return Run(code, "own", "command", {"command": shlex.join([sys.executable, "-c", f"import os; {code}"])})


def test_a_sweep_outlives_runs_that_fail_crash_or_are_killed(tmp_path):
    runs = [python(code) for code in ("exit(4)", "os.kill(os.getppid(), 11)", "os.kill(os.getpid(), 15)", "pass")]
    found = outcomes(tmp_path, runs)
    assert [status for status, _ in found] == ["failed", "failed", "incomplete", "complete"]
    assert "status 4" in found[0][1]
    assert "signal 11" in found[1][1]


def test_a_commands_last_line_says_why_it_failed(tmp_path):
    runs = [python(code) for code in ("raise MemoryError", "os.kill(os.getpid(), 9)", "int('x')")]
    found = outcomes(tmp_path, runs)
    assert [status for status, _ in found] == ["out_of_memory", "failed", "failed"]
    assert "status 1: ValueError: invalid literal" in found[2][1]


def test_the_kernels_kill_for_memory_is_a_result(tmp_path, monkeypatch):
    monkeypatch.setattr("wattathlon.workloads.supervised.kills_for_memory", now_ns)
    assert outcomes(tmp_path, [python("os.kill(os.getppid(), 9)")])[0][0] == "out_of_memory"


def test_runs_that_share_a_model_follow_each_other_within_a_repeat():
    def run(repeat, precision, batch):
        parameters = {**MODELS["llm"]["llama-tiny"], "precision": precision, "batch_size": batch}
        return Run(f"{repeat}{precision[0]}{batch}", "llm", "llm", parameters, repeat=repeat)

    runs = [run(repeat, p, batch) for repeat in (0, 1) for batch in (2, 1) for p in ("float32", "bfloat16")]
    assert [run.id for run in sweep._by_load(runs)] == ["0f2", "0f1", "0b2", "0b1", "1f2", "1f1", "1b2", "1b1"]


@pytest.mark.parametrize(
    ("group", "limits", "free"),
    [
        ("0::/job/step", {"job/step/memory.max": "max"}, 8192),
        ("0::/job/step", {"job/memory.max": "5000", "job/step/memory.max": "max"}, 5000),
        ("4:memory:/job", {"memory/job/memory.limit_in_bytes": "3000"}, 3000),
    ],
)
def test_free_memory_keeps_to_a_jobs_limit(tmp_path, group, limits, free):
    write(tmp_path / "proc/meminfo", "MemTotal: 99 kB\nMemAvailable: 8 kB\n")
    write(tmp_path / "proc/self/cgroup", f"{group}\n")
    for name, text in limits.items():
        write(tmp_path / "sys/fs/cgroup" / name, f"{text}\n")
    assert device.free_host_bytes(tmp_path) == free
