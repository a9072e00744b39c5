"""The rows of `sacct`'s output, parsable or in fixed widths, and Slurm's lists of nodes."""

import re
from itertools import product
from math import prod

from wattathlon.errors import InputError

RULER = re.compile(r" *-+( +-+)* *")
MOST_NODES = 200_000

Row = dict[str, str]


def has_header(text: str) -> bool:
    return _header_index(text.split("\n")) is not None


def rows(text: str, source: object) -> dict[int, Row]:
    """Return the rows by their line numbers, with the fields' names in lower case."""
    lines = text.split("\n")
    at = _header_index(lines)
    if at is None:
        raise InputError(f"{source}: no header names JobID and ConsumedEnergy. Ask sacct for both, without -n.")
    ruled = at + 1 < len(lines) and RULER.fullmatch(lines[at + 1])
    spans = [dashes.span() for dashes in re.finditer("-+", lines[at + 1])] if ruled else []
    separator = _separator(lines[at])

    def cells(line: str) -> list[str]:
        if not ruled:
            return [cell.strip().strip('"') for cell in line.split(separator)]
        aligned = len(line) > spans[-1][0] and not any(line[end : end + 1].strip() for _, end in spans)
        return [line[start:end].strip() for start, end in spans] if aligned else []

    names, found = [_field(name) for name in cells(lines[at])], {}
    for number, line in enumerate(lines[at + 1 :], start=at + 2):
        if not line.strip(separator + " \t") or line == lines[at] or RULER.fullmatch(line):
            continue
        if ruled and len(line) <= spans[-1][0]:  # An editor has trimmed the blanks of an empty field.
            line = line.ljust(spans[-1][1])
        if len(cells(line)) != len(names):
            raise InputError(f"{source}: line {number} does not fit the header. Save the output of sacct -P as it is.")
        found[number] = dict(zip(names, cells(line), strict=True))
    return found


def nodes_of(node_list: str) -> set[str]:
    """Expand `gpu[01-03,07],login` into its names. A list of more nodes than any machine has names none."""
    items = [re.findall(r"\[[^\]]*\]|[^\[]+", item) for item in re.findall(r"(?:[^,\[]|\[[^\]]*\])+", node_list)]
    if sum(prod(map(_count, pieces)) for pieces in items) > MOST_NODES:
        return set()
    return {"".join(parts) for pieces in items if all(map(_count, pieces)) for parts in product(*map(_spelt, pieces))}


def _ranges(bracket: str) -> list[tuple[range, int]]:
    """Return each range with the width of its numbers."""
    found = re.findall(r"(\d{1,18})(?:-(\d{1,18}))?", bracket)
    return [(range(int(first), int(last or first) + 1), len(first)) for first, last in found]


def _count(piece: str) -> int:
    return sum(len(numbers) for numbers, _ in _ranges(piece)) if piece[0] == "[" else 1


def _spelt(piece: str) -> list[str]:
    return [str(n).zfill(width) for numbers, width in _ranges(piece) for n in numbers] if piece[0] == "[" else [piece]


def _field(heading: str) -> str:
    return re.sub(r'[\s_"]', "", heading).lower()


def _separator(header: str) -> str:
    return max("|,;\t", key=header.count)


def _header_index(lines: list[str]) -> int | None:
    for index, line in enumerate(lines):
        names = set(map(_field, [*line.split(_separator(line)), *line.split()]))
        # The command itself, pasted above its output, names the same fields.
        if names & {"jobid", "jobidraw"} and names & {"consumedenergy", "consumedenergyraw"} and "sacct" not in names:
            return index
    return None
