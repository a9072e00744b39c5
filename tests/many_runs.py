"""A study of any size whose runs are all recorded already, so that `wattathlon run` has only to derive.

Each thousand runs are three sweeps (idle, llm, primitive) of 50 points in all, five times over, on four platforms.
As a script: python tests/many_runs.py FOLDER RUNS
"""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import yaml

from wattathlon.cli.init import write_study_folder
from wattathlon.files import write_json
from wattathlon.record.format import write_header
from wattathlon.record.meter import Meter
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import load_plan
from wattathlon.workloads.llm_size import Size
from wattathlon.workloads.primitive import Primitive

POINTS, REPEATS = 50, 5
MODELS = ("llama-3.1-8b", "llama-2-7b", "llama-400m", "llama-tiny")
FIRST_DAY_NS, DAY_NS = 1_700_000_000 * 10**9, 86_400 * 10**9
HOST = "node-1"
PHASE_S = 3.0


@dataclass(frozen=True)
class Board:
    accelerator: str
    flops_per_s: float
    bytes_per_s: float
    idle_w: float
    most_w: float

    def step(self, work):
        """Return the seconds and the watts of one step, by a roofline."""
        computing_s, moving_s = work["flops"] / self.flops_per_s, work["bytes"] / self.bytes_per_s
        step_s = max(computing_s, moving_s) + 1e-5
        return step_s, self.idle_w + (self.most_w - self.idle_w) * (0.6 * computing_s + 0.4 * moving_s) / step_s


BOARDS = {
    "alder": Board("a100-40-sxm", 2.0e14, 1.2e12, 55, 380),
    "birch": Board("a100-80-sxm", 2.2e14, 1.6e12, 60, 400),
    "cedar": Board("h100-pcie", 4.5e14, 1.5e12, 50, 350),
    "douglas": Board("h100-sxm", 6.5e14, 2.7e12, 75, 690),
}


def _meter(name, quantity, unit, subsystem, period_s, **details):
    group = name.partition(".")[0]
    known = {"host": HOST, "basis": "simulated", "period_s": period_s, "refresh_s": period_s, "parent": "node"}
    return Meter(name, group, "simulation", name, quantity, unit, subsystem, group, **known | details)


METERS = [
    _meter("gpu0", "energy", "mJ", "accelerator", 0.1),
    _meter("gpu0.power", "power", "mW", "accelerator", 0.1),
    _meter("cpu0", "energy", "uJ", "cpu", 0.1),
    _meter("node", "power", "W", "node", 0.5, parent=None, current="AC"),
    _meter("gpu0.temperature", "temperature", "degC", "accelerator", 1.0, counted=False),
]


def write_many_runs(folder: Path, runs: int, seed: int = 0) -> Path:
    """Write a study folder with so many complete runs: 50, 100, 150 or a multiple of 200."""
    platforms = list(BOARDS)[: runs // POINTS]
    passes, rest = divmod(runs, POINTS * max(len(platforms), 1))
    if rest or not passes:
        raise ValueError(f"{runs} runs do not fill whole sweeps. Give 50, 100, 150 or a multiple of 200.")
    with redirect_stdout(None):
        write_study_folder(folder)
    for name in platforms:
        stated = {"description": "A simulated node", "device": "cuda", "accelerator": BOARDS[name].accelerator}
        (folder / "config" / "platforms" / f"{name}.yaml").write_text(yaml.safe_dump(stated))
    benchmarks = {}
    for number, done in enumerate(range(0, passes, REPEATS)):
        benchmarks |= _sweeps(number, min(REPEATS, passes - done))
    path, raw = folder / "config" / "config.yaml", folder / "results" / "raw"
    study = {"title": f"{runs:,} simulated runs", "seed": seed, "platforms": platforms, "benchmarks": benchmarks}
    path.write_text(yaml.safe_dump(study, sort_keys=False))
    for number, job in enumerate(load_plan(path, folder, Ledger(raw)).jobs):
        launch = _Launch(BOARDS[job.platform], np.random.default_rng([seed, number]))
        launch.perform(job.runs)
        launch.write(raw / f"{job.platform}-{job.benchmark}", job.platform, FIRST_DAY_NS + number * DAY_NS)
    return folder


def _sweeps(number, repeats):
    shared = {"model": MODELS[number % 4], "precision": ("bfloat16", "float16")[number // 4 % 2]}
    llm = {"batch_size": [1, 2, 4, 16, 64], "prompt_tokens": [64, 128, 256, 512, 1024]}
    primitive = {"operation": ["mm", "sdpa", "mul", "rsqrt", "silu", "sin"], "sequence_tokens": [128, 512, 2048, 8192]}
    grids = {
        "idle": {"duration_s": 10 + number},
        "llm": {**shared, **llm, "output_tokens": 64 + 16 * (number // 8)},
        "primitive": {**shared, **primitive, "batch_size": 1 + number // 8},
    }
    return {f"{name}-{number}": {"workload": name, "repeats": repeats, "grid": grid} for name, grid in grids.items()}


@dataclass
class _Launch:
    board: Board
    random: np.random.Generator
    edges_s: list = field(default_factory=lambda: [0.0])
    watts: list = field(default_factory=list)
    events: list = field(default_factory=lambda: [{"event": "launch_begin", "t": 0}])
    phases: list = field(default_factory=list)

    @property
    def now_ns(self):
        return round(self.edges_s[-1] * 1e9)

    def perform(self, runs):
        self._pass(0.5, self.board.idle_w)
        self._phase("load", 4, 1.3 * self.board.idle_w)
        for run in runs:
            self._pass(0.2, self.board.idle_w)
            self.events.append({"event": "run_begin", "t": self.now_ns, "run": asdict(run)})
            results = getattr(self, f"_{run.workload}")(**run.parameters)
            ended = {"id": run.id, "status": "complete", "reason": "", "results": results, "other_cpus": 0.01}
            self.events.append({"event": "run_end", "t": self.now_ns, **ended})
        self._pass(1, self.board.idle_w)
        self.events.append({"event": "launch_end", "t": self.now_ns})

    def _idle(self, duration_s):
        self._phase("idle", duration_s, self.board.idle_w)
        return {}

    def _primitive(self, device, **parameters):
        one = Primitive(**parameters)
        work = {"tokens": one.tokens, "flops": one.flops(), "bytes": one.least_bytes()}
        self._phase("load", 0.3, 1.3 * self.board.idle_w)
        self._phase("warmup", 1, self.board.step(work)[1], iterations=1)
        self._repeat("compute", work)
        return {"buffers": 4, "cache_source": "device", "exceeds_cache": True, "error": 1e-3, "tolerance": 2e-2}

    def _llm(self, layers, width, heads, kv_heads, ffn_width, vocabulary, batch_size, **asked):
        prompt, steps, kv_width = asked["prompt_tokens"], asked["output_tokens"] - 1, width // heads * kv_heads
        weights, head = layers * width * (2 * width + 2 * kv_width + 3 * ffn_width), width * vocabulary
        size = Size(weights + 2 * head, weights, head, layers * width, 2 * layers * kv_width)
        read, made = batch_size * prompt, batch_size * steps
        prefill = {"tokens": read, "input_tokens": read, "output_tokens": batch_size}
        decode = {"tokens": made, "input_tokens": 0, "output_tokens": made}
        self._phase("warmup", 1, 0.6 * self.board.most_w, iterations=1)
        prefill_s = self._repeat("prefill", prefill | size.work(batch_size, 0, prompt, 1, 2))
        decode_s = self._repeat("decode", decode | size.work(batch_size, prompt, steps, steps, 2))
        tails = {f"per_token_p{p}_s": decode_s / steps * over for p, over in ((50, 1), (90, 1.05), (99, 1.2))}
        return tails | {
            "first_token_s": prefill_s,
            "per_token_s": decode_s / steps,
            "timed_steps": steps,
            "tokens_per_s": (read + made + batch_size) / (prefill_s + decode_s),
            "prefill_tokens_per_s": read / prefill_s,
            "decode_tokens_per_s": made / decode_s,
            "host_bound": False,
            "engine": "transformers",
            "attention": "sdpa",
            "parameters": size.parameters,
            "parameters_per_device": size.parameters,
            "devices": 1,
        }

    def _repeat(self, name, work):
        step_s, watts = self.random.normal(1, 0.01, 2) * self.board.step(work)
        iterations = int(PHASE_S / step_s) + 1
        totals = {unit: float(iterations * count) for unit, count in work.items()}
        self._phase(name, iterations * step_s, watts, iterations=iterations, **totals)
        return float(step_s)

    def _phase(self, name, seconds, watts, **work):
        number = len(self.phases) // 2
        self.phases.append({"event": "begin", "id": number, "t": self.now_ns, "name": name, "thread": 1})
        self._pass(seconds, watts)
        self.phases.append({"event": "end", "id": number, "t": self.now_ns, "complete": True, "work": work})
        self._pass(0.001, watts)

    def _pass(self, seconds, watts):
        self.edges_s.append(self.edges_s[-1] + seconds)
        self.watts.append(watts)

    def _samples(self, number, meter):
        edges_s, gpu_w = np.array(self.edges_s), np.array(self.watts)
        cpu_w = 60 + 0.1 * gpu_w
        by_group = {"gpu0": gpu_w, "cpu0": cpu_w, "node": 150 + 1.1 * (gpu_w + cpu_w)}
        true = 30 + gpu_w / 20 if meter.is_condition else by_group[meter.group] / meter.unit_size()
        times_s = np.append(np.arange(0, edges_s[-1], meter.period_s), edges_s[-1])
        if meter.quantity == "energy":
            readings = np.interp(times_s, edges_s, np.append(1e6, true * np.diff(edges_s)).cumsum())
        else:
            spans = np.searchsorted(edges_s[:-1], times_s, side="right") - 1
            readings = true[spans] * self.random.normal(1, 0.01, len(spans))
        columns = (np.rint(column).astype(np.int64).tolist() for column in (times_s * 1e9, readings))
        return "".join(f"{number},{time_ns},{reading}\n" for time_ns, reading in zip(*columns, strict=True))

    def write(self, place, platform, start_ns):
        clocks = {"unix_ns": start_ns, "monotonic_ns": 0}
        environment = {"cpu": "Example CPU", "cpus": 64, "system": "Linux"}
        header = {"host": HOST, "device": "cuda", "environment": environment, "platform_file": {"name": platform}}
        write_header(place, place.name, "live", platform, **header, **clocks)
        write_json(place / "meters.json", {"meters": list(map(asdict, METERS)), "messages": [], "environment": {}})
        for name in ("samples", "phases"):
            (place / name).mkdir()
        samples = (self._samples(number, meter) for number, meter in enumerate(METERS))
        (place / "samples" / "simulation.csv").write_text("".join(samples))
        phases = [{"event": "open", "host": HOST, "rank": 0, **clocks}, *self.phases]
        for path, lines in ((place / "runs.jsonl", self.events), (place / "phases" / "1.jsonl", phases)):
            path.write_text("".join(json.dumps(line) + "\n" for line in lines))


if __name__ == "__main__":
    write_many_runs(Path(sys.argv[1]), int(sys.argv[2]))
