"""The units that meters read in."""

from __future__ import annotations

import re

_PREFIXES = {"": 1.0, "u": 1e-6, "m": 1e-3, "k": 1e3, "M": 1e6}
UNITS: dict[str, tuple[str, float]] = {
    **{f"{prefix}W": ("power", factor) for prefix, factor in _PREFIXES.items()},
    **{f"{prefix}J": ("energy", factor) for prefix, factor in _PREFIXES.items()},
    **{f"{prefix}Wh": ("energy", 3600 * factor) for prefix, factor in _PREFIXES.items()},
    **{f"{prefix}VA": ("power", _PREFIXES[prefix]) for prefix in ("", "k")},
    **{f"{prefix}A": ("power", _PREFIXES[prefix]) for prefix in ("", "m")},
}
"""Each unit's quantity, and its size in watts, joules, volt-amperes or amperes."""

_WORDS = {"micro": "u", "milli": "m", "kilo": "k", "mega": "M", "watt": "W", "joule": "J", "hour": "h", "amp": "A"}
_WORD = re.compile(rf"({'|'.join(_WORDS)})(?:ere)?s?[- ]?", re.IGNORECASE)
_FACTOR = re.compile(r"(\d*\.?\d+(?:e[-+]?\d+)?)? *(.*)", re.DOTALL)


def spelled(text: str) -> str | None:
    """Return the unit that `text` names, in any spelling. Only the case of its `m` tells milli from mega."""
    text = re.sub("[\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]", "u", text.strip())
    text = _WORD.sub(lambda word: _WORDS[word[1].lower()], text)
    alike = [unit for unit in UNITS if unit.lower() == text.lower()]
    return next((unit for unit in alike if len(alike) == 1 or unit[0] == text[0]), None)


def split_unit(text: str) -> tuple[float, str]:
    """Split `0.01 kW` into its factor and its unit."""
    parts = _FACTOR.fullmatch(text.strip())
    unit = spelled(parts[2]) if parts else None
    if not parts or unit is None or not 1e-18 <= float(parts[1] or 1) <= 1e18:
        raise ValueError("input should be a unit such as W, mW, kW, J, Wh, kWh, A or VA, or a multiple: 0.01 kW")
    return float(parts[1] or 1), unit


def quantity_of(unit: str) -> str:
    return UNITS[split_unit(unit)[1]][0]


def size_of(unit: str) -> float:
    factor, name = split_unit(unit)
    return factor * UNITS[name][1]
