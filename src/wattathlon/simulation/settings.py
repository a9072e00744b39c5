"""The `simulation` section of a platform file."""

import zoneinfo
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, BeforeValidator, Field, StringConstraints, ValidationInfo, field_validator

from wattathlon.schema import Count, Name, NotNegative, Number, Positive, Section, refuse_boolean

Fraction = Annotated[NotNegative, Field(lt=1)]
Shift = Annotated[Number, Field(ge=-86400, le=86400)]
Active = Literal["setup", "checkpoint", "compile", "weights", "programming", "priming", "train", "evaluate"]
IDLE_FILE = "idle.csv"
SUFFIXES = {"csv": "csv", "prometheus": "json"}
MAX_VALUES = 50_000_000


class Length(Section):
    """How long something takes."""

    seconds: Annotated[Number, Field(ge=0.01)]
    """The mean length."""
    spread: Fraction = 0.0
    """Each time, the length is drawn evenly from within this fraction of `seconds`."""


class Lengths(Section):
    """The parts of a job."""

    setup: Length
    """From the first line to the first checkpoint."""
    checkpoint: Length
    """Saving one checkpoint."""
    queue: Length
    """Until the first compile job is ready. Someone else's job has the wafer meanwhile."""
    job_start: Length
    """The queue of each later compile or execute job, with nobody else in it."""
    compile: Length
    """Compiling for training."""
    evaluation_compile: Length
    """Compiling for evaluation."""
    weights: Length
    """Sending the initial weights."""
    programming: Length
    """Programming the wafer."""
    priming: Length
    """Waiting for the input workers."""
    train_step: Length
    """One step of training."""
    evaluation_step: Length
    """One step of evaluation."""
    between: Length
    """Time in no phase: before compiling, before the weights and before the first step."""


class Work(Section):
    """What each job does."""

    batch: Count
    """The samples of one step."""
    steps: Count
    """The steps of training."""
    evaluation_steps: Count
    """The steps of evaluation."""
    log_steps: Count
    """A progress line is written every so many steps."""
    lengths: Lengths
    """How long each part takes."""
    checkpoint_step: Count | None = None
    """The step of a checkpoint in mid-run. There is always one before the first step and one after the last."""

    @field_validator("checkpoint_step")
    @classmethod
    def _is_saved_in_mid_run(cls, step: int | None, given: ValidationInfo) -> int | None:
        if step and {"steps", "lengths"} <= given.data.keys():
            save, each = given.data["lengths"].checkpoint, given.data["lengths"].train_step
            last = given.data["steps"] - 1 - int(save.seconds * (1 + save.spread) / each.seconds / (1 - each.spread))
            if step > last:
                most = f"at most {last}" if last > 0 else "left out"
                raise ValueError(f"input should be {most}, so that the checkpoint is saved before training ends")
        return step

    def longest_s(self) -> float:
        """Return a bound: no part but a step comes more than five times."""
        times = {"train_step": self.steps, "evaluation_step": self.evaluation_steps}
        return sum(times.get(name, 5) * one.seconds * (1 + one.spread) for name, one in self.lengths)


class Metering(Section):
    """The gauges of one subsystem, and how the site exports them."""

    format: Literal["csv", "prometheus"]
    """A PDU's export, or Prometheus's reply."""
    period_s: Annotated[Number, Field(ge=0.01)]
    """The time between readings."""
    window_s: NotNegative = 0.0
    """Each reading is the mean over so long. 0 is an instant."""
    gain_error: Annotated[NotNegative, Field(le=0.25)] = 0.0
    """Each meter's gain is drawn once, from a normal distribution with 95% within this fraction of 1."""
    resolution_w: NotNegative = 0.0
    """The steps in which it reads. 0 is none."""
    dropouts: Fraction = 0.0
    """The chance that a reading is lost."""
    clock_offset_s: Shift = 0.0
    """How far its clock is ahead of the log's."""


class Subsystem(Section):
    """Nodes of one kind. Watts are those of one node."""

    nodes: Count = 1
    """How many there are."""
    feeds: Count = 1
    """Each node draws equally from so many feeds, each with a meter."""
    idle_w: Positive
    """One node's true power at rest."""
    busy_w: Positive
    """One node's true power at full activity."""
    activity: dict[Active, Annotated[NotNegative, Field(le=1)]] = Field(default_factory=dict)
    """Where each phase lies between idle (0, the default) and busy (1)."""
    noise_w: NotNegative = 0.0
    """The standard deviation of true power, from one second to the next."""
    lag_s: Shift = 0.0
    """How long after the wafer its power changes. Negative is before."""
    sensor: Metering
    """How its nodes are metered."""

    @field_validator("busy_w")
    @classmethod
    def _is_not_below_idle(cls, busy_w: float, given: ValidationInfo) -> float:
        if busy_w < given.data.get("idle_w", 0):
            raise ValueError(f"input should be at least idle_w ({given.data['idle_w']:g})")
        return busy_w


class Simulation(Section):
    """A wafer-scale system that idles and then runs jobs. Its files depend on nothing else."""

    seed: Annotated[int, Field(ge=0), BeforeValidator(refuse_boolean)] = 0
    """Seeds lengths, noise, gains and lost readings."""
    start: Annotated[AwareDatetime, Field(ge=datetime(2000, 1, 1, tzinfo=UTC), lt=datetime(2100, 1, 1, tzinfo=UTC))]
    """When the idle window begins, with an offset: `2025-06-02T08:00:00-05:00`."""
    timezone: Name
    """The zone of the logs' clock, which they do not state."""
    idle_s: Annotated[Number, Field(ge=1)]
    """The idle window before the jobs."""
    pause_s: Annotated[Number, Field(ge=1)]
    """Before and after each run."""
    job: Work
    """The work and the lengths of one job."""
    swing: Fraction = 0.0
    """While the wafer works, all subsystems' activity dips together, by up to this fraction."""
    swing_s: Annotated[Number, Field(ge=1)] = 30.0
    """How long one dip or rise takes."""
    subsystems: Annotated[
        dict[Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,31}$")], Subsystem], Field(min_length=1)
    ]
    """By name, the kinds of node."""
    jobs: Annotated[Count, Field(le=1000, validate_default=True)] = 1
    """Repeats of the job, one after the other."""

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        try:
            zoneinfo.ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError("input should be a time zone such as America/Chicago or UTC") from None
        return name

    @field_validator("jobs")
    @classmethod
    def _fits_in_memory(cls, jobs: int, given: ValidationInfo) -> int:
        data = given.data
        if {"idle_s", "pause_s", "job", "subsystems"} <= data.keys():
            span_s = data["idle_s"] + (jobs + 2) * data["pause_s"] + jobs * data["job"].longest_s()
            rate_hz = sum(one.nodes * (1 + one.feeds / one.sensor.period_s) for one in data["subsystems"].values())
            if span_s * rate_hz + jobs * (data["job"].steps + data["job"].evaluation_steps) > MAX_VALUES:
                raise ValueError(
                    f"the simulation would hold over {MAX_VALUES:,} values, so this should be lower "
                    "(or there should be fewer steps, nodes or readings)"
                )
        return jobs


def log_name(job: int) -> str:
    return f"run-{job}.log"


def telemetry_name(subsystem: str, settings: Subsystem) -> str:
    return f"power-{subsystem}.{SUFFIXES[settings.sensor.format]}"


def file_names(settings: Simulation) -> list[str]:
    """Return what `write_system` writes, without simulating."""
    logs = [log_name(job) for job in range(1, settings.jobs + 1)]
    return [IDLE_FILE, *logs, *(telemetry_name(*entry) for entry in sorted(settings.subsystems.items()))]
