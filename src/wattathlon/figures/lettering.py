"""How wide a text is in print, and where to break it. A count of characters is out by a third for capitals."""

import re
from functools import cache

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

FONT = "DejaVu Sans"
SMALL_PT = 7.0
LINE_IN = 0.115
"""The height of a line of small text."""
BREAKS = (r"(?<=[,;:·] )|(?<= )(?![\d·±†‡])", r"(?<= )", r"(?<=[-_/])", r"(?<=.)(?=[^ ])")
"""Where a line may break, from best to worst. A number stays with the word before it, and a word stays whole."""


@cache
def _advance_em(character: str, weight: str) -> float:
    font = FontProperties(family=[FONT], weight=weight, size=100)
    between, without = (
        text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] for text in (f"|{character}|", "||")
    )
    return float(between - without) / 100


def width_in(text: str, size_pt: float = SMALL_PT, weight: str = "normal") -> float:
    return max(sum(_advance_em(one, weight) for one in line) for line in text.split("\n")) * size_pt / 72


def line_count(text: str) -> int:
    return 1 + text.count("\n")


def wrap(text: str, most_in: float, size_pt: float = SMALL_PT, weight: str = "normal") -> str:
    def fits(part: str) -> bool:
        return width_in(part.rstrip(" "), size_pt, weight) <= most_in

    lines = []
    for paragraph in text.split("\n"):
        pieces = [paragraph]
        for after in BREAKS:
            pieces = [part for piece in pieces for part in ([piece] if fits(piece) else re.split(after, piece))]
        lines.append("")
        for piece in pieces:
            if lines[-1] and not fits(lines[-1] + piece):
                lines[-1] = lines[-1].rstrip(" ")
                lines.append("")
            lines[-1] += piece
    return "\n".join(lines)


def abridged(text: str, most_lines: int = 3) -> str:
    """Keep the first line and the last ones, since names often differ only at their end."""
    lines = text.split("\n")
    return "\n".join(lines if len(lines) <= most_lines else [f"{lines[0][:-2]} …", *lines[1 - most_lines :]])
