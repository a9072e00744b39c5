"""The series in saved replies of Prometheus's query API."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wattathlon.errors import InputError
from wattathlon.files import read_text
from wattathlon.readers.recording import Samples, without_excess

RAW_PREFIX = "raw-"
"""Starts the names of the replies that Wattathlon asked for itself, which hold the stored samples."""
AS_IT_CAME = "Save the reply of /api/v1/query again, as it comes."
LAST_UNIX_S = 7.2e9
NOT_SPACE = re.compile(r"\S")
STEPPED = (
    "the samples look like those of query_range or an instant query, which repeat the newest stored value under times "
    "of their own, for up to 5 minutes. For the stored samples, ask /api/v1/query for metric{labels}[600s]"
)


@dataclass(frozen=True)
class Series:
    metric: str
    labels: dict[str, str]
    samples: Samples
    """In time order, and one for each time."""
    path: Path
    raw: bool | None
    """Whether these are the stored samples, where that is known."""


def read_series(paths: dict[str, Path], warnings: list[str]) -> list[Series]:
    """Read all replies, and join the pieces of each series."""
    pieces: dict[tuple[str, frozenset[tuple[str, str]]], list[Series]] = {}
    for name, path in sorted(paths.items()):
        for document in _documents(path):
            for number, (metric, item) in enumerate(_results(document, path, warnings), start=1):
                piece = _series(item, metric, path, number, name.startswith(RAW_PREFIX))
                pieces.setdefault((piece.metric, frozenset(piece.labels.items())), []).append(piece)
    joined = [_join(same) for same in pieces.values()]
    return [series for series in joined if series.samples.time_ns.size]


def server_warnings(reply: dict[str, Any]) -> list[str]:
    said = reply.get("warnings") or (["isPartial"] if reply.get("isPartial") is True else [])
    texts = said if isinstance(said, list) else [said]
    return [f"the server warned that its reply may be incomplete: {text}" for text in texts]


def looks_stepped(every: list[Series]) -> bool:
    """Scrapes are stamped to the millisecond, each target at its own offset, and seldom see a value many times."""
    unknown = [series for series in every if series.raw is None and series.samples.time_ns.size > 2]
    first_targets: dict[bytes, str | None] = {}
    for series in unknown:
        time_ns, target = series.samples.time_ns, series.labels.get("instance")
        changes = np.count_nonzero(abs(np.diff(series.samples.reading)) > 0)
        if np.ptp(np.diff(time_ns)) == 0 and 2 <= changes <= time_ns.size / 4:
            return True
        if first_targets.setdefault(time_ns.tobytes(), target) != target or not (time_ns % 10**9).any():
            return True
    return any(series.raw is False for series in every)


def _documents(path: Path) -> Iterator[Any]:
    """A file may hold several replies, one after the other."""
    text, end = read_text(path), 0
    while start := NOT_SPACE.search(text, end):
        try:
            document, end = json.JSONDecoder().raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            place = f"line {error.lineno}, column {error.colno}: " if isinstance(error, json.JSONDecodeError) else ""
            raise InputError(f"{path}: {place}the JSON is cut short or damaged. {AS_IT_CAME}") from None
        yield document


def _results(document: Any, path: Path, warnings: list[str]) -> list[tuple[str, Any]]:
    """Return each series of a reply, with the metric's name where that stands outside it."""
    if isinstance(document, list):
        replies = [item for item in document if isinstance(item, dict) and item.keys() & {"data", "status"}]
        if replies and len(replies) == len(document):
            return [result for reply in replies for result in _results(reply, path, warnings)]
        return [("", item) for item in document]
    if not isinstance(document, dict):
        raise InputError(f"{path}: {str(document)[:40]!r} stands where a list of series should. {AS_IT_CAME}")
    if document.get("status", "success") != "success":
        cause = f"{document.get('errorType', 'error')}: {document.get('error', 'no reason given')}"
        raise InputError(f"{path}: it holds the server's error, not readings ({cause}). Correct the query.")
    warnings += [f"{path.name}: {text}" for text in server_warnings(document)]
    if document.get("resultType", "matrix") not in ("matrix", "vector"):
        raise InputError(f"{path}: the result is a {document['resultType']}, not series. Query metric{{labels}}[600s].")
    for wrapper in ("data", "result"):
        if wrapper in document:
            return _results(document[wrapper], path, warnings)
    if "metric" in document:
        return [("", document)]
    if document.keys() & {"status", "resultType"}:
        raise InputError(f"{path}: the reply has no `result`. {AS_IT_CAME}")
    return [(metric, item) for metric, result in document.items() for _, item in _results(result, path, warnings)]


def _series(item: Any, metric: str, path: Path, number: int, pulled: bool) -> Series:
    place = f"{path}: series {number}"
    if not isinstance(item, dict) or not isinstance(item.get("metric"), dict):
        raise InputError(f"{place}: it has no labels under `metric`. {AS_IT_CAME}")
    labels = {name: str(value) for name, value in item["metric"].items() if value not in ("", None)}
    metric = labels.pop("__name__", metric)
    instant = "value" in item
    pairs = [item["value"]] if instant else item.get("values", [] if item.keys() & {"histogram", "histograms"} else 0)
    if not isinstance(pairs, list):
        raise InputError(f"{place}: it has no list of `values`. {AS_IT_CAME}")
    time_s, reading = np.array([_sample(pair, place) for pair in pairs]).reshape(-1, 2).T
    samples = Samples(np.round(time_s * 1000).astype(np.int64) * 10**6, without_excess(reading))
    return Series(metric, labels, samples, path, False if instant else pulled or None)


def _sample(pair: Any, place: str) -> tuple[float, float]:
    try:
        time_s, value = pair if isinstance(pair, list) else ("", "")
        if 0 <= float(time_s) < LAST_UNIX_S and not isinstance(time_s, bool) and not isinstance(value, bool):
            return float(time_s), float("nan" if value is None else value)
    except (ValueError, TypeError, OverflowError):
        pass
    raise InputError(f'{place}: {json.dumps(pair)[:60]} is not of the form [Unix seconds, "number"]. {AS_IT_CAME}')


def _join(pieces: list[Series]) -> Series:
    first = pieces[0]
    time_ns = np.concatenate([piece.samples.time_ns for piece in pieces])
    reading = np.concatenate([piece.samples.reading for piece in pieces])
    times_ns, kept, twin = np.unique(time_ns, return_index=True, return_inverse=True)
    if not np.array_equal(reading[kept][twin], reading, equal_nan=True):
        raise InputError(
            f"{pieces[-1].path}: {first.metric or 'a series'} has two values for one time under the same labels, "
            "so they are replies to different queries. Give each query's replies on their own."
        )
    return Series(first.metric, first.labels, Samples(times_ns, reading[kept]), first.path, first.raw)
