"""Single operations of a transformer layer: a matrix product (`mm`) and causal attention (`sdpa`)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal

from wattathlon.workloads.base import Bench, Precision, RunFailed, Workload, count


@dataclass(frozen=True)
class Primitive(Workload):
    packages: ClassVar[tuple[str, ...]] = ("torch",)

    operation: Literal["mm", "sdpa"] = "mm"
    precision: Precision = "float32"
    batch_size: int = count(1)
    sequence_tokens: int = count(256)
    width: int = count(512)
    heads: int = count(8)

    def problem(self) -> str | None:
        if self.operation == "sdpa" and self.width % self.heads:
            return f"width {self.width} is not a multiple of heads {self.heads}. Change one of them."
        return None

    def run(self, loaded: None, bench: Bench) -> dict[str, Any]:
        import torch

        seeded = torch.Generator().manual_seed(bench.seed)
        dtype = getattr(torch, self.precision)

        def random(*shape: int) -> Any:
            return torch.randn(shape, generator=seeded).to(bench.device.name, dtype)

        tokens = self.batch_size * self.sequence_tokens
        if self.operation == "mm":
            step = partial(torch.mm, random(tokens, self.width), random(self.width, self.width))
            flops, elements = 2 * tokens * self.width**2, 2 * tokens * self.width + self.width**2
        else:
            shape = (self.batch_size, self.heads, self.sequence_tokens, self.width // self.heads)
            attention = torch.nn.functional.scaled_dot_product_attention
            step = partial(attention, random(*shape), random(*shape), random(*shape), is_causal=True)
            flops, elements = 2 * tokens * (self.sequence_tokens + 1) * self.width, 4 * tokens * self.width
        with torch.inference_mode():
            bench.warm_up(step)
            bench.repeat("compute", step, tokens=tokens, flops=flops, bytes=elements * dtype.itemsize)
            if not step().isfinite().all():
                raise RunFailed(f"the result is not finite in {self.precision}")
        return {}
