"""The sizes that each architecture has, and which of their values go together."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from wattathlon.workloads.training import Training

STAGES = 4
BOTTLENECK_BLOCKS = {50: [3, 4, 6, 3], 101: [3, 4, 23, 3], 152: [3, 8, 36, 3]}
"""By `layers`, from table 1 of He et al."""
AUTOENCODER_STRIDE = 16

Architecture = Literal[
    "resnet", "resnet-bottleneck", "mobilenet-v2", "efficientnet", "bert", "gpt2", "llama", "autoencoder"
]
_TRANSFORMER = ("layers", "width", "heads", "ffn_width", "vocabulary", "sequence_tokens")
NEEDED = {
    "resnet": ("width", "blocks_per_stage", "classes", "image_size"),
    "resnet-bottleneck": ("width", "classes", "image_size"),
    "mobilenet-v2": ("width_scale", "classes", "image_size"),
    "efficientnet": ("width_scale", "depth_scale", "classes", "image_size"),
    "bert": (*_TRANSFORMER, "context_tokens"),
    "gpt2": (*_TRANSFORMER, "context_tokens"),
    "llama": (*_TRANSFORMER, "kv_heads"),
    "autoencoder": ("width", "latent_width", "image_size"),
}
OPTIONAL = {
    "resnet-bottleneck": ("layers", "blocks_per_stage"),
    **dict.fromkeys(("mobilenet-v2", "efficientnet", "bert", "gpt2"), ("dropout",)),
}
SIZES = tuple(dict.fromkeys(name for names in (*NEEDED.values(), *OPTIONAL.values()) for name in names))


def shape_problem(shape: Training) -> str | None:
    needed = NEEDED[shape.architecture]
    own = (*needed, *OPTIONAL.get(shape.architecture, ()))
    for name in SIZES:
        if getattr(shape, name) and name not in own:
            return f"the architecture {shape.architecture} has no {name}. Remove it, or use: {', '.join(own)}."
        if name in needed and not getattr(shape, name):
            return f"the architecture {shape.architecture} needs {name}. Give it, or name a `model` that has it."
    return _text_problem(shape) if shape.reads_text else _image_problem(shape)


def _text_problem(shape: Training) -> str | None:
    if shape.width % shape.heads:
        return f"width {shape.width} is not a multiple of heads {shape.heads}. Change one of them."
    if shape.architecture == "llama" and shape.width // shape.heads % 2:
        return f"width {shape.width} does not give {shape.heads} heads an even size. Change one of them."
    if shape.kv_heads and shape.heads % shape.kv_heads:
        return f"heads {shape.heads} is not a multiple of kv_heads {shape.kv_heads}. Change one of them."
    if 0 < shape.context_tokens < shape.sequence_tokens:
        return f"sequence_tokens {shape.sequence_tokens} is beyond context_tokens {shape.context_tokens}. Lower it."
    return None


def _image_problem(shape: Training) -> str | None:
    if shape.architecture == "autoencoder" and shape.image_size % AUTOENCODER_STRIDE:
        return f"image_size {shape.image_size} is not a multiple of {AUTOENCODER_STRIDE}. Round it."
    if shape.architecture == "efficientnet" and shape.image_size < 32:
        return f"image_size {shape.image_size} leaves EfficientNet's last stage no pixel. Raise it to 32."
    depths = (0,) if shape.blocks_per_stage else tuple(BOTTLENECK_BLOCKS)
    if shape.architecture == "resnet-bottleneck" and shape.layers not in depths:
        return "a ResNet of bottlenecks has either blocks_per_stage, or layers of 50, 101 or 152. Give one of them."
    return None
