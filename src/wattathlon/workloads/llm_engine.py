"""A loaded model on its ranks, and the phases of a run on it."""

from __future__ import annotations

import tempfile
import time
from contextlib import ExitStack
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import torch
import transformers

from wattathlon.files import digest
from wattathlon.record.format import OUT_OF_MEMORY, UNSUPPORTED
from wattathlon.record.markers import phase
from wattathlon.workloads.base import Bench, Refused, RunFailed
from wattathlon.workloads.llm_model import Recipe
from wattathlon.workloads.llm_part import Part
from wattathlon.workloads.llm_size import Size
from wattathlon.workloads.llm_split import obstacle
from wattathlon.workloads.percentiles import percentile
from wattathlon.workloads.ranks import Ranks, devices_for

if TYPE_CHECKING:
    from wattathlon.workloads.llm import Llm

PERCENTILES = (50, 90, 99)


class Engine:
    def __init__(self, llm: Llm, bench: Bench) -> None:
        # Each token lengthens the cache, so a lazy device would compile every step anew.
        bench.device.take("llm")
        transformers.logging.disable_progress_bar()
        wanted = llm.pretrained()
        files = bench.models.get(wanted.key, {"folder": wanted.name}) if wanted else {}
        self._commit = files.get("commit") or None
        self._value_bytes = getattr(torch, llm.precision).itemsize
        recipe = Recipe(llm, bench.seed, files.get("folder"))
        try:
            devices_for(llm.devices(), bench.device)
        except NotImplementedError as error:
            raise Refused(UNSUPPORTED, str(error)) from None
        skeleton = recipe.skeleton()
        reason = obstacle(skeleton, llm.tensor_parallel, llm.pipeline_parallel)
        if reason:
            raise Refused(UNSUPPORTED, reason)
        self._size = Size.of(skeleton)
        self._is_quantised = hasattr(skeleton.config, "quantization_config")
        self._can_compile = getattr(skeleton, "_can_compile_fullgraph", False)
        self._check_memory(llm, bench, "the weights", 0 if self._is_quantised else self._size.parameters)
        self.ranks = Ranks(llm.devices(), bench.device)
        self.part: Part = self.ranks.build(Part, recipe)

    def close(self) -> None:
        self.ranks.close()
        del self.part

    def run(self, llm: Llm, bench: Bench) -> dict[str, Any]:
        ranks, sequences, steps = self.ranks, llm.replicas * llm.batch_size, llm.output_tokens - 1
        cached = self._size.cache_values(llm.batch_size, llm.prompt_tokens + steps)
        self._check_memory(llm, bench, "the KV cache", cached)
        if llm.compile != "off" and not self._can_compile:
            raise Refused(UNSUPPORTED, f"transformers has no way to compile {llm.model}")
        ranks.call("begin", llm)
        with ExitStack() as stack:
            results = {} if llm.compile == "off" else self._compile(llm, bench, stack)
            ranks.warm_up(bench, "generate")
            ranks.repeat(bench, "warmup", "probe", at_least_s=0)
            graphs = ranks.gather("graphs") if results else None
            # The first output token comes from prefill.
            counts = {"tokens": sequences * llm.prompt_tokens, "input_tokens": sequences * llm.prompt_tokens}
            work = self._work(llm, 0, llm.prompt_tokens, 1)
            ranks.repeat(bench, "prefill", "prefill", **counts, output_tokens=sequences, **work)
            if llm.idle == "on":
                _rest(bench)
            counts = {"tokens": sequences * steps, "input_tokens": 0, "output_tokens": sequences * steps}
            ranks.repeat(bench, "decode", "decode", **counts, **self._work(llm, llm.prompt_tokens, steps, steps))
            if graphs and graphs != ranks.gather("graphs"):
                raise RunFailed("the model was compiled again while it was measured. Run it with `compile: false`")
        return {**results, **self._results(llm, bench, ranks.gather("end"))}

    def _compile(self, llm: Llm, bench: Bench, stack: ExitStack) -> dict[str, Any]:
        cache = bench.cache or stack.enter_context(tempfile.TemporaryDirectory(prefix="wattathlon-"))
        point = digest([asdict(replace(llm, compile="on", idle="off")), self._commit, bench.device.kind])
        self.ranks.repeat(bench, "warmup", "start_compiler", cache, point, at_least_s=0)
        with phase("compile") as marked:
            start_s = time.monotonic()
            is_cached = all(self.ranks.gather("compile"))
            compile_s = time.monotonic() - start_s
            marked.add(compiles=1, cached_compiles=int(is_cached))
        return {"compile_s": compile_s, "compile_cache": "cached" if is_cached else "cold"}

    def _work(self, llm: Llm, known: int, new: int, passes: int) -> dict[str, int]:
        work = self._size.work(llm.batch_size, known, new, passes, self._value_bytes)
        return {unit: llm.replicas * n for unit, n in work.items() if unit != "bytes" or not self._is_quantised}

    def _check_memory(self, llm: Llm, bench: Bench, what: str, values: int) -> None:
        """Refuse what cannot fit at best. A host would otherwise swap, or end someone's process, to find that out."""
        each = 1 if bench.device.kind == "cpu" else llm.devices()
        needed, free = self._value_bytes * values * llm.replicas / each, bench.device.free_bytes()
        if needed > free:
            sizes = f"{needed / 1e9:,.1f} GB for {what} on {bench.device.name}, which has {free / 1e9:,.1f} GB free"
            raise Refused(OUT_OF_MEMORY, f"it needs {sizes}")

    def _results(self, llm: Llm, bench: Bench, seen: list[dict[str, Any]]) -> dict[str, Any]:
        firsts = seen[:: llm.tensor_parallel * llm.pipeline_parallel]
        steps_s = [step for one in firsts for step in one["steps_s"]]
        prefill_s, decode_s = bench.step_s["prefill"], bench.step_s["decode"]
        sequences = llm.replicas * llm.batch_size
        compiler = "" if llm.compile == "off" else f" + {llm.compiler}"
        return {
            "first_token_s": prefill_s,
            "per_token_s": decode_s / (llm.output_tokens - 1),
            **{f"per_token_p{percent}_s": percentile(steps_s, percent) for percent in PERCENTILES},
            "timed_steps": len(steps_s),
            "tokens_per_s": sequences * (llm.prompt_tokens + llm.output_tokens) / (prefill_s + decode_s),
            "prefill_tokens_per_s": sequences * llm.prompt_tokens / prefill_s,
            "decode_tokens_per_s": sequences * (llm.output_tokens - 1) / decode_s,
            **max((one["host"] for one in seen), key=lambda host: host["host_bound"]),
            "engine": f"transformers{compiler}",
            "attention": seen[0]["attention"],
            "model_revision": self._commit,
            "parameters": self._size.parameters,
            "parameters_per_device": max(one["weights"] for one in seen),
            "devices": llm.devices(),
            "output_digest": digest([tokens for one in firsts for tokens in one["tokens"]]),
        }


def _rest(bench: Bench) -> None:
    was_steady = bench.results.get("steady", True)
    bench.settle()
    if "steady" in bench.results:
        bench.results["steady"] = bench.results["steady"] and was_steady
    with phase("idle"):
        time.sleep(bench.phase_s)
