"""Build one operation for a GroqChip with GroqFlow, repeat it, and print each phase's edges and the work done."""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from groq.runner import tsp
from groqflow import groqit

ELEMENTWISE = {"rsqrt": torch.rsqrt, "silu": torch.nn.functional.silu, "sin": torch.sin}


class Operation(torch.nn.Module):
    def __init__(self, name: str, width: int) -> None:
        super().__init__()
        self.function = torch.nn.Linear(width, width, bias=False) if name == "mm" else ELEMENTWISE[name]

    def forward(self, x: torch.Tensor) -> Any:
        return self.function(x)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operation", choices=["mm", *ELEMENTWISE])
    parser.add_argument("--tokens", type=int, required=True)
    parser.add_argument("--width", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    torch.manual_seed(given.seed)
    module, inputs = Operation(given.operation, given.width), {"x": torch.rand(given.tokens, given.width) + 0.5}
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as cache:
        print("Compiling", flush=True)
        built = groqit(module, inputs, build_name=given.operation, cache_dir=cache, monitor=False, num_chips=1)
        print("Warming up", flush=True)
        # Each call of a GroqFlow model starts a process. One saves the inputs in the chip's types, for the runtime.
        built(**inputs)
        (converted,) = np.load(built.state.execution_inputs_file, allow_pickle=True)
        runner = tsp.create_tsp_runner(f"{built.state.compile_dir}/output.iop")
        runner(**converted)
        print("Computing", flush=True)
        iterations, end_s = 0, time.monotonic() + given.seconds
        while time.monotonic() < end_s:
            runner(**converted)
            iterations += 1
        tokens = iterations * given.tokens
        flops = tokens * given.width * (2 * given.width if given.operation == "mm" else 1)
        print(f"Computed {iterations} iterations, {tokens} tokens, {flops} FLOPs", flush=True)


if __name__ == "__main__":
    main()
