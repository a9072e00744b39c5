"""What the projection's figures share: a look for each device, and small print that travels with the picture."""

from collections.abc import Iterable
from itertools import count
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from wattathlon.analysis.results import show
from wattathlon.figures import curves
from wattathlon.figures.curves import say as say
from wattathlon.figures.layout import add_legend, add_small_print
from wattathlon.figures.layout import wrapped as wrapped
from wattathlon.figures.theme import MARKERS, new_figure
from wattathlon.projection.devices import COMPARED

COLOURS = [
    *("#029E73", "#0173B2", "#D55E00", "#CC78BC", "#8C613C", "#DE8F05", "#949494", "#56B4E9", "#3C3C3C"),
    *sns.color_palette("dark").as_hex(),
]
PEAKS = {"dense": "dense peaks", "as_published": "peaks as published (sparse where one is listed)"}


def looks(keys: Iterable[str]) -> dict[str, dict[str, Any]]:
    """The usual devices keep their look whichever others there are. Others first take those that are not in use."""
    present = list(dict.fromkeys(keys))
    places = {key: index for index, key in enumerate(COMPARED)}
    free = (index for index in count() if index not in map(places.get, present))
    return {
        key: {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)], "mfc": "none"}
        for key, index in (places | {key: next(free) for key in present if key not in places}).items()
    }


def with_small_print(height_in: float, sentences: Iterable[str], legend: dict[str, Any]) -> tuple[Figure, Any]:
    """Return a figure with a legend and small print at its foot, and what to make its panels in."""
    figure = new_figure(height_in)
    add_small_print(figure, sentences)
    add_legend(figure, legend)
    return figure, figure


def device_legend(table: pd.DataFrame, styles: dict[str, dict[str, Any]]) -> dict[str, Any]:
    devices = table.drop_duplicates("accelerator")
    return {
        name: Line2D([], [], linestyle="none", markersize=5, **styles[key])
        for key, name in zip(devices.accelerator, device_names(devices), strict=True)
    }


def device_names(devices: pd.DataFrame) -> list[str]:
    return [f"{name}{' †' * int(loose)}" for name, loose in zip(devices.system, devices.loose_bound, strict=True)]


def small_print(table: pd.DataFrame) -> list[str]:
    """Say what the numbers are, and what is known to be wrong with them."""
    devices, first = table.drop_duplicates("accelerator"), table.iloc[0]
    calibrated = devices.calibrated.astype(bool)
    return [
        f"PROJECTED, not measured: {PEAKS[first.peaks]}, {first.accounting.replace('_', '-')} accounting.",
        "" if calibrated.any() else "Times are lower bounds.",
        "Calibrated devices carry real overheads, while the others' times are lower bounds, which flatters them."
        if 0 < calibrated.sum() < len(devices)
        else "",
        per_device(devices, "fitted_to", "Anything beyond the fitted runs is an extrapolation"),
        "† Only a loose bound: with weights in SRAM, real times can be hundreds of times longer."
        if devices.loose_bound.any()
        else "",
        scopes(devices[~devices.lacks.str.contains("TDP")]),
        per_device(devices, "at_full_power", "Charged at full power, as no fraction of TDP is known"),
        per_device(devices, "lacks", "Unknown"),
    ]


def scopes(devices: pd.DataFrame) -> str:
    conversions = ", ".join(dict.fromkeys(filter(None, devices.conversion)))
    converted = f" Declared conversion to system power: {conversions}." if conversions else ""
    if devices.scope.nunique() < 2:
        return "".join(f"Power scope: {scope}." for scope in devices.scope.unique()) + converted
    most = devices.scope.mode()[0]
    rest = devices[devices.scope != most].groupby("scope").system.agg(", ".join)
    listed = "; ".join(f"{scope} for {names}" for scope, names in rest.items())
    return f"Power scopes differ and are not ranked together: {listed}; {most} for the rest.{converted}"


def per_device(devices: pd.DataFrame, column: str, heading: str) -> str:
    names = [name.partition(" (calibrated")[0] for name in devices.system]
    listed = [f"{name}: {text}" for name, text in zip(names, devices[column], strict=True) if text]
    return f"{heading} [{'; '.join(listed)}]." if listed else ""


def log_axis(axis: Any, unit: str) -> None:
    least, most = axis.get_view_interval()
    curves.log_axis(axis, least, most, unit)


def longest(table: pd.DataFrame) -> pd.DataFrame:
    table = table[table.prompt_tokens == table.prompt_tokens.max()]
    return pd.DataFrame(table[table.output_tokens == table.output_tokens.max()])


def request_label(row: Any) -> str:
    return f"batch {show(row.batch_size)}, {show(row.prompt_tokens)} + {show(row.output_tokens)} tokens"
