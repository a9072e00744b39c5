"""Putting counts and lists into sentences, and users' text into Markdown."""

import re
from collections.abc import Iterable

# An underscore inside a word is no markup, and names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&#$]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(?=[-+=])|^\d+(?=[.)]( |$))")


def one_line(text: str) -> str:
    return " ".join("".join(one if one.isprintable() else " " for one in text).split())


def markdown(text: object) -> str:
    """Return Markdown that shows as this text, on one line."""
    return _BLOCK_START.sub(r"\g<0>\\", _MARKUP.sub(r"\\\g<0>", one_line(str(text))))


def unescaped(line: str) -> str:
    """Undo `markdown`."""
    return one_line(re.sub(r"\\(.)", r"\1", line))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(parts: Iterable[str], word: str = "and") -> str:
    *first, last = list(dict.fromkeys(parts)) or [""]
    return f"{', '.join(first)} {word} {last}" if first else last


def spanned(values: Iterable[float], digits: int = 3) -> str:
    """Write the least and the greatest value, or only one where they read the same."""
    given = list(values)
    ends = (f"{float(f'{value:.{digits}g}'):,.12g}" for value in (min(given), max(given)))
    return " to ".join(dict.fromkeys(ends))
