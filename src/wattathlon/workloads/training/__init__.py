"""Training a model: forward, backward and optimiser steps, on one device or on many."""

# ruff: noqa: RUF009
from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Hashable, Literal

from wattathlon.workloads.base import Bench, Precision, Switch, Workload, added, count
from wattathlon.workloads.batching import Batching
from wattathlon.workloads.training.data import SYNTHETIC, check_folders
from wattathlon.workloads.training.shape import SIZES, STAGES, Architecture, shape_problem

__all__ = ["STAGES", "SYNTHETIC", "Training"]

DEFAULT_MICRO_BATCH = 32
PLACEMENT = ("replicas", "nodes", "devices_per_replica")


@dataclass(frozen=True)
class Training(Workload):
    packages: ClassVar[tuple[str, ...]] = ("torch", "transformers")

    # A size that the architecture lacks is 0.
    width: int = added(0, ge=1)
    blocks_per_stage: int = added(0, ge=1)
    classes: int = added(0, ge=2)
    image_size: int = added(0, ge=1)
    model: str = "resnet-tiny"
    precision: Precision = "float32"
    batch_size: int = count(DEFAULT_MICRO_BATCH)
    """The micro-batch: samples in one pass on one replica."""

    architecture: Architecture = added("resnet")
    width_scale: float = added(0.0, gt=0)
    depth_scale: float = added(0.0, gt=0)
    latent_width: int = added(0, ge=1)
    layers: int = added(0, ge=1)
    heads: int = added(0, ge=1)
    kv_heads: int = added(0, ge=1)
    ffn_width: int = added(0, ge=1)
    vocabulary: int = added(0, ge=2)
    context_tokens: int = added(0, ge=2)
    sequence_tokens: int = added(0, ge=2)
    dropout: float = added(0.0, ge=0, lt=1)
    optimiser: Literal["sgd", "adamw"] = added("sgd")
    learning_rate: float = added(0.01, gt=0)

    accumulation: int = added(1, ge=1)
    replicas: int = added(1, ge=1)
    """Over all nodes."""
    nodes: int = added(1, ge=1)
    global_batch: int = added(0, ge=0)
    """If it is given, the micro-batch follows from it."""
    devices_per_replica: int = added(1, ge=1)
    device_iterations: int = added(1, ge=1)
    compile: Switch = added("off")

    data: str = added(SYNTHETIC, min_length=1)
    loaders: int = added(0, ge=0)
    """Processes that read data for each replica, or 0 to suit the host."""
    epochs: float = added(0.0, ge=0)
    dataset_samples: int = added(0, ge=0)
    eval_samples: int = added(0, ge=0)
    """Or 0, for many where they decide on a target and few where they do not."""
    checkpoint: Switch = added("on")
    checkpoint_folder: str = added("")

    target_loss: float = added(0.0, ge=0)
    target_accuracy: float = added(0.0, ge=0, le=1)
    eval_every_samples: int = added(2048, ge=1)
    max_updates: int = added(0, ge=0)
    max_s: float = added(600.0, gt=0)

    @classmethod
    def check(cls, points: list[Any], device: str, study_folder: Path) -> list[str]:
        return check_folders(points, study_folder)

    @property
    def has_target(self) -> bool:
        return bool(self.target_loss or self.target_accuracy)

    @property
    def reads_text(self) -> bool:
        return bool(self.vocabulary)

    @property
    def has_accuracy(self) -> bool:
        return self.architecture != "autoencoder"

    def batching(self) -> Batching:
        micro_batch = self.global_batch // (self.accumulation * self.replicas) or self.batch_size
        return Batching(micro_batch, self.accumulation, self.replicas, self.devices_per_replica, self.device_iterations)

    def problem(self) -> str | None:
        return shape_problem(self) or self._batch_problem() or self._target_problem()

    def _batch_problem(self) -> str | None:
        if self.replicas % self.nodes:
            return (
                f"replicas {self.replicas} counts all nodes, and is not a multiple of nodes {self.nodes}. Change one."
            )
        if self.global_batch % (self.accumulation * self.replicas):
            return (
                f"global_batch {self.global_batch} is not a multiple of accumulation {self.accumulation} times "
                f"replicas {self.replicas}. Change one of them, or list the point under `exclude`."
            )
        micro_batch = self.batching().micro_batch
        if self.batch_size not in (micro_batch, DEFAULT_MICRO_BATCH):
            return f"global_batch {self.global_batch} makes the micro-batch {micro_batch}. Give it or batch_size."
        if micro_batch == 1 and self.classes and self.image_size <= (63 if self.architecture == "efficientnet" else 32):
            return "batch normalisation needs more than one value. Raise batch_size to 2, or image_size to 64."
        return None

    def _target_problem(self) -> str | None:
        if self.target_accuracy and not self.has_accuracy:
            return f"{self.model} has no accuracy. Give target_loss."
        return None

    def devices(self) -> int:
        return self.batching().devices // self.nodes

    def node_count(self, most: int) -> int:
        return self.nodes

    def shared(self) -> Hashable:
        return tuple(getattr(self, name) for name in ("architecture", *SIZES, "data", *PLACEMENT))

    def load(self, bench: Bench) -> Any:
        from wattathlon.workloads.training import placement

        return placement.load(self, bench)

    def run(self, loaded: Any, bench: Bench) -> dict[str, Any]:
        from wattathlon.workloads.training import placement

        return placement.run(self, loaded, bench)
