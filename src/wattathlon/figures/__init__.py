"""Figures. Each is drawn from its table alone, in the colours of its study."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from wattathlon.analysis.crowding import shown
from wattathlon.analysis.table import Table
from wattathlon.figures.above_idle import plot_above_idle
from wattathlon.figures.batch import plot_batch
from wattathlon.figures.boundaries import plot_boundaries
from wattathlon.figures.calibration import plot_calibration
from wattathlon.figures.communication import plot_communication
from wattathlon.figures.comparison import plot_comparison
from wattathlon.figures.compile_time import plot_compile_time
from wattathlon.figures.coupling import plot_coupling
from wattathlon.figures.duty_cycle import plot_duty_cycle
from wattathlon.figures.equal_flops import plot_equal_flops
from wattathlon.figures.fronts import plot_fronts
from wattathlon.figures.layout import add_title
from wattathlon.figures.meter_checks import plot_meter_pair, plot_meter_wave
from wattathlon.figures.overhead import plot_overhead
from wattathlon.figures.phase_power import plot_phase_power
from wattathlon.figures.phases import plot_energy_by_phase, plot_energy_per_point
from wattathlon.figures.primitives import plot_operation_share, plot_primitives
from wattathlon.figures.projected_duty import plot_projected_duty
from wattathlon.figures.projected_fronts import plot_projected_fronts
from wattathlon.figures.projected_members import plot_projected_members
from wattathlon.figures.projected_winners import plot_projected_winners
from wattathlon.figures.roofline import plot_roofline
from wattathlon.figures.serving import plot_serving
from wattathlon.figures.systems import among
from wattathlon.figures.theme import save, theme
from wattathlon.figures.timeline import plot_timeline
from wattathlon.figures.token_latency import plot_token_latency
from wattathlon.figures.training_cheapest import plot_training_fewest_joules
from wattathlon.figures.training_saturation import plot_training_saturation
from wattathlon.figures.training_scaling import plot_training_scaling
from wattathlon.figures.training_sweep import plot_training_sweep
from wattathlon.figures.training_throughput import plot_training_throughput
from wattathlon.figures.training_time import plot_training_time
from wattathlon.figures.winners import plot_winners

_OF_ALL_ROWS: dict[str, Callable[[pd.DataFrame], Figure]] = {
    "above_idle": plot_above_idle,
    "batch": plot_batch,
    "boundaries": plot_boundaries,
    "calibration": plot_calibration,
    "communication": plot_communication,
    "comparison": plot_comparison,
    "compile_time": plot_compile_time,
    "coupling": plot_coupling,
    "duty_cycle": plot_duty_cycle,
    "energy_by_phase": plot_energy_by_phase,
    "energy_per_iteration": partial(plot_energy_per_point, each="iteration"),
    "energy_per_run": partial(plot_energy_per_point, each="run"),
    "equal_flops": plot_equal_flops,
    "fronts": plot_fronts,
    "meter_pair": plot_meter_pair,
    "meter_wave": plot_meter_wave,
    "operation_share": plot_operation_share,
    "overhead": plot_overhead,
    "phase_power": plot_phase_power,
    "primitives": plot_primitives,
    "projected_duty": plot_projected_duty,
    "projected_fronts": plot_projected_fronts,
    "projected_members": plot_projected_members,
    "projected_winners": plot_projected_winners,
    "roofline": plot_roofline,
    "serving": plot_serving,
    "timeline": plot_timeline,
    "token_latency": plot_token_latency,
    "training_fewest_joules": plot_training_fewest_joules,
    "training_saturation": plot_training_saturation,
    "training_scaling": plot_training_scaling,
    "training_sweep": plot_training_sweep,
    "training_throughput": plot_training_throughput,
    "training_time": plot_training_time,
    "winners": plot_winners,
}
_OF_DEVICES = {
    "calibration",
    "equal_flops",
    "roofline",
    *(kind for kind in _OF_ALL_ROWS if kind.startswith("projected")),
}


def _plot(kind: str, table: pd.DataFrame) -> Figure:
    return _OF_ALL_ROWS[kind](shown(kind, table)[0])


PLOTS: dict[str, Callable[[pd.DataFrame], Figure]] = {kind: partial(_plot, kind) for kind in _OF_ALL_ROWS}


def systems_in(tables: Iterable[Table]) -> list[str]:
    """List the systems of a study's figures. A device of the projection has a look of its own."""
    frames = [one.frame for one in tables if one.figure and one.figure not in _OF_DEVICES and "system" in one.frame]
    return sorted({system for frame in frames for system in frame.system.unique()})


def draw(table: Table, folder: Path, systems: Iterable[str] = ()) -> list[Path]:
    """Write a table's figure as PDF and PNG. With the study's `systems`, each looks the same in all its figures."""
    with theme(), among(systems):
        figure = PLOTS[str(table.figure)](table.frame)
        # A figure may be printed without its caption.
        partly = " (a selection)" if shown(str(table.figure), table.frame)[1] else ""
        add_title(figure, f"{table.benchmark}: {table.title}{partly}")
        return save(figure, folder, table.name)
