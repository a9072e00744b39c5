"""Attributing traces on Dask. Short meters share a task, a long one is split by time, and one task settles a trace."""

import operator
from collections.abc import Iterator
from functools import partial, reduce
from pathlib import Path
from typing import Any

from wattathlon.attribution.conditions import throttled_s
from wattathlon.attribution.entry import Entry, enter, throttling_of
from wattathlon.attribution.integral import Integral, Integrator
from wattathlon.attribution.schedulers import THREADS, Graph, compute
from wattathlon.attribution.sheet import Sheet, Windows
from wattathlon.attribution.survey import Survey
from wattathlon.attribution.thinning import lead_in
from wattathlon.attribution.totals import Totals
from wattathlon.dataset.trace import read_recording
from wattathlon.dataset.trace_samples import meter_spans, read_samples
from wattathlon.readers import results_mapping
from wattathlon.readers.recording import Floats, Recording
from wattathlon.record.meter import Meter

PIECE = 2**22
"""The most samples that a task holds, at 25 bytes each. A month at 1 Hz fits."""
COMPILED_FROM = 2**19
"""The samples of a trace from which the compiled kernel is used."""
MERGED_AT_ONCE = 4


def attribute_traces(
    paths: list[Path], workers: int = 1, tables: list[Recording] | None = None, scheduler: str = THREADS
) -> list[Entry]:
    """`tables` is given the tables of results among them, which have nothing to attribute."""
    graph, wanted = Graph(), []
    for path in paths:
        recording = read_recording(path)
        if recording.format == results_mapping.FORMAT:
            if tables is not None:
                tables.append(recording)
        # Site telemetry has neither, and counts through the traces of the runs that it was joined to.
        elif recording.attempts or recording.has_setup:
            wanted.append(_add_trace(graph, path.resolve(), recording))
    return [entry for entries in compute(graph, wanted, scheduler, workers) for entry in entries]


def _add_trace(graph: Graph, path: Path, recording: Recording) -> Any:
    sheet, stored = Sheet.of_runs(recording), [*recording.meters, *recording.conditions]
    windows, spans = sheet.windows(), dict(zip((one.name for one in stored), meter_spans(path), strict=True))
    compiled = sum(len(spans[meter.name]) for meter in recording.meters) >= COMPILED_FROM
    integrals = []
    for batch in _batches(recording.meters, spans):
        integrators = [(Integrator.of(meter, recording, windows), spans[meter.name]) for meter in batch]
        if len(spans[batch[0].name]) > PIECE:
            integrals.append(_add_long_meter(graph, path, *integrators[0]))
        else:
            integrals.append(graph.add(partial(_whole_meters, path, integrators, compiled), reads=path))
    throttled = [
        graph.add(partial(_throttled, path, condition, windows, before, span), reads=path)
        for condition in throttling_of(recording)
        for before, span in _pieces(spans[condition.name])
    ]
    return graph.add(partial(_settle_rows, recording, sheet, len(integrals)), *integrals, *throttled)


def _batches(meters: list[Meter], spans: dict[str, range]) -> Iterator[list[Meter]]:
    batch: list[Meter] = []
    for meter in meters:
        if batch and spans[meter.name].stop - spans[batch[0].name].start > PIECE // 4:
            yield batch
            batch = []
        batch.append(meter)
    yield from [batch] if batch else []


def _pieces(span: range) -> list[tuple[range, range]]:
    """Return each piece of a meter, after all that comes before it."""
    return [(span[:start], span[start : start + PIECE]) for start in range(0, max(len(span), 1), PIECE)]


def _add_long_meter(graph: Graph, path: Path, integrator: Integrator, span: range) -> Any:
    """It is read twice, since its running totals depend on its usual step."""
    pieces = _pieces(span)
    surveys = [graph.add(partial(_survey, path, integrator, own), reads=path) for _, own in pieces]
    while len(surveys) > 1:
        surveys = [graph.add(_sum, *surveys[at : at + MERGED_AT_ONCE]) for at in range(0, len(surveys), MERGED_AT_ONCE)]
    totals = [graph.add(partial(_piece, path, integrator, *piece), *surveys, reads=path) for piece in pieces]
    return graph.add(partial(_long_meter, integrator), *surveys, *totals)


def _whole_meters(path: Path, batch: list[tuple[Integrator, range]], compiled: bool) -> dict[str, Integral]:
    first = batch[0][1].start
    series = read_samples(path, range(first, batch[-1][1].stop))
    return {
        integrator.meter.name: integrator.whole(series[span.start - first : span.stop - first], compiled=compiled)
        for integrator, span in batch
    }


def _survey(path: Path, integrator: Integrator, span: range) -> Survey:
    return integrator.survey(read_samples(path, span))


def _sum(*surveys: Survey) -> Survey:
    return reduce(operator.add, surveys)


def _piece(path: Path, integrator: Integrator, before: range, span: range, survey: Survey) -> Totals | None:
    return integrator.piece(survey, partial(read_samples, path), before, span)


def _long_meter(integrator: Integrator, survey: Survey, *pieces: Totals | None) -> dict[str, Integral]:
    return {integrator.meter.name: integrator.of_pieces(survey, pieces)}


def _throttled(path: Path, condition: Meter, windows: Windows, before: range, span: range) -> tuple[Meter, Floats]:
    series = read_samples(path, span).only_used()
    lead = lead_in(partial(read_samples, path), before) if series.time_ns.size else None
    return condition, throttled_s(condition, lead[-1:] + series if lead else series, windows)


def _settle_rows(recording: Recording, sheet: Sheet, batches: int, *results: Any) -> list[Entry]:
    integrals = {name: integral for batch in results[:batches] for name, integral in batch.items()}
    seconds: dict[Meter, Floats] = {}
    for condition, in_piece in results[batches:]:
        seconds[condition] = seconds.get(condition, 0) + in_piece
    throttled = {condition.group: own for condition, own in seconds.items()}
    return [
        enter(f"{recording.id}/{number if row.attempt else 'setup'}", recording, row, integrals, throttled)
        for number, row in enumerate(sheet.rows)
    ]
