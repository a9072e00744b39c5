"""Figures of one platform and of twelve, with long names and holes, as they come out on the page."""

import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.text import Text
from pytest import approx
from test_figures import tables_of

from stand_ins.grids import launch
from wattathlon import figures
from wattathlon.analysis.table import Table
from wattathlon.figures.layout import PAGE_IN, new_figure
from wattathlon.figures.lettering import width_in, wrap
from wattathlon.figures.systems import PALETTE, among, series_looks, system_colours, system_looks
from wattathlon.figures.theme import DOUBT, joules_within, theme

TYPED = ["<script>", "50%_a&b", "$x$"]
NAMES = [
    *TYPED,
    *(f"NVIDIA H100 SXM5 80GB HBM3 at the national lab (environment {number})" for number in (1, 2)),
    "mi300x-eight-way-liquid-cooled-cluster-partition-b",
    *(f"rack {number}" for number in range(6)),
]
KINDS = ["batch", "training_sweep", "energy_by_phase", "training_throughput"]


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    runs = [({"model": "net", "batch_size": size}, {"train": (100, {"samples": 50 * size})}) for size in (8, 16)]
    runs.append(({"model": "net", "batch_size": 32}, "out_of_memory"))
    made = tables_of(tmp_path_factory.mktemp("one"), [launch("lab", "training", runs)])
    return {table.figure: table for table in made.values()}


def on(table, names):
    frame = pd.concat([table.frame.assign(system=name) for name in names], ignore_index=True)
    return Table(table.name, frame, table.title, figure=table.figure, benchmark=table.benchmark)


@pytest.fixture
def printed(monkeypatch):
    """Give a table's figure as `draw` would save it, and the texts that are drawn in it."""
    texts, draw_text = [], Text.draw

    def noted(text, renderer):
        draw_text(text, renderer)
        if text.get_visible() and text.get_text().strip():
            texts.append((text, Text.get_window_extent(text, renderer)))

    def save(figure, *_):
        canvas = FigureCanvasAgg(figure)
        figure.get_layout_engine().execute(figure)
        figure.set_layout_engine(None)
        canvas.draw()
        return figure, texts

    monkeypatch.setattr(Text, "draw", noted)
    monkeypatch.setattr(figures, "save", save)
    return lambda table, systems=(): figures.draw(table, None, systems)


@pytest.mark.parametrize("kind", KINDS)
def test_twelve_platforms_fit_a_page_and_no_text_is_small_cut_off_or_covered(tables, printed, kind):
    figure, texts = printed(on(tables[kind], NAMES))
    assert (figure.get_figwidth(), figure.get_figheight() <= PAGE_IN) == (7, True)
    assert all(7 <= text.get_fontsize() <= 9 and not text.get_parse_math() for text, _ in texts)
    assert [text for text, box in texts if figure.bbox.padded(1).count_contains(box.corners()) < 4] == []
    assert [(a, b) for (a, one), (b, other) in combinations(texts, 2) if one.padded(-2).overlaps(other)] == []
    written = "".join("".join(text.get_text() for text, _ in texts).split())
    assert all(name.replace(" ", "") in written for name in NAMES)


def test_a_platform_looks_the_same_in_figures_that_lack_the_others(tables):
    systems = figures.systems_in([on(tables["batch"], NAMES[:6]), on(tables["training_sweep"], NAMES[4:])])
    with theme(), among(systems):
        lines = [figures.PLOTS[kind](on(tables[kind], ["rack 1"]).frame).axes[0].lines[0] for kind in KINDS[:2]]
        looks = system_looks(NAMES)
        assert system_colours(["rack 1"]) == {"rack 1": looks["rack 1"]["color"]}
    assert {(line.get_color(), line.get_marker()) for line in lines} == {tuple(looks["rack 1"].values())}
    assert len({look["color"] for look in looks.values()}) == 12


def test_two_platforms_of_a_large_study_never_share_a_colour_in_a_small_figure():
    study = [f"{number:02}" for number in range(30)]
    with among(study):
        assert len(set(system_colours(study[:: len(PALETTE)]).values())) == 3


def test_the_curves_of_one_platform_take_no_colour_of_another():
    with among("abc"):
        colours = [look["color"] for look in series_looks("bbb", "xyz").values()]
    assert colours == [PALETTE[1], PALETTE[3], PALETTE[4]]


@pytest.mark.parametrize(("kind", "name"), [("training_sweep", "bad"), ("training_throughput", "micro-batch 8")])
def test_a_point_with_runs_that_are_not_sound_is_marked(tables, kind, name):
    frame = on(tables[kind], ["good", "bad"]).frame
    with theme():
        figure = figures.PLOTS[kind](frame.assign(doubtful_runs=(frame.index == 3) * 1))
    marked = {text.get_text() for text in figure.findobj(Text) if text.get_text().endswith(DOUBT)}
    assert [text.startswith(name) for text in marked] == [True]
    assert figure.texts[0].get_text().startswith(f"{DOUBT} Some of its runs are not sound")


def test_a_peak_within_one_bin_stays_in_the_timeline():
    edges_s = np.arange(101.0)
    bins = pd.DataFrame({"start_s": edges_s[:-1], "end_s": edges_s[1:], "power_w": 100.0, "least_w": 90.0})
    bins = bins.assign(phase="train", subsystem="accelerator", basis="measured", waiting=False, overlay="")
    with theme():
        (ax,) = figures.PLOTS["timeline"](bins.assign(peak_w=np.where(bins.index == 40, 700, 110))).axes
    corners = ax.collections[-1].get_paths()[0].vertices
    assert set(corners[corners[:, 1] == 700, 0]) == {40, 41}
    assert (corners[:, 1].min(), ax.get_ylim()[1] > 700) == (90, True)
    assert to_hex(ax.collections[-1].get_facecolor()[0]) == to_hex(ax.lines[0].get_color())


def test_crowded_ticks_are_thinned_and_a_long_title_stays_over_its_panel():
    with theme():
        figure = new_figure(2)
        left, right = figure.subplots(1, 2)
        left.set_xticks(range(0, 40_000, 2000))
        left.set_title("a long title " * 8)
        figure.draw_without_rendering()
        boxes = [text.get_window_extent() for text in left.get_xticklabels()]
    assert len(boxes) > 3
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert width_in(left.get_title("left"), 8) < 7 * (right.get_position().x0 - left.get_position().x0)


@settings(max_examples=60)
@given(st.text("Wi1 -_·,\n", max_size=80), st.floats(0.3, 3))
def test_wrapping_loses_nothing_and_every_line_fits(text, most_in):
    lines = wrap(text, most_in).split("\n")
    assert "".join("".join(lines).split()) == "".join(text.split())
    assert all(width_in(line.rstrip()) <= most_in for line in lines)


def test_the_width_of_a_text_is_what_is_drawn():
    with theme():
        figure = new_figure(1)
        drawn_in = figure.text(0, 0, NAMES[3], size=7).get_window_extent().width / figure.dpi
    assert width_in(NAMES[3]) == approx(drawn_in, rel=0.02)


def test_an_energy_with_no_value_or_no_bound_can_be_written():
    assert (joules_within(math.nan, math.nan), joules_within(2000, math.inf)) == ("no data", "2.00 ± inf kJ")
