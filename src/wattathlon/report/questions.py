"""The page's sections, a question each, and which figures and tables there is room for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from wattathlon.analysis.table import Table
from wattathlon.attribution.tree import MISSING
from wattathlon.report.excerpt import Excerpt, excerpt_of, kind_of
from wattathlon.report.pictures import Picture, picture_of
from wattathlon.report.timelines import timeline_of

MOST_BYTES = 4_000_000
MOST_EXHIBITS = 120
MOST_ROWS = 30
UNCUT_ROWS = 60
QUESTIONS = {
    "Which is fastest, and which needs the fewest joules?": (
        "batch comparison winners fronts token_latency serving energy_to_train run_time ranking llm_points"
    ),
    "Where does the energy go?": "energy_by_phase energy_per_iteration energy_per_run energy_by_subsystem",
    "How much lies outside the accelerator?": "overhead boundaries coupling_by_lag coupling",
    "What power was drawn when?": "timeline",
    "What does standing idle cost?": "above_idle phase_power duty_cycle",
    "How does training scale?": (
        "training_fewest_joules training_throughput training_time training_scaling training_sweep training_saturation"
    ),
    "What do operations, messages and compiling cost?": (
        "primitives operation_share roofline communication compile_time"
    ),
    "What would other devices do, by their datasheets?": (
        "projected_winners projected_fronts projected_members projected_duty equal_flops calibration "
        "calibration_fits projected_points projected_devices"
    ),
    "Can the meters be believed?": "meter_pair meter_wave meter_pairs meter_timing",
    "What does it cost in money and CO2e?": "cost cost_per_unit",
}
QUESTION_OF = {kind: question for question, kinds in QUESTIONS.items() for kind in kinds.split()}
OTHER = "What else was found?"


@dataclass(frozen=True)
class Exhibit:
    table: Table
    excerpt: Excerpt
    picture: Picture | None
    timeline: dict[str, Any] | None

    @property
    def boundaries(self) -> list[str]:
        return _distinct(self.table.frame, "scope")

    @property
    def bases(self) -> list[str]:
        frame = self.table.frame
        found = _distinct(frame, "basis" if "basis" in frame else "time_basis") + _distinct(frame, "energy_basis")
        return [basis for basis in dict.fromkeys(found) if basis != MISSING] or found[:1]

    @property
    def size(self) -> int:
        return len(self.picture.png if self.picture else "") + len(str(self.timeline)) + len(str(self.excerpt))


@dataclass
class Section:
    question: str
    exhibits: list[Exhibit] = field(default_factory=list)
    left_out: list[Table] = field(default_factory=list)


def is_exhibit(table: Table) -> bool:
    """The others are the dataset laid flat."""
    return bool(table.figure or table.benchmark) or kind_of(table) in QUESTION_OF


def sections_of(tables: list[Table], figures: Path, cited: Sequence[str], benchmarks: Sequence[str]) -> list[Section]:
    """`cited` are the tables that the findings rest on. They come first, and `benchmarks` orders the rest."""
    ordered = sorted(
        filter(is_exhibit, tables),
        key=lambda table: (
            not table.figure,
            _place(table.name, cited),
            _place(kind_of(table), list(QUESTION_OF)),
            _place(table.benchmark, benchmarks),
        ),
    )
    shown = _with_room(ordered, figures)
    sections = {question: Section(question) for question in [*QUESTIONS, OTHER]}
    for table in ordered:
        section = sections[QUESTION_OF.get(kind_of(table), OTHER)]
        if table.name in shown:
            section.exhibits.append(shown[table.name])
        else:
            section.left_out.append(table)
    return [section for section in sections.values() if section.exhibits or section.left_out]


def _with_room(ordered: list[Table], figures: Path) -> dict[str, Exhibit]:
    """Every kind gets its first in before any gets a second."""
    seen: Counter[str] = Counter()
    turns = {}
    for table in ordered:
        turns[table.name] = seen[kind_of(table)]
        seen[kind_of(table)] += 1
    shown, size = {}, 0
    for table in sorted(ordered, key=lambda table: turns[table.name])[:MOST_EXHIBITS]:
        if size > MOST_BYTES and turns[table.name]:
            break
        shown[table.name] = Exhibit(
            table,
            excerpt_of(table, MOST_ROWS, UNCUT_ROWS, keeps_totals=True),
            picture_of(figures / f"{table.name}.png") if table.figure else None,
            timeline_of(table.frame) if table.figure == "timeline" else None,
        )
        size += shown[table.name].size
    return shown


def _place(name: str | None, order: Sequence[str]) -> int:
    return order.index(name) if name in order else len(order)


def _distinct(frame: pd.DataFrame, column: str) -> list[str]:
    return [str(one) for one in frame[column].dropna().unique() if one] if column in frame else []
