"""The schema of study and platform files."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints


def refuse_boolean(value: Any) -> Any:
    """Pydantic would read `true` as 1."""
    if isinstance(value, bool):
        raise ValueError("input should not be true or false")
    return value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Names = Annotated[list[Name], Field(min_length=1), BeforeValidator(_as_list)]
Count = Annotated[int, Field(ge=1), BeforeValidator(refuse_boolean)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(refuse_boolean)]
NotNegative = Annotated[float, Field(ge=0), BeforeValidator(refuse_boolean)]
Boundary = Literal["accelerator", "node", "system"]
MAX_RATE_HZ = 1000


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, use_attribute_docstrings=True
    )


class Benchmark(Section):
    """A named workload with a grid of parameters."""

    workload: Name
    """`llm`, `training`, `primitive`, `command` or `idle`."""
    command: str | list[str] | None = None
    """For the workload `command`: what to run. `{name}` stands for a parameter, or for `{seed}`."""
    grid: dict[str, Any] = {}
    """Each parameter's value, or its list of values. Every combination is a point."""
    on_accelerator: dict[str, Any] = {}
    """Entries that replace those of `grid` where the device is not a CPU."""
    exclude: list[dict[str, Any]] = []
    """Points to leave out: those that match every parameter of an entry."""
    repeats: Count | None = None
    """Replaces the study's `repeats`."""
    platforms: Names | None = None
    """Runs it only on these platforms."""


class Measure(Section):
    """How long looped phases last. Changing these measures nothing again."""

    warmup_s: NotNegative = 1.0
    """Warm-up before each run's measured phases. It always includes one iteration."""
    min_phase_s: Positive = 2.0
    """The least that a looped phase lasts."""
    refreshes_per_phase: Count = 50
    """It is lengthened to span this many refreshes of the slowest counted meter."""
    max_phase_s: Positive = 60.0
    """The most that a slow meter lengthens it to."""


class Analysis(Section):
    min_coverage: Annotated[Positive, Field(le=1)] = 0.98
    """A phase with readings for less of its time has no energy in figures, and no joules per unit of work."""


class Study(Section):
    """What to run where."""

    title: Name = "Wattathlon study"
    description: str = ""
    """Shown in the report: the place for the credit of imported data."""
    seed: Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(refuse_boolean)] = 0
    """Seeds weights, inputs and the order of runs."""
    repeats: Count = 1
    platforms: Names
    """Names of files in a `platforms` folder, or paths that end in `.yaml`."""
    benchmarks: dict[Name, Benchmark] = {}
    measure: Measure = Measure()
    analysis: Analysis = Analysis()


class MeterSettings(Section):
    """What is known about a meter. With neither `source` nor `sensor`, the entry's name selects the meter."""

    source: Literal["nvml", "rapl", "hwmon", "cpu_model", "log"] | None = None
    sensor: Name | None = None
    """A GPU's UUID or its start, or a pattern such as `package-*`."""
    subsystem: Name | None = None
    parent: Name | None = None
    """The entry whose reading includes this one's. `null` makes it a root."""
    counted: bool | None = None
    """False keeps it out of every total."""
    encloses: str | None = None
    current: Literal["AC", "DC"] | None = None
    refresh_s: Positive | None = None
    window_s: Positive | None = None
    accuracy: Annotated[Positive, Field(lt=1)] | None = None
    """As a fraction: 0.05 for 5%."""
    max_gap_s: Positive | None = None
    """A gauge is not interpolated across a longer gap."""
    idle_w_per_cpu: NotNegative | None = None
    busy_w_per_cpu: Positive | None = None


class LogEntry(Section):
    """One run that someone else recorded."""

    path: Name
    """Relative to the platform file. `~` and `${VARIABLE}` are expanded."""
    benchmark: Name
    """Runs of one benchmark are compared with each other: name the model and the scenario."""
    parameters: dict[str, Any] = {}
    timezone: Name | None = None


class Platform(Section):
    """One system under test."""

    name: Name | None = None
    """The file's name by default. It is part of each run's id."""
    description: str = ""
    launcher: Literal["local"] | None = None
    """`local` by default, unless there are `logs`."""
    logs: Annotated[list[LogEntry], Field(min_length=1)] | None = None
    device: Name = "auto"
    """`auto`, `cpu`, `cuda`, `xpu` or `mps`, with an index if wanted: `cuda:1`."""
    threads: Count | None = None
    """PyTorch's CPU threads. By default PyTorch chooses."""
    rate_hz: Annotated[Positive, Field(le=MAX_RATE_HZ)] = 10.0
    boundary: Boundary | None = None
    """What the total covers. By default it follows from the meters."""
    meters: dict[Name, MeterSettings] = {}
