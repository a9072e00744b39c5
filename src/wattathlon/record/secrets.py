"""Passwords, tokens and communities: from the environment or a file, and never stored or shown."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, Mapping

from wattathlon.errors import InputError
from wattathlon.files import read_text

SHORTEST_SECRET = 4
SECRET_VARIABLE = re.compile(r"PASS|TOKEN|SECRET|COMMUNITY|KEY|(^|_)PW$", re.IGNORECASE)


def secret(entry: Mapping[str, Any], kind: str) -> str | None:
    """Return what the entry's `<kind>_env` or `<kind>_file` points to, or None if it has neither key."""
    variable, path = entry.get(f"{kind}_env"), entry.get(f"{kind}_file")
    if not variable and not path:
        return None
    # The variable's name is not repeated: people put the secret itself there by mistake.
    key = f"{kind}_env" if variable else f"{kind}_file"
    try:
        value = os.environ.get(variable, "") if variable else read_text(Path(str(path))).strip("\n")
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
    if not value:
        place = "environment variable that it names is not set" if variable else f"file {path} is empty"
        raise InputError(f"{key}: the {place}. Put the {kind} there.")
    if not value.isprintable():
        raise InputError(f"{key}: the {kind} holds a line break or a control character. Give it on one line.")
    return value


def without_secrets(text: str) -> str:
    """Blank out what another program repeated from a variable that is named like a secret."""
    values = [value for name, value in os.environ.items() if SECRET_VARIABLE.search(name)]
    for value in sorted(values, key=len, reverse=True):
        text = text.replace(value, "***") if len(value) >= SHORTEST_SECRET else text
    return text
