"""Train a small model on a device and on the CPU, and compare. Then time a step against one written out by hand.

    PYTHONPATH=src python benchmarks/backend_check.py [DEVICE]

It needs only the vendor's PyTorch, so it can be the first thing to run on new hardware.
"""

import copy
import statistics
import sys
import time

import torch

from wattathlon.workloads.backends.base import EAGER, Optimiser
from wattathlon.workloads.base import Refused
from wattathlon.workloads.batching import Batching
from wattathlon.workloads.device import Device, probe

WORDS, WIDTH = 256, 256
CASES = (
    ("sgd", Batching(8), "float32"),
    ("adamw", Batching(8, accumulation=6, device_iterations=2), "float32"),
    ("sgd", Batching(8, accumulation=3), "bfloat16"),
    ("sgd", Batching(8, accumulation=3), "float16"),
)
TOLERANCES = {"float32": 1e-3, "bfloat16": 0.05, "float16": 0.05}
STEPS, ROUNDS, TIMED_STEPS = 6, 41, 20


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embedding = torch.nn.Embedding(WORDS, WIDTH)
        self.layer = torch.nn.Linear(WIDTH, WIDTH)
        self.head = torch.nn.Linear(WIDTH, WORDS)
        self.embedding.weight = self.head.weight

    def forward(self, tokens, labels):
        scores = self.head(self.layer(8 * self.embedding(tokens)).tanh())
        return torch.nn.functional.cross_entropy(scores, labels), (scores.argmax(1) == labels).float().mean()


def samples(count):
    return [torch.randint(WORDS, (count,), generator=torch.Generator().manual_seed(seed)) for seed in (1, 2)]


def falls(device, optimiser, batching, precision):
    """Return how far the loss falls in training, and in training again from the first weights."""
    model, tensors = Model(), [device.backend.place(tensor) for tensor in samples(batching.combined_batch)]
    first = copy.deepcopy(model.state_dict())
    make = Optimiser(optimiser, 0.01 if optimiser == "sgd" else 1e-4)
    stepper, found = device.backend.stepper(model, make, batching, precision, False), []
    for _ in range(2):
        before = float(stepper.evaluate(*tensors)[0])
        for _ in range(STEPS):
            stepper.step(*tensors)
        found.append(before - float(stepper.evaluate(*tensors)[0]))
        stepper.restart(first)
    return found


def step_times_s(device):
    backend = device.backend
    tensors, model = [backend.place(tensor) for tensor in samples(32)], backend.place(Model())
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    stepper = backend.stepper(Model(), Optimiser("sgd", 0.01), Batching(32), "float32", False)

    def by_hand(*tensors):
        optimiser.zero_grad()
        model(*tensors)[0].backward()
        optimiser.step()

    def timed(step):
        start = time.perf_counter()
        for _ in range(TIMED_STEPS):
            step(*tensors)
        device.synchronise()
        return (time.perf_counter() - start) / TIMED_STEPS

    return map(statistics.median, zip(*[(timed(stepper.step), timed(by_hand)) for _ in range(ROUNDS)]))  # noqa: B905


def main():
    device, agrees = Device(probe(sys.argv[1] if sys.argv[1:] else "auto")["name"]), True
    print(device.prepare(1))
    # Autograd learns of its devices at the first backward pass, which is the CPU's.
    device.backend.attach()
    for optimiser, batching, precision in CASES:
        case = f"{optimiser}, {precision}, accumulation {batching.accumulation}"
        expected = falls(Device("cpu"), optimiser, batching, "float32")[0]
        try:
            error = max(abs(fall / expected - 1) for fall in falls(device, optimiser, batching, precision))
        except Refused as refusal:
            print(f"{case}: unsupported, since {refusal}")
            continue
        agrees = agrees and error <= TOLERANCES[precision]
        print(f"{case}: the loss's fall is off the CPU's by {error:.1e} (at most {TOLERANCES[precision]:g})")
    if device.backend.execution == EAGER:
        own_s, by_hand_s = step_times_s(device)
        print(f"A step takes {1e6 * own_s:.0f} us, and one written by hand {1e6 * by_hand_s:.0f} us.")
    return int(not agrees)


if __name__ == "__main__":
    sys.exit(main())
