"""A figure, small enough to lie in the page."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

COLOURS = 64
NEARLY_FULL = 250


@dataclass(frozen=True)
class Picture:
    png: str
    """In base64."""
    width: int
    height: int


def picture_of(path: Path) -> Picture:
    """Half the resolution and a palette make it a fifth of the size. The PDF is there for a paper."""
    with Image.open(path) as drawn:
        small = drawn.convert("RGB").reduce(2)
    few, written = small.quantize(COLOURS, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE), io.BytesIO()
    # The background is averaged with its neighbours, and would come out a little grey.
    few.putpalette([255 if level >= NEARLY_FULL else level for level in few.getpalette() or []])
    few.save(written, "PNG")
    return Picture(base64.b64encode(written.getvalue()).decode(), *small.size)
