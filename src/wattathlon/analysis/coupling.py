"""Does the power of the other subsystems move with the accelerator's, and how much later?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from wattathlon.analysis.correlation import FEWEST_SAMPLES, LEVEL, STILL, Correlation, correlate, is_constant
from wattathlon.analysis.overhead import no_contrast
from wattathlon.analysis.results import Benchmark, provenance
from wattathlon.analysis.table import Findings, Row, Table
from wattathlon.analysis.traces import Power, Terms, Traces, ancestors, fullest_recording
from wattathlon.attribution.study import SUBSYSTEM_ORDER, in_order
from wattathlon.attribution.tree import Tree, weakest
from wattathlon.readers.recording import Floats, Integers
from wattathlon.study.spec import Analysis

USUAL_LAGS = 30
MOST_BINS = 500_000
COUPLED = "coupled"
BY_CONSTRUCTION = "by construction"


def findings(benchmark: Benchmark, traces: Traces) -> Findings:
    """Use the recording that the timeline shows."""
    found, rows, name = Findings(), [], benchmark.table_name("coupling")
    for label, runs in benchmark.runs.groupby("system"):
        system, recording_id = str(label), fullest_recording(runs)
        shown = runs[runs.recording == recording_id]
        subsystems = in_order(benchmark.meters.subsystem[benchmark.meters.run.isin(shown.run)], SUBSYSTEM_ORDER)
        if reason := no_contrast(subsystems, benchmark.settings.accelerator_subsystems):
            found.notes[system] = reason
            continue
        if benchmark.is_idle(shown):
            found.notes[system] = "it is idle throughout"
            continue
        labels = {"system": system, "scope": shown.scope.iloc[0], "recording": recording_id}
        pairs = [({**labels, **row}, one) for row, one in _pairs(traces(recording_id), benchmark.settings)]
        rows += [row for row, _ in pairs]
        curves = [_curve(row, one) for row, one in pairs if one]
        lacking = {row["subsystem"]: row["verdict"] for row, one in pairs if not one and row["series"] == "levels"}
        found.notes[system] = "; ".join(f"{subsystem} has no r ({why})" for subsystem, why in lacking.items())
        if curves:
            found.tables.append(_by_lag(benchmark, pd.concat(curves), found.notes[system]))
            found.made[system] = (name, found.tables[-1].name)
    if rows:
        title = f"Coupling of the accelerator with each other subsystem on {benchmark.name}"
        found.tables.append(Table(name, pd.DataFrame(rows), title, benchmark=benchmark.name))
    return found


def _pairs(power: Power, settings: Analysis) -> Iterator[tuple[Row, Correlation | None]]:
    tree = power.tree_over(_edges_ns(power, (power.recording.end_ns - power.recording.start_ns) / 1e9 / 100))
    terms = tree.terms()
    accelerator = [term for name in settings.accelerator_subsystems for term in terms.get(name, [])]
    for subsystem in (name for name in in_order(terms, SUBSYSTEM_ORDER) if name not in settings.accelerator_subsystems):
        both = [*accelerator, *terms[subsystem]]
        edges_ns = _edges_ns(power, power.period_s(both))
        period_s = float(edges_ns[1] - edges_ns[0]) / 1e9
        most_lag = int(np.ceil(settings.max_lag_s / period_s)) if settings.max_lag_s else USUAL_LAGS
        watts = np.array([power.mean_w(own, edges_ns[:-1], edges_ns[1:]) for own in (accelerator, terms[subsystem])])
        described = {
            "subsystem": subsystem,
            "basis": weakest(meter.basis for meter, _ in both),
            "remainder": _is_remainder(tree, accelerator, terms[subsystem]),
            "period_s": period_s,
        }
        declared = any(all(meter.basis == "declared" for meter, _ in own) for own in (accelerator, terms[subsystem]))
        for name, (first, second) in _series(power, settings, edges_ns, watts).items():
            one = None if declared else correlate(first, second, most_lag)
            why_not = "declared" if declared else _why_not(first, second)
            yield {**described, "series": name, **_summary(one, period_s, bool(described["remainder"]), why_not)}, one


def _edges_ns(power: Power, period_s: float) -> Integers:
    length_ns = max(power.recording.end_ns - power.recording.start_ns, 1)
    width_ns = min(max(round(period_s * 1e9), length_ns // MOST_BINS, 1) if period_s else length_ns, length_ns)
    return power.recording.start_ns + np.arange(length_ns // width_ns + 1) * width_ns


def _is_remainder(tree: Tree, accelerator: Terms, other: Terms) -> bool:
    """Where one series is what is left of a meter around the other, a lag between meters shows in both."""

    def around(terms: Terms) -> set[str]:
        return {outer.name for meter, sign in terms if sign > 0 for outer in ancestors(tree, meter)}

    def own(terms: Terms) -> set[str]:
        return {meter.name for meter, sign in terms if sign > 0}

    return bool(around(accelerator) & own(other) or around(other) & own(accelerator))


def _series(power: Power, settings: Analysis, edges_ns: Integers, watts: Floats) -> dict[str, Floats]:
    """Return both subsystems' power in each form. A wait is someone else's time, and so a gap."""
    recording = power.recording
    waiting = np.zeros(edges_ns.size - 1, dtype=bool)
    for wait in (interval for interval in power.track.intervals if interval.waiting):
        waiting |= (edges_ns[1:] > wait.start_ns) & (edges_ns[:-1] < wait.end_ns)
    levels = np.where(waiting | np.isnan(watts).any(axis=0), np.nan, watts)
    training = np.full(levels.shape, np.nan)
    trains = False
    for attempt in recording.attempts:
        stretches = power.stretches(settings.training_phases, attempt.start_ns, attempt.end_ns or recording.end_ns)
        inside = _within(edges_ns, stretches)
        inside = inside[~np.isnan(levels[0, inside])]
        trains |= bool(stretches)
        if inside.size:  # The step from one run's level to the next one's is not within training.
            training[:, inside] = levels[:, inside] - levels[:, inside].mean(axis=1, keepdims=True)
    forms = {"levels": levels, "differences": np.diff(levels), **({"training": training} if trains else {})}
    # The last digits of a constant must not pass for changes.
    least_w = STILL * np.nan_to_num(np.abs(levels)).max(axis=1, keepdims=True)
    return {name: np.where(np.abs(form) < least_w, 0.0, form) for name, form in forms.items()}


def _within(edges_ns: Integers, stretches: list[tuple[int, int]]) -> Integers:
    """List the bins inside a stretch, less its first and last: a reading there may reach across its edge."""
    inside = [np.empty(0, np.int64)]
    for start_ns, end_ns in stretches:
        first, last = np.searchsorted(edges_ns, start_ns), np.searchsorted(edges_ns, end_ns, side="right") - 1
        inside.append(np.arange(first + 1, last - 1))
    return np.concatenate(inside)


def _why_not(first: Floats, second: Floats) -> str:
    known = ~np.isnan(first)
    if known.sum() < FEWEST_SAMPLES:
        return "too few samples"
    return "constant" if is_constant(second[known]) else "the accelerator is constant"


def _summary(found: Correlation | None, period_s: float, remainder: bool, why_not: str) -> Row:
    if found is None:
        numbers = ["samples", "r_at_zero", "peak_r", "peak_lag_s", "peak_at_edge", "searched_s", "p_value"]
        return {**dict.fromkeys(numbers, np.nan), "verdict": why_not}
    at_its_floor = found.least_p_value > LEVEL and found.p_value <= found.least_p_value + LEVEL
    chance = "too short to tell" if at_its_floor else "not shown"
    return {
        "samples": found.samples,
        "r_at_zero": found.r[found.lags == 0].item(),
        "peak_r": found.r[found.peak],
        "peak_lag_s": found.lags[found.peak] * period_s,
        "peak_at_edge": int(found.peak in (0, found.lags.size - 1)),
        "searched_s": found.lags[-1] * period_s,
        "p_value": found.p_value,
        "verdict": BY_CONSTRUCTION if remainder else COUPLED if found.p_value <= LEVEL else chance,
    }


def _curve(row: Row, found: Correlation) -> pd.DataFrame:
    return pd.DataFrame({**row, "lag_s": found.lags * row["period_s"], "r": found.r})


def _by_lag(benchmark: Benchmark, frame: pd.DataFrame, lacking: str) -> Table:
    system, recording_id = frame.system.iloc[0], frame.recording.iloc[0]
    caption = (
        f"Recording {recording_id}, resampled to the slower meter of each pair, which also limits the lag's precision. "
        "At a positive lag the subsystem follows the accelerator; the meters' own delays and clock offsets are part "
        "of it. One shared step from idle to busy gives a high r on levels unaided. Each p is from circular shifts, "
        f"and allows for the search over lags. {provenance(frame)}"
    )
    if frame.remainder.any():
        caption += " A remainder of a meter around the accelerator moves with it by construction, which is no finding."
    if lacking:
        caption += f" Not drawn: {lacking}."
    name, title = benchmark.table_name("coupling_by_lag", system), f"Coupling with the accelerator on {system}"
    return Table(name, frame, title, caption, "coupling", benchmark.name)
