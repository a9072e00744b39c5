"""Single operations of a transformer layer, on buffers that take turns so that no cache holds them."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from functools import partial
from typing import Any, Callable, ClassVar, Literal

from wattathlon.record.markers import phase
from wattathlon.workloads import primitive_reference, rotation
from wattathlon.workloads.backends.base import LAZY
from wattathlon.workloads.base import Bench, Precision, Workload, added, count

PRODUCTS = ("mm", "mm_up", "mm_down")
ELEMENT_BYTES = {"float32": 4, "bfloat16": 2, "float16": 2}
TIMES = "\N{MULTIPLICATION SIGN}"


@dataclass(frozen=True)
class Primitive(Workload):
    packages: ClassVar[tuple[str, ...]] = ("torch",)
    shapes: ClassVar[str | None] = "llm"

    operation: Literal["mm", "mm_up", "mm_down", "sdpa", "mul", "rsqrt", "silu", "sin"] = "mm"
    precision: Precision = "float32"
    batch_size: int = count(1)
    sequence_tokens: int = count(256)
    width: int = count(512)
    heads: int = count(8)
    model: str = added("")
    kv_heads: int = added(0, ge=0)
    """0 for as many as `heads`."""
    ffn_width: int = added(0, ge=0)
    """0 for `width`."""
    cached_tokens: int = added(0, ge=0)
    """Keys and values that come before the sequence, as in decoding."""
    cache_bytes: int = added(0, ge=0)
    """The size of the last-level cache, or 0 to ask the device."""

    def problem(self) -> str | None:
        if self.operation == "sdpa" and self.width % self.heads:
            return f"width {self.width} is not a multiple of heads {self.heads}. Change one of them."
        if self.operation == "sdpa" and self.heads % (self.kv_heads or self.heads):
            return f"heads {self.heads} is not a multiple of kv_heads {self.kv_heads}. Change one of them."
        if self.operation in ("mm_up", "mm_down") and not self.ffn_width:
            return f"{self.operation} needs the width of the feed-forward layer. Give `model` or `ffn_width`."
        return None

    @property
    def tokens(self) -> int:
        return self.batch_size * self.sequence_tokens

    def operands(self) -> list[tuple[int, ...]]:
        """Return the shapes of the inputs, then that of the output."""
        tokens, width, ffn_width = self.tokens, self.width, self.ffn_width or self.width
        if self.operation in PRODUCTS:
            inner = ffn_width if self.operation == "mm_down" else width
            outer = ffn_width if self.operation == "mm_up" else width
            return [(tokens, inner), (inner, outer), (tokens, outer)]
        if self.operation == "sdpa":
            head_width, context = width // self.heads, self.cached_tokens + self.sequence_tokens
            queries = (self.batch_size, self.heads, self.sequence_tokens, head_width)
            keys = (self.batch_size, self.kv_heads or self.heads, context, head_width)
            return [queries, keys, keys, queries]
        shape = (tokens, ffn_width if self.operation in ("mul", "silu") else width)
        return [shape] * (3 if self.operation == "mul" else 2)

    def shape_label(self) -> str:
        first, second = (TIMES.join(map(str, shape)) for shape in self.operands()[:2])
        return f"{first} by {second}" if self.operation in PRODUCTS or first != second else first

    def flops(self) -> int:
        first, *_, output = self.operands()
        if self.operation == "sdpa":
            return 2 * math.prod(output) * (2 * self.cached_tokens + self.sequence_tokens + 1)
        return math.prod(output) * (2 * first[1] if self.operation in PRODUCTS else 1)

    def least_bytes(self) -> int:
        return ELEMENT_BYTES[self.precision] * sum(map(math.prod, self.operands()))

    def run(self, loaded: None, bench: Bench) -> dict[str, Any]:
        import torch

        device, backend = bench.device.take("primitive", may_be_lazy=True), bench.device.backend
        is_lazy = backend.execution == LAZY
        turns = rotation.plan(self.least_bytes(), bench.device, self.cache_bytes)
        seeded = torch.Generator().manual_seed(bench.seed)
        # Lazy devices do not take the tensors of the faster mode.
        with torch.no_grad() if is_lazy else torch.inference_mode():
            with phase("load", sync=bench.device.synchronise):
                inputs, outputs = self._buffers(turns["buffers"], device, seeded, is_lazy)
            kernel, order = self.kernel(), itertools.cycle(range(turns["buffers"]))

            def eager_step() -> int:
                turn = next(order)
                outputs[turn] = kernel(*inputs[turn], out=outputs[turn])
                return turn

            def lazy_step() -> int:
                # Its compiler chooses where a result goes, and would drop one that is replaced before a flush.
                turn = next(order)
                outputs[turn] = kernel(*inputs[turn])
                backend.flush()
                return turn

            step = lazy_step if is_lazy else eager_step
            bench.warm_up(step)
            bench.repeat("compute", step, tokens=self.tokens, flops=self.flops(), bytes=self.least_bytes())
            last = step()
            checked = primitive_reference.check(self.operation, self.precision, inputs[last], outputs[last], seeded)
        return {**turns, **checked}

    def kernel(self) -> Callable[..., Any]:
        """Return the operation as a function of its inputs and `out`, since allocating is no part of it."""
        import torch

        if self.operation == "sdpa":
            attention = self._attention()
            # It takes no `out`. Each result is kept until its next turn, so the memory rotates all the same.
            return lambda queries, keys, values, out=None: attention(queries, keys, values)
        if self.operation == "silu":
            # What `functional.silu` calls, which alone takes `out`.
            return torch._C._nn.silu
        kernel: Callable[..., Any] = getattr(torch, "mm" if self.operation in PRODUCTS else self.operation)
        return kernel

    def _attention(self) -> Callable[..., Any]:
        import torch

        options: dict[str, Any] = {"is_causal": not self.cached_tokens}
        if self.kv_heads not in (0, self.heads):
            if torch.__version__ < "2.5":
                raise NotImplementedError("grouped-query attention needs PyTorch 2.5")
            options["enable_gqa"] = True
        if self.cached_tokens and self.sequence_tokens > 1:
            from torch.nn.attention.bias import causal_lower_right

            options["attn_mask"] = causal_lower_right(self.sequence_tokens, self.cached_tokens + self.sequence_tokens)
        return partial(torch.nn.functional.scaled_dot_product_attention, **options)

    def _buffers(self, copies: int, device: str, seeded: Any, is_lazy: bool) -> tuple[list[tuple[Any, ...]], list[Any]]:
        import torch

        *shapes, output = self.operands()
        dtype = getattr(torch, self.precision)

        def values(shape: tuple[int, ...]) -> Any:
            drawn = torch.randn(min(math.prod(shape), rotation.PERIOD), generator=seeded)
            return drawn.abs() + 0.01 if self.operation == "rsqrt" else drawn

        if is_lazy:
            inputs = [rotation.sent(copies, shape, values(shape).to(dtype), device) for shape in shapes]
        else:
            inputs = [rotation.filled(copies, shape, values(shape).to(device, dtype)) for shape in shapes]
        if is_lazy or self.operation == "sdpa":
            return list(zip(*inputs)), [None] * copies
        unwritten = torch.full((min(math.prod(output), rotation.PERIOD),), math.nan, dtype=dtype, device=device)
        return list(zip(*inputs)), rotation.filled(copies, output, unwritten)
