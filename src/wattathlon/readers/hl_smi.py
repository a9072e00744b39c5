"""`hl-smi -Q ... -f csv`, whose columns are named like nvidia-smi's."""

import re
from pathlib import Path

from wattathlon.readers.builder import ALONE, Builder, alone, header_words, logged
from wattathlon.readers.device_log import TIME, Columns, Reading, devices_of, first_cell
from wattathlon.readers.grid import Grid
from wattathlon.readers.layout import Layout
from wattathlon.readers.polls import has_line
from wattathlon.readers.recording import Recording

FORMAT = "hl-smi"
POWER = "power draw( w)?"
COLUMNS = Columns(
    {"power": Reading(POWER, "W")},
    {
        "clock": "clocks current soc( mhz)?",
        "temperature": "temperature aip( c)?",
        "memory_used": "memory used( mi ?b)?",
        "utilisation": "utilization aip( %)?",
    },
)
OWN_COLUMN = re.compile(r"\w+ aip\b.*|module id|bus id|clocks \w+ soc\b.*")
MODEL_OR_UUID = r".*\bHL-?\d{3}"


def files(path: Path) -> dict[str, Path]:
    names = header_words(path)
    if not any(re.fullmatch(POWER, name) for name in names):
        return {}
    return alone(path) if any(map(OWN_COLUMN.fullmatch, names)) or has_line(path, MODEL_OR_UUID) else {}


def read(paths: dict[str, Path], zone: str | None, layout: Layout) -> Recording:
    grid = Grid.open(paths[ALONE], layout)
    builder = Builder(FORMAT, grid, zone, layout, grid.find(*TIME))
    identity = grid.find("uuid", "index", "bus id", "serial", "module id")
    for device in devices_of(builder, identity, grid.find("index")):
        name, model = f"hpu{device.number}", first_cell(builder.grid, grid.find("name"), device.rows)
        sensor = name if device.label.isdigit() else device.label or name
        COLUMNS.add(builder, logged(name, "W", "accelerator", f"{model or 'Gaudi'} card", sensor=sensor), device.rows)
    return builder.finish("Add power.draw to -Q.")
