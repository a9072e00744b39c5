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
    """A looped phase is lengthened to span this many refreshes of the slowest counted meter."""
    max_phase_s: Positive = 60.0
    """The most that a slow meter lengthens a looped phase to."""
    run_limit_s: Annotated[Positive, Field(le=A_YEAR_S)] | None = None
    """A run, or the loading before it, that takes longer is ended with all that it started, and fails. The sweep goes
    on."""
    warm_until_steady: bool = False
    """Go on warming up until power is steady. A `command` has no warm-up."""
    settle_s: NotNegative = 0.0
    """A wait before `idle` measures, as the phase `settle`. It is the only one where all power comes from telemetry."""
    settle_until_steady: bool = False
    """Go on waiting before `idle` until power is steady."""
    steady_window_s: Positive = 15.0
    """Power is steady once the thirds of this long a window agree. It is at least nine refreshes of each meter."""
    steady_tolerance: Annotated[Positive, Field(lt=1)] = 0.02
    """How far the thirds' mean powers may differ, as a fraction of their mean: 0.02 for 2%."""
    steady_limit_s: Positive = 300.0
    """The longest wait. The run then goes on, with `steady` false in its results and a word in its verdict."""
