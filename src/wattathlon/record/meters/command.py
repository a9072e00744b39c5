"""Any command that prints a number."""

from __future__ import annotations

import math
import os
import re
import shlex
from typing import Any

from wattathlon.errors import InputError, WattathlonError
from wattathlon.record.meter import Found, Meter
from wattathlon.record.meters import polled
from wattathlon.record.meters.child import Child, quoted
from wattathlon.record.units import spelled

KEYS = (*polled.KEYS, "command", "pattern", "unit")
NEEDS = ("command",)
TIMEOUT_S = 5.0

_NUMBER = re.compile(r"(?<![\w.])[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_WORD = re.compile(r"[ \t]*([^\s,;)\]}\"']*)")
_FAILURE = re.compile(r"\b(err(or|no)?|fail\w*|n/?a|nan|null|none|not?|un(known|available)|timed? ?out|denied)\b", re.I)
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""")


def connect(name: str, entry: dict[str, Any]) -> Found:
    command, pattern, declared = _words(entry["command"]), _compiled(entry.get("pattern")), entry.get("unit")
    program = os.path.basename(command[0])
    meter = Meter(name, name, "command", program, "power", "W", "unattributed", "unknown")
    child = Child("Correct `command`.")

    def fetch() -> list[polled.Reading]:
        output = child.run(command, entry.get("timeout_s", TIMEOUT_S))
        if output.status:
            said = f", saying {output.last_complaint}" if output.complaints.strip() else ""
            raise WattathlonError(f"{program} ended with status {output.status}{said}. Try the command by itself.")
        if not output.printed.strip():
            raise WattathlonError(f"{program} printed nothing. Make it print the reading on standard output.")
        try:
            value, stated = _matched(output.printed, pattern) if pattern else _only_number(output.printed)
        except ValueError as error:
            raise WattathlonError(f"{program} printed {quoted(output.printed)}, {error}") from None
        if not stated and not declared:
            raise InputError(f"unit: unit needed, since {program} prints a bare number. Add one, such as `unit: W`.")
        return [polled.Reading(polled.in_unit(meter, stated or str(declared)), value)]

    return polled.polled(entry, [polled.in_unit(meter, declared or "W")], fetch, child.kill)


def _words(command: str | list[str]) -> list[str]:
    if isinstance(command, str):
        if re.search(r"[|&;<>`$]", _QUOTED.sub("", command)):
            raise InputError('command: it uses a pipe or the like, but no shell runs it. Write [sh, -c, "COMMAND"].')
        try:
            command = shlex.split(command)
        except ValueError as error:
            raise InputError(f"command: {str(error).lower()}. Correct it, or write it as a list.") from None
    if not command or not command[0] or any("\0" in word for word in command):
        raise InputError("command: it names no program. Give one that prints a reading.")
    return [os.path.expanduser(command[0]), *command[1:]]


def _compiled(pattern: str | None) -> re.Pattern[str] | None:
    if pattern is None:
        return None
    try:
        compiled = re.compile(pattern, re.MULTILINE)
    except re.error as error:
        raise InputError(f"pattern: {error}. Correct the regular expression.") from None
    if not compiled.groups:
        raise InputError("pattern: it has no group. Put brackets round the number, as in `Power: ([0-9.]+)`.")
    return compiled


def _only_number(text: str) -> tuple[float, str]:
    """Return the number and the unit that it states, if any."""
    numbers = list(_NUMBER.finditer(text))
    if re.search(r"\d,\d", text):
        raise ValueError("where a comma could mark decimals, thousands or columns. Print 1234.5, or give a `pattern`.")
    if len(numbers) > 1:
        raise ValueError("which holds several numbers. Give a `pattern` whose first group is the reading.")
    if not numbers or _FAILURE.search(text) or math.isinf(float(numbers[0][0])):
        raise ValueError("which is not a reading. Check the command, or give a `pattern`.")
    word = _word_at(text, numbers[0].end())
    if word and not spelled(word):
        raise ValueError("whose number is not in a unit of power or energy. Check the command, or give a `pattern`.")
    return float(numbers[0][0]), spelled(word) or ""


def _matched(text: str, pattern: re.Pattern[str]) -> tuple[float, str]:
    matches = [match for match in pattern.finditer(text) if match[1]]
    if len(matches) != 1:
        raise ValueError(f"which `pattern` matches {len(matches)} times. Make it match once.")
    match = matches[0]
    cut_before = match.start(1) == match.start() and re.search(r"(\d[.,]?|[-.])\Z", text[: match.start()])
    cut_after = match.end(1) == match.end() and re.match(r"[.,]?\d|[eE][-+]?\d", text[match.end() :])
    if cut_before or cut_after:
        raise ValueError("of whose number `pattern` takes only a part. Make it take all, or match the separator too.")
    value, stated = _only_number(match[1])
    return value, stated or spelled(_word_at(text, match.end(1))) or ""


def _word_at(text: str, position: int) -> str:
    word = _WORD.match(text, position)
    return word[1].rstrip(".") if word else ""
