"""The look that all figures share. Only what was measured looks solid."""

import textwrap
import warnings
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from wattathlon.attribution.tree import MEASURED
from wattathlon.files import replacing
from wattathlon.record.format import COMPLETE

WIDTH_IN = 7.0
INK = "#262626"
SUBSYSTEM_COLOURS = {
    "accelerator": "#0173B2",
    "cpu": "#DE8F05",
    "memory": "#029E73",
    "node": "#D55E00",
    "management": "#CC78BC",
    "worker": "#CA9161",
    "memoryx": "#FBAFE4",
    "network": "#ECE133",
    "cooling": "#56B4E9",
    "unattributed": "#949494",
}
PHASE_COLOURS = {
    "idle": "#B9F2F0",
    "load": "#CFCFCF",
    "warmup": "#FFFEA3",
    "prefill": "#A1C9F4",
    "decode": "#8DE5A1",
    "train": "#D0BBFF",
    "compute": "#FAB0E4",
    "inference": "#A1C9F4",
    "other": "#F0F0F0",
}
HATCHES = {"modelled": "///", "simulated": "xxx", "declared": "...", "projected": "\\\\\\"}
MARKERS = "osD^vPX<>ph*"


@contextmanager
def theme() -> Iterator[None]:
    settings = {
        **sns.axes_style("ticks"),
        "font.family": ["DejaVu Sans"],
        "font.size": 8,
        "figure.titlesize": 9,
        "figure.titleweight": "bold",
        "axes.titlesize": 8,
        "axes.titlelocation": "left",
        "axes.linewidth": 0.7,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "hatch.linewidth": 0.5,
        "pdf.fonttype": 42,
        "text.parse_math": False,
    }
    with mpl.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def new_figure(height_in: float) -> Figure:
    return Figure(figsize=(WIDTH_IN, min(height_in, 60)), layout="constrained")


def save(figure: Figure, folder: Path, name: str) -> list[Path]:
    # Without a date, equal data gives equal bytes.
    options: dict[str, dict[str, Any]] = {"pdf": {"metadata": {"CreationDate": None}}, "png": {"dpi": 300}}
    for suffix, extra in options.items():
        with replacing(folder / f"{name}.{suffix}") as partial:
            figure.savefig(partial, format=suffix, **extra)
    return [folder / f"{name}.{suffix}" for suffix in options]


def subsystem_colour(name: str) -> Any:
    return SUBSYSTEM_COLOURS.get(name) or sns.color_palette("dark")[zlib.crc32(name.encode()) % 10]


def phase_colours(names: Iterable[str]) -> dict[str, Any]:
    """Give the usual phases their colours, and the user's own those that are left."""
    distinct = list(dict.fromkeys(names))
    taken = {PHASE_COLOURS[name].lower() for name in distinct if name in PHASE_COLOURS}
    free = [colour for colour in sns.color_palette("pastel").as_hex() if colour not in taken]
    own = sorted(name for name in distinct if name not in PHASE_COLOURS)
    return {name: PHASE_COLOURS.get(name) or free[own.index(name) % len(free)] for name in distinct}


def line_style(basis: str) -> Any:
    return "-" if basis == MEASURED else (0, (4, 1.5))


def number(value: float, _position: object = None, *, unit: str = "") -> str:
    """Write three significant digits, with an SI prefix where one helps."""
    rounded = float(f"{value:.3g}")
    if not unit and abs(rounded) < 1:
        return f"{rounded:g}"
    return EngFormatter(unit, sep=" " if unit else "", usetex=False, useMathText=False).format_data(rounded)


def joules(value: float, _position: object = None) -> str:
    return number(value, unit="J")


def why_missing(status: str) -> str:
    return "no data" if status == COMPLETE else status.replace("_", " ")


def panel_title(phase: object, basis: object, scope: object = None) -> str:
    return shorten(f"{phase}, {basis}", 36) + (f"\n{shorten(f'boundary: {scope}', 36)}" if scope else "")


def shorten(text: str, width: int = 36) -> str:
    """Wrap a text for display. It keeps both ends, since labels often differ only in the last."""
    lines = textwrap.wrap(text, width)
    return "\n".join(lines if len(lines) <= 3 else [f"{lines[0]} …", *lines[-2:]])


def label(*parts: str) -> str:
    return " · ".join(filter(None, parts))
