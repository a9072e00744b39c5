"""Embedding fonts in a PDF at half the cost."""

from fontTools.subset import Options

SHAPING_TABLES = ("GDEF", "GPOS", "GSUB", "MATH", "kern")


def embed_no_shaping_tables() -> None:
    """A PDF places each glyph itself, yet cutting these tables down to its glyphs is half the work of a figure.

    Matplotlib has no setting for it. Should fontTools rename its default, figures only take longer again.
    """
    dropped = getattr(Options, "_drop_tables_default", [])
    dropped += [name for name in SHAPING_TABLES if name not in dropped]
