"""Plain tables for the terminal."""

from collections.abc import Iterable, Sequence
from typing import TextIO


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int, file: TextIO) -> None:
    """Print the first `text_columns` flush left and the rest flush right. No cell is ever cut short."""
    cells = [[_printable(str(cell)) for cell in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = [cell.ljust(widths[n]) if n < text_columns else cell.rjust(widths[n]) for n, cell in enumerate(row)]
        print("  ".join(padded).rstrip(), file=file)


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)
