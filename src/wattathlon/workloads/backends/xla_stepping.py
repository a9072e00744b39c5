"""Where a training step differs under XLA: the exchange of gradients is part of the update's graph."""

from __future__ import annotations

from typing import Any

import torch

from wattathlon.workloads.backends.base import Optimiser
from wattathlon.workloads.backends.stepping import Steps
from wattathlon.workloads.backends.xla import package


class XlaSteps(Steps):
    _seed: int | None = None

    def step(self, *tensors: Any) -> Any:
        # `torch.manual_seed` does not reach the device's random numbers.
        if self._seed != torch.initial_seed():
            self._seed = torch.initial_seed()
            package("core.xla_model").set_rng_state(self._seed % 2**63)
        return super().step(*tensors)

    def restart(self, weights: dict[str, Any]) -> None:
        super().restart(weights)
        self._seed = None

    def _replicate(self) -> Any:
        package("core.xla_model").broadcast_master_param(self._module)
        return self._module

    def _optimiser_from(self, make_optimiser: Optimiser) -> Any:
        # AdamW's count of steps then stays on the device, and out of the graph's constants.
        options = {"capturable": True} if make_optimiser.name == "adamw" else {}
        return make_optimiser(self._module.parameters(), None, **options)

    def _update(self) -> None:
        package("core.xla_model").optimizer_step(self._optimiser)

    def _summed(self, tensor: Any) -> Any:
        model = package("core.xla_model")
        return model.all_reduce(model.REDUCE_SUM, tensor)
