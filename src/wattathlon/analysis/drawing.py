"""Which tables get a figure, so that a study of any size has a number that a reader can look through."""

from collections import Counter
from dataclasses import replace

import pandas as pd

from wattathlon.analysis.crowding import shown
from wattathlon.analysis.table import Table

LEFT_OUT = "figures_left_out"
FIRST = ("meter_pair", "meter_wave", "primitives", "communication", "serving", "batch", "comparison", "winners")
"""A benchmark's warnings, then its own question. The recipes that every benchmark has follow in their order."""


def with_bounded_figures(tables: list[Table], most: int) -> list[Table]:
    """Every table stays. One that loses its figure is listed, and a caption says what its figure leaves out."""
    left_out = {table.name: table for table in _by_importance(tables)[most:]}
    why = f"the study has over {most} figures. Raise analysis.most_figures to draw this one"
    bounded = [replace(one, figure=None) if one.name in left_out else _captioned(one) for one in tables]
    if not left_out:
        return bounded
    rows = [(one.benchmark, one.name, one.title) for one in tables if one.name in left_out]
    title = f"{len(rows):,} tables whose figures are not drawn, as analysis.most_figures is {most}"
    listed = Table(LEFT_OUT, pd.DataFrame(rows, columns=["benchmark", "table", "title"]), title)
    return [*(_recipes(one, set(left_out), why) if one.name == "recipes" else one for one in bounded), listed]


def _by_importance(tables: list[Table]) -> list[Table]:
    """Benchmarks take turns, and within one so do the kinds of figure, since some have one for each system."""
    of_kind: Counter[tuple[str | None, str]] = Counter()
    ranked = []
    for table in tables:
        if table.figure:
            place = FIRST.index(table.figure) if table.figure in FIRST else len(FIRST)
            ranked.append(((of_kind[table.benchmark, table.figure], place), table))
            of_kind[table.benchmark, table.figure] += 1
    of_benchmark: Counter[str | None] = Counter()
    turns = []
    for _, table in sorted(ranked, key=lambda pair: pair[0]):
        # One that spans the whole study has only its kind for a name.
        turns.append((of_benchmark[table.benchmark] if "." in table.name else -1, table))
        of_benchmark[table.benchmark] += 1
    return [table for _, table in sorted(turns, key=lambda pair: pair[0])]


def _captioned(table: Table) -> Table:
    note = shown(table.figure, table.frame)[1] if table.figure else ""
    return replace(table, caption=f"{table.caption} {note}".strip()) if note else table


def _recipes(table: Table, left_out: set[str], why: str) -> Table:
    frame = table.frame
    undrawn, reasons = frame.figure.isin(left_out), (frame.reason + "; ").where(frame.reason != "", "") + why
    return replace(
        table, frame=frame.assign(figure=frame.figure.mask(undrawn, ""), reason=frame.reason.mask(undrawn, reasons))
    )
