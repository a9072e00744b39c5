"""Writes the manual's reference of configuration keys from their JSON schemas."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wattathlon.schema import Section
from wattathlon.study.datasets import Dataset
from wattathlon.study.spec import Platform, Study

Schema = dict[str, Any]

FILES: dict[str, type[Section]] = {"Study file": Study, "Platform file": Platform, "List of pinned files": Dataset}
OPENING = """\
# Configuration keys

<!-- `make docs` writes this page. Edit the keys' docstrings. -->

Every key of a [study file](studies.md), a [platform file](platforms.md) and a
[list of pinned files](public.md#pin-files-of-your-own). Any other is refused. Most lists also take a single value,
and a map's names are your own. `workflow/schemas/` has JSON schemas for editors.
"""
TYPES = {"string": "text", "integer": "whole number", "number": "number", "boolean": "true or false"}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
BOUNDS |= {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}  # Pydantic's spelling, for a bound that follows a validator.


def reference() -> str:
    lines, paths = [OPENING], dict[str, str]()
    for title, model in FILES.items():
        schema = model.model_json_schema()
        sections = list(_sections(schema, "", schema["$defs"], paths))
        for path, section in sections:
            lines += [f"### `{path}`\n" if path else f"## {title}\n", *_table(section, paths), ""]
    return "\n".join(lines)


def _sections(section: Schema, path: str, known: Schema, paths: dict[str, str]) -> Iterator[tuple[str, Schema]]:
    """Yield a section and those inside it, each under the first key that leads to it, which `paths` notes."""
    yield path, section
    for key, value in section["properties"].items():
        for name in _references(value):
            if name not in paths:
                paths[name] = f"{path}.{key}".lstrip(".")
                yield from _sections(known[name], paths[name], known, paths)


def _references(value: Schema) -> Iterator[str]:
    if "$ref" in value:
        yield value["$ref"].rpartition("/")[2]
    for inner in [*value.get("anyOf", []), value.get("items"), _entries(value)]:
        if inner:
            yield from _references(inner)


def _entries(value: Schema) -> Schema:
    """Return the schema of a mapping's values, which is empty if they may be anything."""
    entries = [*value.get("patternProperties", {}).values(), value.get("additionalProperties")][0]
    return entries if isinstance(entries, dict) else {}


def _table(section: Schema, paths: dict[str, str]) -> Iterator[str]:
    if "description" in section:
        yield _one_line(section["description"]) + "\n"
    yield "| Key | Type | Default | Meaning |\n| --- | --- | --- | --- |"
    for key, value in section["properties"].items():
        if "description" not in value:
            raise ValueError(f"{section['title']}.{key} has no description. Give it a docstring.")
        default = "required" if key in section.get("required", []) else _default(value)
        yield f"| `{key}` | {_type(value, paths)} | {default} | {_one_line(value['description'])} |"


def _type(value: Schema, paths: dict[str, str]) -> str:
    if "$ref" in value:
        path = paths[next(_references(value))]
        return f"[keys](#{path.replace('.', '')})"
    if "anyOf" in value:
        return " or ".join(dict.fromkeys(_type(one, paths) for one in value["anyOf"] if one.get("type") != "null"))
    if "enum" in value:
        return ", ".join(f"`{one}`" for one in value["enum"])
    if value["type"] == "array":
        return f"list of {_type(value['items'], paths)}"
    if value["type"] == "object":
        return f"map of {_type(_entries(value), paths)}" if _entries(value) else "map"
    bounds = ", ".join(f"{sign} {value[bound]:,.15g}" for bound, sign in BOUNDS.items() if bound in value)
    return f"{TYPES[value['type']]} {bounds}".rstrip()


def _default(value: Schema) -> str:
    default = value.get("default")
    if default in (None, "", []) or isinstance(default, dict):
        return ""
    return f"`{default:g}`" if isinstance(default, float) else "`" + json.dumps(default).replace('"', "") + "`"


def _one_line(text: str) -> str:
    return " ".join(text.split())


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(reference(), encoding="utf-8")
