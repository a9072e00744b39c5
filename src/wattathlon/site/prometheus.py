"""Raw samples from Prometheus, directly or through Grafana's proxy."""

import json
import re
import time
from contextlib import closing
from typing import Any
from urllib.parse import urlencode

from wattathlon.errors import InputError, WattathlonError
from wattathlon.readers.prometheus import FORMAT
from wattathlon.readers.prometheus_reply import RAW_PREFIX, server_warnings
from wattathlon.readers.recording import show_time
from wattathlon.record import web
from wattathlon.site.client import Reply, Window
from wattathlon.study.spec import Telemetry

KEYS = (*web.KEYS, "metric", "labels", "datasource")
NEEDS = ("url", "metric")

TIMEOUT_S = 60.0
PIECE_MS = 6 * 3600_000
SHORTEST_PIECE_MS = 10_000
MOST_TIMEOUTS = 3
CLOCK_TRIES = 3
TOO_LARGE = re.compile(r"too many samples|exceed|limit|too large", re.IGNORECASE)
TOO_SLOW = re.compile(r"timed out|time-?out|HTTP 504", re.IGNORECASE)
SECONDS = {"y": 365 * 86400, "w": 7 * 86400, "d": 86400, "h": 3600, "m": 60, "s": 1}


class Api:
    def __init__(self, entry: Telemetry) -> None:
        if entry.datasource and not re.fullmatch(r"[\w-]+", entry.datasource, re.ASCII):
            raise InputError(f"datasource: {entry.datasource!r} is not a uid. Copy it from the data source's address.")
        self._server = web.Server(entry.model_dump(exclude_none=True), TIMEOUT_S)
        proxy = f"/api/datasources/proxy/uid/{entry.datasource}" if entry.datasource else ""
        self._path, self.url = f"{self._server.base_path}{proxy}/api/v1", self._server.url

    def get(self, resource: str, **parameters: str) -> tuple[dict[str, Any], bytes]:
        """Return a successful reply, parsed and as it came."""
        response = self._server.request(f"{self._path}/{resource}?{urlencode(parameters)}")
        place = f"{self.url}: HTTP {response.status}"
        if response.status in (401, 403):
            raise InputError(f"{place}: access was refused. Check `user` and the password, or the token.")
        if response.status == 404 or 300 <= response.status < 400:
            raise InputError(f"{place}: {self._path} is not there. Check `url`, and `datasource` if it is Grafana.")
        try:
            reply = response.json()
        except WattathlonError as error:
            raise WattathlonError(f"{place}: {error}") from None
        if response.status != 200 or reply.get("status") != "success" or not isinstance(reply.get("data"), dict):
            cause = reply.get("error") or reply.get("message") or "the reply is not one of Prometheus"
            raise WattathlonError(f"{place}: {str(cause)[:300]}")
        return reply, response.body

    def close(self) -> None:
        self._server.close()


def pull(entry: Telemetry, window: Window) -> Reply:
    wanted = selector(entry)
    with closing(Api(entry)) as api:
        offset_s = _clock_offset_s(api)
        ahead_s = (offset_s or 0) if entry.clock_offset_s is None else entry.clock_offset_s
        start_ms = window.start_ns // 10**6 + round((min(ahead_s, 0) - entry.pad_s) * 1000)
        end_ms = -(-window.end_ns // 10**6) + round((max(ahead_s, 0) + entry.pad_s) * 1000)
        files, notes = _pieces(api, wanted, start_ms, end_ms)
        retention_s = entry.retention_days * 86400 if entry.retention_days else _retention_s(api)
    partial = bool(notes)
    if not files:
        notes.append(f"{api.url} has no sample of {wanted} from {_show(start_ms)} to {_show(end_ms)}")
    return Reply(FORMAT, files, notes, partial, offset_s, retention_s)


def selector(entry: Telemetry) -> str:
    """Nothing that a user writes can be read as PromQL: names are checked, and values are matched exactly."""
    names = [name.strip() for name in (entry.metric or "").split(",")]
    for name in names:
        if not re.fullmatch(r"[a-zA-Z_:][\w:]*", name, re.ASCII):
            raise InputError(f"metric: {name!r} is not a metric's name. Give the name alone, and the rest as `labels`.")
    for label, values in entry.labels.items():
        if not re.fullmatch(r"(?!__name__$)[a-zA-Z_]\w*", label, re.ASCII):
            raise InputError(f"labels: {label!r} is not a label's name. Use letters, digits and underscores.")
        if values == []:
            raise InputError(f"labels.{label}: the list is empty. Give a value, or leave the label out.")
    matchers = {"__name__": names, **entry.labels}
    return "{" + ",".join(_matcher(label, values) for label, values in matchers.items()) + "}"


def _matcher(label: str, values: str | list[str]) -> str:
    if isinstance(values, str) or len(values) == 1:
        return f"{label}={json.dumps(values if isinstance(values, str) else values[0], ensure_ascii=False)}"
    # `re.escape` also escapes spaces and line breaks, which is not RE2's syntax.
    literals = [re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", value) for value in values]
    return f"{label}=~{json.dumps('|'.join(literals), ensure_ascii=False)}"


def _pieces(api: Api, wanted: str, start_ms: int, end_ms: int) -> tuple[dict[str, bytes], list[str]]:
    """Return the replies that hold samples, and the reasons why they may not be all."""
    files: dict[str, bytes] = {}
    lacks: list[str] = []
    piece_ms, timeouts = PIECE_MS, 0
    while start_ms < end_ms:
        length_ms = min(piece_ms, end_ms - start_ms)
        try:
            # Version 3 leaves out a range's first instant, so it begins a millisecond early.
            query = f"{wanted}[{length_ms + 1}ms]"
            reply, body = api.get("query", query=query, time=f"{(start_ms + length_ms) / 1000:.3f}")
            if reply["data"].get("resultType") != "matrix" or not isinstance(reply["data"].get("result"), list):
                raise WattathlonError(f"{api.url}: the reply holds no list of series")
        except WattathlonError as error:
            cause = str(error).removeprefix(api.url)
            slow = bool(TOO_SLOW.search(cause))
            timeouts += slow
            large = timeouts <= MOST_TIMEOUTS if slow else TOO_LARGE.search(cause) and "HTTP 429" not in cause
            if large and length_ms > SHORTEST_PIECE_MS:
                piece_ms = -(-length_ms // 2)
                continue
            if not files:
                raise
            lacks.append(f"{_show(start_ms)} to {_show(end_ms)} was not fetched: {error}")
            break
        lacks += server_warnings(reply)
        if reply["data"]["result"]:
            files[f"{RAW_PREFIX}{start_ms}.json"] = body
        start_ms += length_ms
    return files, list(dict.fromkeys(lacks))


def _show(time_ms: int) -> str:
    return f"{show_time(time_ms * 10**6)} UTC"


def _clock_offset_s(api: Api) -> float | None:
    tries = []
    try:
        for _ in range(CLOCK_TRIES):
            before_s = time.time()
            server_s = float(api.get("query", query="time()")[0]["data"]["result"][0])
            after_s = time.time()
            tries.append(((after_s - before_s) / 2, server_s - (before_s + after_s) / 2))
    except (WattathlonError, LookupError, TypeError, ValueError, OverflowError):
        return None
    error_s, offset_s = min(tries)
    # The server tells its time in whole milliseconds.
    return round(offset_s, 3) if error_s + 0.001 < abs(offset_s) < SECONDS["y"] else 0.0


def _retention_s(api: Api) -> float | None:
    """The server says `15d`, `1w2d or 512MiB`, or only a size."""
    try:
        said = str(api.get("status/runtimeinfo")[0]["data"].get("storageRetention"))
    except WattathlonError:
        return None
    duration = re.match(r"(\d{1,12}[ywdhms])+\b", said)
    parts = re.findall(r"(\d+)(.)", duration[0]) if duration else []
    return float(sum(int(count) * SECONDS[unit] for count, unit in parts)) or None
