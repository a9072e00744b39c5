"""Training a ResNet on seeded synthetic images: forward, backward and an optimiser step."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Hashable

from wattathlon.workloads.base import Bench, Precision, RunFailed, Workload, count

STAGES = 4


@dataclass(frozen=True)
class Training(Workload):
    packages: ClassVar[tuple[str, ...]] = ("torch", "transformers")

    width: int = count()
    blocks_per_stage: int = count()
    classes: int = count(least=2)
    image_size: int = count()
    model: str = "resnet-tiny"
    precision: Precision = "float32"
    batch_size: int = count(32)

    def problem(self) -> str | None:
        if self.batch_size == 1 and self.image_size <= 32:
            return "batch normalisation needs more than one value. Raise batch_size to 2, or image_size past 32."
        return None

    def shared(self) -> Hashable:
        return (self.width, self.blocks_per_stage, self.classes)

    def load(self, bench: Bench) -> Any:
        import torch
        from transformers import ResNetConfig, ResNetForImageClassification

        shape = ResNetConfig(
            embedding_size=self.width,
            hidden_sizes=[self.width * 2**stage for stage in range(STAGES)],
            depths=[self.blocks_per_stage] * STAGES,
            layer_type="basic",
            num_labels=self.classes,
        )
        torch.manual_seed(bench.seed)
        model = ResNetForImageClassification(shape)
        first_weights = {name: weights.clone() for name, weights in model.state_dict().items()}
        return model.to(bench.device.name).train(), first_weights

    def run(self, loaded: Any, bench: Bench) -> dict[str, Any]:
        import torch

        model, first_weights = loaded
        model.load_state_dict(first_weights)
        seeded = torch.Generator().manual_seed(bench.seed)
        shape = (self.batch_size, 3, self.image_size, self.image_size)
        images = torch.randn(shape, generator=seeded).to(bench.device.name)
        labels = torch.randint(self.classes, shape[:1], generator=seeded).to(bench.device.name)
        optimiser = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
        kind, dtype = bench.device.kind, getattr(torch, self.precision)
        scaler: Any = torch.GradScaler(kind, enabled=dtype == torch.float16)
        losses: dict[str, Any] = {}

        def step() -> None:
            optimiser.zero_grad()
            with torch.autocast(kind, dtype, enabled=dtype != torch.float32):
                loss = torch.nn.functional.cross_entropy(model(images).logits, labels)
            scaler.scale(loss).backward()
            scaler.step(optimiser)
            scaler.update()
            losses["last_loss"] = loss.detach()
            losses.setdefault("first_loss", loss.detach())

        bench.warm_up(step)
        bench.repeat("train", step, samples=self.batch_size)
        results = {name: float(loss) for name, loss in losses.items()}
        if not math.isfinite(results["last_loss"]):
            raise RunFailed(f"the loss is not finite in {self.precision}")
        return results
