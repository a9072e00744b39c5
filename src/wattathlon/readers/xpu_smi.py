"""`xpu-smi dump`, for cards or for their tiles."""

import re
from pathlib import Path

from wattathlon.readers.builder import ALONE, Builder, alone, header_names, logged
from wattathlon.readers.device_log import TIME, Columns, Reading, devices_of
from wattathlon.readers.grid import Grid, distinct
from wattathlon.readers.layout import Layout
from wattathlon.readers.recording import Recording

FORMAT = "xpu-smi"
COLUMNS = Columns(
    {"energy": Reading("gpu energy consumed( j)?", "J"), "power": Reading("gpu power( w)?", "W")},
    {
        "clock": "gpu frequency( mhz)?",
        "temperature": "gpu core temperature( .*)?",
        "memory_used": "gpu memory used( mi ?b)?",
        "utilisation": "gpu utilization( %)?",
    },
)


def files(path: Path) -> dict[str, Path]:
    names = [name.strip().lower() for name in header_names(path)]
    has_power = "gpu power (w)" in names and "deviceid" in names
    return alone(path) if has_power or "gpu energy consumed (j)" in names else {}


def read(paths: dict[str, Path], zone: str | None, layout: Layout) -> Recording:
    grid = Grid.open(paths[ALONE], layout)
    builder = Builder(FORMAT, grid, zone, layout, grid.find(*TIME))
    card_column, tile_column = grid.find("device ?id"), grid.find("tile ?id")
    tiles_only = []
    for device in devices_of(builder, card_column, card_column):
        card, parts = f"xpu{device.number}", {"": device.rows}
        if tile_column:
            tiles, index = distinct(builder.grid.columns[tile_column].take(device.rows))
            parts = {re.sub(r"^(?!\d+$).*", "", tile): device.rows[index == n] for n, tile in enumerate(tiles)}
        tiles_only += [] if "" in parts else [card]
        for tile, rows in sorted(parts.items()):
            name, encloses = (f"{card}.tile{tile}", "GPU tile") if tile else (card, "GPU card")
            parent = card if tile and "" in parts else None
            COLUMNS.add(builder, logged(name, "W", "accelerator", encloses, parent=parent), rows)
    if tiles_only:
        remark = f"only tiles of {', '.join(tiles_only)} were logged, which leave out the rest of the card"
        builder.recording.warnings.append(f"{remark}. Dump without -t for all of it")
    return builder.finish("Dump the metrics 1 and 8.")
