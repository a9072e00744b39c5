"""What AI work costs in time and energy, for the whole system and phase by phase."""

from wattathlon.record.markers import phase

__all__ = ["__version__", "phase"]
__version__ = "0.1.0"
