"""Tables for a paper, with the columns and the digits that the report shows."""

import re
from collections.abc import Iterator
from pathlib import Path

from wattathlon.analysis.table import Table
from wattathlon.files import replacing
from wattathlon.report.excerpt import Column, Excerpt, excerpt_of, title_of
from wattathlon.report.questions import is_exhibit

ROWS_PER_FLOAT = 30
MOST_ROWS = 300
LONG_CELL = 40
PREAMBLE = r"\usepackage{booktabs,graphicx}"
ESCAPES = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    # After the `\\` that ends the row before, these would be read as its options.
    **{character: f"{{{character}}}" for character in "[*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"{\ttfamily\char34}",
    **{chr(code): " " for code in [*range(32), 127]},
}
ESCAPING = str.maketrans(ESCAPES)


def write_latex(tables: list[Table], folder: Path) -> list[Path]:
    """Write those that the report has a place for. The dataset laid flat is no table for a paper."""
    paths = []
    for table in filter(is_exhibit, tables):
        paths.append(folder / f"{table.name}.tex")
        with replacing(paths[-1]) as partial:
            partial.write_text(latex_of(table), encoding="utf-8")
    return paths


def escaped(text: str) -> str:
    """Two hyphens or commas would be set as one character."""
    return re.sub(r"([-,])(?=\1)", r"\1{}", text.translate(ESCAPING))


def latex_of(table: Table) -> str:
    """A long table becomes several floats, since `longtable` cannot stand in a paper of two columns."""
    excerpt = excerpt_of(table, MOST_ROWS)
    rows = excerpt.rows
    lines = [f"% From tables/{table.name}.csv, which has every row and column. It needs {PREAMBLE}."]
    for start in range(0, max(len(rows), 1), ROWS_PER_FLOAT):
        part = rows[start : start + ROWS_PER_FLOAT]
        extent = (
            f" Rows {start + 1} to {start + len(part)} of {excerpt.length:,}." if excerpt.length > len(part) else ""
        )
        lines += [
            r"\begin{table}[htbp]",
            r"\centering\small",
            rf"\caption{{{_caption(table, excerpt)}{extent}}}",
            *([] if start else [rf"\label{{tab:{table.name}}}"]),
            *_tabular(excerpt.columns, part),
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _caption(table: Table, excerpt: Excerpt) -> str:
    """A figure's caption speaks of its bars and lines, so only a table without one keeps its own."""
    parts = [f"{title_of(table)}.", *(f"{column.heading}: {column.cells[0]}." for column in excerpt.shared)]
    parts += [table.caption] if table.caption and not table.figure else []
    has_intervals = any("±" in cell for column in excerpt.columns if column.is_number for cell in column.cells)
    return escaped(" ".join(parts)) + r" Each $\pm$ is the half-width of a 95\% interval." * has_intervals


def _tabular(columns: list[Column], rows: list[tuple[str, ...]]) -> Iterator[str]:
    if not columns:
        return
    kinds = ["r" if one.is_number else "p{6cm}" if _is_long(one) else "l" for one in columns]
    yield r"\smallskip"
    yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    yield rf"\begin{{tabular}}{{{''.join(kinds)}}}"
    yield r"\toprule"
    yield " & ".join(escaped(one.heading) for one in columns) + r" \\"
    yield r"\midrule"
    for row in rows:
        yield (
            " & ".join(_number(c) if one.is_number else escaped(c) for one, c in zip(columns, row, strict=True))
            + r" \\"
        )
    yield r"\bottomrule"
    yield r"\end{tabular}}"


def _is_long(column: Column) -> bool:
    return max(map(len, column.cells), default=0) > LONG_CELL


def _number(cell: str) -> str:
    found = re.fullmatch(r"(-?[\d,.]+)(?:e([-+]?\d+))?(?: ± ([\d,.]+)(?:e[-+]?\d+)?)?", cell)
    if not found:
        return escaped(cell)
    value, power, width = found.groups()
    digits = (rf"{value} \pm {width}" if width else value).replace(",", r"\,")
    if power:
        digits = (f"({digits})" if width else digits) + rf" \times 10^{{{int(power)}}}"
    return f"${digits}$"
