"""Tables are read in blocks, and where a block ends changes nothing."""

import errno
import random
import tempfile

import numpy as np
import pytest
from messy_tables import outcome, write_messy

from wattathlon import files
from wattathlon.dataset.cache import ParsedLogs
from wattathlon.errors import InputError
from wattathlon.readers import clock, column, grid, read_path, splitting, spool, steps
from wattathlon.readers.layout import PLAIN, Layout
from wattathlon.readers.rows import text_rows

START_S = 1_700_000_000


def use_blocks(monkeypatch, characters, rows=7):
    monkeypatch.setattr(files, "BLOCK_BYTES", max(characters // 3, 3))
    monkeypatch.setattr(splitting, "BLOCK_CHARACTERS", characters)
    monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
    for module, name in ((steps, "STRETCH"), (clock, "STRETCH"), (column, "BLOCK_ROWS"), (grid, "CHUNK_ROWS")):
        monkeypatch.setattr(module, name, rows)


def saved(folder, lines):
    path = folder / "log.csv"
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


@pytest.mark.parametrize("seed", range(30))
def test_the_size_of_blocks_changes_nothing(tmp_path, monkeypatch, seed):
    zone, layout = write_messy(tmp_path / "log.csv", seed)
    expected = outcome(tmp_path / "log.csv", zone, layout)
    use_blocks(monkeypatch, random.Random(seed).randint(200, 900))
    assert outcome(tmp_path / "log.csv", zone, layout) == expected


def test_any_lines_are_cut_as_the_csv_module_cuts_them(tmp_path, monkeypatch):
    draw, header = random.Random(0), grid.Header(list("abcd"), 0, ",")
    pieces = [
        "1",
        "1",
        "x",
        ",",
        ",",
        '"',
        '"',
        " ",
        "\n",
        "\n",
        '"2,5"',
        '""',
        "#",
        "\N{ZERO WIDTH NO-BREAK SPACE}",
        "\0",
    ]
    for _ in range(300):
        lines = "".join(draw.choices(pieces, k=draw.randint(1, 40))).splitlines(keepends=True)
        monkeypatch.setattr(splitting, "BLOCK_CHARACTERS", draw.choice([1, 10, 1000]))
        rows = list(text_rows(lines, ","))
        parts = list(splitting.split(lines, header, lambda _: True, tmp_path))
        numbers, columns = splitting.part_of(rows, 4)
        assert [line for found, _ in parts for line in found] == numbers.tolist(), lines
        cut = [[cell for _, found in parts for cell in found[place].to_pylist()] for place in range(4)]
        assert cut == [cells.to_pylist() for cells in columns], lines


def test_text_in_blocks_is_the_text_as_a_whole(tmp_path, monkeypatch):
    draw, path = random.Random(0), tmp_path / "log"
    for _ in range(300):
        text = "".join(draw.choices(["a", "bcd", "\r", "\n", "\r\n", "\0", "\N{DEGREE SIGN}", "\ufeff"], k=12))
        data = text.encode(draw.choice(["utf-8", "utf-8-sig", "utf-16"])) + draw.choice([b"", b"", b"\xb0"])
        path.write_bytes(data)
        monkeypatch.setattr(files, "BLOCK_BYTES", draw.randint(3, 9))
        blocks = list(files.log_blocks(path))
        assert "".join(blocks) == files.decode(data), data
        assert all(block.endswith("\n") for block in blocks[:-1])
        assert list(files.log_lines(path)) == files.decode(data).removesuffix("\n").split("\n")


def test_a_bad_cell_keeps_its_line_below_remarks_headers_and_cells_of_two_lines(tmp_path, monkeypatch):
    use_blocks(monkeypatch, 40)
    lines = ["time,power_w,note"]
    for second in range(50):
        lines += [f'{START_S + second},100,"two', 'lines"', "", "# paused", "time,power_w,note"]
    with pytest.raises(InputError, match=r"line 252, column 'power_w': '1o0' is not a number"):
        read_path(saved(tmp_path, [*lines, f"{START_S + 50},1o0,"]))


def test_one_late_cell_settles_the_decimal_mark_and_the_order_of_dates(tmp_path, monkeypatch):
    use_blocks(monkeypatch, 40)
    rows = [f"{day:02}/01/2025 12:00;1,{500 if day < 13 else 5}" for day in range(1, 14)]
    samples = read_path(saved(tmp_path, ["time;power_w", *rows]), "UTC").samples["power"]
    assert samples.reading.tolist() == [1.5] * 13
    assert np.diff(samples.time_ns).tolist() == [clock.DAY_NS] * 12


@pytest.mark.parametrize("rows", [1, 5, 17])
def test_a_repeated_hour_is_placed_wherever_a_block_ends(tmp_path, monkeypatch, rows):
    use_blocks(monkeypatch, 100, rows)
    times = [f"2025-10-26 {hour:02}:{minute}0:00,100" for hour in (0, 1, 2, 2, 3) for minute in range(6)]
    samples = read_path(saved(tmp_path, ["time,power_w", *times]), "Europe/Berlin").samples["power"]
    assert samples.time_ns.tolist() == [(1_761_429_600 + 600 * step) * 10**9 for step in range(30)]


def test_a_table_is_read_with_no_room_for_a_temporary_file(tmp_path, monkeypatch):
    def full(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = saved(tmp_path, ["time,power_w", *(f"{START_S + second},{100 + second}" for second in range(20))])
    use_blocks(monkeypatch, 40)
    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    assert read_path(path).samples["power"].reading.tolist() == list(range(100, 120))


def test_meters_share_their_times_in_the_cache_too(tmp_path):
    path = saved(tmp_path, ["time,cpu_w,gpu_w", *(f"{START_S + second},100,{second}" for second in range(5))])
    cpu, gpu = ParsedLogs(tmp_path).read("log", lambda: read_path(path, None, PLAIN)).samples.values()
    assert cpu.time_ns is gpu.time_ns
    assert (cpu.reading.tolist(), gpu.reading.tolist()) == ([100] * 5, [0, 1, 2, 3, 4])


@pytest.mark.parametrize("header", ["time,value,unit", "timestamp,power.draw [W],name"])
def test_more_devices_than_rows_are_refused(tmp_path, header):
    with pytest.raises(InputError, match=r"1 row\(s\) of readings, too few for 2 devices"):
        read_path(saved(tmp_path, [header, f"{START_S},5,W"]), None, Layout(devices=2))
