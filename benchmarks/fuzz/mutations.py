"""Changes to an input that know lines, cells, numbers and JSON, so that most inputs get past the first check."""

import json
import re
from collections.abc import Callable
from random import Random
from typing import Any

from benchmarks.fuzz.cases import OPTIONS, Case

NUMBERS = [
    *("0", "-0", "-1", "1", "00", "0.0", ".5", "5.", "1,5", "1.2.3", ".", "-", "1e", "0x10", "1_0", "13", "24", "32"),
    *("1e-9", "1e-320", "1e18", "1e30", "1e308", "-1e308", "1e999", "NaN", "nan", "inf", "-Infinity", "61", "1970"),
    *("2262", "9999", "0001", "999999", "\N{SUPERSCRIPT TWO}", "\N{ARABIC-INDIC DIGIT THREE}"),
    *(str(2**bits + off) for bits in (16, 31, 32, 63, 64) for off in (-1, 0)),
    *("9" * digits for digits in (10, 13, 18, 19, 25, 400, 5000)),
]
WORDS = [
    *("N/A", "[N/A]", "null", "true", "W", "mW", "kWh", "J", "A", "VA", "%", "ms", "UTC", "Z", "+25:00", "PM", "0:00"),
    *("2024-02-30", "2024-10-27T02:30:00", "total", "other", "gpu0", "power", "energy", "time", "~", "~x", "*", "&a"),
    *("*a", "!!set", "!!binary", "<<:", "?", "|", "{}", "[]", "{x}", "(", "[1-999999]", "\\", "\\ud800", "\\u0000"),
    *("", " ", "\t", ",", ";", ":", '"', "'", "#", "/", "..", "\0", "\r", "\n", "\x1b[1m", "\x0c", "\x85"),
    *("\N{BOM}", "\N{NO-BREAK SPACE}", "\N{LINE SEPARATOR}", "\u0130", "\u017f", "x" * 300, " " * 3000),
    *("[" * 3000, '{"a":' * 600 + "1" + "}" * 600),
]
VALUES = [None, True, False, 0, -1, 1.5, 1e308, 10**19, 10**400, float("nan"), float("inf"), "", "x", "\ud800", "\0"]
VALUES += [[], [[]], [None], [1, 2], ["x"], {}, {"x": None}, [{}]]
LAYOUTS = {
    "unit": ["W", "kWh", "A", "1e300 W"],
    "per_row": [True, False],
    "time_unit": ["s", "ms", "ns", "h", "days"],
    "date_order": ["dmy", "mdy"],
    "time_format": ["%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%m/%d %H:%M:%S", "%H%M%S"],
    "start": ["2024-10-27 02:30:00", "2199-12-31 23:59:59"],
    "interval_s": [1, 1e-12, 1e30],
    "clock_offset_s": [0, -5, 1e30],
    "devices": [1, 2, 5, 10**9],
    "decimal": [".", ","],
}
ZONES = [None, "UTC", "UTC+14", "Europe/Berlin"]
NUMBER, CELL = re.compile(rb"\d+(?:\.\d+)?|\d+"), re.compile(rb'[^\s,;|:"]+|"[^"\n]*"')


def mutated(case: Case, random: Random, by_bytes: Callable[[bytes], bytes]) -> Case:
    case = dict(case)
    for _ in range(random.choice((1, 1, 1, 2, 3))):
        name = random.choice(sorted(case))
        if name == OPTIONS and random.random() < 0.6:
            name = random.choice(sorted(case))
        if name == OPTIONS:
            case[name] = _options(case[name], random)
        elif len(case) > 2 and random.random() < 0.03:
            del case[name]
        elif random.random() < 0.15:
            case[name] = by_bytes(case[name])
        else:
            as_json = [_json] * 4 if re.search(rb'[\[{]\s*"', case[name]) else []
            case[name] = random.choice([_number, _number, _cell, _cell, _lines, _cut, *as_json])(case[name], random)
    return case


def _number(data: bytes, random: Random) -> bytes:
    return _replaced(data, NUMBER, random.choice(NUMBERS).encode(), random)


def _cell(data: bytes, random: Random) -> bytes:
    own = CELL.findall(data)
    new = random.choice(own) if own and random.random() < 0.4 else random.choice(WORDS).encode()
    return _replaced(data, CELL, new, random)


def _replaced(data: bytes, pattern: re.Pattern[bytes], new: bytes, random: Random) -> bytes:
    """In one place, or wherever the same text stands, as when a whole column is at fault."""
    found = random.choice([*pattern.finditer(data)] or [None])
    if found is None:
        return data + new
    if len(new) < 500 and random.random() < 0.25:
        return pattern.sub(lambda one: new if one[0] == found[0] else one[0], data)
    return data[: found.start()] + new + data[found.start() if random.random() < 0.1 else found.end() :]


def _lines(data: bytes, random: Random) -> bytes:
    lines = data.splitlines(keepends=True) or [b"\n"]
    start = random.randrange(len(lines))
    end = start + random.choice((1, 1, 2, len(lines)))
    before, own, after = lines[:start], lines[start:end], lines[end:]
    shapes = (before + after, before + own * 2 + after, before + own[::-1] + after, own + before + after)
    return b"".join(random.choice([*shapes, before + after + own, before + own[:1] * 30 + after]))


def _cut(data: bytes, random: Random) -> bytes:
    at = random.randrange(len(data) + 1)
    return data[:at] + random.choice((b"", b"\n" + data[at:].partition(b"\n")[2], b"\0" * 64 + data[at + 64 :]))


def _json(data: bytes, random: Random) -> bytes:
    """Change one value of a JSON text, wherever in the file that stands."""
    text = data.decode("latin-1")
    starts = [found.start() for found in re.finditer(r'[\[{]\s*["\[{]', text)]
    start = random.choice(starts or [0])
    try:
        content, end = json.JSONDecoder().raw_decode(text, start)
        return (text[:start] + json.dumps(_value(content, random)) + text[end:]).encode("latin-1")
    except (ValueError, RecursionError):
        return _cell(data, random)


def _value(content: Any, random: Random) -> Any:
    if not (isinstance(content, dict | list) and content and random.random() < 0.85):
        return random.choice([*VALUES, [content], str(content)])
    key = random.choice(list(content) if isinstance(content, dict) else range(len(content)))
    if random.random() < 0.15:
        del content[key]
    else:
        content[key] = _value(content[key], random)
    return content


def _options(data: bytes, random: Random) -> bytes:
    try:
        options = json.loads(data)
        key = random.choice(list(LAYOUTS))
        options["layout"][key] = random.choice([None, *LAYOUTS[key]])
        options["zone"] = random.choice([options["zone"]] * 8 + ZONES)
    except (ValueError, TypeError, KeyError, RecursionError):
        return _json(data, random)
    return json.dumps(options).encode() if random.random() < 0.6 else random.choice((_json, _cell))(data, random)
