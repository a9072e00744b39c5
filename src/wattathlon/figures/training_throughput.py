"""Each training point's throughput, in all and per device."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wattathlon.figures.bars import fill, note
from wattathlon.figures.rows import row_panels
from wattathlon.figures.systems import Styles, tint
from wattathlon.figures.theme import error_bar, number, why_missing
from wattathlon.figures.training_style import bar_axis, colours_of, explain_doubt, point_names, row_names


def plot_training_throughput(table: pd.DataFrame) -> Figure:
    colours, table = colours_of(table), table.assign(row=point_names(table))[table.drawn.astype(bool)]
    panels = list(table.groupby("time_basis"))
    kinds = ["", "_per_device"] if (table.devices != 1).any() else [""]
    figure, axes = row_panels([row_names(panel) for _, panel in panels], len(kinds))
    for own, (basis, panel) in zip(axes, panels, strict=True):
        for ax, kind in zip(own, kinds, strict=True):
            _bars(
                ax,
                panel,
                kind,
                {system: fill(tint(colour), str(basis)) for system, colour in colours.items()},
            )
            ax.set_title(f"{basis}, {'per device' if kind else 'all devices'}")
    explain_doubt(figure, table)
    return figure


def _bars(ax: Axes, panel: pd.DataFrame, kind: str, fills: Styles) -> None:
    ends = []
    for position, row in enumerate(panel.to_dict("records")):
        if not row["runs"]:
            note(ax, why_missing(row["status"]), 0, position)
            continue
        median, least, most = (row[f"{name}_samples_per_s{kind}"] for name in ("median", "least", "most"))
        ax.barh(position, median, 0.6, **fills[row["system"]])
        error_bar(ax, (least + most) / 2, (most - least) / 2, position)
        note(ax, number(median), most, position)
        ends.append(most)
    bar_axis(ax, ends, "Samples a second", number)
