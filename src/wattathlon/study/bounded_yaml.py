"""Loading YAML within stated limits, so that no file takes all the time or memory there is."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.constructor import RoundTripConstructor
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from wattathlon.errors import InputError
from wattathlon.files import decode, read_bytes

MOST_BYTES = 10_000_000
MOST_LEVELS = 50
MOST_VALUES = 1_000_000
MOST_CHARACTERS = 100_000_000
TOO_DEEP = f"it is nested deeper than the limit of {MOST_LEVELS} levels. Check its brackets, indentation and aliases."


def text_of(path: Path) -> str:
    data = read_bytes(path, MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        cause = f"it is over the limit of {MOST_BYTES // 10**6} MB for a YAML file."
        raise InputError(f"{path}: {cause} Check that it is the file that you meant, or split it.")
    return decode(data)


def documents_in(text: str, path: Path) -> list[Any]:
    class Bounded(RoundTripConstructor):
        def construct_document(self, node: Node) -> Any:
            _expanded(node, 1, {}, path)
            try:
                return super().construct_document(node)
            except (AssertionError, AttributeError, LookupError, OverflowError, TypeError):
                # The library trusts a tag to fit its value, as in `!!bool x` or `!!set x` it does not.
                raise InputError(f"{path}: a tag does not fit its value. Write plain keys and values.") from None

        def construct_scalar(self, node: Node) -> Any:
            if isinstance(node, ScalarNode):
                # JSON escapes an emoji as two halves, which the library leaves apart and no file can then hold.
                node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            return super().construct_scalar(node)

    yaml = YAML()
    yaml.Constructor, yaml.max_depth = Bounded, MOST_LEVELS
    try:
        return [tree for tree in yaml.load_all(text) if tree is not None]
    except MaxDepthExceededError as error:
        raise InputError(f"{path}:{error.problem_mark.line + 1}: {TOO_DEEP}") from None


@dataclass(frozen=True)
class _Size:
    values: int
    characters: int
    levels: int


def _expanded(node: Node, level: int, known: dict[int, _Size], path: Path) -> _Size:
    """Return a node's size with its aliases written out. Each node is visited once, however often it is named."""
    if id(node) not in known and level <= MOST_LEVELS:
        known[id(node)] = _size_of(node, level, known, path)
    place = f"{path}:{node.start_mark.line + 1}"
    if level > MOST_LEVELS or level - 1 + known[id(node)].levels > MOST_LEVELS:
        raise InputError(f"{place}: {TOO_DEEP}")
    size = known[id(node)]
    for found, most, what in (size.values, MOST_VALUES, "values"), (size.characters, MOST_CHARACTERS, "characters"):
        if found > most:
            raise InputError(
                f"{place}: with its aliases written out it is over the limit of {most:,} {what}. Use fewer."
            )
    return size


def _size_of(node: Node, level: int, known: dict[int, _Size], path: Path) -> _Size:
    if isinstance(node, ScalarNode):
        return _Size(1, len(node.value), 1)
    is_mapping = isinstance(node, MappingNode)
    children = [part for pair in node.value for part in pair] if is_mapping else node.value
    sizes = [_expanded(child, level + 1, known, path) for child in children]
    keys = len(node.value) if is_mapping else 0
    return _Size(
        1 + sum(size.values for size in sizes) - keys,
        sum(size.characters for size in sizes),
        1 + max((size.levels for size in sizes), default=0),
    )
