"""A table as a person reads it: its main columns with their units, and each value with its interval."""

import math
import re
from dataclasses import dataclass

import pandas as pd

from wattathlon.analysis.bases import weakest_known
from wattathlon.analysis.glossary import Term, explain
from wattathlon.analysis.parameters import show
from wattathlon.analysis.points import ONE_ITERATION, WHOLE_RUN
from wattathlon.analysis.table import Table
from wattathlon.record.format import COMPLETE
from wattathlon.report.columns import HEADINGS, SHOWN, UNCERTAINTIES, UNITS
from wattathlon.report.wording import NO_DATA, amount

DETAIL = re.compile(r"uncertainty|_budget_|^budget_|^spread_|^(drawn|system_number|run_basis)$")
UNIT_ENDING = re.compile(r"(_bytes)?(_per)?_s$|_[jw]$|_bytes$")


@dataclass(frozen=True)
class Column:
    heading: str
    meaning: str
    is_number: bool
    cells: list[str]


@dataclass(frozen=True)
class Excerpt:
    columns: list[Column]
    shared: list[Column]
    """Those that name a row and are the same in all, each with one cell."""
    length: int
    """How many rows there are in all."""
    favours_totals: bool = False
    """Whether its rows are totals from all over the table, and not its first."""

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


def kind_of(table: Table) -> str:
    return table.name.partition(".")[0]


def title_of(table: Table) -> str:
    """Name the benchmark, unless the title does."""
    is_named = not table.benchmark or re.search(rf" (on|of|in) {re.escape(table.benchmark)}(?![\w-])", table.title)
    return table.title if is_named else f"{table.benchmark}: {table.title}"


def excerpt_of(table: Table, most_rows: int, uncut_rows: int = 0, keeps_totals: bool = False) -> Excerpt:
    """A table of up to `uncut_rows` is given whole."""
    kind = kind_of(table)
    frame = _extremes(table.frame) if kind == "timeline" else table.frame
    labels, values = _chosen(kind, frame)
    # Tables that have a row for each repeat, or each lag, state the same means in all of them.
    frame = frame.drop_duplicates([*labels, *values]) if kind in SHOWN and values else frame
    same = [name for name in labels if frame[name].nunique(dropna=False) == 1]
    is_cut = len(frame) > max(most_rows, uncut_rows)
    totals = _totals_first(frame, most_rows) if is_cut and keeps_totals else None
    head = totals if totals is not None else frame.head(most_rows) if is_cut else frame
    return Excerpt(
        [_column(kind, head, name, name in labels) for name in [*labels, *values] if name not in same],
        [_column(kind, frame.head(1), name, is_label=True) for name in same],
        len(frame),
        totals is not None,
    )


def _totals_first(frame: pd.DataFrame, most_rows: int) -> pd.DataFrame | None:
    """Choose whole runs before phases, and in both the total before its subsystems. The table's order stays."""
    named = frame.reindex(columns=["phase", "subsystem"]).reset_index(drop=True)
    is_whole = named.phase.isin([WHOLE_RUN, ONE_ITERATION])
    if not is_whole.any():
        return None
    rank = 2 * ~is_whole + (named.subsystem != "")
    return frame.iloc[sorted(rank.sort_values(kind="stable").index[:most_rows])]


def _extremes(bins: pd.DataFrame) -> pd.DataFrame:
    known = bins.reindex(columns=["subsystem", "scope", "basis", "least_w", "peak_w"])
    return known.groupby(["subsystem", "scope"], sort=False, as_index=False).agg(
        basis=("basis", weakest_known),
        least_w=("least_w", "min"),
        peak_w=("peak_w", "max"),
    )


def _chosen(kind: str, frame: pd.DataFrame) -> tuple[list[str], list[str]]:
    """Leave out what is empty throughout, but for an energy, whose lack is a result."""
    if kind in SHOWN:
        labels, values = (names.split() for names in SHOWN[kind])
    else:
        named = [str(name) for name in frame if not DETAIL.search(str(name))]
        labels = [name for name in named if not pd.api.types.is_numeric_dtype(frame[name])]
        values = [name for name in named if name not in labels]

    def tells(name: str) -> bool:
        usual = COMPLETE if name == "status" else ""
        return name in frame and (name.endswith("_j") or bool((frame[name].notna() & (frame[name] != usual)).any()))

    return list(filter(tells, labels)), list(filter(tells, values))


def _column(kind: str, frame: pd.DataFrame, name: str, is_label: bool) -> Column:
    term, cells = explain(kind, name) or Term(""), frame[name]
    is_share = "share" in name.split("_") and term.unit == "1"
    heading = heading_of(name, "%" if is_share else term.unit)
    if term.meaning.startswith("1 if"):
        answers = [NO_DATA if pd.isna(one) else "yes" if one else "no" for one in cells]
        return Column(heading, term.meaning.replace("1 if", "yes if"), False, answers)
    if not pd.api.types.is_numeric_dtype(cells):
        words = cells.fillna("").astype(str)
        words = words.str.replace("_", " ") if name == "status" else words
        return Column(heading, term.meaning, False, [one or "total" * (name == "subsystem") for one in words])
    if is_label:
        return Column(heading, term.meaning, True, ["" if pd.isna(one) else show(one) for one in cells])
    widths = next((frame[n] for n in (f"{name}_uncertainty", UNCERTAINTIES.get(name)) if n in frame), cells * math.nan)
    scale = 100.0 if is_share else 1.0
    return Column(heading, term.meaning, True, list(map(amount, cells * scale, widths * scale)))


def heading_of(name: str, unit: str) -> str:
    shown = UNITS.get(unit, unit)
    words = HEADINGS.get(name) or (UNIT_ENDING.sub("", name) if shown else name).replace("_", " ")
    return words[:1].upper() + words[1:] + (f" ({shown})" if shown else "")
