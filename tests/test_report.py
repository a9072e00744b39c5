"""The report's sentences, and its page in a real browser."""

import html
import math
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from playwright.sync_api import sync_playwright
from pytest import approx

import servers
from helpers import gauge, interval, recording_of
from stand_ins.grids import BOARD, PLAN, SIMULATED, launch, study_of
from wattathlon import bundle
from wattathlon.analysis import analyse
from wattathlon.analysis.glossary import explain
from wattathlon.analysis.table import Table
from wattathlon.figures import PLOTS
from wattathlon.figures.theme import SUBSYSTEM_COLOURS
from wattathlon.record.format import Attempt, Run
from wattathlon.report import questions, write_report
from wattathlon.report.columns import SHOWN
from wattathlon.report.excerpt import excerpt_of
from wattathlon.report.wording import amount
from wattathlon.study.spec import Analysis

FRUGAL, HUNGRY, MADE_UP = "</script><script>", "50%_a&b", "$x$"
TARIFF = {"price_per_kwh": 0.25, "currency": "EUR", "pue": 1.5, "co2e_g_per_kwh": 400}
OFFLINE = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
OFFLINE += ["--disable-component-update", "--disable-sync"]
SECONDS, SPIKE_S = 20_000, 15_011


def sweep(platform, watts, tokens=1000, meter=BOARD, more=()):
    """Two repeats of batch 1 and of batch 2, at these watts."""
    runs = [({"batch_size": size}, {"decode": (w, {"tokens": tokens})}) for size, w in enumerate(watts, start=1)]
    return launch(platform, "command", [*runs, *runs, *more], meter)


def long_run():
    """A node of 400 W around a board of 300 W, which reads 390 W once."""
    board = np.where(np.arange(SECONDS + 1) == SPIKE_S, 390, 300)
    readings = {gauge("node", "node"): np.full(SECONDS + 1, 400), gauge("board"): board}
    recording = recording_of(readings, [interval("<b>fit", 0, SECONDS)], id="long", platform="rack")
    run = Run("long", "long", "command")
    return replace(recording, attempts=[Attempt(run, recording.start_ns, recording.end_ns, "complete", "")])


def tables_of(folder, recordings, **settings):
    """The figures have tests of their own, so a blank stands in for each."""
    study_of(folder, recordings)
    made = analyse(folder / "study.nc", folder, Analysis(**settings))
    for table in made:
        Image.new("RGB", (700, 300), "white").save(folder / f"{table.name}.png")
    return [Table.read(folder, **table.write(folder)) for table in made]


def written(folder, tables, name="report.html"):
    write_report(PLAN, tables, folder, folder / name)
    return folder / name


def findings(path):
    opening = path.read_text().partition('<h2 id="findings">')[2].partition("<nav>")[0]
    return [" ".join(html.unescape(re.sub("<[^>]*>", "", item)).split()) for item in re.split("<li>|<h3", opening)]


def said(path, *words):
    (found,) = [one for one in findings(path) if all(word in one for word in words)]
    return found


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    unsteady = [({"batch_size": 4}, {"decode": (watts, {"tokens": 1000})}) for watts in (100, 900)]
    recordings = [
        sweep(FRUGAL, [100, 200], more=[*unsteady, ({"batch_size": 8}, "out_of_memory")]),
        sweep(HUNGRY, [300, 402], tokens=2000),
        sweep(MADE_UP, [1, 1], tokens=9000, meter=SIMULATED),
        sweep("wall", [2, 2], meter=replace(BOARD, subsystem="node")),
        long_run(),
    ]
    return folder, tables_of(folder, recordings, cost=TARIFF)


@pytest.fixture(scope="module")
def report(study):
    return written(*study)


def test_the_winner_is_named_with_its_lead_and_a_tie_as_a_tie(study, report):
    width = pd.read_csv(study[0] / "ranking.grid.csv").query("batch_size == 1").ratio_uncertainty.item()
    # The simulated platform and the one that is metered at the wall take far less, and are no rivals.
    assert said(report, "needs the fewest joules") == (
        f"In grid, of 2 platforms, {FRUGAL} needs the fewest joules for a token in the decode phase at 1 of 2 points "
        f"(batch 1): {HUNGRY} needs 1.50 ± {width:.2f} times as many. It is a tie at 1 of 2 points (batch 2), between "
        f"{FRUGAL} and {HUNGRY}. The lead is beyond its 95% interval, with at least 2 runs a side. "
        "It is narrow, and may be chance: about 1 in 20 comparisons of equals exceeds its interval. "
        "Of 10 runs behind this, 2 are not sound. measured Boundary: accelerator. Details"
    )
    fastest = said(report, "is the fastest")
    assert "narrow" not in fastest
    assert (
        f"of 3 platforms, {HUNGRY} is the fastest for a token in the decode phase at both points: it is 2 " in fastest
    )


def test_whole_runs_are_timed_and_a_narrow_lead_is_said_to_be_one(tmp_path, report):
    assert said(report, "a whole run", "of 3 platforms", "tie as the fastest", "2 are not sound")
    assert "about 1 comparison in 20 shows a lead by chance" in report.read_text()

    def timed(platform, *seconds):
        plain = launch(platform, "command", [({}, {"fit": (100, {"tokens": 10})})] * 3)
        attempts = [
            replace(one, end_ns=one.start_ns + round(s * 1e9)) for one, s in zip(plain.attempts, seconds, strict=True)
        ]
        return replace(plain, attempts=attempts)

    page = written(tmp_path, tables_of(tmp_path, [timed("a", 22.9, 23, 23.1), timed("b", 23.4, 23.5, 23.6)]))
    # Student's t for three values is 4.303, which makes each mean's interval 0.248 s.
    assert said(page, "a whole run") == (
        "In grid, of 2 platforms, a is the fastest for a whole run: it is 1.022 ± 0.015 times as fast as b. The lead "
        "is beyond its 95% interval, with at least 3 runs a side. It is narrow, and may be chance: about 1 in 20 "
        "comparisons of equals exceeds its interval. measured Details"
    )
    assert said(page, "a and b tie as the fastest for a token in the fit phase. The difference is within")


def test_a_table_that_is_cut_keeps_its_totals(study, report):
    (table,) = [one for one in study[1] if one.name == "energy_by_subsystem.grid"]
    whole, cut = (excerpt_of(table, 9, uncut, keeps_totals=True) for uncut in (len(table.frame), 0))
    assert len(whole.rows) == whole.length > 30
    assert cut.rows == [row for row in whole.rows if {"whole run", "total"} <= set(row)]
    assert not re.search(
        r"30 of \d+ rows", report.read_text().partition(f'id="{table.name}"')[2].partition("</details>")[0]
    )


def test_the_other_findings_have_their_numbers_and_their_basis(report):
    assert re.search(
        r"On rack, .* outside the accelerator is 25\.0 ± 5\.\d% in long\. measured", said(report, "25.0 ±")
    )
    assert " simulated Boundary" in said(report, f"On {MADE_UP}, a token")
    assert f"its repeats disagree (2 runs). Where: grid on {FRUGAL}." in said(report, "2 doubtful runs")
    assert "ended as out of memory, which is a result" in said(report, "1 run of grid")
    priced = r"took 2\.22 ± 0\.11 kWh, which is measured\. With a PUE of 1\.5, that is 0\.833 ± 0\.042 EUR .* 1\.333 ± "
    assert re.search(priced + ".* declared Boundary: node", said(report, "On rack", "kWh"))


def test_unchecked_clocks_are_among_the_reasons_for_care(tmp_path, report):
    joined = replace(long_run(), warnings=["pdu.csv: clocks were not checked"])
    page = written(tmp_path, tables_of(tmp_path, [joined, sweep("lab", [100])]))
    assert said(page, "Clocks were not checked for 1 run of long on rack")
    assert said(page, "3 of 3 complete runs passed every check that was made.")
    assert said(report, "passed every check.")
    assert "Clocks were not checked" not in report.read_text()


@pytest.mark.parametrize(("workload", "is_quoted"), [("imported", True), ("command", True), ("llm", False)])
def test_a_users_own_job_is_quoted_whole_although_it_counts_its_work(tmp_path, workload, is_quoted):
    page = written(tmp_path, tables_of(tmp_path, [launch("lab", workload, [({}, {"fit": (100, {"tokens": 10})})])]))
    assert said(page, "a token in the fit phase of grid takes")
    assert any("a run of grid takes 2,400 ± " in one for one in findings(page)) == is_quoted


def test_the_notice_of_simulated_data_names_no_device_that_the_study_lacks(report):
    (notice,) = re.findall('<p class="notice">.*<b>simulated</b>.*', report.read_text())
    assert MADE_UP in notice
    assert "CS-2" not in notice


def test_the_same_tables_give_the_same_bytes_and_users_text_stays_text(study, report):
    page = report.read_text()
    assert written(*study, "again.html").read_text() == page
    assert [text for text in ("<script>", "<b>fit", "a&b") if text in page] == []


@pytest.mark.parametrize(
    ("runs", "words"),
    [
        ([({}, {"fit": (100, {})})], "a run of grid takes 2,400 ± "),
        ([({}, "failed")] * 2, "No run completed"),
        ([({}, {"fit": (math.nan, {"tokens": 5})})], "No run has an energy"),
    ],
)
def test_a_thin_study_says_so(tmp_path, runs, words):
    assert said(written(tmp_path, tables_of(tmp_path, [launch("lab", "command", runs)], cost=TARIFF)), words)


def test_a_page_that_is_full_links_to_the_rest_and_keeps_one_of_each_kind(study, monkeypatch):
    monkeypatch.setattr(questions, "MOST_BYTES", 0)
    page = written(*study, "full.html").read_text()
    shown = re.findall(r'class="exhibit" id="(\w+)', page)
    assert sorted(shown) == sorted({one.name.partition(".")[0] for one in filter(questions.is_exhibit, study[1])})
    assert all(f"figures/{table.name}.pdf" in page for table in study[1] if table.figure)


def test_the_page_knows_the_figures_their_colours_and_their_columns():
    assert PLOTS.keys() <= questions.QUESTION_OF.keys()
    style = (bundle.PACKAGE / "report" / "page" / "report.css").read_text()
    assert dict(re.findall(r"\[data-subsystem=(\w+)\] { color: (#\w+)", style)) == SUBSYSTEM_COLOURS
    columns = [(kind, name) for kind, parts in SHOWN.items() for name in " ".join(parts).split()]
    assert [pair for pair in columns if not explain(*pair)] == []


@pytest.mark.parametrize(
    ("value", "uncertainty", "text"),
    [
        (1234.567, 23.4, "1,235 ± 23"),
        (0.0123456, 0.0062, "0.0123 ± 0.0062"),
        (3.21e9, 4.5e7, "3.210e9 ± 0.045e9"),
        (999.96, math.nan, "1,000"),
        (5, 1e-9, "5.00000 ± 0.00001"),
        (2, math.inf, "2 (unbounded)"),
        (0, 0, "0"),
        (math.nan, 1, "no data"),
    ],
)
def test_a_value_has_the_digits_that_its_interval_leaves(value, uncertainty, text):
    assert amount(value, uncertainty) == text


@settings(max_examples=60)
@given(st.floats(1e-12, 1e15), st.floats(1e-4, 10), st.sampled_from([1, -1]))
def test_rounding_moves_neither_a_value_nor_its_interval_far(size, share, sign):
    value, width = map(float, amount(sign * size, share * size).replace(",", "").split(" ± "))
    assert value == approx(sign * size, abs=0.06 * min(share, 1) * size)
    assert width == approx(share * size, rel=0.06, abs=0)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=servers.program("chromium"), args=OFFLINE)
        yield chromium.new_page()
        chromium.close()


@pytest.fixture
def page(browser, study):
    """The report with its runs 500 times over. It must say nothing on the console, and ask for nothing."""
    folder, tables = study
    if not (folder / "many.html").exists():
        written(folder, [_copied(one, 500) if one.name in ("runs", "verdicts") else one for one in tables], "many.html")
    address, heard = (folder / "many.html").as_uri(), []
    listeners = {"console": heard.append, "pageerror": heard.append, "request": lambda asked: heard.append(asked.url)}
    for pair in listeners.items():
        browser.on(*pair)
    browser.goto(address)
    yield browser
    for pair in listeners.items():
        browser.remove_listener(*pair)
    assert [one for one in heard if not str(one).startswith("data:")] == [address]


def _copied(table, times):
    copies = [table.frame.assign(run=table.frame.run + f"-{number}") for number in range(times)]
    return replace(table, frame=pd.concat(copies, ignore_index=True))


def test_in_a_browser_a_timeline_keeps_its_peak_zooms_and_shows_values(page):
    timeline = page.locator("#timeline\\.long\\.rack")
    timeline.evaluate("one => one.open = true")
    band = timeline.locator(".band[data-subsystem=accelerator]")
    band.scroll_into_view_if_needed()
    box, line = band.bounding_box(), timeline.locator(".mean[data-subsystem=accelerator]").bounding_box()
    # The spike is one reading, on a tenth of the width of a pixel.
    assert box["y"] < line["y"] - 10

    def point_at(time_s, shown=(0, SECONDS)):
        page.mouse.move(box["x"] + box["width"] * (time_s - shown[0]) / (shown[1] - shown[0]), box["y"] + 20)

    def times():
        return [float(text.replace(",", "")) for text in timeline.locator(".time").all_text_contents()]

    assert (times()[0], times()[-1]) == (0, SECONDS)
    point_at(14_500)
    page.mouse.down()
    point_at(15_500)
    page.mouse.up()
    assert 14_450 < times()[0] < SPIKE_S < times()[-1] < 15_550
    (x,) = band.evaluate(
        """band => {
            const points = band.getAttribute("d").slice(1, -1).split(" ").map(point => point.split(",").map(Number));
            const top = Math.min(...points.map(point => point[1]));
            const [left, right] = points.filter(point => point[1] === top);
            return [band.ownerSVGElement.getBoundingClientRect().left + (left[0] + right[0]) / 2];
        }"""
    )
    page.mouse.move(x, box["y"] + 20)
    told = timeline.locator("output").inner_text()
    assert told.startswith("15,000 to 15,020 s, <b>fit · accelerator: 304.5 W (300 to 390) · node: 95.5 W")
    timeline.get_by_role("button", name="All").click()
    assert times()[-1] == SECONDS


def test_in_a_browser_ten_thousand_runs_sort_and_filter(page):
    table = page.locator(".run-table")

    def column(heading):
        place = table.locator("th").all_text_contents().index(heading)
        return table.locator(f"td:nth-child({place + 1})").all_text_contents()

    def count():
        return table.locator("output").inner_text()

    assert count() == "Runs 1 to 25 of 10,000"
    assert column("Platform")[0] == MADE_UP
    table.get_by_role("button", name="Time (s)").click(click_count=2)
    assert set(column("Time (s)")) == {"20,000"}
    # The node's run has the most joules by far, but is not ranked with those of a board.
    table.get_by_role("button", name="Energy (J)").click(click_count=2)
    assert (column("Energy (J)")[0][:6], set(column("Boundary"))) == ("21,600", {"accelerator"})
    table.get_by_label("Platform").select_option(label=HUNGRY)
    table.get_by_label("Filter by words").fill("BATCH_size=1 complete")
    assert (count(), set(column("Platform"))) == ("Runs 1 to 25 of 1,000, filtered from 10,000", {HUNGRY})
    table.get_by_role("button", name="Next").click()
    assert count().startswith("Runs 26 to 50 ")
    page.get_by_role("link", name="doubtful runs").click()
    assert (set(column("Platform")), set(column("Verdict"))) == ({FRUGAL}, {"doubtful"})

    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("document.documentElement.outerHTML.length") < 2_000_000
