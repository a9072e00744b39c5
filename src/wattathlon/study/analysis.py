"""The `analysis` section of a study file."""

from typing import Annotated

from pydantic import Field

from wattathlon.schema import Name, Names, NotNegative, Positive, Section
from wattathlon.study.tariff import Cost


class Analysis(Section):
    min_coverage: Annotated[Positive, Field(le=1)] = 0.98
    """A phase with readings for less of its time has no energy in figures, and no joules per unit of work."""
    accelerator_subsystems: Names = Field(default=["accelerator"])
    """The subsystems that count as the accelerator, such as `[accelerator, cooling]`."""
    training_phases: Names = Field(default=["train", "block"])
    """The phases that count as training. MLPerf's logs call it `block`."""
    idle_phase: Name = "idle"
    """The phase whose median power is the idle power."""
    idle_watts: dict[Name, dict[Name, NotNegative]] = Field(default={})
    """Idle power by platform and subsystem, such as `{lab: {accelerator: 70}}`. It replaces what was measured, and has
    the basis `declared`."""
    reference_platform: Name | None = None
    """The platform that others are compared with. By default the first that ran the same work."""
    max_lag_s: Positive | None = None
    """How far the search for a lag goes each way: by default 30 periods of the slower meter, and never past a fifth of
    the series."""
    most_figures: Annotated[int, Field(ge=0)] = 100
    """How many figures are drawn at most. Every table is written all the same."""
    cost: Cost | None = None
    """Your tariff, PUE and grid intensity. They add cost and CO2e, with the basis `declared`."""
