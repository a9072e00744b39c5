"""`nvidia-smi --query-gpu=... --format=csv`, with any of its columns in any order."""

import re
from dataclasses import replace
from pathlib import Path

from wattathlon.readers.builder import ALONE, Builder, alone, header_words, logged
from wattathlon.readers.device_log import Columns, Reading, devices_of, first_cell
from wattathlon.readers.grid import Grid
from wattathlon.readers.layout import Layout
from wattathlon.readers.recording import Integers, Recording
from wattathlon.record.meter import Meter

FORMAT = "nvidia-smi"
REFRESH_S = 0.1
LONG_MEAN_S = 1.0
# The instant reading comes first, and so is counted: the others lag by up to a second.
READINGS = {"instant": "power draw instant( w)?", "draw": "power draw( w)?", "average": "power draw average( w)?"}
CONDITIONS = {
    "sm_clock": "clocks (current )?sm( mhz)?",
    "memory_clock": "clocks (current )?mem(ory)?( mhz)?",
    "temperature": "temperature gpu",
    "memory": "memory used( mi ?b)?",
    "utilisation": "utilization gpu( %)?",
    "power_limit": "(enforced )?power limit( w)?",
    "throttling": "clocks (event|throttle) reasons active",
}
BOARD = Columns({kind: Reading(pattern, "W") for kind, pattern in READINGS.items()}, CONDITIONS)
MODULE = Columns({kind: Reading(f"module {pattern}", "W") for kind, pattern in READINGS.items()})
NO_LONG_MEAN = re.compile(r"A100|A800|A30\b|V100|P100|P40|K80|T4\b|RTX 20|GTX")


def files(path: Path) -> dict[str, Path]:
    names = header_words(path)
    return alone(path) if any(re.fullmatch(r"(module )?power draw( instant| average)?( w)?", n) for n in names) else {}


def read(paths: dict[str, Path], zone: str | None, layout: Layout) -> Recording:
    grid = Grid.open(paths[ALONE], layout)
    builder = Builder(FORMAT, grid, zone, layout, grid.find("timestamp", "time"))
    identity, index = grid.find("(gpu )?uuid", "index", "(pci|gpu) bus id", "(gpu )?serial"), grid.find("index")
    for device in devices_of(builder, identity, index):
        name, rows = f"gpu{device.number}", device.rows
        uuid, model = (first_cell(builder.grid, grid.find(f"(gpu )?{key}"), rows) for key in ("uuid", "name"))
        sensor = uuid if uuid.startswith("GPU-") else device.label if identity and not index else name
        module = logged(f"{name}.module", "W", "module", "the module, with its CPU and memory", refresh_s=REFRESH_S)
        # A board that is on no module has these columns too, with no value in them.
        parent = module.group if MODULE.working(builder, rows) else None
        encloses = f"{model or 'GPU'} board"
        board = logged(name, "W", "accelerator", encloses, sensor=sensor, parent=parent, refresh_s=REFRESH_S)
        _add_gauges(builder, BOARD, board, rows, model)
        if parent:
            _add_gauges(builder, MODULE, replace(module, sensor=f"module of {sensor}"), rows, model)
        BOARD.add_conditions(builder, board, rows)
    return builder.finish("Add power.draw to --query-gpu.")


def _add_gauges(builder: Builder, columns: Columns, load: Meter, rows: Integers, model: str) -> None:
    working = columns.working(builder, rows)
    readings = {kind: builder.values(column, rows) for kind, column in working.items()}
    # On an A100 and older boards the two are one sensor, read a moment apart.
    alike = {"instant", "draw"} <= readings.keys() and (readings["instant"] == readings["draw"]).mean() > 0.8
    if alike:
        del working["instant"]
    for number, (kind, column) in enumerate((working or columns.found(builder.grid)).items()):
        lagging = kind == "average" or (kind == "draw" and not alike and not NO_LONG_MEAN.search(model))
        name = f"{load.group}.{kind}" if number else load.group
        builder.add(replace(load, name=name, window_s=LONG_MEAN_S if lagging else None), column, rows)
