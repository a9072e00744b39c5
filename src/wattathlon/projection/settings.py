"""The `projection` section of a study file."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from wattathlon.schema import Count, Name, Names, NotNegative, Positive, Section

Peaks = Literal["dense", "as_published"]
Accounting = Literal["busy", "all_on"]
Share = Annotated[Positive, Field(le=1)]
BusyFraction = Annotated[Positive, Field(le=2)]
Size = Annotated[Count, Field(le=10**9)]
Quantity = Annotated[Positive, Field(ge=1e-3, le=1e30)]
Width = Annotated[Positive, Field(le=16)]


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Sizes = Annotated[list[Size], Field(min_length=1), BeforeValidator(_as_list)]


class Facts(Section):
    """What is known of one device. A key that is left out, or null, is unknown."""

    name: Name | None = None
    """What figures call it."""
    vendor: Name | None = None
    """Its maker."""
    peak16_dense_flops: Quantity | None = None
    """FLOP/s at 16 bits, with no sparsity."""
    peak16_sparse_flops: Quantity | None = None
    """FLOP/s at 16 bits with sparsity, for `peaks: as_published`."""
    onchip_bytes: Quantity | None = None
    """The memory on the chip. A GPU's is its last-level cache."""
    onchip_bw_bytes_s: Quantity | None = None
    """The bandwidth of that memory."""
    offchip_bytes: Quantity | None = None
    """The memory beside the chip, in bytes and not in GB."""
    offchip_bw_bytes_s: Quantity | None = None
    """The bandwidth of that memory."""
    working_memory: Literal["offchip", "onchip"] = "offchip"
    """The memory that holds the weights."""
    link_bw_bytes_s: Quantity | None = None
    """One direction, summed over all links to other devices."""
    link: Name | None = None
    """The link's name."""
    link_j_per_byte: NotNegative | None = None
    """Energy of a byte sent, on top of the devices' power."""
    tdp_w: Quantity | None = None
    """Its rated power."""
    power_scope: Name | None = None
    """What `tdp_w` covers, such as `board` or `system`."""
    prefill_fraction: BusyFraction | None = None
    """Power in prefill, as a fraction of `tdp_w`."""
    decode_fraction: BusyFraction | None = None
    """Power in decode, as a fraction of `tdp_w`."""
    idle_fraction: Annotated[NotNegative, Field(le=2)] | None = None
    """Power at rest, as a fraction of `tdp_w`."""
    fractions_source: Name | None = None
    """Where those fractions come from."""
    compute_efficiency: Share = 1.0
    """The share of the peak that is reached."""
    memory_efficiency: Share = 1.0
    """The share of the memory's bandwidth that is reached."""
    usable_memory: Share = 1.0
    """The share of the working memory that is free for weights and the KV cache."""
    die_area_mm2: Quantity | None = None
    """The area of its dies."""
    process: Name | None = None
    """The process that it is made in."""
    source: Name | None = None
    """Where its facts come from."""
    confidence: Literal["high", "medium", "low"] | None = None
    """Of the dense peak, the working memory and the power: all are confirmed, one is not, or more are not."""
    unverified_fields: list[Name] = Field(default=[])
    """The keys that no source confirms."""
    notes: Name | None = None
    """Anything else to know."""


class Shape(Section):
    """A dense decoder of Llama's kind."""

    layers: Annotated[Count, Field(le=10_000)]
    """Its depth."""
    width: Size
    """The width of the residual stream."""
    heads: Annotated[Count, Field(le=10_000)]
    """The attention heads."""
    kv_heads: Count
    """The heads of keys and values. They divide `heads`."""
    ffn_width: Size
    """The width of the feed-forward network."""
    vocabulary: Size
    """The number of tokens that it knows."""
    head_width: Size | None = None
    """The width of one head. The default is `width / heads`."""

    @field_validator("kv_heads")
    @classmethod
    def _divides_the_heads(cls, kv_heads: int, given: ValidationInfo) -> int:
        if given.data.get("heads", kv_heads) % kv_heads:
            raise ValueError(f"input should divide heads ({given.data['heads']})")
        return kv_heads


class Projection(Section):
    """What to work out from datasheets, for hardware that is not at hand."""

    accelerators: Names | None = None
    """Ids in `resources/devices.yaml` or under `devices`. By default `a100-80-sxm`, `h100-sxm`, `mi300x`, `cs-3`,
    `sn40l`, `groq-lpu-v1`, `gaudi1`, `gaudi2`, `tpu-v5e`, and all under `devices`."""
    models: Names = Field(default=["llama-3.1-8b", "llama-3.1-70b"])
    """Names in `resources/models.yaml`, `resources/projection_models.yaml` or under `shapes`."""
    batch_size: Sizes = Field(default=[1, 16, 128])
    """The grid's batch sizes. The grid has at most 20,000 cells over all devices and models."""
    prompt_tokens: Sizes = Field(default=[1024, 131072])
    """The grid's input lengths. A model's context does not limit them."""
    output_tokens: Sizes = Field(default=[128])
    """The grid's output lengths."""
    peaks: Peaks = "dense"
    """`as_published` takes what the ratios of Golden et al. appear to: sparse peaks where one is listed, the CS-3 at 24
    kW, and one of the SN40L's two dies."""
    accounting: Accounting = "busy"
    """Whether a device that waits draws its idle power (`busy`) or that of the phase (`all_on`)."""
    reference: Name = "h100-sxm"
    """The device whose joules per token the others must match to break even."""
    max_devices: Annotated[Count, Field(le=100_000)] = 4096
    """The most devices in one layout. What needs more is `out_of_memory`."""
    weight_bytes: Width = 2.0
    """The bytes of one weight. The peak stays that for 16 bits."""
    kv_bytes: Width = 2.0
    """The bytes of one value in the KV cache."""
    activation_bytes: Width = 2.0
    """The bytes of one activation."""
    hop_latency_s: Annotated[NotNegative, Field(le=1)] = 1e-6
    """The latency of one hop between devices."""
    system_factors: dict[Name, Annotated[Positive, Field(ge=1, le=100)]] = Field(default={})
    """By power scope, a whole system's watts for each watt in that scope. Without it, scopes are ranked apart."""
    calibrate: bool = True
    """Fit a device to the LLM runs of the platforms that name it as their `accelerator`."""
    devices: dict[Name, Facts] = Field(default={})
    """By id: devices of your own, which need a `name`, and corrections to those that come with Wattathlon."""
    shapes: dict[Name, Shape] = Field(default={})
    """By name: models of your own."""
