"""The look that all figures share. Only what was measured looks solid."""

import math
import textwrap
import warnings
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import EngFormatter

from wattathlon.attribution.tree import MEASURED
from wattathlon.figures.layout import WIDTH_IN as WIDTH_IN
from wattathlon.figures.layout import new_figure as new_figure
from wattathlon.figures.lettering import FONT, SMALL_PT
from wattathlon.files import replacing
from wattathlon.record.format import COMPLETE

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
    "setup": "#DEBB9B",
    "queue": "#E4E4E4",
    "image_build": "#C5CF8F",
    "compile": "#FFB482",
    "weights": "#FFE066",
    "programming": "#FF8F9B",
    "priming": "#5FD0C5",
    "checkpoint": "#79B4F0",
    "evaluate": "#8DE5A1",
    "eval": "#8DE5A1",
    "block": "#D0BBFF",
    "other": "#F0F0F0",
}
HATCHES = {"modelled": "///", "simulated": "xxx", "declared": "...", "projected": "\\\\\\"}
MARKERS = "osD^vPX<>ph*"
DOUBT = "‡"


@contextmanager
def theme() -> Iterator[None]:
    settings = {
        **sns.axes_style("ticks"),
        "font.family": [FONT],
        "font.size": 8,
        "figure.titlesize": 9,
        "figure.titleweight": "bold",
        "axes.titlesize": 8,
        "axes.titlelocation": "left",
        "axes.linewidth": 0.7,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "xtick.labelsize": SMALL_PT,
        "ytick.labelsize": SMALL_PT,
        "axes.titlepad": 4,
        "legend.fontsize": SMALL_PT,
        "legend.frameon": False,
        "hatch.linewidth": 0.5,
        "pdf.fonttype": 42,
        "text.parse_math": False,
        # Hinting would make a text's width depend on the resolution, and one layout serves the PDF and the PNG.
        "text.hinting": "no_hinting",
    }
    with mpl.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def save(figure: Figure, folder: Path, name: str) -> list[Path]:
    # Without a date, equal data gives equal bytes.
    options: dict[str, dict[str, Any]] = {"pdf": {"metadata": {"CreationDate": None}}, "png": {"dpi": 300}}
    # Each format would otherwise lay the figure out again, which is most of the work.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    for suffix, extra in options.items():
        with replacing(folder / f"{name}.{suffix}") as partial:
            figure.savefig(partial, format=suffix, **extra)
    return [folder / f"{name}.{suffix}" for suffix in options]


def subsystem_colour(name: str) -> Any:
    return SUBSYSTEM_COLOURS.get(name) or sns.color_palette("dark")[zlib.crc32(name.encode()) % 10]


def phase_colours(names: Iterable[str]) -> dict[str, Any]:
    """Give the usual phases their colours, and the user's own those that are left."""
    distinct = list(dict.fromkeys(names))
    first_with = {PHASE_COLOURS[name].lower(): name for name in reversed(distinct) if name in PHASE_COLOURS}
    palette = [*sns.color_palette("pastel").as_hex(), *sns.color_palette("Set2").as_hex()]
    free = [colour for colour in palette if colour not in first_with]
    own = sorted(set(distinct) - set(first_with.values()))
    return {name: free[own.index(name) % len(free)] if name in own else PHASE_COLOURS[name] for name in distinct}


def line_style(basis: str) -> Any:
    return "-" if basis == MEASURED else (0, (4, 1.5))


def lightness(colour: Any) -> float:
    return sum(part * weight for part, weight in zip(to_rgb(colour), (0.3, 0.59, 0.11), strict=True))


def face(colour: Any, basis: str) -> Any:
    return colour if basis == MEASURED else "white"


def edged_line(colour: Any, basis: str) -> dict[str, Any]:
    """A pale line gets a dark edge, or it would be lost on white and on shading."""
    style = {"color": colour, "linestyle": line_style(basis), "linewidth": 1}
    pale = lightness(colour) > 0.65
    return {**style, "path_effects": [withStroke(linewidth=1.9, foreground=INK)]} if pale else style


def number(value: float, _position: object = None, *, unit: str = "") -> str:
    """Write three significant digits, with an SI prefix where one helps."""
    rounded = float(f"{value:.3g}")
    if not unit and abs(rounded) < 1:
        return f"{rounded:g}"
    return EngFormatter(unit, sep=" " if unit else "", usetex=False, useMathText=False).format_data(rounded)


def joules(value: float, _position: object = None) -> str:
    return number(value, unit="J")


def watts(value: float, _position: object = None) -> str:
    return number(value, unit="W")


def percent(share: float, uncertainty: float) -> str:
    return f"{_plus_minus(100 * share, 100 * uncertainty)}%"


def joules_within(value: float, uncertainty: float) -> str:
    """Write an energy and its interval in one unit."""
    if math.isnan(value):
        return "no data"
    size = max(abs(value), uncertainty if uncertainty < math.inf else 0) or 1
    power = min(max(3 * math.floor(math.log10(size) / 3), -12), 15)
    return f"{_plus_minus(value / 10**power, uncertainty / 10**power)} {EngFormatter.ENG_PREFIXES[power]}J"


def _plus_minus(value: float, uncertainty: float) -> str:
    """Keep the digits that the interval leaves meaningful: two of its own if the first is a 1, else one."""
    places = min(max(-math.floor(math.log10(uncertainty / 2)), 0), 3) if 0 < uncertainty < math.inf else 2
    return f"{value:z.{places}f} ± {uncertainty:.{places}f}".replace("-", "\N{MINUS SIGN}")


def error_bar(ax: Axes, value: float, uncertainty: float, position: float) -> float:
    """Draw an interval along a horizontal bar, and return where the two of them end."""
    if not uncertainty > 0:
        return value
    ends = [value - uncertainty, value + uncertainty]
    caps = [[(end, position - 0.16), (end, position + 0.16)] for end in ends]
    for colour, width in (("white", 1.9), (INK, 0.9)):  # A halo, for dark and hatched bars.
        lines = LineCollection([[(end, position) for end in ends], *caps], colors=colour, linewidths=width, zorder=4)
        ax.add_collection(lines, autolim=False)
    return ends[1]


def why_missing(status: str) -> str:
    return "no data" if status == COMPLETE else status.replace("_", " ")


def panel_title(phase: object, basis: object, scope: object = None) -> str:
    return shorten(f"{phase}, {basis}", 60) + (f"\n{shorten(f'boundary: {scope}', 60)}" if scope else "")


def shorten(text: str, width: int = 36) -> str:
    """Wrap a text for display. It keeps both ends, since labels often differ only in the last."""
    lines = textwrap.wrap(text, width)
    return "\n".join(lines if len(lines) <= 3 else [f"{lines[0]} …", *lines[-2:]])


def label(*parts: str) -> str:
    return " · ".join(filter(None, parts))
