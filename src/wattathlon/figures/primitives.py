"""One call of each operation, by itself or over a reference platform's, and the share of operations that ran."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter
from matplotlib.transforms import offset_copy

from wattathlon.analysis.primitives import COMPARED, NO_INTERVAL, OUTCOMES
from wattathlon.analysis.ranking import TIE
from wattathlon.attribution.tree import MEASURED, MISSING, weakest
from wattathlon.figures.bars import MOST_BARS, column, fill, legend, stack
from wattathlon.figures.curves import log_axis as log_axis
from wattathlon.figures.layout import add_legend
from wattathlon.figures.lettering import SMALL_PT, abridged, line_count, wrap
from wattathlon.figures.rows import row_panels
from wattathlon.figures.systems import Styles, system_looks
from wattathlon.figures.theme import INK, face, label, shorten, why_missing
from wattathlon.record.format import COMPLETE

ACHIEVED = {"flops_per_s": "FLOP/s", "bytes_per_s": "Bytes/s", "energy_j": "Energy per call (J)"}
RATIOS = {f"{quantity}_ratio": f"{quantity.capitalize()} ratio" for quantity in COMPARED}
TIMED = ("flops_per_s", "bytes_per_s", "latency_ratio")
OUTCOME_COLOURS = dict(zip(OUTCOMES, ("#029E73", "#CFCFCF", "#DE8F05", "#D55E00"), strict=True))


def plot_primitives(table: pd.DataFrame) -> Figure:
    """Draw ratios where there are any. Systems of unlike boundary or basis share no axis."""
    styles = system_looks(table.system)
    compared = bool(table.latency_ratio.notna().any())
    if compared:
        table = table[(table.system != table.reference) & (table.reference_status != "")]
    table = _with_rows(table)
    groups = [own for _, own in table.groupby(["time_basis", "panel_scope", "panel_basis"])]
    panels = [[row for _, row in own.groupby("row", sort=False)] for own in groups]
    names = [[(row.row_label.iloc[0], "") for row in rows] for rows in panels]
    figure, axes = row_panels(names, 3, names_in=2.3, around_in=0.78)
    for own_axes, rows in zip(axes, panels, strict=True):
        first = rows[0].iloc[0]
        if table.system.nunique() > 1:
            _mark_rows(own_axes[0], [row.system.iloc[0] for row in rows], styles, first.time_basis)
        for ax, (name, quantity) in zip(own_axes, (RATIOS if compared else ACHIEVED).items(), strict=True):
            basis = first.time_basis if name in TIMED else first.panel_basis
            title = basis if name in TIMED else f"{basis}\n{shorten(f'boundary: {first.panel_scope}', 60)}"
            ax.set(title=title, xlabel=f"{quantity}, log")
            _dots(ax, rows, name, basis, styles)
    shown = sorted(table.system.unique())
    handles = {name: Line2D([], [], linestyle="", markersize=4, **styles[name]) for name in shown}
    if compared:
        reference = f"{table.reference.iloc[0]} (reference)"
        handles = {reference: Line2D([], [], color=INK, linewidth=0.7), **handles}
    add_legend(figure, handles)
    return figure


def plot_operation_share(table: pd.DataFrame) -> Figure:
    ran = [
        f"{row.operations_run:g} of {row.operations:g}"
        + f"; not {row.operations_lacking}" * bool(row.operations_lacking)
        for _, row in table.iterrows()
    ]
    ran = [abridged(wrap(text, 1.6)) for text in ran]
    names = [
        (system, basis * (basis != MEASURED)) for system, basis in zip(table.system, table.time_basis, strict=True)
    ]
    figure, ((ax,),) = row_panels([names], names_in=2.3, least_lines=[max(map(line_count, ran))])
    for position, (_, row) in enumerate(table.iterrows()):
        shares = [(row[f"shapes_{name}"] / row.shapes, fill(c, row.time_basis)) for name, c in OUTCOME_COLOURS.items()]
        stack(ax, position, [part for part in shares if part[0]])
    ax.set(xlabel="Share of the shapes attempted (%)", xlim=(0, 1))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    column(ax, "Shapes", [f"{row.shapes_complete:g} of {row.shapes:g}" for _, row in table.iterrows()], 14)
    column(ax, "Operations", ran, 66)
    legend(figure, {name.replace("_", " "): fill(colour, MEASURED) for name, colour in OUTCOME_COLOURS.items()})
    return figure


def _with_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Give each system and point a row or, where they are too many, each system and operation."""
    known = table[table.basis != MISSING].groupby("system")
    scopes, bases = known.scope.first(), known.basis.agg(weakest)
    few = table.groupby(["system", "point"]).ngroups <= MOST_BARS
    parts = ["operation", *(["precision"] if table.precision.nunique() > 1 else []), *(["shape"] if few else [])]
    labels = [label(*values) for values in table[parts].to_numpy()]
    return table.assign(
        panel_scope=[scopes.get(system, scope) for system, scope in zip(table.system, table.scope, strict=True)],
        panel_basis=[bases.get(system, "no data") for system in table.system],
        row_label=labels,
        row=table.groupby(["system", *(["point"] if few else parts)]).ngroup(),
    ).sort_values(["operation", "precision"], kind="stable")


def _mark_rows(ax: Axes, systems: list[str], styles: Styles, basis: str) -> None:
    """Put the system's marker beside each name, since a row may hold only a remark."""
    ax.tick_params("y", length=0, pad=12)
    beside = offset_copy(ax.get_yaxis_transform(), ax.get_figure(root=True), x=-6, units="points")
    for system in dict.fromkeys(systems):
        rows, style = [position for position, own in enumerate(systems) if own == system], styles[system]
        look: dict[str, Any] = {"marker": style["marker"], "ec": style["color"], "fc": face(style["color"], basis)}
        ax.scatter([0] * len(rows), rows, 14, transform=beside, clip_on=False, in_layout=False, **look)


def _dots(ax: Axes, rows: list[pd.DataFrame], name: str, basis: str, styles: Styles) -> None:
    is_ratio = name in RATIOS
    values = pd.concat([row[name] for row in rows]).pipe(lambda own: own[own > 0]).tolist() + [1.0] * is_ratio
    least, most = min(values, default=1) / 2.3, max(values, default=1) * 2.3
    ax.set(xscale="log", xlim=(least, most))
    log_axis(ax.xaxis, least, most, "J" if name == "energy_j" else "")
    if not values:
        ax.set_xticks([])
    if is_ratio:
        ax.axvline(1, color=INK, linewidth=0.7, zorder=1)
    for position, row in enumerate(rows):
        style, known = styles[row.system.iloc[0]], row[row[name] > 0]
        value, width = known[name], known[f"{name}_uncertainty"]
        ax.axhline(position, color="#EEEEEE", linewidth=0.5, zorder=0)
        ends = [(value + sign * width).clip(least, most) for sign in (-1, 1)]
        ax.hlines([position] * len(known), ends[0], ends[1], style["color"], linewidth=0.8)
        ax.plot(
            value,
            [position] * len(known),
            linestyle="",
            markersize=4,
            mfc=face(style["color"], basis),
            zorder=3,
            **style,
        )
        if text := _remarks(row, name):
            place: dict[str, Any] = {"va": "center", "fontsize": SMALL_PT, "color": INK, "in_layout": False}
            on_left = known.empty or value.median() ** 2 > least * most
            side: dict[str, Any] = {"x": 0.02, "ha": "left"} if on_left else {"x": 1, "ha": "right"}
            paper = {"facecolor": "white", "linewidth": 0, "pad": 0.5}
            ax.text(y=position, s=text, transform=ax.get_yaxis_transform(), bbox=paper, zorder=2.5, **side, **place)


def _remarks(row: pd.DataFrame, name: str) -> str:
    """Say what is missing and why, and what ties."""

    def remark(one: pd.Series) -> str:
        if one.status != COMPLETE or (name not in RATIOS and pd.isna(one[name])):
            return why_missing(one.status)
        if name not in RATIOS:
            return "in cache" if name == "bytes_per_s" and one.exceeds_cache == 0 else ""
        if one.reference_status != COMPLETE:
            return f"reference: {why_missing(one.reference_status)}"
        verdict = str(one[name.replace("ratio", "verdict")])
        return verdict if verdict in (TIE, NO_INTERVAL) or pd.isna(one[name]) else ""

    counts = pd.Series([remark(one) for _, one in row.iterrows()]).value_counts().sort_index()
    return ", ".join(f"{text} ({count})" if len(row) > 1 else str(text) for text, count in counts.items() if text)
