"""Each system's batches and device counts, from the fewest joules up."""

import pandas as pd
from matplotlib.figure import Figure

from wattathlon.analysis.training_cheapest import FEWEST, MORE, ONLY, TIE
from wattathlon.figures.bars import fill, note
from wattathlon.figures.rows import row_panels
from wattathlon.figures.systems import paler, tint
from wattathlon.figures.theme import error_bar, joules, shorten
from wattathlon.figures.training_style import bar_axis, colours_of, explain_doubt, point_names, row_names

REMARKS = {FEWEST: ", its fewest", TIE: ", a tie", MORE: "", ONLY: ""}


def plot_training_fewest_joules(table: pd.DataFrame) -> Figure:
    colours = colours_of(table)
    fewest_j = table.groupby(["goal", "scope", "basis", "system", "setting"]).energy_j.transform("min")
    table = table.assign(fewest_j=fewest_j, row=point_names(table))[table.drawn.astype(bool)]
    panels = list(table.sort_values(["fewest_j", "system", "setting", "rank"]).groupby(["goal", "scope", "basis"]))
    figure, axes = row_panels([row_names(panel) for _, panel in panels])
    for ax, ((goal, scope, basis), panel) in zip(axes[:, 0], panels, strict=True):
        ends = []
        for position, row in enumerate(panel.to_dict("records")):
            colour = paler(tint(colours[row["system"]]), 0.6 * (row["verdict"] == MORE))
            ax.barh(position, row["energy_j"], 0.6, **fill(colour, str(basis)))
            ends.append(error_bar(ax, row["energy_j"], row["energy_j_uncertainty"], position))
            tied = row["verdict"] == FEWEST and row["runner_up_ties"]
            note(ax, joules(row["energy_j"]) + REMARKS[row["verdict"]] + " (a tie)" * bool(tied), ends[-1], position)
        bar_axis(ax, ends, f"Energy {goal}", joules, 1.55)
        ax.set_title(shorten(f"{basis}; boundary: {scope}", 100))
    explain_doubt(figure, table)
    return figure
