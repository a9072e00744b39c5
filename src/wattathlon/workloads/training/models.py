"""The architectures, each as a module whose `forward` returns its batch's mean loss and accuracy.

Only what has long been in transformers is used, since vendors' containers carry old releases.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from wattathlon.workloads.training.autoencoder import Autoencoder
from wattathlon.workloads.training.shape import BOTTLENECK_BLOCKS, STAGES

if TYPE_CHECKING:
    from wattathlon.workloads.training import Training

IGNORED = -100
BATCH_NORM_MOMENTUM = 0.5


class _Labelling(nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def scores(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        logits, labels = logits.reshape(-1, logits.shape[-1]), labels.reshape(-1)
        loss = cross_entropy(logits, labels, ignore_index=IGNORED)
        if self.training:  # Another pass over the logits would be no part of a training step.
            return loss, torch.zeros_like(loss)
        return loss, (logits.argmax(-1) == labels).float().sum() / (labels != IGNORED).float().sum()


class Classifier(_Labelling):
    def forward(self, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        if images.dtype == torch.uint8:
            images = images.float() / 64 - 2
        return self.scores(self.network(images).logits, labels)


class MaskedTokens(_Labelling):
    def forward(self, tokens: Tensor, positions: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """As in BERT's own training, only the masked positions pass through the head."""
        states = self.network.bert(tokens)[0]
        masked = states.gather(1, positions.unsqueeze(-1).expand(-1, -1, states.shape[-1]))
        return self.scores(self.network.cls(masked), labels)


class NextToken(_Labelling):
    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        labels = torch.cat([tokens[:, 1:], torch.full_like(tokens[:, :1], IGNORED)], dim=1)
        return self.scores(self.network(tokens, use_cache=False).logits, labels)


def build(shape: Training, seed: int) -> Any:
    torch.manual_seed(seed)
    module: Any = BUILDERS[shape.architecture](shape)
    if shape.reads_text:
        # Their buffers are constant. Replicas would exchange them at each step, and older Gloo refuses GPT-2's mask.
        module._ddp_params_and_buffers_to_ignore = [name for name, _ in module.named_buffers()]
    return module


def _library(name: str) -> Any:
    import transformers

    if not hasattr(transformers, name):
        raise NotImplementedError(f"transformers {transformers.__version__} has no {name}")
    return getattr(transformers, name)


def _resnet(shape: Training) -> nn.Module:
    is_basic = shape.architecture == "resnet"
    config = _library("ResNetConfig")(
        embedding_size=shape.width,
        hidden_sizes=[shape.width * (1 if is_basic else 4) * 2**stage for stage in range(STAGES)],
        depths=BOTTLENECK_BLOCKS[shape.layers] if shape.layers else [shape.blocks_per_stage] * STAGES,
        layer_type="basic" if is_basic else "bottleneck",
        num_labels=shape.classes,
    )
    return Classifier(_library("ResNetForImageClassification")(config))


def _mobilenet(shape: Training) -> nn.Module:
    config = _library("MobileNetV2Config")(
        depth_multiplier=shape.width_scale,
        tf_padding=False,
        classifier_dropout_prob=shape.dropout,
        num_labels=shape.classes,
    )
    return Classifier(_trainable(_library("MobileNetV2ForImageClassification")(config)))


def _efficientnet(shape: Training) -> nn.Module:
    make_config = _library("EfficientNetConfig")
    from transformers.models.efficientnet.modeling_efficientnet import round_filters

    config = make_config(
        width_coefficient=shape.width_scale,
        depth_coefficient=shape.depth_scale,
        dropout_rate=shape.dropout,
        drop_connect_rate=shape.dropout,
        num_labels=shape.classes,
    )
    config.hidden_dim = round_filters(config, 1280)
    network = _library("EfficientNetForImageClassification")(config)
    # The library's window is far larger than the image, which not every device's kernel takes.
    network.efficientnet.pooler = nn.AdaptiveAvgPool2d(1)
    return Classifier(_trainable(network))


def _trainable(network: Any) -> Any:
    """Mend batch normalisation, which the library sets up for loading TensorFlow's weights.

    EfficientNet's scales would start near 0, and the running statistics would be those of the last micro-batch alone.
    """
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.reset_parameters()
            layer.momentum = BATCH_NORM_MOMENTUM
    return network


def _bert(shape: Training) -> nn.Module:
    config = _library("BertConfig")(
        **_transformer_sizes(shape),
        max_position_embeddings=shape.context_tokens,
        hidden_dropout_prob=shape.dropout,
        attention_probs_dropout_prob=shape.dropout,
        pad_token_id=None,
    )
    return MaskedTokens(_library("BertForMaskedLM")(config))


def _gpt2(shape: Training) -> nn.Module:
    config = _library("GPT2Config")(
        n_layer=shape.layers,
        n_embd=shape.width,
        n_head=shape.heads,
        n_inner=shape.ffn_width,
        vocab_size=shape.vocabulary,
        n_positions=shape.context_tokens,
        **dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), shape.dropout),
        bos_token_id=None,
        eos_token_id=None,
    )
    return NextToken(_library("GPT2LMHeadModel")(config))


def _llama(shape: Training) -> nn.Module:
    config = _library("LlamaConfig")(
        **_transformer_sizes(shape), num_key_value_heads=shape.kv_heads, max_position_embeddings=shape.sequence_tokens
    )
    return NextToken(_library("LlamaForCausalLM")(config))


def _transformer_sizes(shape: Training) -> dict[str, int]:
    return {
        "num_hidden_layers": shape.layers,
        "hidden_size": shape.width,
        "num_attention_heads": shape.heads,
        "intermediate_size": shape.ffn_width,
        "vocab_size": shape.vocabulary,
    }


BUILDERS: dict[str, Callable[[Training], nn.Module]] = {
    "resnet": _resnet,
    "resnet-bottleneck": _resnet,
    "mobilenet-v2": _mobilenet,
    "efficientnet": _efficientnet,
    "bert": _bert,
    "gpt2": _gpt2,
    "llama": _llama,
    "autoencoder": lambda shape: Autoencoder(shape.width, shape.latent_width),
}
