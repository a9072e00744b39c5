"""The planner finds a platform's device as the host that runs it does."""

from wattathlon.host.devices import ANSWERS_VARIABLE, probe

__all__ = ["ANSWERS_VARIABLE", "probe"]
