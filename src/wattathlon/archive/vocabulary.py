"""Telling the names that are also keys, formats, phases or numbers, and so cannot be replaced wherever they stand."""

import re
from functools import cache

from wattathlon import bundle

COMMON = """
    admin administrator api centos cluster compute debian default dev docker docs domain eval example guest head hidden
    home internal invalid lab login master nobody password private proxy public root runner server site test ubuntu
    user worker www yes
"""
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
DEVICE = re.compile(r"([gchitxn]pu|cuda|card|dram|package|socket|psu|rank|job|module|ch|l)[-_]?\d", re.IGNORECASE)
LEAST_DIGITS = 8
"""A whole number this long is no reading by chance."""
_TERM = re.compile(r'(?<!\w)"([\w./-]+)"|^ *([\w.-]+):(?: |$)', re.MULTILINE)


def is_ordinary(name: str) -> bool:
    if NUMBER.fullmatch(name):
        return not (name.isdecimal() and len(name) >= LEAST_DIGITS)
    return len(name) < 2 or bool(DEVICE.fullmatch(name)) or f" {_words(name)} " in _terms() or not _words(name)


def may_be_inside_a_word(name: str) -> bool:
    """Tell whether it could be a part of a key or of a checksum."""
    return _words(name) in _terms() or re.fullmatch(r"[\da-f]{1,11}", name, re.IGNORECASE) is not None


def _words(name: str) -> str:
    return re.sub(r"[-_. /]+", " ", name.lower()).strip()


@cache
def _terms() -> str:
    """The package's one-word strings and fields, and the keys of its resources, are all that it can depend on."""
    paths = [*bundle.PACKAGE.rglob("*.py"), *bundle.MODELS.parent.glob("*.yaml")]
    found = {"".join(term) for path in paths for term in _TERM.findall(path.read_text(encoding="utf-8"))}
    return "".join(f" {_words(term)} \n" for term in sorted({*found, *COMMON.split()}))
