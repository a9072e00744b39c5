"""`amd-smi metric` and `amd-smi monitor`, as CSV, JSON or text, once or in watch mode."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wattathlon.errors import InputError
from wattathlon.files import read_head
from wattathlon.readers.amd_cards import add_cards
from wattathlon.readers.builder import ALONE, Builder, alone, header_words
from wattathlon.readers.device_log import TIME, Columns, Reading
from wattathlon.readers.grid import Grid, matches
from wattathlon.readers.layout import Layout
from wattathlon.readers.polls import Polls, Record, has_line
from wattathlon.readers.recording import Recording

FORMAT = "amd-smi"
COLUMNS = Columns(
    {
        "energy": Reading("(energy )?total energy consumption( j)?", "J"),
        "power": Reading("(power )?(current )?socket power( w)?|power( usage)?( w)?", "W"),
        "average": Reading("(power )?average socket power( w)?", "W"),
    },
    {
        "clock": "(clock )?gfx( 0)? (clk|clock)",
        "memory_clock": "(clock )?mem( 0)? (clk|clock)",
        "temperature": "(temperature )?hotspot( temperature)?|gpu t(emp)?",
        "memory_used": "(mem usage )?used vram|vram used",
        "utilisation": "(usage )?gfx( activity| util| %)?",
        "power_limit": "max power|pwr cap",
        "throttling": "(power )?throttle status",
    },
    throttling_unit="1",
)
OWN_COLUMN = re.compile(r"(current |average )?socket power|xcp|gfx( clk| clock| activity)?|hotspot( temperature)?")
"""Other tools have a `power_usage` or a `total_energy_consumption` too, in other units."""
JSON_DEVICE = re.compile(r'"gpu":\s*"?\d')
JSON_READING = re.compile(r'"(\w*socket_power|power_usage|total_energy_consumption)":\s*(\{\s*"value"|"N/A")')
CSV_HEADER = r"(?:timestamp,)?gpu,"
ANY_HEADER = r"(?:TIMESTAMP +)?GPU +[A-Z]"
MONITOR = r"(?:TIMESTAMP +)?GPU +(?:XCP +)?POWER(?: *$| +(?:PWR_CAP|(?:GPU|MEM|GFX|ENC|DEC|VRAM|PCIE)[_%]|SINGLE_ECC))"
TEXT_READING = r"(?:\w*SOCKET_POWER|TOTAL_ENERGY_CONSUMPTION): "


def files(path: Path) -> dict[str, Path]:
    names = header_words(path)
    is_table = "gpu" in names and any(map(OWN_COLUMN.fullmatch, names))
    is_table = is_table and any(re.fullmatch(r.pattern, name) for r in COLUMNS.readings.values() for name in names)
    return alone(path) if is_table or _is_json(path) or has_line(path, f"{MONITOR}|{TEXT_READING}") else {}


def read(paths: dict[str, Path], zone: str | None, layout: Layout) -> Recording:
    grid = _whole_cards(_grid(paths[ALONE], layout))
    if grid.find("limit socket power") or (grid.find("socket power") and grid.find("max power")):
        raise InputError(f"{grid.path}: the socket_power of `amd-smi static` is a limit. Log `amd-smi metric -p -E`.")
    builder = Builder(FORMAT, grid, zone, layout, grid.find(*TIME))
    add_cards(builder, COLUMNS, grid.find("gpu"))
    return builder.finish("Log `amd-smi metric -p -E`.")


def _is_json(path: Path) -> bool:
    head = read_head(path)
    return bool(JSON_DEVICE.search(head) and JSON_READING.search(head))


def _grid(path: Path, layout: Layout) -> Grid:
    polls = Polls(path)
    if JSON_DEVICE.search(read_head(path)):
        return polls.grid((line, _flat(gpu)) for line, document in polls.documents() for gpu in _gpus(document))
    if has_line(path, TEXT_READING):
        return polls.grid(_text_records(polls))
    if has_line(path, MONITOR):
        # A table of processes may follow each poll.
        tables = [table for table in polls.tables(ANY_HEADER) if "POWER" in table.header.text.split()]
        return polls.grid(record for table in tables for record in polls.spaced(table, r"\d+\s"))
    return polls.comma_separated(CSV_HEADER, layout)


def _gpus(value: Any) -> Iterator[dict[str, Any]]:
    """Releases differ in how they wrap the list, and watch mode may make a list of lists."""
    if isinstance(value, dict) and "gpu" in value:
        yield value
    elif isinstance(value, dict):
        shared = {"timestamp": value["timestamp"]} if "timestamp" in value else {}
        yield from (shared | gpu for gpu in _gpus(value.get("gpu_data")))
    elif isinstance(value, list):
        for item in value:
            yield from _gpus(item)


def _flat(values: dict[str, Any], prefix: str = "") -> dict[str, str]:
    cells = {}
    for key, value in values.items():
        if isinstance(value, dict) and "value" in value:
            cells[prefix + key] = f"{value['value']} {value.get('unit', '')}" if value["value"] is not None else ""
        elif isinstance(value, dict):
            cells |= _flat(value, f"{prefix}{key} ")
        elif not isinstance(value, list):
            cells[prefix + key] = str(value)
    return cells


def _text_records(polls: Polls) -> list[Record]:
    """Each `GPU: 0` is followed by keys that are indented under their sections."""
    records: list[Record] = []
    around: list[tuple[int, str]] = []
    for line in polls.lines():
        key, _, value = (part.strip() for part in line.text.partition(":"))
        depth = len(line.text) - len(line.text.lstrip())
        around = [*(outer for outer in around if outer[0] < depth), (depth, key)]
        if len(around) == 1 and key == "GPU":
            records.append((line, {"gpu": value}))
        elif value and around[0][1] == "GPU":
            records[-1][1][" ".join(name for _, name in around[1:])] = value
    return records


def _whole_cards(grid: Grid) -> Grid:
    """A card's partitions have one sensor between them, which the first shows."""
    column = grid.find("xcp")
    later = matches(grid.columns[column], r"[1-9]\d*") if column else None
    if later is None or later.all() or not later.any():
        return grid
    grid.warnings.append("power per partition is not measured. Each card is counted once, by its partition 0")
    return grid.only(~later)
