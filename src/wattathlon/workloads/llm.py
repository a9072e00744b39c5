"""Greedy generation with a Llama-type decoder and a KV cache, prefill and decode apart."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Hashable

from wattathlon.files import digest
from wattathlon.workloads.base import Bench, Precision, RunFailed, Workload, count


@dataclass(frozen=True)
class Llm(Workload):
    packages: ClassVar[tuple[str, ...]] = ("torch", "transformers")

    layers: int = count()
    width: int = count()
    heads: int = count()
    kv_heads: int = count()
    ffn_width: int = count()
    vocabulary: int = count()
    model: str = "llama-tiny"
    precision: Precision = "float32"
    batch_size: int = count(1)
    prompt_tokens: int = count(128)
    output_tokens: int = count(16, least=2)

    def problem(self) -> str | None:
        if self.width % (2 * self.heads):
            return f"width {self.width} does not give {self.heads} heads an even size. Change one of them."
        if self.heads % self.kv_heads:
            return f"heads {self.heads} is not a multiple of kv_heads {self.kv_heads}. Change one of them."
        return None

    def shared(self) -> Hashable:
        return (
            self.layers,
            self.width,
            self.heads,
            self.kv_heads,
            self.ffn_width,
            self.vocabulary,
            self.precision,
        )

    def load(self, bench: Bench) -> Any:
        import torch
        from transformers import AutoModelForCausalLM, LlamaConfig

        shape = LlamaConfig(
            num_hidden_layers=self.layers,
            hidden_size=self.width,
            num_attention_heads=self.heads,
            num_key_value_heads=self.kv_heads,
            intermediate_size=self.ffn_width,
            vocab_size=self.vocabulary,
        )
        # Drawn on the CPU, since each kind of device has its own random numbers.
        torch.manual_seed(bench.seed)
        model = AutoModelForCausalLM.from_config(shape, dtype=getattr(torch, self.precision))
        return model.to(bench.device.name).eval()

    def prompts(self, bench: Bench) -> Any:
        import torch

        seeded = torch.Generator().manual_seed(bench.seed)
        shape = (self.batch_size, self.prompt_tokens)
        return torch.randint(self.vocabulary, shape, generator=seeded).to(bench.device.name)

    def run(self, loaded: Any, bench: Bench) -> dict[str, Any]:
        import torch

        request = Request(loaded, self.prompts(bench), self.output_tokens)
        with torch.inference_mode():
            bench.warm_up(request.generate)
            bench.repeat("prefill", request.prefill, tokens=self.batch_size * self.prompt_tokens)
            # The first output token comes from prefill.
            bench.repeat("decode", request.decode, tokens=self.batch_size * (self.output_tokens - 1))
            if not request.logits.isfinite().all():
                raise RunFailed(f"the logits are not finite in {self.precision}")
            return {"output_digest": digest(torch.cat(request.tokens, dim=1).tolist())}


class Request:
    """One batch of prompts. `prefill` and `decode` can each be repeated, and do the same work each time."""

    def __init__(self, model: Any, prompts: Any, output_tokens: int) -> None:
        self._model = model
        self._prompts = prompts
        self._output_tokens = output_tokens
        self._cache: Any = None
        self.logits: Any = None
        self.tokens: list[Any] = []

    def generate(self) -> None:
        self.prefill()
        self.decode()

    def prefill(self) -> None:
        self._cache = None
        self.tokens = [self._next_token(self._prompts)]

    def decode(self) -> None:
        if len(self.tokens) > 1:
            self._cache.crop(1 - len(self.tokens))
            del self.tokens[1:]
        while len(self.tokens) < self._output_tokens:
            self.tokens.append(self._next_token(self.tokens[-1]))

    def _next_token(self, tokens: Any) -> Any:
        output = self._model(input_ids=tokens, cache=self._cache, use_cache=True, logits_to_keep=1)
        self._cache, self.logits = output.cache, output.logits
        return self.logits.argmax(dim=-1)
