"""What the columns of a table of results mean."""

from typing import Annotated, Any, Literal

from pydantic import Field

from wattathlon.schema import Name, Positive, Section

FORMAT = "results"
WORKLOAD = "summary"
NEEDED = ("model", "batch_size", "prompt_tokens", "output_tokens")
DEGREES = ("tensor_parallel", "pipeline_parallel", "replicas")
MOST_COUNT = 10**12
COUNTS = (*NEEDED[1:], "devices", *DEGREES)
TIMES = ("request_s", "first_token_s", "per_token_s")
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0}


class Columns(Section):
    """The column that holds each of these. Two may share one."""

    model: Name | None = None
    """The model's name. Needed, here or under `parameters`, as are the batch size and both lengths."""
    engine: Name | None = None
    """What served it, such as vLLM."""
    precision: Name | None = None
    """The type of its numbers, such as `float16`."""
    batch_size: Name | None = None
    """The sequences of one replica."""
    prompt_tokens: Name | None = None
    """The input tokens of one sequence."""
    output_tokens: Name | None = None
    """The output tokens of one sequence."""
    devices: Name | None = None
    """By default the product of the three degrees."""
    tensor_parallel: Name | None = None
    """The devices that share each layer."""
    pipeline_parallel: Name | None = None
    """The stages of the pipeline."""
    replicas: Name | None = None
    """The copies of the model."""
    request_s: Name | None = None
    """The time from sending the batch to its last token. Without it, it follows from `tokens_per_s`, or else from
    `first_token_s` and `per_token_s`."""
    first_token_s: Name | None = None
    """The time to the first token."""
    per_token_s: Name | None = None
    """The time between two output tokens of one sequence."""
    tokens_per_s: Name | None = None
    """Of the whole batch. It gives the time where there is none, and else checks it."""
    mean_w: Name | None = None
    """The mean power. Where its cell is empty, the energy is missing."""
    energy_j: Name | None = None
    """Of the whole batch, in place of `mean_w`."""
    status: Name | None = None
    """`complete`, `OOM`, `unsupported` or `failed`. The last three may also stand in place of a time."""


class Summary(Section):
    """A table of LLM results with a row for each run, and no samples."""

    columns: Columns
    """The column that holds each value."""
    other_columns: dict[Name, Name] = Field(default={})
    """Further parameters, each with its column. Rows that differ in one are no repeats of each other."""
    parameters: dict[str, Any] = Field(default={})
    """What all rows have in common. The entry's own `parameters` are added."""
    units: dict[Literal["request_s", "first_token_s", "per_token_s", "mean_w", "energy_j"], Name] = Field(default={})
    """Needed where neither a column's name nor its cells state one: `ms`, `mW`, `Wh`."""
    throughput_counts: Literal["all", "output"] = "all"
    """The tokens that `tokens_per_s` counts: input and output, or output alone."""
    per_device: bool = False
    """True where power or energy is the mean of one device, and not the sum over them."""
    tolerance: Annotated[Positive, Field(lt=1)] = 0.01
    """How far a row's throughput may be from its tokens over its time."""

    @property
    def has_energy(self) -> bool:
        return bool(self.columns.mean_w or self.columns.energy_j)

    def parameter_columns(self) -> dict[str, str]:
        return self.columns.model_dump(include={"engine", "precision", *NEEDED, *COUNTS}, exclude_none=True) | dict(
            self.other_columns
        )

    def problem(self) -> tuple[list[str], str] | None:
        """Return the key and the message of the first thing that no table could make right."""
        columns, mapped = self.columns, self.parameter_columns()
        for name in self.other_columns.keys() & Columns.model_fields.keys():
            return ["other_columns", name], "this name has a meaning of its own. Move it to `columns`."
        for name in sorted(mapped.keys() & self.parameters.keys()):
            return ["columns"], f"{name} has a column and a value under `parameters`. Remove one of them."
        for name in (name for name in NEEDED if name not in mapped and name not in self.parameters):
            return ["columns"], f"nothing gives {name}. Name its column, or give its value under `parameters`."
        for name, value in self.parameters.items():
            if name in COUNTS and not (isinstance(value, int) and 0 < value <= MOST_COUNT):
                return [], f"the parameter {name} is {value!r}. Give a whole number above 0."
        if not (columns.request_s or columns.tokens_per_s or (columns.first_token_s and columns.per_token_s)):
            return ["columns"], "nothing gives a time. Name request_s, tokens_per_s, or first_token_s and per_token_s."
        if columns.mean_w and columns.energy_j:
            return ["columns", "energy_j"], "mean_w gives the energy already. Remove one of them."
        return None
