"""Each platform's latency per token, and its share of the reference platform's."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wattathlon.analysis.llm_cells import LENGTHS, MODEL, best_covered, lengths_name, model_name
from wattathlon.figures.bars import BESIDE_COLUMNS_IN, column, fill
from wattathlon.figures.lettering import SMALL_PT
from wattathlon.figures.rows import Name, row_panels
from wattathlon.figures.systems import system_colours, tint
from wattathlon.figures.theme import INK, error_bar, label, number, percent, shorten

MOST_MODELS = 4


def plot_token_latency(table: pd.DataFrame) -> Figure:
    colours = system_colours(sorted(set(table.system)))
    models = best_covered(table, [*MODEL, "basis"], MOST_MODELS)
    cells = [best_covered(model[model.sequences == model.sequences.min()], LENGTHS, 1)[0] for model in models]
    names = [[_name(row) for row in cell.to_dict("records")] for cell in cells]
    figure, axes = row_panels(names, names_in=BESIDE_COLUMNS_IN)
    for ax, cell in zip(axes[:, 0], cells, strict=True):
        ends = []
        for position, row in enumerate(cell.to_dict("records")):
            ax.barh(position, row["per_token_s"], 0.7, **fill(tint(colours[row["system"]]), row["basis"]))
            ends.append(error_bar(ax, row["per_token_s"], row["per_token_s_uncertainty"], position))
        ax.set_xlim(0, 1.03 * max(ends))
        _describe(ax, cell)
    return figure


def _name(row: dict[object, object]) -> Name:
    devices = "" if row["devices"] == 1 else f"{row['devices']:g} devices"
    return str(row["system"]), label(str(row["engine"]), devices)


def _describe(ax: Axes, cell: pd.DataFrame) -> None:
    first = cell.iloc[0]
    title = f"{model_name(cell)}; batch {first.sequences:g}, {lengths_name(cell)}"
    ax.set_title(f"{shorten(title, 70)}\n{first.measure}, {first.basis}", fontsize=SMALL_PT)
    ax.xaxis.set_major_formatter(lambda value, _: number(value, unit="s"))
    ax.locator_params(axis="x", nbins=6)
    for value in cell.per_token_s[cell.system == first.reference]:
        ax.axvline(value, color=INK, linewidth=0.6, linestyle=":")
    column(ax, "Per token", [number(value, unit="s") for value in cell.per_token_s])
    shares = [
        _share(share, width) + ", a tie" * bool(tie)
        for share, width, tie in zip(cell.share, cell.share_uncertainty, cell.ties_with_reference, strict=True)
    ]
    column(ax, shorten(f"Share of {first.reference}", 16), shares, 52)


def _share(share: float, width: float) -> str:
    return "no data" if pd.isna(share) else percent(share, width) if width > 0 else f"{share:.0%}"
