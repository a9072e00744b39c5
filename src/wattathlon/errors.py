"""Errors that are shown as a message, never as a traceback."""

from __future__ import annotations

import difflib
import shlex
import sys
from typing import Iterable


class WattathlonError(Exception):
    """Something went wrong that is not the input's fault."""

    exit_status = 1


class InputError(WattathlonError):
    """Bad input. The message names the file, the place, the cause and the remedy."""

    exit_status = 2


def how_to_add(extra: str) -> str:
    """pip takes the name for the Wattathlon that is installed, wherever that came from, and adds only the extra."""
    return f"Add it with: {shlex.quote(sys.executable)} -m pip install 'wattathlon[{extra}]'"


def suggest(name: object, valid: Iterable[str]) -> str:
    """Return a remedy for an unknown name: the nearest valid one, then all of them."""
    choices = {choice.lower(): choice for choice in sorted(valid)}
    if not choices:
        return "There is none to choose from."
    nearest = difflib.get_close_matches(str(name).lower(), choices, n=1, cutoff=0.5)
    listing = f"Choose from: {', '.join(choices.values())}."
    return f"Did you mean {choices[nearest[0]]!r}? {listing}" if nearest else listing


def about(value: float, digits: int) -> str:
    """Round a number for a message: 150 to two digits is `150`, where `.2g` gives `1.5e+02`."""
    return f"{float(f'{value:.{digits}g}'):,.15g}"
