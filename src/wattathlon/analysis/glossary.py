"""The unit and the meaning of a table's column: from `glossary.yaml`, or from the column that it is named after."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from wattathlon import bundle
from wattathlon.attribution.estimate import COMPONENTS
from wattathlon.attribution.labels import DESCRIPTIONS, DEVICES

GLOSSARY = bundle.PACKAGE / "analysis" / "glossary.yaml"
_COMPONENT = f"(?P<component>{'|'.join(COMPONENTS)})"
_UNIT = "(?P<unit>_s|_w)?"
RULES = {
    "(?P<of>.+)_uncertainty": "half-width of the 95% interval of {of}",
    f"(?P<of>.+)_budget_{_COMPONENT}": "what the component {component} alone would give as {of}_uncertainty",
    f"(?P<of>.+)_p(?P<rank>90|99){_UNIT}": "as {of}, but the {rank}th percentile",
    f"(?P<of>.+)_low{_UNIT}": "lower end of the 95% range of {of}",
    f"(?P<of>.+)_high{_UNIT}": "upper end of the 95% range of {of}",
    "(?P<of>.+)_per_device": "{of} over the devices",
    "other_(?P<of>.+)": "the other system's {of}",
}
"""A column that matches has the unit of the one that it is `of`."""


class Term(NamedTuple):
    meaning: str
    unit: str = ""


@cache
def _glossary() -> dict[str, Any]:
    return dict(YAML(typ="safe").load(GLOSSARY.read_text(encoding="utf-8")))


def explain(table: str, column: str, coordinates: Mapping[str, Term] | None = None) -> Term | None:
    """`coordinates` are those of `study.nc`, which know the units of a study's parameters."""
    kind = table.partition(".")[0]
    entry = _glossary()["tables"].get(kind, {}).get(column) or _glossary()["columns"].get(column)
    if entry:
        return Term(entry) if isinstance(entry, str) else Term(entry[1], entry[0])
    return _of_the_dataset(column, coordinates or {}) or _by_rule(kind, column)


def _of_the_dataset(column: str, coordinates: Mapping[str, Term]) -> Term | None:
    if column in coordinates:
        return coordinates[column]
    if column.startswith("param_"):
        return Term(f"parameter {column.removeprefix('param_')}")
    if column.startswith("work_"):
        return Term(f"work done: {column.removeprefix('work_')}", "1")
    if column in DEVICES:
        return Term(DEVICES[column], "1")
    return Term(DESCRIPTIONS[column]) if column in DESCRIPTIONS else None


def _by_rule(kind: str, column: str) -> Term | None:
    for pattern, meaning in RULES.items():
        parts = found.groupdict("") if (found := re.fullmatch(pattern, column)) else {}
        if parts and (base := explain(kind, name := parts["of"] + parts.get("unit", ""))):
            return Term(meaning.format_map(parts | {"of": name}), base.unit)
    if found := re.fullmatch(f"budget_{_COMPONENT}_j", column):
        return Term(f"what the component {found['component']} alone would give as uncertainty_j", "J")
    if column.endswith("_note"):
        return Term(f"why the {column.removesuffix('_note')} is not determined, or what to know about it")
    return None
