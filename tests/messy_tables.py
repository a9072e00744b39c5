"""Seeded tables of power as untidy as people's, and all that reading one gives."""

import gzip
import random
from dataclasses import asdict
from datetime import datetime, timedelta

from wattathlon.errors import InputError
from wattathlon.readers import read_path
from wattathlon.readers.layout import Layout

STARTS = [
    datetime(2025, 1, 14, 23, 58),
    datetime(2025, 10, 26, 1, 50),
    datetime(2025, 3, 30, 1, 55),
    datetime(2025, 3, 4),
]
EPOCH = datetime(1970, 1, 1)
SPELLINGS = [
    lambda t: f"{t:%Y/%m/%d %H:%M:%S.%f}"[:-3],
    lambda t: t.isoformat(),
    lambda t: t.isoformat() + "Z",
    lambda t: f"{t:%Y-%m-%d %H:%M:%S}+0{1 + t.hour % 2}:00",
    lambda t: f"{t:%d.%m.%Y %H:%M:%S,%f}",
    lambda t: f"{t.month}/{t.day}/{t.year} {t.hour % 12 or 12}:{t:%M:%S %p}",
    lambda t: f"{t:%a %b %d %H:%M:%S} CET {t.year}",
    lambda t: f"{t:%Y%m%dT%H%M%S}",
    lambda t: f"{t:%Y-%m-%d %H:%M:%S}".removesuffix(" 00:00:00"),
    lambda t: f"{t:%H:%M:%S}",
    lambda t: f"{t.day} days {t:%H:%M:%S}",
    lambda t: str(int((t - EPOCH).total_seconds())),
    lambda t: f"{(t - EPOCH).total_seconds():.3f}",
    lambda t: str(int((t - EPOCH).total_seconds() * 1000)),
    lambda t: f"{(t - EPOCH).total_seconds() % 1e6:g} s",
    lambda t: f"{(t - EPOCH).total_seconds() / 86400 + 25569:.8f}",
]
NUMBERS = [
    lambda w: f"{w:.2f}",
    lambda w: f"{w:.2f} W",
    lambda w: f"{w:.0f}",
    lambda w: f"{w:.3f}",
    lambda w: repr(w),
    lambda w: f"{w:.1f}".replace(".", ","),
    lambda w: f"{w:,.1f}",
    lambda w: f"{w:,.1f}\N{NO-BREAK SPACE}W".replace(",", "\N{NARROW NO-BREAK SPACE}").replace(".", ","),
    lambda w: f"{w / 1000:.4f}kW" if w > 900 else f"{w:.1f}W",
    lambda w: f"{w:+.4e}",
]
BLANKS = ["", "[N/A]", "N/A", "[Unknown Error]", "NaN", "-", "\N{MINUS SIGN}3", "'12", "0"]
BAD_CELLS = [
    "oops",
    "1.2.3",
    "0,123.5",
    "1,234",
    "12 V",
    "25:61",
    "3 J",
    '5" pipe',
    '"open',
    '"a\nb"',
    '"x""y"',
    "\0",
    "1e9",
]
REMARKS = ["", "  ", "# paused", "Unable to determine the device handle for GPU 0000:3B:00.0: Unknown Error", "\0\0\0"]
LAYOUTS = [
    {"unit": "W"},
    {"decimal": ","},
    {"date_order": "dmy"},
    {"devices": 2},
    {"time_unit": "s"},
    {"interval_s": 2},
]
LAYOUTS += [{"where": {"host": "n1"}}, {"per_row": True}, {"start": "2025-01-01"}, {"time_format": "%Y%m%dT%H%M%S"}]


def _table(draw):
    """Return the names, and the rows."""
    is_smi, devices, step_s = draw.random() < 0.4, draw.choice([1, 1, 2, 3]), draw.choice([0.25, 1, 1, 10, 300])
    spell, number = draw.choice(SPELLINGS[:1] * 12 * is_smi + SPELLINGS), draw.choice(NUMBERS[:2] * 3 + NUMBERS)
    start, apart_s, repeats_hour = draw.choice(STARTS), draw.choice([0, 0.002]), draw.random() < 0.7

    def at(poll, device):
        time = start + timedelta(seconds=poll * step_s + device * apart_s)
        return time - timedelta(hours=repeats_hour and time.month == 10 and time.hour >= 3)

    def watts(*_):
        return number(draw.uniform(80, 1500))

    columns = {draw.choice(["timestamp", "timestamp", "time"]): lambda *row: spell(at(*row))}
    if draw.random() < 0.1:
        columns = {"date": lambda *row: f"{at(*row):%d.%m.%Y} 00:00", "time": lambda *row: f"{at(*row):%H:%M:%S}"}
    of_smi = {
        "index": lambda _, device: str(device),
        "name": lambda *_: "NVIDIA H100 80GB HBM3",
        "uuid": lambda _, device: f"GPU-{device}f3a",
        "power.draw.instant [W]": watts,
        "temperature.gpu": lambda *_: str(draw.randint(30, 80)),
        "memory.used [MiB]": lambda *_: f"{draw.randint(0, 80000)} MiB",
        "clocks_event_reasons.active": lambda *_: draw.choice(["0x0000000000000000", "0x0000000000000004"]),
    }
    of_site = {
        draw.choice(["host", "gpu", "where"]): lambda _, device: draw.choice([f"n{device}"] * 30 + [f"N{device}"]),
        draw.choice(["socket", "x"]): lambda _, device: str(device),
        "cpu_w": watts,
        "fan (W)": lambda poll, _: "" if poll % 3 else watts(),
        "energy [J]": lambda poll, _: str(poll * 317 % 10**5),
        "unit": lambda *_: "W",
        "note": lambda *_: draw.choice(["", "ok", "20 \N{DEGREE SIGN}C", 'a "b", c']),
    }
    columns |= {name: cell for name, cell in (of_smi if is_smi else of_site).items() if draw.random() < 0.4}
    columns["power.draw [W]" if is_smi else draw.choice(["power_w", "PDU power (W)", "value"])] = watts
    names = draw.sample(list(columns), len(columns)) if draw.random() < 0.2 else list(columns)
    polls = range(draw.choice([2, 5, 30, 30, 90]))
    return names, [[columns[name](poll, device) for name in names] for poll in polls for device in range(devices)]


def _spoil(draw, names, rows):
    for _ in range(draw.choice([0, 1, 2, 6])):
        place, chance = draw.randrange(len(rows)), draw.random()
        if chance < 0.4 and rows[place]:
            rows[place][draw.choice([-1, -1, draw.randrange(len(rows[place]))])] = draw.choice(BLANKS)
        elif chance < 0.55:
            rows.insert(place, list(draw.choice([names] * 8 + [names[::-1]])))
        elif chance < 0.75:
            rows.insert(place, [draw.choice(REMARKS)])
        elif chance < 0.9:
            rows[place] = draw.choice([rows[place][:-1], [*rows[place], ""], [*rows[place], "", " "], [], rows[0][:]])
        elif rows[place]:
            rows[place][draw.randrange(len(rows[place]))] = draw.choice(BAD_CELLS)
    return draw.choice([rows] * 16 + [rows[::-1], [*rows, ["Total", "12"]], [*rows, [*rows[0], "7"]], rows + rows])


def write_messy(path, seed):
    """Write a table, and return the zone and the layout to read it with."""
    draw = random.Random(seed)
    names, rows = _table(draw)
    separator, quotes_all = draw.choice([",", ",", ", ", ", ", ";", "\t", "|", "  "]), draw.random() < 0.15

    def quoted(cell):
        needs = cell not in BAD_CELLS and (quotes_all or '"' in cell or (separator.strip(" ") or "  ") in cell)
        return '"' + cell.replace('"', '""') + '"' if needs else cell

    titles = draw.choice([[]] * 6 + [[["Export of rack 7"], []], [["# logger 2.1"]]])
    lines = [separator.join(map(quoted, row)) for row in [*titles, names, *_spoil(draw, names, rows)]]
    ending = draw.choice([""] * 9 + [separator]) + draw.choice(["\n"] * 6 + ["\r\n", "\r\n", "\r", "\r\r\n"])
    text = "".join(line + ending for line in lines)
    text = text[: -draw.randint(1, 12)] if draw.random() < 0.25 else text
    data = text.encode(draw.choice(["utf-8"] * 5 + ["utf-8-sig", "utf-16", "cp1252"]), errors="replace")
    path.write_bytes(gzip.compress(data) if draw.random() < 0.1 else data)
    return draw.choice([None, None, "Europe/Berlin", "UTC+1"]), Layout(**draw.choice([{}] * 25 + LAYOUTS))


def outcome(path, zone, layout):
    """The error's message, or the whole recording in a form that can be compared."""
    try:
        recording = asdict(read_path(path, zone, layout))
    except InputError as error:
        return str(error)
    for samples in recording["samples"].values():
        samples |= {name: repr(values.tolist()) for name, values in samples.items() if values is not None}
    return recording
