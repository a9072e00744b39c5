"""How samples are grouped in training. "Batch size" alone means a different one of these to each vendor."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Batching:
    micro_batch: int
    """Samples in one pass on one replica."""
    accumulation: int = 1
    """Passes whose gradients make one weight update."""
    replicas: int = 1
    """Data-parallel copies of the model, over all nodes."""
    devices_per_replica: int = 1
    device_iterations: int = 1
    """Weight updates in one call from the host."""

    @property
    def devices(self) -> int:
        return self.replicas * self.devices_per_replica

    @property
    def global_batch(self) -> int:
        """Count the samples in one weight update."""
        return self.micro_batch * self.accumulation * self.replicas

    @property
    def combined_batch(self) -> int:
        """Count the samples in one call from the host, over all replicas."""
        return self.global_batch * self.device_iterations
