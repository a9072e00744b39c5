"""Tables in LaTeX."""

import math
import re

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from wattathlon.analysis.table import Table
from wattathlon.report.latex import ESCAPES, escaped, latex_of, write_latex

PLAIN = {command: character for character, command in ESCAPES.items() if character.isprintable()}


def power_table(systems, watts, widths):
    labels = {"phase": "decode", "scope": "accelerator", "basis": "measured", "share_of_rating": 0.5}
    frame = pd.DataFrame({"system": systems, **labels, "power_w": watts, "power_w_uncertainty": widths})
    return Table("phase_power.chat", frame, "Power by phase", "Bars are means.", "phase_power", "a_b")


def test_a_table_has_its_units_its_digits_its_names_as_typed_and_its_gaps():
    table = power_table(["<script>", "50%_a&b", "$x$", "[a--b]"], [1234.56, math.nan, -0.5, 3.2e9], [23.4, 1, 0, 1e8])
    lines = latex_of(table).splitlines()
    assert lines[lines.index(r"\toprule") + 1 : lines.index(r"\bottomrule")] == [
        r"Platform & Power (W) & Share of rating (\%) \\",
        r"\midrule",
        r"\textless{}script\textgreater{} & $1\,235 \pm 23$ & $50$ \\",
        r"50\%\_a\&b & no data & $50$ \\",
        r"\$x\$ & $-0.500$ & $50$ \\",
        r"{[}a-{}-b] & $(3.20 \pm 0.10) \times 10^{9}$ & $50$ \\",
    ]
    assert (
        r"\caption{a\_b: Power by phase. Phase: decode. Boundary: accelerator. Basis: measured. "
        r"Each $\pm$ is the half-width of a 95\% interval.}"
    ) in lines


def test_a_long_table_continues_and_says_what_it_lacks(tmp_path):
    table = power_table([f"node{number}" for number in range(1000)], 100.0, 1.0)
    (path,) = write_latex([table, Table("runs", table.frame, "All runs")], tmp_path)
    text = path.read_text()
    assert (path.name, text.count(r"\begin{table}"), text.count(r"\label")) == ("phase_power.chat.tex", 10, 1)
    assert "Rows 271 to 300 of 1,000." in text


@settings(max_examples=60)
@given(st.text([*PLAIN.values(), *"a -,]é"]))
def test_escaping_loses_nothing_and_leaves_no_character_that_acts(text):
    parts = re.findall("|".join([*map(re.escape, PLAIN), r"(?<=[-,])\{\}", "."]), escaped(text))
    assert "".join(PLAIN.get(part, part) for part in parts if part != "{}") == text
    assert not set(parts) & set(ESCAPES)
