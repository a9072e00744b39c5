"""Checking that stored JSON has the form that its reader relies on.

A shape is a function that returns None for a value that fits, and else the keys that lead to the fault.
"""

from __future__ import annotations

from typing import Any, Callable, Mapping, Optional

Shape = Callable[[Any], Optional[str]]


def check(value: Any, shape: Shape) -> None:
    fault = shape(value)
    if fault is not None:
        raise ValueError(f"{fault.lstrip('.') or 'its content'} is missing or not valid")


def where(fits: Callable[[Any], object]) -> Shape:
    return lambda value: None if fits(value) else ""


def of_type(kind: type) -> Shape:
    return lambda value: None if type(value) is kind else ""


def whole(least: float, most: float) -> Shape:
    return lambda value: None if type(value) is int and least <= value <= most else ""


def number(least: float, most: float) -> Shape:
    return lambda value: None if type(value) in (int, float) and least <= value <= most else ""


def one_of(*choices: str) -> Shape:
    return lambda value: None if value in choices else ""


def or_null(shape: Shape) -> Shape:
    return lambda value: None if value is None else shape(value)


def list_of(shape: Shape) -> Shape:
    def fault_in(value: Any) -> str | None:
        if type(value) is not list:
            return ""
        return next((f"[{index}]{fault}" for index, fault in enumerate(map(shape, value)) if fault is not None), None)

    return fault_in


def dict_of(shape: Shape) -> Shape:
    return lambda value: list_of(shape)(list(value.values())) if type(value) is dict else ""


def with_keys(needed: Mapping[str, Shape], optional: Mapping[str, Shape] | None = None, only: bool = False) -> Shape:
    """Other keys are let be, since a later release may add some, unless `only` these may be there."""
    shapes = {**needed, **(optional or {})}

    def fault_in(value: Any) -> str | None:
        if type(value) is not dict:
            return ""
        for key, shape in shapes.items():
            fault = shape(value[key]) if key in value else "" if key in needed else None
            if fault is not None:
                return f".{key}{fault}"
        return next((f".{key!a:.60}" for key in value if key not in shapes), None) if only else None

    return fault_in


TEXT, SWITCH, OBJECT = of_type(str), of_type(bool), of_type(dict)
