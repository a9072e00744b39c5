"""One colour and one marker for each system, the same in all figures of a study."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from matplotlib.colors import to_rgb

from wattathlon.figures.theme import lightness

# Seaborn's `colorblind` without its yellow and pink, which are lost on white, then darker ones.
PALETTE = [
    to_rgb(colour)
    for colour in (
        *("#0173B2", "#D55E00", "#029E73", "#CC78BC", "#56B4E9", "#DE8F05"),
        *("#8A8A8A", "#332288", "#882255", "#999933", "#8C613C", "#004D40"),
    )
]
# Crosses, stars and a triangle that points down have meanings of their own.
SHAPES = "osD^<>Ppdh"
Styles = dict[str, dict[str, Any]]
_STUDY: ContextVar[tuple[str, ...]] = ContextVar("systems", default=())


@contextmanager
def among(systems: Iterable[str]) -> Iterator[None]:
    """Draw with the looks of a study that has these systems."""
    token = _STUDY.set(tuple(systems))
    try:
        yield
    finally:
        _STUDY.reset(token)


def system_numbers(names: Iterable[str], otherwise: Mapping[str, int] | None = None) -> dict[str, int]:
    """Give each system its place in the study. A figure numbers its own where two of them would share a colour."""
    own = {name: number for number, name in enumerate(sorted(set(names)))}
    for places in ({name: number for number, name in enumerate(_STUDY.get())}, otherwise or {}):
        if own.keys() <= places.keys() and len({places[name] % len(PALETTE) for name in own}) >= min(
            len(own), len(PALETTE)
        ):
            return {name: places[name] for name in own}
    return own


def look(number: int) -> dict[str, Any]:
    return {"color": PALETTE[number % len(PALETTE)], "marker": SHAPES[number % len(SHAPES)]}


def system_looks(names: Iterable[str]) -> Styles:
    return {name: look(number) for name, number in system_numbers(names).items()}


def system_colours(names: Iterable[str]) -> dict[str, Any]:
    """Outside a study, the first names get the colours that are easiest to tell apart."""
    distinct = list(dict.fromkeys(names))
    numbers = system_numbers(distinct, {name: number for number, name in enumerate(distinct)})
    return {name: look(numbers[name])["color"] for name in distinct}


def series_looks(systems: Iterable[str], series: Iterable[str], numbers: Mapping[str, int] | None = None) -> Styles:
    """A system's first curve has its look, and its others have paler shades and other markers.

    With one system, colour is free to tell its curves apart: they take those that follow the study's.
    """
    owners = dict(zip(series, systems, strict=True))
    numbers = numbers or system_numbers(owners.values())
    styles, used = {}, max(len(_STUDY.get()), 1 + max(numbers.values(), default=0))
    for name, system in owners.items():
        siblings = [other for other, owner in owners.items() if owner == system]
        index, number = siblings.index(name), numbers[system]
        colour = paler(look(number)["color"], 0.6 * index / len(siblings))
        if index and len(numbers) == 1:
            others = [look(used + step)["color"] for step in range(len(PALETTE))]
            others.remove(look(number)["color"])
            colour = others[(index - 1) % len(others)]
        styles[name] = {"color": colour, "marker": look(number + index)["marker"]}
    return styles


def tint(colour: Any) -> tuple[float, float, float]:
    """Make a colour pale enough for a hatch or a text to show on it."""
    return paler(colour, max(0.25, 1 - 0.38 / (1 - lightness(colour))))


def paler(colour: Any, share: float) -> tuple[float, float, float]:
    """Mix in this share of white."""
    red, green, blue = (part + share * (1 - part) for part in to_rgb(colour))
    return red, green, blue
