"""The `measure` section of a study file."""

from typing import Annotated

from pydantic import Field

from wattathlon.schema import Count, NotNegative, Positive, Section

A_YEAR_S = 365 * 86400


class Measure(Section):
    """How long warm-up, settling and looped phases last. Changing these measures nothing again."""

    warmup_s: NotNegative = 1.0
    """Warm-up before each run's measured phases. It always includes one iteration."""
    min_phase_s: Positive = 2.0
    """The least that a looped phase lasts."""
    refreshes_per_phase: Count = 50
    """It is lengthened to span this many refreshes of the slowest counted meter."""
    max_phase_s: Positive = 60.0
    """The most that a slow meter lengthens it to."""
    run_limit_s: Annotated[Positive, Field(le=A_YEAR_S)] | None = None
    """A run, or the loading before it, that takes longer is ended and fails."""
    warm_until_steady: bool = False
    """Go on warming up until power is steady."""
    settle_s: NotNegative = 0.0
    """A wait before `idle` measures. It is the only one where all power comes from telemetry."""
    settle_until_steady: bool = False
    """Go on waiting until power is steady."""
    steady_window_s: Positive = 15.0
    """Power is steady once the thirds of this long a window agree. A slow meter lengthens it."""
    steady_tolerance: Annotated[Positive, Field(lt=1)] = 0.02
    """How far they may differ, as a fraction: 0.02 for 2%."""
    steady_limit_s: Positive = 300.0
    """The longest wait. The run then goes on, and is marked as not steady."""
