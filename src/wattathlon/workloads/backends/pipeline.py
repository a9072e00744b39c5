"""Where to cut a model into a pipeline: between its layers, with about as many weights on each device."""

from __future__ import annotations

from collections import Counter
from typing import Any, Sequence

import torch

from wattathlon.workloads.backends.base import unsupported


def stages(model: Any, sample: Sequence[Any], devices: int) -> list[tuple[Any, int]]:
    """Return the module that begins each stage, and its device. The first is the model itself."""
    calls = _calls(model, sample)
    before, total = _weights_before(calls)
    starts = [model]
    candidates = _candidates(model, calls, before, total, devices - 1)
    for device in range(1, devices):
        room = candidates[: len(candidates) - (devices - 1 - device)]
        misses = [abs(before[layer] - total * device / devices) for layer in room]
        starts.append(room[misses.index(min(misses))])
        candidates = candidates[candidates.index(starts[-1]) + 1 :]
    return _with_shared_weights(calls, {layer: device for device, layer in enumerate(starts)})


def _calls(model: Any, sample: Sequence[Any]) -> list[Any]:
    """List the modules as a pass enters them, which need not be the order in which they were declared."""
    calls: list[Any] = []
    hooks = [module.register_forward_pre_hook(lambda called, _: calls.append(called)) for module in model.modules()]
    model.eval()
    try:
        with torch.no_grad():
            model(*sample)
    finally:
        model.train()
        for hook in hooks:
            hook.remove()
    return calls


def _weights_before(calls: list[Any]) -> tuple[dict[Any, int], int]:
    before: dict[Any, int] = {}
    seen: set[Any] = set()
    total = 0
    for module in calls:
        before.setdefault(module, total)
        new = set(module.parameters(recurse=False)) - seen
        seen |= new
        total += sum(weight.numel() for weight in new)
    return before, total


def _candidates(model: Any, calls: list[Any], before: dict[Any, int], total: int, cuts: int) -> list[Any]:
    """Take the outermost layers that are enough, since a cut inside one also sends its residual on."""
    lists = (torch.nn.ModuleList, torch.nn.Sequential)
    layers = {layer for module in model.modules() if isinstance(module, lists) for layer in module}
    depths = {module: name.count(".") for name, module in model.named_modules()}
    once = [module for module, times in Counter(calls).items() if times == 1 and 0 < before[module] < total]
    outermost = [[one for one in once if one in layers and depths[one] <= d] for d in sorted(set(depths.values()))]
    for modules in (*outermost, once):
        firsts: dict[int, Any] = {}
        for module in modules:
            firsts.setdefault(before[module], module)
        if len(firsts) >= cuts:
            return list(firsts.values())
    raise unsupported(f"the model has {len(firsts) + 1} layer(s) with weights, too few for {cuts + 1} devices")


def _with_shared_weights(calls: list[Any], starts: dict[Any, int]) -> list[tuple[Any, int]]:
    """A weight lives on one device, so a head that shares the embedding's is one more stage, back on that device."""
    homes: dict[Any, int] = {}
    device, found = 0, {}
    for module in calls:
        device = starts.get(module, device)
        # A module with children may only list a weight that one of them uses, as BERT's head does its bias.
        own = set() if list(module.children()) else {homes.setdefault(one, device) for one in module.parameters()}
        is_elsewhere = bool(own - {device})
        if is_elsewhere:
            device = min(own - {device})
        if is_elsewhere or module in starts:
            found[module] = device
    return list(found.items())
