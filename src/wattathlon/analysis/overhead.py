"""How much of the energy is missed by counting only the accelerator?"""

from typing import Any

import pandas as pd

from wattathlon.analysis.points import Point, Span, points, support, valued, where_known
from wattathlon.analysis.repeats import interval_columns
from wattathlon.analysis.results import Benchmark, provenance
from wattathlon.analysis.table import Findings, Table


def findings(benchmark: Benchmark) -> Findings:
    found, rows = Findings(), []
    for point in points(benchmark):
        if reason := no_contrast(point.subsystems, benchmark.settings.accelerator_subsystems):
            found.notes[point.system] = reason
            continue
        own = [row for span in point.spans() for row in _shares(point, span)]
        if lacking := dict.fromkeys(row["subsystem"] for row in own if row["lacking"]):
            found.notes[point.system] = f"a phase has no share where {' or '.join(lacking)} has too few readings"
        rows += own
    frame = pd.DataFrame(rows)
    if rows and frame.outside_share.notna().any():
        inside = ", ".join(frame.subsystem[frame.is_accelerator].unique())
        caption = ("" if inside == "accelerator" else f"The accelerator is: {inside}. ") + (
            "A share is a ratio of sums over the repeats, and of what is metered only. The overhead is the same "
            f"energy on top of the accelerator's. {provenance(frame)} {support(frame)}"
        )
        title = "Share of the energy outside the accelerator"
        table = Table(benchmark.table_name("overhead"), frame, title, caption, "overhead", benchmark.name)
        found.add(table, frame.system[frame.outside_share.notna()])
    return found


def no_contrast(subsystems: list[str], accelerators: list[str]) -> str:
    """Say why the accelerator cannot be set against the rest, if it cannot."""
    if not subsystems:
        return "there is no meter"
    if not set(subsystems) & set(accelerators):
        return f"no meter is on {' or '.join(accelerators)}, only on {', '.join(subsystems)}"
    return "only the accelerator is metered" if set(subsystems) <= set(accelerators) else ""


def _shares(point: Point, span: Span) -> list[dict[str, Any]]:
    total, accelerator = point.joules(span), point.joules(span, point.accelerators)
    rest = point.joules(span, [name for name in point.subsystems if name not in point.accelerators])
    parts = {name: point.joules(span, [name]) for name in point.subsystems}
    outside = point.ratio(rest, total)
    of_all = {
        "outside_share": float(outside.estimate.value),
        **interval_columns(outside.estimate, "outside_share"),
        **valued(point.ratio(rest, accelerator).estimate, "overhead"),
        **outside.columns(),
    }
    rows = []
    for name, joules in parts.items():
        share = point.ratio(where_known(joules, rest), total).estimate
        rows.append(
            {
                **point.labels,
                "phase": span.name,
                "subsystem": name,
                "is_accelerator": name in point.accelerators,
                "lacking": all(pd.isna(one.value) for one in joules),
                "basis": point.basis(share, [name]),
                **valued(share, "share"),
                **of_all,
            }
        )
    return rows
