"""`gc-monitor`'s tables, which give a board's power while a process is attached to one of its IPUs."""

import re
from pathlib import Path

from wattathlon.readers.builder import ALONE, Builder, alone, logged
from wattathlon.readers.device_log import TIME, Columns, Reading, devices_of
from wattathlon.readers.layout import Layout
from wattathlon.readers.polls import Polls, Record, Table, has_line
from wattathlon.readers.recording import Recording

FORMAT = "gc-monitor"
HEADER = r"\|.*\| *ID *\|"
COLUMNS = Columns({"power": Reading("power", "W")}, {"clock": "clock", "temperature": "temp"})
BOARD = "board"


def files(path: Path) -> dict[str, Path]:
    return alone(path) if has_line(path, r"\| *gc-monitor *\||\|.*Attached processes.*\| *Board *\|") else {}


def read(paths: dict[str, Path], zone: str | None, layout: Layout) -> Recording:
    polls = Polls(paths[ALONE])
    tables = [_records(polls, table) for table in polls.tables(HEADER)]
    listed = [cells for records in tables for _, cells in records if "Serial" in cells]
    serials: dict[str, str] = {}
    serial = ""
    for cells in listed:
        serial = serials[cells["ID"]] = cells["Serial"] or serial
    boards = {
        serial: sorted((ipu for ipu in serials if serials[ipu] == serial), key=int) for serial in serials.values()
    }
    board_of = {ipu: boards[serial][0] for ipu, serial in serials.items()}
    readings = [record for records in tables for record in _one_for_each_board(records, board_of)]
    remedy = "Poll gc-monitor while the workload runs, and start the workload with GCDA_MONITOR=1."
    grid = polls.grid(readings, remedy)
    builder = Builder(FORMAT, grid, zone, layout, grid.find(*TIME))
    for device in devices_of(builder, BOARD, BOARD):
        name, serial = f"ipu{device.number}", serials.get(device.label, "")
        encloses = f"Graphcore board with IPU {', '.join(boards.get(serial, [device.label]))}"
        host = f"ipu-machine-{serial.rpartition('.')[2]}" if serial and "IPU-M" in listed[0] else ""
        COLUMNS.add(builder, logged(name, "W", "accelerator", encloses, sensor=serial or name, host=host), device.rows)
        if not COLUMNS.working(builder, device.rows):
            builder.recording.warnings.append(f"{name} has no power reading. Start the workload with GCDA_MONITOR=1")
    if unused := len(set(board_of.values()) - {cells[BOARD] for _, cells in readings}):
        builder.recording.warnings.append(f"{unused} board(s) had no process attached, and are not in the total")
    return builder.finish(remedy)


def _records(polls: Polls, table: Table) -> list[Record]:
    """Cells are counted from the right, since a command may hold a `|`. The IPU's Temp comes before the board's."""
    names = [name.strip() for name in table.header.text.strip(" |").split("|")]
    names = [f"{BOARD} {name}" if name in names[:index] else name for index, name in enumerate(names)]
    rows = [(line, line.text.split("|")[1:-1]) for line in table.lines]
    records = [polls.record(line, names, cells[-len(names) :]) for line, cells in rows if len(cells) >= len(names)]
    return [(line, cells) for line, cells in records if re.fullmatch(r"\d{1,9}", cells["ID"])]


def _one_for_each_board(records: list[Record], board_of: dict[str, str]) -> list[Record]:
    """A board's other IPUs leave its power blank, or repeat it."""
    boards: dict[str, Record] = {}
    for line, cells in records:
        board = board_of.get(cells["ID"], cells["ID"])
        if cells.get("Power") and (board not in boards or boards[board][1]["Power"] == "N/A"):
            boards[board] = line, {BOARD: board} | {name: cells.get(name, "") for name in ("Power", "Clock", "Temp")}
    return list(boards.values())
